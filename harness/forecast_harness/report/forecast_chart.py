"""A small picture of one model's test forecasts, to keep beside its run."""

from __future__ import annotations

from html import escape

import numpy as np

from forecast_harness.contracts.forecast import Forecast
from forecast_harness.contracts.panel import Floats
from forecast_harness.contracts.task import Task
from forecast_harness.report import labels
from forecast_harness.report.looks import COLOURS, FAINT, INK
from forecast_harness.report.sample import evenly

CHART_NAME = "forecast.html"

_PLOTS = 3
_MOST_STEPS = 730
_WIDTH, _HEIGHT, _LEFT, _RIGHT, _TOP, _BOTTOM = 900, 250, 70, 890, 30, 220
_STYLE = (
    f"body{{margin:16px;max-width:1100px;background:#fff;color:{INK};font:14px system-ui,sans-serif}}"
    "h1{margin:0;font-size:17px}svg{display:block;font-size:12px}"
    f"text{{fill:{INK}}}path{{fill:none;stroke-linejoin:round;stroke-linecap:round}}"
)


def forecast_chart(task: Task, model: str, forecast: Forecast) -> str:
    """A page without scripts: observed and forecast one step ahead, for a few series and targets."""
    panel, test = task.panel, task.test
    series, targets = np.unique(test.series), len(panel.target_names)
    pairs = len(series) * targets
    start = max(task.test_start, task.end - _MOST_STEPS)
    ticks = evenly(task.end - start, 5)
    times = list(zip(ticks.tolist(), labels.moments(panel.clock()[start + ticks]), strict=True))
    steps = min(task.stride, task.horizon)  # those before the next origin takes over
    plots = []
    for pair in evenly(pairs, _PLOTS):
        one, target = series[pair // targets], pair % targets
        own = np.flatnonzero(test.series == one)
        time = test.time[own, None] + np.arange(1, steps + 1) - start
        inside = (time >= 0) & (time < task.end - start)
        line = np.full(task.end - start, np.nan)
        line[time[inside]] = forecast.point[own, :steps, target][inside]
        title = labels.quantity(panel, panel.target_names[target])
        title += f" at {panel.series[one]}" if len(panel.series) > 1 else ""
        plots.append(_plot(title, panel.target[one, start : task.end, target], line, times))
    scope = (
        "the test period" if start == task.test_start else f"the last {_MOST_STEPS} steps of the test period"
    )
    return (
        f'<!doctype html><meta charset="utf-8"><style>{_STYLE}</style>'
        f"<h1>{escape(model)} on {escape(task.name)}</h1>"
        f'<p><b>Observed</b> and <b style="color:{COLOURS[0]}">forecast</b> '
        f"{'one step' if steps == 1 else f'1 to {steps} steps'} ahead, over {scope}."
        f"{f' {_PLOTS} of {pairs:,} series and targets.' if pairs > _PLOTS else ''}</p>{''.join(plots)}"
    )


def _plot(title: str, observed: Floats, forecast: Floats, times: list[tuple[int, str]]) -> str:
    both = np.concatenate([observed, forecast])
    both = both[np.isfinite(both)]
    levels = _round_levels(*((both.min(), both.max()) if len(both) else (0, 1)))
    x = np.linspace(_LEFT, _RIGHT, len(observed))

    def y(values: Floats) -> Floats:
        return np.interp(values, levels[[0, -1]], [_BOTTOM, _TOP])

    parts = [f'<text x="{_LEFT}" y="18" font-weight="600">{escape(title)}</text>']
    for level, height in zip(levels, y(levels), strict=True):
        parts.append(f'<path d="M{_LEFT} {height:.1f}H{_RIGHT}" stroke="{FAINT}" stroke-width=".6"/>')
        parts.append(f'<text x="{_LEFT - 8}" y="{height + 4:.1f}" text-anchor="end">{level:z,.8g}</text>')
    for place, name in times:
        anchor = "start" if place == 0 else "end" if place == len(x) - 1 else "middle"
        parts.append(f'<text x="{x[place]:.1f}" y="{_BOTTOM + 18}" text-anchor="{anchor}">{name}</text>')
    for values, colour in ((observed, INK), (forecast, COLOURS[0])):
        drawn = np.flatnonzero(np.isfinite(values))
        after_gap = np.diff(drawn, prepend=-2) > 1
        points = zip(after_gap.tolist(), x[drawn].tolist(), y(values[drawn]).tolist(), strict=True)
        path = "".join(f"M{a:.1f} {b:.1f}h0" if first else f"L{a:.1f} {b:.1f}" for first, a, b in points)
        parts.append(f'<path d="{path}" stroke="{colour}" stroke-width="1.2"/>')
    return f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img">{"".join(parts)}</svg>'


def _round_levels(low: float, high: float) -> Floats:
    """A few round values that span `low` to `high`."""
    span = high - low or abs(high) or 1.0
    power = 10.0 ** np.floor(np.log10(span / 5))
    step = next(power * factor for factor in (1, 2, 5, 10) if span / (power * factor) <= 6)
    first = np.floor(low / step)
    levels: Floats = np.arange(first, max(np.ceil(high / step), first + 1) + 1) * step
    return levels
