"""Registers `tcn`. The harness supplies the windows, the trainer, pruning and saving."""

from typing import Any

from forecast_harness import Choice, Model, Params, hookimpl
from forecast_harness_plugins import Shape, torch_model


def build(shape: Shape, params: Params) -> Any:
    from harness_tcn.network import TCN  # imports torch, so only when a worker builds the model

    return TCN(shape, params["units"], params["kernel_size"])


@hookimpl
def harness_models() -> list[Model]:
    space = {"kernel_size": Choice([2, 3])}
    return [torch_model("tcn", build, space, description="A temporal convolutional network")]
