"""A task: a panel, its split by time, and the points that every model is scored on."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from forecast_harness.contracts.forecast import Forecast, Origins
from forecast_harness.contracts.metric import Loss, Points
from forecast_harness.contracts.model import Problem
from forecast_harness.contracts.panel import Floats, Ints, Panel


@dataclass(frozen=True, eq=False)
class Period:
    """The origins of validation or test, in order of series and then time, and the answers."""

    series: Ints  # [origin]
    time: Ints  # [origin]
    actual: Floats  # [origin, step, target], NaN where a point is not scored
    scale: Floats  # [series, target], as Points.scale
    levels: tuple[float, ...]

    def __getitem__(self, which: slice | Ints) -> Period:
        return Period(self.series[which], self.time[which], self.actual[which], self.scale, self.levels)

    @cached_property
    def _scored(self) -> tuple[Ints, Floats, Floats, Ints, Ints, Ints]:
        flat = np.flatnonzero(~np.isnan(self.actual))
        origin, step, target = (axis.astype(np.int32) for axis in np.unravel_index(flat, self.actual.shape))
        group = self.series[origin] * self.actual.shape[2] + target
        time = self.time[origin] + step + 1
        return flat, self.actual.ravel()[flat], self.scale.ravel()[group], group, time, step + 1

    def points(self, forecast: Forecast) -> Points:
        """Pair a forecast from these origins with the answers."""
        flat, actual, scale, group, time, step = self._scored
        bands = forecast.quantiles
        quantiles = None if bands is None else bands.reshape(-1, len(self.levels))[flat]
        return Points(actual, forecast.point.ravel()[flat], scale, group, time, step, quantiles, self.levels)


@dataclass(frozen=True, eq=False)
class Task:
    """Train is [0, validation_start), validation runs up to test_start, and test up to `end`."""

    name: str
    panel: Panel
    validation_start: int
    test_start: int
    end: int  # one past the last step with a target; later steps hold known covariates only
    horizon: int = 1
    stride: int = 1
    metric: str = "rmse"
    target_history: bool = True
    quantiles: tuple[float, ...] = ()
    credit: str = ""

    def problem(self, loss: Loss = "squared") -> Problem:
        panel = self.panel
        return Problem(
            horizon=self.horizon,
            season=panel.season,
            target_history=self.target_history,
            quantiles=self.quantiles,
            loss=loss,
            series=len(panel.series),
            targets=len(panel.target_names),
            past=len(panel.past_names),
            known=len(panel.known_names),
            static=len(panel.static),
        )

    @cached_property
    def scale(self) -> Floats:
        """[series, target] mean absolute one-step change in training; the panel's for a series with none."""
        change = np.abs(np.diff(self.panel.target[:, : self.validation_start], axis=1))
        total, count = np.nansum(change, axis=1), np.isfinite(change).sum(axis=1)
        overall = total.sum(axis=0) / np.maximum(count.sum(axis=0), 1)
        scale: Floats = np.where(total > 0, total / np.maximum(count, 1), overall)
        return scale

    @cached_property
    def validation(self) -> Period:
        return self._period(self.validation_start, self.test_start)

    @cached_property
    def test(self) -> Period:
        return self._period(self.test_start, self.end)

    def _period(self, start: int, end: int) -> Period:
        target = self.panel.target[:, :end]
        origins = np.arange(start - 1, end - 1, self.stride, dtype=np.int32)
        steps = origins[:, None] + np.arange(1, self.horizon + 1)
        actual = target[:, np.minimum(steps, end - 1)]  # [series, origin, step, target]
        actual[:, steps >= end] = np.nan
        if self.target_history:  # nobody can continue a series that has not begun
            begun = np.logical_or.accumulate(np.isfinite(target), axis=1)[:, origins]
            actual[~begun.all(axis=2)] = np.nan
        series, position = np.nonzero(np.isfinite(actual).any(axis=(2, 3)))
        return Period(
            series.astype(np.int32), origins[position], actual[series, position], self.scale, self.quantiles
        )


def visible(panel: Panel, series: Ints, time: Ints, horizon: int, target_history: bool) -> Origins:
    """Origins over a copy of the panel, less everything that not even the last of them may see."""
    last = int(time.max())
    missing = last + horizon + 1 - len(panel)
    seen = panel.padded(after=missing) if missing > 0 else panel.head(last + horizon + 1)
    seen.target[:, last + 1 if target_history else 0 :] = np.nan
    seen.past[:, last + 1 :] = np.nan
    return Origins(seen, series.copy(), time.copy(), horizon)
