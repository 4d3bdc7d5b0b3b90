"""Fixtures that load a built-in dataset without touching the user's cache or the network."""

import pytest

from forecast_harness.reading import fetch
from forecast_harness.reading.datasets import layout_of, load_dataset
from forecast_harness.reading.read import read
from forecast_harness_plugins.datasets import aqs, harness_datasets


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    folder = tmp_path / "cache"
    for module in (fetch, aqs):
        monkeypatch.setattr(module, "user_cache_path", lambda name: folder)
    monkeypatch.delenv("FORECAST_HARNESS_DATA", raising=False)
    return folder


@pytest.fixture
def load(monkeypatch):
    monkeypatch.setattr(fetch, "_download", lambda name, *_: pytest.fail(f"{name} would be downloaded"))

    def run(name, folder, **options):
        (dataset,) = (dataset for dataset in harness_datasets() if dataset.name == name)
        table = load_dataset(dataset, options, folder)
        return table, read(table.frame, layout_of(table)).panel

    return run
