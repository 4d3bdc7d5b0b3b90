"""Losses, clipping, Adam and the running mean of weights, as graph operations on one vector."""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from forecast_harness import Floats
from forecast_harness_plugins.models.networks.backend import Optimiser
from forecast_harness_plugins.models.networks.stepping import (
    BETA1,
    BETA2,
    CLIP_EPSILON,
    EPSILON,
    averaging_shares,
)


class State(NamedTuple):
    """Vectors with an entry for each trained weight."""

    weights: Any
    means: Any
    squares: Any
    averaged: Any


def coefficients(optimiser: Optimiser, done: int, rates: Floats) -> Floats:
    """[step, 5]: all that `step` needs of the settings, so that one trace serves any of them."""
    count = np.arange(done + 1, done + len(rates) + 1)
    root = np.sqrt(1 - BETA2**count)
    table = np.empty((len(rates), 5), np.float32)
    table[:, 0] = rates * root / (1 - BETA1**count)
    table[:, 1] = EPSILON * root
    table[:, 2] = 1 - rates * optimiser.weight_decay
    table[:, 3] = averaging_shares(optimiser.average, done, len(rates))
    table[:, 4] = optimiser.clip or np.inf
    return table


def step(state: State, gradient: Any, row: Any) -> State:
    """One update, from a row of `coefficients`."""
    rate, epsilon, kept, share, clip = tf.unstack(row, 5)
    gradient *= tf.minimum(1.0, clip / (tf.norm(gradient) + CLIP_EPSILON))
    means = BETA1 * state.means + (1 - BETA1) * gradient
    squares = BETA2 * state.squares + (1 - BETA2) * tf.square(gradient)
    weights = kept * state.weights - rate * means / (tf.sqrt(squares) + epsilon)
    return State(weights, means, squares, (1 - share) * state.averaged + share * weights)


def loss_and_slope(kind: str, error: Any) -> tuple[Any, Any]:
    """The loss of each error, and its derivative."""
    if kind == "squared":
        return tf.square(error), 2 * error
    if kind == "absolute":
        return tf.abs(error), tf.sign(error)
    slope = tf.maximum(tf.minimum(error, 1.0), -1.0)
    return slope * (error - 0.5 * slope), slope
