"""Every model's error on the same block-bootstrap resamples of time."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import TypeAlias

import numpy as np

from forecast_harness.contracts.metric import FromMeans, Metric, Points
from forecast_harness.contracts.panel import Floats, Ints
from forecast_harness.verdict.parts import members, pooled, pools, score_of_part, term_sums, thin, time_runs

FEWEST_TIMES = 16
_FEWEST_BLOCKS = 4
_BLOCK_STRETCH = 1.5  # arch's length is the best for estimating a variance; a test needs less bias than that

# Time is resampled in at most this many runs of steps, which bounds the work on a long series.
_RUNS, _DRAWS = 400, 1000
_RUNS_IF_COSTLY, _DRAWS_IF_COSTLY = 128, 500
_MANY_SERIES = 100
_POINT_BUDGET, _CALL_BUDGET = 600_000, 400  # for one draw of all models, when the metric must be called

Scorer: TypeAlias = Callable[[Ints], Floats]  # [draw, run] indices of runs -> [draw, model] scores


@dataclass(frozen=True, eq=False)
class Resamples:
    errors: Floats  # [draw, model], NaN where the metric is undefined on a draw
    blocks: float  # how many blocks the period holds: the amount of independent evidence


def contrast(error: Floats, other: Floats) -> Floats:
    """The difference of two errors over their sum: free of scale like a log ratio, but finite at zero."""
    total = error + other
    return (error - other) / np.where(total == 0, 1, total)


def resample(metric: Metric, models: Sequence[Points], seed: int) -> Resamples | None:
    """Draw blocks of time, alike for all series and models. None if the period is too short for that."""
    first = models[0]
    times = np.count_nonzero(np.bincount(first.time))
    if times < max(FEWEST_TIMES, _FEWEST_BLOCKS * int(first.step.max())):
        return None
    many_series = metric.pooling == "series" and np.count_nonzero(np.bincount(first.group)) > _MANY_SERIES
    costly = many_series or not isinstance(metric.score, FromMeans)
    run = time_runs(first, _RUNS_IF_COSTLY if costly else _RUNS)
    runs = int(run.max()) + 1
    scorer: Scorer = partial(_by_calling, metric, models, run, seed)
    if isinstance(metric.score, FromMeans):
        scorer = partial(_by_sums, metric, metric.score, models, run)
    ideal = metric.target(first.levels)

    all_but_one = (np.arange(runs - 1) >= np.arange(runs)[:, None]) + np.arange(runs - 1)
    overlap = 2 * (int(first.step.max()) - 1) * runs / times  # forecasts this close share their surprises
    wanted = max(1, overlap, _BLOCK_STRETCH * _block_length(np.abs(scorer(all_but_one) - ideal)))
    block = min(math.ceil(wanted), runs // _FEWEST_BLOCKS)

    draws = _draws(runs, block, _DRAWS_IF_COSTLY if costly else _DRAWS, seed)
    return Resamples(np.abs(scorer(draws) - ideal), runs / block)


@lru_cache(maxsize=32)
def _draws(runs: int, block: int, count: int, seed: int) -> Ints:
    """[draw, run]. Drawing costs more than scoring a small task, and tasks often ask for the same."""
    from arch.bootstrap import CircularBlockBootstrap

    bootstrap = CircularBlockBootstrap(block, np.arange(runs), seed=seed)
    return np.array([bootstrap.update_indices() for _ in range(count)], dtype=np.int16)


def _block_length(left_out: Floats) -> float:
    """From [run, model] errors with one run left out, which show how each run sways each comparison."""
    from arch.bootstrap import optimal_block_length

    one, other = np.triu_indices(left_out.shape[1], 1)
    sway = contrast(left_out[:, one], left_out[:, other])
    sway = sway[:, sway.std(axis=0) > 1e-12]
    if not sway.size:
        return 1.0
    with np.errstate(all="ignore"):
        lengths = optimal_block_length(sway[:, :: 1 + sway.shape[1] // 200])["circular"].fillna(1)
    return float(lengths.quantile(0.75))


def _by_sums(metric: Metric, score: FromMeans, models: Sequence[Points], run: Ints, draws: Ints) -> Floats:
    runs = int(run.max()) + 1
    counts = np.array([np.bincount(draw, minlength=runs) for draw in draws], dtype=float)
    pool = pools(metric, models[0].group)
    scores = []
    for points in models:
        sums = term_sums(score, points, run, pool)
        batches = np.array_split(counts, min(len(counts), 1 + len(counts) * sums.shape[2] // 100_000))
        scores.append(np.concatenate([pooled(score, batch @ sums) for batch in batches]))
    return np.stack(scores, axis=1)


def _by_calling(metric: Metric, models: Sequence[Points], run: Ints, seed: int, draws: Ints) -> Floats:
    """Within a draw each series stays together and in the order drawn, as a metric may expect."""
    kept = thin(metric, models[0], _POINT_BUDGET // len(models), max(8, _CALL_BUDGET // len(models)), seed)
    models = [points[kept] for points in models]
    in_run = members(run[kept])
    in_run += [kept[:0]] * (int(run.max()) + 1 - len(in_run))
    group = models[0].group.astype(np.min_scalar_type(models[0].group.max()))  # small integers sort faster
    scores = np.empty((len(draws), len(models)))
    for row, draw in zip(scores, draws, strict=True):
        index = np.concatenate([in_run[drawn] for drawn in draw])
        index = index[np.argsort(group[index], kind="stable")]
        shared = models[0][index]
        for column, points in enumerate(models):
            quantiles = None if points.quantiles is None else points.quantiles[index]
            row[column] = score_of_part(
                metric, replace(shared, forecast=points.forecast[index], quantiles=quantiles)
            )
    return scores
