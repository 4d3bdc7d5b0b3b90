"""A folium map of one task's sites, by mean level and by a model's skill."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

import folium
import numpy as np
import pandas as pd
from branca.colormap import LinearColormap

from forecast_harness.contracts.outcome import BASELINE
from forecast_harness.contracts.panel import Floats
from forecast_harness.contracts.task import Task
from forecast_harness.report import labels
from forecast_harness.report.looks import FAINT, INK

_Writer: TypeAlias = Callable[[Iterable[float]], list[str]]

# ColorBrewer's YlGnBu and PuOr, both safe for colour-blind readers.
_LEVEL = ("#ffffcc", "#a1dab4", "#41b6c4", "#2c7fb8", "#253494")
_SKILL = ("#e66101", "#fdb863", "#f7f7f7", "#b2abd2", "#5e3c99")
_PANEL = (
    "position:fixed;left:12px;bottom:28px;z-index:1000;width:260px;padding:12px 14px;border-radius:8px;"
    f"background:#fff;color:{INK};font:13px/1.4 system-ui,sans-serif;box-shadow:0 1px 6px #0004"
)


def site_map(task: Task, model: str, breakdown: pd.DataFrame) -> str:
    """`breakdown` holds the task's rows. Without scores by series, the map shows the level alone."""
    panel = task.panel
    placed = {name: place for name, place in panel.coordinates.items() if np.isfinite(place).all()}
    skill = {}
    if len(breakdown):
        own = breakdown[(breakdown["model"] == model) & (breakdown["by"] == "series")]
        skill = dict(zip(own["key"].astype(str), own["skill"].astype(float), strict=True))
    level = dict(zip(panel.series, pd.DataFrame(panel.target[:, :, 0].T).mean(), strict=True))
    levels, skills = (np.array([of.get(name, math.nan) for name in placed]) for of in (level, skill))

    layers: list[tuple[str, Floats, tuple[str, ...], tuple[float, float], _Writer]] = []
    if np.isfinite(skills).any():
        reach = float(np.nanquantile(np.abs(skills), 0.95)) or 1.0
        title = f"Skill of {model} against {BASELINE}"
        layers.append((title, skills, _SKILL, (-reach, reach), _percents))
    low, high = (np.nanmin(levels), np.nanmax(levels)) if np.isfinite(levels).any() else (0, 1)
    title = f"Mean {labels.quantity(panel, panel.target_names[0])}"
    layers.insert(0, (title, levels, _LEVEL, (low, high if high > low else low + 1), labels.numbers))

    written = [(title, write(values)) for title, values, _, _, write in layers]
    tips = [
        "<br>".join([f"<b>{_text(name)}</b>", *(_text(f"{title}: {cells[i]}") for title, cells in written)])
        for i, name in enumerate(placed)
    ]
    page = folium.Map(tiles=None, prefer_canvas=True)
    page.default_js = [link for link in page.default_js if link[0] == "leaflet"]
    page.default_css = [link for link in page.default_css if link[0] == "leaflet_css"]
    # OpenStreetMap refuses pages that are opened from a file, and CARTO wants a key.
    folium.TileLayer("Esri.WorldGrayCanvas", control=False).add_to(page)
    legend = f"<b>{_text(task.name)}</b>"
    for position, (title, values, colours, ends, write) in enumerate(layers):
        scale = LinearColormap(colours, vmin=ends[0], vmax=ends[1])
        fills = [scale.rgb_hex_str(value) if math.isfinite(value) else FAINT for value in values]
        _layer(title, list(placed.values()), tips, fills, show=position == 0).add_to(page)
        legend += _legend(title, colours, write(ends))
    folium.LayerControl(collapsed=False).add_to(page)
    corners = np.array(list(placed.values()))
    page.fit_bounds(
        [corners.min(axis=0).tolist(), corners.max(axis=0).tolist()], padding=(40, 40), max_zoom=11
    )
    root: Any = page.get_root()
    root.header.add_child(folium.Element(f"<title>{_text(task.name)}: sites</title>"))
    root.html.add_child(folium.Element(f'<div style="{_PANEL}">{legend}</div>'))
    return str(root.render())


def _percents(shares: Iterable[float]) -> list[str]:
    return [labels.percent(share) for share in shares]


def _text(words: str) -> str:
    """Character references, since folium passes text through Jinja, JavaScript strings and HTML in turn."""
    return re.sub(r"[^\w .,:()+-]", lambda found: f"&#{ord(found[0])};", words)


def _layer(
    title: str, places: list[tuple[float, float]], tips: list[str], fills: list[str], show: bool
) -> Any:
    features = [
        {"type": "Feature", "id": i, "properties": {"tip": tip}}
        | {"geometry": {"type": "Point", "coordinates": [float(longitude), float(latitude)]}}
        for i, ((latitude, longitude), tip) in enumerate(zip(places, tips, strict=True))
    ]
    return folium.GeoJson(
        {"type": "FeatureCollection", "features": features},
        name=_text(title),
        overlay=False,  # so that choosing one layer hides the other
        show=show,
        marker=folium.CircleMarker(radius=8, color=INK, weight=1, fill=True, fill_opacity=0.95),
        style_function=lambda feature: {"fillColor": fills[feature["id"]]},
        on_each_feature=folium.JsCode("(site, marker) => marker.bindTooltip(site.properties.tip)"),
    )


def _legend(title: str, colours: tuple[str, ...], ends: list[str]) -> str:
    return (
        f'<div style="margin-top:8px">{_text(title)}</div>'
        f'<div style="height:10px;background:linear-gradient(90deg,{",".join(colours)})"></div>'
        f'<div>{ends[0]}<span style="float:right">{ends[1]}</span></div>'
    )
