"""A year, a month and a day in columns of their own make a real date."""

import re
from collections.abc import Iterator
from typing import Literal, Self

import numpy as np
import polars as pl

from lookalike.columns import to_numbers
from lookalike.columns.makers.scramble import hashed
from lookalike.errors import LookalikeError
from lookalike.io.dtypes import DType
from lookalike.rules.base import Evidence, Rule, Words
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
CLOSE = 0.7  # another date is learned as a gap if that varies this much less than the date


class Calendar(Rule):
    """`date of year, month, day`. A day that its month lacks is drawn again.

    A column that the date settles, such as its week, is computed from it. Another date that lies
    close to it is learned as the gap between them.
    """

    type: Literal["calendar"] = "calendar"
    year: str
    month: str
    day: str
    parts: dict[str, tuple[Part, int, DType]] = {}  # with the days by which the date is shifted
    close: list[str] = []
    stay: list[str] = []  # counts of nights, at whose end the close dates often lie

    @classmethod
    def find(cls, evidence: Evidence) -> Iterator[list[Self]]:
        """The three are known by their headers, and stand near each other."""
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
    def parse(cls, words: Words, evidence: Evidence) -> list[Self]:
        if not re.fullmatch(r"dateof\$,\$,\$", words.form):
            return []
        if rule := cls._of(evidence, *words.names):
            return [rule]
        raise LookalikeError("it needs a year, a month and a day that make a date in every row")

    @classmethod
    def _of(cls, evidence: Evidence, year: str, month: str, day: str) -> Self | None:
        rule, frame = cls(year=year, month=month, day=day), evidence.frame
        if not (frame[year].dtype.is_integer() and frame[day].dtype.is_integer()):
            return None
        dates = rule._dates(frame)
        if (
            dates.has_nulls()
            or not (dates.dt.day() == frame[day]).all()
            or (frame[year] < 1_000).any()
        ):
            return None
        others = [n for n in evidence.names("number", "time") if n not in (year, month, day)]
        parts = {
            name: (*found, frame[name].dtype)
            for name in others
            if (found := _part(dates, frame[name]))
        }
        close = [
            name
            for name in others
            if frame[name].dtype == pl.Date
            and np.nanstd(to_numbers(frame[name]) - to_numbers(dates))
            < CLOSE * np.nanstd(to_numbers(frame[name]))
        ]
        counts = [
            n for n in others if frame[n].dtype.is_integer() and "nights" in Header.of(n).words
        ]
        rule = cls(year=year, month=month, day=day, parts=parts, close=close, stay=counts)
        at_end = any(
            (frame[name].cast(pl.Int64) == rule._end(frame)).sum() > frame.height / 3
            for name in close
        )
        is_whole = not any(frame[name].has_nulls() for name in counts)
        return rule if at_end and is_whole else rule.model_copy(update={"stay": []})

    def _end(self, frame: pl.DataFrame) -> pl.Series:
        """The day from which the gaps are counted."""
        return sum(
            (frame[name].cast(pl.Int64) for name in self.stay), self._dates(frame).cast(pl.Int64)
        )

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
        return dict.fromkeys(self.parts) | {
            name: real[name].cast(pl.Int64) - start for name in self.close
        }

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
        return (
            first.cast(pl.Int64)
            + day.zip_with(day.is_between(1, length).fill_null(True), again)
            - 1
        ).cast(pl.Date)


def _value(dates: pl.Series, part: Part, shift: int) -> pl.Series:
    """A part of each date. Shifted by a day, an ISO week or weekday begins on Sunday."""
    return (dates.cast(pl.Int64) + shift).cast(pl.Date).to_frame().select(PARTS[part]).to_series()


def _part(dates: pl.Series, column: pl.Series) -> tuple[Part, int] | None:
    if column.dtype.is_integer() and not column.has_nulls():
        for part in PARTS:
            for shift in (0, 1):
                if all(
                    (_value(dates[:rows], part, shift) == column[:rows]).all()
                    for rows in (50, None)
                ):
                    return part, shift
    return None
