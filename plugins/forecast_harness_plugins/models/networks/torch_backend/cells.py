"""LSTM and GRU layers with hand-derived gradients, on buffers that are allocated once.

Every array is [step, row, batch], so that one gate at one step is contiguous. Since torch's tanh takes over
three times as long as its sigmoid, tanh(x) is computed as 1 - 2 sigmoid(-2x).
"""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, addcmul, mm, mul

# sigmoid_slope(a, s, grad_input=out) is out = a s (1 - s), in one pass.
sigmoid_slope = torch.ops.aten.sigmoid_backward.grad_input
tanh_slope = torch.ops.aten.tanh_backward.grad_input
_ONE, _MINUS_TWO = torch.tensor(1.0), torch.tensor(-2.0)


class Cell(ABC):
    """Fill `inputs` and call `forward` to get `states`; then `backward` fills `gradient`.

    `weights` and `gradient` are the kernel, the state kernel and the bias rows, stacked as one matrix.
    A cell with no `gradient` only predicts, and keeps no record of its steps.
    """

    def __init__(self, weights: Tensor, gradient: Tensor | None, units: int, size: torch.Size) -> None:
        steps, self.width, batch = size
        self.weights, self.units = weights, units
        self._size = (steps, units, batch)
        self._training = gradient is not None
        # Each step multiplies [input, previous state, 1] by one matrix.
        self._stacked = torch.zeros(steps + 1, self.width + units + 1, batch)
        self._stacked[:, -1] = 1
        self.inputs = self._stacked[:-1, : self.width]
        self.states = self._stacked[1:, self.width : -1]
        self._plan_forward()
        if gradient is not None:
            self._gradient = gradient
            self._plan_backward()

    def _record(self, blocks: int = 1, extra: int = 0) -> Tensor:
        """A buffer with a slot for each step. When predicting, all the slots are the same memory."""
        steps, units, batch = self._size
        kept = torch.empty(steps + extra if self._training else 1, blocks * units, batch)
        return kept.expand(steps + extra, -1, -1)

    @abstractmethod
    def _plan_forward(self) -> None:
        """Allocate buffers and cut each step's views, which would cost as much as a step to cut anew."""

    @abstractmethod
    def _plan_backward(self) -> None:
        """The same for the way back."""

    @abstractmethod
    def forward(self) -> None:
        """Compute `states` from `inputs`."""

    @abstractmethod
    def backward(self, last: Tensor, earlier: Tensor | None) -> None:
        """Take the loss's slope by the last state, and by all before it if a layer above reads them."""

    @abstractmethod
    def input_slopes(self) -> Tensor:
        """The loss's slope by `inputs`, after `backward`."""


class LSTM(Cell):
    """`g` and `squashed` hold sigmoid(-2x) for the candidate's and the cell's tanh(x)."""

    def _plan_forward(self) -> None:
        self._scale = torch.tensor([1.0, 1.0, -2.0, 1.0]).repeat_interleave(self.units)
        self._matrix = torch.empty(self.weights.T.shape)
        self._gates, self._cells = self._record(4), self._record(extra=1)
        self._added, self._squashed = self._record(), self._record()
        self._gate = self._gates.chunk(4, 1)
        cells = self._cells.unbind()
        arrays = (self._stacked[:-1], self._gates, *self._gate, self._added, self._squashed, self.states)
        self._forward = list(zip(cells[:-1], cells[1:], *arrays, strict=True))

    def forward(self) -> None:
        matrix = self._matrix
        mul(self.weights, self._scale, out=matrix.T)
        self._forward[0][0].zero_()
        for before, cell, stacked, gates, i, f, g, o, added, squashed, state in self._forward:
            mm(matrix, stacked, out=gates).sigmoid_()
            addcmul(i, i, g, value=-2, out=added)
            addcmul(added, f, before, out=cell)
            mul(cell, _MINUS_TWO, out=squashed).sigmoid_()
            addcmul(o, o, squashed, value=-2, out=state)

    def _plan_backward(self) -> None:
        steps, units, batch = self._size
        self._slopes = slopes = self._record(4)
        self._slope = slopes.chunk(4, 1)
        self._by_state, self._by_cell = torch.empty(units, batch), torch.empty(units, batch)
        self._state_kernel = self.weights[self.width : -1]
        by_cell = slopes.view(steps, 4, units, batch)[:, :3]
        arrays = (
            self._stacked[:-1],
            slopes,
            slopes.mT,
            by_cell,
            self._slope[3],
            self._squashed,
            self._gate[1],
        )
        self._backward = list(zip(range(steps), *arrays, strict=True))[::-1]

    def backward(self, last: Tensor, earlier: Tensor | None) -> None:
        # The factors that do not depend on later steps are computed for all steps at once.
        (i, f, g, o), (di, df, dg, do) = self._gate, self._slope
        addcmul(self._added, self._added, i, value=-1, out=di)
        sigmoid_slope(self._cells[:-1], f, grad_input=df)
        sigmoid_slope(i, g, grad_input=dg).mul_(4)
        addcmul(self.states, self.states, o, value=-1, out=do)
        sigmoid_slope(o, self._squashed, grad_input=self._squashed)
        by_state, by_cell, gradient = (
            self._by_state.copy_(last),
            self._by_cell.zero_(),
            self._gradient.zero_(),
        )
        for step, stacked, slopes, transposed, cell_gates, output_gate, squashed, forget in self._backward:
            by_cell.addcmul_(by_state, squashed, value=4)
            cell_gates.mul_(by_cell)
            output_gate.mul_(by_state)
            gradient.addmm_(stacked, transposed)
            if step:
                by_cell.mul_(forget)
                mm(self._state_kernel, slopes, out=by_state)
                if earlier is not None:
                    by_state.add_(earlier[step - 1])

    def input_slopes(self) -> Tensor:
        return torch.bmm(self.weights[: self.width].expand(len(self._slopes), -1, -1), self._slopes)


class GRU(Cell):
    """The reset gate scales the state's share of the candidate, so the input's share is kept apart."""

    def _plan_forward(self) -> None:
        width, units = self.width, self.units
        self._scale = torch.tensor([1.0, 1.0, -2.0]).repeat_interleave(units)
        self._scaled = torch.empty(self.weights.shape)
        self._matrix = torch.empty(3 * units, width + units + 1)
        self._gates, self._candidates = self._record(3), torch.empty(self._size)
        self._gate = self._gates.chunk(3, 1)
        before = self._stacked[:-1, width:-1]
        arrays = (
            self._gates,
            self._gates[:, : 2 * units],
            *self._gate,
            self._candidates,
            before,
            self.states,
        )
        self._forward = list(zip(self._stacked[:-1], *arrays, strict=True))

    def forward(self) -> None:
        width, both, matrix = self.width, 2 * self.units, self._matrix
        scaled = mul(self.weights, self._scale, out=self._scaled).T
        kernel = scaled[both:, :width].expand(len(self.inputs), -1, -1)
        torch.baddbmm(scaled[both:, -2:-1], kernel, self.inputs, out=self._candidates)
        matrix.copy_(scaled[:, :-1])
        matrix[both:, :width] = 0
        matrix[both:, -1] = 0
        matrix[:, -1].add_(scaled[:, -1])
        for stacked, gates, sigmoids, update, reset, recalled, candidate, before, state in self._forward:
            mm(matrix, stacked, out=gates)
            sigmoids.sigmoid_()
            candidate.addcmul_(reset, recalled).sigmoid_()
            torch.add(_ONE, candidate, alpha=-2, out=candidate)
            torch.lerp(candidate, before, update, out=state)

    def _plan_backward(self) -> None:
        steps, units, batch = self._size
        # By the update gate, the reset gate, the state's and the input's share, and the previous state.
        self._slopes = slopes = self._record(5)
        self._slope = slopes.chunk(5, 1)
        self._state_kernel = self.weights[self.width : -2]
        gates = slopes[:, : 3 * units]
        arrays = (self._stacked[:-1], slopes.view(steps, 5, units, batch), gates, gates.mT, self._slope[4])
        self._backward = list(zip(range(steps), *arrays, strict=True))[::-1]

    def backward(self, last: Tensor, earlier: Tensor | None) -> None:
        (update, reset, recalled), (dz, dr, dh, dx, carried) = self._gate, self._slope
        carried.copy_(update)
        passed = torch.sub(_ONE, update, out=update)
        torch.sub(self.states, self._candidates, out=dz).mul_(passed)
        tanh_slope(passed, self._candidates, grad_input=dx)
        mul(dx, reset, out=dh)
        sigmoid_slope(recalled.mul_(dx), reset, grad_input=dr).mul_(-0.5)
        by_state, gradient = last.contiguous(), self._gradient.zero_()
        stacked_gradient = gradient[:-1]
        for step, stacked, slopes, gates, transposed, by_previous in self._backward:
            slopes.mul_(by_state)
            stacked_gradient.addmm_(stacked, transposed)
            if step:
                by_state = by_previous.addmm_(self._state_kernel, gates)
                if earlier is not None:
                    by_state.add_(earlier[step - 1])
        both = 2 * self.units
        gradient[-1] = gradient[-2]
        torch.sum(torch.bmm(self.inputs, dx.mT), 0, out=gradient[: self.width, both:])
        torch.sum(dx, (0, 2), out=gradient[-2, both:])

    def input_slopes(self) -> Tensor:
        both = 2 * self.units
        kernel = self.weights[: self.width].expand(len(self._slopes), -1, -1)
        slopes = torch.bmm(kernel[..., :both], self._slopes[:, :both])
        return slopes.baddbmm_(kernel[..., both:], self._slope[3])
