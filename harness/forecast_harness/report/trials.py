"""How one task's searches went: progress, the parameters that mattered, and the best trial's curves."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from forecast_harness.contracts.panel import Floats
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
    pick,
    rule,
    text,
)
from forecast_harness.report.importance import FEWEST_TRIALS, importance
from forecast_harness.report.looks import FAINT, Look

_PARAMETERS = {"units": "Units", "learning_rate": "Learning rate", "lags": "Lags", "batch_size": "Batch size"}
_TOO_FEW = f"Parameter importance needs at least {FEWEST_TRIALS} trials that differ."


def search_block(
    task: Task,
    trials: pd.DataFrame,
    curves: pd.DataFrame,
    models: list[str],
    looks: Mapping[str, Look],
    ideal: float,
) -> Block:
    """`models` is in the order to offer them."""
    scored = trials[(trials.state != "failed") & np.isfinite(trials.validation.astype(float))]
    studies = {str(m): study.sort_values("number") for m, study in scored.groupby("model", observed=True)}
    learning = {str(model): curve for model, curve in curves.groupby("model", observed=True)}
    offered = [m for m in models if m in studies and (len(studies[m]) > 1 or m in learning)]
    if not offered:
        return Block(notes=["No model was searched on this task."])
    studies = {model: studies[model] for model in sorted(offered, key=lambda model: model not in learning)}

    score = f"Validation {labels.score_name(task)}"
    values = np.concatenate([study.validation.to_numpy(float) for study in studies.values()])
    limits = _limits(values, ideal)
    found = {model: importance(study, ideal) for model, study in studies.items()}
    charts = [_progress(studies, looks, ideal, axis(score))]
    if any(found.values()):
        charts.append(_importance(found, looks, charts[0].height))
    else:
        charts[0] = replace(charts[0], size="full", caption=f"{charts[0].caption} {_TOO_FEW}")
    if learning.keys() & studies.keys():
        charts += _curves({model: learning.get(model) for model in studies}, looks, score, ideal)
    swept = [_sweep(name, studies, looks, axis(score, range=limits)) for name in _PARAMETERS]
    charts += [chart for chart in swept if chart]

    states = ", ".join(f"{n:,} {state}" for state, n in trials.state.value_counts().items() if n)
    notes = [f"Trials: {states}."]
    if any(swept):
        hollow = ", and hollow ones were pruned" if (scored.state == "pruned").any() else ""
        notes.append(
            f"In the charts of score against a parameter, grey marks are other models' trials{hollow}."
        )
        if beyond := int(((values < limits[0]) | (values > limits[1])).sum()):
            notes.append(f"They leave out {labels.count(beyond, 'trial')} with a far worse score.")
    return Block(charts, {"model": list(studies)}, notes=notes)


def _limits(scores: Floats, ideal: float) -> list[float]:
    """An axis range without the few trials that went astray, which would flatten the rest."""
    error = np.abs(scores - ideal)
    near = scores[error <= error.min() + 4 * (np.quantile(error, 0.75) - error.min())]
    margin = 0.07 * (np.ptp(near) or abs(near[0]) or 1)
    return [float(near.min() - margin), float(near.max() + margin)]


def _progress(studies: Mapping[str, pd.DataFrame], looks: Mapping[str, Look], ideal: float, y: Spec) -> Chart:
    traces = []
    for model, study in studies.items():
        scores = study.validation.to_numpy(float)
        error = np.where(study.state == "complete", np.abs(scores - ideal), np.inf)
        leader = np.maximum.accumulate(np.where(error == np.minimum.accumulate(error), range(len(error)), 0))
        traces.append(
            {
                "x": Values(study.number.to_numpy(float) + 1),
                "y": Values(np.where(np.isfinite(error[leader]), scores[leader], np.nan)),
                "name": text(model),
                "mode": "lines" if len(study) > 1 else "markers",
                "marker": looks[model].marker(7),
                "line": {**looks[model].line(), "shape": "hv"}
                | {"width": pick("model", [3 if other == model else 1.3 for other in studies])},
                "hovertemplate": "%{fullData.name}: %{y:,.4~r} after %{x}<extra></extra>",
            }
        )
    most = max(int(study.number.max()) for study in studies.values()) + 1
    return Chart(
        "Best score so far",
        traces,
        {
            "xaxis": axis("Trials", dtick=_tick(most), range=[1 - most / 40, most * 1.025]),
            "yaxis": y,
            "showlegend": True,
        },
        "A line that still improves at its end suggests that more trials would help.",
        height=max(280, 20 * len(studies) + 70),
    )


def _tick(most: int) -> int | None:
    """A tick spacing that puts none between whole numbers."""
    return 1 if most <= 8 else None


def _importance(found: Mapping[str, Mapping[str, float]], looks: Mapping[str, Look], height: int) -> Chart:
    traces = [
        [bars(list(shares), list(shares.values()), looks[model].colour, ".0%")] if shares else []
        for model, shares in found.items()
    ]
    return Chart(
        "Parameter importance",
        pick("model", traces),
        {
            "xaxis": axis("Variance of the trials' ranks explained", tickformat=".0%", range=[0, 1.01]),
            "yaxis": NAMES_AXIS,
            "meta": _TOO_FEW,
        },
        "Each parameter is taken alone, so the bars need not sum to 100%. Rough with few trials.",
        height=height,
    )


def _sweep(
    name: str, studies: Mapping[str, pd.DataFrame], looks: Mapping[str, Look], y: Spec
) -> Chart | None:
    column = f"param.{name}"
    if column not in next(iter(studies.values())):
        return None
    tried = {
        model: pd.to_numeric(study[column], errors="coerce").to_numpy(float)
        for model, study in studies.items()
    }
    x = np.concatenate(list(tried.values()))
    distinct = np.unique(x[np.isfinite(x)])
    if len(distinct) < 2:
        return None
    points = {"mode": "markers", "hovertemplate": "%{x:,.3~r}: %{y:,.4~r}<extra></extra>"}
    scores = np.concatenate([study.validation.to_numpy(float) for study in studies.values()])
    others = {**points, "x": Values(x), "y": Values(scores), "marker": {"color": FAINT, "size": 5}}
    own = []
    for model, study in studies.items():
        marker = looks[model].marker(8) | {"line": {"color": looks[model].colour, "width": 1.2}}
        marker["color"] = [looks[model].colour if state == "complete" else "white" for state in study.state]
        own.append({**points, "x": Values(tried[model]), "y": Values(study.validation), "marker": marker})
    title = _PARAMETERS[name]
    layout = {"xaxis": axis(title, tickformat=",~r", **_scale(distinct)), "yaxis": y}
    return Chart(
        f"Score against {title.lower()}", [others, pick("model", own)], layout, size="quarter", height=240
    )


def _scale(distinct: Floats) -> Spec:
    """Axis settings for a parameter's sorted values: logarithmic if they span a factor of four."""
    few = {"tickvals": distinct.tolist()} if len(distinct) <= 5 and (distinct % 1 == 0).all() else {}
    if not 0 < 4 * distinct[0] <= distinct[-1]:
        return few
    base = 10.0 if distinct[-1] < 1 else 2.0
    low, high = np.log(distinct[[0, -1]]) / np.log(base)
    powers = base ** np.arange(np.floor(low), np.ceil(high) + 1, 1 + (high - low) // 6)
    ticks = np.outer(powers, [1, 3]).ravel() if base == 10 and high - low < 1.5 else powers
    return {"type": "log", "tickvals": ticks.tolist(), **few}


def _curves(
    curves: Mapping[str, pd.DataFrame | None], looks: Mapping[str, Look], score: str, ideal: float
) -> list[Chart]:
    errors: list[Any] = [
        [] if curve is None else np.abs(curve.validation - ideal) for curve in curves.values()
    ]
    best = [
        [rule(int(curve.epoch.iloc[np.nanargmin(error)]))]
        if curve is not None and np.isfinite(error).any()
        else []
        for curve, error in zip(curves.values(), errors, strict=True)
    ]
    ticks = pick("model", [_tick(len(error)) for error in errors])

    def chart(title: str, column: str, name: str, caption: str) -> Chart:
        line = {"mode": "lines+markers", "hovertemplate": "epoch %{x}: %{y:,.4~r}<extra></extra>"}
        traces = [
            []
            if curve is None
            else [
                {**line, "x": Values(curve.epoch), "y": Values(curve[column].to_numpy(np.float32))}
                | {"line": {"color": looks[model].colour, "width": 1.8}}
                | {"marker": {**looks[model].marker(5), "maxdisplayed": 60}}
            ]
            for model, curve in curves.items()
        ]
        layout: Spec = {
            "xaxis": axis("Epoch", dtick=ticks),
            "yaxis": axis(name),
            "shapes": pick("model", best),
        }
        layout |= {"meta": "This model does not train in epochs."}
        return Chart(title, pick("model", traces), layout, caption, height=240)

    return [
        chart("Best trial: training", "training_loss", "Training loss", "On the model's own scale."),
        chart(
            "Best trial: validation",
            "validation",
            score,
            "The line marks the best epoch. On a large task, epochs are scored on a sample of validation.",
        ),
    ]
