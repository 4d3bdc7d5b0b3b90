"""What one task's data look like: the split and gaps, distribution, seasons and covariates."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from forecast_harness.contracts.panel import Floats, Ints
from forecast_harness.contracts.task import Task
from forecast_harness.report import labels
from forecast_harness.report.charts import (
    NAMES_AXIS,
    Block,
    Chart,
    Spec,
    Values,
    axis,
    bars,
    legend_above,
    rule,
)
from forecast_harness.report.looks import GREY, INK
from forecast_harness.report.sample import Sample, evenly, most_pairs, sample
from forecast_harness.verdict.breakdown import MONTHS

# Greys and sand, since the hues belong to the models.
_SLATE, _SAND, _GAP = "#52606d", "#b8934a", "#b3261e"
_CHOSEN = ("series", "target")
_FEWEST_POINTS, _MOST_POINTS = 1200, 12_000  # of one line
_TIMES = 3  # the time axes weigh as much as this many lines
_BINS = 40
_COVARIATES = 12
_CORRELATED_STEPS = 20_000


def data_need(task: Task) -> int:
    """The values that the block would embed if the file's size were no concern."""
    return (most_pairs(task.panel) + _TIMES) * _line_size(min(task.end, _MOST_POINTS))


def _line_size(points: int) -> int:
    """A line, its gaps, and the small charts of its series."""
    return points * 5 // 4 + 350


def data_block(task: Task, budget: int) -> Block:
    """`budget` is the number of values to embed at most."""
    shown = sample(task.panel, budget // _line_size(min(task.end, _FEWEST_POINTS)) - _TIMES)
    values = shown.values(slice(task.end))
    clock = task.panel.clock()[: task.end]
    lines = len(shown.series) * len(shown.targets) + _TIMES
    points = min(_MOST_POINTS, max(_FEWEST_POINTS, (budget // lines - _line_size(0)) * 4 // 5))
    with np.errstate(all="ignore"):  # a series may be empty or constant
        charts = [_history(task, shown, values, clock, points), _distribution(task, shown, values)]
        charts += _seasons(shown, values, clock) + _correlation(task, shown, values)
    return Block(charts, shown.choices, notes=[_summary(task, clock), *shown.notes])


def _summary(task: Task, clock: NDArray[Any]) -> str:
    panel = task.panel
    first, validation, test, last = labels.moments(clock[[0, task.validation_start, task.test_start, -1]])
    missing = np.isnan(panel.target[:, : task.end])
    gaps = (
        f"{missing.sum():,} target values are missing ({missing.mean():.1%})" if missing.any() else "no gaps"
    )
    return (
        f"{labels.count(len(panel.series), 'series')} of {task.end:,} steps from {first} to {last}; {gaps}. "
        f"Validation starts at {validation} and test at {test}."
    )


def _history(task: Task, shown: Sample, values: Floats, clock: NDArray[Any], points: int) -> Chart:
    width = 1 if task.end <= points else -(-2 * task.end // points)
    starts = np.arange(0, task.end, width)
    time, line, caption = clock, values, "Drag to zoom."
    if width > 1:  # keeping both extremes of each stretch keeps every peak
        extremes = [extreme.reduceat(values, starts, axis=2) for extreme in (np.fmin, np.fmax)]
        time, line = np.repeat(clock[starts], 2), np.stack(extremes, axis=3).reshape(*values.shape[:2], -1)
        caption += f" The line joins the lowest and highest value of every {width:,} steps."
    traces: list[Spec] = [
        {"x": Values(time), "y": Values(line.astype(np.float32), _CHOSEN), "mode": "lines"}
        | {"line": {"color": _SLATE, "width": 1}, "hovertemplate": "%{x}: %{y:,.5~r}<extra></extra>"}
    ]
    gaps = np.logical_or.reduceat(np.isnan(values), starts, axis=2)
    if gaps.any():
        marks = Values(gaps, _CHOSEN)
        tick = {"symbol": "line-ns-open", "color": _GAP, "size": 9}
        traces.append(
            {
                "x": Values(time[::2] if width > 1 else time),
                "y": marks,
                "yaxis": "y2",
                "mode": "markers",
                "marker": tick,
            }
            | {"hovertemplate": "%{x}: missing<extra></extra>"}
        )
        caption += " Red ticks mark missing values."
    bounds = labels.on_axis(clock[[0, task.validation_start, task.test_start, -1]])
    periods = (("Train", "rgba(0,0,0,0)"), ("Validation", "rgba(82,96,109,.09)"), ("Test", _SAND + "33"))
    shapes = [
        {"type": "rect", "x0": bounds[i], "x1": bounds[i + 1], "yref": "paper", "y0": 0, "y1": 1}
        | {"fillcolor": colour, "line": {"width": 0}, "layer": "below"}
        | {"label": {"text": name, "textposition": "top center", "yanchor": "bottom", "font": {"color": INK}}}
        for i, (name, colour) in enumerate(periods)
    ]
    layout = {
        "xaxis": axis(labels.time_name(task.panel), showgrid=False, range=[bounds[0], bounds[-1]]),
        "yaxis": axis(shown.title()),
        "yaxis2": {"overlaying": "y", "range": [0, 50], "visible": False, "fixedrange": True},
        "shapes": shapes,
        "margin": {"t": 28},
    }
    return Chart("The series and its split", traces, layout, caption, size="full", height=320, zoom=True)


def _distribution(task: Task, shown: Sample, values: Floats) -> Chart:
    centres = np.full((*values.shape[:2], _BINS), np.nan)
    shares = np.zeros((2, *centres.shape), dtype=np.float32)
    for place in np.ndindex(values.shape[:2]):
        parts = [part[np.isfinite(part)] for part in np.split(values[place], [task.test_start])]
        seen = np.concatenate(parts)
        if not len(seen):
            continue
        edges = np.histogram_bin_edges(seen, _BINS)
        if (seen == seen.round()).all():  # bins that hold unequal numbers of whole values would draw a comb
            edges = seen.min() - 0.5 + np.arange(_BINS + 1) * np.ceil((np.ptp(seen) + 1) / _BINS)
        centres[place] = (edges[1:] + edges[:-1]) / 2
        for share, part in zip(shares, parts, strict=True):
            share[place] = np.histogram(part, edges)[0] / max(len(part), 1)
    x = {"x": Values(centres, _CHOSEN), "hovertemplate": "%{y:.1%}"}
    before = {"name": "Train and validation", "type": "bar", "marker": {"color": GREY, "opacity": 0.6}}
    test = {"name": "Test", "mode": "lines", "line": {"color": _SAND, "width": 2, "shape": "hvh"}}
    layout = {
        "xaxis": axis(shown.title(), showgrid=False),
        "yaxis": axis("Share of values", tickformat="~%"),
        "bargap": 0.08,
        "hovermode": "x unified",
        **legend_above(),
    }
    traces = [
        {**x, **before, "y": Values(shares[0], _CHOSEN)},
        {**x, **test, "y": Values(shares[1], _CHOSEN)},
    ]
    return Chart(
        "Distribution", traces, layout, "Where the test period is unlike the past, expect larger errors."
    )


def _seasons(shown: Sample, values: Floats, clock: NDArray[Any]) -> list[Chart]:
    if not shown.panel.dated:
        return []
    index = pd.DatetimeIndex(clock)
    days = (index[-1] - index[0]) / pd.Timedelta(days=1)
    weekdays = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
    cycles = (
        ("Month", index.month - 1, MONTHS, days >= 180),
        ("Day of the week", index.day_of_week, weekdays, days >= 14 and days / len(index) < 2),
        ("Hour of the day", index.hour, range(24), days >= 2 and days / len(index) < 0.6),
    )
    return [
        _profile(shown, values, name, phase.to_numpy(), list(ticks))
        for name, phase, ticks, spanned in cycles
        if spanned and phase.nunique() > 1
    ]


def _profile(shown: Sample, values: Floats, name: str, phase: Ints, ticks: list[Any]) -> Chart:
    phases = np.unique(phase)
    quartiles = np.stack([_quartiles(values[:, :, phase == one]) for one in phases], axis=3)
    low, median, high = (Values(part, _CHOSEN) for part in quartiles.astype(np.float32))
    x = [ticks[one] for one in phases]
    shade = {
        "fill": "toself",
        "fillcolor": _SLATE,
        "opacity": 0.16,
        "line": {"width": 0},
        "hoverinfo": "skip",
    }
    line = {"line": {"color": _SLATE, "width": 2}, "hovertemplate": "%{x}: %{y:,.4~r}<extra></extra>"}
    return Chart(
        f"By {name.lower()}",
        [{"$band": [x, low, high], "mode": "lines", **shade}, {"x": x, "y": median, **line}],
        {"xaxis": axis(name, showgrid=False), "yaxis": axis(shown.title())},
        "The median, and the middle half of the values.",
    )


def _quartiles(values: Floats) -> Floats:
    """[3, series, target] over the last axis. numpy's nanquantile loops in Python and warns of empty rows."""
    ordered = np.sort(values, axis=2)
    last = np.maximum(np.isfinite(values).sum(axis=2, keepdims=True) - 1, 0)
    place = last * np.array([0.25, 0.5, 0.75])
    below, above = (np.take_along_axis(ordered, f(place).astype(int), axis=2) for f in (np.floor, np.ceil))
    quartiles: Floats = below + (above - below) * (place % 1)
    return quartiles.transpose(2, 0, 1)


def _correlation(task: Task, shown: Sample, values: Floats) -> list[Chart]:
    panel = task.panel
    time = evenly(task.end - 1, _CORRELATED_STEPS) + 1
    target = values[:, :, time]
    found: dict[str, Floats] = {}
    for names, columns, lag in ((panel.past_names, panel.past, 1), (panel.known_names, panel.known, 0)):
        for i, name in enumerate(names):
            if name not in panel.categories:
                covariate = columns[shown.series[:, None], time - lag, i][:, None].astype(float)
                found[name if lag else f"{name} (known)"] = _pearson(covariate, target)
    strength = {name: np.nansum(np.abs(r)) for name, r in found.items() if np.isfinite(r).any()}
    kept = sorted(strength, key=lambda name: -strength[name])[:_COVARIATES]
    if not kept:
        return []
    r = Values(np.stack([found[name] for name in kept], axis=2), _CHOSEN)
    layout = {
        "xaxis": axis("Pearson's r with the target", range=[-1, 1]),
        "yaxis": NAMES_AXIS,
        "shapes": [rule(x=0)],
    }
    caption = "As a forecast sees them: past covariates one step earlier, known ones at the same step."
    if len(kept) < len(strength):
        caption += f" The strongest {len(kept)} of {len(strength)}."
    if len(time) < task.end - 1:
        caption += f" From {len(time):,} evenly spaced steps."
    return [Chart("Correlation with the covariates", [bars(kept, r, _SLATE, ".2f")], layout, caption)]


def _pearson(x: Floats, y: Floats) -> Floats:
    """Along the last axis, over the steps where both are present."""
    both = np.isfinite(x) & np.isfinite(y)
    n = both.sum(axis=2, keepdims=True)
    x, y = (np.where(both, v - np.where(both, v, 0).sum(axis=2, keepdims=True) / n, 0) for v in (x, y))
    r: Floats = (x * y).sum(axis=2) / np.sqrt((x * x).sum(axis=2) * (y * y).sum(axis=2))
    return r
