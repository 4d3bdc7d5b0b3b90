"""All that a back end does: build, train on windows, predict, get and set weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Literal, Protocol

from forecast_harness import Device, Floats, Ints
from forecast_harness_plugins.models.networks.blueprint import Blueprint, Shape


@dataclass(frozen=True, eq=False)
class Windows:
    """Some thousands of windows in training order. Histories are cut from the rows batch by batch."""

    index: Ints  # [window, lag] int32, into the rows
    future: Floats  # [window, future] float32
    static: Ints  # [window, static] int32


@dataclass(frozen=True)
class Optimiser:
    """Adam (0.9, 0.999, epsilon 1e-7, placed as in torch) on the batch mean of weight × loss."""

    batch_size: int
    loss: Literal["squared", "absolute", "huber"] = "huber"  # Huber turns linear at 1
    clip: float = 0.0  # largest norm of the whole gradient; 0 for no clipping
    weight_decay: float = 0.0  # decoupled, as in AdamW
    average: float = 0.0  # per-step decay of the running mean of weights that `predict` uses; 0 for none


class Network(Protocol):
    """A built network with its optimiser state."""

    @property
    def module(self) -> Any:
        """The `keras.Model` or `torch.nn.Module`, holding the weights that `predict` now uses."""

    def place(self, rows: Floats) -> Any:
        """Put [row, feature] float32 on the device, for `train` and `predict`."""

    def train(self, rows: Any, windows: Windows, answer: Floats, weight: Floats, rates: Floats) -> float:
        """Take a step for each batch, in order, the last maybe short, and return the mean loss.

        `answer` and `weight` are [window, output] float32, both zero at gaps; `rates` is [batch].
        """

    def predict(self, rows: Any, windows: Windows) -> Floats:
        """[window, output], from the averaged weights."""

    def get_weights(self) -> list[Floats]:
        """Copies of the weights that `predict` uses. A blueprint's are laid out alike on both back ends."""

    def set_weights(self, weights: Sequence[Floats]) -> None:
        """Set both the trained and the averaged weights."""


def build(
    framework: str,
    design: Blueprint | Callable[[], Any],
    shape: Shape,
    optimiser: Optimiser,
    seed: int,
    device: Device,
) -> Network:
    """Build a blueprint, or wrap the module that a plugin's function returns. This imports the framework."""
    backend = import_module(f"{__package__}.{framework}_backend")
    network: Network = backend.build(design, shape, optimiser, seed, device)
    return network
