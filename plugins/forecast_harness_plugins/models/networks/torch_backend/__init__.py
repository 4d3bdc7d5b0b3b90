"""The PyTorch back end."""

from collections.abc import Callable
from typing import Any

import torch

from forecast_harness import Device
from forecast_harness_plugins.models.networks.backend import Network, Optimiser
from forecast_harness_plugins.models.networks.blueprint import Blueprint, Shape
from forecast_harness_plugins.models.networks.stepping import no_gpu
from forecast_harness_plugins.models.networks.torch_backend.fast import FastNetwork
from forecast_harness_plugins.models.networks.torch_backend.layers import Layers
from forecast_harness_plugins.models.networks.torch_backend.plain import PlainNetwork
from forecast_harness_plugins.models.networks.weights import initial_weights, simplified


def build(
    design: Blueprint | Callable[[], Any], shape: Shape, optimiser: Optimiser, seed: int, device: Device
) -> Network:
    """Build a blueprint, or wrap a plugin's `torch.nn.Module`."""
    on_gpu = device != "cpu" and torch.cuda.is_available()
    if device == "cuda" and not on_gpu:
        raise no_gpu("PyTorch")
    where = "cuda" if on_gpu else "cpu"
    if not isinstance(design, Blueprint):
        torch.manual_seed(seed)
        return PlainNetwork(design(), shape, optimiser, seed, where)
    blueprint = simplified(design)
    return plain(blueprint, optimiser, seed, where) if on_gpu else FastNetwork(blueprint, optimiser, seed)


def plain(blueprint: Blueprint, optimiser: Optimiser, seed: int, device: str = "cpu") -> Network:
    """A blueprint trained through its stock layers, which on a GPU call cuDNN."""
    module = Layers(blueprint, initial_weights(blueprint, seed))
    return PlainNetwork(module, blueprint.shape, optimiser, seed, device)
