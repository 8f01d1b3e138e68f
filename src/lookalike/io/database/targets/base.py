"""What writing needs of a database, in standard SQL. Each engine overrides what it does better."""

import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

import polars as pl
import sqlalchemy
from sqlalchemy import Connection, CursorResult, Inspector, types

from lookalike.errors import LookalikeError, listing
from lookalike.io.database import sql
from lookalike.io.sql_types import SqlType

INSERT_ROWS = 20_000


@dataclass(frozen=True)
class TargetColumn:
    """A column of a table in the output."""

    name: str
    type: SqlType
    form: Literal["plain", "array", "bytes"] = "plain"
    is_generated: bool = False
    has_default: bool = False


@dataclass(frozen=True)
class Reference:
    """A foreign key in the output. Its tables are named as `Target.key` names them."""

    name: str | None
    child: str
    columns: Sequence[str]
    parent: str
    to: Sequence[str]


@dataclass
class Target:
    """An open transaction on the output. Tables are named as they are in a sample."""

    link: Connection
    created: list[str] = field(default_factory=list)  # the tables that this transaction made

    has_schemas: ClassVar[bool] = False
    enforces_types: ClassVar[bool] = True
    can_add_keys: ClassVar[bool] = True  # to a table that has been created
    deferred: ClassVar[str] = " DEFERRABLE INITIALLY DEFERRED"

    # Names

    def stored(self, name: str) -> str:
        """The form in which the engine compares a name, so that equal forms mean one thing."""
        return name.lower()

    def address(self, name: str) -> tuple[str | None, str]:
        """Split a table's name into its schema, or None for the default one, and its own name."""
        schema, _, own = name.partition(".")
        return (schema, own) if own and self.has_schemas else (None, name)

    def table(self, name: str) -> str:
        """The table's name as it stands in SQL."""
        schema, own = self.address(name)
        default = self.link.dialect.default_schema_name if self.has_schemas else None
        return sql.quoted(self.link, [schema or default, own], ".")

    def key(self, name: str) -> str:
        """The text that is the same for any two names of one table."""
        return self.stored(self.table(name))

    def names(self, names: Iterable[str]) -> str:
        """A list of columns as it stands in SQL."""
        return sql.quoted(self.link, names)

    # What the database holds

    def run(self, statement: str) -> CursorResult[Any]:
        """Run a statement exactly as it is written."""
        return sql.run(self.link, statement)

    @contextmanager
    def inspecting(self) -> Iterator[Inspector]:
        """Yield an inspector that does not warn of the types and indexes that it does not know."""
        with warnings.catch_warnings(action="ignore", category=sqlalchemy.exc.SAWarning):
            yield sqlalchemy.inspect(self.link)

    def exists(self, name: str) -> bool:
        """Whether the database has a table or a view of this name."""
        return sqlalchemy.inspect(self.link).has_table(name)

    def has_rows(self, table: str, condition: str = "1 = 1") -> bool:
        """Whether a table, named as in SQL, has a row that meets the condition."""
        return bool(self.run(f"SELECT 1 FROM {table} own WHERE {condition} LIMIT 1").first())

    def columns(self, name: str) -> dict[str, TargetColumn]:
        """The columns of a table, by the `stored` form of their names."""
        with self.inspecting() as inspector:
            return {self.stored(own["name"]): column_of(own) for own in inspector.get_columns(name)}

    def indexes(self, name: str) -> list[tuple[str, ...]]:
        """The columns of each index that is not unique, partial or on an expression."""
        schema, own = self.address(name)
        with self.inspecting() as inspector:
            return [
                tuple(map(str, index["column_names"]))
                for index in inspector.get_indexes(own, schema)
                if not index["unique"]
                and None not in index["column_names"]
                and not any(
                    option.endswith(("_where", "_using", "_prefix"))
                    for option in index.get("dialect_options", {})
                )
            ]

    def references(self) -> list[Reference]:
        """Every foreign key in the database. Its tables are named as `key` names them."""
        with self.inspecting() as inspector:
            return [
                Reference(
                    own["name"],
                    self.key(table),
                    own["constrained_columns"],
                    self.key(own["referred_table"]),
                    own["referred_columns"],
                )
                for (_, table), keys in inspector.get_multi_foreign_keys().items()
                for own in keys
                if not own["referred_schema"]
            ]

    def is_set(self, reference: Reference) -> str:
        """The condition, for `has_rows`, that a row refers to another through this key."""
        return " AND ".join(f"own.{self.names([name])} IS NOT NULL" for name in reference.columns)

    def triggers(self, names: Collection[str]) -> list[str]:
        """The names of the triggers on these tables."""
        return []

    def check(self, new: Sequence[str], filled: Sequence[str], emptied: Sequence[str]) -> None:
        """Refuse a job for which the user lacks a privilege, or the engine a means."""

    # Changing it

    def type_name(self, type_: SqlType, *, is_json: bool = False, is_key: bool = False) -> str:
        """The engine's name for a generic type."""
        return (types.JSON() if is_json else type_.declared()).compile(self.link.dialect)

    def counter(self, name: str, type_name: str) -> str:
        """The type of a table's key that numbers new rows by itself."""
        return type_name

    def attempt(self, statements: Sequence[str]) -> str | None:
        """Run all the statements or none, and return the cause if they fail."""
        try:
            with self.link.begin_nested():
                for statement in statements:
                    self.run(statement)
        except sqlalchemy.exc.DBAPIError as error:
            if error.connection_invalidated:
                raise
            return str(error.orig).partition("\n")[0]
        return None

    @contextmanager
    def defining(self) -> Iterator[None]:
        """Surround the running of definitions that were copied from the source."""
        yield

    @contextmanager
    def undoing(self) -> Iterator[None]:
        """Surround all changes, to undo after a failure whatever a rollback would not."""
        yield

    def empty(self, names: Sequence[str]) -> None:
        """Delete all rows of these tables, which are given parents first, and of no other."""
        for name in reversed(names):
            self.run(f"DELETE FROM {self.table(name)}")

    @contextmanager
    def loading(self, names: Sequence[str]) -> Iterator[None]:
        """Surround the loading of these tables. Their keys may dangle only until it ends."""
        yield

    def advance(self, names: Sequence[str]) -> None:
        """Move the counters of these tables beyond the keys in use, if the engine has not."""

    def widen(self, name: str, column: str, type_: SqlType) -> None:
        """Give a wider type to a column of a table that was just created, if the engine can."""

    def load(self, name: str, frame: pl.DataFrame) -> None:
        """Insert rows. Parameters go by position, so that no name becomes a part of one."""
        mark = "?" if self.link.dialect.paramstyle == "qmark" else "%s"
        into = f"{self.table(name)} ({self.names(frame.columns)})"
        into = into if mark == "?" else into.replace("%", "%%")
        statement = f"INSERT INTO {into} VALUES ({', '.join([mark] * frame.width)})"
        for rows in frame.iter_slices(INSERT_ROWS):
            self.link.exec_driver_sql(statement, rows.rows())

    def check_joins(self, names: Collection[str]) -> None:
        """Check the foreign keys of these tables, for an engine that was not enforcing them."""
        children = {self.key(name): name for name in names}
        for key in (own for own in self.references() if own.child in children and own.to):
            pairs = zip(key.columns, key.to, strict=True)
            same = " AND ".join(f"p.{self.names([b])} = own.{self.names([a])}" for a, b in pairs)
            is_orphan = f"NOT EXISTS (SELECT 1 FROM {key.parent} p WHERE {same})"
            if self.has_rows(
                self.table(children[key.child]), f"{self.is_set(key)} AND {is_orphan}"
            ):
                raise LookalikeError(
                    f"{listing(key.columns)} of {key.child} must refer to rows of {key.parent}, "
                    "and the new rows do not. Declare that key in the schema, with both tables."
                )


def column_of(found: Mapping[str, Any]) -> TargetColumn:
    """Describe a column that SQLAlchemy has reflected."""
    type_ = getattr(found["type"], "data_type", found["type"])  # a domain has its base's values
    is_bytes = isinstance(type_, types.LargeBinary | types.BINARY | types.VARBINARY)
    return TargetColumn(
        found["name"],
        SqlType.of(type_, required=not found["nullable"]),
        "array" if isinstance(type_, types.ARRAY) else "bytes" if is_bytes else "plain",
        is_generated="computed" in found,
        has_default=bool(found["default"] or "identity" in found or found.get("autoincrement")),
    )
