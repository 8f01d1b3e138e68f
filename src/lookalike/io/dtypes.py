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


def _dump(dtype: pl.DataType) -> list[Any]:
    name = type(dtype).__name__
    return [name, *(getattr(dtype, argument) for argument in ARGUMENTS[name])]


def _load(saved: object) -> pl.DataType:
    match saved:
        case pl.Enum():
            return pl.Categorical()
        case pl.DataType():
            return saved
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
    """Convert to integers, Float64, booleans, text or times. NaN and infinity become null."""
    dtype = column.dtype
    if dtype in (pl.Categorical, pl.Enum, pl.Null):
        return column.cast(pl.String)
    if type(dtype).__name__ not in ARGUMENTS:
        raise LookalikeError(
            f"Column {column.name!r} holds {type(dtype).__name__} values, but a cell must be one "
            "number, time or text. Flatten or drop the column."
        )
    if dtype in (pl.Int128, pl.UInt128) or (isinstance(dtype, pl.Decimal) and dtype.scale == 0):
        whole = column.cast(pl.Int64, strict=False)
        return whole if whole.null_count() == column.null_count() else column.cast(pl.String)
    if dtype.is_float() or dtype.is_decimal():
        # Through text, a Float32 of 0.1 becomes 0.1 and not 0.10000000149.
        wide = column if dtype == pl.Float64 else column.cast(pl.String).cast(pl.Float64)
        return wide.set(~wide.is_finite().fill_null(True), None)
    return column
