"""How one model ended on one task."""

from collections.abc import Sequence
from dataclasses import dataclass

from forecast_harness.search.records import Final, Trial
from forecast_harness.suite.plan import StudyPlan


@dataclass(frozen=True, eq=False)
class Standing:
    plan: StudyPlan
    final: Final | None = None  # None if the model was skipped, for the reason in its plan
    trials: Sequence[Trial] = ()
    best: Trial | None = None
    run_id: str = ""

    @property
    def status(self) -> str:
        return self.final.status if self.final else "skipped"
