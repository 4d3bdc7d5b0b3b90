"""The dataset contract, as checks."""

import inspect
from functools import cache
from pathlib import Path

from forecast_harness.authoring.findings import Broken, Finding, Skip, in_turn
from forecast_harness.contracts.dataset import Dataset
from forecast_harness.registry.catalogue import Entry, Plugin, Registry
from forecast_harness.suite.task_spec import TaskSpec
from forecast_harness.suite.tasks import load_task

_MENDS = {
    "runs": "Return a `Table` whose roles name its frame's columns, with one row a series and time.",
    "repeatable": "Pin each download with its SHA-256, and give any random generator a fixed seed.",
}


def check_dataset(subject: str, dataset: Dataset, data_dir: Path | None) -> list[Finding]:
    registry = Registry((), {dataset.name: Entry(dataset, Plugin(dataset.name, ""))}, {}, {})

    def fingerprint() -> str:
        for option in list(inspect.signature(dataset.load).parameters.values())[1:]:
            if option.default is option.empty and option.kind not in (
                option.VAR_KEYWORD,
                option.VAR_POSITIONAL,
            ):
                raise Skip(f"its option '{option.name}' has no default")
        return load_task(
            TaskSpec.model_validate({"dataset": dataset.name}), registry, data_dir
        ).task.panel.fingerprint()

    first = cache(fingerprint)

    def repeatable() -> None:
        if first() != fingerprint():
            raise Broken("two loads give different data, so no result could ever be reused")

    return in_turn(subject, {"runs": first, "repeatable": repeatable}, _MENDS)
