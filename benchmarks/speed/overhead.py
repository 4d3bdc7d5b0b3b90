"""What the harness itself costs a trial, how two workers scale, and how fast one driver feeds a cluster."""

import time
from tempfile import TemporaryDirectory
from typing import Any

from distributed import Client, LocalCluster

import forecast_harness as fh

TASK = {"name": "overhead", "task": [{"dataset": "seattle-weather"}]}
SLEEP = 0.5  # seconds, of each trial on the cluster
CLUSTER_THREADS = 32


def sleep(training: fh.Training) -> dict[str, float]:
    time.sleep(training.params["sleep"])
    return {}


def last_value(origins: fh.Origins, state: fh.Params) -> fh.Floats:
    return origins.history(1) + state["shift"]


def seconds(**settings: Any) -> float:
    with TemporaryDirectory() as folder:
        start = time.perf_counter()
        fh.run(TASK, results=folder, repeats=1, progress=False, **settings)
        return time.perf_counter() - start


def each_trial(few: int, many: int, **settings: Any) -> float:
    """Seconds that one more trial adds, which leaves out starting and ending the run."""
    return (seconds(trials=many, **settings) - seconds(trials=few, **settings)) / (many - few)


def main() -> None:
    space = {"shift": fh.Float(-1, 1, 0), "other": fh.Float(0, 1, 0), "sleep": fh.Fixed(0.0)}
    idle = fh.simple_model("idle", last_value, sleep, space=space)
    seconds(models=[idle], trials=1)  # imports
    print(f"The harness's own cost: {1000 * each_trial(20, 220, models=[idle], workers=1):.0f} ms a trial")
    one, two = (
        seconds(models=["lstm-torch", "gru-torch"], trials=40, prune=False, patience=0, workers=workers)
        for workers in (1, 2)
    )
    print(f"One worker {one:.1f} s, two workers {two:.1f} s: {one / two:.2f} times as fast")
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=CLUSTER_THREADS // 2, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        Client(cluster) as client,
    ):
        settings = {"models": [idle], "space": {"sleep": SLEEP}, "window": 2 * CLUSTER_THREADS}
        rate = 1 / each_trial(100, 700, scheduler=client, **settings)
    print(
        f"On Dask, with {CLUSTER_THREADS} slots and trials that sleep {SLEEP} s: {rate:.0f} trials a second"
    )


if __name__ == "__main__":
    main()
