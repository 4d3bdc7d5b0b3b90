"""The arithmetic around a training step that must be the same on both back ends."""

import numpy as np

from forecast_harness import Floats, InputError
from forecast_harness_plugins.models.networks.blueprint import Shape

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-7
CLIP_EPSILON = 1e-6  # keeps a zero gradient from dividing by zero


def averaging_shares(decay: float, done: int, steps: int) -> Floats:
    """How far the running mean moves towards the weights at each of the next steps.

    The first step moves it all the way, so that the initial weights have no part in it.
    """
    return (1 - decay) / (1 - decay ** np.arange(done + 1, done + steps + 1, dtype=np.float64))


def prediction_batch(shape: Shape) -> int:
    """Windows to predict at once: enough to hide the cost of a call, few enough to bound the memory."""
    return max(16, min(4096, 16384 // max(shape.lags, 1)))


def check_module(found: tuple[int, ...], batch: int, shape: Shape, trained: int) -> None:
    """Refuse a plugin's module that cannot learn, or whose output would be broadcast against the answers."""
    if not trained:
        raise InputError("The network has no trainable weights. Keep its layers as attributes of it.")
    if found[:1] != (batch,) or np.prod(found[1:]) != shape.outputs:
        raise InputError(
            f"The network returned shape {list(found)} for {batch} windows. "
            f"Make it return [batch, shape.outputs], here [{batch}, {shape.outputs}]."
        )


def no_gpu(framework: str) -> InputError:
    """The error for `--device cuda` where the framework sees none."""
    return InputError(
        f"The device is 'cuda', but {framework} finds no GPU. "
        f"Install a CUDA build of {framework} on a machine that has one, or use --device cpu."
    )
