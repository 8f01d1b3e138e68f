"""Charts as SVG, drawn once by Vega-Lite so that the page needs no script.

Users' text enters a chart only as data or as a title, never as a field name or an expression.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from markupsafe import Markup

from lookalike.arrays import Floats
from lookalike.errors import printable
from lookalike.evaluation.chart_data import ChartData, Distribution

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


def _quantitative(field: str, title: str | None = None, **more: Any) -> Spec:
    return {"field": field, "type": "quantitative", "title": title} | more


def _nominal(field: str, **more: Any) -> Spec:
    return {"field": field, "type": "nominal", "title": None, "sort": None} | more


def _table_colours(labels: Iterable[str], **more: Any) -> Spec:
    colours = {label: SYNTHETIC if label == "Synthetic" else REAL for label in labels}
    scale = {"domain": list(colours), "range": list(colours.values())}
    return _nominal("table", scale=scale, **more)


def distribution(column: Distribution, width: int = 135, height: int = 100) -> Markup:
    """Draw bars for a categorical column, or overlaid histograms and CDFs for a numeric column."""
    colour, percent = _table_colours(column.shares, legend=None), {"format": ".0%", "tickCount": 4}
    if column.edges is None:
        rows = (
            {"table": label, "category": category, "share": share}
            for label, shares in column.shares.items()
            for category, share in zip(column.categories or [], shares.tolist(), strict=True)
        )
        bars = {
            "x": _quantitative("share", axis=percent),
            "y": _nominal("category"),
            "yOffset": _nominal("table"),
            "color": colour,
        }
        return _svg(rows, {"mark": "bar", "encoding": bars, "width": 200, "height": {"step": 7}})

    edges = column.edges
    axis = {"tickCount": 3, "grid": False, "labelOverlap": True, "labelSeparation": 6}
    digits = {"format": "~s" if np.abs(edges).max() >= 1e4 else ".6~g"}
    x = _quantitative("x", scale={"zero": False, "nice": False}, axis=axis | digits)
    if column.dtype and (unit := MILLISECONDS.get(column.dtype.base_type())):
        clock = {"format": "%H:%M"} if column.dtype == pl.Time else {}
        edges = edges * unit
        x |= {"type": "temporal", "scale": {"type": "utc"}, "axis": axis | clock}
    rows = (
        {"table": label, "x": edge, "share": share, "cdf": cdf}
        for label, shares in column.shares.items()
        for edge, share, cdf in np.c_[
            edges, np.r_[shares, shares[-1]], np.r_[0, shares.cumsum()]
        ].tolist()
    )

    def layer(field: str, mark: Spec) -> Spec:
        y = _quantitative(field, stack=None, axis=percent)
        return {"mark": mark, "encoding": {"x": x, "y": y, "color": colour}}

    steps, size = {"interpolate": "step-after"}, {"width": width, "height": height}
    only_real = {"transform": [{"filter": "datum.table != 'Synthetic'"}]}
    histograms = [
        layer("share", steps | {"type": "area", "opacity": 0.35}) | only_real,
        layer("share", steps | {"type": "line", "strokeWidth": 1.2}),
    ]
    cdf = layer("cdf", {"type": "line", "strokeWidth": 1.5, "opacity": 0.85})
    return _svg(rows, {"hconcat": [{"layer": histograms} | size, cdf | size], "spacing": 8})


def heat_maps(chart_data: ChartData) -> dict[str, Markup]:
    """Draw the real associations, the synthetic associations, and their difference."""
    real, synthetic = chart_data.associations.values()
    matrices = chart_data.associations | {"Synthetic minus real": synthetic - real}
    return {
        label: _heat_map(chart_data.heat_map_columns, matrix) for label, matrix in matrices.items()
    }


def _heat_map(names: Sequence[str], matrix: Floats) -> Markup:
    rows = (
        {"a": names[i], "b": names[j], "v": round(float(v), 3)}
        for (i, j), v in np.ndenumerate(matrix)
        if i != j
    )
    domain = [printable(name) for name in names]
    labels = {"labelLimit": 90, "ticks": False, "domain": False, "labelFontSize": 9}
    x, y = (_nominal(field, axis=labels, scale={"domain": domain}) for field in "ab")
    scale, legend = {"scheme": "redblue", "domain": [-1, 1]}, {"gradientLength": 140}
    encoding = {"x": x, "y": y, "color": _quantitative("v", scale=scale, legend=legend)}
    side = int(np.clip(24 * len(names), 120, 250))
    return _svg(rows, {"mark": "rect", "encoding": encoding, "width": side, "height": side})


def skills(chart_data: ChartData) -> Markup:
    """Draw each learner's holdout score after training on real rows and on synthetic rows."""
    rows = (
        {"task": f"{learner}: {target}", "table": table, "score": max(score, 0)}
        for target, learner, *scores in sorted(chart_data.skills)
        for table, score in zip(("Real", "Synthetic"), scores, strict=True)
    )
    encoding = {
        "x": _quantitative("score", "Score on the holdout", scale={"domain": [0, 1]}),
        "y": _nominal("task", axis={"labelLimit": 190}),
        "yOffset": _nominal("table"),
        "color": _table_colours(["Real", "Synthetic"]),
    }
    return _svg(rows, {"mark": "bar", "encoding": encoding, "width": 300, "height": {"step": 10}})


def attack_curves(chart_data: ChartData) -> Markup:
    """Draw each attack's ROC curve on logarithmic axes, with the line for guessing."""
    least = min(false[0] for false, _ in chart_data.attacks.values())
    curves = chart_data.attacks | {"Guessing": (np.array([least, 1]),) * 2}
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
    colours = [*(SYNTHETIC, "#8a4fb0", "#2e8b57", "#c02d3c")[: len(chart_data.attacks)], "#aaa"]
    encoding = {
        "x": _quantitative("x", "False positive rate", **logarithmic),
        "y": _quantitative("y", "Share of training rows found", **logarithmic),
        "color": _nominal("attack", scale={"domain": list(curves), "range": colours}),
    }
    return _svg(rows, {"mark": "line", "encoding": encoding, "width": 300, "height": 220})


def trade_off(points: Sequence[Mapping[str, Any]]) -> Markup:
    """Plot each method's `detection` AUC against its `membership` AUC, sized by `seconds`."""
    padded = {"scale": {"zero": False, "padding": 30}}
    place = {
        "x": _quantitative("membership", "Membership attack AUC: further left is safer", **padded),
        "y": _quantitative("detection", "Detection AUC: lower is more faithful", **padded),
    }
    scale, legend = {"type": "sqrt", "range": [30, 700]}, {"title": "Seconds", "tickCount": 3}
    size = _quantitative("seconds", "Seconds", scale=scale, legend=legend)
    circle = {"type": "circle", "color": SYNTHETIC, "opacity": 0.55}
    text = {"type": "text", "fontWeight": "bold"}
    layers = [
        {"mark": circle, "encoding": place | {"size": size}},
        {"mark": text, "encoding": place | {"text": _nominal("number")}},
    ]
    return _svg(points, {"layer": layers, "width": 460, "height": 320})
