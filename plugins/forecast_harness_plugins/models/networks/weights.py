"""The layout of a blueprint's weights, which is Keras's, and their seeded initial values."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod

import numpy as np

from forecast_harness import Floats
from forecast_harness_plugins.models.networks.blueprint import Blueprint

GATES = {"lstm": 4, "gru": 3}  # in the order input, forget, cell, output; and update, reset, candidate


def simplified(blueprint: Blueprint) -> Blueprint:
    """The blueprint without the parts that have nothing to read."""
    shape = blueprint.shape
    history = shape.lags * shape.features
    return replace(
        blueprint,
        recurrent=blueprint.recurrent if history else (),
        embedding=blueprint.embedding if shape.categories else 0,
        linear_path=blueprint.linear_path and bool(history or shape.future),
    )


def layout(blueprint: Blueprint) -> dict[str, tuple[int, ...]]:
    """The name and shape of each weight of a simplified blueprint, in order. Kernels are [in, out]."""
    shape = blueprint.shape
    shapes: dict[str, tuple[int, ...]] = {}
    width = shape.features
    for i, layer in enumerate(blueprint.recurrent):
        gates = GATES[layer.cell] * layer.units
        shapes[f"recurrent{i}.kernel"] = (width, gates)
        shapes[f"recurrent{i}.state"] = (layer.units, gates)
        shapes[f"recurrent{i}.bias"] = (2, gates) if layer.cell == "gru" else (gates,)
        width = layer.units
    if not blueprint.recurrent:
        width *= shape.lags
    width += shape.future
    for i, codes in enumerate(shape.categories if blueprint.embedding else ()):
        shapes[f"embedding{i}.table"] = (codes, blueprint.embedding)
        width += blueprint.embedding
    for i, dense in enumerate(blueprint.dense):
        shapes[f"dense{i}.kernel"] = (width, dense.units)
        shapes[f"dense{i}.bias"] = (dense.units,)
        width = dense.units
    shapes["output.kernel"] = (width, shape.outputs)
    shapes["output.bias"] = (shape.outputs,)
    if blueprint.linear_path:
        # Rows: the autoregressive features before the last lag, every feature at the last lag, `future`.
        lagged = (shape.lags - 1) * shape.autoregressive + shape.features if shape.lags else 0
        shapes["linear.kernel"] = (lagged + shape.future, shape.outputs)
    return shapes


def initial_weights(blueprint: Blueprint, seed: int) -> list[Floats]:
    """Keras's default schemes: Glorot kernels, orthogonal state kernels, a forget bias of one."""
    random = np.random.default_rng(seed)
    weights = []
    for name, size in layout(blueprint).items():
        layer, part = name.split(".")
        if part == "bias" or (blueprint.zero_output and layer in ("output", "linear")):
            weight = np.zeros(size)
            if layer.startswith("recurrent") and len(size) == 1:
                weight.reshape(4, -1)[1] = 1
        elif part == "state":
            q, r = np.linalg.qr(random.standard_normal(size[::-1]))
            weight = (q * np.sign(np.diag(r))).T
        else:
            limit = 0.05 if part == "table" else np.sqrt(6 / sum(size))
            weight = random.uniform(-limit, limit, size)
        weights.append(np.ascontiguousarray(weight, dtype=np.float32))
    return weights


def join(weights: Sequence[Floats]) -> Floats:
    """All the weights as one vector."""
    return np.concatenate([np.ravel(weight) for weight in weights], dtype=np.float32)


def split(vector: Floats, blueprint: Blueprint) -> list[Floats]:
    """The inverse of `join`, as views."""
    shapes = layout(blueprint).values()
    ends = np.cumsum([prod(shape) for shape in shapes])
    return [part.reshape(shape) for part, shape in zip(np.split(vector, ends[:-1]), shapes, strict=True)]


def matrices(blueprint: Blueprint) -> dict[str, tuple[int, int]]:
    """Each layer's weights as they lie in the vector: one matrix, with the bias as its last rows."""
    shapes: dict[str, tuple[int, int]] = {}
    for name, (*rows, columns) in layout(blueprint).items():
        layer = name.partition(".")[0]
        shapes[layer] = (shapes.get(layer, (0, 0))[0] + prod(rows), columns)
    return shapes
