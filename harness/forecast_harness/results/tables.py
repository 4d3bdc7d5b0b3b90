"""The tables of trials, curves and forecasts."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from forecast_harness.contracts.forecast import Forecast
from forecast_harness.contracts.task import Task
from forecast_harness.results.columns import forecast_frame
from forecast_harness.results.standing import Standing

_TRIALS = ["task", "model", "number", "state", "validation", "epochs", "seconds", "reason"]
_LABELS = ["task", "model", "series", "target"]
_FORECASTS = [*_LABELS, "origin", "time", "step", "actual", "forecast"]


def trials_frame(standings: Sequence[Standing]) -> pd.DataFrame:
    rows = []
    for standing in standings:
        for trial in standing.trials:
            own = (
                trial.number,
                trial.state,
                trial.score,
                trial.epochs,
                round(trial.seconds, 3),
                trial.reason,
            )
            row = dict(zip(_TRIALS, (standing.plan.on.task.name, standing.plan.name, *own), strict=True))
            rows.append(row | {f"param.{name}": value for name, value in trial.params.items()})
    frame = pd.DataFrame(rows, dtype=object) if rows else pd.DataFrame(columns=_TRIALS)
    for name in frame.columns[
        len(_TRIALS) :
    ]:  # whole numbers stay whole beside blanks; mixed kinds become text
        column = frame[name].convert_dtypes()
        frame[name] = (
            column.map(str, na_action="ignore").astype("string") if column.dtype == object else column
        )
    return frame.infer_objects()


def curves_frame(curves: Iterable[tuple[Standing, Sequence[tuple[int, float, float]]]]) -> pd.DataFrame:
    rows = [(s.plan.on.task.name, s.plan.name, *point) for s, curve in curves for point in curve]
    return pd.DataFrame(rows, columns=["task", "model", "epoch", "training_loss", "validation"])


def forecasts_frame(forecasts: Sequence[tuple[Task, Mapping[str, Forecast]]]) -> pd.DataFrame:
    """Every scored point of every ranked model. `scale` is MASE's denominator."""
    frames = []
    mixed = len({(task.panel.dated, task.panel.timezone) for task, _ in forecasts}) > 1
    all_dated = all(task.panel.dated for task, _ in forecasts)
    for task, by_model in forecasts:
        test, keep = task.test, ~np.isnan(task.test.actual)
        for name, forecast in by_model.items():
            frame = forecast_frame(task.panel, test.series, test.time, keep, forecast, task.quantiles)
            same = np.zeros(len(frame), np.int8)
            frame["task"], frame["model"] = (pd.Categorical.from_codes(same, [x]) for x in (task.name, name))
            points = test.points(forecast)
            frame["actual"], frame["scale"] = points.actual, points.scale
            for column in ("origin", "time") if mixed else ():  # a Parquet column has one type: UTC, or text
                frame[column] = frame[column].to_numpy("M8[us]") if all_dated else frame[column].astype(str)
            frames.append(frame)
    if not frames:
        return pd.DataFrame(columns=_FORECASTS)
    for label in _LABELS:
        categories = list(dict.fromkeys(name for frame in frames for name in frame[label].cat.categories))
        for frame in frames:
            frame[label] = frame[label].cat.set_categories(categories)
    whole = pd.concat(frames, ignore_index=True)
    return whole[[*_FORECASTS, *(name for name in whole.columns if name not in _FORECASTS)]]
