"""The rule that an identifier contains the year of a date, as in CA-2016-152156."""

from collections.abc import Iterator
from typing import Literal, Self

import polars as pl

from lookalike.errors import LookalikeError
from lookalike.rules.base import Rule
from lookalike.rules.evidence import MIN_CHANCE_VIOLATIONS, TYPO_SHARE, Evidence
from lookalike.schema.model import quoted

# A prefix, a year and a serial number. The serial number alone keeps new identifiers distinct.
STAMPED = r"^(\D*)((?:19|20)\d\d)(\D+\d+)$"


class Stamp(Rule):
    """`code carries year of date`. The date's year overwrites the year in each new identifier."""

    type: Literal["stamp"] = "stamp"
    code: str
    date: str

    @classmethod
    def find(cls, evidence: Evidence) -> Iterator[list[Self]]:
        """Find the identifiers whose years vary, and nearly always match a date."""
        for code in evidence.names("identifier"):
            years = _years(evidence.sample.frame[code])
            if (years != years.shift()).sum() >= MIN_CHANCE_VIOLATIONS:
                ways = [cls(code=code, date=date) for date in evidence.names("time")]
                holding = (way for way in ways if way._holds(evidence.frame))
                yield sorted(holding, key=lambda way: way.is_broken(evidence.frame).sum())

    @classmethod
    def declared(cls, names: list[str], evidence: Evidence) -> list[Self]:
        """Build the rule for an identifier and a date."""
        rule = cls(code=names[0], date=names[1])
        if not rule._holds(evidence.frame):
            raise LookalikeError(
                "it needs a code such as A-2024-17 that holds the date's year in nearly every row"
            )
        return [rule]

    def _holds(self, frame: pl.DataFrame) -> bool:
        code, date = frame[self.code], frame[self.date]
        if code.dtype != pl.String or date.dtype not in (pl.Date, pl.Datetime):
            return False
        return _years(code).ne_missing(date.dt.year()).sum() <= TYPO_SHARE * frame.height

    @property
    def text(self) -> str:
        return f"{quoted(self.code)} carries year of {quoted(self.date)}"

    @property
    def reads(self) -> list[str]:
        return [self.date]

    @property
    def writes(self) -> list[str]:
        return [self.code]

    def restore(self, drawn: pl.DataFrame) -> pl.DataFrame:
        code, year = drawn[self.code], drawn[self.date].dt.year().cast(pl.String)
        stamped = code.str.extract(STAMPED, 1) + year + code.str.extract(STAMPED, 3)
        return drawn.with_columns(stamped.fill_null(code).alias(self.code))


def _years(codes: pl.Series) -> pl.Series:
    return codes.cast(pl.String).str.extract(STAMPED, 2).cast(pl.Int32)
