"""The notes at the end of a job: what was decided, and what protection changed."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from textwrap import shorten

from rich.console import RenderableType
from rich.text import Text

from lookalike.columns import RealValues
from lookalike.errors import printable
from lookalike.masking import CAVEAT, Masked
from lookalike.related import RelatedSynthesizer, SequenceSynthesizer
from lookalike.related.links import HIDDEN
from lookalike.related.splitting import head_of
from lookalike.schema.yaml_form import public_line
from lookalike.synthesis import Plan, Synthesizer

MAX_LISTED = 8
AnyModel = Synthesizer | SequenceSynthesizer | RelatedSynthesizer


def render_notes(model: AnyModel) -> RenderableType:
    """What was decided, and what protection changed."""
    return Text("\n".join(filter(None, [*decisions(model), *cautions(model)])))


def decisions(model: AnyModel) -> list[str]:
    """Lines on whose the rows are, the rules, and what becomes of each column's real values."""
    lines = _of_table(model) if isinstance(model, Synthesizer) else _of_tables(model)
    return [printable(line) for line in lines if line]


def cautions(model: AnyModel) -> list[str]:
    """Lines on how training ended, and on a method that stays close to real rows."""
    return [model.outcome.remark, model.method.caveat if model.method else ""]


def people_lines(plans: Sequence[Plan]) -> list[str]:
    """Whose the rows were taken to be, and the schema line that releases a column in doubt."""
    kinds = [kind for plan in plans for kind in plan.people]
    named = [k for k in kinds if k.columns and not any(HIDDEN in name for name in k.columns)]
    main = dict.fromkeys(_some(kind.columns) for kind in named if kind.is_main)
    others = dict.fromkeys(_some(kind.columns) for kind in named if not kind.is_main)
    lines = [f"Rows with the same {columns} count as one person's." for columns in main]
    if others:
        lines.append(f"A value must also be common among the groups by: {'; '.join(others)}.")
    if doubtful := list(dict.fromkeys(name for kind in kinds for name in kind.doubtful)):
        lines.append(
            f"Protected in doubt: {', '.join(doubtful)}. If that describes no person, this schema "
            f"line releases it: {public_line(doubtful)}"
        )
    return lines


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - MAX_LISTED} more" if len(names) > MAX_LISTED else ""
    return ", ".join(names[:MAX_LISTED]) + more


def real_values_text(own: RealValues) -> str:
    """How many real values of a column can come out, and the fewest people behind any."""
    if not own.values:
        return "no real value" + f" ({own.what})" * bool(own.fewest_people)
    people = f", each of {own.fewest_people:,}+ people" if own.fewest_people else ""
    return f"{own.values:,} real value{'s' * (own.values > 1)}{people}"


def _real_values_lines(columns: Mapping[str, RealValues]) -> list[str]:
    real = [
        f"{name} ({own.values:,}; {own.fewest_people or '?'})"
        for name, own in columns.items()
        if own.values
    ]
    others = [name for name, own in columns.items() if not own.values]
    return [
        f"Real values can come out (how many; fewest people behind any): {', '.join(real)}"
        * bool(real),
        f"No real value is stored: {', '.join(others)}" * bool(others),
    ]


def _of_table(model: Synthesizer) -> list[str]:
    plan, lines = model.plan, []
    if promise := model.guarantee:
        spent = (f"{step} {share_text(rho / promise.rho)}" for step, rho in promise.spent.items())
        lines.append(
            f"Differential privacy with epsilon {promise.epsilon:g} and delta {promise.delta:g}, "
            f"for {promise.unit}."
        )
        lines.append(f"The budget went on: {', '.join(spent)}.")
    return lines + _of_plans([plan], []) + _real_values_lines(plan.real_values)


def _of_tables(model: SequenceSynthesizer | RelatedSynthesizer) -> list[str]:
    lines, tables, stored = [], model.tables, model.stored_values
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
            own += filter(None, _real_values_lines(stored[name]))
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
    lines, columns = people_lines(plans), defaultdict(list)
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
