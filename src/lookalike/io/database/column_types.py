"""From the types that SQLAlchemy reflects to the generic ones that a model keeps."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from sqlalchemy import Connection, types
from sqlalchemy.dialects import mysql, postgresql
from sqlalchemy.dialects.postgresql import ranges
from sqlalchemy.types import TypeEngine

from lookalike.io.sql_types import DTYPES, SqlType

BYTES = (
    types.LargeBinary, types.BINARY, types.VARBINARY,
    mysql.TINYBLOB, mysql.MEDIUMBLOB, mysql.LONGBLOB,
)  # fmt: skip
# SQLAlchemy drops the length, the precision and the time zone of a domain's base type.
DOMAINS = """
    SELECT CASE WHEN NOT pg_type_is_visible(t.oid) THEN nspname END, typname,
        format_type(typbasetype, typtypmod)
    FROM pg_type t JOIN pg_namespace n ON n.oid = typnamespace WHERE typtype = 'd'"""
# MariaDB's JSON is text with this check.
JSON_CHECKS = """
    SELECT table_name, constraint_name FROM information_schema.check_constraints
    WHERE constraint_schema = DATABASE()
    AND check_clause = concat('json_valid(`', constraint_name, '`)')"""


class ColumnTypes:
    """Gives the generic type of each column of one database."""

    def __init__(self, link: Connection) -> None:
        self.engine = link.dialect.name
        domains: Iterable[Any] = (
            link.exec_driver_sql(DOMAINS) if self.engine == "postgresql" else []
        )
        self.bases = {(schema, name): base for schema, name, base in domains}
        is_mariadb = getattr(link.dialect, "is_mariadb", False)
        checks: Iterable[Any] = link.exec_driver_sql(JSON_CHECKS) if is_mariadb else []
        self.in_json = {(table, column) for table, column in checks}

    def of(self, table: str, column: Mapping[str, Any], *, is_key: bool = False) -> SqlType:
        """Convert a column that SQLAlchemy has reflected. A domain has its base type."""
        type_, required, base = column["type"], not column["nullable"], ""
        while isinstance(type_, postgresql.DOMAIN):
            base = self.bases.get((type_.schema, type_.name), "")
            required, type_ = required or type_.not_null, type_.data_type
        if (table, column["name"]) in self.in_json:
            type_ = types.JSON()
        elif base.endswith("with time zone"):
            type_ = type_.adapt(type(type_), timezone=True)
        elif sized := re.fullmatch(r"(?:character|character varying|numeric)\((.*)\)", base):
            type_ = type(type_)(*map(int, sized[1].split(",")))
        return sql_type(type_, self.engine, required=required, is_key=is_key)


def sql_type(reflected: TypeEngine[Any], engine: str, *, required: bool, is_key: bool) -> SqlType:
    """Return the generic form of a type. That of a domain is its base type's."""
    while isinstance(reflected, postgresql.DOMAIN):
        reflected = reflected.data_type
    fields = _special(reflected, engine, is_key=is_key) or _generic(reflected)
    return SqlType(**fields, required=required, engine=engine)


def _special(type_: TypeEngine[Any], engine: str, *, is_key: bool) -> dict[str, Any] | None:
    # MariaDB's types that SQLAlchemy does not know are shapes, which the driver gives as bytes.
    if isinstance(type_, BYTES) or (engine == "mysql" and isinstance(type_, types.NullType)):
        return {"form": "hex" if is_key else "bytes", "size": getattr(type_, "length", None)}
    match type_:
        case types.JSON():
            return {"form": "json"}
        case types.ARRAY():
            return {"form": "array"}
        case mysql.SET():
            return {"form": "set", "labels": type_.values}
        case types.Enum():
            return {"name": "Text", "labels": type_.enums}
        case ranges.AbstractSingleRange():
            return {"form": "range"}
        case ranges.AbstractMultiRange():
            return {"form": "ranges"}
        case postgresql.INET():
            return {"form": "inet"}
        case postgresql.CIDR():
            return {"form": "cidr"}
        case Point():
            return {"form": "point"}
        case postgresql.MONEY():
            return {"name": "Numeric", "size": 19, "scale": 2, "form": "money"}
        case postgresql.BIT():
            return {"form": "bits", "size": type_.length}
        case mysql.BIT():
            return {"name": "BigInteger", "form": "bits", "size": type_.length}
        case mysql.YEAR():
            return {"name": "SmallInteger"}
        case mysql.TINYTEXT() | mysql.MEDIUMTEXT() | mysql.LONGTEXT():
            return {"name": "Text"}
        case mysql.INTEGER() if type_.unsigned:
            return {"name": "BigInteger"}
        case mysql.SMALLINT() if type_.unsigned:
            return {"name": "Integer"}
        case types.Time() if type_.timezone or engine == "mysql":
            return {"form": "clock"}
    return None


def _generic(type_: TypeEngine[Any]) -> dict[str, Any]:
    try:
        generic: Any = type_.as_generic()
    except NotImplementedError:
        return {}
    name = next((name for name in DTYPES if isinstance(generic, getattr(types, name))), None)
    size = getattr(generic, {"String": "length", "Numeric": "precision"}.get(str(name), ""), None)
    scale = getattr(generic, "scale", None) if size else None
    zoned = name == "DateTime" and generic.timezone
    return {"name": name, "size": size, "scale": scale, "zoned": zoned}


class Point(types.UserDefinedType[str]):
    """PostgreSQL's `point`, which SQLAlchemy does not know."""

    cache_ok = True

    def get_col_spec(self, **_: Any) -> str:
        return "point"


def teach_types(dialect: Any) -> None:
    """Have one connection's dialect reflect the types that it lacks."""
    lacking: dict[str, dict[str, Any]] = {
        "postgresql": {"point": Point},
        "mysql": {"uuid": types.Uuid, "inet4": types.Text, "inet6": types.Text},
    }
    if own := lacking.get(dialect.name):
        dialect.ischema_names = dialect.ischema_names | own
