"""From a task's keys to its panel and its split."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from forecast_harness.contracts.panel import Panel
from forecast_harness.contracts.task import Task
from forecast_harness.errors import InputError, unknown
from forecast_harness.reading.datasets import dataset_options, layout_of, load_dataset
from forecast_harness.reading.layout import Layout
from forecast_harness.reading.read import Reading, read
from forecast_harness.registry.catalogue import Registry
from forecast_harness.suite.task_spec import Moment, TaskSpec

MAX_POINTS = 10_000_000  # series × origins × horizon × targets in one period

_SHARE = 0.2  # of the time span, for test and for validation
_LEAST_TRAINING = 5  # values
_ROLES = ("target", "time", "series", "past", "known", "static")


@dataclass(frozen=True, eq=False)
class Loaded:
    """A task, with every key that was left open filled in."""

    task: Task
    spec: TaskSpec
    layout: Layout
    notes: tuple[str, ...]


def read_source(
    spec: TaskSpec, registry: Registry, data_dir: Path | None, frame: Any = None, strict: bool = True
) -> tuple[Reading, TaskSpec, str]:
    """The task's data, its keys with the dataset's defaults, and the data's credit."""
    given = {key: getattr(spec, key) for key in spec.model_fields_set if key in Layout.model_fields}
    if spec.dataset is None:
        if frame is None and spec.file is None:
            raise InputError(f"The task '{spec.label}' has no data. Give it a `dataset` or a `file`.")
        return read(spec.file if frame is None else frame, Layout(**given), strict=strict), spec, ""
    if spec.file is not None:
        raise InputError(f"The task '{spec.label}' has both a `dataset` and a `file`. Keep one.")
    dataset = registry.dataset(spec.dataset).item
    for key in spec.options.keys() - set(dataset_options(dataset)):
        raise unknown(
            f"key of the task '{spec.label}':", key, [*dataset_options(dataset), *TaskSpec.model_fields]
        )
    table = load_dataset(dataset, spec.options, data_dir)
    own = layout_of(table).model_dump()
    reassigned = {name for role in _ROLES for name in given.get(role) or ()}
    for role in ("past", "known", "static"):  # a column that the suite gives a new role loses its old one
        own[role] = own[role] and tuple(name for name in own[role] if name not in reassigned)
    keys = ("validation_start", "test_start", "metric", "target_history")
    defaults = {key: getattr(table, key) for key in keys if getattr(spec, key) is None}
    reading = read(table.frame, Layout(**{**own, **given}), strict=strict)
    return reading, spec.model_copy(update=defaults), dataset.credit


def load_task(spec: TaskSpec, registry: Registry, data_dir: Path | None, frame: Any = None) -> Loaded:
    reading, filled, credit = read_source(spec, registry, data_dir, frame)
    task = split(reading.panel, filled, credit)
    notes = (*(() if spec.dataset else reading.notes), *remarks(task))
    decided = spec if spec.dataset else spec.model_copy(update=dict(reading.layout))
    return Loaded(task, decided, reading.layout, notes)


def split(panel: Panel, spec: TaskSpec, credit: str = "") -> Task:
    """Split the span that has targets, and refuse a split that leaves a period without any."""
    observed = np.flatnonzero(np.isfinite(panel.target).any(axis=(0, 2)))
    if not len(observed):
        raise InputError(f"The task '{spec.label}' has no target values. Name a numeric column as `target`.")
    first, end = int(observed[0]), int(observed[-1]) + 1
    share = max(1, round(_SHARE * (end - first)))
    test = end - share if spec.test_start is None else _position(panel, spec.test_start, "test_start")
    validation = test - min(share, max(1, round((test - first) / 4)))
    if spec.validation_start is not None:
        validation = _position(panel, spec.validation_start, "validation_start")
    span = f"its targets run from {panel.label(first)} to {panel.label(end - 1)}"
    if (spec.validation_start or spec.test_start) is not None and not first < validation < test < end:
        raise InputError(
            f"The task '{spec.label}' cannot be split there: {span}, and validation_start "
            f"({spec.validation_start or 'default'}) must come before test_start "
            f"({spec.test_start or 'default'}), both inside that span."
        )
    values = np.isfinite(panel.target[:, : max(validation, 0)]).sum(axis=(0, 1)).min()
    if values < _LEAST_TRAINING or validation - first <= spec.horizon:
        raise InputError(
            f"The task '{spec.label}' has too few rows: {span}, which leaves {values} values to train on for "
            f"a horizon of {spec.horizon}. Bring more data, shorten the horizon, or start validation later."
        )
    longest = max(test - validation, end - test)
    points = len(panel.series) * -(-longest // spec.stride) * spec.horizon * len(panel.target_names)
    if points > MAX_POINTS:
        raise InputError(
            f"The task '{spec.label}' would score {points:,} points in one period, over the limit of "
            f"{MAX_POINTS:,}. Set stride = {spec.stride * -(-points // MAX_POINTS) + 1} (--stride) or more."
        )
    task = Task(
        spec.label,
        panel,
        validation,
        test,
        end,
        horizon=spec.horizon,
        stride=spec.stride,
        metric=spec.metric or "rmse",
        target_history=spec.target_history is not False,
        quantiles=spec.quantiles,
        credit=credit,
    )
    for name, period, start in (("validation", task.validation, validation), ("test", task.test, test)):
        if not len(period.time):
            raise InputError(
                f"The task '{spec.label}' has no target value to score in its {name} period, which starts at "
                f"{panel.label(start)}. Set validation_start and test_start so that both periods have some."
            )
    return task


def _position(panel: Panel, moment: Moment, key: str) -> int:
    """The first step at or after a time."""
    try:
        if not panel.dated:
            return int(np.searchsorted(panel.times, int(str(moment))))
        stamp = pd.to_datetime(str(moment), format="ISO8601")
    except ValueError:
        wanted = "a date written as 2020-01-31" if panel.dated else "a whole number, as the time column is"
        raise InputError(f"{key} must be {wanted}, not '{moment}'.") from None
    if stamp.tzinfo and panel.timezone:
        return int(np.searchsorted(panel.times, stamp.to_datetime64()))
    return int(np.searchsorted(panel.clock(), stamp.tz_localize(None).to_datetime64()))


def remarks(task: Task) -> list[str]:
    """What the user should know about series that do not fill the split."""
    panel = task.panel
    trained = np.isfinite(panel.target[:, : task.test_start]).any(axis=(1, 2))
    tested = np.isin(np.arange(len(panel.series)), task.test.series)
    findings = {
        "no test values, so not scored": ~tested,
        "starts in the test period, so scored from its second value by models that never saw it": (
            tested & ~trained
        ),
    }
    for name, values in panel.static.items():
        blank = np.array([value is None or value != value for value in values])
        seen = {values[index] for index in np.flatnonzero(trained)}
        unseen = np.array([isinstance(value, str) and value not in seen for value in values])
        findings[f"'{name}' is blank, so counted as unknown"] = blank
        findings[f"'{name}' was not seen in training, so counted as unknown"] = unseen
    remarks = []
    for finding, which in findings.items():
        if names := [panel.series[index] for index in np.flatnonzero(which)]:
            more = f" and {len(names) - 3} more" if len(names) > 3 else ""
            remarks.append(f"Series {', '.join(names[:3])}{more}: {finding}.")
    return remarks
