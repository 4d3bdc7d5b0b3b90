"""The `harness plugin` commands."""

import shlex
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(help="Start a plugin, or check one.", no_args_is_help=True)

_COLOURS = {"passed": "green", "failed": "red", "skipped": "yellow"}


@app.command()
def new(
    name: Annotated[str, typer.Argument(help="The package's name, such as river-tools.")],
    directory: Annotated[Path, typer.Option("--dir", help="Where to make the package's folder.")] = Path(),
) -> None:
    """Write an installable package with a dataset, two models, a metric and tests."""
    from forecast_harness.authoring.scaffold import scaffold

    folder = scaffold(name, directory)
    steps = (f"cd {shlex.quote(str(folder))}", 'pip install -e ".[test]"', "harness run suite.toml", "pytest")
    typer.echo("\n  ".join([f"Wrote {folder}. Next:", *steps]))


@app.command()
def check(
    what: Annotated[
        str, typer.Argument(metavar="NAME|FILE", help="A distribution, a registered name or a .py file.")
    ],
    data_dir: Annotated[
        Path | None, typer.Option(help="A folder searched for dataset files before any download.")
    ] = None,
    timeout: Annotated[float, typer.Option(min=1, help="Seconds for each dataset, model or metric.")] = 600,
) -> None:
    """Check that a plugin keeps the contracts: no leak, repeatable, safe with gaps, and more."""
    from forecast_harness.authoring.check import each_checked
    from forecast_harness.registry.discovery import load_registry

    totals: Counter[str] = Counter()
    for findings in each_checked(what, load_registry(), data_dir, timeout):
        totals.update(finding.state for finding in findings)
        typer.secho(findings[0].subject, bold=True)
        alike: dict[tuple[str, str, str], list[str]] = {}
        for finding in findings:
            alike.setdefault((finding.state, finding.reason, finding.mend), []).append(finding.check)
        for (state, reason, mend), checks in alike.items():
            said = ": ".join(filter(None, [", ".join(checks), reason]))
            typer.echo(f"  {typer.style(f'{state:8}', fg=_COLOURS[state])}{said}")
            if mend:
                typer.echo(f"{'':10}{mend}")
    typer.echo(", ".join(f"{totals[state]} {state}" for state in _COLOURS))
    if totals["failed"] or not totals["passed"]:
        raise typer.Exit(1)
