"""Rank a task's models, and say which differences between them are real."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from forecast_harness.contracts.metric import Metric, Points
from forecast_harness.contracts.outcome import BASELINE
from forecast_harness.contracts.panel import Floats
from forecast_harness.verdict.parts import skill
from forecast_harness.verdict.resample import Resamples, contrast, resample

CONFIDENCE = 0.95
_ROUNDING = 1e-6  # a smaller contrast is float32 arithmetic, however steady it is
# With blocks as long as the dependence calls for, the share of variance lost at their edges falls as
# 1 / sqrt(blocks). The factor is set by simulation, since a short period understates its own dependence.
_EDGE_LOSS = 1.3


@dataclass(frozen=True, eq=False)
class Comparison:
    """All intervals hold together, so the two frames never contradict each other."""

    models: pd.DataFrame  # indexed by model, as given: rank, skill, skill_low, skill_high, tied_with_best
    pairwise: pd.DataFrame  # each pair of ranked models, both ways: model, other, difference, low, high, real


def compare(metric: Metric, points: Mapping[str, Points], seed: int) -> Comparison:
    """Compare models that were scored on the same points. A negative difference favours `model`."""
    errors = pd.Series({name: metric.error(scored) for name, scored in points.items()}, dtype=float)
    ranked = errors[np.isfinite(errors)]
    names, error = ranked.index.to_numpy(), ranked.to_numpy()
    resamples = resample(metric, [points[name] for name in names], seed) if len(names) > 1 else None
    low, high, stretch = _bounds(error, resamples)
    real = (low > 0) | (high < 0)

    models = pd.DataFrame({"rank": ranked.rank(method="min").astype("Int64")})
    models["skill"] = skill(error, ranked.get(BASELINE, np.nan))
    models["skill_low"] = models["skill_high"] = np.nan
    if ranked.get(BASELINE, 0) > 0:
        baseline = ranked.index.get_loc(BASELINE)
        with np.errstate(divide="ignore"):
            for column, bound in (("skill_low", high[:, baseline]), ("skill_high", low[:, baseline])):
                models[column] = 1 - (1 + bound) / (1 - bound)
    models = models.reindex(errors.index).rename_axis("model")
    models["tied_with_best"] = models.index.isin(names[~real[error.argmin()]] if len(names) else [])

    one, other = np.nonzero(~np.eye(len(names), dtype=bool))
    total = error[:, None] + error
    pairwise = pd.DataFrame(
        {
            "model": names[one],
            "other": names[other],
            "difference": error[one] - error[other],
            "low": (total * np.minimum(low * stretch, low / stretch))[one, other],
            "high": (total * np.maximum(high * stretch, high / stretch))[one, other],
            "real": real[one, other],
        }
    )
    return Comparison(models, pairwise)


def _bounds(error: Floats, resamples: Resamples | None) -> tuple[Floats, Floats, Floats]:
    """[model, other] the ends of each contrast's interval, and the factor by which its sum may be off."""
    observed = contrast(error[:, None], error)
    margin, stretch = np.full((2, *observed.shape), np.nan)
    if resamples is not None:
        usable = np.flatnonzero(np.isfinite(resamples.errors).mean(axis=0) >= CONFIDENCE)
        draws = resamples.errors[:, usable]
        draws = draws[np.isfinite(draws).all(axis=1)]
        if len(usable) > 1 and len(draws):
            pairs = np.ix_(usable, usable)
            # Measured from the observed contrast, so that a biased or thinned resample widens the interval.
            off = np.abs(contrast(draws[:, :, None], draws[:, None]) - observed[pairs])
            spread = np.sqrt(np.mean(off**2, axis=0))
            furthest = (off / (spread + _ROUNDING)).max(axis=(1, 2))
            critical = _for_few_blocks(float(np.quantile(furthest, CONFIDENCE)), resamples.blocks)
            margin[pairs] = critical * (spread + _ROUNDING) + _ROUNDING
            margin[usable, usable] = 0
            total = draws[:, :, None] + draws[:, None]
            stretch[pairs] = 1 + critical * total.std(axis=0) / np.maximum(total.mean(axis=0), 1e-300)
    return np.clip(observed - margin, -1, 1), np.clip(observed + margin, -1, 1), stretch


def _for_few_blocks(critical: float, blocks: float) -> float:
    """Widen a critical value for a spread that was estimated from few blocks, and so is noisy and too small.

    Student's t answers the noise. The shortfall is the dependence that is cut at the blocks' edges.
    """
    from scipy.special import ndtr, stdtrit

    widened = -stdtrit(blocks - 1, ndtr(-critical))
    return float(widened * np.sqrt(blocks / (blocks - 1) * (1 + _EDGE_LOSS / np.sqrt(blocks))))
