"""From the values of a sample to those that a column of the output takes."""

from typing import Any

import polars as pl

from lookalike.io.database.literals import LITERALS, as_literals
from lookalike.io.database.targets import Columns, Target
from lookalike.io.sql_types import EARLIEST, LATEST, SqlType
from lookalike.io.table import Table

# What the first and last times stand for in the engine that they were read from
ENDS = {
    "postgresql": {EARLIEST: "-infinity", LATEST: "infinity"},
    "duckdb": {EARLIEST: "-infinity", LATEST: "infinity"},
    "mysql": {EARLIEST: "0000-00-00"},
}
WITH_NAN = ("postgresql", "duckdb")
MADE_UP_BYTES = 8


def values_for(target: Target, table: Table, columns: Columns) -> pl.DataFrame:
    """Prepare a table's whole columns for loading, without those that the database generates.

    Text keeps its format, as do all values that go from SQL into SQLite.
    """
    keeps_all = not target.enforces_types and table.layout.source == "sql"
    spelled, prepared = table.as_given(for_text=True), []
    for column in table.frame:
        name = column.name
        if (slot := columns[target.stored(name)]).is_generated:
            continue
        own = table.layout.sql_types.get(column.name, SqlType())
        if keeps_all or slot.type.dtype in (pl.String, pl.Categorical):
            column = spelled[column.name]
        if own.is_cut_off:
            column = column.clear(len(column))
        elif own.form == "bytes" and slot.type.required:
            column = _made_up_bytes(table.frame, slot.type.size)
        elif column.has_nulls() and _is_read_as_missing(own, slot.type):
            column = column.cast(pl.Float64).fill_null(float("nan"))
        column = _as_type(_plain(column), own, slot.type, is_strict=target.enforces_types)
        ends = ENDS.get(str(own.engine), {}) if own.engine == slot.type.engine else {}
        prepared.append(_with_ends(target.sendable(column), ends).alias(name))
    return pl.DataFrame(prepared)


def _made_up_bytes(frame: pl.DataFrame, size: int | None) -> pl.Series:
    """Hash each synthetic row, so that rows which differ can fill a unique column."""
    hashes = frame.hash_rows(seed=0)
    return pl.Series([own.to_bytes(MADE_UP_BYTES)[:size] for own in hashes], dtype=pl.Binary)


def _is_read_as_missing(own: SqlType, type_: SqlType) -> bool:
    """Whether a missing value in this column can only have been NaN or infinity."""
    is_float = own.name in ("Float", "Double", "Numeric")
    takes_nan = type_.engine in WITH_NAN and (type_.engine, type_.name) != ("duckdb", "Numeric")
    return is_float and own.required and own.engine in WITH_NAN and takes_nan


def _plain(column: pl.Series) -> pl.Series:
    """Convert the dtypes that not every driver takes."""
    dtype = column.dtype
    is_huge = dtype.is_integer() and column.cast(pl.Int64, strict=False).count() < column.count()
    if is_huge or dtype in (pl.Categorical, pl.Enum):
        return column.cast(pl.String)
    return column.cast(pl.Float64) if dtype.is_decimal() else column


def _as_type(column: pl.Series, own: SqlType, type_: SqlType, *, is_strict: bool) -> pl.Series:
    if own.form == "hex" and type_.form in ("hex", "bytes"):
        text = column.cast(pl.String)
        return text.str.decode("hex", strict=False).fill_null(text.cast(pl.Binary))
    if type_.form == "bytes" and (is_strict or own.form == "bytes"):
        column = column if column.dtype == pl.Binary else column.cast(pl.String).cast(pl.Binary)
        return column.fill_null(b"") if type_.required else column
    if column.dtype == pl.String and type_.form in LITERALS:
        return as_literals(column, own, type_)
    if is_strict and type_.name == "Boolean" and column.dtype.is_numeric():
        return column.cast(pl.Boolean)
    if is_strict and type_.dtype.is_integer() and _is_whole(column):
        return column.cast(pl.Int64)
    return column


def _is_whole(column: pl.Series) -> bool:
    if column.dtype.is_float():
        return column.cast(pl.Int64, strict=False).eq_missing(column).all()
    return column.dtype == pl.Boolean


def _with_ends(column: pl.Series, ends: dict[Any, str]) -> pl.Series:
    """Write the times that stand for infinity, or for a zero date, as the engine spells those."""
    if not ends or column.dtype not in (pl.Date, pl.Datetime):
        return column
    days = column.dt.date()
    if not days.is_in([time.date() for time in ends]).any():
        return column
    spellings = {time.date(): text for time, text in ends.items()}
    special = days.replace_strict(spellings, default=None, return_dtype=pl.String)
    return special.fill_null(column.dt.to_string("iso"))
