"""Kills a run at random moments, and checks that it ends as an undisturbed one does."""

import argparse
import random
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import psutil

MODELS = "seasonal-naive,ridge,lstm-torch,mlp-torch,ensemble"
COMMAND = [
    sys.executable,
    "-m",
    "forecast_harness",
    "run",
    "quickstart",
    "--models",
    MODELS,
    "--trials",
    "12",
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    generator = random.Random(options.seed)
    with TemporaryDirectory() as scratch:
        start = time.monotonic()
        attempt(Path(scratch) / "undisturbed")
        longest, expected = time.monotonic() - start, tables(Path(scratch) / "undisturbed")
        kills = rounds = 0
        while kills < options.kills:
            results, finished = Path(scratch) / str(rounds), set[str]()
            while kills < options.kills:
                how, delay = (
                    generator.choice([signal.SIGKILL, signal.SIGINT]),
                    generator.uniform(0.3, longest),
                )
                if attempt(results, how, delay):
                    break
                kills += 1
                finished |= runs(results, "FINISHED", "trial")
                print(f"{kills}: {how.name} after {delay:.1f} s, {len(finished)} trials kept", flush=True)
            attempt(results)
            for table, wanted in zip(tables(results), expected, strict=True):
                pd.testing.assert_frame_equal(table, wanted, check_exact=True)
            assert finished <= runs(results, "FINISHED", "trial"), "a finished trial was lost"
            assert len(runs(results, "%", "trial")) == len(expected[0]), "a trial was repeated"
            assert len(runs(results, "%", "model")) == len(expected[1]), "a study has two parent runs"
            assert not runs(results, "RUNNING", "%"), "a run stayed RUNNING"
            rounds += 1
    print(f"{kills} kills over {rounds} runs: each ended with the trials and scores of an undisturbed one.")


def attempt(results: Path, how: signal.Signals = signal.SIGKILL, delay: float | None = None) -> bool:
    """Whether the run finished before it could be killed."""
    command = [*COMMAND, "--results", str(results)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        try:
            said = process.communicate(timeout=delay)[1]
        except subprocess.TimeoutExpired:
            workers = psutil.Process(process.pid).children(recursive=True)
            process.send_signal(how)
            said = process.communicate()[1]
            _, alive = psutil.wait_procs(workers, timeout=5)
            assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in alive), "a worker lived on"
    assert process.returncode in (0, 130, -how), said
    return process.returncode == 0


def tables(results: Path) -> list[pd.DataFrame]:
    frames = (pd.read_csv(results / "quickstart" / f"{name}.csv") for name in ("trials", "leaderboard"))
    return [frame.drop(columns=["seconds", "run_id", "model_uri"], errors="ignore") for frame in frames]


def runs(results: Path, status: str, kind: str) -> set[str]:
    if not (results / "mlflow.db").exists():
        return set()
    query = (
        "SELECT run_uuid FROM runs JOIN tags USING (run_uuid) "
        "WHERE lifecycle_stage = 'active' AND status LIKE ? AND key = 'kind' AND value LIKE ?"
    )
    with closing(sqlite3.connect(results / "mlflow.db")) as database:
        return {row[0] for row in database.execute(query, (status, kind))}


if __name__ == "__main__":
    main()
