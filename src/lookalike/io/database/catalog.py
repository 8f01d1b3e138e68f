"""Which tables a database has, with their types and keys. All are looked up at once."""

import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import sqlalchemy
from sqlalchemy import ColumnElement, Connection, TableClause
from sqlalchemy.engine import ObjectKind, ObjectScope

from lookalike.errors import LookalikeError
from lookalike.io.database import identity
from lookalike.io.database.column_types import ColumnTypes
from lookalike.io.fingerprints import Fingerprint
from lookalike.io.keys import ForeignKey, Keys
from lookalike.io.sql_types import SqlType

# Each query gives a table's schema and name, why it is left out, the table it is a partition or
# an heir of, and whether it adds columns to that one. The schema is null if the bare name finds it.
TABLES = {
    "postgresql": """
        WITH named AS (
            SELECT c.oid, c.relnamespace, relname, CASE WHEN NOT pg_table_is_visible(c.oid)
                THEN nspname END AS schema, (SELECT count(*) FROM pg_attribute
                WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped) AS width
            FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
            WHERE relkind IN ('r', 'p') AND nspname !~ '^pg_' AND nspname <> 'information_schema'
            AND NOT EXISTS (SELECT FROM pg_depend WHERE deptype = 'e' AND (classid, objid) IN (
                ('pg_class'::regclass, c.oid), ('pg_namespace'::regclass, n.oid))))
        SELECT t.schema, t.relname, CASE WHEN t.schema IS NOT NULL AND NOT (
                has_schema_privilege(t.relnamespace, 'USAGE')
                AND has_any_column_privilege(t.oid, 'SELECT')) THEN 'this user may not read' END,
            whole.schema, whole.relname, t.width > whole.width
        FROM named t LEFT JOIN pg_inherits ON inhrelid = t.oid AND inhseqno = 1
        LEFT JOIN named whole ON whole.oid = inhparent""",
    "mysql": """
        SELECT NULL, table_name, NULL, NULL, NULL, NULL FROM information_schema.tables
        WHERE table_schema = DATABASE() AND table_type IN ('BASE TABLE', 'SYSTEM VERSIONED')""",
    "sqlite": r"""
        WITH virtual AS (SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage = 0)
        SELECT NULL, name, CASE WHEN name IN virtual OR EXISTS (
                SELECT 1 FROM virtual v WHERE substr(t.name, 1, length(v.name) + 1) = v.name || '_'
                AND substr(t.name, length(v.name) + 2) IN ('config', 'content', 'data', 'docsize',
                    'idx', 'node', 'parent', 'rowid', 'segdir', 'segments', 'stat'))
            THEN 'are virtual, or hold the data of a virtual table' END, NULL, NULL, NULL
        FROM sqlite_master t WHERE type = 'table' AND name NOT LIKE 'sqlite\_%' ESCAPE '\'""",
    "duckdb": """
        SELECT nullif(schema_name, 'main'), table_name, NULL, NULL, NULL, NULL FROM duckdb_tables()
        WHERE database_name = current_database()""",
}
SAME_WIDTH = """tableoid IN (SELECT attrelid FROM pg_attribute
    WHERE attnum > 0 AND NOT attisdropped GROUP BY attrelid HAVING count(*) = {})"""


class Place(NamedTuple):
    """Where a table is. It has no schema if its bare name finds it."""

    schema: str | None
    table: str

    @property
    def name(self) -> str:
        """The name by which users know the table."""
        return f"{self.schema}.{self.table}" if self.schema else self.table


@dataclass(frozen=True)
class StoredTable:
    """A table of a database, whose rows have not been read."""

    place: Place
    types: Mapping[str, SqlType]
    keys: Keys  # with every foreign key, whether or not its parent is read
    origin: Sequence[Fingerprint]
    clause: TableClause  # Its columns have no types, so the driver's values are not converted.
    own_rows: ColumnElement[bool]  # false for the rows of the heirs that are tables of their own


@dataclass(frozen=True)
class Catalog:
    """The tables of all schemas. Views, and the tables of the system and extensions, are not."""

    link: Connection
    places: dict[str, Place] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)  # with the reason for each
    wholes: dict[Place, Place] = field(default_factory=dict)  # of partitions and inheriting tables
    extended: set[Place] = field(default_factory=set)  # whose heirs add columns, and so stand apart

    @classmethod
    def of(cls, link: Connection) -> Self:
        """List the tables. A partitioned table and its partitions are one table."""
        catalog = cls(link)
        if query := TABLES.get(link.dialect.name):
            rows: Sequence[Any] = link.execute(sqlalchemy.text(query)).all()
        else:
            rows = [(None, n, *[None] * 4) for n in sqlalchemy.inspect(link).get_table_names()]
        for schema, table, reason, *whole, adds in sorted(
            rows, key=lambda row: Place(*row[:2]).name
        ):
            place = Place(schema, table)
            if adds:
                catalog.extended.add(Place(*whole))
            if any(whole) and not adds:
                catalog.wholes[place] = Place(*whole)
            elif reason:
                catalog.left_out[place.name] = reason
            elif catalog.places.setdefault(place.name, place) != place:
                raise LookalikeError(f"Two tables go by the name {place.name!r}. Rename one.")
        return catalog

    def whole(self, place: Place) -> Place:
        """Return the table among whose rows those of the given table are read."""
        return self.whole(self.wholes[place]) if place in self.wholes else place

    def describe(self, names: Collection[str]) -> dict[str, StoredTable]:
        """Look up the types and keys of some tables, with a few queries for each schema."""
        places = [self.places[name] for name in names]
        parts = [part for part in self.wholes if self.whole(part) in places]
        inspector = sqlalchemy.inspect(self.link)

        def reflected(method: Any, wanted: Sequence[Place], **options: Any) -> dict[Place, Any]:
            found: dict[Any, Any] = {}
            for schema in dict.fromkeys(place.schema for place in wanted):
                tables = [place.table for place in wanted if place.schema == schema]
                found |= method(
                    schema=schema,
                    filter_names=tables,
                    kind=ObjectKind.ANY,
                    scope=ObjectScope.ANY,
                    **options,
                )
            return {Place(*place): own for place, own in found.items()}

        with warnings.catch_warnings(action="ignore", category=sqlalchemy.exc.SAWarning):
            columns = reflected(inspector.get_multi_columns, places)
            primary = reflected(inspector.get_multi_pk_constraint, places)
            indexes = reflected(inspector.get_multi_indexes, places, include_auto_indexes=True)
            foreign = reflected(inspector.get_multi_foreign_keys, [*places, *parts])
        for part in parts:  # partitions often have the foreign keys in place of their whole
            foreign[self.whole(part)] += foreign[part]
        names_of = {place.name: [own["name"] for own in columns[place]] for place in places}
        keys = {
            place: _keys(
                primary[place], indexes[place], self._foreign_keys(place, foreign[place], names_of)
            )
            for place in places
        }
        return {place.name: own for place, own in self._tables(columns, keys)}

    def _foreign_keys(
        self, place: Place, reflected: Sequence[Any], columns: Mapping[str, Sequence[str]]
    ) -> list[ForeignKey]:
        keys = []
        for key in reflected:
            parent = Place(key["referred_schema"], key["referred_table"])
            if parent.name not in self.places and parent not in self.wholes:
                is_default = parent.schema == self.link.dialect.default_schema_name
                parent = Place(None, parent.table) if is_default else parent
            name = _spelled(self.whole(parent).name, self.places)
            to = tuple(_spelled(own, columns.get(name, ())) for own in key["referred_columns"])
            ours = tuple(_spelled(own, columns[place.name]) for own in key["constrained_columns"])
            found = ForeignKey(columns=ours, table=name, to=to)
            is_read = {*ours} <= {*columns[place.name]} and {*to} <= {*columns.get(name, to)}
            if is_read and found not in keys:
                keys.append(found)
        return keys

    def _tables(
        self, columns: Mapping[Place, Sequence[Any]], keys: Mapping[Place, Keys]
    ) -> Iterator[tuple[Place, StoredTable]]:
        link = self.link
        column_types = ColumnTypes(link)
        origins = {own: identity.of_source(link, own) for own in {place.schema for place in keys}}
        joined = {
            (key.table, name)
            for own in keys.values()
            for key in own.foreign_keys
            for name in key.to
        }
        for place, own in keys.items():
            in_keys = {*own.primary_key, *own.referring}
            in_keys |= {name for table, name in joined if table == place.name}
            types = {
                column["name"]: column_types.of(
                    place.table, column, is_key=column["name"] in in_keys
                )
                for column in columns[place]
            }
            clause = sqlalchemy.table(
                place.table, *map(sqlalchemy.column, types), schema=place.schema
            )
            own_rows: ColumnElement[bool] = sqlalchemy.true()
            if place in map(self.whole, self.extended):
                own_rows = sqlalchemy.literal_column(SAME_WIDTH.format(len(types)))
            yield place, StoredTable(place, types, own, origins[place.schema], clause, own_rows)


def _keys(primary: Any, indexes: Sequence[Any], foreign_keys: list[ForeignKey]) -> Keys:
    primary_key = tuple(primary["constrained_columns"])
    unique = [
        tuple(map(str, index["column_names"]))
        for index in indexes
        if index["unique"]
        and None not in index["column_names"]
        and not any(option.endswith("_where") for option in index.get("dialect_options", {}))
    ]
    unique = [columns for columns in dict.fromkeys(unique) if columns != primary_key]
    return Keys(primary_key=primary_key, foreign_keys=foreign_keys, unique=unique)


def _spelled(wanted: str, names: Collection[str]) -> str:
    """Return a name as it was declared. References in SQLite and DuckDB ignore letter case."""
    matches = (name for name in names if name.lower() == wanted.lower())
    return wanted if wanted in names else next(matches, wanted)
