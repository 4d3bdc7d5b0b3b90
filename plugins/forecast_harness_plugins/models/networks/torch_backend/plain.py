"""Trains any `torch.nn.Module` with autograd: plugins' modules, and blueprints on a GPU."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from forecast_harness import Floats, InputError
from forecast_harness_plugins.models.networks.backend import Optimiser, Windows
from forecast_harness_plugins.models.networks.blueprint import Shape
from forecast_harness_plugins.models.networks.stepping import check_module
from forecast_harness_plugins.models.networks.torch_backend.layers import Layers
from forecast_harness_plugins.models.networks.torch_backend.loop import Loop, histories


class PlainNetwork(Loop):
    """The module holds the averaged weights, except while it trains."""

    def __init__(self, module: nn.Module, shape: Shape, optimiser: Optimiser, seed: int, device: str) -> None:
        if not isinstance(module, nn.Module):
            raise InputError(f"The network is a {type(module).__name__}. Return a torch.nn.Module.")
        self.module = module.to(device).eval()
        with torch.no_grad():  # this call also gives lazy layers their weights
            self._output: Tensor = module(
                torch.zeros(2, shape.lags, shape.features, device=device),
                torch.zeros(2, shape.future, device=device),
                torch.zeros(2, len(shape.categories), dtype=torch.int64, device=device),
            )
        self._trained = [parameter for parameter in module.parameters() if parameter.requires_grad]
        check_module(tuple(self._output.shape), 2, shape, len(self._trained))
        super().__init__(self._joined(), shape, optimiser, seed)
        self._norms = [layer for layer in module.modules() if isinstance(layer, nn.BatchNorm1d)]
        # Weights are copied into the module, not shared with it: cuDNN lays out a layer's own in one block.
        self._parameters = [parameter.data for parameter in self._trained]
        self._weight_views, self._gradient_views = self._views(self._weights), self._views(self._gradient)

    def train(self, rows: Tensor, windows: Windows, answer: Floats, weight: Floats, rates: Floats) -> float:
        self.module.train()
        loss = super().train(rows, windows, answer, weight, rates)
        self.module.eval()
        torch._foreach_copy_(self._parameters, self._views(self._averaged))
        return loss

    def get_weights(self) -> list[Floats]:
        if isinstance(self.module, Layers):
            return self.module.get_weights()
        return [value.numpy(force=True).copy() for value in self.module.state_dict().values()]

    def set_weights(self, weights: Sequence[Floats]) -> None:
        if isinstance(self.module, Layers):
            self.module.set_weights(weights)
        else:
            values = map(torch.tensor, weights)
            self.module.load_state_dict(dict(zip(self.module.state_dict(), values, strict=True)))
        self._averaged.copy_(self._weights.copy_(self._joined()))

    def _forward(self, rows: Tensor, index: Tensor, future: Tensor, static: Tensor, training: bool) -> Tensor:
        if training:
            torch._foreach_copy_(self._parameters, self._weight_views)
        if len(index) == 1:  # one window has no variance, so it takes the running statistics
            for norm in self._norms:
                norm.eval()
        with torch.set_grad_enabled(training):
            # `future` is cloned because a module may change its inputs in place.
            output: Tensor = self.module(histories(rows, index), future.clone(), static)
            self._output = output = output.reshape(len(index), self._shape.outputs)
        return output.detach()

    def _backward(self, slopes: Tensor) -> None:
        # Handing `slopes` to autograd as the output's gradient would import sympy, which takes a second.
        gradients = torch.autograd.grad((self._output * slopes).sum(), self._trained, materialize_grads=True)
        torch._foreach_copy_(self._gradient_views, list(gradients))

    def _joined(self) -> Tensor:
        return torch.cat([parameter.detach().flatten() for parameter in self._trained]).float()

    def _views(self, vector: Tensor) -> list[Tensor]:
        parts = torch.split(vector, [parameter.numel() for parameter in self._trained])
        return [part.view_as(parameter) for part, parameter in zip(parts, self._trained, strict=True)]
