"""Trains any `torch.nn.Module` with autograd: plugins' modules, and blueprints on a GPU."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from forecast_harness import Floats, InputError
from forecast_harness_plugins.models.networks.backend import Optimiser, Windows
from forecast_harness_plugins.models.networks.blueprint import Shape
from forecast_harness_plugins.models.networks.stepping import averaging_shares, check_output, prediction_batch
from forecast_harness_plugins.models.networks.torch_backend.adam import Adam
from forecast_harness_plugins.models.networks.torch_backend.layers import Layers

LOSSES = {
    "squared": partial(nn.functional.mse_loss, reduction="none"),
    "absolute": partial(nn.functional.l1_loss, reduction="none"),
    "huber": partial(nn.functional.huber_loss, reduction="none"),
}


class PlainNetwork:
    """The module holds the trained weights; the averaged ones are swapped in to predict."""

    def __init__(
        self, module: nn.Module, shape: Shape, optimiser: Optimiser, seed: int, device: torch.device
    ) -> None:
        if not isinstance(module, nn.Module):
            raise InputError(f"The network is a {type(module).__name__}. Return a torch.nn.Module.")
        self.module = module.to(device).eval()
        self._shape, self._optimiser, self._seed, self._device = shape, optimiser, seed, device
        with torch.no_grad():  # this call also gives lazy layers their weights
            output = module(
                torch.zeros(2, shape.lags, shape.features, device=device),
                torch.zeros(2, shape.future, device=device),
                torch.zeros(2, len(shape.categories), dtype=torch.int64, device=device),
            )
        check_output(tuple(output.shape), 2, shape)
        self._trained = [parameter for parameter in module.parameters() if parameter.requires_grad]
        self._adam = Adam([parameter.data for parameter in self._trained], optimiser)

    def place(self, rows: Floats) -> Tensor:
        return torch.as_tensor(np.require(rows, np.float32, ["C", "W"]), device=self._device)

    def train(self, rows: Tensor, windows: Windows, answer: Floats, weight: Floats, rates: Floats) -> float:
        adam, size = self._adam, self._optimiser.batch_size
        torch.manual_seed(hash((self._seed, adam.steps)))
        self.module.train()
        batches = zip(
            self._batches(windows, size),
            self.place(answer).split(size),
            self.place(weight).split(size),
            rates.tolist(),
            averaging_shares(self._optimiser.average, adam.steps, len(rates)).tolist(),
            strict=True,
        )
        total = torch.zeros((), device=self._device)
        for inputs, answers, weights, rate, share in batches:
            loss = (LOSSES[self._optimiser.loss](self._call(rows, *inputs), answers) * weights).mean()
            gradients = torch.autograd.grad(loss, self._trained, materialize_grads=True)
            # The fused kernel reads memory in order, so a gradient must be laid out as its weight is.
            pairs = zip(gradients, adam.weights, strict=True)
            adam.step([torch.empty_like(like).copy_(gradient) for gradient, like in pairs], rate, share)
            total.add_(loss.detach(), alpha=len(answers))
        return float(total) / len(answer)

    def predict(self, rows: Tensor, windows: Windows) -> Floats:
        if not len(windows.index):
            return np.zeros((0, self._shape.outputs), np.float32)
        self.module.eval()
        with torch.no_grad(), self._averaged():
            batches = self._batches(windows, prediction_batch(self._shape))
            return torch.cat([self._call(rows, *inputs) for inputs in batches]).numpy(force=True)

    def get_weights(self) -> list[Floats]:
        with self._averaged():
            if isinstance(self.module, Layers):
                return self.module.get_weights()
            return [value.numpy(force=True).copy() for value in self.module.state_dict().values()]

    def set_weights(self, weights: Sequence[Floats]) -> None:
        if isinstance(self.module, Layers):
            self.module.set_weights(weights)
        else:
            values = map(torch.tensor, weights)
            self.module.load_state_dict(dict(zip(self.module.state_dict(), values, strict=True)))
        torch._foreach_copy_(self._adam.averaged, self._adam.weights)

    def _batches(self, windows: Windows, size: int) -> Iterator[tuple[Tensor, ...]]:
        index = torch.tensor(windows.index, device=self._device)
        static = torch.tensor(windows.static, dtype=torch.int64, device=self._device)
        return zip(index.split(size), self.place(windows.future).split(size), static.split(size), strict=True)

    def _call(self, rows: Tensor, index: Tensor, future: Tensor, static: Tensor) -> Tensor:
        history = rows.index_select(0, index.flatten()).view(*index.shape, rows.shape[1])
        output: Tensor = self.module(history, future, static)
        return output.reshape(len(index), self._shape.outputs)

    @contextmanager
    def _averaged(self) -> Iterator[None]:
        # Copied, not rebound, because cuDNN wants a recurrent layer's weights to stay in one block.
        adam = self._adam
        trained = [weight.clone() for weight in adam.weights]
        torch._foreach_copy_(adam.weights, adam.averaged)
        try:
            yield
        finally:
            torch._foreach_copy_(adam.weights, trained)
