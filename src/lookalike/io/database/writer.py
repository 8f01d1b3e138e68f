"""Writing tables with their types and constraints, in one transaction."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

import polars as pl
import sqlalchemy
from sqlalchemy import Column, Connection, MetaData
from sqlalchemy.types import NullType

from lookalike.errors import LookalikeError, listing
from lookalike.io.atomic import check_writable, replacing
from lookalike.io.chunks import Chunk
from lookalike.io.database import identity
from lookalike.io.database.connection import Database
from lookalike.io.fingerprints import Input, is_among
from lookalike.io.sql_types import SqlType
from lookalike.io.table import Table

BATCH_ROWS = 20_000
DEFERRED: dict[str, Any] = {"deferrable": True, "initially": "DEFERRED"}


def check_free(
    database: Database, names: Collection[str], inputs: Sequence[Input], *, replace: bool
) -> None:
    """Refuse early a database that is unreachable, is an input, or already has these tables."""
    if not database.file or database.file.exists():
        with database.transaction(writes=False) as link:
            _to_replace(link, database, names, inputs, replace=replace)
    if database.file:
        check_writable(database.file)


def write_chunks(
    database: Database,
    chunks: Iterable[Chunk],
    inputs: Sequence[Input],
    *,
    replace: bool,
) -> None:
    """Write each table's batches. Parents must stand before their children."""
    if database.file and not database.file.exists():
        with replacing(database.file) as scratch:
            fresh = Database(database.url.set(database=str(scratch)))
            write_chunks(fresh, chunks, [], replace=False)
        return
    chunks = iter(chunks)
    tables = next(chunks)
    streams = {name: map(Table.whole, batches) for name, batches in tables.items()}
    firsts = {name: next(batches) for name, batches in streams.items()}
    with database.transaction(writes=True) as link:
        old, new = MetaData(schema=link.dialect.default_schema_name), MetaData()
        existing = _to_replace(link, database, tables, inputs, replace=replace)
        old.drop_all(link, [sqlalchemy.Table(name, old, autoload_with=link) for name in existing])
        types = {name: _types(table, database) for name, table in firsts.items()}
        declared = {name: _declared(firsts[name], types[name], new) for name in tables}
        for position, table in enumerate(firsts.values()):
            _add_foreign_keys(table, declared, earlier=list(tables)[:position])
        new.create_all(link, checkfirst=False)
        for name, batches in streams.items():
            for batch in chain([firsts[name]], batches):
                _insert(link, name, _values(batch, database, types[name]))
        for chunk in chunks:
            for name, later in chunk.items():
                for batch in later:
                    _insert(link, name, _values(batch.whole(), database, types[name]))
        if database.file and existing and link.exec_driver_sql("PRAGMA foreign_key_check").first():
            raise LookalikeError(
                f"Other tables of {database} refer to {listing(existing)}, so these cannot be "
                "replaced. Name another database."
            )


def _to_replace(
    link: Connection,
    database: Database,
    names: Collection[str],
    inputs: Sequence[Input],
    *,
    replace: bool,
) -> list[str]:
    """List the existing tables to drop, or raise an error if they must not be dropped.

    Only the schema that gets the new tables counts. A later one on the search path is left alone.
    """
    file = database.file
    if is_among(file, inputs) if file else set(inputs) & set(identity.of_destination(link)):
        raise LookalikeError(
            f"{database} is the source, and is never written to. Name another database."
        )
    if file and file.stat().st_nlink > 1:
        raise LookalikeError(
            f"{database} has a hard link, so another file would change with it. Name another file."
        )
    inspector, schema = sqlalchemy.inspect(link), link.dialect.default_schema_name
    existing = [name for name in names if inspector.has_table(name, schema)]
    if existing and not replace:
        raise LookalikeError(
            f"{database} already has {listing(existing)}. Name another database, or add --replace."
        )
    return existing


def _types(table: Table, database: Database) -> dict[str, SqlType]:
    """Keep the input's SQL types. On a server, change a type that cannot hold the new values."""
    types = {}
    for column in table.frame:
        own = table.layout.sql_types.get(column.name, SqlType())
        types[column.name] = own if database.file and own.name else own.fitted(column)
    return types


def _declared(table: Table, types: Mapping[str, SqlType], metadata: MetaData) -> sqlalchemy.Table:
    keys = table.layout.keys
    required = {name for name in types if types[name].required or name in keys.primary_key}
    columns = [
        Column(name, type_.declared(), nullable=name not in required, autoincrement=False)
        for name, type_ in types.items()
    ]
    primary_key = sqlalchemy.PrimaryKeyConstraint(*keys.primary_key)
    unique = [sqlalchemy.UniqueConstraint(*names) for names in keys.unique]
    return sqlalchemy.Table(table.name, metadata, *columns, primary_key, *unique)


def _add_foreign_keys(
    table: Table, declared: Mapping[str, sqlalchemy.Table], earlier: list[str]
) -> None:
    """Add foreign keys. A key to a table that is not yet written is checked at commit."""
    for key in table.layout.keys.foreign_keys:
        to = [declared[key.table].c[name] for name in key.to]
        deferred = {} if key.table in earlier else DEFERRED
        constraint = sqlalchemy.ForeignKeyConstraint(key.columns, to, **deferred)
        declared[table.name].append_constraint(constraint)


def _values(table: Table, database: Database, types: Mapping[str, SqlType]) -> pl.DataFrame:
    """Prepare values to insert. Text, and all values from SQL into SQLite, keep their format."""
    keeps_all = database.file and table.layout.source == "sql"
    spelled, columns = table.as_given(for_text=True), []
    for column in table.frame:
        type_ = types[column.name]
        if keeps_all or type_.dtype == pl.String:
            column = spelled[column.name]
        if type_.name == "Boolean" and not database.file:
            column = column.cast(pl.Boolean)
        if database.file and column.dtype.is_temporal():
            column = column.dt.to_string("iso")
        if (
            column.dtype.is_integer()
            and column.cast(pl.Int64, strict=False).count() < column.count()
        ):
            column = column.cast(pl.String)  # no database has integers this large
        columns.append(column.cast(pl.Float64) if column.dtype.is_decimal() else column)
    return pl.DataFrame(columns)


def _insert(link: Connection, name: str, frame: pl.DataFrame) -> None:
    """Parameters are named by position, so that no column's name becomes a part of the query."""
    keys = [f"c{position}" for position in range(frame.width)]
    columns = (Column(n, NullType, key=key) for n, key in zip(frame.columns, keys, strict=True))
    statement = sqlalchemy.Table(name, MetaData(), *columns).insert()
    for rows in frame.iter_slices(BATCH_ROWS):
        link.execute(statement, [dict(zip(keys, row, strict=True)) for row in rows.iter_rows()])
