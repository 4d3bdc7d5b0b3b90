"""A blueprint as a `torch.nn.Module` of stock layers."""

import warnings
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from forecast_harness import Floats
from forecast_harness_plugins.models.networks.blueprint import Blueprint
from forecast_harness_plugins.models.networks.weights import layout

_CELLS = {"lstm": nn.LSTM, "gru": nn.GRU}
_ACTIVATIONS = {"relu": nn.ReLU, "sigmoid": nn.Sigmoid, "tanh": nn.Tanh}


class Layers(nn.Module):
    """Reads and writes its weights in the layout that both back ends share."""

    def __init__(self, blueprint: Blueprint, weights: Sequence[Floats]) -> None:
        super().__init__()
        self.blueprint = blueprint
        shapes = layout(blueprint)
        self.recurrent = nn.ModuleList(
            _CELLS[layer.cell](shapes[f"recurrent{i}.kernel"][0], layer.units, batch_first=True)
            for i, layer in enumerate(blueprint.recurrent)
        )
        self.dropouts = nn.ModuleList(nn.Dropout(layer.dropout) for layer in blueprint.recurrent)
        self.embeddings = nn.ModuleList(
            nn.Embedding(size[0], size[1]) for name, size in shapes.items() if name.endswith(".table")
        )
        self.dense = nn.Sequential()
        for i, dense in enumerate(blueprint.dense):
            linear = _linear(shapes[f"dense{i}.kernel"])
            self.dense.extend([linear, _ACTIVATIONS[dense.activation](), nn.Dropout(dense.dropout)])
        self.dense.append(_linear(shapes["output.kernel"]))
        self.linear = _linear(shapes["linear.kernel"], bias=False) if blueprint.linear_path else None
        for cell in self.recurrent:
            if isinstance(cell, nn.LSTM):
                # A second trained bias would move the gates twice as fast as in Keras.
                nn.init.zeros_(cell.get_parameter("bias_hh_l0")).requires_grad_(False)
        self.set_weights(weights)

    def forward(self, history: Tensor, future: Tensor, static: Tensor) -> Tensor:
        states = history
        for cell, dropout in zip(self.recurrent, self.dropouts, strict=True):
            states = dropout(cell(states)[0])
        summary = states[:, -1] if self.recurrent else history.flatten(1)
        embedded = [table(static[:, i]) for i, table in enumerate(self.embeddings)]
        output: Tensor = self.dense(torch.cat([summary, future, *embedded], 1))
        if self.linear is not None:
            earlier = history[:, :-1, : self.blueprint.shape.autoregressive].flatten(1)
            output = output + self.linear(torch.cat([earlier, history[:, -1:].flatten(1), future], 1))
        return output

    def get_weights(self) -> list[Floats]:
        weights = []
        for views, swap in self._views():
            weight = torch.stack(views).squeeze(0)
            weights.append((_swap_gates(weight) if swap else weight).numpy(force=True))
        return weights

    def set_weights(self, weights: Sequence[Floats]) -> None:
        for (views, swap), weight in zip(self._views(), weights, strict=True):
            value = _swap_gates(torch.tensor(weight)) if swap else torch.tensor(weight)
            for view, part in zip(views, value.reshape(len(views), *views[0].shape), strict=True):
                view.copy_(part)

    def _views(self) -> list[tuple[list[Tensor], bool]]:
        """For each shared weight, the parameters that hold it, and whether they are a GRU's."""
        views = []
        for cell in self.recurrent:
            kernel, state, *biases = (parameter.data for parameter in cell.parameters())
            gru = isinstance(cell, nn.GRU)
            views += [([kernel.T], gru), ([state.T], gru), (biases if gru else biases[:1], gru)]
        views += [([table.data], False) for table in self.embeddings.parameters()]
        linear = () if self.linear is None else self.linear.parameters()
        return views + [([parameter.data.t()], False) for parameter in (*self.dense.parameters(), *linear)]


def _linear(size: tuple[int, ...], bias: bool = True) -> nn.Linear:
    with warnings.catch_warnings(action="ignore"):  # torch warns of a layer with no inputs
        return nn.Linear(size[0], size[1], bias=bias)


def _swap_gates(weight: Tensor) -> Tensor:
    """Keras puts a GRU's update gate first, torch its reset gate."""
    first, second, candidate = weight.chunk(3, -1)
    return torch.cat([second, first, candidate], -1)
