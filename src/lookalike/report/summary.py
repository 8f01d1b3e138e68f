"""The short summary at the end of a job."""

import math
from collections import defaultdict
from dataclasses import dataclass
from textwrap import shorten

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from lookalike.errors import printable
from lookalike.synthesis import Synthesizer

MAX_LISTED = 8


@dataclass(frozen=True)
class Figure:
    """What synthetic rows score, and what as many real held-out rows do. NaN is not measured."""

    value: float = math.nan
    reference: float = math.nan


@dataclass(frozen=True)
class Scores:
    """How good and how safe a sample is."""

    rows: int
    held_out: int
    column_shapes: Figure = Figure()
    pair_trends: Figure = Figure()
    detection_auc: Figure = Figure()
    closest_distance: Figure = Figure()
    copies: Figure = Figure()


def render_scores(scores: Scores) -> RenderableType:
    """Each figure beside its reference, and what was held out for it."""
    table = Table("", "Synthetic", "Real held-out", "", box=None, pad_edge=False)
    table.columns[1].justify = table.columns[2].justify = "right"
    table.columns[3].style = "dim"
    for label, figure, style, reading in (
        ("Column shapes", scores.column_shapes, ".1%", "error: lower is better"),
        ("Pair trends", scores.pair_trends, ".1%", "error: lower is better"),
        ("Detection AUC", scores.detection_auc, ".2f", "0.5 is undetectable"),
        ("Closest training row", scores.closest_distance, ".3f", "distance: a risk if lower"),
        ("Copies of training rows", scores.copies, ".1%", "a risk if higher"),
    ):
        numbers = (
            "-" if math.isnan(x) else format(x, style) for x in (figure.value, figure.reference)
        )
        table.add_row(label, *numbers, reading)
    basis = (
        f"{scores.held_out:,} of the {scores.rows:,} real rows were held out for this check."
        if scores.held_out
        else "The table is too small to hold rows out, so nothing real stands beside this."
    )
    return Group(table, Text(f"\n{basis} It is evidence, not a guarantee."))


def render_notes(synthesizer: Synthesizer) -> RenderableType:
    """What was decided, and what protection changed."""
    plan = synthesizer.plan
    lines = []
    if plan.person:
        lines.append(f"Rows with the same {plan.person} count as one person's.")
    if plan.rules:
        rules = [shorten(rule.text, 80, placeholder=" ...") for rule in plan.rules]
        more = [f"and {len(rules) - MAX_LISTED} more"] if len(rules) > MAX_LISTED else []
        lines.append("Rules kept: " + "; ".join(rules[:MAX_LISTED] + more))
    columns = defaultdict(list)
    for name, remark in plan.remarks.items():
        columns[remark].append(name)
    lines += [f"{remark.capitalize()}: {', '.join(names)}" for remark, names in columns.items()]
    if plan.losses:
        losses = (f"{name} {share_text(lost)}" for name, lost in plan.losses.items())
        lines.append("Cells redrawn because too few people share their value: " + ", ".join(losses))
    return Text("\n".join(map(printable, [*lines, synthesizer.outcome.remark])))


def share_text(share: float) -> str:
    """A share in per cent that is never rounded to nothing."""
    return f"{share:.1%}" if share >= 0.001 else "<0.1%"
