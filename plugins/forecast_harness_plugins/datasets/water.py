"""Daily water extraction for Monterrey, Mexico."""

from datetime import date

from forecast_harness import Dataset, Fetch, Table

_FILE = "daily-water-demand-wrangled-data.csv"
_URL = (
    "https://raw.githubusercontent.com/ricardo-pc/DigitalWater/"
    f"e4d216b8454790718176cae5591befd90bdb9943/notebooks/daily-water-demand/{_FILE}"
)
_SHA256 = "007f1e9e0e717688c8a755a7be2b7a0005dcf5e4433734ee512add7672a9bdb6"
_KNOWN = ("Weekday", "Weekend", "Festive", "year", "day_of_month", "day_of_week", "month")


def load(fetch: Fetch) -> Table:
    import pandas as pd

    frame = pd.read_csv(fetch(_FILE, _URL, _SHA256), parse_dates=["date"])
    return Table(
        frame,
        target="Q",
        time="date",
        past=[name for name in frame if name not in ("date", "Q", *_KNOWN)],
        known=_KNOWN,
        units={"Q": "L/s"},
        validation_start=date(2017, 1, 1),
        test_start=date(2018, 1, 1),
        metric="rmse",
    )


DATASET = Dataset(
    "water-demand",
    load,
    description="Daily water extraction for Monterrey, Mexico, 2013-2018, with weather and holidays",
    credit="Ricardo Pérez Castillo's Digital Water project (MIT); data from Agua y Drenaje de Monterrey.",
)
