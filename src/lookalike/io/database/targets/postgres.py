"""Writing to PostgreSQL."""

import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import polars as pl
import sqlalchemy

from lookalike.errors import LookalikeError, Notice, listing
from lookalike.io.database import sql
from lookalike.io.database.targets.base import Reference, Target
from lookalike.io.sql_types import SqlType

MAX_NAME_BYTES = 63
COPY_ROWS = 50_000
# Each of these queries reads `listed`, which has the given tables' names and identifiers.
LISTED = """
    WITH listed AS (
        SELECT name, to_regclass(sql)::oid AS oid, sql
        FROM unnest(CAST(:names AS text[]), CAST(:tables AS text[])) given (name, sql)
    )
"""
ACCESS = """
    SELECT name, relkind IN ('r', 'p') AS is_table, relkind = 'p' AS is_partitioned,
        has_table_privilege(oid, 'INSERT') AS may_insert,
        has_table_privilege(oid, 'DELETE') AS may_delete,
        has_table_privilege(oid, 'TRUNCATE') AS may_truncate,
        pg_has_role(relowner, 'USAGE') AS is_owner, row_security_active(oid) AS has_policies
    FROM listed JOIN pg_class USING (oid)
"""
TRIGGERS = """
    SELECT tgname FROM listed JOIN pg_trigger ON tgrelid = listed.oid
    WHERE NOT tgisinternal AND tgenabled IN ('O', 'A')
"""
# The keys that a table's rows may need before their parents are loaded, and that cannot wait.
IMPATIENT = """
    SELECT child.name, parent.name AS parent, conrelid::regclass::text AS holder, conname,
        pg_has_role(relowner, 'USAGE') AS is_owner
    FROM pg_constraint JOIN pg_class ON pg_class.oid = conrelid
    JOIN listed child ON child.oid = coalesce(pg_partition_root(conrelid), conrelid)
    JOIN listed parent ON parent.oid = coalesce(pg_partition_root(confrelid), confrelid)
    WHERE contype = 'f' AND conparentid = 0 AND NOT condeferrable
        AND array_position(:names, parent.name) >= array_position(:names, child.name)
"""
# The sequences that whole-number columns own, or that their defaults draw from.
SEQUENCES = """
    SELECT DISTINCT listed.sql, attname, seqrelid, seqrelid::regclass::text AS name, seqincrement,
        seqstart, nspname, has_sequence_privilege(seqrelid, 'UPDATE')
            AND has_sequence_privilege(seqrelid, 'SELECT, USAGE') AS may_set
    FROM listed JOIN pg_attribute ON attrelid = listed.oid JOIN pg_type t ON t.oid = atttypid
    JOIN LATERAL (
        SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass
            AND refclassid = classid AND (refobjid, refobjsubid) = (attrelid, attnum)
        UNION SELECT refobjid FROM pg_attrdef JOIN pg_depend ON objid = pg_attrdef.oid
        WHERE classid = 'pg_attrdef'::regclass AND (adrelid, adnum) = (attrelid, attnum)
    ) used ON true JOIN pg_sequence ON seqrelid = used.objid
    JOIN pg_class ON pg_class.oid = seqrelid JOIN pg_namespace n ON n.oid = relnamespace
    WHERE typcategory = 'N'
"""
REFERENCES = """
    WITH named AS (
        SELECT own.oid, nspname, root.relname FROM pg_class own
        JOIN pg_class root ON root.oid = coalesce(pg_partition_root(own.oid), own.oid)
        JOIN pg_namespace ON pg_namespace.oid = root.relnamespace
    )
    SELECT ARRAY[child.nspname, child.relname], ARRAY[parent.nspname, parent.relname],
        array_agg(ours.attname), array_agg(theirs.attname)
    FROM pg_constraint JOIN named child ON child.oid = conrelid
    JOIN named parent ON parent.oid = confrelid, unnest(conkey, confkey) pair (a, b),
    pg_attribute ours, pg_attribute theirs
    WHERE contype = 'f' AND conparentid = 0 AND (ours.attrelid, ours.attnum) = (conrelid, a)
        AND (theirs.attrelid, theirs.attnum) = (confrelid, b)
    GROUP BY pg_constraint.oid, 1, 2
"""


class Postgres(Target):
    """Rows go in through COPY, which also overrides an identity that is GENERATED ALWAYS."""

    has_schemas = True

    def stored(self, name: str) -> str:
        return name.encode()[:MAX_NAME_BYTES].decode(errors="ignore")

    def address(self, name: str) -> tuple[str | None, str]:
        schema, own = super().address(name)
        return schema and self.stored(schema), self.stored(own)

    def key(self, name: str) -> str:
        return self.table(name)

    def exists(self, name: str) -> bool:
        return self._ask("SELECT oid FROM listed", [name])[0].oid is not None

    def references(self) -> list[Reference]:
        def table(parts: list[str]) -> str:
            return sql.quoted(self.link, parts, ".")

        return [
            Reference(table(child), columns, table(parent), to)
            for child, parent, columns, to in self.run(REFERENCES)
        ]

    def check_names(self, names: Collection[str]) -> None:
        if long := [name for name in names if self.stored(name) != name]:
            notice = f"PostgreSQL keeps only the first {MAX_NAME_BYTES} bytes of {listing(long)}."
            warnings.warn(notice, Notice, stacklevel=2)

    def triggers(self, names: Collection[str]) -> list[str]:
        return [own.tgname for own in self._ask(TRIGGERS, names)]

    def check(self, new: Sequence[str], filled: Sequence[str], emptied: Sequence[str]) -> None:
        lacking = []
        for own in self._ask(ACCESS, filled):
            if not own.is_table:
                raise LookalikeError(f"{own.name!r} is no ordinary table. Rename or drop it.")
            lacking += [f"INSERT on {own.name}"] * (not own.may_insert)
            lacking += [f"DELETE on {own.name}"] * (own.name in emptied and not own.may_delete)
            lacking += [f"BYPASSRLS, for the row security of {own.name}"] * own.has_policies
        sequences = self._sequences(filled)
        lacking += [f"ALL on the sequence {own.name}" for own in sequences if not own.may_set]
        lacking += [
            f"ownership of {own.name}, to defer its key to {own.parent} until that is loaded"
            for own in self._ask(IMPATIENT, filled)
            if not own.is_owner and own.name != own.parent
        ]
        for schema in dict.fromkeys(self.address(name)[0] for name in new):
            schema = schema or self.link.dialect.default_schema_name
            query = """
                SELECT coalesce(has_schema_privilege(to_regnamespace(quote_ident(:name)), 'CREATE'),
                    CAST(:name AS text) IS NOT NULL
                    AND has_database_privilege(current_database(), 'CREATE'))
            """
            if not self.link.scalar(sqlalchemy.text(query), {"name": schema}):
                lacking.append(f"CREATE on the schema {schema or 'that is first on the path'}")
        if lacking:
            raise LookalikeError(
                f"The user lacks {'; '.join(lacking)}. Grant that, or connect as the owner."
            )

    def type_name(self, type_: SqlType, *, is_key: bool = False) -> str:
        return "JSONB" if type_.is_json else super().type_name(type_)

    def counter(self, name: str, type_name: str) -> str:
        return f"{type_name} GENERATED BY DEFAULT AS IDENTITY"

    def empty(self, names: Sequence[str]) -> None:
        """Truncate what can be, and delete from the tables that any other table refers to."""
        access = {self.table(own.name): own for own in self._ask(ACCESS, names)}
        free, references = {t for t, own in access.items() if own.may_truncate}, self.references()
        while blocked := {key.parent for key in references if key.child not in free} & free:
            free -= blocked
        alone = {t: t if own.is_partitioned else f"ONLY {t}" for t, own in access.items()}
        if free:
            self.run(f"TRUNCATE {', '.join(alone[table] for table in alone if table in free)}")
        # Within one statement, the keys are checked only after all of the tables are empty.
        others = (alone[table] for table in alone if table not in free)
        if steps := [f"t{n} AS (DELETE FROM {table})" for n, table in enumerate(others)]:
            self.run(f"WITH {', '.join(steps)} SELECT 1")
            self.run("SET CONSTRAINTS ALL IMMEDIATE")

    @contextmanager
    def loading(self, names: Sequence[str]) -> Iterator[None]:
        """A key within a cycle is made deferrable for the load, and then is as it was."""
        changes = [
            f"ALTER TABLE {own.holder} ALTER CONSTRAINT {self.names([own.conname])}"
            for own in self._ask(IMPATIENT, names)
            if own.is_owner
        ]
        for change in changes:
            self.run(f"{change} DEFERRABLE")
        self.run("SET CONSTRAINTS ALL DEFERRED")
        yield
        self.run("SET CONSTRAINTS ALL IMMEDIATE")
        for change in changes:
            self.run(f"{change} NOT DEFERRABLE")

    def advance(self, names: Sequence[str]) -> None:
        """A rollback does not undo `setval`, so a sequence is only ever moved forward."""
        for own in self._sequences(names):
            last, beyond = ("max", ">=") if own.seqincrement > 0 else ("min", "<=")
            self.run(
                f"SELECT setval({own.seqrelid}, used) FROM "
                f"(SELECT {last}({self.names([own.attname])})::bigint FROM {own.sql}) t (used) "
                f"WHERE used {beyond} coalesce(pg_sequence_last_value({own.seqrelid}), "
                f"{own.seqstart})"
            )

    def widen(self, name: str, column: str, type_: SqlType) -> None:
        change = f"ALTER {self.names([column])} TYPE {self.type_name(type_)}"
        self.run(f"ALTER TABLE {self.table(name)} {change}")

    def sendable(self, column: pl.Series) -> pl.Series:
        if column.dtype == pl.Duration:
            return column.dt.total_microseconds().cast(pl.String) + " microseconds"
        if column.dtype == pl.Binary:
            return ("\\x" + column.bin.encode("hex")).alias(column.name)
        return column

    def load(self, name: str, frame: pl.DataFrame) -> None:
        """All text is quoted, so that it is never taken for a missing value or the data's end."""
        into = f"{self.table(name)} ({self.names(frame.columns)})"
        statement = f"COPY {into} FROM STDIN (FORMAT csv, ENCODING 'UTF8')"
        driver: Any = self.link.connection.driver_connection
        if self.link.dialect.driver != "psycopg":
            super().load(name, frame)
            return
        with driver.cursor() as cursor, cursor.copy(statement) as copy:
            for rows in frame.iter_slices(COPY_ROWS):
                copy.write(rows.write_csv(include_header=False, quote_style="non_numeric").encode())

    def _sequences(self, names: Collection[str]) -> list[Any]:
        """List the tables' sequences, other than any that they share with the source."""
        found = self._ask(SEQUENCES, names)
        shared = {name for name in {own.nspname for own in found} if self.is_source([name])}
        return [own for own in found if own.nspname not in shared]

    def _ask(self, query: str, names: Collection[str]) -> Sequence[Any]:
        tables = {"names": list(names), "tables": list(map(self.table, names))}
        return self.link.execute(sqlalchemy.text(LISTED + query), tables).all()
