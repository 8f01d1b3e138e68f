"""Times as counts of days, months or plain units since the start of their sequence."""

from typing import Literal, Self

import numpy as np
import polars as pl

from lookalike.arrays import Floats
from lookalike.columns import from_numbers, to_numbers
from lookalike.columns.date import in_zone
from lookalike.io.dtypes import DType
from lookalike.records import Record

Unit = Literal["month end", "month", "workday", "day", "plain"]
DAY = 86_400
FEWEST_WORKDAYS = 30  # different dates, before it is believed that none falls on a weekend
DIGITS = 6  # of a second; any other number keeps three more


class Ticks(Record):
    """A scale on which a fixed step is a fixed number, be it a month or a working day.

    Moments are floats: seconds for dates and timestamps, on the local clock unless the unit is
    plain.
    """

    dtype: DType
    unit: Unit = "plain"
    has_clock: bool = False  # the time of day is no part of the count, and is learned by itself

    @classmethod
    def find(cls, times: pl.Series, firsts: pl.Series, is_first: np.ndarray) -> Self:
        """Choose the coarsest scale that fits ordered times, given their sequences' starts."""
        plain = cls(dtype=times.dtype)
        if not plain.has_days or is_first.all():
            return plain
        units: list[Unit] = ["month end", "month", "workday", "day"]
        for unit in units:
            ticks = cls(dtype=times.dtype, unit=unit)
            moments, starts = ticks.moments(times), ticks.moments(firsts)
            is_believed = unit != "workday" or times.n_unique() >= FEWEST_WORKDAYS
            if is_believed and np.array_equal(
                ticks.after(starts, ticks.between(starts, moments)), moments
            ):
                return ticks
        intervals = np.diff(to_numbers(times))[~is_first[1:]]
        if np.median(intervals) < DAY / 4 or np.ptp(intervals) == 0:
            return plain
        return cls(dtype=times.dtype, unit="day", has_clock=True)

    @property
    def has_days(self) -> bool:
        """Whether its values lie in a calendar."""
        return self.dtype in (pl.Date, pl.Datetime)

    def moments(self, values: pl.Series) -> Floats:
        """Turn values of the index into moments."""
        if values.dtype == pl.Datetime and self.unit != "plain":
            values = values.dt.replace_time_zone(None)
        return to_numbers(values) * (DAY if values.dtype == pl.Date else 1)

    def values(self, moments: Floats) -> pl.Series:
        """Turn moments back into values of the index."""
        if self.dtype == pl.Date:
            return from_numbers(moments // DAY, self.dtype)
        if isinstance(self.dtype, pl.Datetime) and self.unit != "plain":
            local = from_numbers(moments, pl.Datetime(self.dtype.time_unit))
            return in_zone(local, self.dtype.time_zone)
        return from_numbers(self.rounded(moments), self.dtype)

    def rounded(self, numbers: Floats) -> Floats:
        """Round away the error that sums of floats gather."""
        return np.round(numbers, DIGITS if self.dtype.is_temporal() else DIGITS + 3)

    def between(self, starts: Floats, ends: Floats) -> Floats:
        """Count the ticks from one moment to another, by the calendar alone."""
        if self.unit == "plain":
            return self.rounded(ends - starts)
        first, last = _dates(starts), _dates(ends)
        if self.unit == "workday":
            return np.busday_count(first, last).astype(float)
        span = "D" if self.unit == "day" else "M"
        return (last.astype(f"M8[{span}]") - first.astype(f"M8[{span}]")).astype(float)

    def after(self, starts: Floats, ticks: Floats) -> Floats:
        """Return the moment so many ticks after each start, at the same time of day."""
        if self.unit == "plain":
            return starts + ticks
        first, count = _dates(starts), np.round(ticks).astype(np.int64)
        if self.unit == "workday":
            dates = np.busday_offset(first, count, roll="forward")
        elif self.unit == "day":
            dates = first + count.astype("m8[D]")
        else:
            month = first.astype("M8[M]")
            later = month + count.astype("m8[M]")
            dates = later + np.timedelta64(1, "M") - np.timedelta64(1, "D")
            if self.unit == "month":
                dates = np.minimum(dates, later + (first - month))
        return dates.astype(float) * DAY + starts % DAY


def _dates(moments: Floats) -> np.ndarray:
    return (moments // DAY).astype(np.int64).astype("M8[D]")
