"""The shared trainer, on both back ends."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from backends.conftest import framework, inside  # noqa: F401
from forecast_harness import Int
from forecast_harness_plugins import torch_model
from models import network_probes as probes
from models.cases import MODELS
from models.promises import PROMISES

# ruff: noqa: F811  (the fixtures are imported)

ARCHITECTURES = ["lstm", "gru", "mlp", "lstm-embedding"]
SAVING = "survives_travelling_saving_and_loading"


@pytest.mark.parametrize("promise", [promise.__name__ for promise in PROMISES])
def test_network(inside, promise):
    inside("torch", probes.keep, "gru", promise)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_the_back_ends_train_to_the_same_forecast(inside, architecture):
    torch, keras = (inside(name, probes.forecast, architecture) for name in ("torch", "keras"))
    assert_allclose(keras, torch, rtol=1e-2, atol=1e-2)


@pytest.mark.parametrize("architecture", ["lstm-embedding", "own"])
def test_a_network_is_saved_and_loaded(inside, framework, architecture):
    inside(framework, probes.keep, architecture, SAVING)


def test_a_module_of_your_own_learns(inside, framework):
    assert inside(framework, probes.own_module_with_one_window_over) < 2


def test_the_best_epoch_is_returned_and_a_final_fit_retraces_it(inside, framework):
    seen, returned, final = inside(framework, probes.forecasts_by_epoch, 3, 4)
    assert len(seen) == 4
    assert not np.array_equal(seen[2], seen[3])
    assert_array_equal(returned, seen[2])
    assert_array_equal(final, seen[2])


def test_a_diverging_trial_says_so(inside, framework):
    with pytest.raises(FloatingPointError, match="diverged"):
        inside(framework, probes.diverge)


def test_embeddings_tell_many_series_apart(inside):
    embedded, plain = inside("torch", probes.error_when_a_static_sets_the_sign)
    assert embedded < 0.3 < 0.6 < plain


def test_the_published_stacked_lstm_has_its_published_size(inside):
    assert inside("keras", probes.published_parameters) == 541_057


def test_every_network_searches_the_same_ranges():
    own = torch_model("own", lambda shape, params: None, {"depth": Int(1, 3, 2)})
    networks = [MODELS[f"{name}-{end}"] for name in ARCHITECTURES for end in ("keras", "torch")]
    for name in ("units", "learning_rate", "lags", "batch_size"):
        assert all(network.space[name] == own.space[name] for network in networks)
