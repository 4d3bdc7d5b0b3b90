"""Daily discharge of the Juniata River, from the MOPEX files of its outlet and two upstream gauges."""

from __future__ import annotations

from datetime import date
from typing import TYPE_CHECKING

import numpy as np

from forecast_harness import Dataset, Fetch, Table

if TYPE_CHECKING:
    import pandas as pd

_URL = (
    "https://raw.githubusercontent.com/feng-ecohydro/MOPEX/"
    "5f1fbb6a4fa7b120be36d366c1b1b7781f95d51e/Us_438_Daily/"
)
_OUTLET = "01567000"
_GAUGES = {  # catchment area in square miles, and the file's hash
    _OUTLET: (3354, "145cf844e266166b0ba833bbb7425991a2c60c251dddc3c678d4c22a98ac7ccb"),
    "01556000": (291, "790abcd5adf8d6ea65521fbf8a5066928141a134fb75d0d5ebf43c71989c8176"),
    "01559000": (816, "4eb6aba155077a6c0d280f08af9d5dd9cf82c1b4bf50cdea8cf3b9f0e0df77db"),
}
_READINGS = ("precipitation", "evaporation", "discharge", "tmax", "tmin")
_RECORD = np.dtype([("year", "S4"), ("month", "S2"), ("day", "S2"), *((name, "S10") for name in _READINGS)])
_KM2_PER_MI2 = 2.589988


def _gauge(fetch: Fetch, number: str) -> pd.DataFrame:
    """One gauge's readings by date, with discharge in m³/s."""
    import pandas as pd

    area, sha256 = _GAUGES[number]
    lines = fetch(f"{number}.dly", f"{_URL}{number}.dly", sha256).read_bytes().splitlines()
    records = np.array(lines, dtype=f"S{_RECORD.itemsize}").view(_RECORD)
    dates = pd.to_datetime({name: records[name].astype(int) for name in ("year", "month", "day")})
    frame = pd.DataFrame({name: records[name].astype(float) for name in _READINGS}, index=dates)
    frame = frame.mask(frame == -99).loc["1972-10-01":"2002-09-30"]
    return frame.assign(discharge=frame["discharge"] * area * _KM2_PER_MI2 / 86.4)  # from mm a day


def load(fetch: Fetch) -> Table:
    upstream = {f"upstream_{n}": _gauge(fetch, n)["discharge"] for n in _GAUGES if n != _OUTLET}
    return Table(
        _gauge(fetch, _OUTLET).drop(columns="evaporation").assign(**upstream).reset_index(names="date"),
        target="discharge",
        time="date",
        past=["precipitation", "tmax", "tmin", *upstream],
        units={"precipitation": "mm", "tmax": "°C", "tmin": "°C"}
        | dict.fromkeys(["discharge", *upstream], "m³/s"),
        validation_start=date(1992, 10, 1),
        test_start=date(1997, 10, 1),
        metric="rmse",
    )


DATASET = Dataset(
    "river-discharge",
    load,
    description="Daily discharge of the Juniata River, Pennsylvania, 1972-2002, with weather and two gauges",
    credit="Schaake, Cong and Duan, U.S. MOPEX Data Set (NOAA, 2006); discharge from USGS.",
)
