"""Forecasts as rows."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from forecast_harness.contracts.forecast import Forecast
from forecast_harness.contracts.panel import Ints, Panel


def quantile_column(level: float) -> str:
    return f"q{level:g}"


def forecast_frame(
    panel: Panel,
    series: Ints,
    time: Ints,
    keep: NDArray[np.bool_],
    forecast: Forecast,
    levels: tuple[float, ...],
) -> pd.DataFrame:
    """A row for each [origin, step, target] that is kept, in that order."""
    origin, step, target = np.nonzero(keep)
    times = panel.index()
    columns = {
        "series": pd.Categorical.from_codes(series[origin], panel.series),
        "target": pd.Categorical.from_codes(target, panel.target_names),
        "origin": times[time[origin]],
        "time": times[time[origin] + step + 1],
        "step": (step + 1).astype(np.int32),
        "forecast": forecast.point[keep],
    }
    if forecast.quantiles is not None:
        columns |= dict(zip(map(quantile_column, levels), forecast.quantiles[keep].T, strict=True))
    return pd.DataFrame(columns, copy=False)
