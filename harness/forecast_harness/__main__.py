"""`python -m forecast_harness` is the `harness` command."""

from forecast_harness.cli import main

main()
