"""Finds the columns that tell series apart, and names each row's series."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd

from forecast_harness.contracts.panel import Ints
from forecast_harness.errors import InputError
from forecast_harness.reading.cells import Cells, Mask, fold, is_text, sample, words
from forecast_harness.reading.dates import Times
from forecast_harness.reading.layout import setting
from forecast_harness.reading.numbers import read_labels, read_numbers
from forecast_harness.reading.time_columns import is_time_part

LONE = "all"
SERIES_NAME = re.compile(
    r"(local |monitoring )?(series|stations?|site|gauge|gage|location|sensor|meter|well|city|store|item|"
    r"unique|device|plant|country|region|symbol|ticker|river|building) ?(id|name|code|no|num|number)?|id|name"
)
_MOST_COLUMNS = 4


def _repeats(key: Ints, time: Ints) -> int:
    """Rows whose key and time an earlier row has."""
    return len(time) - len(pd.unique(key * (int(time.max()) + 1) + time))


def _joined(key: Ints, codes: Ints) -> Ints:
    return np.asarray(pd.factorize(key * (int(codes.max()) + 1) + codes)[0])


def _unbroken(labels: Ints, time: Ints) -> bool:
    """Whether each label has a long run of rows, with hardly a time left out."""
    runs = pd.Series(time).groupby(labels).agg(["min", "max", "size"])
    return bool(((runs["size"] >= 10) & (runs["size"] > 0.9 * (runs["max"] - runs["min"]))).all())


def _may_label(name: str, column: pd.Series) -> bool:
    few = sample(column)
    if few.empty or column.dtype.kind in "Mm":
        return False
    numbers = read_numbers(few.iloc[:100]).values
    return bool(SERIES_NAME.fullmatch(words(name))) or not (
        (numbers % 1 > 0).any() or is_time_part(name, few)
    )


def find_series(cells: Cells, times: Times, scored: Mask, taken: set[str]) -> tuple[str, ...]:
    """The fewest columns that explain why times repeat among the `scored` rows, which have a target."""
    frame = cells.where(scored).frame
    time = pd.factorize(times[scored], sort=True)[0]
    key: Ints = np.zeros(len(time), np.int64)
    at_first = left = _repeats(key, time)
    crowd = int(np.bincount(time).max())  # the most rows at one time
    free = [name for name in frame if name not in taken]
    named = {name for name in free if SERIES_NAME.fullmatch(words(name))}
    codes = {}
    for name in free:
        if (left or name in named) and _may_label(name, frame[name]) and frame[name].isna().mean() < 0.5:
            labels, distinct = pd.factorize(frame[name], use_na_sentinel=False)
            if not 1 < len(distinct) <= len(time) // 2:
                continue
            # A covariate may happen to differ on a few repeated times, but comes and goes in between.
            if name in named or (
                len(distinct) <= 3 * crowd and (left > 0.1 * len(time) or _unbroken(labels, time))
            ):
                codes[name] = labels

    def merit(name: str) -> tuple[int, ...]:
        after = _repeats(_joined(key, codes[name]), time)
        wordy = is_text(frame[name]) and sample(frame[name]).str.contains(r"[^\d.]").any()
        # Short of explaining the repeats, what a column is called outweighs what it happens to separate.
        unexplained = min(after * 100 // max(at_first, 1), 10)
        return after < left, -unexplained, not frame[name].hasnans, name in named, wordy, -after

    chosen: list[str] = []
    while codes and len(chosen) < _MOST_COLUMNS and (not chosen or left > 0.1 * at_first):
        name = max(codes, key=merit)
        split = _joined(key, codes.pop(name))
        remaining = _repeats(split, time)
        if remaining >= left and (chosen or name not in named):
            break
        if name not in named and split.max() >= 3 * crowd:
            continue
        key, left = split, remaining
        chosen.append(name)
    if left > 0.1 * at_first:
        chosen = [name for name in chosen if name in named]
    return tuple(chosen)


def _loose(label: str) -> str:
    """What is left of a label however it was typed, or whatever zeros a spreadsheet dropped."""
    return re.sub(r"\b0+(?=\d)", "", fold(label)).rstrip(".")


def label_rows(
    cells: Cells, names: Sequence[str], times: Times, earlier: Sequence[str], notes: list[str]
) -> tuple[tuple[str, ...], Ints]:
    """The series in order of name, and each row's index among them. `earlier` names keep their spelling."""
    key: Ints = np.zeros(len(cells), np.int64)
    if not names:
        return (earlier[0] if len(earlier) == 1 else LONE,), key
    columns = [read_labels(cells.frame[name]) for name in names]
    for name, column in zip(names, columns, strict=True):
        if (blank := np.isnan(column.values)).any():
            raise InputError(
                f"{cells.origin}, {cells.at(blank.argmax())}: the series column {name!r} is blank or NA. "
                f"Fill it in on every row, or name another column, as in {setting('series', 'NAME')}."
            )
        key = _joined(key, column.values.astype(np.int64))
    _, first, counts = np.unique(key, return_index=True, return_counts=True)
    labels = [" / ".join((c.labels or ())[int(c.values[row])] for c in columns) for row in first]
    spellings = defaultdict(list)
    for index in sorted(range(len(labels)), key=lambda index: (-counts[index], labels[index])):
        spellings[_loose(labels[index])].append(index)
    for usual, *others in spellings.values():
        for other in others:
            if not np.isin(times[key == other], times[key == usual]).any():
                notes.append(f"The series {labels[other]!r} is taken to be {labels[usual]!r}.")
                labels[other] = labels[usual]
    exact, loose = set(earlier), {_loose(label): label for label in set(earlier) - set(labels)}
    labels = [label if label in exact else loose.get(_loose(label), label) for label in labels]
    series, inverse = np.unique(np.array(labels, object), return_inverse=True)
    return tuple(series), inverse[key]
