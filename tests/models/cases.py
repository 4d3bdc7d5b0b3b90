"""Panels from known processes, and a way to fit a model on them without running a suite."""

import numpy as np
import pandas as pd

from forecast_harness import Origins, Panel, Training
from forecast_harness.contracts.task import Task, visible
from forecast_harness.suite.space import resolve
from forecast_harness_plugins.models import harness_models

MODELS = {model.name: model for model in harness_models()}


def panel(target, past=None, known=None, step="D", series=None, **details):
    """Each column is [time] or [series, time]. `target` is one column, or columns by name like the others."""
    target = target if isinstance(target, dict) else {"y": target}
    count, length = np.atleast_2d(next(iter(target.values()))).shape

    def stack(columns, dtype):
        values = [np.broadcast_to(column, (count, length)) for column in (columns or {}).values()]
        return np.stack(values, axis=2).astype(dtype) if values else np.zeros((count, length, 0), dtype)

    dated = not step.isdigit()
    times = pd.date_range("2020-01-06", periods=length, freq=step, unit="us") if dated else np.arange(length)
    return Panel(
        tuple(series or (f"s{i}" for i in range(count))),
        np.asarray(times),
        step,
        *(stack(target, float), stack(past, np.float32), stack(known, np.float32)),
        *(tuple(columns or ()) for columns in (target, past, known)),
        **details,
    )


def task(data, **keys):
    """The first 70% is for training, and all the rest is validation."""
    return Task("case", data, int(0.7 * len(data)), len(data), len(data), **keys)


def training(model, case, params=None, **details):
    defaults = {name: parameter.default for name, parameter in resolve(model.space, {}, case).items()}
    details = {"epochs": 12, "max_epochs": 12, **details}
    rows = case.panel.head(case.validation_start)
    return Training(rows, case.problem(), {**defaults, **(params or {})}, **details)


def fit(model, case, params=None, **details):
    return model.fit(training(model, case, params, **details))


def origins(case):
    period = case.validation
    return visible(case.panel, period.series, period.time, case.horizon, case.target_history)


def at(data, time, horizon=1, series=0):
    """One origin, over the whole of a panel."""
    return Origins(data.padded(after=horizon), np.array([series]), np.array([time]), horizon)


def errors(model, case, params=None, **details):
    """[origin, step, target] on validation, NaN where nothing is scored."""
    forecast = fit(model, case, params, **details).predict(origins(case))
    assert np.isfinite(forecast).all()
    return forecast - case.validation.actual


def rms(values, axis=None):
    return np.sqrt(np.nanmean(np.square(values), axis=axis))


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def untidy(length=160, seed=0):
    """Three series with two targets, gaps, a late start, skew, drift, text, and a blank static."""
    rng = np.random.default_rng(seed)

    def gappy(values):
        values = np.where(rng.random(values.shape) < 0.1, np.nan, values)
        values[0, 40:70] = np.nan
        values[2, : length - 30] = np.nan
        return values

    shape = (3, length)
    return panel(
        {"flow": gappy(rng.lognormal(size=shape)), "level": gappy(rng.normal(size=shape).cumsum(axis=1))},
        past={"rain": gappy(rng.gamma(0.5, size=shape)), "wind": gappy(rng.integers(3, size=shape) * 1.0)},
        known={"price": gappy(rng.normal(size=shape).cumsum(axis=1)), "same": np.full(length, 0.1)},
        static={"basin": ("upper", "lower", None), "area": (10.0, 30.0, None)},
        categories={"wind": ("east", "north", "west")},
    )
