"""The recommended model against a plain ridge and a plain boosting, on series that no default was tuned on.

The series are public ones that ship with statsmodels and arch. Suite files given as arguments add theirs.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
from arch.data import core_cpi, sp500, vix
from statsmodels.datasets import co2, elec_equip, elnino

import forecast_harness as fh

# Keras and PyTorch train the same networks to the same numbers, so one back end stands for both.
MODELS = ["seasonal-naive", "ridge", "gradient-boosting", "lstm-torch", "gru-torch", "mlp-torch"]
MODELS += ["lstm-embedding-torch", "ensemble"]
PLAIN = ["plain-ridge", "plain-boosting"]


def series() -> Iterator[tuple[str, pd.DataFrame, dict[str, Any]]]:
    sea = elnino.load_pandas().data.drop(columns="YEAR").to_numpy().ravel()
    months = pd.date_range("1950-01-01", periods=len(sea), freq="MS")
    yield "Mauna Loa CO2, weekly", co2.load_pandas().data, {"target": "co2", "horizon": 4}
    yield (
        "El Niño sea temperature, monthly",
        pd.DataFrame({"sea": sea}, months),
        {"target": "sea", "horizon": 3},
    )
    yield (
        "Electrical equipment orders, monthly",
        elec_equip.load_pandas().data.set_axis(["y"], axis=1),
        {"target": "y"},
    )
    yield "US core prices, monthly", core_cpi.load(), {"target": "CPILFESL"}
    yield "VIX, business days", vix.load(), {"target": "vix"}
    yield "S&P 500 volume, business days", sp500.load(), {"target": "Volume"}


def compare(source: Any, settings: dict[str, Any]) -> pd.DataFrame:
    """Two runs, so that the plain models cannot join the ensemble."""
    with TemporaryDirectory() as folder:
        shared = {"results": folder, "progress": False, "quantiles": [0.1, 0.9], **settings}
        ours = fh.run(source, models=MODELS, **shared).leaderboard.query("recommended").set_index("task")
        plain = fh.run(source, models=PLAIN, plugins=[Path(__file__).with_name("plain.py")], **shared)
    scores = plain.leaderboard.pivot(index="task", columns="model", values="rmse")
    table = ours[["model", "rmse", "coverage"]].join(scores[PLAIN])
    return table.assign(change=table["rmse"] / table[PLAIN].min(axis=1) - 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", type=Path)
    tables = [compare(frame, settings).set_axis([name]) for name, frame, settings in series()]
    table = pd.concat([*tables, *(compare(suite, {}) for suite in parser.parse_args().suites)])
    print(table.to_string(float_format="{:.4g}".format))
    print(
        f"Against the better plain one: {table['change'].mean():+.1%}, at worst {table['change'].max():+.1%}"
    )


if __name__ == "__main__":
    main()
