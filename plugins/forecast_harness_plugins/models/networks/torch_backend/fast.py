"""Trains a blueprint on the CPU with hand-derived gradients."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor

from forecast_harness import Floats
from forecast_harness_plugins.models.networks.backend import Optimiser, Windows
from forecast_harness_plugins.models.networks.blueprint import Blueprint
from forecast_harness_plugins.models.networks.torch_backend.layers import Layers
from forecast_harness_plugins.models.networks.torch_backend.loop import Loop
from forecast_harness_plugins.models.networks.torch_backend.passes import Passes
from forecast_harness_plugins.models.networks.weights import initial_weights, join, split

_KEPT_STATES = 2**22  # recurrent states, of about 50 bytes each, that idle passes may hold between them
_KEPT_PASSES = 8


@contextmanager
def _lean() -> Iterator[None]:
    # Decaying gradients turn denormal, which some processors handle many times slower. The setting
    # belongs to the thread, so it is undone, or it would change what other models compute.
    torch.set_flush_denormal(True)
    try:
        with torch.inference_mode():
            yield
    finally:
        torch.set_flush_denormal(False)


class FastNetwork(Loop):
    """Computes what `Layers` computes, on the same weights."""

    def __init__(self, blueprint: Blueprint, optimiser: Optimiser, seed: int) -> None:
        with torch.inference_mode():
            super().__init__(
                torch.tensor(join(initial_weights(blueprint, seed))), blueprint.shape, optimiser, seed
            )
        self._blueprint = blueprint
        self._passes: dict[tuple[int, bool], Passes] = {}

    @property
    def module(self) -> Layers:
        return Layers(self._blueprint, self.get_weights()).eval()

    @_lean()
    def train(self, rows: Tensor, windows: Windows, answer: Floats, weight: Floats, rates: Floats) -> float:
        return super().train(rows, windows, answer, weight, rates)

    @_lean()
    def predict(self, rows: Tensor, windows: Windows) -> Floats:
        return super().predict(rows, windows)

    def get_weights(self) -> list[Floats]:
        return split(self._averaged.numpy().copy(), self._blueprint)

    @torch.inference_mode()
    def set_weights(self, weights: Sequence[Floats]) -> None:
        self._averaged.copy_(self._weights.copy_(torch.from_numpy(join(weights))))

    def _forward(self, rows: Tensor, index: Tensor, future: Tensor, static: Tensor, training: bool) -> Tensor:
        key = (index.shape[0], training)
        if key not in self._passes:
            self._make_room()
            weights = self._weights if training else self._averaged
            self._passes[key] = Passes(self._blueprint, weights, self._gradient, *key)
        return self._passes[key].forward(rows, index, future, static)

    def _backward(self, slopes: Tensor) -> None:
        self._passes[slopes.shape[0], True].backward(slopes)

    def _make_room(self) -> None:
        states = self._shape.lags * sum(layer.units for layer in self._blueprint.recurrent)
        held = states * sum(batch for batch, training in self._passes if training)
        if held > _KEPT_STATES or len(self._passes) >= _KEPT_PASSES:
            self._passes.clear()
