"""The notes at the end of a job: what was decided, and what protection changed."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from textwrap import shorten

import polars as pl
from rich.console import RenderableType
from rich.text import Text

from lookalike.columns import FreshCodec, RealValues
from lookalike.errors import printable
from lookalike.masking import CAVEAT, Masked
from lookalike.private import Guarantee
from lookalike.schema.yaml_form import columns_line, public_line, public_table_line
from lookalike.synthesis import Synthesizer, TableModel
from lookalike.synthesis.table_model import TableModels, stored_values, user_tables

MAX_LISTED = 8
# Why a column of each kind is made anew. Any other kind has too few people for each value.
TAKEN_FOR = {"identifier": "identifiers", "personal": "personal details"}
Broken = Mapping[str, Collection[str]]  # by table, the texts of the rules that the output breaks


def render_notes(model: Synthesizer, broken: Broken | None = None) -> RenderableType:
    """Return the decisions of a fit, then how its training ended and any caveat of its method."""
    cautions = [model.outcome.remark, model.method.caveat if model.method else ""]
    return Text("\n".join(filter(None, [*decisions(model, broken), *cautions])))


def decisions(model: Synthesizer, broken: Broken | None = None) -> list[str]:
    """Say whose the rows are, which rules are kept, and what becomes of the real values."""
    lines = _of_guarantee(model.guarantee) if model.guarantee else []
    for name, table in user_tables(model.tables).items():
        own = _of_table(name, model.tables, (broken or {}).get(name, ())) if table.plan else []
        lines += own if table.is_alone else [f"{name}:", *(f"  {line}" for line in own)] * bool(own)
    tables = {name: table for name, table in model.tables.items() if table.rows}
    groups = {
        "Kept as lookups, which `public: false` in the schema prevents": [
            name for name, table in tables.items() if table.is_lookup
        ],
        "Kept as they are": [
            name for name, table in tables.items() if table.role == "public" and not table.is_lookup
        ],
        "Too short to learn, so their rows are made up": [
            name for name, table in tables.items() if table.role == "made up"
        ],
    }
    doubts = {name: table.doubt for name, table in tables.items() if table.doubt}
    return list(map(printable, lines + _group_lines(groups) + doubt_lines(doubts)))


def doubt_lines(doubts: Mapping[str, str]) -> list[str]:
    """Say why some tables are not taken for lookups, and which schema line keeps each."""
    return [
        f"Protected in doubt: {name}, since {doubt}. If it describes no person, this schema line "
        f"keeps it as it is: {public_table_line(name)}"
        for name, doubt in doubts.items()
    ]


def _group_lines(groups: Mapping[str, Sequence[str]]) -> list[str]:
    """Write each group that is not empty as its heading and its members."""
    return [f"{heading}: {', '.join(names)}" for heading, names in groups.items() if names]


def own_rules(table: TableModel) -> list[str]:
    """Return the text of a table's rules, leaving out those that involve derived columns."""
    derived = table.encoder.kinds.keys() - table.dtypes.keys()
    return [
        rule.text for rule in table.encoder.rules if derived.isdisjoint([*rule.reads, *rule.writes])
    ]


def people_lines(parts: Sequence[TableModel]) -> list[str]:
    """Say whose the rows were taken to be, and which schema line releases a column in doubt."""
    kinds = [kind for part in parts for kind in part.encoder.people]
    keyed = [kind for kind in kinds if kind.columns]
    main = dict.fromkeys(_abridged(kind.columns) for kind in keyed if kind.is_main)
    others = dict.fromkeys(_abridged(kind.columns) for kind in keyed if not kind.is_main)
    lines = [f"Rows with the same {columns} count as one person's." for columns in main]
    if others:
        lines.append(f"A value must also be common among the groups by: {'; '.join(others)}.")
    if doubtful := list(dict.fromkeys(name for kind in kinds for name in kind.doubtful)):
        lines.append(
            f"Protected in doubt: {', '.join(doubtful)}. If that describes no person, this schema "
            f"line releases it: {public_line(doubtful)}"
        )
    return lines


def made_anew_lines(table: str, parts: Sequence[TableModel]) -> list[str]:
    """Say why columns that are mostly numbers or dates are made anew, and how to learn them."""
    groups: defaultdict[str, dict[str, dict[str, str]]] = defaultdict(dict)
    for part in parts:
        for name in filter(parts[-1].dtypes.__contains__, part.encoder.generated_columns):
            codec = part.encoder.codecs[name]
            is_key = name in parts[-1].layout.keys.primary_key and not parts[-1].is_alone
            if (
                isinstance(codec, FreshCodec)
                and codec.reads_as
                and codec.missing < 1
                and not is_key
            ):
                taken = TAKEN_FOR.get(part.encoder.kinds[name], "codes that few people share")
                are = "Mostly " + codec.reads_as if codec.dtype == pl.String else "Numbers"
                kind = "number" if codec.reads_as == "numbers" else "time"
                groups[f"{are}, but made anew as {taken}"][name] = {"kind": kind}
    among = table if parts and not parts[-1].is_alone else None
    return [
        f"{why}: {', '.join(columns)}. To learn them instead: {columns_line(columns, among)}"
        for why, columns in groups.items()
    ]


def _abridged(names: Sequence[str]) -> str:
    more = f" and {len(names) - MAX_LISTED} more" if len(names) > MAX_LISTED else ""
    return ", ".join(names[:MAX_LISTED]) + more


def real_values_text(own: RealValues) -> str:
    """Say how many real values of a column can come out, and the fewest people behind any."""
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
    heading = "Real values can come out (how many; fewest people behind any)"
    return _group_lines({heading: real, "No real value is stored": others})


def _of_guarantee(guarantee: Guarantee) -> list[str]:
    spent = (f"{step} {share_text(rho / guarantee.rho)}" for step, rho in guarantee.spent.items())
    return [
        f"Differential privacy with epsilon {guarantee.epsilon:g} and delta {guarantee.delta:g}, "
        f"for {guarantee.unit}.",
        f"The budget went on: {', '.join(spent)}.",
    ]


def _as_kept(texts: Sequence[str], broken: Collection[str]) -> list[str]:
    """Leave out the broken rules, and qualify `a -> b`, which allows exceptions and rare keys."""
    return [f"nearly {t}" if " -> " in t else t for t in texts if t not in broken]


def _of_table(name: str, tables: TableModels, broken: Collection[str]) -> list[str]:
    """Describe one learned table together with its head, in terms of the user's own columns."""
    table = tables[name]
    parts = [tables[table.head.table], table] if table.head else [table]
    lines = [f"People are counted by {table.root}."] * bool(table.root) + people_lines(parts)
    split = [own.name for own in table.layout.structures if own.name in table.layout.columns]
    lines += _group_lines({"Cells learned in parts": list(dict.fromkeys(split))})
    remarks = defaultdict(list)
    for part in parts:
        for column in filter(table.dtypes.__contains__, part.encoder.generated_columns):
            remarks[str(part.encoder.codecs[column].remark).capitalize()].append(column)
    if index := table.sequence_index:
        key = table.owner.columns if table.owner else ()
        within = f" for each {', '.join(key)}" * set(key).issubset(table.dtypes)
        lines.append(f"Rows follow one another by {index}{within}.")
    if table.head:
        head = parts[0].encoder
        constant = [n for n in head.kinds if n in table.dtypes and n not in head.generated_columns]
        lines += _group_lines({"Constant within a sequence": constant})
    rules = [text for part in parts for text in own_rules(part)]
    rules += [total.text for total in table.totals]
    if rules := [shorten(text, 80, placeholder=" ...") for text in _as_kept(rules, broken)]:
        more = [f"and {len(rules) - MAX_LISTED} more"] if len(rules) > MAX_LISTED else []
        lines.append("Rules kept: " + "; ".join(rules[:MAX_LISTED] + more))
    imposed = [rule for part in parts for rule in part.encoder.rules if rule.contradicted]
    if shares := [f"{rule.text} ({rule.contradicted:.0%})" for rule in imposed]:
        lines.append("Declared rules that this share of the real rows break: " + "; ".join(shares))
    lines += table.uniqueness.lines + _group_lines(remarks) + made_anew_lines(name, parts)
    if shares := [
        f"{part.encoder.label(column)} {share_text(share)}"
        for part in parts
        for column, share in part.encoder.suppressed_share.items()
        if column in table.dtypes
    ]:
        lines.append("Cells redrawn because too few people share their value: " + ", ".join(shares))
    return lines + _real_values_lines(stored_values(name, tables))


def render_masking(masked: Masked) -> RenderableType:
    """Say what masking did to each column."""
    return Text("\n".join(map(printable, [*_group_lines(masked.columns), CAVEAT])))


def share_text(share: float) -> str:
    """Write a share in per cent, so that it is never rounded to nothing."""
    return f"{share:.1%}" if share >= 0.001 else "<0.1%"
