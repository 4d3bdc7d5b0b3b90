"""Which parameters set a study's best trials apart, by Optuna's PED-ANOVA."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from optuna.distributions import BaseDistribution

FEWEST_TRIALS = 8

_PREFIX = "param."


def importance(trials: pd.DataFrame, ideal: float) -> dict[str, float]:
    """Each varied parameter's share, largest first, from one study's rows of the trials frame.

    A pruned trial counts with the score that it had reached. Empty if there is too little to go on.
    """
    error = np.abs(trials["validation"].to_numpy(float) - ideal)
    usable = np.isfinite(error) & (trials["state"] != "failed").to_numpy()
    if usable.sum() < FEWEST_TRIALS or np.ptp(error[usable]) == 0:
        return {}
    columns = (column for column in trials if column.startswith(_PREFIX))
    tried = {column.removeprefix(_PREFIX): trials[column].to_numpy()[usable] for column in columns}
    varied = {name: _as_searched(values) for name, values in tried.items() if len(set(map(str, values))) > 1}
    if not varied:
        return {}

    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    distributions = {name: distribution for name, (distribution, _) in varied.items()}
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    for i, value in enumerate(error[usable].tolist()):
        params = {name: values[i] for name, (_, values) in varied.items()}
        study.add_trial(optuna.trial.create_trial(params=params, distributions=distributions, value=value))
    # The default, the best tenth, is one or two trials of a usual search.
    evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=0.25)
    with warnings.catch_warnings(action="ignore"):
        return optuna.importance.get_param_importances(study, evaluator=evaluator, params=list(varied))


def _as_searched(values: Any) -> tuple[BaseDistribution, list[Any]]:
    """A distribution that holds the values, and the values in its terms. The frame does not keep the space."""
    from optuna.distributions import CategoricalDistribution, FloatDistribution

    numbers = np.asarray(pd.to_numeric(values, errors="coerce"), dtype=float)
    if not np.isfinite(numbers).all() or len(np.unique(numbers)) <= 2:
        names = [str(value) for value in values]
        return CategoricalDistribution(sorted(set(names))), names
    low, high = float(numbers.min()), float(numbers.max())
    return FloatDistribution(low, high, log=low > 0 and high >= 4 * low), numbers.tolist()
