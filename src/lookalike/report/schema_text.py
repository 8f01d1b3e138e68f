"""The inferred schema, with a remark on each column that tells nothing rare."""

from collections.abc import Mapping

import numpy as np

from lookalike.columns import Codec
from lookalike.models import Autoregressive, Outcome
from lookalike.related import RealTables
from lookalike.related.fitted import Fitted
from lookalike.related.fitting import designer_of
from lookalike.related.links import HIDDEN
from lookalike.related.member import Member
from lookalike.related.real_values import stored_values
from lookalike.related.splitting import head_of
from lookalike.report.notes import people_lines, real_values_text, share_text
from lookalike.schema import related_to_yaml, to_yaml
from lookalike.synthesis import Plan, RealTable
from lookalike.synthesis.synthesizer import FittedTable

MAX_LISTED = 4


def schema_text(real: RealTable | RealTables) -> str:
    """YAML that, passed back as a schema, settles everything the same way."""
    if isinstance(real, RealTables):
        return _related_text(real)
    plan = Plan.of(real)
    listed, schema = plan.real_values, real.schema
    if schema.is_sequence:  # its rules are found again, among its heads and its steps
        member = Member(real.table, schema, [], real.people, real.table.name)
        listed = stored_values(real.table.name, _designed({real.table.name: member})[0])
    else:
        rules = [rule.text for rule in plan.rules]
        settled = {"rules": rules, "find_rules": False, "drawn_from_data": True}
        schema = schema.model_copy(update=settled)
    remarks = {n: f"{_remark(n, real, plan)}; {real_values_text(listed[n])}" for n in plan.kinds}
    is_settled = bool(schema.person) or not real.people.main
    return to_yaml(schema, remarks, people_lines([plan]), is_settled=is_settled)


def _designed(members: Mapping[str, Member]) -> tuple[dict[str, Fitted], dict[str, RealTable]]:
    """The tables as a fit would leave them but for their networks, and their training rows."""
    designer, tables, rows = designer_of(members, {}), {}, {}
    for name in designer.members:
        tables[name], planned = designer.design(name, np.random.default_rng(0))
        if planned:
            plan, rows[name] = planned
            learned = FittedTable(plan=plan, method=Autoregressive(), outcome=Outcome())
            tables[name] = Fitted(tables[name].design.model_copy(update={"learned": learned}))
    return tables, rows


def _related_text(real: RealTables) -> str:
    """Rules are listed, but also found again: some are about the numbers of children."""
    (designed, rows), tables, remarks, notes = _designed(real.members), {}, {}, {}
    for name, member in real.members.items():
        parts = [(designed[n].plan, rows[n]) for n in (head_of(name), name) if n in rows]
        rules = [rule.text for plan, _ in parts for rule in plan.rules if HIDDEN not in rule.text]
        rules = list(dict.fromkeys(member.schema.rules + rules))
        tables[name] = member.schema.model_copy(
            update=dict(member.table.layout.keys) | {"rules": rules}
        )
        remarks[name] = dict.fromkeys(
            member.schema.columns, "orders its sequence" if parts else member.fate
        )
        remarks[name] |= {n: _remark(n, own, plan) for plan, own in parts for n in plan.kinds}
        listed = stored_values(name, designed)
        remarks[name] = {
            n: f"{remarks[name][n]}; {real_values_text(listed[n])}" for n in member.schema.columns
        }
        notes[name] = people_lines([plan for plan, _ in parts])
    return related_to_yaml(
        real.declared.model_copy(update={"tables": tables, "find_keys": False}), remarks, notes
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
