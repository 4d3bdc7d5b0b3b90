"""Trains any `keras.Model` with a gradient tape: plugins' models, and blueprints on a GPU."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from forecast_harness import Floats, InputError
from forecast_harness_plugins.models.networks.backend import Optimiser, Windows
from forecast_harness_plugins.models.networks.blueprint import Shape
from forecast_harness_plugins.models.networks.keras_backend import adam
from forecast_harness_plugins.models.networks.stepping import check_output, prediction_batch


class PlainNetwork:
    """The model's variables hold the averaged weights, except while it trains."""

    def __init__(
        self, model: Any, shape: Shape, optimiser: Optimiser, device: str, variables: Sequence[Any] = ()
    ) -> None:
        if not isinstance(model, keras.Model):
            raise InputError(f"The network is a {type(model).__name__}. Return a keras.Model.")
        self.module = model
        self._shape, self._optimiser, self._device = shape, optimiser, device
        self._steps = 0
        statics = len(shape.categories)
        blank = [tf.zeros((2, shape.lags, shape.features)), tf.zeros((2, shape.future))]
        output = model([*blank, tf.zeros((2, statics), tf.int32)])  # this call also builds the weights
        check_output(tuple(output.shape), 2, shape)
        self._variables = variables or model.weights
        self._trained = [variable.value for variable in model.trainable_variables]
        weights = _join(self._trained)
        self._state = adam.State(weights, tf.zeros_like(weights), tf.zeros_like(weights), weights)
        widths = (shape.features, shape.lags, shape.future, statics, shape.outputs, shape.outputs, 5)
        types = (tf.float32, tf.int32, tf.float32, tf.int32, tf.float32, tf.float32, tf.float32)
        specs = [tf.TensorSpec((None, width), kind) for width, kind in zip(widths, types, strict=True)]
        state = adam.State(*[tf.TensorSpec(weights.shape)] * 4)
        self._train = tf.function(self._loop, input_signature=[state, *specs])
        self._predict = tf.function(self._call, input_signature=specs[:4])

    def place(self, rows: Floats) -> Any:
        with tf.device(self._device):
            return tf.identity(np.asarray(rows, np.float32))

    def train(self, rows: Any, windows: Windows, answer: Floats, weight: Floats, rates: Floats) -> float:
        table = adam.coefficients(self._optimiser, self._steps, rates)
        self._steps += len(rates)
        with tf.device(self._device):
            inputs = (windows.index, windows.future, windows.static)
            self._state, total = self._train(self._state, rows, *inputs, answer, weight, table)
        return float(total) / answer.size

    def predict(self, rows: Any, windows: Windows) -> Floats:
        size = prediction_batch(self._shape)
        output = np.empty((len(windows.index), self._shape.outputs), np.float32)
        with tf.device(self._device):
            for start in range(0, len(output), size):
                part = slice(start, start + size)
                output[part] = self._predict(
                    rows, windows.index[part], windows.future[part], windows.static[part]
                )
        return output

    def get_weights(self) -> list[Floats]:
        return [np.array(variable.numpy()) for variable in self._variables]

    def set_weights(self, weights: Sequence[Floats]) -> None:
        for variable, weight in zip(self._variables, weights, strict=True):
            variable.assign(weight)
        with tf.device(self._device):
            vector = _join(self._trained)
        self._state = self._state._replace(weights=vector, averaged=vector)

    def _call(self, rows: Any, index: Any, future: Any, static: Any, training: bool = False) -> Any:
        output = self.module([tf.gather(rows, index), future, static], training=training)
        return tf.reshape(output, (-1, self._shape.outputs))

    def _assign(self, vector: Any) -> None:
        parts = tf.split(vector, [variable.shape.num_elements() for variable in self._trained])
        for variable, part in zip(self._trained, parts, strict=True):
            variable.assign(tf.reshape(part, variable.shape))

    def _loop(self, state: adam.State, rows: Any, *arrays: Any) -> tuple[adam.State, Any]:
        size = self._optimiser.batch_size
        *by_window, table = arrays

        def body(i: Any, state: adam.State, total: Any) -> tuple[Any, adam.State, Any]:
            *inputs, answer, weight = (array[i * size : (i + 1) * size] for array in by_window)
            self._assign(state.weights)
            with tf.GradientTape() as tape:
                error = self._call(rows, *inputs, training=True) - answer
                losses = weight * adam.loss_and_slope(self._optimiser.loss, error)[0]
                loss = tf.add_n([tf.reduce_mean(losses), *self.module.losses])
            gradients = tape.gradient(loss, self._trained, unconnected_gradients="zero")
            return i + 1, adam.step(state, _join(gradients), table[i]), total + tf.reduce_sum(losses)

        steps = tf.shape(table)[0]
        _, state, total = tf.while_loop(lambda i, *_: i < steps, body, (0, state, 0.0), parallel_iterations=1)
        self._assign(state.averaged)
        return state, total


def _join(tensors: Sequence[Any]) -> Any:
    return tf.concat([tf.reshape(tensor, [-1]) for tensor in tensors], 0)
