"""Dates and timestamps."""

from typing import Literal, Self

import numpy as np
import polars as pl

from lookalike.columns.base import Accepts, Codec, Draw, Feature, Flags, Part, RealValues
from lookalike.columns.category import CategoryCodec
from lookalike.columns.number import NumberCodec, from_numbers, to_numbers
from lookalike.errors import LookalikeError
from lookalike.schema import Column
from lookalike.summaries import Floats, Summary, Wish

Unit = Literal["day", "month start", "month end"]
WEEK = 7
UNEVEN_WEEK = 22.5  # the chi-squared statistic that an even week passes once in 1,000 tables


class DateCodec(Codec):
    """Splits a time into its day and its local time of day, so that both patterns are learned.

    Where days are too thinly filled to be kept one by one, an uneven week is a third part.
    """

    type: Literal["date"] = "date"
    unit: Unit
    day: NumberCodec
    day_of_month: int = 1  # on which a month starts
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
        if (
            day_of_month <= 28
            and (dates.dt.day() == day_of_month).all()
            and (day_of_month == 1 or len(dates) >= summary.least)
        ):
            unit = "month start"
        elif (dates == dates.dt.month_end()).all():
            unit = "month end"
        day = NumberCodec.build(Column(), summary.map(lambda times: _count(times, unit)))
        clock = weekday = None
        if summary.dtype == pl.Datetime:
            clock = NumberCodec.build(Column(), present.map(lambda times: times.dt.time()))
        if unit == "day" and sum(day.marginal.masses) < 0.5:
            weekdays = present.map(lambda times: times.dt.weekday())
            if _unevenness(weekdays) > UNEVEN_WEEK and weekdays.rare_share < 0.5:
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

    def wish(self, accepts: Accepts, low: float, high: float) -> Wish | None:
        """The days or months that hold the bounds, and those from which a weekday moves in."""
        if self.remark:
            return None
        missing = self.day.marginal.missing > 0 and bool(
            accepts(pl.Series([None], dtype=self.dtype))[0]
        )
        day = 86_400 if self.dtype == pl.Datetime else 1
        first, last = to_numbers(self.examples) + np.array([-day, day]) * (day > 1)
        if max(low, first) <= min(high, last):
            start, end = _count(
                from_numbers(np.clip([low, high], first, last), self.dtype), self.unit
            )
            reach = WEEK * bool(self.weekday)
            return Wish(None, start - reach, end + reach, missing)
        if missing:
            return Wish(low=np.inf, high=-np.inf, missing=True)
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
            dates = pl.select(
                pl.date(pl.lit(count // 12), pl.lit(count % 12 + 1), self.day_of_month)
            ).to_series()
            dates = dates.dt.month_end() if self.unit == "month end" else dates
        if clock is None or not isinstance(self.dtype, pl.Datetime):
            return dates
        local = pl.select(pl.lit(dates).dt.combine(pl.lit(clock), self.dtype.time_unit)).to_series()
        return in_zone(local, self.dtype.time_zone)

    def _on_weekday(self, days: pl.Series, weekdays: pl.Series) -> pl.Series:
        """Move each day to the nearest one with its drawn weekday, within the column's range."""
        first, last = self.day.marginal.bounds
        moved = days + (weekdays - days.cast(pl.Date).dt.weekday() + 3) % 7 - 3
        return moved + 7 * ((moved < first).cast(pl.Int64) - (moved > last).cast(pl.Int64))


def _count(times: pl.Series, unit: Unit) -> pl.Series:
    """Days since 1970, or months since the year 0."""
    if unit == "day":
        return times.dt.date().cast(pl.Int64)
    return times.dt.year().cast(pl.Int64) * 12 + times.dt.month() - 1


def _unevenness(weekdays: Summary) -> float:
    counts = np.bincount(weekdays.values.to_numpy() - 1, weekdays.levels["rows"].to_numpy(), 7)
    return float(((counts - counts.mean()) ** 2).sum() / counts.mean())


def in_zone(local: pl.Series, zone: str | None) -> pl.Series:
    """A time that the clocks skipped moves on by an hour."""
    if zone is None:
        return local
    on_time, later = (
        times.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
        for times in (local, local.dt.offset_by("1h"))
    )
    return on_time.fill_null(later)
