"""The real table, as the searches for rules see it, and the test that a rule must pass there."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from lookalike.arrays import Flags, Floats, Integers
from lookalike.columns import to_numbers
from lookalike.io import columns_of
from lookalike.rules.grid import Grid
from lookalike.rules.language import Expression, Rows, evaluate
from lookalike.schema import Schema
from lookalike.summaries import MIN_PEOPLE, People, Summary
from lookalike.summaries.people import codes_of

SAMPLE_ROWS, CHECKED_ROWS = 3_000, 30_000
# These are judgements. A rule is accepted only if independent columns would have broken it in so
# many rows. More means fewer false rules, but more missed rules in short tables.
MIN_CHANCE_VIOLATIONS = 12
# Real rows may break it by typos: at most this share of the rows, and of those chance violations.
TYPO_SHARE, TYPOS_PER_CHANCE_VIOLATION = 0.03, 0.1
MOST_GROUPS, MAX_GROUP_BROKEN = 12, 0.3  # see `Evidence.are_exceptions_typos`


def are_typos(broken: float, by_chance: float, rows: float) -> bool:
    """Tell whether a relation is a rule, given the rows that break it and that would by chance."""
    is_rare = broken <= min(TYPO_SHARE * rows, TYPOS_PER_CHANCE_VIOLATION * by_chance)
    return bool(is_rare and by_chance >= MIN_CHANCE_VIOLATIONS)


@dataclass(frozen=True)
class Evidence:
    """The real table. Rules are searched for in a sample of rows, then checked on many more."""

    frame: pl.DataFrame
    schema: Schema
    summaries: Mapping[str, Summary]
    people: People
    given: frozenset[str] = frozenset()  # other tables' columns, which no rule may set
    is_dummy: bool = False  # whether the rows are made up, so that only their dtypes count
    grids: dict[str, Grid] = field(default_factory=dict)  # see `grid`

    def without(self, names: Collection[str]) -> Self:
        """Return the evidence without the named columns."""
        kept = {name: summary for name, summary in self.summaries.items() if name not in names}
        if len(kept) == len(self.summaries) == self.frame.width:
            return self
        return replace(self, frame=columns_of(self.frame, kept), summaries=kept)

    @cached_property
    def sample(self) -> Rows:
        """Up to `SAMPLE_ROWS` rows in a fixed random order, at most one for each person."""
        rows = self._order
        if main := self.people.main:
            rows = rows[pl.Series(main.ids[rows]).is_first_distinct().to_numpy()]
        return Rows(self.frame[rows[:SAMPLE_ROWS]])

    @cached_property
    def checked(self) -> Rows:
        """Up to `CHECKED_ROWS` rows in a fixed random order, with the sample's codes for texts."""
        return Rows(self.frame[self._order[:CHECKED_ROWS]], vocabulary=self.sample.vocabulary)

    def shuffled(self, names: Iterable[str]) -> Rows:
        """Return the sample with some columns moved together to other rows."""
        rows = self.sample.take(np.arange(len(self.sample)))
        for name in names:
            rows.set(name, np.roll(self.sample[name].numbers, 1))
        return rows

    @cached_property
    def _order(self) -> np.ndarray:
        return np.random.default_rng(0).permutation(self.frame.height)

    def one_each(self, category: str, others: Sequence[str]) -> pl.DataFrame:
        """Select some columns, in rows of which no person has two at one level of a category."""
        frame = columns_of(self.frame, [category, *others])[self._order]
        is_first = np.ones(frame.height, dtype=bool)
        for kind in self.people.counted_for(frame.columns):
            pairs = pl.DataFrame({"level": frame[category], "person": kind.ids[self._order]})
            is_first &= pairs.to_struct().is_first_distinct().to_numpy()
        return frame.filter(is_first)

    def are_exceptions_typos(self, is_broken: Flags) -> bool:
        """Tell whether the checked rows that break a rule are few, and form no group of their own.

        If they are many of the rows at one level of a column, the rule would erase a real group.
        """
        if is_broken.sum() < MIN_PEOPLE or is_broken.mean() > TYPO_SHARE:
            return bool(is_broken.mean() <= TYPO_SHARE)
        least = max(MIN_PEOPLE, MAX_GROUP_BROKEN * is_broken.sum())
        for codes, rows in self._groups:
            broken = np.bincount(codes[is_broken], minlength=len(rows))
            if ((broken >= least) & (broken > MAX_GROUP_BROKEN * rows)).any():
                return False
        return True

    @cached_property
    def _groups(self) -> list[tuple[Integers, Integers]]:
        """For each column of few values, the checked rows' codes and the rows with each code."""
        names = self.names("category", "number")
        few = (name for name in names if self.summaries[name].levels.height <= MOST_GROUPS)
        codes = [codes_of(self.checked.frame[name]) for name in few]
        return [(own, np.bincount(own)) for own in codes]

    def names(self, *kinds: str) -> list[str]:
        """List the columns of these kinds that vary and in which enough people have a value."""
        return [name for name in self._learnable if self.schema.column(name).kind in kinds]

    @cached_property
    def _learnable(self) -> list[str]:
        return [
            name
            for name, summary in self.summaries.items()
            if summary.levels.height > 1
            and summary.present().people >= summary.least
            and (self.schema.column(name).kind != "category" or summary.rare_share <= 0.5)
        ]

    def matrix(self, terms: Iterable[Expression]) -> Floats:
        """Evaluate terms on the sample, as (row, term) with NaN where missing."""
        columns = [evaluate(term, self.sample).numbers for term in terms]
        return np.reshape(columns, (len(columns), len(self.sample))).T

    def codes(self, name: str) -> np.ndarray:
        """A column of the sample with one code for each value, and 0 where missing."""
        return codes_of(self.sample.frame[name])

    def grid(self, name: str) -> Grid:
        """Return the precision and the limits of a column."""
        if name not in self.grids:
            column, summary = self.schema.column(name), self.summaries[name]
            self.grids[name] = Grid.of(column, summary, is_dummy=self.is_dummy)
        return self.grids[name]

    def numbers_summary(self, name: str) -> Summary:
        """Return the summary of the values of a number or a time, as floats."""
        return self.summaries[name].present().map(lambda values: pl.Series(to_numbers(values)))

    def is_fixed(self, name: str) -> bool:
        """Tell whether a column never varies within a person."""
        counts, kind = self.summaries[name].counts, self.summaries[name].closest_kind
        return bool(kind and counts.n_unique(["value", kind]) == counts[kind].n_unique())
