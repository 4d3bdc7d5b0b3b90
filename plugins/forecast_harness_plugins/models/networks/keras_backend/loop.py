"""The training loop as one graph: clipping, Adam and the running mean, on all the weights as one vector."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from forecast_harness import Floats
from forecast_harness_plugins.models.networks.backend import Optimiser, Windows
from forecast_harness_plugins.models.networks.blueprint import Shape
from forecast_harness_plugins.models.networks.stepping import (
    BETA1,
    BETA2,
    CLIP_EPSILON,
    EPSILON,
    averaging_shares,
    prediction_batch,
)

# Given the weights, a step's number, a batch's inputs and a function that scores an output, returns the
# gradient of that score's first item, and its second item.
Gradient = Callable[[Any, Any, Sequence[Any], Callable[[Any], tuple[Any, Any]]], tuple[Any, Any]]


class State(NamedTuple):
    """Vectors with an entry for each trained weight. Adam's moments are kept as plain decayed sums."""

    weights: Any
    sums: Any
    squares: Any
    averaged: Any

    @classmethod
    def start(cls, weights: Any) -> "State":
        return cls(weights, tf.zeros_like(weights), tf.zeros_like(weights), weights)


def coefficients(optimiser: Optimiser, done: int, rates: Floats) -> Floats:
    """[step, 5]: the settings as data, so that one trace serves any of them."""
    count = np.arange(done + 1, done + len(rates) + 1)
    root = np.sqrt((1 - BETA2**count) / (1 - BETA2))
    table = np.empty((len(rates), 5), np.float32)
    table[:, 0] = rates * root * (1 - BETA1) / (1 - BETA1**count)
    table[:, 1] = EPSILON * root
    table[:, 2] = 1 - rates * optimiser.weight_decay
    table[:, 3] = averaging_shares(optimiser.average, done, len(rates))
    table[:, 4] = optimiser.clip
    return table


def run_steps(
    gradient: Gradient, optimiser: Optimiser, size: Any, state: State, table: Any, arrays: Sequence[Any]
) -> tuple[State, Any]:
    """Take a step for each row of `table`; return the new state and the sum of the losses.

    `arrays` is the windows' three, the answers and their weights. Of `optimiser`, only the loss and which
    settings are zero enter the graph. A `size` of None is a batch of one that XLA can see to be so.
    """
    windows, steps = tf.shape(arrays[0])[0], tf.shape(table)[0]

    def body(i: Any, state: State, total: Any) -> tuple[Any, State, Any]:
        batch = i[None] if size is None else tf.range(i * size, tf.minimum((i + 1) * size, windows))
        *inputs, answer, weight = (tf.gather(array, batch) for array in arrays)

        def score(output: Any) -> tuple[Any, Any]:
            summed = tf.reduce_sum(weight * _loss(optimiser.loss, output - answer))
            return summed / tf.cast(tf.size(answer), tf.float32), summed

        slopes, summed = gradient(state.weights, i, inputs, score)
        state = _step(optimiser, state, tf.ensure_shape(slopes, state.weights.shape), tf.gather(table, i))
        return i + 1, state, total + summed

    _, state, total = tf.while_loop(lambda i, *_: i < steps, body, (0, state, 0.0), parallel_iterations=1)
    return state, total


def predict_in_batches(call: Callable[..., Any], windows: Windows, shape: Shape) -> Floats:
    """Collect `call(index, future, static)` over batches of a bounded size."""
    size = prediction_batch(shape)
    output = np.empty((len(windows.index), shape.outputs), np.float32)
    for start in range(0, len(output), size):
        part = slice(start, start + size)
        output[part] = call(windows.index[part], windows.future[part], windows.static[part]).numpy()
    return output


def joined(tensors: Sequence[Any]) -> Any:
    """Weights or their gradients as one vector."""
    return tf.concat([tf.reshape(_dense(tensor), [-1]) for tensor in tensors], 0)


def _dense(gradient: Any) -> Any:
    if isinstance(gradient, tf.IndexedSlices):
        return tf.math.unsorted_segment_sum(gradient.values, gradient.indices, gradient.dense_shape[0])
    return gradient


def _loss(kind: str, error: Any) -> Any:
    if kind == "squared":
        return tf.square(error)
    if kind == "absolute":
        return tf.abs(error)
    slope = tf.stop_gradient(tf.maximum(tf.minimum(error, 1.0), -1.0))
    return slope * (error - 0.5 * slope)


def _step(optimiser: Optimiser, state: State, gradient: Any, row: Any) -> State:
    rate, epsilon, kept, share, clip = tf.unstack(row, 5)
    if optimiser.clip:
        gradient *= tf.minimum(1.0, clip / (tf.sqrt(2 * tf.nn.l2_loss(gradient)) + CLIP_EPSILON))
    sums = BETA1 * state.sums + gradient
    squares = BETA2 * state.squares + tf.square(gradient)
    weights = kept * state.weights if optimiser.weight_decay else state.weights
    weights -= rate * (sums / (tf.sqrt(squares) + epsilon))
    averaged = state.averaged + share * (weights - state.averaged) if optimiser.average else weights
    return State(weights, sums, squares, averaged)
