"""Ridge regression: a linear map for each step and target, solved from the normal equations."""

from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from forecast_harness import Choice, Float, Floats, Ints, Lags, Model, Origins, Training
from forecast_harness_plugins.models.inputs.codec import Codec
from forecast_harness_plugins.models.inputs.encoded import Encoded
from forecast_harness_plugins.models.inputs.encoder import Style
from forecast_harness_plugins.models.inputs.examples import prepare
from forecast_harness_plugins.models.inputs.table import Table

_MAX_CELLS = 25_000_000  # of the table in memory; a larger one is sampled
_CHUNK = 8192


@dataclass(frozen=True, eq=False)
class _Ridge:
    codec: Codec
    table: Table
    coefficients: Floats  # [step, column, target]: shared columns, stepwise ones, the intercept

    def predict(self, origins: Origins) -> Floats:
        encoded, at = self.codec.encoder.locate(origins)
        output = [self._output(encoded, at[i : i + _CHUNK]) for i in range(0, len(at), _CHUNK)]
        return self.codec.forecast(origins, encoded, at, np.concatenate(output))

    def _output(self, encoded: Encoded, at: Ints) -> Floats:
        shared = self.table.shared(encoded, at).astype(float)
        width = shared.shape[1]
        steps = [
            shared @ each[:width] + _stepwise(self.table, encoded, at, step) @ each[width:]
            for step, each in enumerate(self.coefficients, 1)
        ]
        return np.stack(steps, axis=1)

    def save(self, folder: Path) -> None:
        self.codec.save(folder, asdict(self.table))
        np.save(folder / "coefficients.npy", self.coefficients)


def _stepwise(table: Table, encoded: Encoded, at: Ints, step: int) -> Floats:
    return np.column_stack([table.stepwise(encoded, at, np.full(len(at), step)), np.ones(len(at))])


def _fit(training: Training) -> _Ridge:
    problem, params = training.problem, training.params
    style = Style(history=problem.target_history and params["lags"] > 0, bend=params["transform"])
    examples = prepare(training, style)
    encoded, table = examples.encoded, Table(params["lags"], problem.season, trees=False)
    probe = examples.origins[:1]
    width = table.shared(encoded, probe).shape[1]
    columns = width + _stepwise(table, encoded, probe, 1).shape[1]
    at = examples.sample(_MAX_CELLS // (columns + 4 * examples.step_scale.size))
    shared = table.shared(encoded, at).astype(float)
    answer, weight = examples.answers(at)

    coefficients = np.zeros((problem.horizon, columns, answer.shape[2]))
    for target in range(answer.shape[2]):
        # One weight for each origin lets all steps share the costly part of the equations.
        seen = weight[:, :, target] > 0
        root = np.sqrt(encoded.unit[at, target] * _slope(examples, at, target))[:, None]
        root /= np.sqrt(np.mean(root**2)) or 1
        left = shared * root
        whole = left.T @ left
        for step, present in enumerate(seen.T):
            right = _stepwise(table, encoded, at, step + 1) * (root * present[:, None])
            absent, cross = left[~present], left.T @ right
            gram = np.block([[whole - absent.T @ absent, cross], [cross.T, right.T @ right]])
            gram[np.diag_indices(columns)] += np.append(np.full(columns - 1, params["alpha"]), 1) + 1e-6
            wanted = answer[:, step, target] * root[:, 0]
            coefficients[step, :, target] = np.linalg.solve(gram, np.append(wanted @ left, wanted @ right))
    return _Ridge(Codec(examples.encoder, examples.step_scale), table, coefficients)


def _slope(examples, at, target):
    return examples.encoder.targets[target].scaler.power.slope(examples.encoded.anchor[at, target])


def _load(folder: Path) -> _Ridge:
    codec, settings = Codec.load(folder)
    return _Ridge(codec, Table(**settings), np.load(folder / "coefficients.npy"))


RIDGE = Model(
    "ridge",
    _fit,
    _load,
    space={
        "lags": Lags(),
        "alpha": Float(0.1, 1e4, default=30.0, log=True),
        "transform": Choice([True, False]),
    },
    description="Ridge regression on lags, covariates and the calendar.",
    seeded=False,
    default=True,
)
