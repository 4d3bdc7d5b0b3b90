"""When to give up on a trial, from the curves of earlier ones."""

import math
from collections.abc import Sequence

import numpy as np

from forecast_harness.search.records import Trial

PRUNABLE_EPOCHS = 100

_WARM_UP = 2  # epochs that every trial gets


def bars(earlier: Sequence[Trial], max_epochs: int) -> tuple[float, ...]:
    """For each epoch, the median of the best errors that complete trials had reached by then."""
    length = min(max_epochs - 1, PRUNABLE_EPOCHS)  # after the last epoch there is nothing to save
    curves = [trial.bests[:length] for trial in earlier if trial.state == "complete" and trial.bests]
    if not curves or length <= _WARM_UP:
        return ()
    carried = np.array([curve + curve[-1:] * (length - len(curve)) for curve in curves])
    return (math.inf,) * _WARM_UP + tuple(np.median(carried, axis=0)[_WARM_UP:].tolist())
