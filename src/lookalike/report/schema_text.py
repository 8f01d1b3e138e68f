"""The inferred schema as YAML, with a remark on each column that tells nothing rare."""

from lookalike.columns import Codec
from lookalike.data import Dataset, SourceTable
from lookalike.encoding import TableEncoder
from lookalike.report.notes import (
    doubt_lines,
    made_anew_lines,
    own_rules,
    people_lines,
    real_values_text,
    share_text,
)
from lookalike.schema import related_to_yaml, to_yaml
from lookalike.synthesis import plan_dataset
from lookalike.synthesis.table_model import stored_values

MAX_LISTED = 4


def schema_text(real: Dataset) -> str:
    """Return YAML that, passed back as a schema, settles everything in the same way."""
    planned = plan_dataset(real)
    tables = {name: table for name, (table, _) in planned.items()}
    schemas, remarks, notes = {}, {}, {}
    for name, source in real.tables.items():
        head, listed = tables[name].head, stored_values(name, tables)
        names = [head.table, name] if head else [name]
        parts = [planned[own] for own in names if tables[own].plan]
        columns = source.schema.columns
        found = dict.fromkeys(columns, "orders its sequence" if parts else source.role)
        for table, rows in parts:
            found |= {n: _remark(n, rows, table.encoder) for n in table.encoder.kinds}
        remarks[name] = {n: f"{found[n]}; {real_values_text(listed[n])}" for n in columns}
        models = [table for table, _ in parts]
        notes[name] = people_lines(models) + made_anew_lines(name, models)
        notes[name] += ["Kept as a lookup, since it describes no person."] * source.is_lookup
        notes[name] += doubt_lines({name: source.doubt} if source.doubt else {})
        rules = [text for table, _ in parts for text in own_rules(table)]
        settled: dict[str, object]
        if real.needs_context:  # its rules are found again, since some are about derived columns
            settled = {"rules": list(dict.fromkeys(source.schema.rules + rules))}
            settled |= {} if real.is_alone else dict(source.table.layout.keys)
        else:
            settled = {"rules": rules, "find_rules": False, "drawn_from_data": True}
            settled |= {"unique": tables[name].uniqueness.combinations}
        schemas[name] = source.schema.model_copy(update=settled)
    if not real.is_alone:
        whole = real.declared.model_copy(update={"tables": schemas, "find_keys": False})
        return related_to_yaml(whole, remarks, notes)
    name, is_settled = real.only.name, bool(real.only.schema.person) or not real.only.people.main
    return to_yaml(schemas[name], remarks[name], notes[name], is_settled=is_settled)


def _remark(name: str, real: SourceTable, encoder: TableEncoder) -> str:
    summary, codec = real.summaries[name], encoder.own_codec(name)
    if not summary.filled:
        return "empty"
    parts = [codec.remark or _contents(name, codec, encoder) if codec else "set by a rule"]
    if summary.missing_share:
        parts.append(f"{share_text(summary.missing_share)} missing")
    if name in encoder.suppressed_share:
        parts.append(f"{share_text(encoder.suppressed_share[name])} too rare to keep")
    return "; ".join(parts)


def _contents(name: str, codec: Codec, encoder: TableEncoder) -> str:
    values, spelling = codec.examples, encoder.layout.spellings.get(name)
    shown = values.head(MAX_LISTED)
    texts = [str(value)[:32] for value in (spelling.write(shown) if spelling else shown)]
    if encoder.kinds[name] != "category" and len(texts) == 2:
        return "about " + " to ".join(texts)
    more = f" and {len(values) - MAX_LISTED} more" if len(values) > MAX_LISTED else ""
    return ", ".join(texts) + more
