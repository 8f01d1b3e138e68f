"""The inferred schema, with a remark on each column that tells nothing rare."""

from lookalike.columns import Codec
from lookalike.report.notes import share_text
from lookalike.schema import to_yaml
from lookalike.synthesis import Plan, RealTable

MAX_LISTED = 4


def schema_text(real: RealTable, plan: Plan) -> str:
    """YAML that, passed back as a schema, settles everything the same way."""
    settled = {
        "rules": [rule.text for rule in plan.rules],
        "find_rules": False,
        "drawn_from_data": True,
    }
    remarks = {name: _remark(name, real, plan) for name in plan.kinds}
    return to_yaml(real.schema.model_copy(update=settled), remarks)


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
