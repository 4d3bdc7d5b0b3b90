"""Daily air quality at US monitoring sites: the dataset's options, files and roles."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import Any

from forecast_harness import Dataset, Fetch, InputError, Table

PARAMETERS = {  # the part of EPA's file name, and our name for its column
    "44201": "ozone",
    "42401": "so2",
    "42101": "co",
    "42602": "no2",
    "88101": "pm25_frm",
    "88502": "pm25",
    "81102": "pm10",
    "WIND": "wind",
    "TEMP": "temperature",
    "PRESS": "pressure",
    "RH_DP": "humidity",
}
_YEARS = (2021, 2022, 2023)
_COUNTY = "aqi_by_county"
_MIRRORS = {
    "88502": "edrubin/aqs-update/ac5b60217b20cd06f496a6506cda3fc33397fae2/data/raw/daily-88502",
    _COUNTY: "kdeshone/Capstone-Project/4ad73f149c7c0634822829fadea4429fac6de361/data/raw",
}
_SHA256 = {
    ("88502", 2021): "301f56bf1a54a55b6644973b5a3ee81cc95682d7623cac85775cf86c08982ec7",
    ("88502", 2022): "35560f8e253ab9ab3ad1d633bea02db99d6c3451634cbef8611d5533e693d439",
    ("88502", 2023): "19c7e807b402bdec39e6baa55fc39a82423b57c8b058ce2e3e2f67b079fdae3e",
    (_COUNTY, 2021): "b3c395bede77a6badc92fdc1d0090a21e3a55f9207f2f09b220f19b154aa6184",
    (_COUNTY, 2022): "e46d4f03764fd2fa89c788c254b137a5edbbcbf7c5f8f1658091ec0ced55361b",
    (_COUNTY, 2023): "58f252a0692c210e7db736b58565dde018d76f2c4f8bf092972fe290e9bcd3be",
}
_STATIC = ("state", "county", "city")
_NOT_COVARIATES = ("site", "date", "latitude", "longitude", *_STATIC)


def load(
    fetch: Fetch,
    years: int | Sequence[int] | None = None,
    parameters: str | int | Sequence[str | int] | None = None,
    states: str | int | Sequence[str | int] | None = None,
    coverage: float | None = None,
) -> Table:
    """The pinned PM2.5 panel; or, given years, parameters or states, a merge of EPA's current files."""
    from forecast_harness_plugins.datasets import aqs

    pinned = years is None and parameters is None and states is None
    chosen_years = sorted({_year(year) for year in _listed("years", years, _YEARS)})
    codes = dict.fromkeys(_code(name) for name in _listed("parameters", parameters, ["88502"]))
    if coverage is None:
        coverage = 0.98 if pinned else 0.0
    if not isinstance(coverage, int | float) or not 0 <= coverage <= 1:
        raise InputError(f"coverage is {coverage!r}. Give a share of the days from 0 to 1, such as 0.9.")

    def files(code: str) -> tuple[Path, ...]:
        return tuple(_file(fetch, code, year, pinned) for year in chosen_years)

    frame, units = aqs.merged(
        aqs.Request(
            readings={PARAMETERS[code]: files(code) for code in codes},
            counties=files(_COUNTY),
            states=tuple(_listed("states", states, [])),
            days=round(coverage * sum(date(year, 12, 31).timetuple().tm_yday for year in chosen_years), 6),
            rated_only=pinned,
        )
    )
    if pinned:
        frame = frame.rename(columns={"pm25_aqi": "aqi"})
    target = "aqi" if pinned else "county_aqi"
    readings = [name for name in frame if name not in _NOT_COVARIATES and not name.endswith("aqi")]
    return Table(
        frame,
        target=target,
        time="date",
        series="site",
        past=[*readings, "county_aqi"] if pinned else readings,
        static=_STATIC,
        latitude="latitude",
        longitude="longitude",
        units=units | {target: "AQI"},
        validation_start=date(2022, 7, 1) if tuple(chosen_years) == _YEARS else None,
        test_start=date(2023, 1, 1) if tuple(chosen_years) == _YEARS else None,
        metric="mae",
    )


def _listed(option: str, value: Any, default: Sequence[Any]) -> list[str]:
    if value is None:
        return [str(item) for item in default]
    items = value if isinstance(value, list | tuple | range) else [value]
    if not items:
        raise InputError(f"The air-quality option '{option}' is empty. List at least one, or remove it.")
    return [str(item).strip() for item in items]


def _year(text: str) -> int:
    if not text.isdecimal() or not 1980 <= int(text) <= 2100:
        raise InputError(f"EPA has no daily file for the year '{text}'. Give years from 1980, such as 2022.")
    return int(text)


def _code(name: str) -> str:
    for code, column in PARAMETERS.items():
        if name.casefold().replace(".", "") in (code.casefold(), column):
            return code
    choices = ", ".join(f"{code} ({column})" for code, column in PARAMETERS.items())
    raise InputError(f"Unknown air-quality parameter '{name}'. Choose from: {choices}.")


def _file(fetch: Fetch, code: str, year: int, pinned: bool) -> Path:
    name = f"daily_{code}_{year}.zip"
    if pinned:
        return fetch(name, f"https://raw.githubusercontent.com/{_MIRRORS[code]}/{name}", _SHA256[code, year])
    return fetch(name, f"https://aqs.epa.gov/aqsweb/airdata/{name}")


DATASET = Dataset(
    "air-quality",
    load,
    description="Daily PM2.5 air quality index at 75 US sites, 2021-2023; other pollutants by option",
    credit="US EPA, Air Quality System Data Mart.",
)
