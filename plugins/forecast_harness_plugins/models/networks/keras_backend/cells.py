"""LSTM and GRU layers with hand-derived gradients, as graph loops in which every size is dynamic.

Sequences are [step, row, batch], so that splitting a step's gates copies nothing.
"""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

_sigmoid_slope, _tanh_slope = tf.raw_ops.SigmoidGrad, tf.raw_ops.TanhGrad
_Tensors = Sequence[Any]


class Cell:
    """Runs a layer forward on construction. `states` is the last state, or all of them if `sequence`.

    `weights` is the kernel, the state kernel and the bias rows, stacked as one matrix.
    """

    gates: int
    carried: int  # matrices that one step hands to the next, the state first

    def __init__(self, weights: Any, inputs: Any, sequence: bool, training: bool) -> None:
        self._steps, self._width, batch = tf.unstack(tf.shape(inputs), 3)
        self._units = tf.shape(weights)[1] // self.gates
        self._ones, self._zeros = tf.ones((1, batch)), tf.zeros((self._units, batch))
        self._sequence = sequence
        self._matrices = self._arrange(weights)
        transposed = [tf.transpose(matrix) for matrix in self._matrices]

        def body(step: Any, carried: _Tensors) -> tuple[_Tensors, _Tensors]:
            carried, record = self._forward(transposed, tf.gather(inputs, step), *carried)
            return carried, [*(record if training else ()), *(carried[:1] if sequence else ())]

        kept = self.recorded * training + sequence
        carried, lists = _scan(self._steps, body, [self._zeros] * self.carried, kept, reverse=False)
        self.states = _stack(lists.pop()) if sequence else carried[0]
        self._record = lists

    def backward(self, slopes: Any, to_inputs: bool) -> tuple[Any, Any]:
        """Given the loss's slopes by `states`, return those by the weights and, if asked, the inputs."""
        kernel, state_kernel = self._kernels()

        def body(step: Any, carried: _Tensors) -> tuple[_Tensors, _Tensors]:
            by_state, *others = carried[: self.carried]
            if self._sequence:
                by_state += tf.gather(slopes, step)
            record = [_item(items, step) for items in self._record]
            by_carried, by_sums = self._backward(state_kernel, record, by_state, *others)
            totals = [
                total + tf.matmul(by_sum, tf.transpose(read))
                for total, by_sum, read in zip(carried[self.carried :], by_sums, record, strict=False)
            ]
            return [*by_carried, *totals], [tf.matmul(kernel, by_sums[0])] if to_inputs else []

        start = [self._zeros if self._sequence else slopes, *[self._zeros] * (self.carried - 1)]
        start += [tf.zeros(tf.reverse(tf.shape(matrix), [0])) for matrix in self._matrices]
        carried, lists = _scan(self._steps, body, start, int(to_inputs), reverse=True)
        gradient = self._gather([tf.transpose(total) for total in carried[self.carried :]])
        return gradient, _stack(lists[0]) if to_inputs else None


class LSTM(Cell):
    gates, carried, recorded = 4, 2, 7

    def _arrange(self, weights):
        return [weights]

    def _gather(self, totals):
        return totals[0]

    def _kernels(self):
        return tf.split(self._matrices[0], [self._width, self._units, 1])[:2]

    def _forward(self, matrices, inputs, state, before):
        stacked = tf.concat([inputs, state, self._ones], 0)
        i, f, g, o = tf.split(tf.matmul(matrices[0], stacked), 4)
        i, f, g, o = tf.sigmoid(i), tf.sigmoid(f), tf.tanh(g), tf.sigmoid(o)
        cell = f * before + i * g
        squashed = tf.tanh(cell)
        return [o * squashed, cell], [stacked, i, f, g, o, before, squashed]

    def _backward(self, state_kernel, record, by_state, by_cell):
        _, i, f, g, o, before, squashed = record
        by_cell += _tanh_slope(y=squashed, dy=by_state * o)
        by_gates = [
            _sigmoid_slope(y=i, dy=by_cell * g),
            _sigmoid_slope(y=f, dy=by_cell * before),
            _tanh_slope(y=g, dy=by_cell * i),
            _sigmoid_slope(y=o, dy=by_state * squashed),
        ]
        by_sum = tf.concat(by_gates, 0)
        return [tf.matmul(state_kernel, by_sum), by_cell * f], [by_sum]


class GRU(Cell):
    gates, carried, recorded = 3, 1, 7

    def _arrange(self, weights):
        kernel, state_kernel, bias, state_bias = tf.split(weights, [self._width, self._units, 1, 1])
        return [tf.concat([kernel, bias], 0), tf.concat([state_kernel, state_bias], 0)]

    def _gather(self, totals):
        return tf.concat([totals[0][:-1], totals[1][:-1], totals[0][-1:], totals[1][-1:]], 0)

    def _kernels(self):
        return [matrix[:-1] for matrix in self._matrices]

    def _forward(self, matrices, inputs, state):
        read = [tf.concat([inputs, self._ones], 0), tf.concat([state, self._ones], 0)]
        xz, xr, xn = tf.split(tf.matmul(matrices[0], read[0]), 3)
        hz, hr, recalled = tf.split(tf.matmul(matrices[1], read[1]), 3)
        update, reset = tf.sigmoid(xz + hz), tf.sigmoid(xr + hr)
        candidate = tf.tanh(xn + reset * recalled)
        gap = state - candidate
        return [candidate + update * gap], [*read, update, reset, recalled, candidate, gap]

    def _backward(self, state_kernel, record, by_state):
        *_, update, reset, recalled, candidate, gap = record
        carried = by_state * update
        by_candidate = _tanh_slope(y=candidate, dy=by_state - carried)
        by_gates = [
            _sigmoid_slope(y=update, dy=by_state * gap),
            _sigmoid_slope(y=reset, dy=by_candidate * recalled),
        ]
        by_sums = [tf.concat([*by_gates, by_candidate], 0), tf.concat([*by_gates, by_candidate * reset], 0)]
        return [carried + tf.matmul(state_kernel, by_sums[1])], by_sums


def _scan(
    steps: Any,
    body: Callable[[Any, _Tensors], tuple[_Tensors, _Tensors]],
    start: _Tensors,
    kept: int,
    reverse: bool,
) -> tuple[_Tensors, list[Any]]:
    """Loop `body(step, carried)`, which returns what to carry on and `kept` matrices to list by step."""
    empty = [
        tf.raw_ops.TensorListReserve(element_shape=-1, num_elements=steps, element_dtype=tf.float32)
        for _ in range(kept)
    ]
    last = steps - 1

    def iterate(i: Any, carried: _Tensors, lists: _Tensors) -> tuple[Any, _Tensors, _Tensors]:
        step = last - i if reverse else i
        carried, items = body(step, carried)
        pairs = zip(lists, items, strict=True)
        return (
            i + 1,
            carried,
            [tf.raw_ops.TensorListSetItem(input_handle=to, index=step, item=item) for to, item in pairs],
        )

    shapes = (tf.TensorShape(()), [tf.TensorShape(None)] * len(start), [tf.TensorShape(None)] * kept)
    _, carried, lists = tf.while_loop(
        lambda i, *_: i < steps, iterate, (0, start, empty), shapes, parallel_iterations=1
    )
    return carried, lists


def _item(items: Any, step: Any) -> Any:
    return tf.raw_ops.TensorListGetItem(
        input_handle=items, index=step, element_shape=-1, element_dtype=tf.float32
    )


def _stack(items: Any) -> Any:
    return tf.raw_ops.TensorListStack(input_handle=items, element_shape=-1, element_dtype=tf.float32)
