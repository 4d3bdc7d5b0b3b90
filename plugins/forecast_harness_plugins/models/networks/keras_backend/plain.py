"""Trains any `keras.Model` with a gradient tape: plugins' models, and blueprints on a GPU."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from forecast_harness import Floats, InputError
from forecast_harness_plugins.models.networks.backend import Optimiser, Windows
from forecast_harness_plugins.models.networks.blueprint import Shape
from forecast_harness_plugins.models.networks.keras_backend.loop import (
    State,
    coefficients,
    joined,
    predict_in_batches,
    run_steps,
)
from forecast_harness_plugins.models.networks.keras_backend.placing import placed
from forecast_harness_plugins.models.networks.stepping import check_module


class PlainNetwork:
    """The model holds the averaged weights, except while it trains.

    `variables` orders the weights for `get_weights` and `set_weights`; the default is the model's order.
    """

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
        check_module(tuple(output.shape), 2, shape, len(model.trainable_variables))
        self._variables = variables or model.weights
        self._trained = [variable.value for variable in model.trainable_variables]
        self._state = State.start(joined(self._trained))
        widths = (shape.features, shape.lags, shape.future, statics, shape.outputs, shape.outputs, 5)
        types = (tf.float32, tf.int32, tf.float32, tf.int32, tf.float32, tf.float32, tf.float32)
        specs = [tf.TensorSpec((None, width), kind) for width, kind in zip(widths, types, strict=True)]
        state = State(*[tf.TensorSpec(self._state.weights.shape)] * 4)
        self._train = tf.function(self._run, input_signature=[state, *specs])
        self._predict = tf.function(self._call, input_signature=specs[:4])

    def place(self, rows: Floats) -> Any:
        return placed(rows, self._device)

    def train(self, rows: Any, windows: Windows, answer: Floats, weight: Floats, rates: Floats) -> float:
        table = coefficients(self._optimiser, self._steps, rates)
        self._steps += len(rates)
        with tf.device(self._device):
            inputs = (windows.index, windows.future, windows.static)
            self._state, total = self._train(self._state, rows, *inputs, answer, weight, table)
        return float(total) / answer.size

    def predict(self, rows: Any, windows: Windows) -> Floats:
        with tf.device(self._device):
            return predict_in_batches(partial(self._predict, rows), windows, self._shape)

    def get_weights(self) -> list[Floats]:
        return [np.array(variable.numpy()) for variable in self._variables]

    def set_weights(self, weights: Sequence[Floats]) -> None:
        with tf.device(self._device):
            for variable, weight in zip(self._variables, weights, strict=True):
                variable.assign(weight)
            vector = joined(self._trained)
        self._state = self._state._replace(weights=vector, averaged=vector)

    def _call(self, rows: Any, index: Any, future: Any, static: Any, training: bool = False) -> Any:
        output = self.module([tf.gather(rows, index), future, static], training=training)
        return tf.reshape(output, (-1, self._shape.outputs))

    def _assign(self, vector: Any) -> None:
        parts = tf.split(vector, [variable.shape.num_elements() for variable in self._trained])
        for variable, part in zip(self._trained, parts, strict=True):
            variable.assign(tf.reshape(part, variable.shape))

    def _run(self, state: State, rows: Any, *arrays: Any) -> tuple[State, Any]:
        def gradient(weights: Any, step: Any, inputs: Sequence[Any], score: Any) -> tuple[Any, Any]:
            index, future, static = inputs
            self._assign(weights)
            with tf.GradientTape() as tape:
                loss, summed = score(self._call(rows, index, future, static, training=True))
                loss = tf.add_n([loss, *self.module.losses])  # the model's own regularisers
            return joined(tape.gradient(loss, self._trained, unconnected_gradients="zero")), summed

        optimiser = self._optimiser
        state, total = run_steps(gradient, optimiser, optimiser.batch_size, state, arrays[-1], arrays[:-1])
        self._assign(state.averaged)
        return state, total
