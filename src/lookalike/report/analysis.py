"""The user's own analyses, for the terminal, for JSON and as charts."""

import math
from dataclasses import asdict
from typing import Any

from markupsafe import Markup
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from lookalike.errors import printable
from lookalike.evaluation.analysis import Findings
from lookalike.evaluation.analysis.regression import Estimate
from lookalike.evaluation.analysis.survival import Curve
from lookalike.report.charts import _nominal, _quantitative, _svg, _table_colours

UNITS = {
    "linear": "Coefficients",
    "logit": "Log odds ratios",
    "poisson": "Log rate ratios",
    "cox": "Log hazard ratios",
}


def estimate_text(own: Estimate) -> str:
    """Write a coefficient with its interval, or a dash if it has none."""
    if own.reason:
        return "-"
    decimals = max(1 - math.floor(math.log10(own.high - own.value)), 0)
    style = f".{decimals}f" if decimals <= 6 else ".2e"
    return f"{own.value:{style}} ({own.low:{style}}, {own.high:{style}})"


def overlap_text(overlap: float) -> str:
    """Write an overlap, or NaN as a dash."""
    return "-" if math.isnan(overlap) else f"{overlap:.2f}"


def remarks(found: Findings) -> list[str]:
    """Return the notes, and the reason for each coefficient that is not judged."""
    unjudged = (own for own in found.coefficients if own.finding and not own.status)
    return [*found.notes, *(f"{own.term} {own.finding}." for own in unjudged)]


def as_json(found: Findings) -> dict[str, Any]:
    """Return an analysis as the JSON report holds it."""

    def plain(fields: dict[str, Any]) -> dict[str, Any]:
        return {
            name: None if value == "" or (isinstance(value, float) and math.isnan(value)) else value
            for name, value in fields.items()
        }

    coefficients = [
        asdict(own, dict_factory=lambda pairs: plain(dict(pairs))) | plain({"overlap": own.overlap})
        for own in found.coefficients
    ]
    return {
        "formula": found.formula,
        "family": found.family,
        "rows": found.rows,
        "status": found.verdict.level,
        "reasons": found.verdict.reasons,
        **plain({"overlap": found.overlap}),
        "coefficients": coefficients,
        "curves": [asdict(curve) for curve in found.curves],
        "notes": found.notes,
    }


def for_terminal(found: Findings) -> RenderableType:
    """Lay out both sets of coefficients under their formula."""
    headings = UNITS[found.family], "Real (95%)", "Synthetic (95%)", "Overlap", ""
    table = Table(*headings, box=None, pad_edge=False)
    for column in table.columns[1:4]:
        column.justify = "right"
    for own in found.coefficients:
        figures = estimate_text(own.real), estimate_text(own.synthetic), overlap_text(own.overlap)
        table.add_row(Text(printable(own.term)), *figures, own.status or "")
    notes = (Text(printable(line), style="dim") for line in remarks(found))
    return Group(Text(printable(found.formula), style="bold"), table, *notes)


def forest_plot(found: Findings) -> Markup:
    """Draw both intervals of each coefficient in real standard errors, so that all fit one axis."""
    rows = (
        {"term": own.term, "table": table}
        | {name: getattr(estimate, name) / own.real.error for name in ("value", "low", "high")}
        for own in found.coefficients
        for table, estimate in (("Real", own.real), ("Synthetic", own.synthetic))
        if own.status and not estimate.reason
    )
    place = {
        "y": _nominal("term", axis={"labelLimit": 190}),
        "yOffset": _nominal("table"),
        "color": _table_colours(["Real", "Synthetic"]),
    }
    title = "Coefficient, in real standard errors"
    span = {"x": _quantitative("low", title), "x2": {"field": "high"}}
    point = {"x": _quantitative("value", title)}
    layers = [
        {"mark": {"type": "rule", "color": "#999"}, "encoding": {"x": {"datum": 0}}},
        {"mark": {"type": "rule", "strokeWidth": 2}, "encoding": place | span},
        {"mark": {"type": "circle", "size": 50, "opacity": 1}, "encoding": place | point},
    ]
    return _svg(rows, {"layer": layers, "width": 340, "height": {"step": 13}})


def survival_plot(curve: Curve, found: Findings) -> Markup:
    """Draw a group's real and synthetic Kaplan-Meier curves, on the time axis of all groups."""
    rows = (
        {"table": table, "time": time, "share": share}
        for table, shares in (("Real", curve.real), ("Synthetic", curve.synthetic))
        for time, share in zip(curve.times, shares, strict=False)
    )
    end = max(own.times[-1] for own in found.curves)
    share = {"scale": {"domain": [0, 1]}, "axis": {"format": ".0%"}}
    encoding = {
        "x": _quantitative("time", "Time", scale={"domain": [0, end]}),
        "y": _quantitative("share", "Free of the event", **share),
        "color": _table_colours(["Real", "Synthetic"], legend=None),
    }
    mark = {"type": "line", "interpolate": "step-after"}
    return _svg(rows, {"mark": mark, "encoding": encoding, "width": 270, "height": 170})
