"""Files as agencies publish them give their known figures, from the target's name alone."""

import numpy as np
import pandas as pd
import pytest

GAS = "Henry Hub Natural Gas Spot Price (Dollars per Million Btu)"
FILES = [
    ("usgs-03335000.txt", "51605_00060_00003", "1954-06-01", "2020-03-15", "D", 1, 23_967, 821.680),
    ("AirQualityUCI.csv", "CO(GT)", "2004-03-10 18:00", "2005-04-04 14:00", "h", 1, 7_674, 2.153),
    ("en_climate_daily_*.csv", "Max Temp (°C)", "2020-01-01", "2020-12-31", "D", 1, 360, 14.161),
    ("dwd-00011.txt", "FM", "2020-02-27", "2020-09-30", "D", 1, 217, 2.690),
    ("natural-gas-daily.xls", GAS, "1997-01-07", "2026-08-18", "B", 1, 7_436, 4.075),
    ("beijing-pm25.csv", "pm2.5", "2010-01-01", "2014-12-31 23:00", "h", 1, 41_757, 98.613),
    ("bike-hourly.csv", "cnt", "2011-01-01", "2012-12-31 23:00", "h", 1, 17_379, 189.463),
    ("two-cities.csv", "temp_max", "2012-01-01", "2015-12-31", "D", 2, 2_922, 16.769),
    ("daily_42101_2022.csv", "AQI", "2022-01-01", "2022-10-01", "D", 7, 1_696, 3.461),
]


@pytest.mark.parametrize("expected", FILES, ids=[file[0] for file in FILES])
def test_an_agencys_file_gives_its_figures(user_files, reading, refusal, expected):
    name, target, first, last, step, series, values, mean = expected
    (path,) = user_files.glob(name)
    keys = {}
    if name == "AirQualityUCI.csv":
        assert "`missing = [-200]` (`--missing=-200`)" in refusal(path, target=target)
        keys = {"missing": [-200]}
    panel = reading(path, target=target, **keys).panel
    assert (panel.index()[0], panel.index()[-1]) == (pd.Timestamp(first), pd.Timestamp(last))
    assert (panel.step, len(panel.series), np.isfinite(panel.target).sum()) == (step, series, values)
    assert np.nanmean(panel.target) == pytest.approx(mean, abs=5e-4)
