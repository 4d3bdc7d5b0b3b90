"""Fit an ensemble's weights on validation, and score it there without flattering it."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from forecast_harness.contracts.metric import FromMeans, Metric, Points
from forecast_harness.contracts.model import Ensemble
from forecast_harness.contracts.panel import Floats, Ints
from forecast_harness.errors import InputError
from forecast_harness.verdict.parts import score_of_part, thin, time_runs

_FOLDS = 5
_MOST_POINTS, _MOST_SERIES = 40_000, 100  # that the weights are fitted on
_ABSOLUTE = Metric("mae", FromMeans(lambda points: [np.abs(points.forecast - points.actual)], np.abs))


@dataclass(frozen=True)
class Blend:
    weights: dict[str, float]  # the members that count
    validation: float  # each block of time is forecast with weights from the other blocks
    preferred: bool  # that score beats choosing the best single model in the same way


def blend(ensemble: Ensemble, metric: Metric, points: Mapping[str, Points]) -> Blend:
    """Weigh the members, given their forecasts of the same validation points."""
    names = sorted(points)  # ties fall the same way whatever the order of a suite's models
    models = [points[name] for name in names]
    fold = time_runs(models[0], _FOLDS)
    sample = thin(metric, models[0], _MOST_POINTS, _MOST_SERIES, seed=0)
    guide = _ABSOLUTE if metric.needs_quantiles else metric

    def weigh(index: Ints) -> Floats:
        forecasts = np.array([model.forecast[index] for model in models], dtype=float)
        part = replace(models[0][index], quantiles=None)
        return checked_weights(
            ensemble, forecasts, lambda forecast: _error(guide, replace(part, forecast=forecast))
        )

    def choose(index: Ints) -> Floats:
        single: Floats = np.eye(len(models))[np.argmin([_error(metric, model[index]) for model in models])]
        return single

    weights = weigh(sample)
    kept = {name: float(weight) for name, weight in zip(names, weights, strict=True) if weight}
    others = [sample[fold[sample] != held_out] for held_out in range(fold.max() + 1)]
    if not all(map(len, others)):
        return Blend(kept, metric.evaluate(_mixed(models, weights[None], np.zeros_like(fold))), False)
    blended, chosen = (
        _mixed(models, np.array([rule(index) for index in others]), fold) for rule in (weigh, choose)
    )
    preferred = len(kept) > 1 and _error(metric, blended) < _error(metric, chosen) * (1 - 1e-9)
    return Blend(kept, metric.evaluate(blended), preferred)


def _error(metric: Metric, points: Points) -> float:
    error = abs(score_of_part(metric, points) - metric.target(points.levels))
    return math.inf if math.isnan(error) else error


def checked_weights(ensemble: Ensemble, forecasts: Floats, error: Callable[[Floats], float]) -> Floats:
    weights = np.asarray(ensemble.weigh(forecasts, error), dtype=float)
    if weights.shape != (len(forecasts),) or not np.isclose(weights.sum(), 1):
        raise InputError(
            f"The ensemble '{ensemble.name}' returned the weights {weights.tolist()}. "
            f"Make its `weigh` return one for each of the {len(forecasts)} members, summing to one."
        )
    return weights


def _mixed(models: Sequence[Points], weights: Floats, fold: Ints) -> Points:
    """The members' mean, each point under the [fold, member] weights of its fold."""
    first = models[0]
    forecast = np.zeros(len(first))
    bands = [model.quantiles for model in models if model.quantiles is not None]
    quantiles = np.zeros(bands[0].shape) if len(bands) == len(models) else None
    for member in np.flatnonzero(weights.any(axis=0)).tolist():
        share = weights[fold, member]
        forecast += share * models[member].forecast
        if quantiles is not None:
            quantiles += share[:, None] * bands[member]
    return replace(first, forecast=forecast, quantiles=quantiles)
