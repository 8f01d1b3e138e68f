"""The values that a rule may give to a column."""

from typing import Self

import numpy as np
import polars as pl

from lookalike.arrays import Floats
from lookalike.columns import to_numbers
from lookalike.records import Record
from lookalike.schema import Column
from lookalike.summaries import Marginal, Summary
from lookalike.summaries.precision import grid_of


class Grid(Record):
    """A column's precision and its limits, which are declared or else its sign and dtype."""

    step: float = 0
    origin: float = 0
    decimals: int | None = None
    low: float | None = None
    high: float | None = None
    is_made_up: bool = False  # whether the column's values are made anew, and not learned

    @classmethod
    def of(cls, column: Column, summary: Summary, *, is_dummy: bool) -> Self:
        """Infer the grid of any column. That of a text allows every value."""
        dtype = summary.dtype
        if not (dtype.is_numeric() or dtype.is_temporal()) or not summary.filled:
            return cls(is_made_up=not column.is_learned)
        levels = summary.levels.drop_nulls("value")
        people = levels["people"].cast(pl.Int64)
        numbers = Summary(
            pl.DataFrame({"value": to_numbers(levels["value"]), "rows": people}), summary.least
        )
        found = grid_of(numbers, 0 if dtype.is_integer() else column.decimals)
        low, high = column.bounds or (None, None)
        if low is None and dtype.is_numeric() and not is_dummy and numbers.values[0] >= 0:
            low = 0
        if dtype.is_integer() and dtype != pl.Int64:
            limits = np.iinfo(str(dtype).lower())
            low, high = limits.min if low is None else low, limits.max if high is None else high
        return cls(
            step=column.step or found.step,
            origin=0 if column.step else found.origin,
            decimals=found.decimals,
            low=low,
            high=high,
            is_made_up=not column.is_learned,
        )

    @property
    def unit(self) -> float:
        """One unit in the last decimal place, or 0 at full precision."""
        return 0 if self.decimals is None else 10.0**-self.decimals

    def rounded(self, values: Floats) -> Floats:
        """Round values to the grid."""
        return Marginal(step=self.step, origin=self.origin, decimals=self.decimals).on_grid(values)

    def around(self, values: Floats) -> list[Floats]:
        """Return the nearest grid points, and the next above and below. Beyond a limit is NaN."""
        step = self.step or 1e-6 * np.abs(values).clip(1e-9, 1)
        points = (self.rounded(values + steps * step) for steps in (0, 1, -1))
        low, high = (np.nan if limit is None else limit for limit in (self.low, self.high))
        return [np.where((own < low) | (own > high), np.nan, own) for own in points]
