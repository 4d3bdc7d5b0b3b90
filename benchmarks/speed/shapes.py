"""Time and peak memory of each command, on small data and on large data of many shapes."""

import argparse
import sys
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import tomli_w
from timing import measure

HARNESS = [sys.executable, "-m", "forecast_harness"]
SUITE = {
    "models": ["ridge", "gradient-boosting", "lstm-torch", "mlp-keras", "ensemble"],
    "repeats": 1,
    "search": {"trials": 2, "max_epochs": 4},
}
COMMANDS = {
    "data": ["data", "shape.toml"],
    "run": ["run", "shape.toml"],
    "run again": ["run", "shape.toml"],
    "leaderboard": ["leaderboard"],
    "report": ["report"],
    "predict": ["predict"],
}


@dataclass(frozen=True)
class Shape:
    series: int = 1
    steps: int = 3650
    covariates: int = 3
    step: str = "D"
    horizon: int = 1
    suite: dict[str, Any] = field(default_factory=dict)


SHAPES = {
    "3 years, daily": Shape(steps=1095),
    "5 years, hourly, horizon 48": Shape(steps=43_800, step="h", horizon=48),
    "30 years, 365 lags": Shape(steps=10_950, suite={"space": {"lags": 365}}),
    "200 covariates": Shape(covariates=200),
    "100 series × 3,650 days": Shape(series=100, covariates=9),
    "1,000 series × 3,650 days": Shape(series=1000, covariates=9),
    "5,000 trials": Shape(steps=365, suite={"models": ["ridge"], "search": {"trials": 5000}}),
}


def write(shape: Shape, folder: Path) -> None:
    """A cycle, a slow drift, and yesterday's first covariate."""
    random = np.random.default_rng(0)
    size = (shape.series, shape.steps)
    inputs = random.normal(size=(shape.covariates, *size)).astype(np.float32)
    cycle = 3 * np.sin(2 * np.pi * np.arange(shape.steps) / (24 if shape.step == "h" else 7))
    level = 50 + cycle + 0.1 * random.normal(size=size).cumsum(axis=1) + np.roll(inputs[0], 1, axis=1)
    times = pd.date_range("1990-01-01", periods=shape.steps, freq=shape.step)
    keys = pd.MultiIndex.from_product([[f"s{i}" for i in range(shape.series)], times], names=["site", "time"])
    columns = {"level": level + random.normal(size=size)} | {
        f"x{i}": values for i, values in enumerate(inputs)
    }
    frame = pd.DataFrame({name: values.ravel() for name, values in columns.items()}, keys)
    frame.reset_index().to_parquet(folder / "shape.parquet")
    task = {"file": "shape.parquet", "target": "level", "horizon": shape.horizon, "quantiles": [0.1, 0.9]}
    (folder / "shape.toml").write_text(tomli_w.dumps({**SUITE, **shape.suite, "task": [task]}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", type=int, help="positions in the table, from 0; default: all")
    chosen = parser.parse_args().shapes or range(len(SHAPES))
    print("| Shape | " + " | ".join(f"`{name}`" for name in COMMANDS) + " |\n|---|" + "--:|" * len(COMMANDS))
    for name, shape in (list(SHAPES.items())[position] for position in chosen):
        with TemporaryDirectory() as folder:
            write(shape, Path(folder))
            costs = [measure([[*HARNESS, *arguments]], Path(folder)) for arguments in COMMANDS.values()]
        cells = (f"{cost.seconds:.1f} s, {cost.peak_bytes / 1e9:.1f} GB" for cost in costs)
        print(f"| {name} | " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()
