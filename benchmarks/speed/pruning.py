"""What pruning and early stopping save, and what they cost in validation score, on the three datasets."""

import argparse
import time
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

import forecast_harness as fh


def search(models: list[str], **settings: Any) -> tuple[float, pd.Series]:
    """Seconds from start to end, and the best validation score of each task and model."""
    with TemporaryDirectory() as folder:
        start = time.perf_counter()
        results = fh.run("environmental", results=folder, models=models, progress=False, **settings)
        board = results.leaderboard.query("model != 'naive'")
        return time.perf_counter() - start, board.set_index(["task", "model"])["validation"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=["lstm-torch", "mlp-torch"])
    models = parser.parse_args().models
    quick, pruned = search(models)
    slow, full = search(models, prune=False, patience=0)
    change = (pruned / full - 1).rename("change")
    print(pd.concat([pruned.rename("default"), full.rename("without"), change], axis=1).to_string())
    print(f"{quick:.0f} s against {slow:.0f} s ({quick / slow:.0%}); validation error {change.mean():+.2%}")


if __name__ == "__main__":
    main()
