"""The schema as a YAML file that a person can read and edit."""

import json
import os
import warnings
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from lookalike.errors import LookalikeError, Notice, naming, printable
from lookalike.records import faults
from lookalike.schema.model import Schema
from lookalike.schema.sdv import Import, is_sdv

MAX_BYTES = 5_000_000
OneSource = Schema | Mapping[str, Any] | str | os.PathLike[str]
SchemaSource = OneSource | Sequence[OneSource] | None


def load_schema(source: SchemaSource, name: str = "table", columns: Collection[str] = ()) -> Schema:
    """A table's schema from a YAML file or a mapping of that form, or from SDV's JSON.

    Of several sources, the later ones add to the earlier and override them.
    """
    sources = [source] if isinstance(source, str) or not isinstance(source, Sequence) else source
    merged: dict[str, Any] = {"columns": {}, "rules": []}
    for own in sources:
        where = f"The schema {own}" if isinstance(own, str | os.PathLike) else "The schema"
        content = _read(Path(own)) if isinstance(own, str | os.PathLike) else own
        if is_sdv(content):
            with naming(where):
                content = _from_sdv(content, name, columns)
        stated = _validated(content or {}, where).model_dump(exclude_unset=True)
        for column, fields in stated.pop("columns", {}).items():
            merged["columns"][column] = merged["columns"].get(column, {}) | fields
        merged |= stated | {"rules": merged["rules"] + stated.get("rules", [])}
    return _validated(merged, "The schema")


def _validated(content: object, where: str) -> Schema:
    try:
        return Schema.model_validate(content)
    except ValidationError as error:
        raise LookalikeError(f"{where} is not valid. {faults(error)}.") from error


def _from_sdv(content: object, name: str, columns: Collection[str]) -> dict[str, Any]:
    imported = Import(name, columns)
    try:
        imported.read(content)
    except (KeyError, TypeError, AttributeError) as error:
        raise LookalikeError(f"it is not in any form that SDV writes (at {error}).") from error
    if imported.left_out:
        warnings.warn(
            f"Not imported from SDV: {'; '.join(imported.left_out)}.", Notice, stacklevel=2
        )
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


def to_yaml(schema: Schema, remarks: Mapping[str, str]) -> str:
    """The schema with one line for each column, and a remark beside it."""
    entries = {
        name: f"  {_inline(name)}: {_inline(column.model_dump(mode='json', exclude_defaults=True))}"
        for name, column in schema.columns.items()
    }
    width = min(max(map(len, entries.values())), 50)
    return "\n".join(
        [
            "# Edit this and pass it with --schema. Whatever you delete is inferred again.",
            "# Kinds: number, category, time, identifier, personal, text.",
            "columns:",
            *(f"{line:{width}}  # {printable(remarks[name])}" for name, line in entries.items()),
            f"person: {_inline(schema.person)}  # whose rows these are; null: one row a person",
            f"locale: {_inline(schema.locale)}  # of made-up people, such as de_DE",
            "rules:" if schema.rules else "rules: []",
            *(f"  - {_inline(rule)}" for rule in schema.rules),
            f"find_rules: {_inline(schema.find_rules)}  # false: keep only the rules above",
            f"drawn_from_data: {_inline(schema.drawn_from_data)}\n",
        ]
    )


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
    return "\n".join(
        [
            "# Fill this in from what is publicly known, not from the data, and pass it with "
            "--schema.",
            "# Give each column a kind: number, category, time, identifier, personal or text.",
            "# Whatever else you declare need not be paid for from the budget:",
            "#   age: {kind: number, bounds: [0, 110], decimals: 0}",
            "#   sex: {kind: category, levels: [F, M]}",
            '#   seen: {kind: time, format: "%d/%m/%Y"}',
            "columns:",
            *(f"  {_inline(name)}: {{kind: }}" for name in names),
            "# If a person can have several rows, name their column and the most rows to use of "
            "each:",
            "# person: patient_id",
            "# rows_per_person: 5\n",
        ]
    )
