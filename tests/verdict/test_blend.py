import numpy as np
import pytest

from forecast_harness import Ensemble, InputError
from forecast_harness.verdict.blend import blend
from forecast_harness_plugins.models.ensemble import ENSEMBLE
from verdict.made_up import METRIC, points

RMSE = METRIC["rmse"]


def members(length=2000, **sizes):
    random = np.random.default_rng(0)
    actual = 50 + 5 * random.normal(size=length)
    return {name: points(actual, actual + size * random.normal(size=length)) for name, size in sizes.items()}


@pytest.mark.parametrize("name", ["rmse", "mae", "nse"])
def test_independent_errors_are_weighted_by_their_precision(name):
    result = blend(ENSEMBLE, METRIC[name], members(a=1, b=2, wild=100))
    assert result.weights == pytest.approx({"a": 0.8, "b": 0.2}, abs=0.06)
    assert result.preferred


def test_the_blend_of_four_equals_halves_their_error():
    assert blend(ENSEMBLE, RMSE, members(a=1, b=1, c=1, d=1)).validation == pytest.approx(0.5, abs=0.02)


def test_a_model_that_needs_no_help_is_preferred_to_the_blend():
    result = blend(ENSEMBLE, RMSE, members(exact=0, b=1))
    assert (result.weights, result.validation, result.preferred) == ({"exact": 1}, 0, False)


def test_weights_that_only_fit_the_noise_are_not_preferred():
    def least_squares(forecasts, error):
        extra = np.linalg.lstsq((forecasts[1:] - forecasts[0]).T, actual - forecasts[0])[0]
        fitted.append(error(forecasts[0] + extra @ (forecasts[1:] - forecasts[0])))
        return np.array([1 - extra.sum(), *extra])

    random, fitted, actual = np.random.default_rng(0), [], 0.0
    best = random.normal(size=50)
    scored = {
        f"m{i:02}": points(np.zeros(50), best + 3 * bool(i) * random.normal(size=50)) for i in range(30)
    }
    result = blend(Ensemble("eager", least_squares), RMSE, scored)
    assert fitted[0] < RMSE.evaluate(scored["m00"]) < result.validation
    assert not result.preferred


def test_the_order_of_the_members_changes_nothing():
    scored = members(200, a=1, b=1.2, c=2)
    scored["twin"] = scored["a"]
    assert blend(ENSEMBLE, RMSE, scored) == blend(ENSEMBLE, RMSE, dict(reversed(scored.items())))


def test_a_quantile_metric_scores_the_mean_of_the_members_quantiles():
    def member(centre):
        return points(
            np.zeros(50), centre, quantiles=np.tile([centre - 1.0, centre + 1], (50, 1)), levels=(0.1, 0.9)
        )

    result = blend(ENSEMBLE, METRIC["pinball"], {"high": member(3), "low": member(-3)})
    assert result.weights == {"high": 0.5, "low": 0.5}
    assert result.validation == pytest.approx(0.1)


def test_one_point_or_an_undefined_metric_still_gives_weights():
    assert not blend(ENSEMBLE, RMSE, members(1, a=1, b=1)).preferred
    result = blend(ENSEMBLE, METRIC["nse"], {"a": points(np.ones(30), 1), "b": points(np.ones(30), 2)})
    assert sum(result.weights.values()) == 1 and np.isnan(result.validation) and not result.preferred


def test_weights_that_do_not_sum_to_one_are_refused():
    with pytest.raises(InputError, match="summing to one"):
        blend(Ensemble("loose", lambda forecasts, error: np.ones(2)), RMSE, members(a=1, b=1))
