"""The colour and marker of each model, the same in every chart."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import cycle
from typing import TYPE_CHECKING

from forecast_harness.contracts.outcome import BASELINE

if TYPE_CHECKING:
    import pandas as pd

    from forecast_harness.report.charts import Spec

INK = "#1f2933"
GREY = "#8a939d"
FAINT = "#cfd5db"
# Okabe and Ito's colours for colour-blind readers, less their yellow, and three of Paul Tol's.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#332288", "#882255", "#999933")

_SHAPES = (
    ("circle", "solid", "●"),
    ("diamond", "dash", "◆"),
    ("square", "dot", "■"),
    ("triangle-up", "dashdot", "▲"),
    ("triangle-down", "longdash", "▼"),
)


@dataclass(frozen=True)
class Look:
    colour: str
    symbol: str
    dash: str
    glyph: str  # the symbol, for text

    def marker(self, size: int = 10) -> Spec:
        return {"color": self.colour, "symbol": self.symbol, "size": size}

    def line(self, width: float = 1.8) -> Spec:
        return {"color": self.colour, "dash": self.dash, "width": width}


def looks(leaderboard: pd.DataFrame) -> dict[str, Look]:
    """A colour for each architecture and a shape for each back end. Variants take the next free shape."""
    models = leaderboard.sort_values("rank", kind="stable").drop_duplicates("model")
    colours = {BASELINE: GREY}
    unused = cycle(COLOURS)
    found: dict[str, Look] = {}
    for model, architecture, backend in zip(models.model, models.architecture, models.backend, strict=True):
        family = BASELINE if model == BASELINE else architecture or model
        if family not in colours:
            colours[family] = next(unused)
        first = int(backend == "keras")
        options = [Look(colours[family], *shape) for shape in _SHAPES[first:] + _SHAPES[:first]]
        found[model] = next((look for look in options if look not in found.values()), options[0])
    return found
