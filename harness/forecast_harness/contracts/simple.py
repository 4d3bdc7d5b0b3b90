"""A model from one or two plain functions, with saving and loading done for it."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from forecast_harness.contracts.forecast import Forecast, Origins
from forecast_harness.contracts.model import Model, Training
from forecast_harness.contracts.panel import Floats
from forecast_harness.contracts.space import Params

Forecaster: TypeAlias = Callable[[Origins, Params], Forecast | Floats]
Learner: TypeAlias = Callable[[Training], Mapping[str, Any]]


def simple_model(name: str, forecast: Forecaster, learn: Learner | None = None, **details: Any) -> Model:
    """Make a model of `forecast(origins, state)`.

    `state` holds the trial's parameters and whatever `learn(training)` returned: numbers, text, lists and
    numpy arrays. `details` are further fields of `Model`, such as `space`.
    """
    details.setdefault("seeded", learn is not None)
    return Model(name, partial(_fit, forecast, learn), partial(_load, forecast), **details)


@dataclass(frozen=True, eq=False)
class _Simple:
    forecast: Forecaster
    state: Params

    def predict(self, origins: Origins) -> Forecast | Floats:
        return self.forecast(origins, self.state)

    def save(self, folder: Path) -> None:
        arrays = {key: value for key, value in self.state.items() if isinstance(value, np.ndarray)}
        plain = {key: value for key, value in self.state.items() if key not in arrays}
        np.savez(folder / "state.npz", allow_pickle=False, **arrays)
        (folder / "state.json").write_text(json.dumps(plain, default=lambda value: value.tolist()))


def _fit(forecast: Forecaster, learn: Learner | None, training: Training) -> _Simple:
    return _Simple(forecast, {**training.params, **(learn(training) if learn else {})})


def _load(forecast: Forecaster, folder: Path) -> _Simple:
    with np.load(folder / "state.npz") as arrays:
        return _Simple(forecast, {**json.loads((folder / "state.json").read_text()), **arrays})
