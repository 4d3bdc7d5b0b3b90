"""Reads a file or a DataFrame into a panel."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from forecast_harness.contracts.panel import Floats, Panel
from forecast_harness.reading.layout import Layout


@dataclass(frozen=True, eq=False)
class Reading:
    panel: Panel
    layout: Layout
    notes: tuple[str, ...]


def read(
    source: Path | pd.DataFrame, layout: Layout, *, like: Panel | None = None, strict: bool = True
) -> Reading:
    frame = source if isinstance(source, pd.DataFrame) else pd.read_csv(source)
    time = (layout.time or (frame.columns[0],))[0]
    if frame[time].dtype.kind in "iu":
        when, step = frame[time], "1"
        grid = pd.RangeIndex(when.min(), when.max() + 1)
    else:
        when = pd.to_datetime(frame[time])
        step = layout.step or pd.infer_freq(np.unique(when)[:5]) or "D"
        grid = pd.date_range(when.min(), when.max(), freq=step, unit="us")
    labels = frame[layout.series[0]].astype(str) if layout.series else pd.Series("all", index=frame.index)
    codes, names = pd.factorize(labels, sort=True)
    taken = {time, *layout.target, *layout.known, *(layout.static or ()), *(layout.series or ())}
    past = layout.past
    if past is None:
        past = tuple(c for c in frame.select_dtypes("number") if c not in taken)

    def dense(columns: tuple[str, ...], dtype: type) -> Floats:
        values: Floats = np.full((len(names), len(grid), len(columns)), np.nan, dtype)
        values[codes, grid.get_indexer(when)] = frame[list(columns)].to_numpy(float)
        return values

    first = frame.groupby(codes).first()
    panel = Panel(
        tuple(names),
        grid.to_numpy(),
        step,
        dense(layout.target, np.float64),
        dense(past, np.float32),
        dense(layout.known, np.float32),
        layout.target,
        past,
        layout.known,
        units=layout.units,
        static={c: tuple(None if pd.isna(v) else v for v in first[c]) for c in layout.static or ()},
        coordinates=dict(zip(names, zip(first[layout.latitude], first[layout.longitude])))
        if layout.latitude
        else {},
    )
    return Reading(panel, layout.model_copy(update={"time": (time,), "past": past, "step": step}), ())
