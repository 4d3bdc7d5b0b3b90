"""Trains a blueprint on the CPU with graphs that are traced once for each architecture."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import tensorflow as tf

from forecast_harness import Floats
from forecast_harness_plugins.models.networks.backend import Optimiser, Windows
from forecast_harness_plugins.models.networks.blueprint import Blueprint
from forecast_harness_plugins.models.networks.keras_backend.layers import assemble
from forecast_harness_plugins.models.networks.keras_backend.loop import (
    State,
    coefficients,
    predict_in_batches,
    run_steps,
)
from forecast_harness_plugins.models.networks.keras_backend.passes import Numbers, Outline, Passes
from forecast_harness_plugins.models.networks.keras_backend.placing import CPU, placed
from forecast_harness_plugins.models.networks.weights import initial_weights, join, split

# XLA takes a second or two to compile each size, and then runs a step on one window two to three times as
# fast. Only at batch size 1 are there enough steps to be sure of repaying that.
_COMPILED_STEPS = 500
_VECTOR = tf.TensorSpec([None])
_FLOATS = tf.TensorSpec([None, None])
_INTS = tf.TensorSpec([None, None], tf.int32)
_SCALAR = tf.TensorSpec([], tf.int32)
_INPUTS = (Numbers(_INTS, _VECTOR, _SCALAR), _FLOATS, _INTS, _FLOATS, _INTS)  # then rows and windows


class FastNetwork:
    """Computes what the model of `assemble` computes, on the same weights."""

    def __init__(self, blueprint: Blueprint, optimiser: Optimiser, seed: int) -> None:
        self._blueprint, self._optimiser, self._seed = blueprint, optimiser, seed
        self._training = Outline.of(blueprint, optimiser.batch_size)
        self._looped = Outline.of(blueprint, None)
        self._numbers = Numbers.of(blueprint)
        self._state = State.start(self.place(join(initial_weights(blueprint, seed))))
        self._steps = 0

    @property
    def module(self) -> Any:
        model, variables = assemble(self._blueprint)
        for variable, weight in zip(variables, self.get_weights(), strict=True):
            variable.assign(weight)
        return model

    def place(self, rows: Floats) -> Any:
        return placed(rows, CPU)

    def train(self, rows: Any, windows: Windows, answer: Floats, weight: Floats, rates: Floats) -> float:
        optimiser = self._optimiser
        switches = Optimiser(
            0, optimiser.loss, optimiser.clip > 0, optimiser.weight_decay > 0, optimiser.average > 0
        )
        table = coefficients(optimiser, self._steps, rates)
        seed = np.array([self._seed, self._steps], np.int64)
        self._steps += len(rates)
        inputs = (self._numbers, rows, windows.index, windows.future, windows.static)
        compiled = optimiser.batch_size == 1 and len(rates) >= _COMPILED_STEPS
        train = _trainer(self._looped if compiled else self._training, switches, compiled)
        size = np.int32(optimiser.batch_size)
        self._state, total = train(self._state, table, seed, size, *inputs, answer, weight)
        return float(total.numpy()) / answer.size

    def predict(self, rows: Any, windows: Windows) -> Floats:
        call = partial(_predictor(self._looped), self._state.averaged, self._numbers, rows)
        return predict_in_batches(call, windows, self._blueprint.shape)

    def get_weights(self) -> list[Floats]:
        return split(self._state.averaged.numpy(), self._blueprint)

    def set_weights(self, weights: Sequence[Floats]) -> None:
        vector = self.place(join(weights))
        self._state = self._state._replace(weights=vector, averaged=vector)


@cache
def _trainer(outline: Outline, switches: Optimiser, compiled: bool) -> Callable[..., Any]:
    def train(
        state: State, table: Any, seed: Any, size: Any, numbers: Numbers, rows: Any, *arrays: Any
    ) -> Any:
        def gradient(weights: Any, step: Any, inputs: Sequence[Any], score: Any) -> tuple[Any, Any]:
            step_seed = seed + tf.cast(tf.stack([0, step]), tf.int64)
            return Passes(outline, numbers, weights, rows, inputs, step_seed).gradient(score)

        return run_steps(gradient, switches, None if compiled else size, state, table, arrays)

    seed = tf.TensorSpec([2], tf.int64)
    specs = (State(*[_VECTOR] * 4), _FLOATS, seed, _SCALAR, *_INPUTS, _FLOATS, _FLOATS)
    return _compiled(train, *specs) if compiled else _traced(train, *specs)


@cache
def _predictor(outline: Outline) -> Callable[..., Any]:
    def predict(weights: Any, numbers: Numbers, rows: Any, *inputs: Any) -> Any:
        return Passes(outline, numbers, weights, rows, inputs).output()

    return _traced(predict, _VECTOR, *_INPUTS)


def _compiled(function: Callable[..., Any], *specs: Any) -> Callable[..., Any]:
    graph = tf.function(function, specs, autograph=False, jit_compile=True)

    def call(*arguments: Any) -> Any:
        with tf.device(CPU):
            return graph(*arguments)

    return call


def _traced(function: Callable[..., Any], *specs: Any) -> Callable[..., Any]:
    """Trace now, and run on the executor that has no scheduler: it costs a fraction as much an operation."""
    lean = partial(tf.experimental.function_executor_type, "SINGLE_THREADED_EXECUTOR")
    flat = tf.nest.flatten(specs)
    with lean(), tf.device(CPU):
        # Unlike `tf.function`, this does not match every call's arguments against the signature.
        graph = tf.compat.v1.wrap_function(
            lambda *args: function(*tf.nest.pack_sequence_as(specs, args)), flat
        )

    def call(*arguments: Any) -> Any:
        with lean(), tf.device(CPU):
            pairs = zip(tf.nest.flatten(arguments), flat, strict=True)
            return graph(*[tf.convert_to_tensor(value, spec.dtype) for value, spec in pairs])

    return call
