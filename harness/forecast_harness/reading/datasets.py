"""Loads a registered dataset, and says how its table is read."""

import inspect
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from forecast_harness.contracts.dataset import Dataset, Table
from forecast_harness.errors import InputError, located, unknown
from forecast_harness.reading.fetch import fetch
from forecast_harness.reading.layout import Layout


def _parameters(dataset: Dataset) -> list[inspect.Parameter]:
    return list(inspect.signature(dataset.load).parameters.values())[1:]


def dataset_options(dataset: Dataset) -> tuple[str, ...]:
    """The names of the dataset's options."""
    return tuple(p.name for p in _parameters(dataset) if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL))


def load_dataset(dataset: Dataset, options: Mapping[str, Any], data_dir: Path | None) -> Table:
    """The dataset's table. Its files come from `data_dir`, the cache or the network, in that order."""
    parameters, names = _parameters(dataset), dataset_options(dataset)
    for name in options:
        if name not in names and not any(p.kind is p.VAR_KEYWORD for p in parameters):
            raise unknown(f"{dataset.name} option", name, names)
    for parameter in parameters:
        if parameter.name in names and parameter.default is parameter.empty and parameter.name not in options:
            raise InputError(f"The dataset {dataset.name} needs the option '{parameter.name}'. Set it.")
    try:
        table = dataset.load(partial(fetch, data_dir=data_dir), **options)
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"The dataset {dataset.name} failed to load: {located(error)}. "
            "Check its options, or mend its plugin."
        ) from error
    if not isinstance(table, Table):
        raise InputError(
            f"The dataset {dataset.name} returned a {type(table).__name__}. "
            "Its load function must return a forecast_harness.Table."
        )
    return table


def layout_of(table: Table) -> Layout:
    """The roles that the dataset gives its columns."""
    keys = ("target", "time", "series", "past", "known", "latitude", "longitude")
    roles = {key: getattr(table, key) for key in keys}
    # Beside a list of covariates, an empty list of statics is meant; without one, both are worked out.
    static = table.static if table.static or table.past is not None else None
    return Layout.model_validate({**roles, "static": static, "units": dict(table.units)})
