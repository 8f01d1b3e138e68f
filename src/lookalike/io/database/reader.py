"""Reading the tables of a database, with their types and keys."""

import sqlite3
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import polars as pl
import sqlalchemy
from sqlalchemy import ColumnElement, Connection, Inspector, TableClause

from lookalike.errors import LookalikeError, Notice, listing, naming
from lookalike.io.cell_text import rows_text
from lookalike.io.database import identity
from lookalike.io.database.connection import Database
from lookalike.io.keys import ForeignKey, Keys
from lookalike.io.scan import Scan
from lookalike.io.sql_types import SqlType
from lookalike.io.table import Table

BATCH_ROWS = 50_000
OPAQUE = (sqlalchemy.LargeBinary, sqlalchemy.JSON, sqlalchemy.ARRAY)
Rows = Sequence[Sequence[Any]]


def table_names(database: Database) -> list[str]:
    """List the tables of the database's default schema. Views are left out."""
    with database.transaction(writes=False) as link:
        return sorted(sqlalchemy.inspect(link).get_table_names())


def read_tables(database: Database, names: Sequence[str]) -> dict[str, Table]:
    """Read the named tables from one consistent snapshot."""
    with database.transaction(writes=False) as link:
        return {n: Scan(n, [], [], 0).joined(read_batches(database, link, n, names)) for n in names}


@dataclass(frozen=True)
class TablePiece:
    """A whole database table, as the only piece of a `Scan`."""

    database: Database
    name: str

    def batches(self, *, cellwise: bool = False) -> Iterator[Table]:
        with self.database.transaction(writes=False) as link:
            yield from read_batches(self.database, link, self.name, [], cellwise=cellwise)

    def scan(self) -> Scan:
        """Return the table's scan, with its number of cells."""
        with self.database.transaction(writes=False) as link:
            count = sqlalchemy.select(sqlalchemy.func.count())
            rows = link.scalar(count.select_from(sqlalchemy.table(self.name)))
            with warnings.catch_warnings(action="ignore", category=sqlalchemy.exc.SAWarning):
                width = len(sqlalchemy.inspect(link).get_columns(self.name))
        return Scan(self.name, [self], [], (rows or 0) * width)


def read_batches(
    database: Database, link: Connection, name: str, among: Sequence[str], *, cellwise: bool = False
) -> Iterator[Table]:
    """Yield a table's rows in one or more batches, with its foreign keys to the tables `among`.

    If `cellwise`, every cell is read by itself as text, and none can raise an error.
    """
    inspector = sqlalchemy.inspect(link)
    with warnings.catch_warnings(action="ignore", category=sqlalchemy.exc.SAWarning):
        columns, keys = inspector.get_columns(name), _keys(inspector, name, among)
    if opaque := [column["name"] for column in columns if isinstance(column["type"], OPAQUE)]:
        notice = f"{name}: {listing(opaque)} will be empty. Bytes, JSON and arrays are not learned."
        warnings.warn(notice, Notice, stacklevel=2)
    types = {
        c["name"]: SqlType.of(c["type"], required=not c["nullable"] and c["name"] not in opaque)
        for c in columns
    }
    # Untyped columns return the driver's raw values, so SQLite's dates keep their text format.
    source = sqlalchemy.table(name, *map(sqlalchemy.column, types))
    selected = _always_readable(link, source, types) if cellwise else source.c
    query = sqlalchemy.select(*(sqlalchemy.null() if n in opaque else selected[n] for n in types))
    query = query.select_from(source).order_by(*(source.c[key] for key in keys.primary_key))
    path = database.file and database.file.resolve()
    origin = [] if path else identity.of_source(link)
    result = link.execute(query, execution_options={"yield_per": BATCH_ROWS})
    is_first = True
    while (rows := result.fetchmany(BATCH_ROWS)) or is_first:
        with naming(f"{database}, table {name!r}"):
            frame = rows_text(rows, list(types)) if cellwise else _frame(rows, types, database)
            table = Table.of(frame, "sql", sql_types=types, keys=keys)
        yield replace(table, name=name, path=path, origin=origin)
        is_first = False


def _always_readable(
    link: Connection, source: TableClause, types: Mapping[str, SqlType]
) -> dict[str, ColumnElement[Any]]:
    """What to select for each column, so that the driver fails on no value.

    SQLite's text may be invalid UTF-8, and PostgreSQL's times may be beyond Python's range.
    """
    selected: dict[str, ColumnElement[Any]] = dict(source.c.items())
    if isinstance(driver := link.connection.driver_connection, sqlite3.Connection):
        driver.text_factory = partial(bytes.decode, errors="replace")
    elif link.dialect.name == "postgresql":
        for name, type_ in types.items():
            if type_.name == "Interval":
                selected[name] = sqlalchemy.extract("epoch", source.c[name])
            elif type_.dtype.is_temporal() or type_.name is None:
                column = source.c[name]
                in_utc = sqlalchemy.func.timezone("UTC", column) if type_.zoned else column
                selected[name] = sqlalchemy.cast(in_utc, sqlalchemy.Text)
    return selected


def _frame(rows: Rows, types: Mapping[str, SqlType], database: Database) -> pl.DataFrame:
    """Build typed columns. SQLite does not enforce types, so there the values decide."""
    columns = []
    cells = zip(*rows, strict=True) if rows else [()] * len(types)
    for (name, type_), values in zip(types.items(), cells, strict=True):
        if database.file and any(value is not None for value in values):
            column = pl.Series(name, values, strict=False)
        elif type_.dtype == pl.String:
            column = pl.Series(name, [None if v is None else str(v) for v in values], pl.String)
        else:
            column = pl.Series(name, values, type_.dtype, strict=False)
        if column.dtype == pl.Binary:
            raise LookalikeError(f"Column {name!r} holds bytes. Declare it a BLOB, or drop it.")
        columns.append(column)
    return pl.DataFrame(columns)


def _keys(inspector: Inspector, name: str, among: Sequence[str]) -> Keys:
    def spelled(wanted: str, names: Sequence[str]) -> str:  # names in SQLite ignore letter case
        matches = (name for name in names if name.lower() == wanted.lower())
        return wanted if wanted in names else next(matches, wanted)

    foreign_keys = []
    for key in inspector.get_foreign_keys(name):
        parent = spelled(key["referred_table"], among)
        if parent in among and not key["referred_schema"]:
            theirs = [column["name"] for column in inspector.get_columns(parent)]
            to = tuple(spelled(column, theirs) for column in key["referred_columns"])
            ours = tuple(key["constrained_columns"])
            foreign_keys.append(ForeignKey(columns=ours, table=parent, to=to))
    primary_key = tuple(inspector.get_pk_constraint(name)["constrained_columns"])
    unique = [
        tuple(map(str, index["column_names"]))
        for index in inspector.get_indexes(name, include_auto_indexes=True)
        if index["unique"]
        and None not in index["column_names"]
        and not any(option.endswith("_where") for option in index.get("dialect_options", {}))
    ]
    unique = [columns for columns in dict.fromkeys(unique) if columns != primary_key]
    return Keys(primary_key=primary_key, foreign_keys=foreign_keys, unique=unique)
