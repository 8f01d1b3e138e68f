"""From the values of a sample to those that a column of the output takes."""

import json
from collections.abc import Callable
from typing import Any

import polars as pl

from lookalike.io.database.targets import Columns, Target
from lookalike.io.sql_types import EARLIEST, LATEST, SqlType
from lookalike.io.table import Table

# What the first and last times stand for in the engine that they were read from
ENDS = {
    "postgresql": {EARLIEST: "-infinity", LATEST: "infinity"},
    "duckdb": {EARLIEST: "-infinity", LATEST: "infinity"},
    "mysql": {EARLIEST: "0000-00-00"},
}


def values_for(target: Target, table: Table, columns: Columns) -> pl.DataFrame:
    """Prepare a table's whole columns for loading, without those that the database generates.

    Text keeps its format, as do all values that go from SQL into SQLite.
    """
    keeps_all = not target.enforces_types and table.layout.source == "sql"
    spelled, prepared = table.as_given(for_text=True), []
    for column in table.frame:
        if (slot := columns[target.stored(column.name)]).is_generated:
            continue
        own = table.layout.sql_types.get(column.name, SqlType())
        if keeps_all or slot.type.dtype in (pl.String, pl.Categorical):
            column = spelled[column.name]
        column = _as_type(_plain(column), own, slot.type, is_strict=target.enforces_types)
        ends = ENDS.get(str(own.engine), {}) if own.engine == slot.type.engine else {}
        prepared.append(_with_ends(target.sendable(column), ends).alias(column.name))
    return pl.DataFrame(prepared)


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
        column = column.cast(pl.String).cast(pl.Binary)
        return column.fill_null(b"") if type_.required else column
    if column.dtype == pl.String and type_.form in LITERALS:
        cells = column.filter(column.str.contains(r'^\s*(\[|\{\s*")')).unique()
        literals = [_literal(cell, LITERALS[type_.form]) for cell in cells]
        return column.replace(cells, pl.Series(literals, dtype=pl.String))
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


def _literal(cell: str, spell: Callable[[Any], str]) -> str:
    """Spell JSON text as a literal. Any other text is left for the database to judge."""
    try:
        return spell(json.loads(cell))
    except (ValueError, TypeError, KeyError):
        return cell


def _element(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _array(values: Any) -> str:
    if isinstance(values, list):
        return "{" + ",".join(map(_array, values)) + "}"
    return "NULL" if values is None else _element(values)


def _range(parts: Any) -> str:
    if (bounds := parts["bounds"]) == "empty":
        return "empty"
    ends = [parts.get("lower"), parts.get("upper")]
    ends = ends if None in ends else sorted(ends)  # the two are drawn as separate values
    return bounds[0] + ",".join("" if end is None else _element(end) for end in ends) + bounds[1]


LITERALS: dict[str | None, Callable[[Any], str]] = {
    "array": _array,
    "range": _range,
    "point": lambda parts: f"({parts['x']},{parts['y']})",
    "set": ",".join,
}
