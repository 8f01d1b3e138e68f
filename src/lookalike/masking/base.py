"""What an anonymiser is given, and how groups of rows are published."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from lookalike.arrays import Floats, Integers, standard_deviation
from lookalike.columns import from_numbers, to_numbers
from lookalike.data import SourceTable
from lookalike.errors import LookalikeError
from lookalike.records import Settings
from lookalike.summaries.people import codes_of
from lookalike.summaries.precision import grid_of


@dataclass(frozen=True)
class MaskingInput:
    """The rows to be masked, their quasi-identifiers and their sensitive column."""

    real: SourceTable
    frame: pl.DataFrame
    quasi: list[str]
    sensitive: str | None

    def is_ordered(self, name: str) -> bool:
        """Whether a column holds numbers or times."""
        return self.real.schema.column(name).kind in ("number", "time")

    def codes(self, name: str) -> Integers:
        """Number a column's distinct values from 0 in ascending order, with missing first."""
        ranks = codes_of(self.frame[name])
        return ranks - ranks.min()

    def coordinate(self, name: str) -> Floats:
        """Standardise a number, with missing far below all values. Other columns give codes."""
        if not self.is_ordered(name) or self.frame[name].n_unique() == 1:
            return self.codes(name).astype(float)
        values = to_numbers(self.frame[name])
        scaled = (values - np.nanmean(values)) / (standard_deviation(values) or 1)
        return np.nan_to_num(scaled, nan=np.nanmin(scaled) - 3)

    @cached_property
    def people(self) -> Integers | None:
        """Each row's person id, or None if every row is a different person."""
        return main.ids if (main := self.real.people.main) else None

    def check_enough(self, k: int) -> None:
        """Refuse groups of more people than there are."""
        count = self.frame.height if self.people is None else len(np.unique(self.people))
        if k > count:
            raise LookalikeError(f"k is {k:,}, but the table has only {count:,} people. Lower it.")

    def typical(self, groups: Integers) -> list[pl.Series]:
        """Replace each quasi-identifier by its group's rounded mean or most common category."""
        return [self._typical(name, groups) for name in self.quasi]

    def _typical(self, name: str, groups: Integers) -> pl.Series:
        column, value = self.frame[name], pl.col("value")
        if not self.is_ordered(name) or not column.count():
            table = pl.DataFrame({"group": groups, "value": column})
            return table.select(value.mode().sort().first().over("group").alias(name)).to_series()
        numbers = pl.Series(to_numbers(column), nan_to_null=True)
        table = pl.DataFrame({"group": groups, "value": numbers})
        mean = pl.when(2 * value.count() > pl.len()).then(value.mean()).over("group")
        grid = grid_of(self.real.numbers(name), self.real.schema.column(name).decimals)
        means = grid.on_grid(table.select(mean).to_numpy()[:, 0])
        return from_numbers(means, column.dtype).alias(name)

    def ranges(self, groups: Integers) -> list[pl.Series]:
        """Replace each quasi-identifier by text: its group's range `[1, 9]` or set `{a, b}`."""
        columns = []
        for name in self.quasi:
            value = pl.col("value")
            texts = value.unique().sort(nulls_last=True)
            is_duration = self.frame[name].dtype == pl.Duration
            texts = texts.dt.to_string("polars") if is_duration else texts.cast(pl.String)
            listed = pl.format("{{{}}}", texts.fill_null("missing").str.join(", "))
            if self.is_ordered(name):
                span = pl.format("[{}, {}]", texts.first(), texts.drop_nulls().last())
                listed = pl.when(value.has_nulls()).then(span + " or missing").otherwise(span)
            text = pl.when(value.n_unique() == 1).then(texts.first()).otherwise(listed)
            table = pl.DataFrame({"group": groups, "value": self.frame[name]})
            columns.append(table.select(text.over("group").alias(name)).to_series())
        return columns


class Masker(Settings):
    """The settings of a way to blur rows."""

    @property
    def writes_ranges(self) -> bool:
        """Whether the masked columns come out as text."""
        return False

    @abstractmethod
    def apply(self, rows: MaskingInput, rng: np.random.Generator) -> list[pl.Series]:
        """Return the masked versions of the columns that the method changes."""
