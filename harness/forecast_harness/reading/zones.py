"""Time zones: UTC offsets in cells, the zone that explains them, and the hours when clocks change."""

import re
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from forecast_harness.contracts.panel import Ints
from forecast_harness.errors import InputError, unknown
from forecast_harness.reading.cells import Cells, spread

_HOURS_AHEAD = {
    **{"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2},
    **{"EET": 2, "EEST": 3, "JST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13, "HST": -10},
    **{"AST": -4, "ADT": -3, "EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6},
    **{"PST": -8, "PDT": -7, "AKST": -9, "AKDT": -8},
}
ZONE = rf"(?:(?:UTC|GMT)?[-+]\d\d?(?::?\d\d)?|{'|'.join(_HOURS_AHEAD)})"
_CHANGING = (  # a zone for each widely used rule of summer time
    *(f"Europe/{city}" for city in ("London", "Berlin", "Helsinki")),
    *(f"America/{city}" for city in ("New_York", "Chicago", "Denver", "Los_Angeles", "Anchorage", "Halifax")),
    *(f"America/{city}" for city in ("St_Johns", "Mexico_City", "Santiago", "Sao_Paulo")),
    *("Australia/Sydney", "Australia/Adelaide", "Pacific/Auckland", "Asia/Jerusalem"),
)


def offsets(column: pd.Series) -> NDArray[Any]:
    """How far ahead of UTC each cell says that it is, as timedelta64; NaT if it does not say."""
    codes, distinct = pd.factorize(column)
    minutes = pd.Series([_minutes(str(cell)) for cell in distinct], dtype=float)
    return np.asarray(spread(minutes * 60e6, codes)).astype("m8[us]")


def _minutes(text: str) -> float:
    if match := re.fullmatch(r"(?:UTC|GMT)?([-+])(\d\d?):?(\d\d)?", text):
        return (int(match[2]) * 60 + int(match[3] or 0)) * (-1 if match[1] == "-" else 1)
    return _HOURS_AHEAD.get(text, np.nan) * 60


def check_zone(zone: str) -> None:
    try:
        pd.Timestamp(0, tz=zone)
    except (KeyError, ValueError, OSError) as error:
        from zoneinfo import available_timezones

        raise unknown("timezone", zone, sorted(available_timezones())) from error


def wall_clock(utc: NDArray[Any], zone: str) -> NDArray[Any]:
    return np.asarray(pd.DatetimeIndex(utc, tz="UTC").tz_convert(zone).tz_localize(None))


def instants(
    wall: NDArray[Any], zone: str, summer: Any = True, skipped: str = "shift_forward"
) -> NDArray[Any]:
    """Wall-clock times in UTC. `summer` says which of two is meant when the clocks go back."""
    ambiguous = np.broadcast_to(summer, wall.shape)
    local = pd.DatetimeIndex(wall).tz_localize(zone, ambiguous=ambiguous, nonexistent=skipped)
    return np.asarray(local.tz_convert(None))


def zone_of(wall: NDArray[Any], offset: NDArray[Any]) -> str:
    """A zone whose clocks show these times, or else the most common offset."""
    distinct, counts = np.unique(offset, return_counts=True)
    if len(distinct) > 1:
        utc = wall - offset
        for zone in _CHANGING:
            if all((wall_clock(utc[rows], zone) == wall[rows]).all() for rows in (slice(10), slice(None))):
                return zone
    minutes = int(distinct[counts.argmax()] / np.timedelta64(1, "m"))
    sign, (hours, rest) = "-" if minutes < 0 else "+", divmod(abs(minutes), 60)
    return f"UTC{sign}{hours:02}:{rest:02}" if minutes else "UTC"


def localize(cells: Cells, wall: NDArray[Any], series: Ints, zone: str) -> NDArray[Any]:
    """Local times in UTC. Of a series' two rows in the hour that repeats, the earlier is summer time."""
    summer = instants(wall, zone, True, "NaT")
    if (skipped := np.isnat(summer)).any():
        raise InputError(
            f"{cells.origin}, {cells.at(skipped.argmax())}: clocks in {zone} skipped "
            f"{pd.Timestamp(wall[skipped.argmax()])}. If the logger keeps standard time all year, "
            "remove the timezone or give its offset, such as UTC+01:00."
        )
    winter = instants(wall, zone, False)
    rows = np.flatnonzero(summer != winter)
    if np.sign(np.diff(wall).astype(np.int64)).sum() < 0:  # newest first
        rows = rows[::-1]
    second = rows[pd.DataFrame({"series": series[rows], "wall": wall[rows]}).duplicated()]
    summer = summer.copy()
    summer[second] = winter[second]
    return summer
