"""Seattle's daily weather, shipped in the package so that a first run needs no network."""

from datetime import date
from pathlib import Path

from forecast_harness import Dataset, Fetch, Table


def load(fetch: Fetch) -> Table:
    import pandas as pd

    path = Path(__file__).with_name("seattle-weather.csv")
    return Table(
        pd.read_csv(path, parse_dates=["date"], date_format="%Y/%m/%d"),
        target="temp_max",
        time="date",
        past=["temp_min", "precipitation", "wind"],
        units={"temp_max": "°C", "temp_min": "°C", "precipitation": "mm", "wind": "m/s"},
        validation_start=date(2014, 1, 1),
        test_start=date(2015, 1, 1),
        metric="rmse",
    )


DATASET = Dataset(
    "seattle-weather",
    load,
    description="Daily maximum temperature in Seattle, 2012-2015; needs no download",
    credit="NOAA data in the public domain, by way of the Vega project (vega_datasets 0.9.0).",
)
