"""The inferred schema, with a remark on each column that tells nothing rare."""

import numpy as np

from lookalike.columns import Codec
from lookalike.related import RealTables
from lookalike.related.fitting import designer_of
from lookalike.related.links import HIDDEN
from lookalike.related.splitting import head_of
from lookalike.report.notes import share_text
from lookalike.schema import related_to_yaml, to_yaml
from lookalike.synthesis import Plan, RealTable

MAX_LISTED = 4


def schema_text(real: RealTable | RealTables) -> str:
    """YAML that, passed back as a schema, settles everything the same way."""
    if isinstance(real, RealTables):
        return _related_text(real)
    plan = Plan.of(real)
    if real.schema.is_sequence:  # its rules are found again, among its heads and its steps
        return to_yaml(real.schema, {name: _remark(name, real, plan) for name in plan.kinds})
    settled = {
        "rules": [rule.text for rule in plan.rules],
        "find_rules": False,
        "drawn_from_data": True,
    }
    remarks = {name: _remark(name, real, plan) for name in plan.kinds}
    return to_yaml(real.schema.model_copy(update=settled), remarks)


def _related_text(real: RealTables) -> str:
    """Rules are listed, but also found again: some are about the numbers of children."""
    designer, tables, remarks = designer_of(real.members, {}), {}, {}
    planned = {
        name: designer.design(name, np.random.default_rng(0))[1] for name in designer.members
    }
    for name, member in real.members.items():
        parts = list(filter(None, (planned.get(head_of(name)), planned[name])))
        rules = [rule.text for plan, _ in parts for rule in plan.rules if HIDDEN not in rule.text]
        rules = list(dict.fromkeys(member.schema.rules + rules))
        tables[name] = member.schema.model_copy(
            update=dict(member.table.layout.keys) | {"rules": rules}
        )
        remarks[name] = dict.fromkeys(
            member.schema.columns, "orders its sequence" if parts else member.fate
        )
        remarks[name] |= {n: _remark(n, own, plan) for plan, own in parts for n in plan.kinds}
    return related_to_yaml(
        real.declared.model_copy(update={"tables": tables, "find_keys": False}), remarks
    )


def _remark(name: str, real: RealTable, plan: Plan) -> str:
    summary, codec = real.summaries[name], plan.codecs.get(name)
    if not summary.filled:
        return "empty"
    reduced = any(name in rule.reduce(real.table.frame.head(2)) for rule in plan.rules)
    parts = [
        "set by a rule" if reduced or not codec else codec.remark or _contents(name, codec, plan)
    ]
    if summary.missing_share:
        parts.append(f"{share_text(summary.missing_share)} missing")
    if name in plan.losses:
        parts.append(f"{share_text(plan.losses[name])} too rare to keep")
    return "; ".join(parts)


def _contents(name: str, codec: Codec, plan: Plan) -> str:
    values, spelling = codec.examples, plan.layout.spellings.get(name)
    shown = values.head(MAX_LISTED)
    texts = [str(value)[:32] for value in (spelling.write(shown) if spelling else shown)]
    if plan.kinds[name] != "category" and len(texts) == 2:
        return "about " + " to ".join(texts)
    more = f" and {len(values) - MAX_LISTED} more" if len(values) > MAX_LISTED else ""
    return ", ".join(texts) + more
