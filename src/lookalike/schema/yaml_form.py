"""The schema as a YAML file that a person can read and edit."""

import json
import os
import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from string import Template
from typing import Any, Self, cast

import yaml
from pydantic import ValidationError

from lookalike.errors import LookalikeError, Notice, listing, naming, printable
from lookalike.records import faults
from lookalike.schema.model import Schema
from lookalike.schema.sdv import Import, is_sdv

MAX_BYTES = 5_000_000
OneSource = Schema | Mapping[str, Any] | str | os.PathLike[str]
SchemaSource = OneSource | Sequence[OneSource] | None
OF_SEVERAL = {"tables", "find_keys"}  # beside these, a schema of several tables has only:
OF_BOTH = {"person", "locale"}


def load_schema(source: SchemaSource, name: str = "table", columns: Collection[str] = ()) -> Schema:
    """A table's schema from a YAML file or a mapping of that form, or from SDV's JSON.

    Of several sources, the later ones add to the earlier and override them.
    """
    return _loaded(source, lambda content: _from_sdv(content, name, columns), is_several=False)


def load_related(source: SchemaSource, columns: Mapping[str, Collection[str]]) -> Schema:
    """Load the schema of several tables in the same way, given the names of their columns."""

    def from_sdv(content: object) -> dict[str, Any]:
        return {"tables": {n: _from_sdv(content, n, own, columns) for n, own in columns.items()}}

    schema = _loaded(source, from_sdv, is_several=True)
    parents = (key.table for table in schema.tables.values() for key in table.foreign_keys)
    if unknown := {*schema.tables, *parents, *filter(None, [schema.person])} - set(columns):
        raise LookalikeError(
            f"The schema names the table {listing(sorted(unknown))}, but the tables are "
            f"{listing(columns)}."
        )
    return schema


class AnnotatedSchema(Schema):
    """An inferred schema, which keeps the YAML text that it was read from, with its remarks."""

    _text: str = ""

    @classmethod
    def of(cls, text: str) -> Self:
        """Read the text that `inspect` writes."""
        schema = cls.model_validate(yaml.load(text, yaml.BaseLoader))
        schema._text = text
        return schema

    def to_yaml(self) -> str:
        is_unchanged = self.of(self._text) == self
        return self._text if is_unchanged else super().to_yaml()

    def __str__(self) -> str:
        return self.to_yaml()


def sources_of(source: SchemaSource) -> list[OneSource]:
    """One source, several or none, as a list."""
    if isinstance(source, Sequence) and not isinstance(source, str) and not is_sdv(source):
        return list(source)
    return [] if source is None else [cast(OneSource, source)]


def _loaded(source: SchemaSource, from_sdv: Callable[[Any], object], *, is_several: bool) -> Schema:
    merged: dict[str, Any] = {}
    for own in sources_of(source):
        where = f"The schema {own}" if isinstance(own, str | os.PathLike) else "The schema"
        content = _read(Path(own)) if isinstance(own, str | os.PathLike) else own
        if is_sdv(content):
            with naming(where):
                content = from_sdv(content)
        stated = _validated(content or {}, where).model_dump(exclude_unset=True)
        if not is_several and stated.keys() & OF_SEVERAL:
            raise LookalikeError(f"{where} is of several tables, but the data is one table.")
        if is_several and (misplaced := sorted(stated.keys() - OF_SEVERAL - OF_BOTH)):
            raise LookalikeError(
                f"{where} has {listing(misplaced)} at its top, but the data is several tables. "
                "Put that under `tables:` and the name of a table."
            )
        merged = _merged(merged, stated)
    return _validated(merged, "The schema")


def _merged(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(old)
    for name, value in new.items():
        if isinstance(value, dict):
            value = _merged(old.get(name, {}), value)
        elif isinstance(value, list) and name in ("rules", "foreign_keys", "unique"):
            value = old.get(name, []) + value
        merged[name] = value
    return merged


def _validated(content: object, where: str) -> Schema:
    try:
        return Schema.model_validate(content)
    except ValidationError as error:
        raise LookalikeError(f"{where} is not valid. {faults(error)}.") from error


def _from_sdv(
    content: object, name: str, columns: Collection[str], tables: Collection[str] = ()
) -> dict[str, Any]:
    imported = Import(name, columns, tables)
    try:
        imported.read(content)
    except (KeyError, TypeError, AttributeError) as error:
        raise LookalikeError(f"it is not in any form that SDV writes (at {error}).") from error
    if imported.left_out:
        notice = f"Not imported from SDV: {'; '.join(imported.left_out)}."
        warnings.warn(notice, Notice, stacklevel=2)
    return imported.schema


def _read(path: Path) -> Any:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise LookalikeError(f"The schema {path} is over the limit of {MAX_BYTES:,} bytes.")
        if path.suffix.lower() == ".json":
            return json.loads(path.read_bytes())
        # This loader keeps every scalar as text, so `levels: [yes, no, 01]` means what it says.
        return yaml.load(path.read_bytes(), yaml.BaseLoader)
    except OSError as error:
        raise LookalikeError(f"Cannot read the schema {path}: {error.strerror}.") from error
    except (json.JSONDecodeError, UnicodeError) as error:
        raise LookalikeError(f"The schema {path} is not valid JSON: {error}") from error
    except (yaml.YAMLError, RecursionError) as error:
        cause = " ".join(str(error).replace('in "<byte string>", ', "at ").split())
        raise LookalikeError(f"The schema {path} is not valid YAML: {cause}") from error


PREAMBLE = [
    "# Edit this and pass it with --schema. Whatever you delete is inferred again.",
    "# Kinds: number, category, time, identifier, personal, text.",
]
TEMPLATE = Template("""\
# Fill this in from what is publicly known, not from the data, and pass it with --schema.
# Give each column a kind: number, category, time, identifier, personal or text.
# Whatever else you declare need not be paid for from the budget:
#   age: {kind: number, bounds: [0, 110], decimals: 0}
#   sex: {kind: category, levels: [F, M]}
#   seen: {kind: time, format: "%d/%m/%Y"}
columns:$columns
# If a person can have several rows, name their column and the most rows to use of each:
# person: patient_id
# rows_per_person: 5
""")


def to_yaml(
    schema: Schema,
    remarks: Mapping[str, str],
    notes: Sequence[str] = (),
    *,
    is_settled: bool = True,
) -> str:
    """The schema with one line for each column, a remark beside each, and notes on the people.

    Unless one column or none `is_settled` as the person, that line is only a comment.
    """
    lines = [
        *PREAMBLE,
        *_table_lines(schema, remarks),
        *(f"# {printable(note)}" for note in notes),
        "# " * (not is_settled)
        + f"person: {_inline(schema.person)}  # whose rows these are; null: one row a person",
        f"locale: {_inline(schema.locale)}  # of made-up people, such as de_DE",
        f"drawn_from_data: {_inline(schema.drawn_from_data)}\n",
    ]
    return "\n".join(lines)


def related_to_yaml(
    schema: Schema, remarks: Mapping[str, Mapping[str, str]], notes: Mapping[str, Sequence[str]]
) -> str:
    """The same for several tables, with their keys."""
    lines = [*PREAMBLE, "# `public: true` keeps a reference table as it is.", "tables:"]
    for name, table in schema.tables.items():
        own = [*_table_lines(table, remarks[name]), f"public: {_inline(table.public)}"]
        own += [f"person: {_inline(table.person)}"] * bool(table.person)
        own += [f"# {printable(note)}" for note in notes[name]]
        lines += [f"  {_inline(name)}:", *(f"    {line}" for line in own)]
    lines += [
        f"person: {_inline(schema.person)}  # the table whose rows are people; null: inferred",
        f"locale: {_inline(schema.locale)}  # of made-up people, such as de_DE",
        f"find_keys: {_inline(schema.find_keys)}  # false: keep only the keys above\n",
    ]
    return "\n".join(lines)


def _table_lines(schema: Schema, remarks: Mapping[str, str]) -> list[str]:
    stated = schema.model_dump(mode="json", exclude_defaults=True)
    columns = stated.get("columns", {})
    entries = {name: f"  {_inline(name)}: {_inline(column)}" for name, column in columns.items()}
    width = min(max(map(len, entries.values()), default=0), 50)
    lines = [f"{line:{width}}  # {printable(remarks[name])}" for name, line in entries.items()]
    lines.insert(0, "columns:" if lines else "columns: {}")
    for field in ("primary_key", "unique", "sequence_key", "sequence_index"):
        lines += [f"{field}: {_inline(stated[field])}"] if field in stated else []
    for field in filter(stated.get, ("foreign_keys", "rules")):
        lines += [f"{field}:", *(f"  - {_inline(entry)}" for entry in stated[field])]
    lines += ["rules: []"] * (not schema.rules)
    return [*lines, f"find_rules: {_inline(schema.find_rules)}  # false: keep only the rules above"]


def public_line(names: Sequence[str]) -> str:
    """The line of a schema that lifts the protection of some columns."""
    return columns_line({name: {"public": True} for name in names})


def public_table_line(name: str) -> str:
    """The line of a schema that keeps one of several tables as it is."""
    return f"tables: {_inline({name: {'public': True}})}"


def columns_line(columns: Mapping[str, Mapping[str, object]], table: str | None = None) -> str:
    """The line of a schema that sets some fields of some columns, of one table among several."""
    if table:
        return f"tables: {_inline({table: {'columns': columns}})}"
    return f"columns: {_inline(columns)}"


def _inline(value: object) -> str:
    one_line = '"' if isinstance(value, str) and not value.isprintable() else None
    listed = yaml.safe_dump(
        [value],
        default_flow_style=True,
        default_style=one_line,
        allow_unicode=True,
        sort_keys=False,
        width=float("inf"),
    )
    return listed.strip()[1:-1]


def template(names: Sequence[str]) -> str:
    """A schema to fill in by hand, which holds nothing of a table but its columns' names."""
    entries = (f"\n  {_inline(name)}: {{kind: }}" for name in names)
    return TEMPLATE.substitute(columns="".join(entries))
