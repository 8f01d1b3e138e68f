"""Charts as SVG, drawn once by Vega-Lite so that the page needs no script.

Users' text enters a chart only as data or as a title, never as a field name or an expression.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from markupsafe import Markup

from lookalike.errors import printable
from lookalike.evaluation.exhibits import Distribution, Exhibits
from lookalike.summaries import Floats

Spec = dict[str, Any]
REAL, SYNTHETIC = "#2b6a9e", "#e0701a"
CONFIG = {
    "font": "sans-serif",
    "aria": False,
    "background": "transparent",
    "view": {"stroke": None},
    "axis": {
        "labelColor": "#444",
        "titleColor": "#444",
        "titleFontWeight": "normal",
        "gridColor": "#eee",
        "labelLimit": 130,
    },
    "legend": {"orient": "bottom", "title": None},
}
MILLISECONDS = {pl.Date: 86_400_000, pl.Datetime: 1_000, pl.Time: 1_000}


def _svg(rows: Iterable[Mapping[str, Any]], spec: Spec) -> Markup:
    import vl_convert

    values = [
        {k: printable(v) if isinstance(v, str) else v for k, v in row.items()} for row in rows
    ]
    whole = spec | {"data": {"values": values}, "config": CONFIG}
    return Markup(vl_convert.vegalite_to_svg(whole, allowed_base_urls=[]))


def _number(field: str, title: str | None = None, **more: Any) -> Spec:
    return {"field": field, "type": "quantitative", "title": title} | more


def _names(field: str, **more: Any) -> Spec:
    return {"field": field, "type": "nominal", "title": None, "sort": None} | more


def _tables(labels: Iterable[str], **more: Any) -> Spec:
    colours = {label: SYNTHETIC if label == "Synthetic" else REAL for label in labels}
    return _names("table", scale={"domain": list(colours), "range": list(colours.values())}, **more)


def distribution(column: Distribution, width: int = 135, height: int = 100) -> Markup:
    """Bars for levels. For a number, overlaid histograms and beside them overlaid CDFs."""
    colour, percent = _tables(column.shares, legend=None), {"format": ".0%", "tickCount": 4}
    if column.edges is None:
        rows = (
            {"table": label, "level": level, "share": share}
            for label, shares in column.shares.items()
            for level, share in zip(column.levels or [], shares.tolist(), strict=True)
        )
        bars = {
            "x": _number("share", axis=percent),
            "y": _names("level"),
            "yOffset": _names("table"),
            "color": colour,
        }
        return _svg(rows, {"mark": "bar", "encoding": bars, "width": 200, "height": {"step": 7}})

    edges, axis = (
        column.edges,
        {"tickCount": 3, "grid": False, "labelOverlap": True, "labelSeparation": 6},
    )
    x = _number(
        "x",
        scale={"zero": False, "nice": False},
        axis=axis | {"format": "~s" if np.abs(edges).max() >= 1e4 else ".6~g"},
    )
    if column.dtype and (unit := MILLISECONDS.get(column.dtype.base_type())):
        clock = {"format": "%H:%M"} if column.dtype == pl.Time else {}
        edges, x = (
            edges * unit,
            x | {"type": "temporal", "scale": {"type": "utc"}, "axis": axis | clock},
        )
    rows = (
        {"table": label, "x": edge, "share": share, "below": below}
        for label, shares in column.shares.items()
        for edge, share, below in np.c_[
            edges, np.r_[shares, shares[-1]], np.r_[0, shares.cumsum()]
        ].tolist()
    )

    def layer(field: str, mark: Spec) -> Spec:
        y = _number(field, stack=None, axis=percent)
        return {"mark": mark, "encoding": {"x": x, "y": y, "color": colour}}

    steps, size = {"interpolate": "step-after"}, {"width": width, "height": height}
    only_real = {"transform": [{"filter": "datum.table != 'Synthetic'"}]}
    histograms = [
        layer("share", steps | {"type": "area", "opacity": 0.35}) | only_real,
        layer("share", steps | {"type": "line", "strokeWidth": 1.2}),
    ]
    below = layer("below", {"type": "line", "strokeWidth": 1.5, "opacity": 0.85})
    return _svg(rows, {"hconcat": [{"layer": histograms} | size, below | size], "spacing": 8})


def heat_maps(exhibits: Exhibits) -> dict[str, Markup]:
    """The real associations, the synthetic ones, and their difference."""
    if not exhibits.associations:
        return {}
    real, synthetic = exhibits.associations.values()
    matrices = exhibits.associations | {"Synthetic less real": synthetic - real}
    return {label: _heat_map(exhibits.mapped, matrix) for label, matrix in matrices.items()}


def _heat_map(names: Sequence[str], matrix: Floats) -> Markup:
    rows = (
        {"a": names[i], "b": names[j], "v": round(float(v), 3)}
        for (i, j), v in np.ndenumerate(matrix)
        if i != j
    )
    order = {"scale": {"domain": [printable(name) for name in names]}}
    labels = {"labelLimit": 90, "ticks": False, "domain": False, "labelFontSize": 9}
    colour = _number(
        "v", scale={"scheme": "redblue", "domain": [-1, 1]}, legend={"gradientLength": 140}
    )
    encoding = {
        "x": _names("a", axis=labels, **order),
        "y": _names("b", axis=labels, **order),
        "color": colour,
    }
    side = int(np.clip(24 * len(names), 120, 250))
    return _svg(rows, {"mark": "rect", "encoding": encoding, "width": side, "height": side})


def skills(exhibits: Exhibits) -> Markup:
    """Each learner's score from real rows and from synthetic ones."""
    rows = (
        {"task": f"{learner}: {target}", "table": table, "score": max(score, 0)}
        for target, learner, *scores in sorted(exhibits.skills)
        for table, score in zip(("Real", "Synthetic"), scores, strict=True)
    )
    encoding = {
        "x": _number("score", "Score on the holdout", scale={"domain": [0, 1]}),
        "y": _names("task", axis={"labelLimit": 190}),
        "yOffset": _names("table"),
        "color": _tables(["Real", "Synthetic"]),
    }
    return _svg(rows, {"mark": "bar", "encoding": encoding, "width": 300, "height": {"step": 10}})


def attack_curves(exhibits: Exhibits) -> Markup:
    """ROC curves on logarithmic axes, beside guessing."""
    least = min(false[0] for false, _ in exhibits.attacks.values())
    curves = exhibits.attacks | {"Guessing": (np.array([least, 1]),) * 2}
    rows = (
        {"attack": label, "x": x, "y": y}
        for label, curve in curves.items()
        for x, y in np.transpose(curve).tolist()
    )
    ticks = [tick for tick in (0.001, 0.01, 0.1, 1) if tick >= least / 2]
    logarithmic = {
        "scale": {"type": "log", "domain": [least / 2, 1]},
        "axis": {"format": ".1~%", "values": ticks},
    }
    colours = [*(SYNTHETIC, "#8a4fb0", "#2e8b57", "#c02d3c")[: len(exhibits.attacks)], "#aaa"]
    encoding = {
        "x": _number("x", "Others wrongly accused", **logarithmic),
        "y": _number("y", "Training rows found", **logarithmic),
        "color": _names("attack", scale={"domain": list(curves), "range": colours}),
    }
    return _svg(rows, {"mark": "line", "encoding": encoding, "width": 300, "height": 220})


def trade_off(points: Sequence[Mapping[str, Any]]) -> Markup:
    """Each method's `detection` against its `membership`, as large as its `seconds`."""
    padded = {"scale": {"zero": False, "padding": 30}}
    place = {
        "x": _number("membership", "Membership attack AUC: further left is safer", **padded),
        "y": _number("detection", "Detection AUC: lower is more faithful", **padded),
    }
    size = _number(
        "seconds",
        "Seconds",
        scale={"type": "sqrt", "range": [30, 700]},
        legend={"title": "Seconds", "tickCount": 3},
    )
    layers = [
        {
            "mark": {"type": "circle", "color": SYNTHETIC, "opacity": 0.55},
            "encoding": place | {"size": size},
        },
        {
            "mark": {"type": "text", "fontWeight": "bold"},
            "encoding": place | {"text": _names("number")},
        },
    ]
    return _svg(points, {"layer": layers, "width": 460, "height": 320})
