"""The built-in networks, each described once and registered for both back ends."""

from functools import partial
from typing import Literal

from forecast_harness import Choice, Fixed, Model, Params, Space
from forecast_harness_plugins.models.networks.blueprint import Blueprint, Dense, Recurrent, Shape
from forecast_harness_plugins.models.networks.helpers import network_model
from forecast_harness_plugins.models.networks.trainer import Architect


def _blueprint(cell: Literal["lstm", "gru"] | None, shape: Shape, params: Params) -> Blueprint:
    units, dropout, tuned = params["units"], params["dropout"], params["recipe"] == "tuned"
    return Blueprint(
        shape,
        recurrent=(Recurrent(cell, units, dropout),) * params["layers"] if cell and shape.lags else (),
        embedding=params.get("embedding", 0) if shape.categories else 0,
        dense=(Dense(units, params["activation"], dropout),) * params["dense_layers"],
        linear_path=tuned,
        zero_output=tuned,
    )


def _pair(name: str, architect: Architect, description: str, **settings: int) -> list[Model]:
    space: Space = {
        "head_start": Choice([True, False]),
        **{key: Fixed(value) for key, value in settings.items()},
        "activation": Fixed("relu", allowed=("relu", "sigmoid", "tanh")),
        "dropout": Fixed(0.0),
    }
    return [
        network_model(
            f"{name}-{framework}",
            framework,
            architect,
            space,
            description=f"{description}, in {title}.",
            architecture=name,
            default=True,
        )
        for framework, title in (("keras", "Keras"), ("torch", "PyTorch"))
    ]


NETWORKS = (
    *_pair("lstm", partial(_blueprint, "lstm"), "An LSTM beside a linear path", layers=1, dense_layers=1),
    *_pair("gru", partial(_blueprint, "gru"), "A GRU beside a linear path", layers=1, dense_layers=1),
    *_pair("mlp", partial(_blueprint, None), "Dense layers beside a linear path", dense_layers=2),
    *_pair(
        "lstm-embedding",
        partial(_blueprint, "lstm"),
        "Stacked LSTMs joined with an embedding of each static",
        layers=2,
        dense_layers=1,
        embedding=4,
    ),
)
