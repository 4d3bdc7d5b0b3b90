"""What the tests run inside a framework's process. Each probe returns plain arrays."""

import os
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module

import numpy as np

from forecast_harness_plugins.models.networks.backend import Optimiser, Windows, build
from forecast_harness_plugins.models.networks.weights import initial_weights, join, simplified, split


def set_environment():
    threads = ("OMP_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS")
    os.environ.update(dict.fromkeys(threads, "1"), KERAS_BACKEND="tensorflow", CUDA_VISIBLE_DEVICES="")


@dataclass
class Data:
    rows: np.ndarray
    windows: Windows
    answer: np.ndarray
    weight: np.ndarray

    @property
    def inputs(self):
        return [self.rows[self.windows.index], self.windows.future, self.windows.static]


def sample(shape, count):
    random = np.random.default_rng(0)
    normal = partial(random.standard_normal, dtype=np.float32)
    windows = Windows(
        random.integers(40, size=(count, shape.lags), dtype=np.int32),
        normal((count, shape.future)),
        random.integers(np.array(shape.categories, int), size=(count, len(shape.categories)), dtype=np.int32),
    )
    weight = random.choice(np.float32([0, 0.5, 1, 2]), (count, shape.outputs))
    return Data(normal((40, shape.features)), windows, 2 * normal((count, shape.outputs)), weight)


def epoch(network, data, batch, rate):
    rates = np.full(-(-len(data.answer) // batch), rate)
    return network.train(network.place(data.rows), data.windows, data.answer, data.weight, rates)


def predict(network, data):
    return network.predict(network.place(data.rows), data.windows)


def scattered(blueprint):
    """Weights with no zero among them, so that every term shows."""
    vector = join(initial_weights(simplified(blueprint), 0))
    noise = np.random.default_rng(1).normal(0, 0.1, len(vector)).astype(np.float32)
    return split(vector + noise, simplified(blueprint))


def trained(framework, blueprint, optimiser, count=21, seed=0, rate=0.01, plain=False):
    """Losses, weights and forecasts after three epochs."""
    if plain:
        backend = import_module(f"forecast_harness_plugins.models.networks.{framework}_backend")
        network = backend.plain(simplified(blueprint), optimiser, seed)
    else:
        network = build(framework, blueprint, blueprint.shape, optimiser, seed, "auto")
    data = sample(blueprint.shape, count)
    losses = [epoch(network, data, optimiser.batch_size, rate) for _ in range(3)]
    return np.array(losses), join(network.get_weights()), predict(network, data)


def trained_plain(framework, blueprint, optimiser):
    return trained(framework, blueprint, optimiser, plain=True)


def trained_by_stock_optimiser(framework, blueprint, optimiser):
    """The same three epochs as an ordinary torch script would run them."""
    import torch

    module = build(framework, blueprint, blueprint.shape, optimiser, 0, "cpu").module.train()
    adam = torch.optim.AdamW(module.parameters(), 0.01, eps=1e-7, weight_decay=optimiser.weight_decay)
    loss = {"squared": torch.nn.MSELoss, "absolute": torch.nn.L1Loss, "huber": torch.nn.HuberLoss}
    data, path = sample(blueprint.shape, 21), []
    arrays = [torch.tensor(a).split(optimiser.batch_size) for a in (*data.inputs, data.answer, data.weight)]
    for *inputs, answer, weight in 3 * list(zip(*arrays, strict=True)):
        adam.zero_grad()
        (weight * loss[optimiser.loss](reduction="none")(module(*inputs), answer)).mean().backward()
        torch.nn.utils.clip_grad_norm_(module.parameters(), optimiser.clip or np.inf)
        adam.step()
        path.append(join(module.get_weights()))
    return np.average(path, 0, optimiser.average ** np.arange(len(path))[::-1])


def loss_and_gradient(framework, blueprint, count, weights):
    """Read off Adam's first step, which is rate × gradient / epsilon if the gradient is far below epsilon."""
    network = build(framework, blueprint, blueprint.shape, Optimiser(count, "squared"), 0, "cpu")
    network.set_weights(weights)
    data = sample(blueprint.shape, count)
    loss = epoch(network, replace(data, weight=data.weight * np.float32(1e-14)), count, 1e-7 / 1e-14)
    return loss / 1e-14, join(weights) - join(network.get_weights())


def fast_and_stock(framework, blueprint, count):
    """Outputs and gradients of the fast path, and of the stock layers under automatic differentiation."""
    network = build(framework, blueprint, blueprint.shape, Optimiser(count), 0, "cpu")
    weights, data = scattered(blueprint), sample(blueprint.shape, count)
    network.set_weights(weights)
    fast = predict(network, data), loss_and_gradient(framework, blueprint, count, weights)[1]
    stock = _torch_gradient if framework == "torch" else _keras_gradient
    return fast, stock(network.module, data, weights)


def _torch_gradient(module, data, weights):
    import torch

    output = module(*map(torch.tensor, data.inputs))
    (torch.tensor(data.weight) * (output - torch.tensor(data.answer)) ** 2).mean().backward()
    for parameter in module.parameters():
        if parameter.grad is not None:
            parameter.data = parameter.grad
    return output.detach().numpy(), join(module.get_weights())


def _keras_gradient(model, data, weights):
    import tensorflow as tf

    by_value = {variable.numpy().tobytes(): variable.value for variable in model.weights}
    with tf.GradientTape() as tape:
        output = model(data.inputs)
        loss = tf.reduce_mean(data.weight * (output - data.answer) ** 2)
    gradients = tape.gradient(loss, [by_value[weight.tobytes()] for weight in weights])
    return output.numpy(), join([tf.convert_to_tensor(gradient).numpy() for gradient in gradients])


def forecasts(framework, blueprint, weights, count):
    network = build(framework, blueprint, blueprint.shape, Optimiser(8), 0, "cpu")
    network.set_weights(weights)
    return predict(network, sample(blueprint.shape, count))


def parameter_count(framework, blueprint):
    module = build(framework, blueprint, blueprint.shape, Optimiser(8), 0, "cpu").module
    if framework == "keras":
        import keras

        assert isinstance(module, keras.Model)
        return module.count_params()
    return sum(parameter.numel() for parameter in module.parameters() if parameter.requires_grad)


def on_cuda(framework, blueprint):
    build(framework, blueprint, blueprint.shape, Optimiser(8), 0, "cuda")


def _torch_module(outputs):
    import torch
    from torch import nn

    class Own(nn.Module):
        def __init__(self):
            super().__init__()
            self.unused = nn.Linear(2, 2)
            self.stack = nn.Sequential(
                nn.LazyLinear(16), nn.BatchNorm1d(16), nn.ReLU(), nn.Dropout(0.1), nn.Linear(16, outputs)
            )

        def forward(self, history, future, static):
            return self.stack(torch.cat([history.flatten(1), future], 1))

    return Own()


def _keras_stack(outputs):
    from keras import Sequential, layers

    hidden = [layers.Dense(16), layers.BatchNormalization(momentum=0.9), layers.ReLU(), layers.Dropout(0.1)]
    return Sequential([*hidden, layers.Dense(outputs)])


def _keras_functional(shape, outputs):
    import keras

    history, future = keras.Input((shape.lags, shape.features)), keras.Input((shape.future,))
    static = keras.Input((len(shape.categories),), dtype="int32")
    joined = keras.layers.Concatenate()([keras.layers.Flatten()(history), future])
    return keras.Model([history, future, static], _keras_stack(outputs)(joined))


def _keras_subclass(outputs):
    import keras

    class Own(keras.Model):
        def __init__(self):
            super().__init__()
            self.flatten, self.stack = keras.layers.Flatten(), _keras_stack(outputs)

        def call(self, inputs):
            history, future, _ = inputs
            return self.stack(keras.ops.concatenate([self.flatten(history), future], 1))

    return Own()


def own_module(framework, kind, shape, outputs):
    """Train a plugin's module on a linear process; then copy its weights to one with another seed."""
    design = {
        "module": partial(_torch_module, outputs),
        "functional": partial(_keras_functional, shape, outputs),
        "subclass": partial(_keras_subclass, outputs),
    }[kind]
    data = sample(shape, 6 * 32 + 1)  # the last batch is one window
    data.answer = 3 + data.inputs[0][:, -1, :1] - data.windows.future
    network, copy = (build(framework, design, shape, Optimiser(32, average=0.9), s, "auto") for s in (0, 1))
    for _ in range(25):
        epoch(network, data, 32, 0.02)
    copy.set_weights(network.get_weights())
    return data.answer, predict(network, data), predict(network, data), predict(copy, data)
