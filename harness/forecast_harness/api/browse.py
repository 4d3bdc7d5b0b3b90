"""Showing results in the MLflow UI."""

from collections.abc import Callable
from pathlib import Path

from forecast_harness.store.connection import connect
from forecast_harness.store.location import Location
from forecast_harness.suite.files import suite_name


def browse(
    suite: str | None, results: Path, tracking_uri: str | None, port: int, announce: Callable[[str], None]
) -> None:
    """Announce a link to the suite's runs. Unless a team's server has them, serve them until interrupted."""
    location = Location.of(results, tracking_uri)
    with connect(location) as client:
        from forecast_harness.store.experiment import find_experiment
        from forecast_harness.store.ui import link, serve

        experiment = find_experiment(client, suite_name(suite) if suite else None)
    if location.uri.startswith(("http://", "https://")):
        announce(link(location.redacted(location.uri), experiment.id))
    else:
        serve(location.uri, experiment.id, port, announce)
