"""The `harness` command. It parses and prints; commands import what they need only when they run."""

import gc
import os
import signal
import sys

from forecast_harness.errors import InputError
from forecast_harness.results.text import printable

_ALLOCATIONS_BETWEEN_COLLECTIONS = 200_000  # the default, 700, makes importing MLflow a third slower


def main() -> None:
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a batch queue's stop is as tidy as Ctrl-C
    try:
        from forecast_harness.cli.app import app

        app(prog_name="harness")
    except InputError as error:
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:  # piped into `head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    finally:
        gc.freeze()  # spares the interpreter a last collection of everything imported
