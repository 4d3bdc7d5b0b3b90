"""Registers the built-in datasets."""

from forecast_harness import Dataset, hookimpl
from forecast_harness_plugins.datasets import air, river, seattle, water


@hookimpl
def harness_datasets() -> list[Dataset]:
    return [water.DATASET, river.DATASET, air.DATASET, seattle.DATASET]
