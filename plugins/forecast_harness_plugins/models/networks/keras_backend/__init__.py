"""The Keras back end, on TensorFlow."""

from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from forecast_harness import Device
from forecast_harness_plugins.models.networks.backend import Network, Optimiser
from forecast_harness_plugins.models.networks.blueprint import Blueprint, Shape
from forecast_harness_plugins.models.networks.keras_backend.fast import FastNetwork
from forecast_harness_plugins.models.networks.keras_backend.layers import assemble
from forecast_harness_plugins.models.networks.keras_backend.placing import CPU
from forecast_harness_plugins.models.networks.keras_backend.plain import PlainNetwork
from forecast_harness_plugins.models.networks.stepping import no_gpu
from forecast_harness_plugins.models.networks.weights import initial_weights, simplified


def build(
    design: Blueprint | Callable[[], Any], shape: Shape, optimiser: Optimiser, seed: int, device: Device
) -> Network:
    """Build a blueprint, or wrap a plugin's `keras.Model`."""
    on_gpu = device != "cpu" and bool(tf.config.list_logical_devices("GPU"))
    if device == "cuda" and not on_gpu:
        raise no_gpu("TensorFlow")
    where = "/GPU:0" if on_gpu else CPU
    with tf.device(where):
        if not isinstance(design, Blueprint):
            keras.utils.set_random_seed(seed % 2**32)
            return PlainNetwork(design(), shape, optimiser, where)
        blueprint = simplified(design)
        return plain(blueprint, optimiser, seed, where) if on_gpu else FastNetwork(blueprint, optimiser, seed)


def plain(blueprint: Blueprint, optimiser: Optimiser, seed: int, device: str = CPU) -> Network:
    """A blueprint trained through its stock layers, which on a GPU call cuDNN."""
    keras.utils.set_random_seed(seed % 2**32)
    model, variables = assemble(blueprint)
    network = PlainNetwork(model, blueprint.shape, optimiser, device, variables)
    network.set_weights(initial_weights(blueprint, seed))
    return network
