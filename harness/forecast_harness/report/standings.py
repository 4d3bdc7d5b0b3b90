"""The answer for one task: its leaderboard, skill with intervals, and accuracy against training time."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from forecast_harness.contracts.outcome import BASELINE, LEADING, TRAILING
from forecast_harness.contracts.task import Task
from forecast_harness.report import labels
from forecast_harness.report.charts import Block, Chart, Spec, axis, rule, text
from forecast_harness.report.looks import Look
from forecast_harness.verdict.summary import across_tasks, grouped
from forecast_harness.verdict.words import in_words

_SKILL = f"Skill: share of {BASELINE}'s error removed"


@dataclass(frozen=True)
class Standings:
    """A task's leaderboard, ready to print."""

    verdict: list[str]  # in pieces, of which every second one is a model's name
    header: list[str]  # of the cells; the first is the task's metric
    ranked: list[dict[str, Any]]  # leaderboard rows, with `cells` and `settings` added
    unranked: list[dict[str, Any]]


def overall(leaderboard: pd.DataFrame, tasks: list[str]) -> list[dict[str, Any]]:
    """The rows of `across_tasks`, each with `by_task`: the model's skill there, or why it has none."""
    cells = {
        (row["model"], row["task"]): (
            labels.percent(row["skill"]) if row["status"] == "ok" else row["status"],
            row["rank"] == 1,
        )
        for row in leaderboard.to_dict("records")
    }
    return [
        {**row, "by_task": [cells.get((row["model"], task), (labels.BLANK, False)) for task in tasks]}
        for row in across_tasks(leaderboard).to_dict("records")
    ]


def standings(task: Task, rows: pd.DataFrame) -> Standings:
    ok = rows[rows.status == "ok"]
    others = [column for column in rows if column not in (*LEADING, *TRAILING, task.metric)]
    intervals = [
        f"{labels.percent(low)} to {labels.percent(high)}" if low < high else ""
        for low, high in zip(ok.skill_low, ok.skill_high, strict=True)
    ]
    columns = [
        (f"Test {labels.score_name(task)}", labels.numbers(ok[task.metric])),
        ("Seed sd", labels.numbers(ok.spread.where(ok.spread > 0), 2)),
        ("Skill", [labels.percent(skill) for skill in ok.skill.mask(ok.model == BASELINE)]),
        ("95% interval", intervals),
        *((f"Test {labels.metric_name(name)}", labels.numbers(ok[name])) for name in others),
        (f"Validation {labels.metric_name(task.metric)}", labels.numbers(ok.validation)),
        ("Trials", [f"{n:,.0f}" if n > 0 else labels.BLANK for n in ok.trials.astype(float)]),
        ("Seconds", [f"{s:,.1f}" if s >= 0 else labels.BLANK for s in ok.seconds]),
    ]
    shown = [columns[0], *(c for c in columns[1:] if set(c[1]) - {"", labels.BLANK})]
    ranked = [
        {**row, "cells": [cells[i] for _, cells in shown], "settings": _settings(row["params"])}
        for i, row in enumerate(ok.to_dict("records"))
    ]
    names = "|".join(re.escape(model) for model in sorted(rows.model, key=len, reverse=True))
    verdict = re.split(rf"(?<![\w-])({names})(?![\w-])", in_words(rows)) if names else [in_words(rows)]
    unranked = rows[rows.status != "ok"].to_dict("records")
    return Standings(verdict, [name for name, _ in shown], ranked, unranked)


def _backends(rows: pd.DataFrame) -> str:
    """The back ends side by side, if some architecture ran on more than one."""
    pairs = {(a, b) for a, b in zip(rows.architecture, rows.backend, strict=True) if b}
    if len(pairs) == len({architecture for architecture, _ in pairs}):
        return ""
    sides = [
        f"{side.backend} has a mean skill of {labels.percent(side.skill)} and took {side.seconds:,.1f} s"
        for side in grouped(rows, "backend").itertuples()
    ]
    return f"On the architectures that they share, {'; '.join(sides)}." if len(sides) > 1 else ""


def _settings(params: str) -> str:
    chosen = json.loads(params or "{}")
    return ", ".join(f"{k} = {v:.3g}" if isinstance(v, float) else f"{k} = {v}" for k, v in chosen.items())


def standing_charts(task: Task, rows: pd.DataFrame, looks: Mapping[str, Look]) -> Block:
    ok = rows[(rows.status == "ok") & rows[task.metric].notna()].to_dict("records")
    skilled = [row for row in ok if row["model"] != BASELINE and math.isfinite(row["skill"])]
    height = max(260, 26 * len(skilled) + 90)
    charts = [_skill(skilled, looks, height, _backends(rows))] if skilled else []
    if len(ok) > 1:
        charts.append(_cost(task, ok, looks, height))
    return Block(charts)


def _floor(rows: list[Spec]) -> float:
    """The least skill that is drawn to scale: one hopeless model must not squeeze the others into a line."""
    best = max((row["skill"] for row in rows if math.isfinite(row["skill"])), default=0.0)
    return float(min(-0.2, -best / 2, 2 * best))


def _skill(rows: list[Spec], looks: Mapping[str, Look], height: int, backends: str) -> Chart:
    families: dict[str, list[Spec]] = {}
    for row in rows:
        families.setdefault(row["architecture"] or row["model"], []).append(row)
    floor = _floor(rows)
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
            "xaxis": axis(_SKILL, tickformat="~%", range=_skill_range(rows, floor)),
            "yaxis": {**ticks, "showgrid": False},
            "shapes": shapes,
        },
        f"An interval (95%) that crosses zero does not tell the model from {BASELINE}. "
        f"Models of one architecture share a band and a colour. {backends}",
        height=height,
    )


def _skill_range(rows: list[Spec], floor: float) -> list[float]:
    """Room for zero, every model, and its interval as far as the floor."""
    ends = [0.0, *(row[end] for row in rows for end in ("skill", "skill_low", "skill_high"))]
    ends = [max(end, floor) for end in ends if end < math.inf]
    margin = 0.05 * (max(ends) - min(ends)) or 0.05
    return [min(ends) - margin, max(ends) + margin]


def _skill_marks(row: Spec, y: int, look: Look, floor: float) -> list[Spec]:
    skill, low, high = row["skill"], row["skill_low"], row["skill_high"]
    point = {"y": [y], "hovertemplate": f"{text(row['model'])}: {labels.percent(skill)}<extra></extra>"}
    if skill < floor:
        note = {"text": [f" {labels.percent(skill)}, off the scale"], "textposition": "middle right"}
        arrow = {**look.marker(), "symbol": "triangle-left"}
        return [{**point, **note, "x": [floor], "mode": "markers+text", "marker": arrow}]
    marks = [{**point, "x": [skill], "mode": "markers", "marker": look.marker()}]
    if low < high:
        line = {"color": look.colour, "width": 2}
        marks.append(
            {
                "x": [max(low, 2 * floor), min(high, 1)],
                "y": [y, y],
                "mode": "lines",
                "line": line,
                "hoverinfo": "skip",
            }
        )
    return marks


def _cost(task: Task, rows: list[Spec], looks: Mapping[str, Look], height: int) -> Chart:
    rows = [row for row in rows if math.isfinite(row[task.metric]) and math.isfinite(row["seconds"])]
    floor = _floor(rows)
    seconds = {row["model"]: row["seconds"] for row in rows}
    # An ensemble's parameters are its members' weights.
    members = {
        row["model"]: [seconds[name] for name in json.loads(row["params"] or "{}") if name in seconds]
        for row in rows
    }
    near = [row for row in rows if not row["skill"] < floor]
    traces = [
        {
            "x": [max(row["seconds"] + sum(members[row["model"]]), 0.01)],
            "y": [row[task.metric]],
            "name": text(row["model"]),
            "mode": "markers",
            "marker": {**looks[row["model"]].marker(11), "line": {"color": "white", "width": 1}},
            "hovertemplate": "%{fullData.name}: %{y:,.4~r} in %{x:,.2~r} s<extra></extra>",
        }
        for row in near
    ]
    far = ", ".join(row["model"] for row in rows if row["skill"] < floor)
    return Chart(
        "Accuracy against training time",
        traces,
        {
            "xaxis": axis("Search and final fits (seconds)", type="log", dtick=1, tickformat=",~r"),
            "yaxis": axis(f"Test {labels.score_name(task)}"),
            "showlegend": True,
        },
        "Time is summed over workers"
        + (", and an ensemble's includes its members'." if any(members.values()) else ".")
        + (f" Too far behind to draw: {far}." if far else ""),
        height=height,
    )
