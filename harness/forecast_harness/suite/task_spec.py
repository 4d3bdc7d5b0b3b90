"""The keys of one task. Each description is also the help of its flag."""

import re
from collections.abc import Mapping
from datetime import date, datetime
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict, Field, field_validator, model_validator

from forecast_harness.reading.layout import Layout, Names

Moment = int | datetime | date | str
Level = Annotated[float, Field(gt=0, lt=1)]


class TaskSpec(Layout):
    """A key left at None takes the dataset's value, or else the default."""

    model_config = ConfigDict(defer_build=True)  # --help only reads the fields

    name: str | None = Field(None, min_length=1)
    dataset: str | None = None
    options: dict[str, Any] = Field({}, description="An option of the dataset, such as years=[2021,2022].")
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

    @model_validator(mode="before")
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


def file_stem(file: Path) -> str:
    """gauges.csv and gauges.csv.gz are both "gauges"."""
    return re.sub(r"\.(csv|tsv|txt)$", "", file.stem, flags=re.IGNORECASE)
