"""The dataset contract: a function that returns a table and says what its columns are for."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    import pandas as pd


class Fetch(Protocol):
    """Finds a file in the data folder or the cache, or else downloads it."""

    def __call__(self, name: str, url: str, sha256: str | None = None) -> Path: ...


@dataclass(frozen=True, eq=False)
class Table:
    """A row for each series and time, with gaps as NaN, and the task keys that a suite may override."""

    frame: pd.DataFrame
    target: str | Sequence[str]
    time: str | Sequence[str] | None = None
    series: str | None = None
    past: Sequence[str] | None = None  # None: every column that has no other role
    known: Sequence[str] = ()
    static: Sequence[str] = ()
    latitude: str | None = None
    longitude: str | None = None
    units: Mapping[str, str] = field(default_factory=dict)
    validation_start: date | str | int | None = None
    test_start: date | str | int | None = None
    metric: str | None = None
    target_history: bool = True


@dataclass(frozen=True)
class Dataset:
    """`load(fetch, **options)` returns a `Table`. Its keyword arguments are the dataset's options."""

    name: str
    load: Callable[..., Table]
    description: str = ""
    credit: str = ""
