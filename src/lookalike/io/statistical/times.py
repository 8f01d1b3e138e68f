"""Dates, times and durations to and from the numbers by which a package holds them.

pyreadstat's own conversion knows few of Stata's formats, and wraps a duration round at 24 hours.
"""

from datetime import date

import polars as pl

from lookalike.io.statistical.packages import DAY, Package, TimeKind

UNIX_EPOCH = date(1970, 1, 1)
EARLIEST, LATEST = ((day - UNIX_EPOCH).days * DAY for day in (date.min, date.max))


def kind_of(dtype: pl.DataType) -> TimeKind | None:
    """Return the kind of time that a dtype holds, if it holds times."""
    if not dtype.is_temporal():
        return None
    return "date" if dtype == pl.Date else "datetime" if dtype == pl.Datetime else "time"


def to_times(numbers: pl.Series, kind: TimeKind, package: Package) -> pl.Series:
    """Convert a column to times. It stays as it is if a number is beyond the years 1 to 9999."""
    ticks = numbers.cast(pl.Float64) * package.times[kind].microseconds
    if not (ticks + _offset(kind, package)).is_between(EARLIEST, LATEST + DAY).all():
        return numbers
    # A float of the seconds since 1582 is exact to some microseconds only.
    ticks = (ticks / 100).round().cast(pl.Int64) * 100 + _offset(kind, package)
    if kind != "time":
        return ticks.cast(pl.Datetime("us")).cast(pl.Date if kind == "date" else pl.Datetime("us"))
    is_clock = ticks.is_between(0, DAY - 1).all()
    return (ticks * 1_000).cast(pl.Time) if is_clock else ticks.cast(pl.Duration("us"))


def to_numbers(times: pl.Series, kind: TimeKind, package: Package) -> pl.Series:
    """Convert a column of times to numbers. A time with a zone becomes the local time there."""
    if kind == "time":
        ticks = times.cast(pl.Duration("us")).dt.total_microseconds()
    else:
        local = times.dt.replace_time_zone(None) if kind == "datetime" else times
        ticks = local.dt.epoch("us")
    # Dividing whole and part apart keeps whole seconds and days exact.
    ticks, step = ticks - _offset(kind, package), package.times[kind].microseconds
    return ticks // step + ticks % step / step


def _offset(kind: TimeKind, package: Package) -> int:
    """Count the microseconds from 1970 to the time that the package holds as zero."""
    return 0 if kind == "time" else (package.epoch - UNIX_EPOCH).days * DAY
