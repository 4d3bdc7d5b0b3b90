"""What every peer starts from: its half of the grid, and the data, standardised on the training period."""

import json
import sys
from pathlib import Path
from typing import Any

import pandas as pd

JOB: dict[str, Any] = json.loads(sys.argv[1])
GRID = {name: JOB[name] for name in ("units", "lags", "batch_size")}
VALIDATION, TEST = JOB["splits"]

_raw = pd.read_csv("data.csv", parse_dates=["date"], index_col=["river", "date"])
_train = _raw.groupby("river").head(VALIDATION)
FRAME = ((_raw - _train.mean()) / _train.std()).astype("float32").groupby("river").head(TEST)
SCALE = float(_train["flow"].std())  # from a standardised error back to the target's units


def hand_in(scores: list[float]) -> None:
    """Leave each configuration's best validation RMSE for the benchmark to read."""
    Path(f"{JOB['name']}.json").write_text(json.dumps(scores))
