"""A blueprint's passes forward and back, as graph operations in which every size is dynamic."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import tensorflow as tf

from forecast_harness_plugins.models.networks.blueprint import Blueprint, Recurrent
from forecast_harness_plugins.models.networks.keras_backend.cells import GRU, LSTM, BlockLSTM, Cell
from forecast_harness_plugins.models.networks.keras_backend.loop import joined
from forecast_harness_plugins.models.networks.weights import matrices

_ACTIVATIONS = {"relu": tf.nn.relu, "sigmoid": tf.sigmoid, "tanh": tf.tanh}


@dataclass(frozen=True)
class Outline:
    """What is left of a blueprint without its numbers. Blueprints with one outline share a trace."""

    layers: tuple[str, ...]  # the names of the weight matrices
    cells: tuple[type[Cell], ...]
    activations: tuple[str, ...]
    dropped: tuple[bool, ...]  # for each recurrent layer, then each dense one

    @classmethod
    def of(cls, blueprint: Blueprint, batch: int | None) -> "Outline":
        """Without a `batch`, every layer is a loop, which predicts faster and which XLA can compile."""
        return cls(
            tuple(matrices(blueprint)),
            tuple(_cell(layer, batch) for layer in blueprint.recurrent),
            tuple(layer.activation for layer in blueprint.dense),
            tuple(map(bool, _dropouts(blueprint))),
        )


class Numbers(NamedTuple):
    """The rest of a blueprint, as tensors."""

    matrices: Any  # [layer, 2]: rows and columns
    dropouts: Any
    autoregressive: Any

    @classmethod
    def of(cls, blueprint: Blueprint) -> "Numbers":
        return cls(
            tf.constant(list(matrices(blueprint).values()), tf.int32),
            tf.constant(_dropouts(blueprint), tf.float32),
            tf.constant(blueprint.shape.autoregressive, tf.int32),
        )


class Passes:
    """One batch through the network. With a `seed`, a pair of integers, it is for training."""

    def __init__(
        self,
        outline: Outline,
        numbers: Numbers,
        vector: Any,
        rows: Any,
        inputs: Sequence[Any],
        seed: Any = None,
    ) -> None:
        self._outline, self._numbers, self._seed = outline, numbers, seed
        count = len(outline.layers)
        parts = tf.split(vector, tf.reduce_prod(numbers.matrices, 1), num=count)
        shapes = tf.unstack(numbers.matrices, count)
        self._weights = dict(zip(outline.layers, map(tf.reshape, parts, shapes), strict=True))
        index, self._future, self._static = inputs
        self._history = tf.gather(rows, index)
        self._cells: list[tuple[Cell, Any]] = []
        self._summary = self._recur() if outline.cells else _flat(self._history)

    def output(self) -> Any:
        """[batch, output]."""
        weights, history, future = self._weights, self._history, self._future
        tables = [weight for name, weight in weights.items() if name.startswith("embedding")]
        embedded = [tf.gather(table, self._static[:, i]) for i, table in enumerate(tables)]
        ones = tf.ones((tf.shape(future)[0], 1))  # the input that a matrix's last row, its bias, multiplies
        hidden = [self._summary, future, *embedded]
        for i, activation in enumerate(self._outline.activations):
            values = _ACTIVATIONS[activation](tf.matmul(tf.concat([*hidden, ones], 1), weights[f"dense{i}"]))
            hidden = [_masked(values, self._mask(len(self._cells) + i, values))]
        output = tf.matmul(tf.concat([*hidden, ones], 1), weights["output"])
        if "linear" in weights:
            earlier = history[:, :-1, : self._numbers.autoregressive]
            direct = tf.concat([_flat(earlier), _flat(history[:, -1:]), future], 1)
            output += tf.matmul(direct, weights["linear"])
        return output

    def gradient(self, score: Callable[[Any], tuple[Any, Any]]) -> tuple[Any, Any]:
        """The gradient of the first item of `score(output)`, and its second item."""
        loss, summed = score(self.output())
        head = list(self._weights.values())[len(self._cells) :]
        gradients = tf.gradients(loss, [self._summary, *head] if self._cells else head)
        slopes = gradients.pop(0) if self._cells else None
        for depth, (cell, mask) in reversed(list(enumerate(self._cells))):
            by_weights, slopes = cell.backward(_masked(slopes, mask), to_inputs=depth > 0)
            gradients.insert(0, by_weights)
        return joined(gradients), summed

    def _recur(self) -> Any:
        states = tf.transpose(self._history, (1, 0, 2))
        for i, kind in enumerate(self._outline.cells):
            sequence = i + 1 < len(self._outline.cells)
            cell = kind(self._weights[f"recurrent{i}"], states, sequence, self._seed is not None)
            mask = self._mask(i, cell.states)
            states = _masked(cell.states, mask)
            self._cells.append((cell, mask))
        return states

    def _mask(self, layer: int, values: Any) -> Any:
        if self._seed is None or not self._outline.dropped[layer]:
            return None
        rate = self._numbers.dropouts[layer]
        seed = self._seed + tf.constant([0, layer << 40], tf.int64)
        return tf.cast(
            tf.random.stateless_uniform(tf.shape(values), seed, alg="philox") >= rate, tf.float32
        ) / (1 - rate)


def _cell(layer: Recurrent, batch: int | None) -> type[Cell]:
    if layer.cell == "gru":
        return GRU
    # Measured: on larger steps the loop's faster arithmetic outweighs its overhead.
    return BlockLSTM if batch and layer.units * max(batch, 32) <= 3000 else LSTM


def _dropouts(blueprint: Blueprint) -> list[float]:
    return [layer.dropout for layer in blueprint.recurrent] + [layer.dropout for layer in blueprint.dense]


def _masked(values: Any, mask: Any) -> Any:
    return values if mask is None else values * mask


def _flat(sequence: Any) -> Any:
    batch, lags, features = tf.unstack(tf.shape(sequence), 3)
    return tf.reshape(sequence, (batch, lags * features))
