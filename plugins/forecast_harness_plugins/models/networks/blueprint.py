"""An architecture described once, as plain data that each back end builds."""

from dataclasses import dataclass
from typing import Literal

from forecast_harness import InputError


@dataclass(frozen=True)
class Shape:
    """The sizes of a network's inputs and output.

    A network is called with `history` [batch, lags, features], `future` [batch, future] and `static`
    [batch, len(categories)] of integer codes, and returns [batch, outputs]. Any input may have width zero.
    """

    lags: int
    features: int
    future: int
    categories: tuple[int, ...]  # codes of each static, the one for "unseen" included
    outputs: int  # horizon × targets
    autoregressive: int = 0  # the leading features of `history` that the linear path reads at every lag


def _check_layer(kind: str, kinds: tuple[str, ...], units: int, dropout: float) -> None:
    if kind not in kinds:
        raise InputError(
            f"A blueprint has no '{kind}' layer. Use {', '.join(kinds)}, or a module of your own."
        )
    if units < 1:
        raise InputError(f"A layer cannot have {units} units. Set units to 1 or more.")
    if not 0 <= dropout < 1:
        raise InputError(f"A dropout of {dropout} is out of range. Set it to at least 0 and below 1.")


@dataclass(frozen=True)
class Recurrent:
    cell: Literal["lstm", "gru"]
    units: int
    dropout: float = 0.0  # on the layer's output

    def __post_init__(self) -> None:
        _check_layer(self.cell, ("lstm", "gru"), self.units, self.dropout)


@dataclass(frozen=True)
class Dense:
    units: int
    activation: Literal["relu", "sigmoid", "tanh"] = "relu"
    dropout: float = 0.0  # on the layer's output

    def __post_init__(self) -> None:
        _check_layer(self.activation, ("relu", "sigmoid", "tanh"), self.units, self.dropout)


@dataclass(frozen=True)
class Blueprint:
    """History passes through the recurrent layers, whose last state is kept, or is flattened if there are
    none. That is joined with `future` and the embeddings, then passes through the dense layers to a linear
    output. The linear path adds to the output a linear map of the autoregressive features at every lag, all
    features at the last lag, and `future`.
    """

    shape: Shape
    recurrent: tuple[Recurrent, ...] = ()
    embedding: int = 0  # width of each static's embedding; 0 for none
    dense: tuple[Dense, ...] = ()
    linear_path: bool = True
    zero_output: bool = True  # output layers start at zero, so that training starts from the anchor
