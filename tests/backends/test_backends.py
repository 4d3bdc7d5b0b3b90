"""Both back ends compute what the stock layers and optimiser compute, and so the same as each other."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from backends import probes
from forecast_harness import InputError
from forecast_harness_plugins.models.networks.backend import Optimiser
from forecast_harness_plugins.models.networks.blueprint import Blueprint, Dense, Recurrent, Shape
from forecast_harness_plugins.models.networks.weights import initial_weights, join, layout, simplified, split

SHAPE = Shape(lags=5, features=3, future=2, categories=(4, 3), outputs=2, autoregressive=1)
MIXED = Blueprint(
    SHAPE, (Recurrent("lstm", 6), Recurrent("gru", 5)), 3, (Dense(7, "tanh"),), zero_output=False
)
DROPPED = replace(
    MIXED,
    recurrent=(Recurrent("gru", 6, 0.3), Recurrent("lstm", 5, 0.2)),
    dense=(Dense(7, "sigmoid", 0.3), Dense(4, "tanh", 0.3)),
)
FULL = Optimiser(8, "huber", clip=0.5, weight_decay=0.1, average=0.9)
BLUEPRINTS = {
    "mixed": MIXED,
    "wide lstm above and below": Blueprint(
        SHAPE, (Recurrent("lstm", 96), Recurrent("lstm", 4), Recurrent("lstm", 100))
    ),
    "gru below lstm": Blueprint(SHAPE, (Recurrent("gru", 4), Recurrent("lstm", 3)), linear_path=False),
    "mlp": Blueprint(SHAPE, (), 2, (Dense(6), Dense(5, "sigmoid"))),
    "one lag": replace(MIXED, shape=replace(SHAPE, lags=1, future=0, autoregressive=0)),
    "no lags": replace(MIXED, shape=replace(SHAPE, lags=0, categories=())),
    "no inputs": replace(MIXED, shape=Shape(3, 0, 0, (), 1)),
}


def assert_close(found, expected):
    for one, other in zip(found, expected, strict=True):
        assert_allclose(one, other, rtol=1e-4, atol=2e-5)


@pytest.mark.parametrize("name", BLUEPRINTS)
def test_the_fast_path_has_the_outputs_and_gradients_of_the_stock_layers(inside, framework, name):
    assert_close(*inside(framework, probes.fast_and_stock, BLUEPRINTS[name], 9))


@settings(max_examples=12, derandomize=True, deadline=None)
@given(*[st.integers(1, 9)] * 5, st.integers(0, 3))
def test_the_back_ends_agree_at_any_size(inside, lags, features, units, outputs, batch, future):
    shape = Shape(lags, features, future, (2, 5), outputs, features // 2)
    blueprint = replace(MIXED, shape=shape, recurrent=(Recurrent("lstm", units), Recurrent("gru", batch)))
    arguments = (probes.loss_and_gradient, blueprint, batch, probes.scattered(blueprint))
    assert_close(inside("keras", *arguments), inside("torch", *arguments))


@pytest.mark.parametrize(
    "optimiser", [FULL, Optimiser(1, "absolute"), Optimiser(500, "squared")], ids=["full", "one", "all"]
)
def test_both_back_ends_take_the_steps_of_torchs_own_adamw(inside, optimiser):
    keras, torch = (inside(name, probes.trained, MIXED, optimiser) for name in ("keras", "torch"))
    assert_close(keras, torch)
    assert_close([torch[1]], [inside("torch", probes.trained_by_stock_optimiser, MIXED, optimiser)])


def test_long_epochs_at_batch_size_one_are_compiled_and_still_agree(inside):
    arguments = (MIXED, replace(FULL, batch_size=1), 500, 0, 1e-4)
    assert_close(inside("keras", probes.trained, *arguments), inside("torch", probes.trained, *arguments))


@pytest.mark.parametrize("name", ["mixed", "no lags"])
def test_the_path_for_a_gpu_trains_as_the_fast_path_does(inside, framework, name):
    arguments = (BLUEPRINTS[name], FULL)
    assert_close(
        inside(framework, probes.trained_plain, *arguments), inside(framework, probes.trained, *arguments)
    )


def test_the_gradient_under_dropout_is_the_slope_of_the_loss(inside, framework):
    def at(vector):
        return inside(framework, probes.loss_and_gradient, DROPPED, 16, split(vector, DROPPED))

    start = join(probes.scattered(DROPPED))
    gradient = at(start)[1]
    for part in split(np.arange(len(start)), DROPPED):
        step = np.zeros_like(start)
        step[part] = 0.02 * gradient[part] / np.linalg.norm(gradient[part])
        assert at(start + step)[0] - at(start - step)[0] == pytest.approx(2 * gradient @ step, rel=0.02)


def test_dropout_adds_the_variance_that_its_rate_implies_and_only_in_training(inside, framework):
    # One unit that is always 10, kept with probability 0.8: its mean square is 10² / 0.8.
    blueprint = Blueprint(Shape(0, 0, 0, (), 1), dense=(Dense(1, dropout=0.2),))
    weights = split(np.float32([10, 1, 0]), simplified(blueprint))
    data = probes.sample(blueprint.shape, 20_000)
    expected = np.mean(data.weight * (100 / 0.8 - 20 * data.answer + data.answer**2))
    loss, _ = inside(framework, probes.loss_and_gradient, blueprint, 20_000, weights)
    assert loss == pytest.approx(expected, rel=0.015)
    assert_array_equal(inside(framework, probes.forecasts, blueprint, weights, 50), 10)


def test_a_seed_repeats_to_the_bit_whatever_ran_before(inside, framework):
    first = inside(framework, probes.trained, DROPPED, FULL, 21, 7)
    other = inside(framework, probes.trained, DROPPED, replace(FULL, batch_size=5), 33, 8)
    for one, again in zip(first, inside(framework, probes.trained, DROPPED, FULL, 21, 7), strict=True):
        assert_array_equal(one, again)
    assert not np.array_equal(first[1], other[1])


@pytest.mark.parametrize("count", [0, 1, 5000])
def test_any_number_of_windows_is_forecast(inside, framework, count):
    blueprint = Blueprint(replace(SHAPE, lags=2, outputs=1))
    *_, linear = weights = initial_weights(blueprint, 0)
    linear[:, 0] = [1, 2, 3, 4, 5, 6]
    history, future, _ = probes.sample(blueprint.shape, count).inputs
    expected = history[:, 0, 0] + history[:, 1] @ [2, 3, 4] + future @ [5, 6]
    assert_close([inside(framework, probes.forecasts, blueprint, weights, count)], [expected[:, None]])


def test_the_published_air_quality_network_has_its_published_size(inside, framework):
    blueprint = Blueprint(
        Shape(30, 7, 0, (28, 29, 31), 1),
        (Recurrent("lstm", 256, 0.3), Recurrent("lstm", 128, 0.2), Recurrent("lstm", 64, 0.2)),
        16,
        (Dense(128, dropout=0.3), Dense(64)),
        linear_path=False,
    )
    assert inside(framework, probes.parameter_count, blueprint) == 541_057


def test_initial_weights_follow_the_schemes_of_keras():
    weights = dict(zip(layout(MIXED), initial_weights(MIXED, 3), strict=True))
    assert_array_equal(weights["recurrent0.bias"], np.repeat([0, 1, 0, 0], 6))
    assert_allclose(weights["recurrent1.state"] @ weights["recurrent1.state"].T, np.eye(5), atol=1e-6)
    assert 0.9 < np.abs(weights["recurrent0.kernel"]).max() / np.sqrt(6 / (3 + 24)) <= 1


@pytest.mark.parametrize(
    ("framework", "kind"), [("torch", "module"), ("keras", "functional"), ("keras", "subclass")]
)
def test_a_plugins_module_learns_repeats_and_is_restored_with_its_batch_norm(inside, framework, kind):
    answer, forecast, second, restored = inside(framework, probes.own_module, kind, SHAPE, 2)
    assert np.mean((forecast - answer) ** 2) < 0.15 * answer.var()
    assert_array_equal(second, forecast)
    assert_array_equal(restored, forecast)
    assert_array_equal(inside(framework, probes.own_module, kind, SHAPE, 2)[1], forecast)


@pytest.mark.parametrize(("framework", "kind"), [("torch", "module"), ("keras", "subclass")])
def test_a_module_with_the_wrong_output_is_refused(inside, framework, kind):
    with pytest.raises(InputError, match=r"returned shape \[2, 1\].*here \[2, 2\]"):
        inside(framework, probes.own_module, kind, SHAPE, 1)


def test_cuda_without_a_gpu_is_refused(inside, framework):
    with pytest.raises(InputError, match=r"finds no GPU.*--device cpu"):
        inside(framework, probes.on_cuda, MIXED)


@pytest.mark.parametrize("arguments", [(0,), (4, "gelu"), (4, "relu", 1.0), (4, "relu", -0.1)])
def test_an_impossible_layer_is_refused(arguments):
    with pytest.raises(InputError):
        Dense(*arguments)
