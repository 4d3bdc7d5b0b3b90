"""`harness run`."""

import os
import re
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import forecast_harness
from forecast_harness.cli import options
from forecast_harness.contracts.model import Device
from forecast_harness.errors import InputError

_SECONDS = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600}


@options.with_task_flags
def run(
    suite: Annotated[
        str, typer.Argument(metavar="SUITE", help="A built-in suite's name, a suite file, or a data file.")
    ],
    results: options.ResultsFolder = Path("results"),
    data_dir: options.DataDir = None,
    workers: Annotated[int | None, typer.Option(metavar="N", help="Default: one for each core.")] = None,
    plugin: options.Plugins = None,
    tracking_uri: options.TrackingUri = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on a Dask cluster.")] = None,
    device: Annotated[Device, typer.Option(help="Where networks train.")] = "auto",
    time_limit: Annotated[
        str | None, typer.Option(metavar="TIME", help="End the search in time, such as 90s, 20m or 2h.")
    ] = None,
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="Keep the results under it.")
    ] = None,
    models: Annotated[list[str] | None, typer.Option(metavar="A,B", help="The models to compare.")] = None,
    metrics: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="The leaderboard's metrics.")
    ] = None,
    trials: Annotated[int | None, typer.Option(metavar="N", help="Trials for each model and task.")] = None,
    max_epochs: Annotated[int | None, typer.Option(metavar="N", help="The most epochs in a trial.")] = None,
    repeats: Annotated[int | None, typer.Option(metavar="N", help="Seeds in each final forecast.")] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="Of the search and of training.")] = None,
    **flags: Any,
) -> None:
    """Search every model on every task, and rank them.

    For a data file, --target is enough: harness run gauges.csv --target flow --horizon 7
    """
    given: dict[str, Any] = {
        "name": name,
        "trials": trials,
        "max_epochs": max_epochs,
        "repeats": repeats,
        "seed": seed,
    }
    lists = {key: options.commas(value) for key, value in (("models", models), ("metrics", metrics)) if value}
    settings: dict[str, Any] = options.task_settings(flags) | {
        key: value for key, value in (given | lists).items() if value is not None
    }
    try:
        done = forecast_harness.run(
            suite,
            results=results,
            data_dir=data_dir,
            workers=workers,
            plugins=plugin or (),
            tracking_uri=tracking_uri,
            scheduler=scheduler,
            device=device,
            time_limit=_seconds(time_limit) if time_limit else None,
            **settings,
        )
    except KeyboardInterrupt:
        print("Interrupted. Finished trials are kept: run the same command to carry on.", file=sys.stderr)
        raise
    from forecast_harness.cli.leaderboard import print_leaderboard

    print_leaderboard(done, "table", None)
    print(f"\nReport: {os.path.relpath(done.folder / 'report.html')}", file=sys.stderr)
    print("Next: `harness predict` for the coming steps, `harness ui` for every trial.", file=sys.stderr)
    if not done.complete:
        raise typer.Exit(1)


def _seconds(text: str) -> float:
    found = re.fullmatch(r"(\d+\.?\d*)\s*(s|m|min|h|)", text.strip().lower())
    if not found:
        raise InputError(f"--time-limit takes seconds, or a time such as 90s, 20m or 2h, not '{text}'.")
    return float(found[1]) * _SECONDS[found[2]]
