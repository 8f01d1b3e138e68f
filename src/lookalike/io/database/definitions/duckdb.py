"""DuckDB's definitions, as its catalogue gives them."""

from collections.abc import Collection, Sequence
from typing import Any

from lookalike.io.database import sql
from lookalike.io.database.definitions.base import Definitions, Statement
from lookalike.io.database.targets import Target


def definitions(source: Target, names: Collection[str]) -> Definitions:
    """Read the sequences, tables, indexes and views. A table's statement spells out its enums."""

    def listed(kind: str, fields: str, condition: str = "true") -> Sequence[Any]:
        here = f"database_name = current_database() AND {condition}"
        return source.run(f"SELECT schema_name, {fields} FROM duckdb_{kind}() WHERE {here}").all()

    spelled = {source.key(name): name for name in names}

    def named(schema: str, table: str) -> str | None:
        return spelled.get(source.stored(sql.quoted(source.link, [schema, table], ".")))

    tables = {n: [text] for *at, text in listed("tables", "table_name, sql") if (n := named(*at))}
    views = listed("views", "view_name, sql", "NOT internal")
    # A sequence's own statement would tell how far it has counted.
    sequences = listed("sequences", "sequence_name, increment_by, min_value", "increment_by > 0")
    schemas = {own[0] for own in [*views, *sequences, *map(source.address, names)] if own[0]}
    before = [f"CREATE SCHEMA {source.names([schema])}" for schema in sorted(schemas)] + [
        f"CREATE SEQUENCE {sql.quoted(source.link, at, '.')} INCREMENT {step} MINVALUE {least}"
        for *at, step, least in sequences
    ]
    indexes = [
        Statement(f"the index {index}", [text], name)
        for *at, index, text in listed("indexes", "table_name, index_name, sql")
        if (name := named(*at))
    ]
    after = [*indexes, *(Statement(f"the view {view}", [text]) for _, view, text in views)]
    return Definitions(before, tables, after)
