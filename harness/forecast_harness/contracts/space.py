"""Search spaces as plain data. Each parameter has a default, which the first trial uses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias


def _check_range(low: float, high: float, default: float, log: bool) -> None:
    if not low <= default <= high or (log and low <= 0):
        raise ValueError(
            f"a range needs low <= default <= high, and low > 0 with log; got {low, default, high}"
        )


@dataclass(frozen=True)
class Int:
    """A whole number from `low` to `high`, both included."""

    low: int
    high: int
    default: int
    log: bool = False

    def __post_init__(self) -> None:
        _check_range(self.low, self.high, self.default, self.log)


@dataclass(frozen=True)
class Float:
    """A real number from `low` to `high`."""

    low: float
    high: float
    default: float
    log: bool = False

    def __post_init__(self) -> None:
        _check_range(self.low, self.high, self.default, self.log)


@dataclass(frozen=True)
class Choice:
    """One of a few numbers, words or lists. The default is the first, unless given."""

    values: Sequence[Any]
    default: Any = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "values", tuple(self.values))
        if self.default is None:
            object.__setattr__(self, "default", self.values[0])
        if self.default not in self.values or len(set(map(repr, self.values))) < len(self.values):
            raise ValueError(f"a choice needs distinct values with its default among them; got {self}")


@dataclass(frozen=True)
class Fixed:
    """A setting that is not searched unless a suite says so. `allowed` lists what a suite may set."""

    default: Any
    allowed: Sequence[Any] = ()


@dataclass(frozen=True)
class Lags:
    """Steps of history. The task sets the range, from its step and length, alike for every model."""


Parameter: TypeAlias = Int | Float | Choice | Fixed
Space: TypeAlias = Mapping[str, Parameter | Lags]
Params: TypeAlias = Mapping[str, Any]
