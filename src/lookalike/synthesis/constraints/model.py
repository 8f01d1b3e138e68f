"""The constraints that a fitted table keeps, and the rows on which they are evaluated."""

from collections.abc import Collection, Iterable
from typing import Self

import numpy as np
import polars as pl

from lookalike import io
from lookalike.arrays import Flags, Integers
from lookalike.io.times import TimeFormat
from lookalike.records import Record
from lookalike.rules.grid import Grid
from lookalike.rules.language import Expression, Rows, call, column, evaluate, holds
from lookalike.schema.keys import parent_rows


class Check(Record):
    """A condition that must not be false in any row."""

    name: str
    condition: Expression


class Distinct(Record):
    """No two of the rows that meet `where` agree in all `terms`, as under a partial unique index.

    With a foreign key as its terms, it says that each parent has at most one such child.
    """

    terms: list[Expression]
    where: Expression | None = None
    is_required: bool = False  # whether each group of rows that agree has one that meets `where`

    @classmethod
    def of(cls, names: Iterable[str], where: Expression | None = None) -> Self:
        """Build it from bare columns."""
        return cls(terms=list(map(column, names)), where=where)

    @property
    def keys(self) -> list[str]:
        """The columns that the terms read."""
        return call("", *self.terms).columns

    @property
    def columns(self) -> list[str]:
        """All the columns that it reads."""
        return call("", *self.terms, self.where).columns

    def values(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Compute the terms."""
        rows = Rows(frame)
        values = (
            frame[term.name] if term.name else rows.series_of(evaluate(term, rows))
            for term in self.terms
        )
        return pl.DataFrame({str(place): own for place, own in enumerate(values)})

    def groups(self, frame: pl.DataFrame) -> Integers:
        """Number each row's terms by their first row, or below zero if one is missing."""
        values = self.values(frame)
        return parent_rows(values, values)

    def is_counted(self, frame: pl.DataFrame) -> Flags:
        """Flag the rows for which `where` is true."""
        if not self.where:
            return np.ones(frame.height, dtype=bool)
        return np.nan_to_num(evaluate(self.where, Rows(frame)).numbers) != 0

    def repeats(self, frame: pl.DataFrame) -> Flags:
        """Flag the counted rows that agree with an earlier one."""
        groups = np.where(self.is_counted(frame), self.groups(frame), -1)
        return (groups >= 0) & ~pl.Series(groups).is_first_distinct().to_numpy()


class Constraints(Record):
    """All that a table's rows must meet besides their keys."""

    checks: list[Check] = []
    distinct: list[Distinct] = []
    grids: dict[str, Grid] = {}  # of the columns that the checks read
    required: list[str] = []  # the columns in which no value may be missing
    lengths: dict[str, int] = {}  # the most characters of a text
    ranges: dict[str, tuple[int, int]] = {}  # of whole numbers


def broken(checks: Iterable[Check], frame: pl.DataFrame) -> Flags:
    """Flag the rows that break any of some checks."""
    rows, is_broken = Rows(frame), np.zeros(frame.height, dtype=bool)
    for check in checks:
        is_broken |= ~holds(check.condition, rows)
    return is_broken


def recoded(layout: io.Layout) -> set[str]:
    """Name the columns that are held in another form than the database's: in parts, or parsed."""
    if layout.source != "sql":
        return set()
    parsed = (name for name, own in layout.spellings.items() if not isinstance(own, TimeFormat))
    return {*parsed, *(structure.name for structure in layout.structures)}


def as_stored(frame: pl.DataFrame, layout: io.Layout, names: Collection[str]) -> pl.DataFrame:
    """Give some columns their form in the database, and leave out any that lack parts."""
    split = [own.name for own in layout.structures if own.name in names]
    if split and layout.dtypes.keys() <= set(frame.columns):
        whole = io.Table("", io.columns_of(frame, layout.dtypes), layout).whole()
        frame, layout = frame.with_columns(whole.frame), whole.layout
    elif split:
        frame = io.columns_of(frame, [name for name in frame.columns if name not in split])
    parsed = recoded(layout) & layout.spellings.keys() & {*names} & {*frame.columns}
    return frame.with_columns(layout.spellings[n].write(frame[n]).alias(n) for n in sorted(parsed))
