"""Points and panels for the verdict's tests."""

import numpy as np

from forecast_harness import Panel, Points
from forecast_harness_plugins.metrics import METRICS

METRIC = {metric.name: metric for metric in METRICS}


def points(actual, forecast, scale=1.0, quantiles=None, levels=()):
    """From [time], [series, time] or [series, time, step] arrays."""
    actual = np.asarray(actual, dtype=float)
    shape = np.atleast_3d(actual).shape
    group, time, step = np.indices(shape).reshape(3, -1)
    forecast = np.broadcast_to(np.asarray(forecast, dtype=float), actual.shape)
    scale = np.broadcast_to(scale, actual.shape).ravel()
    return Points(actual.ravel(), forecast.ravel(), scale, group, time, step + 1, quantiles, levels)


def panel(target, names=None):
    """Daily from 2020-01-01, from a [series, time] or [series, time, target] array."""
    target = np.atleast_3d(np.asarray(target, dtype=float))
    times = (np.datetime64("2020-01-01") + np.arange(target.shape[1])).astype("datetime64[us]")
    names = names or tuple(f"s{index}" for index in range(len(target)))
    none = target[:, :, :0].astype(np.float32)
    return Panel(names, times, "D", target, none, none, ("y", "z")[: target.shape[2]])
