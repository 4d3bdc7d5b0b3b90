"""A newer file, read for a forecast, matches the panel that the models were trained on."""

import numpy as np
import pandas as pd
import pytest

from forecast_harness import InputError
from forecast_harness.reading.read import read

DAYS = pd.date_range("2021-01-01", periods=30)
FIRST = [
    "Report",
    "date;gauge;basin;flow;rain;sky",
    *(
        f"{day:%d/%m/%Y};{gauge};{basin};{day.day},5;{day.day % 4};{'fog' if day.day % 2 else 'sun'}"
        for gauge, basin in (("007", "north"), ("012", "south"))
        for day in DAYS
    ),
]


@pytest.fixture
def newer(reading, saved):
    def run(content, first=FIRST, **keys):
        earlier = reading(first, **keys)
        return read(saved(content, "newer.csv"), earlier.layout, like=earlier.panel).panel

    return run


def test_columns_series_and_labels_line_up_whatever_the_spelling(newer):
    rows = ["Sky,RAIN,flow,gauge,date", "hail,,2.5,12,2021-02-01", "sun,,1.5,7,2021-02-01"]
    panel = newer(rows, header_line=2, delimiter=";")
    assert (panel.series, panel.past_names, panel.step) == (("007", "012"), ("rain", "sky"), "D")
    assert panel.target.ravel().tolist() == [1.5, 2.5]
    assert panel.categories == {"sky": ("fog", "sun", "hail")}
    np.testing.assert_array_equal(panel.past[:, 0], [[np.nan, 1], [np.nan, 2]])
    assert panel.static == {"basin": ("north", "south")}


@pytest.mark.parametrize("dates", [["01/02/2021"], ["01/02/2021", "02/02/2021"], ["2/1/2021", "2/2/2021"]])
def test_a_short_files_dates_follow_the_first_file_and_its_step(newer, dates):
    panel = newer(["date,gauge,rain,sky", *(f"{date},007,1,sun" for date in dates)])
    assert list(panel.index()) == list(pd.date_range("2021-02-01", periods=len(dates)))
    assert np.isnan(panel.target).all()


def test_a_mistyped_year_does_not_become_the_origin(newer):
    with pytest.raises(InputError, match="line 8: 2201-01-07 lies"):
        newer(["date,gauge,rain,sky", *(f"{day:%F},007,1,sun" for day in DAYS[:6]), "2201-01-07,007,1,sun"])


def test_a_decimal_comma_in_the_first_file_does_not_make_thousands_of_a_fraction(newer):
    assert newer(["date,gauge,flow,rain,sky", "2021-02-01,007,1.234,1,sun"]).target.item() == 1.234


def test_an_absent_covariate_is_named(newer):
    with pytest.raises(InputError, match="lacks the covariates 'rain'"):
        newer(["date,gauge,flow,sky", "2021-02-01,007,1,sun"])


def test_one_coded_value_is_caught_by_the_earlier_range(newer):
    with pytest.raises(InputError, match="--missing=999"):
        newer(["date,gauge,flow,rain,sky", "2021-02-01,007,999,1,sun"])


def test_times_are_put_in_the_earlier_zone(newer):
    first = pd.DataFrame(
        {"time": pd.date_range("2021-01-01", periods=9, freq="h", tz="Europe/Berlin"), "flow": 1}
    )
    for cell in ("2021-07-01T10:00Z", "2021-07-01 12:00"):
        assert str(newer(["time,flow", f"{cell},2"], first).index()[0]) == "2021-07-01 12:00:00+02:00"


def test_on_an_integer_axis_rows_of_inputs_need_no_time(newer):
    first = pd.DataFrame({"t": range(10), "x": np.arange(10) / 7, "flow": np.arange(10) / 3})
    panel = newer(["x", "0.25", "0.5"], first, known="x")
    assert (panel.times.tolist(), panel.known.ravel().tolist()) == ([10, 11], [0.25, 0.5])
