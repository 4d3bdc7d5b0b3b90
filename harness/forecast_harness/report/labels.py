"""Numbers, times and quantities as the report writes them."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from forecast_harness.contracts.panel import Panel
    from forecast_harness.contracts.task import Task

BLANK = "–"

_IN_TARGET_UNITS = ("rmse", "mae", "bias", "pinball", "crps")


def numbers(values: Any, digits: int = 4) -> list[str]:
    """A column with the same decimals throughout: enough to give its typical value `digits` figures."""
    column = np.asarray(values, dtype=float)
    sizes = np.abs(column[np.isfinite(column) & (column != 0)])
    decimals = max(0, digits - 1 - math.floor(math.log10(np.median(sizes)))) if len(sizes) else 0

    def one(value: float) -> str:
        if not math.isfinite(value):
            return BLANK
        plain = decimals <= 8 and abs(value) < 1e12
        return (f"{value:z,.{decimals}f}" if plain else f"{value:.{digits}g}").replace("-", "−")

    return [one(value) for value in column.tolist()]


def percent(share: float) -> str:
    return BLANK if math.isnan(share) else f"{share:z,.1%}".replace("-", "−").replace("inf%", "∞")


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 or noun.endswith('s') else 's'}"


def quantity(panel: Panel, column: str) -> str:
    unit = panel.units.get(column)
    return f"{column} ({unit})" if unit and unit.casefold() != column.casefold() else unit or column


def metric_name(metric: str) -> str:
    """Short names are initials."""
    return metric.upper() if len(metric) <= 5 and metric != "bias" else metric


def score_name(task: Task) -> str:
    """The task's metric, with its unit where it has one."""
    units = {task.panel.units.get(target) for target in task.panel.target_names}
    unit = units.pop() if len(units) == 1 and task.metric in _IN_TARGET_UNITS else None
    return metric_name(task.metric) + (f" ({unit})" if unit else "")


def time_name(panel: Panel) -> str:
    if not panel.dated:
        return "Time step"
    return f"Time ({panel.timezone})" if panel.timezone else "Date"


def on_axis(clock: NDArray[Any]) -> list[Any]:
    """Times as plotly takes them in a layout."""
    return moments(clock) if clock.dtype.kind == "M" else list(clock.tolist())


def moments(clock: NDArray[Any]) -> list[str]:
    """Times, as exact as the finest of them needs."""
    if clock.dtype.kind != "M":
        return [str(time) for time in clock.tolist()]
    shortened = (clock.astype(f"datetime64[{unit}]") for unit in ("D", "m", "s", "ms", "us"))
    exact = next(times for times in shortened if (times == clock).all())
    return [str(time).replace("T", " ") for time in exact]
