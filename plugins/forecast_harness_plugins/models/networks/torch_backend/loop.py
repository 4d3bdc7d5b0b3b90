"""The training loop: clipping, Adam and the running mean, on all the weights as one vector."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from math import sqrt

import numpy as np
import torch
from torch import Tensor

from forecast_harness import Floats
from forecast_harness_plugins.models.networks.backend import Optimiser, Windows
from forecast_harness_plugins.models.networks.blueprint import Shape
from forecast_harness_plugins.models.networks.stepping import (
    BETA1,
    BETA2,
    CLIP_EPSILON,
    EPSILON,
    averaging_shares,
    prediction_batch,
)

# Each loss of an error, and its derivative.
LOSSES: dict[str, tuple[Callable[[Tensor], Tensor], Callable[[Tensor], Tensor]]] = {
    "squared": (torch.square, lambda error: error + error),
    "absolute": (torch.abs, torch.sign),
    "huber": (
        lambda error: torch.nn.functional.huber_loss(error, torch.zeros_like(error), reduction="none"),
        lambda error: error.clamp(-1, 1),
    ),
}


class Loop(ABC):
    """All of a network but its passes forward and back."""

    def __init__(self, weights: Tensor, shape: Shape, optimiser: Optimiser, seed: int) -> None:
        self._shape, self._optimiser, self._seed = shape, optimiser, seed
        self._weights = weights
        self._averaged = weights.clone() if optimiser.average else weights
        self._gradient, self._means, self._squares = (torch.zeros_like(weights) for _ in range(3))
        self._count = weights.new_zeros(())
        self._steps = 0

    @abstractmethod
    def _forward(self, rows: Tensor, index: Tensor, future: Tensor, static: Tensor, training: bool) -> Tensor:
        """[batch, output], valid until the next call."""

    @abstractmethod
    def _backward(self, slopes: Tensor) -> None:
        """Fill `_gradient`, given the loss's derivative by the last output."""

    def place(self, rows: Floats) -> Tensor:
        return torch.as_tensor(np.require(rows, np.float32, ["C", "W"]), device=self._weights.device)

    def train(self, rows: Tensor, windows: Windows, answer: Floats, weight: Floats, rates: Floats) -> float:
        size = self._optimiser.batch_size
        loss, slope = LOSSES[self._optimiser.loss]
        errors = self.place(-answer)
        parts = weight / np.float32(size * answer.shape[1])  # each point's part in its batch's mean
        if short := len(parts) % size:
            parts[-short:] *= size / short
        shares = averaging_shares(self._optimiser.average, self._steps, len(rates))
        self._reseed(hash((self._seed, self._steps)))
        for inputs, error, part, rate, share in zip(
            self._batches(windows, size),
            torch.split(errors, size),
            torch.split(self.place(parts), size),
            rates.tolist(),
            shares.tolist(),
            strict=True,
        ):
            error.add_(self._forward(rows, *inputs, True))
            self._backward(slope(error).mul_(part))
            self._step(rate, share)
        return float(loss(errors).mul_(self.place(weight)).mean())

    def predict(self, rows: Tensor, windows: Windows) -> Floats:
        size = prediction_batch(self._shape)
        output = self._weights.new_empty(len(windows.index), self._shape.outputs)
        if len(output):
            for inputs, part in zip(self._batches(windows, size), torch.split(output, size), strict=True):
                part.copy_(self._forward(rows, *inputs, False))
        return output.numpy(force=True)

    def _reseed(self, seed: int) -> None:
        """Make dropout depend on this network alone, not on what else has drawn from torch's generators."""
        torch.default_generator.manual_seed(seed)
        if self._weights.is_cuda:
            torch.cuda.manual_seed(seed)

    def _batches(self, windows: Windows, size: int) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        index = torch.tensor(windows.index, device=self._weights.device)
        static = torch.tensor(windows.static, dtype=torch.int64, device=self._weights.device)
        return zip(
            torch.split(index, size),
            torch.split(self.place(windows.future), size),
            torch.split(static, size),
            strict=True,
        )

    def _step(self, rate: float, share: float) -> None:
        optimiser, gradient = self._optimiser, self._gradient
        if optimiser.clip:
            norm = sqrt(gradient.dot(gradient).item()) + CLIP_EPSILON
            if norm > optimiser.clip:
                gradient.mul_(optimiser.clip / norm)
        self._steps += 1
        # The kernel behind torch.optim.AdamW, whose own first use spends seconds on imports.
        torch._fused_adamw_(
            [self._weights],
            [gradient],
            [self._means],
            [self._squares],
            [],
            [self._count.fill_(self._steps)],
            lr=rate,
            beta1=BETA1,
            beta2=BETA2,
            weight_decay=optimiser.weight_decay,
            eps=EPSILON,
            amsgrad=False,
            maximize=False,
        )
        if optimiser.average:
            self._averaged.lerp_(self._weights, share)


def histories(rows: Tensor, index: Tensor) -> Tensor:
    """The rows that a matrix of indices names: [*index.shape, feature]."""
    return rows.index_select(0, index.flatten()).view(*index.shape, rows.shape[1])
