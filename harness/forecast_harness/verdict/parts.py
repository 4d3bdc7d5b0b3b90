"""Cutting scored points into parts: runs of time, a smaller sample, and the sums that score a part."""

from __future__ import annotations

import numpy as np

from forecast_harness.contracts.metric import FromMeans, Metric, Points
from forecast_harness.contracts.panel import Floats, Ints


def dense(labels: Ints) -> Ints:
    """The same labels renumbered 0, 1, 2, ... in order, without sorting the points."""
    return (np.cumsum(np.bincount(labels) > 0) - 1)[labels]


def time_runs(points: Points, most: int) -> Ints:
    """[point] which of at most `most` equal runs of consecutive scored times each point lies in."""
    position = dense(points.time)
    count = int(position.max()) + 1
    return position * min(most, count) // count


def members(labels: Ints) -> list[Ints]:
    """For each label 0, 1, 2, ... the indices that carry it, in order."""
    return np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])


def thin(metric: Metric, points: Points, most: int, most_series: int, seed: int) -> Ints:
    """Indices of at most `most` points. A metric pooled by series gets fewer series, each kept whole."""
    random = np.random.default_rng(seed)
    kept = np.arange(len(points))
    if metric.pooling == "series":
        group = dense(points.group)
        count = int(group.max()) + 1
        wanted = min(most_series, max(count * most // len(points), most_series // 2))
        kept = np.flatnonzero(random.permutation(count)[group] < wanted)
    return kept if len(kept) <= most else np.sort(random.choice(kept, most, replace=False))


def pools(metric: Metric, group: Ints) -> Ints:
    """[point] or [1] the sets of points that the metric scores apart before it takes their mean."""
    return dense(group) if metric.pooling == "series" else np.zeros(1, dtype=np.intp)


def term_sums(score: FromMeans, points: Points, part: Ints, pool: Ints) -> Floats:
    """[1 + term, part, pool] the count of points, then the sum of each term."""
    shape = (int(part.max()) + 1, int(pool.max()) + 1)
    cell = part.astype(np.intp) * shape[1] + pool
    with np.errstate(all="ignore"):
        terms = [None, *score.terms(points)]
    return np.stack(
        [np.bincount(cell, term, shape[0] * shape[1]).reshape(shape) for term in terms], dtype=float
    )


def pooled(score: FromMeans, sums: Floats) -> Floats:
    """[part] what `Metric.evaluate` gives for the points behind these `term_sums`."""
    with np.errstate(all="ignore"):
        scores = np.asarray(score.combine(*(sums[1:] / sums[0])), dtype=float)
        defined = np.isfinite(scores) & (sums[0] > 0)
        means: Floats = np.where(defined, scores, 0).sum(axis=-1) / defined.sum(axis=-1)
    return means


def score_of_part(metric: Metric, points: Points) -> float:
    """NaN where a plugin's metric, which worked on the whole period, fails on a part of it."""
    try:
        return metric.evaluate(points)
    except Exception:
        return np.nan


def skill(error: Floats, baseline: Floats | float) -> Floats:
    """The share of the baseline's error that a model removes. NaN if the baseline has none to remove."""
    return 1 - error / np.where(np.greater(baseline, 0), baseline, np.nan)
