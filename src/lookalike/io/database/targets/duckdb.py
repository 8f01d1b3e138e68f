"""Writing to DuckDB."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from lookalike.io.database import sql
from lookalike.io.database.targets.base import Columns, Reference, Target
from lookalike.io.sql_types import SqlType

TYPES = {
    "DateTime": "TIMESTAMP", "Interval": "INTERVAL", "Float": "DOUBLE", "Uuid": "UUID",
}  # fmt: skip
COLUMNS = """
    SELECT table_schema, table_name, column_name, is_generated, column_default, data_type
    FROM information_schema.columns WHERE table_catalog = current_database()
"""
REFERENCES = """
    SELECT schema_name, table_name, constraint_column_names, referenced_table,
        referenced_column_names
    FROM duckdb_constraints()
    WHERE database_name = current_database() AND constraint_type = 'FOREIGN KEY'
"""


class DuckDb(Target):
    """DuckDB has no savepoints, and checks a key against rows that its transaction has deleted.

    So it is written in several transactions, in a scratch file that then replaces the output.
    """

    has_schemas = True
    can_add_keys = False
    deferred = ""

    def exists(self, name: str) -> bool:
        return bool(self._listed(name))

    def columns(self, names: Collection[str]) -> dict[str, Columns]:
        found = super().columns(names)
        for name, columns in found.items():
            for own in self._listed(name):
                key = self.stored(own.column_name)
                columns[key] = replace(columns[key], is_generated=own.is_generated == "ALWAYS")
        return found

    def references(self) -> list[Reference]:
        return [
            Reference(self._key(schema, child), columns, self._key(schema, parent), to)
            for schema, child, columns, parent, to in self.run(REFERENCES).all()
        ]

    def type_name(self, type_: SqlType, *, is_key: bool = False) -> str:
        if type_.name == "Numeric" and not 0 < (type_.size or 0) <= 38:
            return "DOUBLE"
        own = "TIMESTAMPTZ" if type_.zoned else TYPES.get(str(type_.name))
        return own or super().type_name(type_)

    def counter(self, name: str, type_name: str) -> str:
        schema, own = self.address(name)
        sequence = sql.quoted(self.link, [schema, re.sub(r"\W", "_", own) + "_seq"], ".")
        self.run(f"CREATE SEQUENCE IF NOT EXISTS {sequence}")
        return f"""{type_name} DEFAULT nextval('{sequence.replace("'", "''")}')"""

    def can_refer(self, child: str, parent: str) -> bool:
        """A key can be neither deferred nor added later, and stays within its schema."""
        is_near = self.address(child)[0] == self.address(parent)[0]
        return is_near and self.exists(parent)

    def attempt(self, statements: Sequence[str]) -> str | None:
        self.link.commit()
        return self._failure(statements, self.link.begin)

    def empty(self, names: Sequence[str]) -> None:
        """Delete, again and again, the rows that no row refers to."""
        references, deleted = self.references(), 1
        while deleted:
            deleted = 0
            for name in reversed(names):
                unused = [
                    f"NOT EXISTS (SELECT 1 FROM {key.child} own WHERE {self.joins(key)})"
                    for key in references
                    if key.parent == self.key(name)
                ]
                where = " AND ".join(["true", *unused])
                deleted += self.run(f"DELETE FROM {self.table(name)} parent WHERE {where}").one()[0]
                self.link.commit()

    def advance(self, names: Sequence[str]) -> None:
        for name in names:
            for own in self._listed(name):
                if used := re.fullmatch(r"nextval\(('(?:[^']|'')*')\)", own.column_default or ""):
                    last = f"SELECT max({self.names([own.column_name])}) FROM {self.table(name)}"
                    if isinstance(value := self.run(last).scalar(), int):
                        self.run(f"SELECT setval({used[1]}, greatest({value}, nextval({used[1]})))")

    def load(self, name: str, frame: pl.DataFrame) -> None:
        """Insert from Arrow. A row must be in before a statement may refer to it."""
        nested = {own.column_name for own in self._listed(name) if own.data_type[-1] in "])"}
        values = ", ".join(
            f"CAST({self.names([own.name])} AS JSON)"
            if own.name in nested and own.dtype == pl.String and own.str.contains(r"^[\[{]").all()
            else self.names([own.name])
            for own in frame
        )
        statement = f"INSERT INTO {self.table(name)} ({self.names(frame.columns)}) SELECT {values}"
        inner = [key for key in self.references() if key.child == key.parent == self.key(name)]
        driver: Any = self.link.connection.driver_connection
        while frame.height:
            waits = pl.repeat(False, frame.height, eager=True)
            for key in inner:
                waits |= frame[key.columns[0]].is_in(frame[key.to[0]].implode()).fill_null(False)
            waits &= not waits.all()
            driver.register("lookalike_rows", frame.filter(~waits).to_arrow())
            self.run(f"{statement} FROM lookalike_rows")
            driver.unregister("lookalike_rows")
            frame = frame.filter(waits)
        self.link.commit()  # so that the rows leave memory

    def _key(self, schema: str, table: str) -> str:
        return self.stored(sql.quoted(self.link, [schema, table], "."))

    def _listed(self, name: str) -> Sequence[Any]:
        schema, own = self.address(name)
        query = f"{COLUMNS} AND lower(table_schema) = lower(?) AND lower(table_name) = lower(?)"
        return self.link.exec_driver_sql(query, (schema or "main", own)).all()
