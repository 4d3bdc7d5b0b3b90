"""Optuna's proposals. Trial k's depends on the seed, on k and on the trials it is shown, and nothing else."""

import itertools
import math
import random
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState

from forecast_harness.contracts.space import Choice, Float, Int, Parameter, Params
from forecast_harness.search.records import Trial

_STARTUP_TRIALS = 5  # that TPE must have seen before it stops drawing at random
_TPE_TRIES = 3  # at a proposal that is new, before drawing at random
_TPE_MEMORY, _TPE_BEST = 100, 25  # its cost grows with the trials that it is shown


class Sampler:
    def __init__(self, kind: str, space: Mapping[str, Parameter], seed: int) -> None:
        self._kind, self._space, self._seed = kind, space, seed
        self._defaults = {name: parameter.default for name, parameter in space.items()}
        self._distributions = {
            name: _distribution(parameter)
            for name, parameter in space.items()
            if isinstance(parameter, Int | Float | Choice)
        }
        self._study: optuna.Study | None = None
        self._start = self._added = 0  # the study holds the trials between these, and the best before them
        self._grid: list[dict[str, Any]] = []
        if kind == "grid":
            axes = {name: axis.values for name, axis in space.items() if isinstance(axis, Choice)}
            self._grid = [
                dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())
            ]
            random.Random(0).shuffle(self._grid)  # so that a grid cut short has still seen every axis

    @property
    def size(self) -> float:
        """How many different trials there are."""
        return math.prod(_size(self._space[name]) for name in self._distributions)

    def propose(self, number: int, shown: Sequence[Trial], taken: set[str]) -> Params:
        """`taken` holds the `identity` of each earlier trial: with one seed, a repeat teaches nothing."""
        if self._grid or number == 0:
            return {**self._defaults, **(self._grid[number] if self._grid else {})}
        with _quiet_optuna():
            study = self._study_of(shown) if self._kind == "tpe" else optuna.create_study()
            for attempt in itertools.count():
                seed = random.Random(f"{self._seed} {number} {attempt}").getrandbits(32)
                study.sampler = (
                    optuna.samplers.TPESampler(seed=seed, n_startup_trials=_STARTUP_TRIALS)
                    if self._kind == "tpe" and attempt < _TPE_TRIES
                    else optuna.samplers.RandomSampler(seed=seed)
                )
                asked = study.ask(self._distributions)
                study.tell(asked, state=TrialState.FAIL)  # which samplers ignore
                params = {**self._defaults, **{k: self._value(k, v) for k, v in asked.params.items()}}
                if identity(params) not in taken:
                    break
        return params

    def _study_of(self, shown: Sequence[Trial]) -> optuna.Study:
        """Kept between proposals, since `shown` only grows. A long one keeps only its best old trials."""
        start = max(0, len(shown) // _TPE_MEMORY - 1) * _TPE_MEMORY
        if self._study is None or start != self._start:
            best = sorted(shown[:start], key=lambda trial: trial.error)[:_TPE_BEST]
            self._study, self._start, self._added = optuna.create_study(), start, start
            self._study.add_trials(map(self._frozen, sorted(best, key=lambda trial: trial.number)))
        self._study.add_trials(map(self._frozen, shown[self._added :]))
        self._added = len(shown)
        return self._study

    def _frozen(self, trial: Trial) -> optuna.trial.FrozenTrial:
        complete = trial.state == "complete" and math.isfinite(trial.error)
        return optuna.trial.create_trial(
            state=TrialState.COMPLETE if complete else TrialState.PRUNED,  # so TPE shuns failures too
            value=trial.error if complete else None,
            params={name: self._position(name, trial.params[name]) for name in self._distributions},
            distributions=self._distributions,
            intermediate_values={trial.epochs: trial.error} if trial.state == "pruned" else {},
        )

    def _value(self, name: str, drawn: Any) -> Any:
        parameter = self._space[name]
        return parameter.values[drawn] if isinstance(parameter, Choice) else drawn

    def _position(self, name: str, value: Any) -> Any:
        parameter = self._space[name]
        return list(parameter.values).index(value) if isinstance(parameter, Choice) else value


def identity(params: Params) -> str:
    return repr(sorted(params.items()))


@contextmanager
def _quiet_optuna() -> Iterator[None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)


def _distribution(parameter: Int | Float | Choice) -> BaseDistribution:
    """A choice is drawn by position; where it is of numbers, neighbours are taken to behave alike."""
    if isinstance(parameter, Choice):
        if all(isinstance(value, int | float) for value in parameter.values):
            return IntDistribution(0, len(parameter.values) - 1)
        return CategoricalDistribution(tuple(range(len(parameter.values))))
    if isinstance(parameter, Int):
        return IntDistribution(parameter.low, parameter.high, log=parameter.log)
    return FloatDistribution(parameter.low, parameter.high, log=parameter.log)


def _size(parameter: Parameter) -> float:
    if isinstance(parameter, Choice):
        return len(parameter.values)
    if isinstance(parameter, Int):
        return parameter.high - parameter.low + 1
    return math.inf if isinstance(parameter, Float) and parameter.low < parameter.high else 1
