"""Observed against forecast over one task's test period, and the worst misses."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from forecast_harness.contracts.panel import Floats, Ints, Panel
from forecast_harness.contracts.task import Task
from forecast_harness.report import labels
from forecast_harness.report.charts import Block, Chart, Spec, Table, Values, axis, pick, text
from forecast_harness.report.looks import GREY, INK, Look
from forecast_harness.report.sample import MAX_TARGETS, Sample, evenly, sample

_STEPS = 4  # of the horizon, to choose from
_FEWEST_SERIES = 5  # kept at the cost of a shorter period
_SCATTER_POINTS = 3000
_MISSES = 8
_CHOSEN = ("model", "series", "target", "step")


def forecast_block(
    task: Task, forecasts: pd.DataFrame, rows: Mapping[str, Ints], looks: Mapping[str, Look], budget: int
) -> Block:
    """`rows` gives each model's rows in `forecasts`, and `budget` the number of values to embed at most."""
    panel = task.panel
    steps = evenly(task.horizon, _STEPS) + 1
    columns = ["forecast", *_band_columns(task, forecasts)]
    depth = len(rows) * len(steps) * len(columns) + 1  # values for one series, target and time
    length = task.end - task.test_start
    fewest = min(len(panel.series), _FEWEST_SERIES) * min(len(panel.target_names), MAX_TARGETS)
    shown = sample(panel, max(fewest, budget // (depth * length)))
    pairs = len(shown.series) * len(shown.targets)
    period = slice(task.end - min(length, max(50, budget // (depth * pairs + 2))), task.end)

    grids = [_grid(forecasts, own, columns, shown, steps, period) for own in rows.values()]
    forecast, *band = (Values(grid, _CHOSEN) for grid in np.stack(grids, axis=1))
    observed = Values(shown.values(period).astype(np.float32), ("series", "target"))
    clock = panel.clock()
    names, colours = [text(model) for model in rows], [looks[model].colour for model in rows]
    model = {"name": pick("model", names), "colour": pick("model", colours)}

    notes = shown.notes
    if period.start > task.test_start:
        kept = period.stop - period.start
        notes.append(f"The first two charts hold the last {kept:,} of the test period's {length:,} steps.")
    if len(steps) < task.horizon:
        notes.append(f"The list of steps ahead is a sample: {len(steps)} of {task.horizon}.")
    if notes:
        notes.append("Scores and worst misses use every point, and forecasts.parquet holds them all.")
    return Block(
        [
            _timeline(task, shown, Values(clock[period]), observed, forecast, band, model),
            _scatter(shown, observed, forecast, model, period.stop - period.start),
        ],
        {"model": list(rows), **shown.choices, "step": [f"{step} ahead" for step in steps]},
        [_misses(task, forecasts, rows, clock)],
        notes,
    )


def _band_columns(task: Task, forecasts: pd.DataFrame) -> list[str]:
    """The lowest and highest quantile."""
    if len(task.quantiles) < 2:
        return []
    names = [f"q{level:g}" for level in (min(task.quantiles), max(task.quantiles))]
    return names if set(names) <= set(forecasts.columns) else []


def _places(column: pd.Series, rows: Ints, names: Sequence[str]) -> Ints:
    """The position in `names` of a categorical's value in each row; -1 if it is not there."""
    places: Ints = pd.Index(names).get_indexer(column.cat.categories)[column.array.codes[rows]]
    return places


def _times(panel: Panel, column: pd.Series, rows: Ints) -> Ints:
    """The position in the panel of each row's time."""
    codes, times = pd.factorize(column.take(rows))
    if panel.dated:
        grid = pd.to_datetime(np.asarray(times), utc=True).tz_localize(None).as_unit("us").to_numpy()
    else:
        grid = np.asarray(times).astype(np.int64)
    return np.searchsorted(panel.times, grid)[codes]


def _grid(
    forecasts: pd.DataFrame, rows: Ints, columns: list[str], shown: Sample, steps: Ints, period: slice
) -> Floats:
    """[column, series, target, step, time] of one model, NaN where it was not scored."""
    rows = rows[np.isin(forecasts["step"].to_numpy()[rows], steps)]
    series = _places(forecasts["series"], rows, shown.choices["series"])
    rows, series = rows[series >= 0], series[series >= 0]
    target = _places(forecasts["target"], rows, shown.choices["target"])
    time = _times(shown.panel, forecasts["time"], rows) - period.start
    step = np.searchsorted(steps, forecasts["step"].to_numpy()[rows])
    kept = (target >= 0) & (time >= 0)
    shape = (len(columns), len(shown.series), len(shown.targets), len(steps), period.stop - period.start)
    grid = np.full(shape, np.nan, dtype=np.float32)
    for layer, column in zip(grid, columns, strict=True):
        layer[series[kept], target[kept], step[kept], time[kept]] = forecasts[column].to_numpy()[rows[kept]]
    return grid


def _timeline(
    task: Task,
    shown: Sample,
    time: Values,
    observed: Values,
    forecast: Values,
    band: list[Values],
    model: Spec,
) -> Chart:
    line = {"x": time, "mode": "lines", "hovertemplate": "%{y:,.5~r}"}
    # With a stride, a given step ahead is forecast only now and then, so a line would have nothing to join.
    drawn = {"mode": "markers", "marker": {"color": model["colour"], "size": 5}} if task.stride > 1 else {}
    traces = [
        {**line, "y": observed, "name": "Observed", "line": {"color": INK, "width": 1.2}},
        {**line, "y": forecast, "name": model["name"], "line": {"color": model["colour"], "width": 1.6}}
        | drawn,
    ]
    if band:
        name = text(f"{100 * min(task.quantiles):g}% to {100 * max(task.quantiles):g}% quantiles")
        shade = {"fill": "toself", "fillcolor": model["colour"], "opacity": 0.22, "line": {"width": 0}}
        outline = {"$band": [time, *band], "mode": "lines", "hoverinfo": "skip", "legendrank": 1001}
        traces.insert(0, {**outline, **shade, "name": name})
    return Chart(
        "Observed and forecast",
        traces,
        {
            "xaxis": axis(labels.time_name(task.panel), showgrid=False),
            "yaxis": axis(shown.title()),
            "hovermode": "x unified",
            "showlegend": True,
            "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        },
        "Drag to zoom, and double-click to zoom out."
        + ("" if band else " For intervals, set quantiles on the task."),
        size="full",
        height=380,
        zoom=True,
    )


def _scatter(shown: Sample, observed: Values, forecast: Values, model: Spec, length: int) -> Chart:
    marker = {"color": model["colour"], "size": 5, "opacity": 0.45, "maxdisplayed": _SCATTER_POINTS}
    hover = "observed %{x:,.5~r}<br>forecast %{y:,.5~r}<extra></extra>"
    diagonal = {"$span": observed}
    return Chart(
        "Forecast against observed",
        [
            {"x": diagonal, "y": diagonal, "mode": "lines", "line": {"color": GREY, "width": 1}}
            | {"hoverinfo": "skip"},
            {"x": observed, "y": forecast, "mode": "markers", "marker": marker, "hovertemplate": hover},
        ],
        {"xaxis": axis(shown.title("Observed ")), "yaxis": axis(shown.title("Forecast "))},
        "A perfect forecast lies on the line."
        + (
            f" At most {_SCATTER_POINTS:,} evenly spaced points are drawn."
            if length > _SCATTER_POINTS
            else ""
        ),
    )


def _misses(task: Task, forecasts: pd.DataFrame, rows: Mapping[str, Ints], clock: NDArray[Any]) -> Table:
    panel = task.panel
    actual, forecast = forecasts["actual"].to_numpy(), forecasts["forecast"].to_numpy()
    named = {"Series": len(panel.series) > 1, "Target": len(panel.target_names) > 1}
    header = [labels.time_name(panel), *(name for name, several in named.items() if several)]
    tables = []
    for own in rows.values():
        size = np.abs(forecast[own] - actual[own])
        if named["Target"]:
            usual = task.scale.mean(axis=0)
            size /= np.where(usual > 0, usual, 1)[_places(forecasts["target"], own, panel.target_names)]
        # One observation is forecast from up to `horizon` origins, and is listed once.
        most = min(len(own), _MISSES * task.horizon)
        largest = np.argpartition(-size, most - 1)[:most]
        worst = own[largest[np.argsort(-size[largest], kind="stable")]]
        time = _times(panel, forecasts["time"], worst)
        series = _places(forecasts["series"], worst, panel.series)
        target = _places(forecasts["target"], worst, panel.target_names)
        first = np.sort(np.unique(np.stack([time, series, target]), axis=1, return_index=True)[1])[:_MISSES]
        worst = worst[first]
        figures = labels.numbers([*actual[worst], *forecast[worst], *(forecast[worst] - actual[worst])])
        columns = [
            labels.moments(clock[time[first]]),
            *([[panel.series[i] for i in series[first]]] if named["Series"] else []),
            *([[panel.target_names[i] for i in target[first]]] if named["Target"] else []),
            *([[str(step) for step in forecasts["step"].to_numpy()[worst]]] if task.horizon > 1 else []),
            *(figures[i : i + len(worst)] for i in range(0, len(figures), len(worst))),
        ]
        tables.append(list(zip(*columns, strict=True)))
    caption = (
        "The largest errors, each measured against its target's usual change from step to step."
        if named["Target"]
        else f"The largest errors in {labels.quantity(panel, panel.target_names[0])}."
    )
    figures = [*(["Steps ahead"] if task.horizon > 1 else []), "Observed", "Forecast", "Error"]
    return Table("Worst misses", header + figures, tables, "model", len(header), caption)
