"""The schema as a YAML file that a person can read and edit."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from lookalike.errors import LookalikeError, printable
from lookalike.records import faults
from lookalike.schema.model import Schema

MAX_BYTES = 5_000_000
SchemaSource = Schema | Mapping[str, Any] | str | os.PathLike[str] | None


def load_schema(source: SchemaSource) -> Schema:
    """A schema from a YAML file, or from a mapping of the same form."""
    if isinstance(source, Schema):
        return source
    where, content = "The schema", source
    if isinstance(source, str | os.PathLike):
        where, content = f"The schema {source}", _read(Path(source))
    try:
        return Schema.model_validate(content or {})
    except ValidationError as error:
        raise LookalikeError(f"{where} is not valid. {faults(error)}.") from error


def _read(path: Path) -> Any:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise LookalikeError(f"The schema {path} is over the limit of {MAX_BYTES:,} bytes.")
        # This loader keeps every scalar as text, so `levels: [yes, no, 01]` means what it says.
        return yaml.load(path.read_bytes(), yaml.BaseLoader)
    except OSError as error:
        raise LookalikeError(f"Cannot read the schema {path}: {error.strerror}.") from error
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
