from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from forecast_harness.contracts.task import Task, visible
from forecast_harness.registry.discovery import load_registry
from forecast_harness.suite.task_spec import TaskSpec
from forecast_harness.suite.tasks import load_task
from forecast_harness.verdict.conformal import Calibration, calibrate
from verdict.made_up import panel

LEVELS = (0.1, 0.5, 0.9)


def task_of(target, horizon=1, **keys):
    length = target.shape[1]
    return Task("t", panel(target), length // 5, 3 * length // 5, length, horizon, **keys)


def naive(origins):
    return np.repeat(origins.history(1), origins.horizon, axis=1)


def calibrated(task, forecast=naive):
    """The calibration on validation, the test origins, and their quantiles."""
    validation, test = (
        visible(task.panel, period.series, period.time, task.horizon, task.target_history)
        for period in (task.validation, task.test)
    )
    calibration = calibrate(validation, task.validation.actual, forecast(validation), LEVELS)
    return calibration, test, calibration.quantiles(test, forecast(test))


def covered(task, bands):
    actual = task.test.actual
    return np.where(np.isnan(actual), np.nan, (bands[..., 0] <= actual) & (actual <= bands[..., -1]))


def walks(shape, size=1.0):
    return (size * np.random.default_rng(0).normal(size=shape)).cumsum(axis=1)


def test_a_random_walks_quantiles_are_the_normals_and_widen_as_the_root_of_the_step():
    _, test, bands = calibrated(task_of(walks((4, 3000)), horizon=4))
    offsets = (bands - naive(test)[..., None]).mean(axis=(0, 2))
    assert offsets == pytest.approx(np.sqrt([[1], [2], [3], [4]]) * [-1.2816, 0, 1.2816], abs=0.15)


def test_intervals_follow_a_change_of_volatility_that_validation_never_saw():
    size = np.where(np.arange(3000) < 1900, 1, 10)
    task = task_of(walks((2, 3000), size))
    assert 0.75 < np.nanmean(covered(task, calibrated(task)[2])) < 0.85


def test_every_series_and_target_of_a_mixed_panel_is_covered():
    task = task_of(walks((3, 3000, 2), np.array([1e-3, 1, 1e4])[:, None, None] * [1, 50]))
    hits = covered(task, calibrated(task)[2])
    for series in range(3):
        assert hits[task.test.series == series].mean(axis=(0, 1)) == pytest.approx([0.8, 0.8], abs=0.05)


def test_without_target_history_the_width_follows_the_series_and_the_forecast():
    truth = np.array([[1], [100]]) * np.exp(2 * np.sin(np.arange(3001) / 40))
    noise = 1 + 0.1 * np.random.default_rng(0).normal(size=(2, 3000))
    task = task_of(truth[:, :-1] * noise, target_history=False)
    _, test, bands = calibrated(task, lambda origins: truth[origins.series, origins.time + 1, None, None])
    high = np.sin(test.time / 40) > 0
    for part in (high, ~high, test.series == 0, test.series == 1):
        assert covered(task, bands)[part].mean() == pytest.approx(0.8, abs=0.05)


def test_quantiles_use_nothing_after_their_origin():
    task = task_of(50 + walks((2, 300)), horizon=2)
    task.panel.target[:, 200:210] = np.nan
    task.panel.target[:, 260:] -= 500
    calibration, test, bands = calibrated(task)
    for index in (0, 25, 60):
        alone = visible(task.panel, test.series[[index]], test.time[[index]], 2, True)
        np.testing.assert_allclose(calibration.quantiles(alone, naive(alone))[0], bands[index])


def test_a_saved_calibration_matches_series_by_name_and_serves_new_ones():
    target = walks((3, 1000), np.array([[1], [10], [1000]]))
    calibration, test, bands = calibrated(task_of(target[:2]))
    later = panel(target[::-1], ("new", "s1", "s0"))
    loaded, origins = (
        Calibration.from_json(calibration.to_json()),
        replace(test, panel=later, series=2 - test.series),
    )
    np.testing.assert_allclose(loaded.quantiles(origins, naive(origins)), bands)
    new = replace(origins, series=np.zeros_like(test.series))
    assert np.ptp(loaded.quantiles(new, naive(new)), axis=-1).mean() == pytest.approx(2563, rel=0.15)


def test_only_a_target_that_has_never_been_negative_is_held_at_zero():
    rain = np.random.default_rng(0).gamma(0.3, 5, (1, 500))
    assert calibrated(task_of(rain))[2].min() == 0
    rain[0, 3] = -1
    assert calibrated(task_of(rain))[2].min() < 0


def test_a_few_errors_give_an_interval_at_every_step():
    task = Task("t", panel(walks((1, 60))), 37, 40, 60, horizon=6)
    assert (np.ptp(calibrated(task)[2], axis=-1) > 0).all()


@settings(derandomize=True, max_examples=60, deadline=None)
@given(arrays(float, (2, 60), elements=st.sampled_from([np.nan, 0, 0, 1e-9, 1, -3, 1e9])), st.integers(1, 3))
def test_quantiles_are_finite_and_never_cross(target, horizon):
    target[:, [0, 20, 50]] = 0
    with np.errstate(all="raise", under="ignore"):
        bands = calibrated(task_of(target, horizon))[2]
    assert np.isfinite(bands).all() and (np.diff(bands) >= 0).all()


@pytest.mark.parametrize("dataset", ["water-demand", "river-discharge", "air-quality", "seattle-weather"])
def test_naives_80_percent_interval_covers_75_to_85_percent_of_real_data(dataset, data_dir):
    task = load_task(TaskSpec(dataset=dataset), load_registry(), data_dir).task
    assert 0.75 <= np.nanmean(covered(task, calibrated(task)[2])) <= 0.85
