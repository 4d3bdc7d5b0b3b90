"""How much of the difference between a study's trials each parameter explains.

`optuna.importance` imports scikit-learn, which takes several times as long as the whole report.
"""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from forecast_harness.contracts.panel import Floats

FEWEST_TRIALS = 8

_PREFIX = "param."


def importance(trials: pd.DataFrame, ideal: float) -> dict[str, float]:
    """For each varied parameter, largest first, the adjusted R² of the trials' ranks on that parameter alone.

    Ranks keep one diverged trial from deciding it. A pruned trial counts with the score that it had reached.
    Empty if there is too little to go on.
    """
    error = np.abs(trials["validation"].to_numpy(float) - ideal)
    usable = np.isfinite(error) & (trials["state"] != "failed").to_numpy()
    if usable.sum() < FEWEST_TRIALS or np.ptp(error[usable]) == 0:
        return {}
    ranks = _ranks(error[usable])
    shares = {}
    for column in (column for column in trials if column.startswith(_PREFIX)):
        terms = _terms(trials[column].to_numpy()[usable])
        if 1 < terms.shape[1] < len(ranks):
            residuals = ranks - terms @ np.linalg.lstsq(terms, ranks)[0]
            unexplained = residuals @ residuals / (len(ranks) - terms.shape[1]) / ranks.var(ddof=1)
            shares[column.removeprefix(_PREFIX)] = max(0.0, 1 - float(unexplained))
    return dict(sorted(shares.items(), key=lambda item: -item[1]))


def _terms(values: NDArray[Any]) -> Floats:
    """[trial, term]: a parabola in a number's rank, since the best may lie mid-range; else a mean a value."""
    names, which = np.unique(values.astype(str), return_inverse=True)
    numbers = np.asarray(pd.to_numeric(values, errors="coerce"), dtype=float)
    if len(names) > 3 and np.isfinite(numbers).all():
        return np.vander(_ranks(numbers), 3)
    return np.eye(len(names))[which]


def _ranks(values: Floats) -> Floats:
    """From 0 to 1, with ties sharing their mean."""
    ordered = np.sort(values)
    return (np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right")) / (2 * len(values))
