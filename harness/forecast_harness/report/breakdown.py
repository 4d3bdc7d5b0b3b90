"""Where a model errs: its score by step ahead, by month and by series, beside the baseline's."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from forecast_harness.contracts.outcome import BASELINE
from forecast_harness.contracts.panel import Floats
from forecast_harness.contracts.task import Task
from forecast_harness.report import labels
from forecast_harness.report.charts import Chart, Spec, Values, axis, legend_above, pick, text
from forecast_harness.report.looks import Look
from forecast_harness.report.sample import evenly
from forecast_harness.verdict.breakdown import MONTHS

_NAMED_SERIES = 12  # more than these are named on hover only
_MOST_SERIES = 1000


def breakdown_charts(
    task: Task, breakdown: pd.DataFrame, models: Sequence[str], looks: Mapping[str, Look]
) -> list[Chart]:
    """Charts that follow the choice of a model among `models`."""
    charts = []
    for by in ("step", "month", "series"):
        part = breakdown[breakdown["by"] == by]
        column, keys = pd.factorize(part["key"].astype(str))
        if len(keys) < 2:
            continue
        row = pd.Index(models).get_indexer(part["model"])
        scores = np.full((len(models), len(keys)), np.nan, dtype=np.float32)
        scores[row[row >= 0], column[row >= 0]] = part["score"].to_numpy()[row >= 0]
        charts.append(_chart(task, by, list(keys), scores, models, looks))
    return charts


def _chart(
    task: Task, by: str, keys: list[str], scores: Floats, models: Sequence[str], looks: Mapping[str, Look]
) -> Chart:
    baseline = models.index(BASELINE) if BASELINE in models else None
    sizes = {"series": len(task.panel.series), "target": len(task.panel.target_names), "step": task.horizon}
    pooled = [labels.count(n, noun) for noun, n in sizes.items() if n > 1 and noun != by]
    caption = f"Over all {' and '.join(pooled)}." if pooled else ""
    x: Sequence[object]
    if by == "series":
        order = np.argsort(scores[baseline or 0])[evenly(len(keys), _MOST_SERIES)]
        x = [text(keys[i]) for i in order]
        named = len(keys) <= _NAMED_SERIES
        xaxis = axis(f"{len(order):,} series", type="category", showticklabels=named, showgrid=False)
        caption += f" In order of {models[baseline or 0]}'s score." + ("" if named else " Hover for names.")
        if len(order) < len(keys):
            caption += f" An even sample of the {len(keys):,}."
    elif by == "step":
        order, x = np.arange(len(keys)), [int(key) for key in keys]
        xaxis = axis("Steps ahead", dtick=-(-len(keys) // 12), showgrid=False)
    else:
        first = pd.Timestamp(task.panel.clock()[task.test_start]).month - 1
        order = np.argsort([(MONTHS.index(key) - first * (len(keys) < 12)) % 12 for key in keys])
        x, xaxis = [keys[i] for i in order], axis("Month", showgrid=False)
    scores = scores[:, order]
    size = 7 if len(order) <= 100 else 4
    shared = {"x": x, "mode": "markers" if by == "series" else "lines+markers", "hovertemplate": "%{y:,.4~r}"}

    def style(model: str) -> Spec:
        look = looks[model]
        return {
            "name": text(model),
            "marker": look.marker(size),
            "line": {"color": look.colour, "width": 1.8},
        }

    chosen = {key: pick("model", [style(model)[key] for model in models]) for key in style(models[0])}
    traces = [{**shared, "y": Values(scores, ("model",)), **chosen}]
    if baseline is not None:
        other = pick("model", [model != BASELINE for model in models])
        traces.insert(0, {**shared, "y": Values(scores[baseline]), **style(BASELINE), "visible": other})
    return Chart(
        f"{labels.metric_name(task.metric)} by {'step ahead' if by == 'step' else by}",
        traces,
        {
            "xaxis": xaxis,
            "yaxis": axis(labels.score_name(task), rangemode="tozero"),
            "hovermode": "x unified",
            **legend_above(traceorder="reversed"),
        },
        caption.strip(),
    )
