"""Times `harness run` beside its peers on the same searches, and prints a Markdown table."""

import argparse
import os
import sys
from dataclasses import replace
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from cases import CASES, Case, operations
from sides import PEERS, SIDES, Result, neuralforecast_python, run_harness, run_peer
from timing import multiply_rate

CORES = 2
_HEADER = (
    "| Case | Side | Seconds | × ours | CPU seconds | Peak MB | Matmul share | Best RMSE | Median RMSE |\n"
    "|---|---|--:|--:|--:|--:|--:|--:|--:|"
)


def main() -> None:
    options = _options()
    if hasattr(os, "sched_setaffinity"):  # on a larger machine, no side gets more than two cores
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORES])
    pythons = dict.fromkeys(PEERS, Path(sys.executable))
    if "neuralforecast" in options.sides:
        pythons["neuralforecast"] = neuralforecast_python(options.neuralforecast_venv)
    rate, rows = multiply_rate(), []
    for name in options.cases:
        case = CASES[name]
        if options.smoke:
            case = replace(case, days=200, epochs=2, units=(8,), lags=(7,), batch_size=(64,))
        results = {}
        for side in options.sides:
            results[side] = _run(side, case, options.recipe, pythons)
            print(f"{name}, {side}: {results[side].cost.seconds:.1f} s", file=sys.stderr)
        rows += [_row(name, side, results, operations(case) / (CORES * rate)) for side in results]
    print(_HEADER, *rows, sep="\n")
    print(f"\nOne core multiplies float32 matrices at {rate / 1e9:.0f} GFLOP/s.")


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--sides", nargs="+", choices=SIDES, default=SIDES)
    parser.add_argument(
        "--recipe",
        choices=("tuned", "plain-standardised"),
        default="tuned",
        help="the harness's recipe: its default, or one that trains the same network as the scripts",
    )
    parser.add_argument(
        "--neuralforecast-venv",
        type=Path,
        default=Path(__file__).resolve().parents[2] / ".venv-neuralforecast",
        metavar="DIR",
        help="made if it does not exist",
    )
    parser.add_argument("--smoke", action="store_true", help="tiny sizes, only to see that every side runs")
    return parser.parse_args()


def _run(side: str, case: Case, recipe: str, pythons: dict[str, Path]) -> Result:
    with TemporaryDirectory(prefix="speed-") as folder:
        if side in PEERS:
            result = run_peer(side, case, pythons[side], Path(folder))
        else:
            result = run_harness(side.removeprefix("harness-"), case, recipe, Path(folder))
    if len(result.scores) != case.configurations:
        raise SystemExit(f"{side} finished {len(result.scores)} of {case.configurations} configurations.")
    return result


def _row(name: str, side: str, results: dict[str, Result], arithmetic_seconds: float) -> str:
    cost, scores = results[side].cost, results[side].scores
    ours = results.get(PEERS[side][1]) if side in PEERS else None
    ratio = f"{cost.seconds / ours.cost.seconds:.1f}" if ours else ""
    return (
        f"| {name} | {side} | {cost.seconds:.1f} | {ratio} | {cost.cpu_seconds:.0f} "
        f"| {cost.peak_bytes / 1e6:,.0f} | {arithmetic_seconds / cost.seconds:.0%} "
        f"| {min(scores):.3f} | {median(scores):.3f} |"
    )


if __name__ == "__main__":
    main()
