"""Polars dtypes: which are accepted, how they are saved, and which are used internally."""

from typing import Annotated, Any

import polars as pl
from pydantic import PlainSerializer, PlainValidator

from lookalike.errors import LookalikeError

# The arguments that each accepted dtype is rebuilt from. Lists of categories are stored separately,
# so that rare categories can be removed.
ARGUMENTS: dict[str, tuple[str, ...]] = {
    **{f"{sign}Int{bits}": () for sign in ("", "U") for bits in (8, 16, 32, 64, 128)},
    **dict.fromkeys(("Float16", "Float32", "Float64", "Boolean", "String", "Null"), ()),
    **dict.fromkeys(("Date", "Time", "Categorical"), ()),
    "Datetime": ("time_unit", "time_zone"),
    "Duration": ("time_unit",),
    "Decimal": ("precision", "scale"),
}
NESTED = {"List": ("inner",), "Array": ("inner", "size"), "Map": ("key", "value")}
MAX_DEPTH = 20  # of objects and lists inside one another


def _dump(dtype: Any) -> list[Any]:
    name = type(dtype).__name__
    if isinstance(dtype, pl.Struct):
        return [name, {field.name: _dump(field.dtype) for field in dtype.fields}]
    if name in NESTED:
        arguments = (getattr(dtype, argument) for argument in NESTED[name])
        return [name, *(own if isinstance(own, int) else _dump(own) for own in arguments)]
    if isinstance(dtype, pl.Enum):
        return ["Categorical"]
    return [name, *(getattr(dtype, argument) for argument in ARGUMENTS[name])]


def _load(saved: object) -> pl.DataType:
    match saved:
        case pl.Enum():
            return pl.Categorical()
        case pl.DataType():
            return _load(_dump(saved)) if saved.is_nested() else saved
        case ["Struct", dict(fields)]:
            return pl.Struct({name: _load(own) for name, own in fields.items()})
        case [str(name), *arguments] if name in NESTED:
            return getattr(pl, name)(*(a if isinstance(a, int) else _load(a) for a in arguments))
        case [str(name), *arguments] if name in ARGUMENTS:
            dtype: pl.DataType = getattr(pl, name)(*arguments)
            return dtype
    raise ValueError(f"unknown dtype {saved!r}")


DType = Annotated[pl.DataType, PlainValidator(_load), PlainSerializer(_dump)]


def ticks_per_second(dtype: pl.DataType) -> int:
    """The resolution of the integers behind a Datetime, Duration or Time dtype."""
    return {"ms": 10**3, "us": 10**6, "ns": 10**9}[getattr(dtype, "time_unit", "ns")]


def clipped(column: pl.Series, dtype: pl.DataType) -> pl.Series:
    """Move floats into the range of the narrower float or decimal that they will be cast to."""
    if isinstance(dtype, pl.Decimal):
        digits = dtype.precision - dtype.scale
        largest = (10.0**digits - 10.0**-dtype.scale) * (1 - 1e-15)
    else:
        largest = {"Float16": 65_504.0, "Float32": 3.4028234663852886e38}.get(str(dtype), 0)
    return column.clip(-largest, largest) if largest and column.dtype.is_float() else column


def workable(column: pl.Series) -> pl.Series:
    """Convert to integers, Float64, booleans, text or times.

    NaN and infinity become null, and lists and structs become JSON text.
    """
    dtype = column.dtype
    if dtype.is_nested():
        _as_in_json(dtype, column.name)
        wrapped = column.to_frame("v").to_struct().struct.json_encode()
        text = wrapped.str.strip_prefix('{"v":').str.strip_suffix("}")
        return text.set(column.is_null(), None).alias(column.name)
    if dtype in (pl.Categorical, pl.Enum, pl.Null):
        return column.cast(pl.String)
    if type(dtype).__name__ not in ARGUMENTS:
        raise LookalikeError(
            f"Column {column.name!r} holds {type(dtype).__name__} values, which cannot be "
            "learned. Convert them to text, or drop the column."
        )
    if dtype in (pl.Int128, pl.UInt128) or (isinstance(dtype, pl.Decimal) and dtype.scale == 0):
        whole = column.cast(pl.Int64, strict=False)
        return whole if whole.null_count() == column.null_count() else column.cast(pl.String)
    if dtype.is_float() or dtype.is_decimal():
        # Through text, a Float32 of 0.1 becomes 0.1 and not 0.10000000149.
        wide = column if dtype == pl.Float64 else column.cast(pl.String).cast(pl.Float64)
        return wide.set(~wide.is_finite().fill_null(True), None)
    return column


def from_json(text: pl.Series, dtype: pl.DataType) -> pl.Series:
    """Convert JSON text back to the nested dtype that `workable` took it from."""
    wrapper = pl.Struct({"v": _as_in_json(dtype, text.name)})
    try:
        values = ('{"v":' + text.fill_null("null") + "}").str.json_decode(wrapper).struct.field("v")
        return values.cast(dtype).alias(text.name)
    except pl.exceptions.PolarsError as error:
        raise LookalikeError(
            f"The new values of column {text.name!r} do not fit its dtype, {dtype}. Leave its kind "
            "out of the schema, or write CSV."
        ) from error


def _as_in_json(dtype: Any, name: str, depth: int = 0) -> pl.DataType:
    """Return the dtype in which Polars can read nested values from JSON, or refuse them."""
    kind = type(dtype).__name__
    if depth > MAX_DEPTH:
        raise too_deep(name)
    if kind == "Struct":
        return pl.Struct({f.name: _as_in_json(f.dtype, name, depth + 1) for f in dtype.fields})
    if kind in ("List", "Array"):
        return pl.List(_as_in_json(dtype.inner, name, depth + 1))
    if kind == "Map":
        return type(dtype)(dtype.key, _as_in_json(dtype.value, name, depth + 1))
    if kind not in (*ARGUMENTS, "Enum") or kind == "Duration":
        raise LookalikeError(
            f"Column {name!r} has {kind} values inside its lists or structs, which cannot be "
            "learned there. Convert them to text, or drop the column."
        )
    return pl.String() if kind in ("Enum", "Categorical") else dtype


def too_deep(name: str) -> LookalikeError:
    """Build the error for a column that is nested beyond the limit."""
    return LookalikeError(
        f"Column {name!r} is nested more than {MAX_DEPTH} levels deep, which is the limit. "
        "Flatten or drop it."
    )
