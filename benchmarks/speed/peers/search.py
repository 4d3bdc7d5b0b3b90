"""The Optuna search and MLflow logging that the Keras and torch scripts share."""

from collections.abc import Callable, Iterable
from typing import Any

import mlflow
import numpy as np
import optuna
from job import FRAME, GRID, JOB, SCALE, TEST, VALIDATION, hand_in

Pair = tuple[Any, Any]  # windows, [window, lag, column], and the next day's target, [window, 1]


def windows(lags: int, start: int, stop: int) -> Pair:
    """Every window whose next day lies from `start` to `stop`."""
    values = FRAME.to_numpy().reshape(JOB["series"], TEST, -1)
    days = np.arange(start, stop)
    inputs = values[:, days[:, None] + np.arange(-lags, 0)].reshape(-1, lags, values.shape[2])
    return np.ascontiguousarray(inputs), values[:, days, 0].reshape(-1, 1)


def search(fit: Callable[[Pair, Pair, int, int], Iterable[tuple[float, float]]]) -> None:
    """`fit(train, validation, units, batch_size)` gives each epoch's training and validation MSE."""

    def objective(trial: optuna.Trial) -> float:
        units, lags, batch_size = (trial.suggest_categorical(name, GRID[name]) for name in GRID)
        train, validation = windows(lags, lags, VALIDATION), windows(lags, VALIDATION, TEST)
        with mlflow.start_run():
            mlflow.log_params({**trial.params, "learning_rate": JOB["learning_rate"]})
            scores = []
            for epoch, (loss, validation_loss) in enumerate(fit(train, validation, units, batch_size)):
                scores.append(SCALE * validation_loss**0.5)
                mlflow.log_metrics({"loss": loss, "rmse": scores[-1]}, step=epoch)
        return float(min(scores))

    mlflow.set_tracking_uri(f"sqlite:///{JOB['name']}.db")
    mlflow.set_experiment("speed")
    study = optuna.create_study(sampler=optuna.samplers.GridSampler(GRID, seed=0))
    study.optimize(objective)
    hand_in([trial.values[0] for trial in study.trials])
