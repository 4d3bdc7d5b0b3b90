"""A blueprint as a functional `keras.Model` of stock layers."""

from typing import Any

import keras
from keras import layers

from forecast_harness_plugins.models.networks.blueprint import Blueprint

_CELLS = {"lstm": layers.LSTM, "gru": layers.GRU}


def assemble(blueprint: Blueprint) -> tuple[Any, list[Any]]:
    """The model, with its weights yet to be set, and its variables in the order of the shared layout."""
    shape = blueprint.shape
    history = keras.Input((shape.lags, shape.features), name="history")
    future = keras.Input((shape.future,), name="future")
    static = keras.Input((len(shape.categories),), dtype="int32", name="static")
    variables = []

    def through(layer: Any, inputs: Any) -> Any:
        outputs = layer(inputs)
        variables.extend(layer.weights)
        return outputs

    def dense(inputs: Any, units: int, **options: Any) -> Any:
        return through(layers.Dense(units, kernel_initializer="zeros", **options), inputs)

    states = history if blueprint.recurrent else _flat(history)
    for depth, layer in enumerate(blueprint.recurrent, 1):
        cell = _CELLS[layer.cell](
            layer.units,
            return_sequences=depth < len(blueprint.recurrent),
            kernel_initializer="zeros",
            recurrent_initializer="zeros",
        )
        states = _dropout(through(cell, states), layer.dropout)
    embedded = [
        through(layers.Embedding(codes, blueprint.embedding, embeddings_initializer="zeros"), static[:, i])
        for i, codes in enumerate(shape.categories if blueprint.embedding else ())
    ]
    hidden = layers.Concatenate()([states, future, *embedded])
    for spec in blueprint.dense:
        hidden = _dropout(dense(hidden, spec.units, activation=spec.activation), spec.dropout)
    output = dense(hidden, shape.outputs)
    if blueprint.linear_path:
        earlier = history[:, :-1, : shape.autoregressive]
        direct = layers.Concatenate()([_flat(earlier), _flat(history[:, -1:]), future])
        output = layers.Add()([output, dense(direct, shape.outputs, use_bias=False)])
    return keras.Model([history, future, static], output), variables


def _flat(sequence: Any) -> Any:
    # `Flatten` cannot infer the batch size of an input with no width.
    _, lags, features = sequence.shape
    return layers.Reshape((lags * features,))(sequence)


def _dropout(inputs: Any, rate: float) -> Any:
    return layers.Dropout(rate)(inputs) if rate else inputs
