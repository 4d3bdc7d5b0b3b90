"""Registers `chronos`: Amazon's pretrained forecasters, used as they are, with their own quantiles."""

from functools import cache
from typing import Any

import numpy as np

from forecast_harness import (
    Fixed,
    Floats,
    Forecast,
    Model,
    Origins,
    Params,
    Problem,
    Training,
    hookimpl,
    simple_model,
)

_BATCH = 256  # origins


def chronos(checkpoint: str = "amazon/chronos-bolt-small") -> Model:
    """`checkpoint` is a name on the Hugging Face Hub, or a folder. A suite can set it too."""
    return simple_model(
        "chronos",
        _forecast,
        _levels,
        space={"checkpoint": Fixed(checkpoint), "context": Fixed(512), "covariates": Fixed(True)},
        description="Chronos, zero-shot",
        framework="torch",
        requires=["chronos-forecasting"],
        unsuited=_needs_history,
        seeded=False,
        pretrained=True,
    )


@hookimpl
def harness_models() -> list[Model]:
    return [chronos()]


def _needs_history(problem: Problem) -> str | None:
    return None if problem.target_history else "it continues the target's history, which this task withholds"


def _levels(training: Training) -> Params:
    return {"levels": list(training.problem.quantiles)}


@cache
def _pipeline(checkpoint: str) -> Any:
    from chronos import BaseChronosPipeline, Chronos2Pipeline, ChronosBoltPipeline

    pipeline = BaseChronosPipeline.from_pretrained(checkpoint)
    if not isinstance(pipeline, ChronosBoltPipeline | Chronos2Pipeline):
        raise ValueError(
            f"{checkpoint} is neither a Chronos-Bolt nor a Chronos-2 model. Set another checkpoint."
        )
    return pipeline


def _forecast(origins: Origins, state: Params) -> Forecast:
    from chronos import Chronos2Pipeline

    pipeline, levels = _pipeline(state["checkpoint"]), state["levels"]
    if levels and not min(pipeline.quantiles) <= min(levels) <= max(levels) <= max(pipeline.quantiles):
        levels = []  # Chronos would clip them to the range that it was trained on, so the harness makes them
    predict = _jointly if isinstance(pipeline, Chronos2Pipeline) else _each_alone
    batches = (origins[start : start + _BATCH] for start in range(0, len(origins), _BATCH))
    bands = np.concatenate([predict(pipeline, batch, state, [0.5, *levels]) for batch in batches])
    return Forecast(bands[..., 0], bands[..., 1:] if levels else None)


def _history(origins: Origins, context: int) -> Floats:
    """[origin, target, lag]. Chronos takes gaps as NaN, but needs one value to set its scale."""
    history = origins.history(context, fill=False).transpose(0, 2, 1).astype(np.float32)
    empty = np.isnan(history).all(axis=2)
    if empty.any():
        history[empty, -1] = origins.history(1)[:, 0][empty]
    return history


def _each_alone(pipeline: Any, origins: Origins, state: Params, levels: list[float]) -> Floats:
    """[origin, step, target, level] from Chronos-Bolt, which sees one target and no covariate."""
    import torch

    history = torch.from_numpy(_history(origins, state["context"]))
    bands, _ = pipeline.predict_quantiles(history.flatten(0, 1), origins.horizon, levels)
    return np.asarray(bands.unflatten(0, history.shape[:2]).transpose(1, 2))


def _jointly(pipeline: Any, origins: Origins, state: Params, levels: list[float]) -> Floats:
    """[origin, step, target, level] from Chronos-2, which sees all targets and covariates together."""
    context, panel = state["context"], origins.panel
    inputs: list[dict[str, Any]] = [{"target": target} for target in _history(origins, context)]
    if state["covariates"]:
        windows = zip(
            inputs, origins.past(context, fill=False), origins.known(context, fill=False), strict=True
        )
        for item, past, known in windows:
            behind = [*past.T, *known[:context].T]
            item["past_covariates"] = dict(zip(panel.past_names + panel.known_names, behind, strict=True))
            item["future_covariates"] = dict(zip(panel.known_names, known[context:].T, strict=True))
    bands, _ = pipeline.predict_quantiles(inputs, origins.horizon, levels)
    return np.stack(bands).transpose(0, 2, 1, 3)
