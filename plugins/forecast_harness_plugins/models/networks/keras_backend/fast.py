"""Trains a blueprint on the CPU with graphs that are traced once for each architecture."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import tensorflow as tf

from forecast_harness import Floats
from forecast_harness_plugins.models.networks.backend import Optimiser, Windows
from forecast_harness_plugins.models.networks.blueprint import Blueprint
from forecast_harness_plugins.models.networks.keras_backend.layers import assemble
from forecast_harness_plugins.models.networks.keras_backend.loop import (
    State,
    coefficients,
    predict_in_batches,
    run_steps,
)
from forecast_harness_plugins.models.networks.keras_backend.passes import Numbers, Outline, Passes
from forecast_harness_plugins.models.networks.stepping import prediction_batch
from forecast_harness_plugins.models.networks.weights import initial_weights, join, split

CPU = "/CPU:0"
_VECTOR, _FLOATS, _INTS = (
    tf.TensorSpec([None]),
    tf.TensorSpec([None, None]),
    tf.TensorSpec([None, None], tf.int32),
)
_SCALAR = tf.TensorSpec([], tf.int32)
_INPUTS = (Numbers(_INTS, _VECTOR, _SCALAR), _FLOATS, _INTS, _FLOATS, _INTS)  # then rows and windows


class FastNetwork:
    """Computes what the model of `assemble` computes, on the same weights."""

    def __init__(self, blueprint: Blueprint, optimiser: Optimiser, seed: int) -> None:
        self._blueprint, self._optimiser, self._seed = blueprint, optimiser, seed
        self._training = Outline.of(blueprint, optimiser.batch_size)
        self._predicting = Outline.of(blueprint, prediction_batch(blueprint.shape))
        self._numbers = Numbers.of(blueprint)
        self._state = State.start(self.place(join(initial_weights(blueprint, seed))))
        self._steps = 0

    @property
    def module(self) -> Any:
        model, variables = assemble(self._blueprint)
        for variable, weight in zip(variables, self.get_weights(), strict=True):
            variable.assign(weight)
        return model

    def place(self, rows: Floats) -> Any:
        with tf.device(CPU):
            return tf.constant(np.asarray(rows, np.float32))

    def train(self, rows: Any, windows: Windows, answer: Floats, weight: Floats, rates: Floats) -> float:
        optimiser = self._optimiser
        switches = Optimiser(
            0, optimiser.loss, optimiser.clip > 0, optimiser.weight_decay > 0, optimiser.average > 0
        )
        table = coefficients(optimiser, self._steps, rates)
        seed = np.array([self._seed, self._steps], np.int64)
        self._steps += len(rates)
        inputs = (self._numbers, rows, windows.index, windows.future, windows.static)
        self._state, total = _trainer(self._training, switches)(
            self._state, table, seed, np.int32(optimiser.batch_size), *inputs, answer, weight
        )
        return float(total.numpy()) / answer.size

    def predict(self, rows: Any, windows: Windows) -> Floats:
        call = partial(_predictor(self._predicting), self._state.averaged, self._numbers, rows)
        return predict_in_batches(call, windows, self._blueprint.shape)

    def get_weights(self) -> list[Floats]:
        return split(self._state.averaged.numpy(), self._blueprint)

    def set_weights(self, weights: Sequence[Floats]) -> None:
        vector = self.place(join(weights))
        self._state = self._state._replace(weights=vector, averaged=vector)


@cache
def _trainer(outline: Outline, switches: Optimiser) -> Callable[..., Any]:
    def train(
        state: State, table: Any, seed: Any, size: Any, numbers: Numbers, rows: Any, *arrays: Any
    ) -> Any:
        def gradient(weights: Any, step: Any, inputs: Sequence[Any], score: Any) -> tuple[Any, Any]:
            step_seed = seed + tf.cast(tf.stack([0, step]), tf.int64)
            return Passes(outline, numbers, weights, rows, inputs, step_seed).gradient(score)

        return run_steps(gradient, switches, size, state, table, arrays)

    seed = tf.TensorSpec([2], tf.int64)
    return _traced(train, State(*[_VECTOR] * 4), _FLOATS, seed, _SCALAR, *_INPUTS, _FLOATS, _FLOATS)


@cache
def _predictor(outline: Outline) -> Callable[..., Any]:
    def predict(weights: Any, numbers: Numbers, rows: Any, *inputs: Any) -> Any:
        return Passes(outline, numbers, weights, rows, inputs).output()

    return _traced(predict, _VECTOR, *_INPUTS)


def _traced(function: Callable[..., Any], *specs: Any) -> Callable[..., Any]:
    """Trace now, and run on the executor that has no scheduler: it costs a fraction as much an operation."""
    lean = partial(tf.experimental.function_executor_type, "SINGLE_THREADED_EXECUTOR")
    with lean(), tf.device(CPU):
        graph = tf.function(function, autograph=False).get_concrete_function(*specs)

    def call(*arguments: Any) -> Any:
        with lean(), tf.device(CPU):
            return graph(*arguments)

    return call
