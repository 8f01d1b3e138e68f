"""The type of a database column, in a form that any database can take."""

from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal, Self

import polars as pl

from lookalike.records import Record

if TYPE_CHECKING:
    from sqlalchemy.types import TypeEngine

# SQLAlchemy's generic types, each before those that it derives from
Name = Literal[
    "SmallInteger", "BigInteger", "Integer", "Double", "Float", "Numeric", "Boolean",
    "Interval", "DateTime", "Date", "Time", "Uuid", "Text", "String",
]  # fmt: skip
DTYPES: dict[Name, pl.DataType] = {
    "SmallInteger": pl.Int16(),
    "BigInteger": pl.Int64(),
    "Integer": pl.Int32(),
    "Double": pl.Float64(),
    "Float": pl.Float64(),
    "Numeric": pl.Float64(),
    "Boolean": pl.Boolean(),
    "Interval": pl.Duration("us"),
    "DateTime": pl.Datetime("us"),
    "Date": pl.Date(),
    "Time": pl.Time(),
    "Uuid": pl.String(),
    "Text": pl.String(),
    "String": pl.String(),
}
# How the values of a type that not every database has are held:
Form = Literal[
    "json",  # JSON text. DuckDB's lists, structs and maps are read so too.
    "array",  # a JSON list, for PostgreSQL's array
    "set",  # a JSON list, for MariaDB's SET
    "range",  # {"lower": 1, "upper": 5, "bounds": "[)"}, or {"bounds": "empty"}
    "ranges",  # a JSON list of those, for a multirange
    "point",  # {"x": 1.5, "y": 2}
    "inet",  # text, for an address that may have a prefix length
    "cidr",  # the same for a network
    "money",  # a number
    "bits",  # text such as 0101 from PostgreSQL, and an integer from MariaDB
    "clock",  # text, for a time with an offset and for MariaDB's TIME, which may exceed a day
    "bytes",  # always missing, since bytes are never read
    "hex",  # hexadecimal text, for the bytes of a key
]
# These stand for -infinity and MariaDB's zero date, and for infinity. They are learned as
# placeholders. They differ from the first and last days, which applications use themselves.
EARLIEST, LATEST = datetime(2, 1, 1), datetime(9998, 12, 31)
UUID = r"^[0-9a-fA-F]{8}(-?[0-9a-fA-F]{4}){4}[0-9a-fA-F]{8}$"


class SqlType(Record):
    """A generic SQL type. If `name` is None, the type is chosen from the values when writing."""

    name: Name | None = None
    size: int | None = None  # the most characters or digits
    scale: int | None = None
    zoned: bool = False
    required: bool = False
    form: Form | None = None
    labels: tuple[str, ...] = ()  # of an enum or a set
    engine: str | None = None  # SQLAlchemy's name for the database that the column is from
    is_cut_off: bool = False  # whether it refers to an excluded table, and so must be written empty

    @property
    def is_json(self) -> bool:
        """Whether the values are held as JSON text."""
        return self.form in ("json", "array", "set", "range", "ranges", "point")

    @property
    def dtype(self) -> pl.DataType:
        """The dtype in which a server's values of this type are read."""
        if self.name == "Numeric" and self.size and self.size <= 38:
            return pl.Decimal(self.size, self.scale or 0)
        if (self.labels and not self.form) or (self.form == "bits" and not self.name):
            return pl.Categorical()
        if self.zoned:
            return pl.Datetime("us", "UTC")
        dtype = DTYPES[self.name or "Text"]
        return pl.Int64() if dtype.is_integer() else dtype

    def holds(self, values: pl.Series) -> bool:
        """Whether a server would accept these values. Generated keys may be too long."""
        if self.name is None or not values.count():
            return self.name is not None
        if self.name in ("String", "Text"):
            return not self.size or (values.cast(pl.String).str.len_chars() <= self.size).all()
        if self.name == "Uuid":
            return values.cast(pl.String).str.contains(UUID).all()
        dtype = self.dtype if self.name == "Numeric" else DTYPES[self.name]
        if values.dtype == pl.String or values.dtype.is_temporal() != dtype.is_temporal():
            return False
        return values.cast(dtype, strict=False).count() == values.count()

    def fitted(self, values: pl.Series) -> Self:
        """This type if it holds the values, and else the plainest one that does."""
        if self.holds(values):
            return self
        dtype, name = values.dtype, "Text"
        if dtype.is_numeric():
            name = "BigInteger" if dtype.is_integer() else "Double"
        elif dtype != pl.String:
            name = next((n for n, known in DTYPES.items() if isinstance(dtype, type(known))), name)
        zoned = getattr(dtype, "time_zone", None) is not None
        return self.model_validate({"name": name, "zoned": zoned, "required": self.required})

    def declared(self) -> "TypeEngine[Any]":
        """Return the SQLAlchemy type to use in `CREATE TABLE`."""
        from sqlalchemy import types

        arguments: dict[str, list[object]] = {
            "String": [self.size],
            "Numeric": [self.size, self.scale],
            "DateTime": [self.zoned],
        }
        return getattr(types, str(self.name))(*arguments.get(str(self.name), []))
