"""The notes at the end of a job: what was decided, and what protection changed."""

from collections import defaultdict
from textwrap import shorten

from rich.console import RenderableType
from rich.text import Text

from lookalike.errors import printable
from lookalike.masking import CAVEAT, Masked
from lookalike.synthesis import Synthesizer

MAX_LISTED = 8


def render_notes(synthesizer: Synthesizer) -> RenderableType:
    """What was decided, and what protection changed."""
    plan = synthesizer.plan
    lines = []
    if promise := synthesizer.guarantee:
        spent = (f"{step} {share_text(rho / promise.rho)}" for step, rho in promise.spent.items())
        lines.append(
            f"Differential privacy with epsilon {promise.epsilon:g} and delta {promise.delta:g}, "
            f"for {promise.unit}."
        )
        lines.append(f"The budget went on: {', '.join(spent)}.")
    elif plan.person:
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
        losses = (f"{plan.label(name)} {share_text(lost)}" for name, lost in plan.losses.items())
        lines.append("Cells redrawn because too few people share their value: " + ", ".join(losses))
    lines += [synthesizer.outcome.remark, synthesizer.method.caveat]
    return Text("\n".join(map(printable, filter(None, lines))))


def render_masking(masked: Masked) -> RenderableType:
    """What became of each column."""
    lines = [f"{what}: {', '.join(names)}" for what, names in masked.columns.items() if names]
    return Text("\n".join(map(printable, [*lines, CAVEAT])))


def share_text(share: float) -> str:
    """A share in per cent that is never rounded to nothing."""
    return f"{share:.1%}" if share >= 0.001 else "<0.1%"
