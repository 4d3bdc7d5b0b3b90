"""The Keras back end, on TensorFlow."""

from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf
from forecast_harness import Device

from forecast_harness_plugins.models.networks.backend import Network, Optimiser
from forecast_harness_plugins.models.networks.blueprint import Blueprint, Shape
from forecast_harness_plugins.models.networks.keras_backend.fast import CPU, FastNetwork
from forecast_harness_plugins.models.networks.keras_backend.layers import assemble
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
        if isinstance(design, Blueprint) and not on_gpu:
            return FastNetwork(simplified(design), optimiser, seed)
        keras.utils.set_random_seed(seed % 2**32)
        if not isinstance(design, Blueprint):
            return PlainNetwork(design(), shape, optimiser, where)
        blueprint = simplified(design)
        model, variables = assemble(blueprint)
        network = PlainNetwork(model, blueprint.shape, optimiser, where, variables)
    network.set_weights(initial_weights(blueprint, seed))
    return network
