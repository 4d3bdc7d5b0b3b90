"""The built-in datasets have their published sizes, means and naive scores."""

import numpy as np
import pandas as pd
import pytest

from forecast_harness import InputError


def naive_errors(table, panel):
    target = pd.DataFrame(panel.target[..., 0].T, index=panel.index())
    errors = (target - target.ffill().shift()).loc[pd.Timestamp(table.test_start) :].to_numpy()
    return errors[~np.isnan(errors)]


def test_seattle_needs_no_folder_or_network(load):
    table, panel = load("seattle-weather", None)
    errors = naive_errors(table, panel)
    assert (len(panel), len(errors), panel.past_names) == (1461, 365, ("temp_min", "precipitation", "wind"))
    assert np.sqrt(np.mean(errors**2)) == pytest.approx(2.907, abs=5e-4)


@pytest.mark.parametrize(
    ("name", "shape", "values", "mean", "points", "rmse", "validation"),
    [
        ("water-demand", (1, 2191, 24, 7, 0), 2191, 12013.651, 365, 624.296, "2017-01-01"),
        ("river-discharge", (1, 10957, 5, 0, 0), 10957, 124.891, 1826, 53.546, "1992-10-01"),
        ("air-quality", (75, 1095, 2, 0, 3), 81421, 36.020, 27122, 16.063, "2022-07-01"),
    ],
)
def test_a_dataset_has_its_figures(load, data_dir, name, shape, values, mean, points, rmse, validation):
    table, panel = load(name, data_dir)
    errors = naive_errors(table, panel)
    assert (*panel.past.shape, len(panel.known_names), len(panel.static)) == shape
    assert (np.isfinite(panel.target).sum(), len(errors)) == (values, points)
    assert np.nanmean(panel.target) == pytest.approx(mean, abs=5e-4)
    assert np.sqrt(np.mean(errors**2)) == pytest.approx(rmse, abs=5e-4)
    assert str(table.validation_start) == validation
    assert load(name, data_dir)[1].fingerprint() == panel.fingerprint()


def test_an_unknown_option_suggests_the_nearest(load):
    with pytest.raises(InputError, match=r"Unknown air-quality option 'year'\. Did you mean 'years'"):
        load("air-quality", None, year=2022)
