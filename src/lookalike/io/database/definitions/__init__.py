"""The source's own definitions, for the tables that an output does not have yet.

They are SQL, and may hold real constants. So they are read only from a source that is open, and
are never stored in a model file.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from lookalike.errors import listing
from lookalike.io.database.catalog import Catalog
from lookalike.io.database.definitions import duckdb, mariadb, postgres, sqlite
from lookalike.io.database.definitions.base import Definitions, Statement
from lookalike.io.database.targets import Target

__all__ = ["Definitions", "Statement", "copied_definitions", "plain_definitions"]

READERS = {
    "postgresql": postgres.definitions,
    "sqlite": sqlite.definitions,
    "mysql": mariadb.definitions,
    "duckdb": duckdb.definitions,
}
NOT_PLAIN = "defaults, checks, enums, generated columns, special indexes, views and triggers"


def copied_definitions(source: Target, names: Collection[str]) -> Definitions:
    """Read the definitions of these tables, for an output of the same engine.

    Where a key is a part of its table's statement, the table is left out if its parent is.
    """
    plain = plain_definitions(source, names, "this engine is not known")
    if source.link.dialect.name not in READERS:
        return plain
    found = READERS[source.link.dialect.name](source, names)
    tables, left_out = dict(found.tables), list(found.left_out)
    described = {} if source.can_add_keys else Catalog.of(source.link).describe(tables)
    for name, own in described.items():
        if absent := {key.table for key in own.keys.foreign_keys} - set(source.schemas):
            left_out.append(f"the definition of {name}, which refers to {listing(sorted(absent))}")
            del tables[name]
    return replace(found, tables=tables, left_out=left_out, indexes=plain.indexes)


def plain_definitions(source: Target, names: Collection[str], reason: str) -> Definitions:
    """Read only the plain indexes, which any engine can take. The unique ones are keys already."""
    indexes = {
        name: list(dict.fromkeys(tuple(own["column_names"]) for own in filter(_is_plain, found)))
        for name, found in source.reflected("indexes", names).items()
    }
    return Definitions(indexes=indexes, left_out=[f"{NOT_PLAIN}, since {reason}"])


def _is_plain(index: Mapping[str, Any]) -> bool:
    options = index.get("dialect_options", {})
    is_special = any(option.endswith(("_where", "_using", "_prefix")) for option in options)
    return not (index["unique"] or is_special or None in index["column_names"])
