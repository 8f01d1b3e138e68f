"""The text of a cell, which depends on that cell's value alone and never raises an error.

Equal values have equal text, whichever dtype their column has: 1.0 is "1", and a timestamp at
midnight is its date. None stands for a cell that is missing or does not hold one value.
"""

from collections.abc import Collection, Iterable, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Context, Decimal
from itertools import islice

import numpy as np
import polars as pl

from lookalike.io.dtypes import ticks_per_second, workable
from lookalike.io.table import MAX_CELL_BYTES

BATCH_ROWS = 20_000  # held as Python objects at one time
DAY = 86_400
UNROUNDED = Context(prec=MAX_CELL_BYTES)
# The years 1 to 9999, which Python's dates can hold, in days since 1970
FIRST_DAY, LAST_DAY = ((day - date(1970, 1, 1)).days for day in (date.min, date.max))


def cell_text(value: object) -> str | None:
    """The text of any Python value. Times are on their own local clock, and durations in seconds.

    >>> [cell_text(value) for value in (1.0, 10**20, True, datetime(2024, 3, 1), [1], "a\\ud800")]
    ['1', '100000000000000000000', 'true', '2024-03-01', None, 'a?']
    """
    try:
        text = value if isinstance(value, str) else _as_text(value)
        encoded = text.encode(errors="replace") if text else b""
    except Exception:  # any object can fail to compare or to print, as pandas.NA does
        return None
    return encoded.decode() if 0 < len(encoded) <= MAX_CELL_BYTES else None


def _as_text(value: object) -> str | None:
    if value is None or isinstance(value, Collection) or value != value:
        return None
    match value:
        case bool() | np.bool_():
            return "true" if value else "false"
        case float() | np.floating():
            number = float(str(value)) + 0.0  # so that a 32-bit 0.1 is 0.1, and -0.0 is 0
            return _as_text(Decimal(repr(number)))
        case Decimal():
            return f"{value.normalize(UNROUNDED):f}" if value.is_finite() else None
        case datetime():
            return value.replace(tzinfo=None).isoformat(" ").removesuffix(" 00:00:00")
        case time():
            return value.replace(tzinfo=None).isoformat()
        case timedelta():
            return _as_text(value / timedelta(seconds=1))
        case np.datetime64():
            return _as_text(value.astype("datetime64[us]").item())
        case np.timedelta64():
            return _as_text(value / np.timedelta64(1, "s"))
    return str(value)


def values_text(values: Iterable[object]) -> pl.Series:
    """The text of each of some Python values, which may be of any types."""
    return pl.Series([cell_text(value) for value in values], dtype=pl.String)


def rows_text(rows: Iterable[Sequence[object]], names: Sequence[str]) -> pl.DataFrame:
    """The text of rows that each have one value for every name."""
    rows, batches = iter(rows), [pl.DataFrame(schema=dict.fromkeys(names, pl.String))]
    while batch := list(islice(rows, BATCH_ROWS)):
        columns = map(values_text, zip(*batch, strict=True))
        batches.append(pl.DataFrame(dict(zip(names, columns, strict=True))))
    return pl.concat(batches, rechunk=True)


def column_text(column: pl.Series) -> pl.Series:
    """The text of each cell of a typed column. A nested or binary dtype is refused."""
    if column.dtype == pl.Duration:
        column = _seconds(column)
    elif column.dtype == pl.Time:
        column = _only(column, _seconds(column).is_between(0, DAY, closed="left"))
    elif column.dtype.is_temporal():
        if column.dtype == pl.Datetime:  # Polars fails on times that are far out of range
            column = _between_days(column, FIRST_DAY - 1, LAST_DAY + 1).dt.replace_time_zone(None)
        column = _between_days(column, FIRST_DAY, LAST_DAY)
    elif not column.dtype.is_decimal():  # a decimal's digits must not pass through floats
        column = workable(column)
    distinct = column.drop_nulls().unique()
    texts = column.to_physical().replace_strict(
        distinct.to_physical(), values_text(distinct), default=None, return_dtype=pl.String
    )
    return texts.cast(pl.String)


def _seconds(times: pl.Series) -> pl.Series:
    return times.to_physical() / ticks_per_second(times.dtype)


def _between_days(times: pl.Series, first: int, last: int) -> pl.Series:
    ticks_a_day = DAY * ticks_per_second(times.dtype)
    days = times.to_physical() // (1 if times.dtype == pl.Date else ticks_a_day)
    return _only(times, days.is_between(first, last))


def _only(column: pl.Series, is_kept: pl.Series) -> pl.Series:
    return column.set(~is_kept.fill_null(False), None)
