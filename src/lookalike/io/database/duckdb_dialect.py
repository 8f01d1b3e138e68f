"""A small SQLAlchemy dialect for DuckDB files, since the published ones do not support DuckDB 2.

It runs statements, and reflects columns and keys.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from sqlalchemy import URL, Connection, types
from sqlalchemy.engine.default import DefaultDialect
from sqlalchemy.sql.compiler import IdentifierPreparer

# DuckDB would otherwise download and run any extension that a file's definitions call for.
OFFLINE = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "enable_external_access": False,
}
TYPES: dict[str, type[types.TypeEngine[Any]]] = {
    r".*\]|(STRUCT|MAP|UNION|TUPLE)\(.*|JSON|VARIANT": types.JSON,
    r"U?TINYINT|SMALLINT": types.SmallInteger,
    r"USMALLINT|INTEGER": types.Integer,
    r"UINTEGER|U?BIGINT|U?HUGEINT": types.BigInteger,
    r"FLOAT": types.Float,
    r"DOUBLE": types.Double,
    r"BOOLEAN": types.Boolean,
    r"INTERVAL": types.Interval,
    r"DATE": types.Date,
    r"TIME(_NS)?": types.Time,
    r"UUID": types.Uuid,
    r"BLOB|GEOMETRY.*": types.LargeBinary,
    r"VARCHAR": types.Text,
}
HERE = "database_name = current_database() AND schema_name = ?"


class _AlwaysQuoting(IdentifierPreparer):
    """Quotes every name, so that no list of DuckDB's keywords is needed."""

    def _requires_quotes(self, value: str) -> bool:
        return True


class DuckDbDialect(DefaultDialect):
    """Connects through DuckDB's own Python package."""

    name = driver = "duckdb"
    preparer = _AlwaysQuoting
    supports_statement_cache = supports_native_boolean = supports_native_decimal = True
    supports_multivalues_insert = supports_sequences = True
    supports_sane_rowcount = supports_sane_multi_rowcount = postfetch_lastrowid = False

    @classmethod
    def import_dbapi(cls) -> Any:
        import duckdb

        return duckdb

    def create_connect_args(self, url: URL) -> Any:
        return [url.database], {"read_only": url.query.get("mode") == "ro", "config": OFFLINE}

    def connect(self, *arguments: Any, **options: Any) -> Any:
        return _Session(self.loaded_dbapi.connect(*arguments, **options))

    def do_begin(self, dbapi_connection: Any) -> None:
        dbapi_connection.begin()

    def _get_default_schema_name(self, connection: Connection) -> str:
        return "main"

    def has_table(
        self, connection: Connection, table_name: str, schema: str | None = None, **_: Any
    ) -> bool:
        return table_name in self.get_table_names(connection, schema)

    def get_table_names(
        self, connection: Connection, schema: str | None = None, **_: Any
    ) -> list[str]:
        return [name for (name,) in _listed(connection, "table_name", "tables", schema)]

    def get_multi_columns(self, connection: Connection, **options: Any) -> Any:
        fields = "table_name, column_name, data_type, is_nullable, column_default"
        found = self._empty(connection, options)
        for table, name, type_, nullable, default in _listed(
            connection, fields, "columns", options["schema"], "column_index"
        ):
            column = {"name": name, "type": _type(type_), "nullable": nullable, "default": default}
            found.get((options["schema"], table), []).append(column)
        return found.items()

    def get_multi_pk_constraint(self, connection: Connection, **options: Any) -> Any:
        found = self._constraints(connection, "PRIMARY KEY", options)
        return [(table, own[0] if own else {"constrained_columns": []}) for table, own in found]

    def get_multi_foreign_keys(self, connection: Connection, **options: Any) -> Any:
        return self._constraints(connection, "FOREIGN KEY", options)

    def get_multi_indexes(self, connection: Connection, **options: Any) -> Any:
        """List the unique constraints, and the unique indexes on plain columns."""
        found = {
            table: [{"column_names": key["constrained_columns"], "unique": True} for key in own]
            for table, own in self._constraints(connection, "UNIQUE", options)
        }
        fields = "table_name, is_unique, TRY_CAST(expressions AS VARCHAR[])"
        for table, unique, terms in _listed(connection, fields, "indexes", options["schema"]):
            names = list(map(_column_name, terms or [""]))
            index = {"column_names": names, "unique": unique}
            found.get((options["schema"], table), []).append(index)
        return found.items()

    def _empty(self, link: Connection, options: dict[str, Any]) -> dict[Any, list[Any]]:
        names = options["filter_names"] or self.get_table_names(link, options["schema"])
        return {(options["schema"], name): [] for name in names}

    def _constraints(self, link: Connection, kind: str, options: dict[str, Any]) -> Any:
        found, schema = self._empty(link, options), options["schema"]
        fields = """table_name, constraint_type, constraint_column_names, referenced_table,
            referenced_column_names"""
        for table, own_kind, ours, parent, theirs in _listed(link, fields, "constraints", schema):
            key = {"referred_schema": schema, "referred_table": parent, "referred_columns": theirs}
            if own_kind == kind:
                found.get((schema, table), []).append(key | {"constrained_columns": ours})
        return found.items()


class _Session:
    """A connection that is its own cursor. Each of DuckDB's cursors is another transaction."""

    def __init__(self, connection: Any, *, is_cursor: bool = False) -> None:
        self.connection, self.is_cursor = connection, is_cursor

    def __getattr__(self, name: str) -> Any:
        return getattr(self.connection, name)

    def cursor(self) -> "_Session":
        return _Session(self.connection, is_cursor=True)

    def rollback(self) -> None:
        """Roll back, if a transaction is open. DuckDB has no way to ask whether one is."""
        import duckdb

        with suppress(duckdb.TransactionException):
            self.connection.rollback()

    def close(self) -> None:
        if self.is_cursor:
            self.connection.complete()  # an unfinished result would block the next query
        else:
            self.connection.close()


def _listed(
    link: Connection, fields: str, kind: str, schema: str | None, order: str = "ALL"
) -> Iterator[Sequence[Any]]:
    query = f"SELECT {fields} FROM duckdb_{kind}() WHERE {HERE} ORDER BY {order}"
    return iter(link.exec_driver_sql(query, (schema or "main",)).all())


def _column_name(term: str) -> str | None:
    """Return the column that a term of an index names, or None for an expression."""
    match = re.fullmatch(r'(\w+)|"((?:[^"]|"")+)"', term)
    return match and (match[1] or match[2].replace('""', '"'))


def _type(declared: str) -> types.TypeEngine[Any]:
    for pattern, type_ in TYPES.items():
        if re.fullmatch(pattern, declared, re.DOTALL):
            return type_()
    if declared.startswith("ENUM("):
        labels = re.findall(r"'((?:[^']|'')*)'", declared)
        return types.Enum(*(label.replace("''", "'") for label in labels))
    if declared.startswith("DECIMAL("):
        precision, scale = map(int, re.findall(r"\d+", declared))
        return types.Numeric(precision, scale)
    if declared.startswith("TIMESTAMP"):
        return types.DateTime(timezone=declared.endswith("ZONE"))
    return types.Time(timezone=True) if declared == "TIME WITH TIME ZONE" else types.NullType()
