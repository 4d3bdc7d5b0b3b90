"""LSTM and GRU layers with explicit gradients, as graph operations in which every size is dynamic."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

_raw = tf.raw_ops
_Tensors = Sequence[Any]


class Cell(ABC):
    """Runs a layer over `inputs`, [step, batch, width], on construction.

    `weights` is the kernel, the state kernel and the bias rows, stacked as one matrix.
    """

    states: Any  # [step, batch, units] if `sequence`, or else the last step's

    @abstractmethod
    def __init__(self, weights: Any, inputs: Any, sequence: bool, training: bool) -> None: ...

    @abstractmethod
    def backward(self, slopes: Any, to_inputs: bool) -> tuple[Any, Any]:
        """Given the loss's slopes by `states`, return those by the weights and, if asked, by the inputs."""


class BlockLSTM(Cell):
    """TensorFlow's kernel for a whole sequence. It has less overhead than a loop, but slower arithmetic."""

    def __init__(self, weights: Any, inputs: Any, sequence: bool, training: bool) -> None:
        self._steps, batch, _ = tf.unstack(tf.shape(inputs), 3)
        units = tf.shape(weights)[1] // 4
        self._sequence = sequence
        self._arguments = {
            "seq_len_max": tf.cast(self._steps, tf.int64),
            "x": inputs,
            "w": weights[:-1],
            "b": weights[-1],
            "use_peephole": False,
            **dict.fromkeys(("cs_prev", "h_prev"), tf.zeros((batch, units))),
            **dict.fromkeys(("wci", "wcf", "wco"), tf.zeros((units,))),
        }
        self._record = _raw.BlockLSTMV2(**self._arguments)
        self.states = self._record.h if sequence else self._record.h[-1]

    def backward(self, slopes: Any, to_inputs: bool) -> tuple[Any, Any]:
        zeros = tf.zeros_like(self._record.h)
        by_states = slopes if self._sequence else tf.concat([zeros[1:], slopes[None]], 0)
        by = _raw.BlockLSTMGradV2(
            **self._arguments, **self._record._asdict(), cs_grad=zeros, h_grad=by_states
        )
        return tf.concat([by.w_grad, by.b_grad[None]], 0), by.x_grad


class _Looped(Cell):
    """A loop over the steps on [row, batch] matrices, so that splitting the gates copies nothing."""

    gates: int
    carried: int  # matrices that a step hands to the next, the state first
    recorded: int  # matrices that a step leaves for the way back; first, what each of `_matrices` multiplied

    def __init__(self, weights: Any, inputs: Any, sequence: bool, training: bool) -> None:
        self._steps, batch, self._width = tf.unstack(tf.shape(inputs), 3)
        self._units = tf.shape(weights)[1] // self.gates
        self._ones, self._zeros = tf.ones((1, batch)), tf.zeros((self._units, batch))
        self._sequence = sequence
        self._matrices, self._kernel, self._state_kernel = self._arrange(weights)
        transposed, inputs = [_flip(matrix) for matrix in self._matrices], _flip(inputs, 3)

        def body(step: Any, carried: _Tensors) -> tuple[_Tensors, _Tensors]:
            carried, record = self._forward(transposed, tf.gather(inputs, step), carried)
            return carried, [*(record if training else ()), *(carried[:1] if sequence else ())]

        kept = self.recorded * training + sequence
        carried, self._record = _scan(self._steps, body, [self._zeros] * self.carried, kept, reverse=False)
        self.states = _flip(_stack(self._record.pop()), 3) if sequence else _flip(carried[0])

    def backward(self, slopes: Any, to_inputs: bool) -> tuple[Any, Any]:
        slopes = _flip(slopes, 3 if self._sequence else 2)

        def body(step: Any, carried: _Tensors) -> tuple[_Tensors, _Tensors]:
            by_state, *others = carried[: self.carried]
            if self._sequence:
                by_state += tf.gather(slopes, step)
            record = [_item(items, step) for items in self._record]
            by_carried, by_sums = self._backward(record, [by_state, *others])
            totals = [
                total + tf.matmul(by_sum, _flip(read))
                for total, by_sum, read in zip(carried[self.carried :], by_sums, record, strict=False)
            ]
            return [*by_carried, *totals], [tf.matmul(self._kernel, by_sums[0])] if to_inputs else []

        start = [self._zeros if self._sequence else slopes, *[self._zeros] * (self.carried - 1)]
        start += [tf.zeros(tf.reverse(tf.shape(matrix), [0])) for matrix in self._matrices]
        carried, lists = _scan(self._steps, body, start, int(to_inputs), reverse=True)
        gradient = self._rearrange([_flip(total) for total in carried[self.carried :]])
        return gradient, _flip(_stack(lists[0]), 3) if to_inputs else None

    @abstractmethod
    def _arrange(self, weights: Any) -> tuple[_Tensors, Any, Any]:
        """The matrices that a step multiplies by, the kernel, and the state kernel."""

    @abstractmethod
    def _rearrange(self, matrices: _Tensors) -> Any:
        """From the layout of `_arrange`'s matrices back to that of the weights."""

    @abstractmethod
    def _forward(self, transposed: _Tensors, inputs: Any, carried: _Tensors) -> tuple[_Tensors, _Tensors]:
        """One step: what it carries on, and what it records."""

    @abstractmethod
    def _backward(self, record: _Tensors, by_carried: _Tensors) -> tuple[_Tensors, _Tensors]:
        """One step back: the slopes by what it was handed, and by each of its matrix products."""


class LSTM(_Looped):
    gates, carried, recorded = 4, 2, 7

    def _arrange(self, weights: Any) -> tuple[_Tensors, Any, Any]:
        kernel, state_kernel, _ = tf.split(weights, [self._width, self._units, 1])
        return [weights], kernel, state_kernel

    def _rearrange(self, matrices: _Tensors) -> Any:
        return matrices[0]

    def _forward(self, transposed: _Tensors, inputs: Any, carried: _Tensors) -> tuple[_Tensors, _Tensors]:
        state, before = carried
        stacked = tf.concat([inputs, state, self._ones], 0)
        i, f, g, o = tf.split(tf.matmul(transposed[0], stacked), 4)
        i, f, g, o = tf.sigmoid(i), tf.sigmoid(f), tf.tanh(g), tf.sigmoid(o)
        cell = f * before + i * g
        squashed = tf.tanh(cell)
        return [o * squashed, cell], [stacked, i, f, g, o, before, squashed]

    def _backward(self, record: _Tensors, by_carried: _Tensors) -> tuple[_Tensors, _Tensors]:
        (_, i, f, g, o, before, squashed), (by_state, by_cell) = record, by_carried
        by_cell += _raw.TanhGrad(y=squashed, dy=by_state * o)
        by_gates = [
            _raw.SigmoidGrad(y=i, dy=by_cell * g),
            _raw.SigmoidGrad(y=f, dy=by_cell * before),
            _raw.TanhGrad(y=g, dy=by_cell * i),
            _raw.SigmoidGrad(y=o, dy=by_state * squashed),
        ]
        by_sum = tf.concat(by_gates, 0)
        return [tf.matmul(self._state_kernel, by_sum), by_cell * f], [by_sum]


class GRU(_Looped):
    gates, carried, recorded = 3, 1, 7

    def _arrange(self, weights: Any) -> tuple[_Tensors, Any, Any]:
        kernel, state_kernel, bias, state_bias = tf.split(weights, [self._width, self._units, 1, 1])
        return [tf.concat([kernel, bias], 0), tf.concat([state_kernel, state_bias], 0)], kernel, state_kernel

    def _rearrange(self, matrices: _Tensors) -> Any:
        return tf.concat([matrix[:-1] for matrix in matrices] + [matrix[-1:] for matrix in matrices], 0)

    def _forward(self, transposed: _Tensors, inputs: Any, carried: _Tensors) -> tuple[_Tensors, _Tensors]:
        [state] = carried
        read = [tf.concat([inputs, self._ones], 0), tf.concat([state, self._ones], 0)]
        input_update, input_reset, input_candidate = tf.split(tf.matmul(transposed[0], read[0]), 3)
        state_update, state_reset, recalled = tf.split(tf.matmul(transposed[1], read[1]), 3)
        update, reset = tf.sigmoid(input_update + state_update), tf.sigmoid(input_reset + state_reset)
        candidate = tf.tanh(input_candidate + reset * recalled)
        gap = state - candidate
        return [candidate + update * gap], [*read, update, reset, recalled, candidate, gap]

    def _backward(self, record: _Tensors, by_carried: _Tensors) -> tuple[_Tensors, _Tensors]:
        (*_, update, reset, recalled, candidate, gap), [by_state] = record, by_carried
        passed = by_state * update
        by_candidate = _raw.TanhGrad(y=candidate, dy=by_state - passed)
        by_gates = [
            _raw.SigmoidGrad(y=update, dy=by_state * gap),
            _raw.SigmoidGrad(y=reset, dy=by_candidate * recalled),
        ]
        by_sums = [tf.concat([*by_gates, by_candidate], 0), tf.concat([*by_gates, by_candidate * reset], 0)]
        return [passed + tf.matmul(self._state_kernel, by_sums[1])], by_sums


def _scan(
    steps: Any,
    body: Callable[[Any, _Tensors], tuple[_Tensors, _Tensors]],
    start: _Tensors,
    kept: int,
    reverse: bool,
) -> tuple[_Tensors, list[Any]]:
    """Loop `body(step, carried)`, which returns what to carry on and `kept` matrices to list by step."""
    last = steps - 1

    def iterate(i: Any, carried: _Tensors, lists: _Tensors) -> tuple[Any, _Tensors, _Tensors]:
        step = last - i if reverse else i
        carried, items = body(step, carried)
        pairs = zip(lists, items, strict=True)
        return (
            i + 1,
            carried,
            [_raw.TensorListSetItem(input_handle=to, index=step, item=it) for to, it in pairs],
        )

    empty = [
        _raw.TensorListReserve(element_shape=-1, num_elements=steps, element_dtype=tf.float32)
        for _ in range(kept)
    ]
    shapes = (tf.TensorShape(()), [tf.TensorShape(None)] * len(start), [tf.TensorShape(None)] * kept)
    _, carried, lists = tf.while_loop(lambda i, *_: i < steps, iterate, (0, start, empty), shapes)
    return carried, lists


def _item(items: Any, step: Any) -> Any:
    return _raw.TensorListGetItem(input_handle=items, index=step, element_shape=-1, element_dtype=tf.float32)


def _stack(items: Any) -> Any:
    return _raw.TensorListStack(input_handle=items, element_shape=-1, element_dtype=tf.float32)


def _flip(tensor: Any, rank: int = 2) -> Any:
    return tf.transpose(tensor, (1, 0) if rank == 2 else (0, 2, 1))
