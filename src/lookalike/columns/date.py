"""Dates and timestamps."""

from typing import Literal, Self

import numpy as np
import polars as pl

from lookalike.arrays import Flags, Floats
from lookalike.columns.base import Accepts, Codec, Draw, Feature, Part, RealValues
from lookalike.columns.category import CategoryCodec
from lookalike.columns.number import NumberCodec, calendar_of, from_numbers, to_numbers
from lookalike.errors import LookalikeError
from lookalike.io.cell_text import DAY
from lookalike.schema import Column
from lookalike.summaries import Constraint, Summary

Unit = Literal["day", "month start", "month end"]
WEEK = 7
CHI_SQUARED_LIMIT = 22.5  # the 0.999 quantile of chi-squared with 6 degrees of freedom


class DateCodec(Codec):
    """Splits a timestamp into its day and its local time of day, so that both are learned.

    If most days are too rare to be stored individually and the weekdays are not uniform, the
    weekday is a further part.
    """

    type: Literal["date"] = "date"
    unit: Unit
    day: NumberCodec
    day_of_month: int = 1  # the day that every date has, if the unit is "month start"
    clock: NumberCodec | None
    weekday: CategoryCodec | None

    @staticmethod
    def suits(dtype: pl.DataType) -> bool:
        """Whether values of this dtype have a day."""
        return dtype in (pl.Date, pl.Datetime)

    @classmethod
    def build(cls, column: Column, summary: Summary) -> Self:
        present = summary.present()
        dates = present.values.dt.date()
        unit: Unit = "day"
        day_of_month = dates.dt.day()[0]
        is_monthly = day_of_month <= 28 and (dates.dt.day() == day_of_month).all()
        if is_monthly and (day_of_month == 1 or len(dates) >= summary.least):
            unit = "month start"
        elif (dates == dates.dt.month_end()).all():
            unit = "month end"
        day = NumberCodec.build(Column(), summary.map(lambda times: _count(times, unit)))
        clock = weekday = None
        if summary.dtype == pl.Datetime:
            clock = NumberCodec.build(Column(), present.map(lambda times: times.dt.time()))
        if unit == "day" and sum(day.marginal.masses) < 0.5:
            weekdays = present.map(lambda times: times.dt.weekday())
            if _chi_squared(weekdays) > CHI_SQUARED_LIMIT and weekdays.rare_share < 0.5:
                weekday = CategoryCodec.build(Column(), weekdays)
        return cls(
            dtype=summary.dtype,
            unit=unit,
            day_of_month=day_of_month if unit == "month start" else 1,
            day=day,
            clock=clock,
            weekday=weekday,
        )

    @property
    def features(self) -> list[Feature]:
        return [codec.features[0] for codec in (self.day, self.clock, self.weekday) if codec]

    def encode(self, values: pl.Series, rng: np.random.Generator) -> list[Part]:
        parts = self.day.encode(_count(values, self.unit), rng)
        if self.clock:
            parts += self.clock.encode(values.dt.time(), rng)
        if self.weekday:
            parts += self.weekday.encode(values.dt.weekday(), rng)
        return parts

    def decode(self, parts: list[Part], draw: Draw) -> pl.Series:
        count = self.day.decode(parts[:1], draw)
        if self.weekday:
            count = self._on_weekday(count, self.weekday.decode(parts[-1:], draw))
        return self._times(count, self.clock.decode(parts[1:2], draw) if self.clock else None)

    def allows(self, values: pl.Series) -> Flags:
        return self.day.allows(values)

    def surprise(self, values: pl.Series) -> Floats | float:
        return self.day.surprise(_count(values, self.unit))

    def to_constraint(self, accepts: Accepts, low: float, high: float) -> Constraint | None:
        """Constrain the day or month, with a week's margin if decoding moves it to a weekday."""
        if self.remark:
            return None
        null = pl.Series([None], dtype=self.dtype)
        missing = self.day.marginal.missing > 0 and bool(accepts(null)[0])
        day = 86_400 if self.dtype == pl.Datetime else 1
        first, last = to_numbers(self.examples) + np.array([-day, day]) * (day > 1)
        if max(low, first) <= min(high, last):
            ends = from_numbers(np.clip([low, high], first, last), self.dtype)
            start, end = _count(ends, self.unit)
            reach = WEEK * bool(self.weekday)
            return Constraint(None, start - reach, end + reach, missing)
        if missing:
            return Constraint(low=np.inf, high=-np.inf, missing=True)
        raise LookalikeError("its values run from {} to {}.".format(*self.examples.dt.date()))

    @property
    def examples(self) -> pl.Series:
        return self._times(self.day.examples, self.clock.examples if self.clock else None)

    @property
    def real_values(self) -> RealValues:
        days = self.day.real_values
        return days._replace(what=days.what.replace("values", "dates"))

    @property
    def remark(self) -> str | None:
        return self.day.remark

    def _times(self, count: pl.Series, clock: pl.Series | None) -> pl.Series:
        if self.unit == "day":
            dates = count.cast(pl.Date)
        else:
            year, month = pl.lit(count // 12), pl.lit(count % 12 + 1)
            dates = pl.select(pl.date(year, month, self.day_of_month)).to_series()
            dates = dates.dt.month_end() if self.unit == "month end" else dates
        days = calendar_of(self.dtype) // (DAY if self.dtype == pl.Datetime else 1)
        dates = dates.cast(pl.Int32).clip(*map(int, days)).cast(pl.Date)
        if clock is None or not isinstance(self.dtype, pl.Datetime):
            return dates
        local = pl.select(pl.lit(dates).dt.combine(pl.lit(clock), self.dtype.time_unit)).to_series()
        return in_zone(local, self.dtype.time_zone)

    def _on_weekday(self, days: pl.Series, weekdays: pl.Series) -> pl.Series:
        """Move each day to the nearest day with its sampled weekday, within the column's range."""
        first, last = self.day.marginal.bounds
        moved = days + (weekdays - days.cast(pl.Date).dt.weekday() + 3) % 7 - 3
        return moved + 7 * ((moved < first).cast(pl.Int64) - (moved > last).cast(pl.Int64))


def _count(times: pl.Series, unit: Unit) -> pl.Series:
    """Days since 1970, or months since the year 0."""
    if unit == "day":
        return times.dt.date().cast(pl.Int64)
    return times.dt.year().cast(pl.Int64) * 12 + times.dt.month() - 1


def _chi_squared(weekdays: Summary) -> float:
    """Pearson's chi-squared statistic against uniform weekdays."""
    counts = np.bincount(weekdays.values.to_numpy() - 1, weekdays.levels["rows"].to_numpy(), 7)
    return float(((counts - counts.mean()) ** 2).sum() / counts.mean())


def in_zone(local: pl.Series, zone: str | None) -> pl.Series:
    """Attach a time zone. A time skipped by daylight saving moves forward by an hour."""
    if zone is None:
        return local
    on_time, later = (
        times.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
        for times in (local, local.dt.offset_by("1h"))
    )
    return on_time.fill_null(later)
