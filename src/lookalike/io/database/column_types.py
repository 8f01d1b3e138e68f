"""From the types that SQLAlchemy reflects to the generic ones that a model keeps."""

from typing import Any

from sqlalchemy import types
from sqlalchemy.dialects import mysql, postgresql
from sqlalchemy.types import TypeEngine

from lookalike.io.sql_types import DTYPES, SqlType

BYTES = (
    types.LargeBinary, types.BINARY, types.VARBINARY,
    mysql.TINYBLOB, mysql.MEDIUMBLOB, mysql.LONGBLOB,
)  # fmt: skip


def sql_type(reflected: TypeEngine[Any], engine: str, *, required: bool, is_key: bool) -> SqlType:
    """Return the generic form of a column's type. That of a domain is its base type's."""
    while isinstance(reflected, postgresql.DOMAIN):
        reflected, required = reflected.data_type, required or reflected.not_null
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
        case postgresql.AbstractSingleRange():
            return {"form": "range"}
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

    def get_col_spec(self) -> str:
        return "point"


def teach_types(dialect: Any) -> None:
    """Have one connection's dialect reflect the types that it lacks."""
    lacking: dict[str, dict[str, Any]] = {
        "postgresql": {"point": Point},
        "mysql": {"uuid": types.Uuid, "inet4": types.Text, "inet6": types.Text},
    }
    if own := lacking.get(dialect.name):
        dialect.ischema_names = dialect.ischema_names | own
