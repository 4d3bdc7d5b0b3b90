"""One task's leaderboard in a few plain sentences."""

from __future__ import annotations

import math
from collections.abc import Iterator

import pandas as pd

from forecast_harness.contracts.outcome import BASELINE

_MOST_NAMED = 4
_UNRANKED = {  # by status: what to say of one model, and of several
    "leaking": (
        "used data from after its origins and is not ranked",
        "used data from after their origins and are not ranked",
    ),
    "failed": ("failed", "failed"),
    "skipped": ("was skipped", "were skipped"),
    "running": ("has not finished", "have not finished"),
    "ok": ("has no defined score", "have no defined score"),
}


def in_words(rows: pd.DataFrame) -> str:
    """Who leads, who ties, whether anything beats the baseline, what to use, and what to beware of."""
    ranked = rows[rows["rank"].notna()].sort_values("rank", kind="stable")
    sentences = list(_standing(ranked)) if len(ranked) else ["No model is ranked."]
    recommended = rows[rows["recommended"].eq(True)]
    if len(recommended):
        sentences.append(f"Recommended, on validation alone: {_names(recommended)}.")
    unranked = rows[rows["rank"].isna()]
    for status, (one, several) in _UNRANKED.items():
        sentences += _about(unranked[unranked["status"] == status], one, several)
    seen = "pretrained and may have seen the test period"
    sentences += _about(ranked[ranked["pretrained"].eq(True)], f"is {seen}", f"are {seen}")
    return " ".join(sentences)


def _standing(ranked: pd.DataFrame) -> Iterator[str]:
    leader, rest = ranked.iloc[0], ranked.iloc[1:]
    if rest.empty:
        yield f"{leader['model']} is the only ranked model."
        return
    lead = f"{leader['model']} leads on {leader['metric']}"
    if leader["model"] != BASELINE and pd.notna(leader["skill"]):
        lead += f", with {_percent(leader['skill'])} less error than {BASELINE}"
        if pd.notna(leader["skill_low"]) and math.isfinite(leader["skill_low"]):
            lead += f" (95% interval {_percent(leader['skill_low'])} to {_percent(leader['skill_high'])})"
    yield f"{lead}."

    tied = rest[rest["tied_with_best"].eq(True)]
    if len(tied) == len(rest) and ranked["skill_low"].isna().all():
        yield "The test period holds too little to tell whether any difference is real."
        return
    if tied.empty:
        yield "Its lead over every other model is real."
    else:
        who = "The other models" if len(tied) == len(rest) > 1 else _names(tied)
        yield f"{who} cannot be told apart from it."
    if BASELINE not in set(ranked["model"]):
        return
    better = ranked[ranked["skill_low"].astype(float) > 0]
    if better.empty:
        yield f"No model is shown to beat {BASELINE}."
    elif len(better) == len(rest) > 1:
        yield f"Every model beats {BASELINE}."
    else:
        yield from _about(better, f"beats {BASELINE}", f"beat {BASELINE}")


def _about(rows: pd.DataFrame, one: str, several: str) -> list[str]:
    return [f"{_names(rows)} {one if len(rows) == 1 else several}."] if len(rows) else []


def _names(rows: pd.DataFrame) -> str:
    names = [str(name) for name in rows["model"]]
    if len(names) > _MOST_NAMED:
        names[_MOST_NAMED - 1 :] = [f"{len(names) - _MOST_NAMED + 1} others"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _percent(share: float) -> str:
    return f"{share:.1%}"
