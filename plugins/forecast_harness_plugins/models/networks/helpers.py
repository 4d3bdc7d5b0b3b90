"""Make a model of a network, with the shared trainer and search space."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

from forecast_harness import Model, Params, Space
from forecast_harness_plugins.models.networks import recipe, trainer
from forecast_harness_plugins.models.networks.blueprint import Shape

Build: TypeAlias = Callable[[Shape, Params], Any]

_REQUIRES = {"keras": ("keras", "tensorflow"), "torch": ("torch",)}


def torch_model(name: str, build: Build, space: Space | None = None, **details: Any) -> Model:
    """Make a model of `build(shape, params)`, which imports torch and returns an `nn.Module`.

    The module is called as `module(history, future, static)`: see `Shape`. `space` is added to the one that
    all networks share (units, learning_rate, lags, batch_size). `details` are further fields of `Model`.
    """
    return network_model(name, "torch", partial(_deferred, build), space, **details)


def keras_model(name: str, build: Build, space: Space | None = None, **details: Any) -> Model:
    """As `torch_model`, for a `keras.Model` whose inputs are `[history, future, static]`."""
    return network_model(name, "keras", partial(_deferred, build), space, **details)


def network_model(
    name: str, framework: str, architect: trainer.Architect, space: Space | None = None, **details: Any
) -> Model:
    """Make a model of a function that returns a blueprint, or a function that builds a module."""
    details["requires"] = tuple(dict.fromkeys([*_REQUIRES[framework], *details.get("requires", ())]))
    fit, load = partial(trainer.fit, framework, architect), partial(trainer.load, framework, architect)
    return Model(name, fit, load, {**recipe.SPACE, **(space or {})}, framework=framework, **details)


def _deferred(build: Build, shape: Shape, params: Params) -> Callable[[], Any]:
    """The back end seeds its framework before it calls this."""
    return partial(build, shape, params)
