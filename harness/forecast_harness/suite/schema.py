"""The keys of a suite file."""

import re
from collections.abc import Mapping
from datetime import date, datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator
from pydantic import model_validator as validator

from forecast_harness.errors import InputError, unknown
from forecast_harness.reading.layout import Layout, Names

Moment = int | datetime | date | str
Level = Annotated[float, Field(gt=0, lt=1)]

_RESERVED = ("artifacts", "mlflow.db")


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Search(_Strict):
    trials: int = Field(20, ge=1, le=100_000)
    sampler: Literal["tpe", "random", "grid"] = "tpe"
    prune: bool = True
    max_epochs: int = Field(40, ge=1, le=1_000_000)
    patience: int = Field(6, ge=0)
    epoch_windows: int = Field(8192, ge=0)
    timeout: float = Field(600, gt=0)  # seconds
    memory: float | None = Field(None, gt=0)  # GB
    window: int = Field(4, ge=1)  # trial k is proposed and pruned from the trials up to k - window


class Variant(_Strict):
    model: str
    space: dict[str, Any] = {}
    search: Search = Search()


class TaskSpec(Layout):
    """A key left at None takes the dataset's value, or else the default."""

    name: str | None = Field(None, min_length=1)
    dataset: str | None = None
    options: dict[str, Any] = {}
    file: Path | None = None
    models: Names | None = None
    horizon: int = Field(1, ge=1, le=10_000, description="Steps to forecast ahead.")
    stride: int = Field(1, ge=1, description="Steps between origins.")
    metric: str | None = Field(None, description="The metric that is searched and ranked; default rmse.")
    target_history: bool | None = Field(None, description="Whether forecasts may see the target's past.")
    quantiles: Annotated[tuple[Level, ...], BeforeValidator(lambda v: [v] if isinstance(v, float) else v)] = (
        Field((), max_length=99, description="Quantiles to forecast, such as 0.1,0.5,0.9.")
    )
    validation_start: Moment | None = Field(None, description="The first time of the validation period.")
    test_start: Moment | None = Field(None, description="The first time of the test period.")

    @validator(mode="before")
    @classmethod
    def _gather_options(cls, keys: Any) -> Any:
        """A dataset's options stand beside the task's own keys."""
        if not isinstance(keys, Mapping) or not keys.get("dataset"):
            return keys
        own = {key: value for key, value in keys.items() if key in cls.model_fields}
        others = {key: value for key, value in keys.items() if key not in own}
        return {**own, "options": {**own.get("options", {}), **others}} if others else own

    @field_validator("quantiles")
    @classmethod
    def _ascending(cls, levels: tuple[float, ...]) -> tuple[float, ...]:
        return tuple(sorted(set(levels)))

    @property
    def label(self) -> str:
        return self.name or self.dataset or (file_stem(self.file) if self.file else "data")


class Suite(_Strict):
    name: str
    models: Names | None = None
    metrics: Names = ("rmse", "mae")
    plugins: Annotated[tuple[Path, ...], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)] = ()
    seed: int = Field(0, ge=0, lt=2**31)
    repeats: int = Field(3, ge=1, le=100)
    threads: int = Field(1, ge=1, le=1024)
    audit: bool = True
    search: Search = Search()
    space: dict[str, Any] = {}
    variant: dict[str, Variant] = {}
    task: tuple[TaskSpec, ...] = ()

    @field_validator("name")
    @classmethod
    def _folder_name(cls, name: str) -> str:
        if not re.fullmatch(r"[^./\\\x00-\x1f][^/\\\x00-\x1f]{0,99}", name) or name.lower() in _RESERVED:
            raise ValueError(
                "it names a folder of results, so use up to 100 characters, no slash, no leading dot, and "
                f"neither of {' and '.join(_RESERVED)}; set another `name` (--name)"
            )
        return name

    @validator(mode="after")
    def _distinct_tasks(self) -> Self:
        if not self.task:
            raise ValueError("there is no task; add a [[task]] with a `dataset`, or a `file` and a `target`")
        labels = [task.label for task in self.task]
        for label in labels:
            if labels.count(label) > 1:
                raise ValueError(f"two tasks are called '{label}'; give each its own `name`")
        return self


def file_stem(file: Path) -> str:
    """gauges.csv and gauges.csv.gz are both "gauges"."""
    return re.sub(r"\.(csv|tsv|txt)$", "", file.stem, flags=re.IGNORECASE)


def validated(keys: Mapping[str, Any], origin: str) -> Suite:
    """The suite, or one message about the first thing wrong with it."""
    try:
        return Suite.model_validate(keys)
    except ValidationError as failure:
        errors = failure.errors()
        error = next((e for e in errors if e["type"] == "extra_forbidden"), errors[0])
    path = error["loc"]
    if error["type"] == "extra_forbidden":
        section = path[-2] if len(path) > 1 else ""
        holder: type[BaseModel] = Suite if not section else Search if section == "search" else Variant
        holder = TaskSpec if path[0] == "task" and section != "" else holder
        raise InputError(f"{_place(origin, path[:-1])}: {_unknown_key(str(path[-1]), holder)}")
    message = error["msg"].removeprefix("Value error, ").replace("tuple", "list")
    given = f" (it is {error['input']!r})" if path and error["type"] != "missing" else ""
    if path == ("task",):
        message, given = "write each task under [[task]], with two brackets", ""
    raise InputError(f"{_place(origin, path)}: {message}{given}.")


def _unknown_key(key: str, holder: type[BaseModel]) -> str:
    homes = {"at the top, above any [table]": Suite, "under [search]": Search, "under [[task]]": TaskSpec}
    for where, home in homes.items():
        if key in home.model_fields:
            return f"The key '{key}' belongs {where}."
    return str(unknown("key", key, holder.model_fields))


def _place(origin: str, path: tuple[int | str, ...]) -> str:
    words = "".join(f" {part + 1}" if isinstance(part, int) else f", {part}" for part in path)
    return f"{origin}{words}"
