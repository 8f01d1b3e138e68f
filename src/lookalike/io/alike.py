"""Reading a second table as one that is already understood."""

from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from lookalike.errors import LookalikeError, listing, naming
from lookalike.io.files import read
from lookalike.io.parsing import BLANK_WORDS, parse, without_slips
from lookalike.io.table import AnySpelling, Layout, Table

MOSTLY = 0.99  # the rest are slips, as they were in the real table


def read_like(data: object, layout: Layout, dtypes: Mapping[str, pl.DataType | None]) -> Table:
    """A table with these columns in these dtypes, whatever its own format and order.

    A column without a dtype may be absent, and stays as it is. Numbers that an integer dtype cannot
    hold stay floats.
    """
    table = read(data)
    with naming(table.path):
        lacking = [name for name, dtype in dtypes.items() if dtype and name not in table.frame]
        extra = [name for name in table.frame.columns if name not in dtypes]
        faults = [f"lacks the columns {listing(lacking)}"] * bool(lacking)
        faults += [f"has the columns {listing(extra)}, which the real one lacks"] * bool(extra)
        if faults:
            raise LookalikeError(f"The table {' and '.join(faults)}. Give both the same columns.")
        columns = [
            _typed(table, name, layout, dtype) if dtype else table.frame[name]
            for name, dtype in dtypes.items()
            if name in table.frame
        ]
    return replace(table, frame=pl.DataFrame(columns))


def _typed(table: Table, name: str, layout: Layout, dtype: pl.DataType) -> pl.Series:
    column = table.frame[name]
    if dtype == pl.String:
        if column.dtype.is_float() and (column % 1 == 0).all():  # codes that a gap made floats
            column = column.cast(pl.Int64, strict=False)
        return without_slips(column.cast(pl.String))
    if column.dtype == pl.String or (column.dtype.is_integer() and dtype.is_temporal()):
        column = _parsed(table, name, layout.spellings.get(name))
    return _cast(column, dtype)


def _parsed(table: Table, name: str, spelling: AnySpelling | None) -> pl.Series:
    """Text read in the real table's spelling where that fits, and else in a spelling of its own."""
    text = table.frame[name].cast(pl.String).str.strip_chars()
    blank_words = list(spelling.blanks) if spelling else []
    text = text.set(
        (text.str.contains(BLANK_WORDS) | text.is_in(blank_words)).fill_null(True), None
    )
    if spelling and (values := spelling.read(text)).count() >= MOSTLY * text.count():
        return values.alias(name)
    return parse(replace(table, frame=text.to_frame()), {}).frame.to_series()


def _cast(column: pl.Series, dtype: pl.DataType) -> pl.Series:
    have = column.dtype
    if have == dtype or column.null_count() == len(column):
        return column.cast(dtype)
    if (have.is_numeric() or have == pl.Boolean) and (dtype.is_numeric() or dtype == pl.Boolean):
        cast, floats = column.cast(dtype, strict=False), column.cast(pl.Float64)
        if cast.cast(pl.Float64).equals(floats):
            return cast
        if dtype.is_numeric():
            return floats
    if have in (pl.Date, pl.Datetime) and dtype in (pl.Date, pl.Datetime):
        zone = getattr(dtype, "time_zone", None)
        if not (zone and getattr(have, "time_zone", None)):  # the same time on the clock
            column = column if have == pl.Datetime else column.cast(pl.Datetime)
            column = column.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
        return column.cast(dtype)
    if have == pl.Duration and dtype == pl.Duration:
        return column.cast(dtype)
    raise LookalikeError(
        f"Column {column.name!r} holds {column.drop_nulls()[0]!r} here, but {dtype} values in the "
        "real table. Write it in the same way."
    )
