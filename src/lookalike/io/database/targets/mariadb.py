"""Writing to MariaDB and MySQL."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress

import polars as pl
import sqlalchemy

from lookalike.errors import LookalikeError, listing
from lookalike.io.database import sql
from lookalike.io.database.targets.base import Reference, Target
from lookalike.io.sql_types import SqlType

MAX_NAME = 64
TYPES = {"DateTime": "DATETIME(6)", "Time": "TIME(6)", "Float": "DOUBLE", "Uuid": "CHAR(36)"}
# A value that does not fit is an error, and a key of 0 stays 0.
SETTINGS = """
    SET SESSION foreign_key_checks = 0, sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO'
"""
TRIGGERS = """
    SELECT trigger_name, event_object_table FROM information_schema.triggers
    WHERE trigger_schema = DATABASE()
"""
WITHOUT_ROLLBACK = """
    SELECT table_name FROM information_schema.tables JOIN information_schema.engines USING (engine)
    WHERE table_schema = DATABASE() AND transactions <> 'YES'
"""
TABLES = (
    "SELECT table_name, table_type FROM information_schema.tables WHERE table_schema = DATABASE()"
)
FROM_OUTSIDE = """
    SELECT table_schema, table_name, column_name, referenced_table_name, referenced_column_name
    FROM information_schema.key_column_usage
    WHERE referenced_table_schema = DATABASE() AND table_schema <> DATABASE()
"""


class MariaDb(Target):
    """Each definition commits, so all are made before any row changes, and dropped on a failure.

    Foreign keys cannot be deferred. They are off for the session, which also means that nothing
    cascades, and are checked before the commit.
    """

    defines_late = False
    can_add_keys = False
    deferred = ""

    def key(self, name: str) -> str:
        return self.table(name)  # unlike a column's, a table's name usually keeps its letter case

    def references(self) -> list[Reference]:
        outside = [
            Reference(sql.quoted(self.link, child, "."), [column], self.key(parent), [to])
            for *child, column, parent, to in self.run(FROM_OUTSIDE)
        ]
        return [*super().references(), *outside]

    def triggers(self, names: Collection[str]) -> list[str]:
        return [trigger for trigger, table in self.run(TRIGGERS) if table in names]

    def check(self, new: Sequence[str], filled: Sequence[str], emptied: Sequence[str]) -> None:
        """Preparing a statement tests the user's privileges, and runs nothing."""
        if unsafe := self._without_rollback(emptied):
            raise LookalikeError(
                f"The engine of {listing(unsafe)} has no transactions, so a failure would lose "
                "the old rows. Delete them yourself, or convert to InnoDB."
            )
        for statement in [
            *(f"CREATE TABLE {self.table(name)} (x INT)" for name in new),
            *(f"DROP TABLE {self.table(name)}" for name in new),
            *(f"INSERT INTO {self.table(name)} VALUES ()" for name in filled),
            *(f"DELETE FROM {self.table(name)}" for name in emptied),
        ]:
            try:
                self.link.exec_driver_sql("PREPARE trial FROM %s", (statement,))
            except sqlalchemy.exc.DBAPIError as error:
                if error.orig and error.orig.args[0] == 1142:  # the command is denied
                    raise LookalikeError(f"{error.orig.args[1]}. Grant that.") from None

    def check_names(self, names: Collection[str]) -> None:
        """SQLAlchemy cannot look up a column whose name has a backtick."""
        if unfit := [name for name in names if len(name) > MAX_NAME or "`" in name]:
            raise LookalikeError(
                f"A name has up to {MAX_NAME} characters, and no backtick. Rename {listing(unfit)}."
            )

    def type_name(self, type_: SqlType, *, is_key: bool = False) -> str:
        """Text and bytes need a length in a key, and a DECIMAL without one has no decimals."""
        if type_.form in ("bytes", "hex"):
            return "VARBINARY(255)" if is_key else "LONGBLOB"
        if type_.name in ("Text", "Interval") or (type_.name == "String" and not type_.size):
            return "VARCHAR(255)" if is_key else "MEDIUMTEXT"
        if type_.name == "Numeric" and not type_.size:
            return "DOUBLE"
        return TYPES.get(str(type_.name)) or super().type_name(type_)

    def counter(self, name: str, type_name: str) -> str:
        return f"{type_name} AUTO_INCREMENT"

    def attempt(self, statements: Sequence[str]) -> str | None:
        return self._failure(statements)

    @contextmanager
    def undoing(self, filled: Sequence[str]) -> Iterator[None]:
        self.run(SETTINGS)
        before, unsafe = set(self.run(TABLES).all()), self._without_rollback(filled)
        try:
            yield
        except BaseException:
            with suppress(sqlalchemy.exc.SQLAlchemyError):  # the first error is the one to tell
                self.link.rollback()  # After Ctrl-C, the next statement opens a new connection.
                self.run(SETTINGS)
                for name, kind in set(self.run(TABLES).all()) - before:
                    if kind == "VIEW" or name in self.created:
                        self.run(f"DROP {kind.removeprefix('BASE ')} {self.table(name)}")
                self.empty(unsafe)
            raise

    @contextmanager
    def loading(self, names: Sequence[str]) -> Iterator[None]:
        yield
        self.check_joins(names)

    def sendable(self, column: pl.Series) -> pl.Series:
        if column.dtype == pl.Datetime and getattr(column.dtype, "time_zone", None):
            return column.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        return column.dt.to_string("iso") if column.dtype == pl.Duration else column

    def _without_rollback(self, names: Collection[str]) -> list[str]:
        return [name for (name,) in self.run(WITHOUT_ROLLBACK) if name in names]
