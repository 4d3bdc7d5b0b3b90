"""The MLflow UI on a local store, and the link that opens it on a suite's models."""

from __future__ import annotations

import logging
import os
import socket
from collections.abc import Callable
from urllib.parse import quote, urlencode

from forecast_harness.errors import InputError

_HOST = "127.0.0.1"


def link(base_url: str, experiment_id: str | None) -> str:
    """The address of an experiment's current models. Without an experiment, of the list of them."""
    view = {"workflowType": "machine_learning"}
    if experiment_id is None:
        return f"{base_url.rstrip('/')}/#/experiments?{urlencode(view)}"
    # The UI loads 100 runs at a time, trials included, so without a filter older models are not shown.
    view["searchFilter"] = "tags.current = 'true'"
    return f"{base_url.rstrip('/')}/#/experiments/{experiment_id}/runs?{urlencode(view, quote_via=quote)}"


def serve(tracking_uri: str, experiment_id: str | None, port: int, announce: Callable[[str], None]) -> None:
    """Announce the link, and serve until interrupted. Port 0 takes any free one.

    The server is threads of this process, so however the process ends, nothing is left running.
    """
    with _listen(port) as listener:
        os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
        os.environ["MLFLOW_MODEL_CATALOG_URI"] = ""
        os.environ["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"
        # How `mlflow server` names the store to its workers. Importing the app with it set also turns on
        # MLflow's checks of the Host and Origin headers.
        os.environ["_MLFLOW_SERVER_FILE_STORE"] = tracking_uri

        from mlflow.server import app, handlers
        from werkzeug.serving import make_server

        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        handlers.initialize_backend_stores(tracking_uri, tracking_uri)
        port = listener.getsockname()[1]
        with make_server(_HOST, port, app, threaded=True, fd=listener.fileno()) as server:
            announce(link(f"http://{_HOST}:{port}", experiment_id))
            server.serve_forever()


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((_HOST, port))
    except (OSError, OverflowError) as error:
        cause = (
            os.strerror(error.errno)
            if isinstance(error, OSError) and error.errno
            else "there is no such port"
        )
        raise InputError(
            f"Cannot serve on port {port}: {cause.lower()}. Choose another with --port."
        ) from error
