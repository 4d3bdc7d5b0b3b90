"""Learn from training rows how to encode a panel, and encode any panel with the same columns."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np

from forecast_harness import Floats, InputError, Ints, Origins, Panel, forward_fill
from forecast_harness_plugins.models.inputs import calendar
from forecast_harness_plugins.models.inputs.encoded import Encoded
from forecast_harness_plugins.models.inputs.scaling import Method, Root, Scaled, Scaler, fit_scaler
from forecast_harness_plugins.models.inputs.statics import MAX_INDICATORS, Static, fit_static

Role: TypeAlias = Literal["target", "past", "known"]

_LIMIT = 20.0  # spreads; one wild reading must not swamp a window
_GAPPY = 0.01  # share of gaps that earns a column a flag
_RECENT = 56  # steps in a recent mean, at least
_DRIFTING, _TRENDING = 0.3, 0.8  # shares of a column's variance that are slow


@dataclass(frozen=True)
class Style:
    """What a model wants of the encoding."""

    history: bool = True  # the targets' past is an input
    adaptive: bool = True  # if not: min-max scaled levels, and no calendar, indicators of statics or flags
    target_scaling: Method = "adaptive"
    bend: bool = True  # skewed columns are transformed

    @property
    def anchored(self) -> bool:
        """Whether outputs are changes from the last value, as opposed to distances from the centre."""
        return self.history and self.adaptive


@dataclass(frozen=True)
class Column:
    """A numeric column has a scaler, and a text column has labels."""

    name: str
    role: Role
    scaler: Scaler
    labels: tuple[str, ...] = ()
    flagged: bool = False  # a further feature marks its gaps
    recent: int = 0  # if not 0, a further feature compares the value with the mean of this many
    change: float = 1.0  # a target's typical one-step change, in spreads
    floored: bool = False  # a target that goes below zero only once it has been seen to

    @property
    def width(self) -> int:
        return (len(self.labels) or 1) + bool(self.recent) + self.flagged


@dataclass(frozen=True)
class Encoder:
    """Plain data: `dataclasses.asdict` and `Encoder.restore` take it through JSON."""

    style: Style
    series: tuple[str, ...]
    targets: tuple[Column, ...]
    covariates: tuple[Column, ...]  # past, then known; those that never vary in training are left out
    statics: tuple[Static, ...]
    cycles: calendar.Cycles

    @classmethod
    def restore(cls, saved: Mapping[str, Any]) -> "Encoder":
        def column(fields: Mapping[str, Any]) -> Column:
            scaler = Scaler(**{**fields["scaler"], "root": Root(**fields["scaler"]["root"])})
            return Column(**{**fields, "scaler": scaler})

        return cls(
            Style(**saved["style"]),
            tuple(saved["series"]),
            tuple(map(column, saved["targets"])),
            tuple(map(column, saved["covariates"])),
            tuple(Static(**fields) for fields in saved["statics"]),
            saved["cycles"],
        )

    def locate(self, origins: Origins) -> tuple[Encoded, Ints]:
        """Encode the series that the origins lie in, and give each origin's row."""
        chosen, position = np.unique(origins.series, return_inverse=True)
        return self.encode(origins.panel, chosen), position * len(origins.panel) + origins.time

    def encode(self, panel: Panel, chosen: Ints) -> Encoded:
        """Encode the chosen series a column at a time, which bounds the working memory."""
        style, size = self.style, len(chosen) * len(panel)
        position = {name: i for i, name in enumerate(self.series)}
        series = np.array([position.get(panel.series[i], -1) for i in chosen])
        changes = len(self.targets) if style.anchored else 0
        inputs = (self.targets if style.history else ()) + self.covariates
        rows = np.empty((size, changes + sum(column.width for column in inputs)), np.float32)
        anchor, unit = np.empty((size, len(self.targets))), np.empty((size, len(self.targets)))
        feature = changes
        for i, column in enumerate(self.targets + self.covariates):
            values = _read(panel, column.role, column.name, chosen)
            if column.labels:
                features = list(_indicators(values, panel.categories.get(column.name, ()), column.labels))
            else:
                scaled = column.scaler.apply(values, series, running=style.anchored)
                features = [scaled.relative(scaled.value - scaled.centre)]
                features += [scaled.above_recent(column.recent)] if column.recent else []
            if column.role == "target":
                anchor[:, i] = (scaled.value if style.anchored else scaled.centre).ravel()
                unit[:, i] = scaled.spread.ravel()
                if not style.history:
                    continue
                if style.anchored:
                    begun = np.logical_or.accumulate(~np.isnan(values), axis=1)
                    unit[:, i] *= begun.ravel()
                    rows[:, i] = (_changes(scaled, begun) / column.change).ravel().clip(-_LIMIT, _LIMIT)
            for each in features + [np.isnan(values) * 1.0] * column.flagged:
                rows[:, feature] = each.ravel().clip(-_LIMIT, _LIMIT)
                feature += 1
        known = sum(column.width for column in inputs if column.role == "known")
        phases = calendar.phases(panel, self.cycles)
        dates = calendar.expand(phases, self.cycles)
        statics, codes = self._statics(panel, chosen)
        return Encoded(
            rows, changes, feature - known, len(panel), phases, dates, statics, codes, anchor, unit
        )

    def decode(self, encoded: Encoded, at: Ints, output: Floats, names: tuple[str, ...]) -> Floats:
        """[origin, step, target] in own units and the order of `names`, from outputs in spreads."""
        anchor = encoded.anchor[at, None]
        forecast: Floats = anchor + output * encoded.unit[at, None]
        for i, column in enumerate(self.targets):
            bent, last = forecast[:, :, i], anchor[:, :, i]
            if column.floored:
                bent = np.maximum(bent, np.minimum(last, 0))
            forecast[:, :, i] = column.scaler.root.invert(bent)
        order = [column.name for column in self.targets]
        return forecast[:, :, [order.index(name) for name in names]]

    @property
    def categories(self) -> tuple[int, ...]:
        """The number of codes of each text static."""
        return tuple(len(static.labels) + 1 for static in self.statics if static.labels)

    def _statics(self, panel: Panel, chosen: Ints) -> tuple[Floats, Ints]:
        columns: list[Floats] = [np.zeros((len(chosen), 0))]
        codes: list[Ints] = [np.zeros((len(chosen), 0), np.int32)]
        for static in self.statics:
            given = panel.static.get(static.name)
            values = [given[i] if given else None for i in chosen]
            if self.style.adaptive or not static.labels:
                columns.append(static.columns(values))
            if static.labels:
                codes.append(static.codes(values)[:, None])
        return np.concatenate(columns, axis=1, dtype=np.float32), np.concatenate(codes, axis=1)


def fit_encoder(panel: Panel, style: Style) -> Encoder:
    """Learn every scale, label and flag from this panel alone."""
    roles: dict[Role, tuple[str, ...]] = {"past": panel.past_names, "known": panel.known_names}
    targets = tuple(_fit_target(panel, name, style) for name in panel.target_names)
    # A covariate's level helps to place a steady target, and can only mislead about one that drifts.
    drift = _DRIFTING if all(column.scaler.window for column in targets) else _TRENDING
    covariates = [_fit_covariate(panel, role, name, style, drift) for role in roles for name in roles[role]]
    statics = (fit_static(name, values) for name, values in panel.static.items())
    return Encoder(
        style,
        panel.series,
        targets,
        tuple(_share_flags(panel, filter(None, covariates))),
        tuple(filter(None, statics)),
        calendar.choose_cycles(panel) if style.adaptive else {},
    )


def _fit_target(panel: Panel, name: str, style: Style) -> Column:
    everyone = np.arange(len(panel.series))
    values = _read(panel, "target", name, everyone)
    seen = ~np.isnan(values)
    if not seen.any():
        raise InputError(f"'{name}' has no values in the training period. Start validation later.")
    scaler = fit_scaler(values, style.target_scaling, _window(panel, style), _DRIFTING, style.bend)
    scaled = scaler.apply(values, everyone, running=style.anchored)
    change = np.sqrt(np.mean(_changes(scaled, np.logical_or.accumulate(seen, axis=1))[seen] ** 2))
    return Column(
        name,
        "target",
        scaler,
        flagged=style.adaptive and _gappy(seen),
        recent=0 if scaler.window else _window(panel, style),
        change=float(change) or 1.0,
        floored=bool(style.adaptive and (scaler.root.knee or np.nanmin(values) == 0)),
    )


def _fit_covariate(panel: Panel, role: Role, name: str, style: Style, drift: float) -> Column | None:
    values = _read(panel, role, name, np.arange(len(panel.series)))
    seen = ~np.isnan(values)
    column = Column(name, role, Scaler(Root(), (), ()), flagged=style.adaptive and _gappy(seen))
    if not seen.any() or (np.nanmin(values) == np.nanmax(values) and not column.flagged):
        return None
    if name not in panel.categories:
        method: Method = "adaptive" if style.adaptive else "minmax"
        return replace(column, scaler=fit_scaler(values, method, _window(panel, style), drift, style.bend))
    counts = zip(-np.bincount(values[seen].astype(int)), panel.categories[name], strict=False)
    return replace(column, labels=tuple(label for count, label in sorted(counts)[:MAX_INDICATORS] if count))


def _share_flags(panel: Panel, covariates: Iterable[Column]) -> Iterator[Column]:
    """Columns that are absent together, as when a logger is down, need one flag between them."""
    patterns = set()
    for column in covariates:
        if column.flagged:
            gaps = np.isnan(_read(panel, column.role, column.name, np.arange(len(panel.series))))
            pattern = column.role, np.packbits(gaps).tobytes()
            column = replace(column, flagged=pattern not in patterns)
            patterns.add(pattern)
        yield column


def _window(panel: Panel, style: Style) -> int:
    """Whole seasons. Without an anchor the level is all that a model has, so then it is never removed."""
    return -(-_RECENT // panel.season) * panel.season if style.anchored else 0


def _read(panel: Panel, role: Role, name: str, chosen: Ints) -> Floats:
    names = getattr(panel, f"{role}_names")
    if name not in names:
        raise InputError(f"The model was fitted with the {role} column '{name}'. Add it to the data.")
    values: Floats = getattr(panel, role)[chosen, :, names.index(name)].astype(float, copy=False)
    return values


def _gappy(seen: np.ndarray[Any, Any]) -> bool:
    """Only gaps inside a series count: a ragged panel is not a gappy one."""
    inside = np.logical_or.accumulate(seen, axis=1) & np.logical_or.accumulate(seen[:, ::-1], axis=1)[:, ::-1]
    return bool(seen.sum() < (1 - _GAPPY) * inside.sum())


def _changes(scaled: Scaled, begun: np.ndarray[Any, Any]) -> Floats:
    change = np.zeros(begun.shape)
    change[:, 1:] = np.diff(scaled.value) * begun[:, :-1]
    return scaled.relative(change)


def _indicators(codes: Floats, given: tuple[str, ...], labels: tuple[str, ...]) -> Iterator[Floats]:
    """Labels are matched by text, since another panel numbers them differently."""
    filled = forward_fill(codes[:, :, None])[:, :, 0]
    for label in labels:
        yield (filled == (given.index(label) if label in given else -1)).astype(np.float32)
