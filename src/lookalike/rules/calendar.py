"""The rule that separate year, month and day columns form a valid date."""

from collections.abc import Iterator
from itertools import product
from typing import Literal, Self

import numpy as np
import polars as pl

from lookalike.columns import to_numbers
from lookalike.errors import LookalikeError
from lookalike.hashing import hashed
from lookalike.io.dtypes import DType
from lookalike.rules.base import Evidence, ParsedRule, Rule
from lookalike.schema.headers import Header
from lookalike.schema.model import quoted

Part = Literal["week", "weekday", "weekday from 0", "quarter", "day of year"]
PARTS: dict[Part, pl.Expr] = {
    "week": pl.first().dt.week(),
    "weekday": pl.first().dt.weekday(),
    "weekday from 0": pl.first().dt.weekday() - 1,
    "quarter": pl.first().dt.quarter(),
    "day of year": pl.first().dt.ordinal_day(),
}
ENGLISH = "january february march april may june july august september october november december"
MONTHS = {name[:size]: number for number, name in enumerate(ENGLISH.split(), 1) for size in (3, 9)}
# Another date is learned as a difference if that cuts its standard deviation to this share. The
# value is a judgement.
MAX_SPREAD_RATIO = 0.7


class Calendar(Rule):
    """`date of year, month, day`. A day that does not exist in its month is sampled again.

    Columns that the date determines, such as the week number, are computed from the date. Other
    dates that lie close to it are learned as differences in days.
    """

    pattern = r"dateof\$,\$,\$"
    syntax = "date of year, month, day"

    type: Literal["calendar"] = "calendar"
    year: str
    month: str
    day: str
    # Each computed column's date part, shift in days and dtype.
    parts: dict[str, tuple[Part, int, DType]] = {}
    close: list[str] = []  # date columns that are learned as differences
    stay: list[str] = []  # columns that count nights; differences start after those nights

    @classmethod
    def find(cls, evidence: Evidence) -> Iterator[list[Self]]:
        """Recognise the columns by header, and match each year to the nearest month and day."""
        names = evidence.frame.columns
        last = {name: Header.of(name).words[-3:] for name in evidence.names("number", "category")}
        years = [name for name, words in last.items() if {"year", "yr"} & {*words}]
        days = [name for name, words in last.items() if "day" in words]
        months = [name for name, words in last.items() if "month" in words and name not in days]
        for year in years if months and days else []:
            distance = {name: abs(names.index(name) - names.index(year)) for name in last}
            month, day = (min(some, key=distance.__getitem__) for some in (months, days))
            if len({year, month, day}) == 3 and (rule := cls._of(evidence, year, month, day)):
                yield [rule]

    @classmethod
    def parse(cls, parsed: ParsedRule, evidence: Evidence) -> list[Self]:
        if rule := cls._of(evidence, *parsed.names):
            return [rule]
        raise LookalikeError("it needs a year, a month and a day that make a date in every row")

    @classmethod
    def _of(cls, evidence: Evidence, year: str, month: str, day: str) -> Self | None:
        rule, frame = cls(year=year, month=month, day=day), evidence.frame
        if not (frame[year].dtype.is_integer() and frame[day].dtype.is_integer()):
            return None
        dates = rule._dates(frame)
        is_valid = not dates.has_nulls() and (dates.dt.day() == frame[day]).all()
        if not is_valid or (frame[year] < 1_000).any():
            return None
        others = [n for n in evidence.names("number", "time") if n not in (year, month, day)]
        found = {name: _part(dates, frame[name]) for name in others}
        parts = {name: (*part, frame[name].dtype) for name, part in found.items() if part}
        close = [
            name
            for name in others
            if frame[name].dtype == pl.Date
            and np.nanstd(to_numbers(frame[name]) - to_numbers(dates))
            < MAX_SPREAD_RATIO * np.nanstd(to_numbers(frame[name]))
        ]
        integers = [name for name in others if frame[name].dtype.is_integer()]
        counts = [name for name in integers if "nights" in Header.of(name).words]
        rule = cls(year=year, month=month, day=day, parts=parts, close=close, stay=counts)
        at_end = (frame[name].cast(pl.Int64) == rule._end(frame) for name in close)
        ends_stay = any(matches.sum() > frame.height / 3 for matches in at_end)
        is_whole = not any(frame[name].has_nulls() for name in counts)
        return rule if ends_stay and is_whole else rule.model_copy(update={"stay": []})

    def _end(self, frame: pl.DataFrame) -> pl.Series:
        """The date plus the nights stayed, in days since 1970. Differences start from this day."""
        nights = sum(frame[name].cast(pl.Int64) for name in self.stay)
        return self._dates(frame).cast(pl.Int64) + nights

    @property
    def text(self) -> str:
        return f"date of {', '.join(map(quoted, (self.year, self.month, self.day)))}"

    @property
    def reads(self) -> list[str]:
        return [self.year, self.month, *self.stay]

    @property
    def writes(self) -> list[str]:
        return [self.day, *self.parts, *self.close]

    def reduce(self, real: pl.DataFrame) -> dict[str, pl.Series | None]:
        start = self._end(real)
        differences = {name: real[name].cast(pl.Int64) - start for name in self.close}
        return dict.fromkeys(self.parts) | differences

    def restore(self, drawn: pl.DataFrame) -> pl.DataFrame:
        dates, day = self._dates(drawn), drawn[self.day]
        return drawn.with_columns(
            dates.dt.day().cast(day.dtype).zip_with(dates.is_not_null(), day).alias(self.day),
            *(
                _value(dates, part, shift).cast(dtype).alias(name)
                for name, (part, shift, dtype) in self.parts.items()
            ),
            *((self._end(drawn) + drawn[name]).cast(pl.Date).alias(name) for name in self.close),
        )

    def _dates(self, frame: pl.DataFrame) -> pl.Series:
        month, day = frame[self.month], frame[self.day].cast(pl.Int64)
        named = month.cast(pl.String).str.to_lowercase().replace_strict(MONTHS, default=None)
        month = named.fill_null(month.cast(pl.Int64, strict=False))
        text = frame[self.year].cast(pl.Int64).cast(pl.String) + "-" + month.cast(pl.String) + "-1"
        first = text.str.to_date("%Y-%m-%d", strict=False)
        length = first.dt.month_end().dt.day().cast(pl.Int64)
        again = pl.Series(hashed(np.arange(frame.height), 0)) % length + 1
        valid_day = day.zip_with(day.is_between(1, length).fill_null(True), again)
        return (first.cast(pl.Int64) + valid_day - 1).cast(pl.Date)


def _value(dates: pl.Series, part: Part, shift: int) -> pl.Series:
    """Extract a part of each date. A shift of one day makes ISO weeks begin on Sunday."""
    return (dates.cast(pl.Int64) + shift).cast(pl.Date).to_frame().select(PARTS[part]).to_series()


def _part(dates: pl.Series, column: pl.Series) -> tuple[Part, int] | None:
    """Find the date part and the shift that reproduce a column exactly, if there are any."""
    if column.dtype.is_integer() and not column.has_nulls():
        for part, shift in product(PARTS, (0, 1)):
            # A short prefix rules out most candidates cheaply.
            if all((_value(dates[:n], part, shift) == column[:n]).all() for n in (50, None)):
                return part, shift
    return None
