"""The task keys that say how to read a table."""

from typing import Annotated, Any, TypeAlias

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float) else value


Names: TypeAlias = Annotated[tuple[str, ...], BeforeValidator(_listed)]


class Layout(BaseModel):
    """A key left at None is worked out from the table. Each description is also the help of its flag."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    target: Names = Field((), description="The column to forecast, or several.")
    time: Names | None = Field(None, description="The time column, or several that together give the time.")
    series: Names | None = Field(None, description="The column that tells series apart, or several.")
    past: Names | None = Field(None, description="Covariates usable up to the origin; default: all others.")
    known: Names = Field((), description="Covariates known in advance, usable through the horizon.")
    static: Names = Field((), description="Columns with one value for each series.")
    missing: Annotated[tuple[float | str, ...], BeforeValidator(_listed)] = Field(
        (), description="Values that stand for a missing reading, such as -999."
    )
    latitude: str | None = Field(None, description="The column of latitudes, for the map.")
    longitude: str | None = Field(None, description="The column of longitudes, for the map.")
    units: dict[str, str] = Field({}, description="Units by column, for the report's axes.")
