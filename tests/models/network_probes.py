"""Checks that run inside a framework's own process. Each takes the framework's name first."""

import numpy as np

from forecast_harness import Progress
from forecast_harness_plugins import Shape, keras_model, torch_model
from forecast_harness_plugins.models.networks.backend import Optimiser, build
from forecast_harness_plugins.models.published import stacked_lstm
from models import promises
from models.cases import MODELS, errors, fit, noise, origins, panel, rms, task, untidy


def _torch_module(shape, params):
    import torch
    from torch import nn

    class Normalised(nn.Module):
        def __init__(self):
            super().__init__()
            width, units = shape.lags * shape.features + shape.future, params["units"]
            self.layers = nn.Sequential(
                nn.Linear(width, units), nn.BatchNorm1d(units), nn.Linear(units, shape.outputs)
            )

        def forward(self, history, future, static):
            return self.layers(torch.cat([history.flatten(1), future], 1))

    return Normalised()


def _keras_module(shape, params):
    import keras

    sizes = (shape.lags, shape.features), (shape.future,), (len(shape.categories),)
    history, future, static = map(keras.Input, sizes)
    joined = keras.layers.Concatenate()([keras.layers.Flatten()(history), future])
    return keras.Model([history, future, static], keras.layers.Dense(shape.outputs)(joined))


OWN = {"torch": torch_model("own", _torch_module), "keras": keras_model("own", _keras_module)}


def keep(framework, architecture, promise):
    model = OWN[framework] if architecture == "own" else MODELS[f"{architecture}-{framework}"]
    getattr(promises, promise)(model)


def own_module_with_one_window_over(framework):
    """The error on a known covariate's effect of 5, when 129 windows make batches of 32, and one over."""
    x = noise(400)
    case = task(panel(5 * x, known={"x": x}))
    return rms(
        errors(
            OWN[framework],
            case,
            {"batch_size": 32, "lags": 1, "learning_rate": 0.03},
            epoch_windows=129,
            max_epochs=40,
            epochs=40,
        )
    )


def forecast(framework, architecture):
    case = task(untidy(), horizon=2)
    return fit(MODELS[f"{architecture}-{framework}"], case, epochs=3).predict(origins(case))


def forecasts_by_epoch(framework, best, stop):
    """The forecast after each epoch, the returned predictor's, and that of a fit that ends at `best`."""
    case, model = task(untidy()), MODELS[f"mlp-{framework}"]
    asked, seen = origins(case), []

    def report(predictor, loss):
        seen.append(predictor.predict(asked))
        return Progress(best=len(seen) <= best, stop=len(seen) == stop)

    return seen, fit(model, case, report=report).predict(asked), fit(model, case, epochs=best).predict(asked)


def diverge(framework):
    fit(MODELS[f"mlp-{framework}"], task(panel(noise(300))), {"learning_rate": 1e6})


def error_when_a_static_sets_the_sign(framework):
    """Forty labels are more than the indicators hold, so only an embedding can tell them all apart."""
    x = noise(40, 120)
    sign = np.where(np.arange(40) % 2, 1, -1)[:, None]
    data = panel(sign * x, known={"x": x}, static={"site": tuple(f"site {i}" for i in range(40))})
    case = task(data, target_history=False)
    return [
        rms(errors(MODELS[f"{name}-{framework}"], case, {"lags": 1})) for name in ("lstm-embedding", "lstm")
    ]


def published_parameters(framework):
    shape = Shape(lags=30, features=7, future=0, categories=(28, 29, 31), outputs=1)
    return build(framework, stacked_lstm(shape, {}), shape, Optimiser(64), 0, "cpu").module.count_params()
