"""A blueprint's passes forward and back for one batch size, without autograd."""

from collections.abc import Callable

import torch
from torch import Tensor, mm

from forecast_harness_plugins.models.networks.blueprint import Blueprint
from forecast_harness_plugins.models.networks.torch_backend.cells import (
    GRU,
    LSTM,
    Cell,
    sigmoid_slope,
    tanh_slope,
)
from forecast_harness_plugins.models.networks.torch_backend.loop import histories
from forecast_harness_plugins.models.networks.weights import matrices

_CELLS: dict[str, type[Cell]] = {"lstm": LSTM, "gru": GRU}
_relu_slope = torch.ops.aten.threshold_backward.grad_input
# Each activation, and the product of a slope with its derivative at an output; both in place.
_ACTIVATIONS: dict[str, tuple[Callable[[Tensor], Tensor], Callable[[Tensor, Tensor], Tensor]]] = {
    "relu": (Tensor.relu_, lambda slope, output: _relu_slope(slope, output, 0, grad_input=slope)),
    "sigmoid": (Tensor.sigmoid_, lambda slope, output: sigmoid_slope(slope, output, grad_input=slope)),
    "tanh": (Tensor.tanh_, lambda slope, output: tanh_slope(slope, output, grad_input=slope)),
}


class _Dropout:
    """Multiplies values, and later their slopes, by one mask. Does nothing at rate zero."""

    def __init__(self, rate: float) -> None:
        self.rate = rate

    def forward(self, values: Tensor) -> Tensor:
        if not self.rate:
            return values
        self._mask = torch.empty(values.shape).bernoulli_(1 - self.rate).div_(1 - self.rate)
        return values * self._mask

    def backward(self, slopes: Tensor) -> Tensor:
        return slopes.mul_(self._mask) if self.rate else slopes


class _Dense:
    """Maps `inputs`, [width + 1, batch] with a last row of ones, to `outputs` of the same form."""

    def __init__(
        self, weights: Tensor, gradient: Tensor, inputs: Tensor, activation: str, dropout: float
    ) -> None:
        self._transposed, self.kernel, self._gradient, self._inputs = (
            weights.T,
            weights[:-1],
            gradient,
            inputs,
        )
        self._activate, self._slope = _ACTIVATIONS[activation]
        self._dropout = _Dropout(dropout)
        self.outputs = torch.ones(weights.shape[1] + 1, inputs.shape[1])
        self._kept = self.outputs[:-1]
        self._values = torch.empty(self._kept.shape) if dropout else self._kept

    def forward(self) -> None:
        self._activate(mm(self._transposed, self._inputs, out=self._values))
        if self._dropout.rate:
            self._kept.copy_(self._dropout.forward(self._values))

    def backward(self, slopes: Tensor) -> Tensor:
        """Turn the slopes by the outputs into those by the sums before the activation."""
        self._slope(self._dropout.backward(slopes), self._values)
        mm(self._inputs, slopes.T, out=self._gradient)
        return slopes


class Passes:
    """Reads the vector `weights`, and fills the vector `gradient` if it is for training."""

    def __init__(
        self, blueprint: Blueprint, weights: Tensor, gradient: Tensor, batch: int, training: bool
    ) -> None:
        shape = self._shape = blueprint.shape
        self._weights, self._gradients = w, g = _by_layer(weights, blueprint), _by_layer(gradient, blueprint)
        self._cells: list[tuple[Cell, _Dropout]] = []
        size = torch.Size((shape.lags, shape.features, batch))
        for i, layer in enumerate(blueprint.recurrent):
            name = f"recurrent{i}"
            cell = _CELLS[layer.cell](w[name], g[name] if training else None, layer.units, size)
            self._cells.append((cell, _Dropout(layer.dropout if training else 0)))
            size = cell.states.shape
        self._summary = size[1] if self._cells else shape.lags * shape.features
        self._tables = [name for name in w if name.startswith("embedding")]
        self._ones = torch.ones(batch, 1)
        self._joined = torch.empty(batch, len(w["dense0" if blueprint.dense else "output"]))
        self._hidden = self._joined.T
        self._dense = []
        for i, spec in enumerate(blueprint.dense):
            name, dropout = f"dense{i}", spec.dropout if training else 0
            self._dense.append(_Dense(w[name], g[name], self._hidden, spec.activation, dropout))
            self._hidden = self._dense[-1].outputs
        self._output_kernel = w["output"][:-1]

    def forward(self, rows: Tensor, index: Tensor, future: Tensor, static: Tensor) -> Tensor:
        """[batch, output]."""
        weights, history = self._weights, histories(rows, index)
        summary = self._recur(history) if self._cells else history.flatten(1)
        self._static = static
        embedded = [weights[name].index_select(0, static[:, i]) for i, name in enumerate(self._tables)]
        torch.cat([summary, future, *embedded, self._ones], 1, out=self._joined)
        for dense in self._dense:
            dense.forward()
        output = mm(self._hidden.T, weights["output"])
        if "linear" in weights:
            earlier = history[:, :-1, : self._shape.autoregressive].flatten(1)
            self._direct = torch.cat([earlier, history[:, -1:].flatten(1), future], 1)
            output.addmm_(self._direct, weights["linear"])
        return output

    def backward(self, slopes: Tensor) -> None:
        """`slopes` is the loss's derivative by the last output."""
        gradients = self._gradients
        mm(self._hidden, slopes, out=gradients["output"])
        if "linear" in gradients:
            mm(self._direct.T, slopes, out=gradients["linear"])
        kernel, slopes = self._output_kernel, slopes.T
        for dense in reversed(self._dense):
            kernel, slopes = dense.kernel, dense.backward(mm(kernel, slopes))
        if self._tables:
            by_table = mm(kernel[self._summary + self._shape.future :], slopes).T.chunk(len(self._tables), 1)
            for name, codes, by_row in zip(self._tables, self._static.T, by_table, strict=True):
                gradients[name].zero_().index_add_(0, codes, by_row)
        if self._cells:
            self._recur_backward(mm(kernel[: self._summary], slopes))

    def _recur(self, history: Tensor) -> Tensor:
        states = history.permute(1, 2, 0)
        for depth, (cell, dropout) in enumerate(self._cells, 1):
            cell.inputs.copy_(states)
            cell.forward()
            states = dropout.forward(cell.states if depth < len(self._cells) else cell.states[-1])
        return states.T

    def _recur_backward(self, slopes: Tensor) -> None:
        above, dropout = self._cells[-1]
        above.backward(dropout.backward(slopes), None)
        for cell, dropout in self._cells[-2::-1]:
            slopes = dropout.backward(above.input_slopes())
            cell.backward(slopes[-1], slopes)
            above = cell


def _by_layer(vector: Tensor, blueprint: Blueprint) -> dict[str, Tensor]:
    shapes = matrices(blueprint)
    parts = torch.split(vector, [rows * columns for rows, columns in shapes.values()])
    return {name: part.view(shape) for (name, shape), part in zip(shapes.items(), parts, strict=True)}
