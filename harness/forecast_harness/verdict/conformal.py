"""Quantiles for any point forecast, from its validation errors over a scale that each origin can see.

The scale is a learned, non-negative mix of signs of a hard moment: how much the target has moved lately,
how far the forecast is from the last value, and how high it is. Workers import this, so it needs numpy only.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray

from forecast_harness.contracts.forecast import Origins
from forecast_harness.contracts.panel import Floats, Ints, forward_fill

_WINDOWS = (200, 24, 4)  # steps over which movement is averaged, longest first
_SIGNS = len(_WINDOWS) + 2
_FLOOR = 0.01  # of a series' typical error: after a flat stretch the scale is small, but not zero
_FEWEST = 20  # errors that a step needs to be calibrated by itself
_MOST = 5_000  # errors that one mix is fitted on
_ROUNDS = 30  # few enough that the mix stays near an even one
_TAIL = 4.0  # errors beyond this many scales stop pulling on the mix
_SHRINK = 50  # a series with this many errors is half-way to a factor of its own


@dataclass(frozen=True, eq=False)
class Calibration:
    """The last row of `typical` and `factor` serves series that calibration did not see."""

    series: tuple[str, ...]
    typical: Floats  # [series + 1, target] mean absolute error, the scale where there is no history
    factor: Floats  # [series + 1, target] how much harder a series is than its signs say
    mix: Floats  # [step, target, sign]
    offsets: Floats  # [step, target, level] quantiles of error over scale
    never_negative: tuple[bool, ...]  # by target

    def quantiles(self, origins: Origins, point: Floats) -> Floats:
        """[origin, step, target, level] around this [origin, step, target] forecast."""
        known = {name: row for row, name in enumerate(self.series)}
        row = np.array([known.get(name, -1) for name in origins.panel.series])[origins.series]
        signs = _Signs.at(origins, self.typical[row])
        bands = np.empty((*point.shape, self.offsets.shape[2]))
        for step, target in np.ndindex(*point.shape[1:]):
            forecast = point[:, step, target]
            scale = signs.of(forecast, target) @ self.mix[step, target] * self.factor[row, target]
            bands[:, step, target] = forecast[:, None] + scale[:, None] * self.offsets[step, target]
        lowest = np.where(np.array(self.never_negative) & ~signs.been_negative, 0, -np.inf)
        return np.maximum(bands, lowest[:, None, :, None], out=bands)

    def to_json(self) -> str:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return json.dumps(values, default=np.ndarray.tolist)

    @classmethod
    def from_json(cls, text: str) -> Calibration:
        values = json.loads(text)
        series, never_negative = tuple(values.pop("series")), tuple(values.pop("never_negative"))
        arrays = {name: np.array(value, dtype=float) for name, value in values.items()}
        return cls(series=series, never_negative=never_negative, **arrays)


@dataclass(frozen=True, eq=False)
class _Signs:
    movement: Floats  # [origin, target, window] mean absolute change
    last: Floats  # [origin, target], NaN without history
    been_negative: NDArray[np.bool_]  # [origin, target]

    @classmethod
    def at(cls, origins: Origins, typical: Floats) -> _Signs:
        target, here = origins.panel.target, (origins.series, origins.time)
        filled = forward_fill(target)
        change = np.abs(target - np.concatenate([target[:, :1] * np.nan, filled[:, :-1]], axis=1))
        total, count = np.nancumsum(change, axis=1), np.isfinite(change).cumsum(axis=1)
        movement, longer = [], typical
        for window in (len(origins.panel), *_WINDOWS):
            start = (origins.series, np.maximum(origins.time - window, 0))
            seen = count[here] - count[start]
            longer = np.where(seen > 0, (total[here] - total[start]) / np.maximum(seen, 1), longer)
            movement.append(longer)
        # Zero would be a certainty. A series that has moved sets its own floor, even an unseen one.
        floor = _FLOOR * np.where(movement[0] > 0, movement[0], typical)
        been_negative = np.logical_or.accumulate(target < 0, axis=1)[here]
        return cls(np.stack(movement[1:], axis=2) + floor[:, :, None], filled[here], been_negative)

    def of(self, forecast: Floats, target: int) -> Floats:
        """[origin, sign] for the forecasts of one step and target."""
        leap = np.nan_to_num(np.abs(forecast - self.last[:, target]))
        return np.column_stack([self.movement[:, target], leap, np.abs(forecast)])


def calibrate(origins: Origins, actual: Floats, point: Floats, levels: Sequence[float]) -> Calibration:
    """Learn from [origin, step, target] validation forecasts. `actual` is NaN where nothing is scored."""
    miss = actual - point
    _, horizon, targets = miss.shape
    total, count = _by_series(origins, np.abs(miss))
    overall = total.sum(axis=0) / np.maximum(count.sum(axis=0), 1)
    typical = np.where(total > 0, total / np.maximum(count, 1), np.maximum(overall, 1e-12))
    signs = _Signs.at(origins, typical[origins.series])
    never_negative = np.asarray(~(signs.been_negative.any(axis=0) | (actual < 0).any(axis=(0, 1))))

    sources = list(_sources(miss))
    mix, scaled = np.zeros((horizon, targets, _SIGNS)), np.empty(miss.shape)
    for step, target, source in sources:
        at_source = signs.of(point[:, source, target], target)
        at_source[:, -1] *= never_negative[target]  # height means nothing on a scale without a true zero
        mix[step, target] = _fit_mix(at_source, np.abs(miss[:, source, target]))
        mix[step, target] *= np.sqrt((step + 1) / (source + 1))  # as a random walk's errors grow
        scale = signs.of(point[:, step, target], target) @ mix[step, target]
        scaled[:, step, target] = miss[:, step, target] / scale

    factor = _factors(origins, scaled)
    scaled /= factor[origins.series, None]
    offsets = np.empty((horizon, targets, len(levels)))
    for step, target, source in sources:
        offsets[step, target] = _offsets(scaled[:, source, target], np.array(levels, dtype=float))
    return Calibration(origins.panel.series, typical, factor, mix, offsets, tuple(never_negative.tolist()))


def _sources(miss: Floats) -> Iterator[tuple[int, int, int]]:
    """Each step and target, and the step whose errors calibrate it: itself, or the nearest with enough."""
    counts = np.isfinite(miss).sum(axis=0)
    for step, target in np.ndindex(*counts.shape):
        enough: Ints = np.flatnonzero(counts[:, target] >= min(_FEWEST, counts[:, target].max()))
        yield step, target, int(enough[np.abs(enough - step).argmin()])


def _by_series(origins: Origins, values: Floats) -> tuple[Floats, Floats]:
    """[series + 1, target] the sum and count of the finite values. The last row is empty."""
    total, count = np.zeros((2, len(origins.panel.series) + 1, values.shape[2]))
    np.add.at(total, origins.series, np.nansum(values, axis=1))
    np.add.at(count, origins.series, np.isfinite(values).sum(axis=1))
    return total, count


def _pull(scaled: Floats) -> Floats:
    """An error's size in scales, levelling off so that one flood does not set the scale for a year."""
    return (_TAIL + 1) * scaled / (_TAIL + scaled)


def _fit_mix(signs: Floats, size: Floats) -> Floats:
    """[sign] weights under which errors of this size are likely, by multiplicative updates."""
    scored = np.flatnonzero(np.isfinite(size))
    if len(scored) > _MOST:
        scored = np.random.default_rng(0).choice(scored, _MOST, replace=False)
    signs, size = signs[scored], size[scored]
    mix: Floats = np.array([0.5, 0.3, 0.2, 0, 0])
    if not size.any():
        return mix
    movement = signs @ mix
    if len(size) < _FEWEST:
        return mix * float(np.mean(size / movement))
    others = (signs[:, len(_WINDOWS) :] / movement[:, None]).mean(axis=0)
    mix[len(_WINDOWS) :] = np.divide(0.2, others, out=np.zeros(2), where=others > 1e-6)
    mix *= np.median((size / (signs @ mix))[size > 0])
    for _ in range(_ROUNDS):
        scale = signs @ mix
        share = signs / scale[:, None]
        mix *= (_pull(size / scale) @ share + 1e-12) / (share.sum(axis=0) + 1e-12)
    return mix


def _factors(origins: Origins, scaled: Floats) -> Floats:
    total, count = _by_series(origins, _pull(np.abs(scaled)))
    overall = total.sum(axis=0) / np.maximum(count.sum(axis=0), 1) + 1e-12
    prior = _SHRINK * scaled.shape[1]  # the steps of one origin are not separate evidence
    factor: Floats = (total / overall + prior) / (count + prior)
    return factor


def _offsets(scaled: Floats, levels: Floats) -> Floats:
    """The order statistic at (n + 1) × level, which a new error falls under with that probability."""
    scaled = scaled[np.isfinite(scaled)]
    laplace: Floats = -np.sign(levels - 0.5) * np.log(1 - 2 * np.abs(levels - 0.5))
    if not len(scaled):
        return laplace
    offsets = np.quantile(scaled, levels, method="weibull")
    # Too few errors to reach a level: go at least as far as a Laplace distribution of their size does.
    reach, assumed = 1 / (len(scaled) + 1), laplace * np.abs(scaled).mean()
    offsets = np.where(levels < reach, np.minimum(offsets, assumed), offsets)
    return np.where(levels > 1 - reach, np.maximum(offsets, assumed), offsets)
