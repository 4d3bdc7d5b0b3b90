"""The answer for one task: its leaderboard, skill with intervals, and accuracy against training time."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from forecast_harness.contracts.outcome import BASELINE
from forecast_harness.contracts.task import Task
from forecast_harness.report import labels
from forecast_harness.report.charts import Block, Chart, Spec, axis, rule, text
from forecast_harness.report.looks import Look

# Every other column of a leaderboard is a metric.
_NOT_METRICS = frozenset(
    {"task", "model", "rank", "recommended", "status", "metric", "validation", "n", "spread", "skill"}
    | {"skill_low", "skill_high", "tied_with_best", "trials", "seconds", "architecture", "backend"}
    | {"pretrained", "reason", "params"}
)
_SKILL = f"Skill: share of {BASELINE}'s error removed"


@dataclass(frozen=True)
class Standings:
    """A leaderboard, ready to print."""

    header: list[str]  # of the cells; the first is the task's metric
    ranked: list[dict[str, Any]]  # leaderboard rows, with `cells` and `settings` added
    unranked: list[dict[str, Any]]


def standings(task: Task, rows: pd.DataFrame) -> Standings:
    ok = rows[rows.status == "ok"]
    others = [c for c in ok.select_dtypes("number") if c not in _NOT_METRICS and c != task.metric]
    intervals = [
        f"{labels.percent(low)} to {labels.percent(high)}" if low < high else ""
        for low, high in zip(ok.skill_low, ok.skill_high, strict=True)
    ]
    columns = [
        (f"Test {labels.score_name(task)}", labels.numbers(ok[task.metric])),
        ("Seed sd", labels.numbers(ok.spread.where(ok.spread > 0), 2)),
        ("Skill", [labels.percent(skill) for skill in ok.skill]),
        ("95% interval", intervals),
        ("Validation", labels.numbers(ok.validation)),
        *((labels.metric_name(name), labels.numbers(ok[name])) for name in others),
        ("Trials", [f"{n:,.0f}" if n > 0 else labels.BLANK for n in ok.trials.astype(float)]),
        ("Seconds", [f"{s:,.1f}" if s >= 0 else labels.BLANK for s in ok.seconds]),
    ]
    shown = [columns[0], *(c for c in columns[1:] if set(c[1]) - {"", labels.BLANK})]
    ranked = [
        {**row, "cells": [cells[i] for _, cells in shown], "settings": _settings(row["params"])}
        for i, row in enumerate(ok.to_dict("records"))
    ]
    return Standings([name for name, _ in shown], ranked, rows[rows.status != "ok"].to_dict("records"))


def _settings(params: str) -> str:
    chosen = json.loads(params or "{}")
    return ", ".join(f"{k} = {v:.3g}" if isinstance(v, float) else f"{k} = {v}" for k, v in chosen.items())


def standing_charts(task: Task, rows: pd.DataFrame, looks: Mapping[str, Look]) -> Block:
    ok = rows[(rows.status == "ok") & rows[task.metric].notna()].to_dict("records")
    skilled = [row for row in ok if row["model"] != BASELINE and math.isfinite(row["skill"])]
    height = max(260, 26 * len(skilled) + 90)
    charts = [_skill(skilled, looks, height)] if skilled else []
    if len(ok) > 1:
        charts.append(_cost(task, ok, looks, height))
    return Block(charts)


def _skill(rows: list[Spec], looks: Mapping[str, Look], height: int) -> Chart:
    families: dict[str, list[Spec]] = {}
    for row in rows:
        families.setdefault(row["architecture"] or row["model"], []).append(row)
    # One hopeless model must not squeeze the others into a line.
    floor = -max(0.25, 1.5 * max(row["skill"] for row in rows))
    traces: list[Spec] = []
    names: list[str] = []
    shapes = [rule(x=0)]
    for position, members in enumerate(families.values()):
        if position % 2 == 0:
            band = {"y0": len(names) - 0.5, "y1": len(names) + len(members) - 0.5, "x0": 0, "x1": 1}
            fill = {"fillcolor": "rgba(31,41,51,.045)", "line": {"width": 0}, "layer": "below"}
            shapes.append({"type": "rect", "xref": "paper", **band, **fill})
        for row in members:
            traces += _skill_marks(row, len(names), looks[row["model"]], floor)
            names.append(text(row["model"]))
    ticks = {"tickvals": list(range(len(names))), "ticktext": names, "range": [len(names) - 0.5, -0.5]}
    return Chart(
        f"Skill against {BASELINE}",
        traces,
        {
            "xaxis": axis(_SKILL, tickformat="~%", rangemode="tozero"),
            "yaxis": {**ticks, "showgrid": False},
            "shapes": shapes,
        },
        f"Further right is better. A 95% interval that crosses zero does not tell the model from {BASELINE}. "
        "Models of one architecture share a band and a colour.",
        height=height,
    )


def _skill_marks(row: Spec, y: int, look: Look, floor: float) -> list[Spec]:
    skill, low, high = row["skill"], row["skill_low"], row["skill_high"]
    point = {"y": [y], "hovertemplate": f"{text(row['model'])}: {labels.percent(skill)}<extra></extra>"}
    if skill < floor:
        note = {"text": [f" {labels.percent(skill)}, off the scale"], "textposition": "middle right"}
        arrow = {**look.marker(), "symbol": "triangle-left"}
        return [{**point, **note, "x": [floor], "mode": "markers+text", "marker": arrow}]
    marks = [{**point, "x": [skill], "mode": "markers", "marker": look.marker()}]
    if math.isfinite(low) and math.isfinite(high):
        line = {"color": look.colour, "width": 2}
        marks.append({"x": [low, high], "y": [y, y], "mode": "lines", "line": line, "hoverinfo": "skip"})
    return marks


def _cost(task: Task, rows: list[Spec], looks: Mapping[str, Look], height: int) -> Chart:
    rows = [row for row in rows if math.isfinite(row[task.metric]) and math.isfinite(row["seconds"])]
    near = [row for row in rows if not row["skill"] < -0.5]
    traces = [
        {
            "x": [max(row["seconds"], 0.01)],
            "y": [row[task.metric]],
            "name": text(row["model"]),
            "mode": "markers",
            "marker": {**looks[row["model"]].marker(11), "line": {"color": "white", "width": 1}},
            "hovertemplate": "%{fullData.name}: %{y:,.4~r} in %{x:,.2~r} s<extra></extra>",
        }
        for row in near
    ]
    far = ", ".join(row["model"] for row in rows if row["skill"] < -0.5)
    return Chart(
        "Accuracy against training time",
        traces,
        {
            "xaxis": axis("Search and final fits (seconds)", type="log", dtick=1, tickformat=",~r"),
            "yaxis": axis(f"Test {labels.score_name(task)}"),
            "showlegend": True,
        },
        "Time is summed over workers." + (f" Too far behind to draw: {far}." if far else ""),
        height=height,
    )
