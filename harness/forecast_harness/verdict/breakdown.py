"""Where a model wins and loses: its score and skill by step, by series and by month of the year."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from forecast_harness.contracts.metric import FromMeans, Metric, Points
from forecast_harness.contracts.outcome import BASELINE
from forecast_harness.contracts.panel import Floats, Ints, Panel
from forecast_harness.verdict.parts import dense, members, pooled, pools, score_of_part, skill, term_sums

COLUMNS = ["model", "by", "key", "n", "score", "skill"]
MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


def breakdown(metric: Metric, points: Mapping[str, Points], panel: Panel) -> pd.DataFrame:
    """A row for each model and each step, series and month that has scored points, in their order."""
    first = next(iter(points.values()), None)
    if first is None or not len(first):
        return pd.DataFrame(columns=COLUMNS)
    ideal = metric.target(first.levels)
    frames = []
    for by, label, names in _cuts(first, panel):
        counts = np.bincount(label)
        present = np.flatnonzero(counts)
        # A series holds only its own targets: a table of every series by every group would be near empty.
        group = first.group % len(panel.target_names) if by == "series" else first.group
        scores = _scores(metric, list(points.values()), dense(label), group)
        errors = np.abs(scores - ideal)
        baseline = errors[list(points).index(BASELINE)] if BASELINE in points else np.nan
        columns = (
            np.repeat(list(points), len(present)),
            by,
            [names[index] for index in present.tolist()] * len(points),
            np.tile(counts[present], len(points)),
            scores.ravel(),
            skill(errors, baseline).ravel(),
        )
        frames.append(pd.DataFrame(dict(zip(COLUMNS, columns, strict=True))))
    return pd.concat(frames, ignore_index=True)


def _cuts(points: Points, panel: Panel) -> Iterator[tuple[str, Ints, Sequence[str]]]:
    yield "step", points.step, [str(step) for step in range(points.step.max() + 1)]
    yield "series", points.group // len(panel.target_names), panel.series
    if panel.dated:
        yield "month", (panel.clock().astype("datetime64[M]").astype(int) % 12)[points.time], MONTHS


def _scores(metric: Metric, models: Sequence[Points], part: Ints, group: Ints) -> Floats:
    """[model, part]"""
    if isinstance(score := metric.score, FromMeans):
        pool = pools(metric, group)
        return np.array([pooled(score, term_sums(score, points, part, pool)) for points in models])
    indices = members(part)
    return np.array([[score_of_part(metric, points[index]) for index in indices] for points in models])
