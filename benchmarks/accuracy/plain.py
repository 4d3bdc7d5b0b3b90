"""Plugin: the two regressions that most people would try first, with scikit-learn's defaults."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import forecast_harness as fh

LAGS = 28


def inputs(origins: fh.Origins) -> fh.Floats:
    """Lags of the target, and the latest covariates."""
    parts = (origins.history(LAGS), origins.past(1), origins.known())
    return np.concatenate([part.reshape(len(origins), -1) for part in parts], axis=1)


@dataclass
class Plain:
    steps: list[Any]  # a regressor of the change from the last value, for each step

    def predict(self, origins: fh.Origins) -> fh.Floats:
        table = inputs(origins)
        return origins.history(1) + np.column_stack([step.predict(table) for step in self.steps])[:, :, None]

    def save(self, folder: Path) -> None:
        from skops.io import dump

        dump(self.steps, folder / "steps.skops")


def load(folder: Path) -> Plain:
    from skops import io

    return Plain(io.load(folder / "steps.skops", trusted=io.get_untrusted_types(file=folder / "steps.skops")))


def fit(boosted: bool, training: fh.Training) -> Plain:
    from sklearn.ensemble import HistGradientBoostingRegressor
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import Ridge
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    panel, horizon = training.panel, training.problem.horizon
    series, time = np.nonzero(np.isfinite(panel.target[:, :-horizon, 0]))
    table, steps = inputs(fh.Origins(panel, series, time, horizon)), []
    for step in range(1, horizon + 1):
        change = panel.target[series, time + step, 0] - panel.target[series, time, 0]
        regressor = HistGradientBoostingRegressor(random_state=0) if boosted else Ridge()
        pipeline = make_pipeline(SimpleImputer(), StandardScaler(), regressor)
        steps.append(pipeline.fit(table[np.isfinite(change)], change[np.isfinite(change)]))
    return Plain(steps)


@fh.hookimpl
def harness_models() -> list[fh.Model]:
    kinds = {"plain-ridge": False, "plain-boosting": True}
    return [fh.Model(name, partial(fit, boosted), load, seeded=False) for name, boosted in kinds.items()]
