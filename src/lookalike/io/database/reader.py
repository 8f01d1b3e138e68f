"""Reading the tables of a database, with their types and keys."""

import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import sqlalchemy
from sqlalchemy import ColumnElement, Connection

from lookalike.errors import LookalikeError, Notice, listing, naming
from lookalike.io.database import rows
from lookalike.io.database.catalog import Catalog, StoredTable
from lookalike.io.database.connection import Database
from lookalike.io.database.constraints import read_constraints
from lookalike.io.scan import Scan
from lookalike.io.table import Table

Condition = ColumnElement[bool]  # on the columns of a `StoredTable.clause`


def table_names(database: Database) -> list[str]:
    """List the tables of all schemas. Views are left out."""
    with database.transaction(writes=False) as link:
        return list(Catalog.of(link).places)


def read_tables(
    database: Database, names: Sequence[str], excluded: Collection[str] = ()
) -> dict[str, Table]:
    """Read the named tables from one consistent snapshot."""
    with database.transaction(writes=False) as link:
        tables = described(link, names, excluded)
        return {name: read_table(database, link, own, names) for name, own in tables.items()}


def described(
    link: Connection, names: Collection[str], excluded: Collection[str] = ()
) -> Mapping[str, StoredTable]:
    """Look up the named tables, with a notice of any that cannot be read."""
    catalog = Catalog.of(link)
    for reason in dict.fromkeys(catalog.left_out.values()):
        own = [name for name in catalog.left_out if catalog.left_out[name] == reason]
        warnings.warn(f"Tables that {reason} are left out: {listing(own)}.", Notice, stacklevel=2)
    return {name: _cut_off(own, excluded) for name, own in catalog.describe(names).items()}


def _cut_off(stored: StoredTable, excluded: Collection[str]) -> StoredTable:
    """Mark the keys into excluded tables. They are still read, as they may tell people apart."""
    name, types, keys = stored.place.name, dict(stored.types), stored.keys
    kept = {n for key in keys.foreign_keys if key.table not in excluded for n in key.columns}
    for key in (key for key in keys.foreign_keys if key.table in excluded):
        optional = {n for n in key.columns if not types[n].required} - {*keys.primary_key, *kept}
        found = f"{listing(key.columns)} of {name!r}"
        if not optional:
            raise LookalikeError(
                f"{found} must refer to a row of {key.table!r}, which is excluded. "
                f"Keep {key.table!r}, or exclude {name!r} too."
            )
        notice = f"{found} refers to the excluded {key.table!r}, so a database gets it empty."
        warnings.warn(notice, Notice, stacklevel=2)
        types |= {n: types[n].model_copy(update={"is_cut_off": True}) for n in optional}
    return replace(stored, types=types)


def read_table(
    database: Database,
    link: Connection,
    stored: StoredTable,
    among: Collection[str],
    where: Condition | None = None,
) -> Table:
    """Read all rows, or those that meet a condition, with foreign keys to the tables `among`."""
    batches = read_batches(database, link, stored, among, where)
    return Scan(stored.place.name, [], [], 0).joined(batches)


@dataclass(frozen=True)
class TablePiece:
    """A whole database table, as the only piece of a `Scan`."""

    database: Database
    name: str

    def batches(self, *, cellwise: bool = False) -> Iterator[Table]:
        with self.database.transaction(writes=False) as link:
            stored = Catalog.of(link).describe([self.name])[self.name]
            yield from read_batches(self.database, link, stored, [], cellwise=cellwise)

    def scan(self) -> Scan:
        """Return the table's scan, with its number of cells."""
        with self.database.transaction(writes=False) as link:
            stored = Catalog.of(link).describe([self.name])[self.name]
            count = link.scalar(sqlalchemy.func.count().select().select_from(stored.clause))
        return Scan(self.name, [self], [], (count or 0) * len(stored.types))


def read_batches(
    database: Database,
    link: Connection,
    stored: StoredTable,
    among: Collection[str],
    where: Condition | None = None,
    *,
    cellwise: bool = False,
) -> Iterator[Table]:
    """Yield a table's rows in one or more batches. The connection is busy until the last one.

    If `cellwise`, every cell is read by itself as text, and none can raise an error.
    """
    name, types, source = stored.place.name, stored.types, stored.clause
    if unread := [column for column, type_ in types.items() if type_.form == "bytes"]:
        notice = (
            f"{name}: the bytes of {listing(unread)} are not read. They are left out or made up."
        )
        warnings.warn(notice, Notice, stacklevel=2)
    foreign_keys = [key for key in stored.keys.foreign_keys if key.table in among]
    layout = {
        "keys": stored.keys.model_copy(update={"foreign_keys": foreign_keys}),
        "sql_types": types,
        "constraints": []
        if cellwise
        else read_constraints(link, stored.place.schema, stored.place.table),
        "sql_schema": stored.place.schema,
        "json_columns": [column for column, type_ in types.items() if type_.is_json],
    }
    query = rows.selected(link, source, types).where(stored.own_rows)
    query = query.order_by(*(source.c[key] for key in stored.keys.primary_key))
    frames = rows.text_frames if cellwise else rows.typed_frames
    path = database.file and database.file.resolve()
    with naming(f"{database}, table {name!r}"):
        for frame in frames(link, query if where is None else query.where(where), types):
            table = Table.of(frame, "sql", **layout)
            yield replace(table, name=name, path=path, origin=stored.origin)
