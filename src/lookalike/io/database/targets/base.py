"""What writing needs of a database, in standard SQL. Each engine overrides what it does better."""

import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any, ClassVar

import polars as pl
import sqlalchemy
from sqlalchemy import Connection, CursorResult, types

from lookalike.errors import LookalikeError, listing
from lookalike.io.database import identity, sql
from lookalike.io.database.column_types import ColumnTypes
from lookalike.io.fingerprints import Input
from lookalike.io.sql_types import SqlType

INSERT_ROWS = 20_000


@dataclass(frozen=True)
class TargetColumn:
    """A column of a table in the output."""

    name: str
    type: SqlType
    is_generated: bool = False
    has_default: bool = False


Columns = dict[str, TargetColumn]  # by the `Target.stored` form of their names


@dataclass(frozen=True)
class Reference:
    """A foreign key in the output. Its tables are named as `Target.key` names them."""

    child: str
    columns: Sequence[str]
    parent: str
    to: Sequence[str]


@dataclass
class Target:
    """An open transaction on the output. Tables are named as they are in a sample."""

    link: Connection
    schemas: Mapping[str, str | None] = field(default_factory=dict)  # each table's in the source
    inputs: Sequence[Input] = ()
    created: list[str] = field(default_factory=list)  # the tables that this transaction made

    has_schemas: ClassVar[bool] = False
    enforces_types: ClassVar[bool] = True
    defines_late: ClassVar[bool] = True  # whether indexes and views can wait until the rows are in
    can_add_keys: ClassVar[bool] = True  # to a table that has been created
    deferred: ClassVar[str] = " DEFERRABLE INITIALLY DEFERRED"

    # Names

    def stored(self, name: str) -> str:
        """The form in which the engine compares a name, so that equal forms mean one thing."""
        return name.lower()

    def address(self, name: str) -> tuple[str | None, str]:
        """Split a table's name into its schema, or None for the default one, and its own name."""
        schema = self.schemas.get(name) if self.has_schemas else None
        return schema, name.removeprefix(f"{schema}.") if schema else name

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

    def run(self, statement: str) -> "CursorResult[*tuple[Any, ...]]":
        """Run a statement exactly as it is written."""
        return sql.run(self.link, statement)

    def is_source(self, schemas: Collection[str | None]) -> bool:
        """Whether a server's default schema, or one of these others, is an input of the job."""
        return not set(self.inputs).isdisjoint(identity.of_destination(self.link, schemas))

    def exists(self, name: str) -> bool:
        """Whether the database has a table or a view of this name."""
        schema, own = self.address(name)
        return sqlalchemy.inspect(self.link).has_table(own, schema)

    def reflected(self, kind: str, names: Iterable[str]) -> dict[str, Any]:
        """Look up the `columns` or `indexes` of some tables, with a few queries for each schema."""
        addresses, found = {name: self.address(name) for name in names}, {}
        method = getattr(sqlalchemy.inspect(self.link), f"get_multi_{kind}")
        with warnings.catch_warnings(action="ignore", category=sqlalchemy.exc.SAWarning):
            for schema in {schema for schema, _ in addresses.values()}:
                own = {self.stored(t): n for n, (s, t) in addresses.items() if s == schema}
                tables = sqlalchemy.inspect(self.link).get_table_names(schema)
                if wanted := [table for table in tables if self.stored(table) in own]:
                    for (_, table), facts in method(schema=schema, filter_names=wanted).items():
                        found[own[self.stored(table)]] = facts
        return found

    def has_rows(self, table: str, condition: str = "1 = 1") -> bool:
        """Whether a table, named as in SQL, has a row that meets the condition."""
        return bool(self.run(f"SELECT 1 FROM {table} own WHERE {condition} LIMIT 1").first())

    def columns(self, names: Collection[str]) -> dict[str, Columns]:
        """The columns of each of these tables. A view has none."""
        types_ = ColumnTypes(self.link)

        def column(table: str, own: Mapping[str, Any]) -> TargetColumn:
            has_default = bool(own["default"] or "identity" in own or own.get("autoincrement"))
            return TargetColumn(own["name"], types_.of(table, own), "computed" in own, has_default)

        return {
            name: {self.stored(own["name"]): column(name, own) for own in columns}
            for name, columns in self.reflected("columns", names).items()
        }

    def references(self) -> list[Reference]:
        """Every foreign key within the default schema."""
        with warnings.catch_warnings(action="ignore", category=sqlalchemy.exc.SAWarning):
            found = sqlalchemy.inspect(self.link).get_multi_foreign_keys()
        return [
            Reference(
                self.key(table),
                own["constrained_columns"],
                self.key(own["referred_table"]),
                own["referred_columns"],
            )
            for (_, table), keys in found.items()
            for own in keys
            if not own["referred_schema"]
        ]

    def is_set(self, reference: Reference) -> str:
        """The condition, for `has_rows`, that a row refers to another through this key."""
        return " AND ".join(f"own.{self.names([name])} IS NOT NULL" for name in reference.columns)

    def joins(self, reference: Reference) -> str:
        """The condition that the row `own` refers to the row `parent` through this key."""
        pairs = zip(reference.columns, reference.to, strict=True)
        return " AND ".join(f"own.{self.names([a])} = parent.{self.names([b])}" for a, b in pairs)

    def check_names(self, names: Collection[str]) -> None:
        """Refuse, or tell of, names that are too long for the engine."""

    def triggers(self, names: Collection[str]) -> list[str]:
        """The names of the triggers on these tables."""
        return []

    def check(self, new: Sequence[str], filled: Sequence[str], emptied: Sequence[str]) -> None:
        """Refuse a job for which the user lacks a privilege, or the engine a means."""

    # Changing it

    def type_name(self, type_: SqlType, *, is_key: bool = False) -> str:
        """The engine's name for a generic type."""
        if type_.form in ("bytes", "hex"):
            return types.LargeBinary().compile(self.link.dialect)
        return "JSON" if type_.is_json else type_.declared().compile(self.link.dialect)

    def counter(self, name: str, type_name: str) -> str:
        """Return the type for a table's key that numbers new rows by itself."""
        return type_name

    def can_refer(self, child: str, parent: str) -> bool:
        """Whether a table that is about to be created can have a foreign key to another."""
        return True

    def attempt(self, statements: Sequence[str]) -> str | None:
        """Run all the statements or none, and return the cause if they fail."""
        return self._failure(statements, self.link.begin_nested)

    def _failure(
        self, statements: Sequence[str], scope: Callable[[], Any] = nullcontext
    ) -> str | None:
        try:
            with scope():
                for statement in statements:
                    self.run(statement)
        except sqlalchemy.exc.DBAPIError as error:
            if error.connection_invalidated:
                raise
            return str(error.orig).partition("\n")[0]
        return None

    @contextmanager
    def undoing(self, filled: Sequence[str]) -> Iterator[None]:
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

    def sendable(self, column: pl.Series) -> pl.Series:
        """Convert values to a dtype that `load` can send."""
        return column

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
            is_orphan = f"NOT EXISTS (SELECT 1 FROM {key.parent} parent WHERE {self.joins(key)})"
            if self.has_rows(
                self.table(children[key.child]), f"{self.is_set(key)} AND {is_orphan}"
            ):
                raise LookalikeError(
                    f"{listing(key.columns)} of {key.child} must refer to rows of {key.parent}, "
                    "and the new rows do not. Declare that key in the schema, with both tables."
                )
