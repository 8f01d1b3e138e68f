"""Rows in the form that rules are evaluated on: every column is an array of floats."""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from lookalike.arrays import Flags, Floats, Integers
from lookalike.columns import from_numbers, to_numbers
from lookalike.rules.language.expression import Expression

LARGEST = 9e15  # beyond which a float holds no whole number exactly
MOST_TICKS = 9.2e18  # of a time, in 64 bits
LAST_DAY = 2_932_896  # 9999-12-31


class Values(NamedTuple):
    """Floats, with NaN where a value is missing or unknown, and the dtype that they stand for.

    True and false are 1 and 0, dates count days, other times count seconds, and a text is its
    number in the vocabulary of its `Rows`.
    """

    numbers: Floats
    dtype: pl.DataType = pl.Float64()


@dataclass(eq=False)
class Rows:
    """The rows of a frame, or some of them. Each column is converted when it is first read."""

    frame: pl.DataFrame
    parent: "Rows | None" = None
    positions: Integers | None = None  # in the parent
    vocabulary: dict[str, int] = field(default_factory=dict)
    columns: dict[str, Values] = field(default_factory=dict)
    # Parts of dates that have been computed, since searches ask for the same ones many times
    memo: dict[Expression, Values] = field(default_factory=dict)

    def __len__(self) -> int:
        return self.frame.height if self.positions is None else len(self.positions)

    def __getitem__(self, name: str) -> Values:
        if name not in self.columns:
            if self.parent is None:
                self.columns[name] = self.values_of(self.frame[name])
            else:
                numbers, dtype = self.parent[name]
                self.columns[name] = Values(numbers[self.positions], dtype)
        return self.columns[name]

    def set(self, name: str, numbers: Floats) -> None:
        """Replace a column's values. The frame and the parent stay as they are."""
        self.columns[name] = Values(numbers, self[name].dtype)
        self.memo.clear()

    def take(self, positions: Integers) -> Self:
        """Select rows, which may repeat."""
        return type(self)(self.frame, self, positions, self.vocabulary)

    def code(self, text: str) -> int:
        """Return the number that stands for a text."""
        return self.vocabulary.setdefault(text, len(self.vocabulary))

    def values_of(self, series: pl.Series) -> Values:
        """Convert a series to floats."""
        dtype = series.dtype
        if dtype.is_numeric() or dtype.is_temporal() or dtype in (pl.Boolean, pl.Null):
            return Values(to_numbers(series), dtype)
        texts = (series := series.cast(pl.String)).drop_nulls().unique(maintain_order=True)
        codes = [self.code(text) for text in texts.to_list()]
        numbers = series.replace_strict(texts, codes, default=None, return_dtype=pl.Float64)
        return Values(numbers.cast(pl.Float64).to_numpy(), pl.String())

    def series_of(self, values: Values) -> pl.Series:
        """Convert floats to a series. A value that its dtype cannot hold becomes missing."""
        numbers, dtype = values
        if dtype == pl.String:
            texts = pl.Series(list(self.vocabulary), dtype=pl.String)
            return texts.gather(from_numbers(numbers, pl.Int64()))
        largest = {pl.Date: LAST_DAY, pl.Datetime: 86_400 * LAST_DAY}.get(type(dtype), LARGEST)
        if isinstance(dtype, pl.Datetime | pl.Duration):
            largest = min(largest, MOST_TICKS / (1e9 if dtype.time_unit == "ns" else 1e6))
        if not dtype.is_float():
            numbers = np.where(np.abs(numbers) <= largest, numbers, np.nan)
        return from_numbers(numbers, dtype)

    def written(self, name: str, where: Flags | None = None) -> pl.Series:
        """Return the frame's column with its present values, in all rows or in some."""
        old = self.frame[name]
        new = self.series_of(self[name]).alias(name)
        return new if where is None else new.cast(old.dtype).zip_with(pl.Series(where), old)
