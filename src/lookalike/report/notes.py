"""The notes at the end of a job: what was decided, and what protection changed."""

from collections import defaultdict
from collections.abc import Mapping
from textwrap import shorten

from rich.console import RenderableType
from rich.text import Text

from lookalike.errors import printable
from lookalike.masking import CAVEAT, Masked
from lookalike.related import RelatedSynthesizer, SequenceSynthesizer
from lookalike.related.fitted import Fitted
from lookalike.related.links import HIDDEN
from lookalike.related.splitting import head_of
from lookalike.synthesis import Plan, Synthesizer

MAX_LISTED = 8


def render_notes(model: Synthesizer | SequenceSynthesizer | RelatedSynthesizer) -> RenderableType:
    """What was decided, and what protection changed."""
    lines = _of_table(model) if isinstance(model, Synthesizer) else _of_tables(model.tables)
    lines += [model.outcome.remark, model.method.caveat if model.method else ""]
    return Text("\n".join(map(printable, filter(None, lines))))


def _of_table(model: Synthesizer) -> list[str]:
    plan, lines = model.plan, []
    if promise := model.guarantee:
        spent = (f"{step} {share_text(rho / promise.rho)}" for step, rho in promise.spent.items())
        lines.append(
            f"Differential privacy with epsilon {promise.epsilon:g} and delta {promise.delta:g}, "
            f"for {promise.unit}."
        )
        lines.append(f"The budget went on: {', '.join(spent)}.")
    elif plan.person:
        lines.append(f"Rows with the same {plan.person} count as one person's.")
    return lines + _of_plans([plan], [])


def _of_tables(tables: Mapping[str, Fitted]) -> list[str]:
    lines = []
    for name, fitted in tables.items():
        design, head = fitted.design, tables.get(head_of(name))
        if design.learned and not name.startswith(HIDDEN):
            own = [f"People are counted by {design.root}."] * (design.root != name)
            plans = [head.plan, fitted.plan] if head else [fitted.plan]
            if constant := [
                n
                for n in plans[0].kinds
                if head and n not in (*plans[0].remarks,) and not n.startswith(HIDDEN)
            ]:
                own.append(f"Constant within a sequence: {', '.join(constant)}")
            own += _of_plans(plans, [total.text for total in design.totals])
            lines += (
                own
                if design.stands_alone
                else [f"{name}:", *(f"  {line}" for line in own)] * bool(own)
            )
    designs = {name: fitted.design for name, fitted in tables.items() if fitted.design.rows}
    referred = {r.link.table for design in designs.values() for r in design.references}
    groups = {
        "Kept as they are": [name for name, d in designs.items() if d.fate == "public"],
        "Too short to learn, so their values only count 1, 2, 3": [
            name for name, design in designs.items() if design.fate == "made up"
        ],
        "If these hold nothing private, `public: true` in the schema keeps them as they are": [
            name
            for name, d in designs.items()
            if name in referred and d.fate != "public" and not d.links and not d.is_personal
        ],
    }
    return lines + [f"{what}: {', '.join(names)}" for what, names in groups.items() if names]


def _of_plans(plans: list[Plan], more_rules: list[str]) -> list[str]:
    """Of the user's own columns."""
    lines, columns = [], defaultdict(list)
    rules = [rule.text for plan in plans for rule in plan.rules if HIDDEN not in rule.text]
    if rules := [shorten(text, 80, placeholder=" ...") for text in rules + more_rules]:
        more = [f"and {len(rules) - MAX_LISTED} more"] if len(rules) > MAX_LISTED else []
        lines.append("Rules kept: " + "; ".join(rules[:MAX_LISTED] + more))
    for name, remark in (pair for plan in plans for pair in plan.remarks.items()):
        if not name.startswith(HIDDEN):
            columns[remark].append(name)
    lines += [f"{remark.capitalize()}: {', '.join(names)}" for remark, names in columns.items()]
    losses = [
        f"{plan.label(name)} {share_text(lost)}"
        for plan in plans
        for name, lost in plan.losses.items()
        if not name.startswith(HIDDEN)
    ]
    if losses:
        lines.append("Cells redrawn because too few people share their value: " + ", ".join(losses))
    return lines


def render_masking(masked: Masked) -> RenderableType:
    """What became of each column."""
    lines = [f"{what}: {', '.join(names)}" for what, names in masked.columns.items() if names]
    return Text("\n".join(map(printable, [*lines, CAVEAT])))


def share_text(share: float) -> str:
    """A share in per cent that is never rounded to nothing."""
    return f"{share:.1%}" if share >= 0.001 else "<0.1%"
