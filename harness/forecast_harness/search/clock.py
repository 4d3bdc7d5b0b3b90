"""How long the rest of a run will take, and when a time limit must end the search."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from forecast_harness.search.study import Study

_FINAL_FIT = 1.3  # its cost against the best trial's: a third more data


@dataclass
class Clock:
    limit: float | None = None  # seconds
    started: float = field(default_factory=time.monotonic)
    _spent: dict[Study, tuple[float, int]] = field(default_factory=dict)  # seconds and trials

    def count(self, study: Study, seconds: float) -> None:
        total, trials = self._spent.get(study, (0.0, 0))
        self._spent[study] = (total + seconds, trials + 1)

    def left(self, studies: Sequence[Study], workers: int, up_to: int | None = None) -> float | None:
        """Seconds to finish, with every study stopped at `up_to` trials if that is given."""
        if not self._spent:
            return None
        means = {study: total / trials for study, (total, trials) in self._spent.items()}
        typical = sum(means.values()) / len(means)
        seconds = 0.0
        for study in studies:
            if not study.final:
                each = means.get(study, typical)
                trials = max(0, min(study.budget, up_to or study.budget) - study.proposed)
                fits = study.plan.repeats - len(study.repeats)
                seconds += trials * each + fits * _FINAL_FIT * (study.best.seconds if study.best else each)
        return seconds / workers

    def allows(self, studies: Sequence[Study], workers: int, trials: int) -> bool:
        """Whether every study can have this many trials, and its final fits, within the limit."""
        left = self.left(studies, workers, up_to=trials) or 0.0
        return self.limit is None or time.monotonic() - self.started + left < self.limit
