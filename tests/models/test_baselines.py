"""The baselines repeat what they say they repeat."""

import numpy as np
from numpy.testing import assert_array_equal

from forecast_harness import Problem
from models.cases import MODELS, at, fit, origins, panel, task

NAIVE, SEASONAL = MODELS["naive"], MODELS["seasonal-naive"]


def forecast(model, values, time, horizon):
    data = panel(np.array(values, float))
    return fit(model, task(data)).predict(at(data, time, horizon))[0, :, 0]


def test_naive_repeats_the_last_value_across_a_gap():
    assert_array_equal(forecast(NAIVE, [1, 2, 3, np.nan, np.nan, 9, 9], 4, 2), [3, 3])


def test_naive_without_history_gives_each_series_its_training_mean_and_a_new_one_the_overall_mean():
    y = np.array([[1.0] * 7 + [50] * 3, [3.0] * 7 + [50] * 3, [np.nan] * 7 + [50] * 3])
    case = task(panel(y), target_history=False)
    assert_array_equal(fit(NAIVE, case).predict(origins(case)).ravel(), np.repeat([1, 3, 2], 3))


def test_seasonal_naive_repeats_the_last_week_twice_over_a_fortnight():
    assert_array_equal(forecast(SEASONAL, range(50), 20, 14), [*range(14, 21)] * 2)


def test_seasonal_naive_takes_a_missing_monday_from_the_monday_before():
    assert_array_equal(forecast(SEASONAL, [*range(14), np.nan, *range(15, 50)], 20, 2), [7, 15])


def test_seasonal_naive_is_naive_for_days_that_it_has_not_seen():
    assert_array_equal(forecast(SEASONAL, range(10, 50), 2, 7), [12, 12, 12, 12, 10, 11, 12])


def test_seasonal_naive_needs_a_season_and_the_history():
    assert SEASONAL.unsuited(Problem(season=7)) is None
    assert "no season" in SEASONAL.unsuited(Problem(season=1))
    assert "history" in SEASONAL.unsuited(Problem(season=7, target_history=False))
