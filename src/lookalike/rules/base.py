"""The interface of a rule, and the evidence in which rules are discovered."""

import re
from abc import abstractmethod
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import polars as pl

from lookalike.arrays import Floats
from lookalike.columns import RealValues, to_numbers
from lookalike.io import columns_of
from lookalike.records import Record
from lookalike.schema import Schema
from lookalike.summaries import People, Summary
from lookalike.summaries.people import codes_of

SAMPLE_ROWS = 3_000
# A rule is accepted only if independent columns would have broken it in this many rows (some
# searches ask for half as many). More means fewer false rules, but more missed rules in short
# tables. The value is a judgement.
MIN_CHANCE_VIOLATIONS = 20


@dataclass(frozen=True)
class Evidence:
    """The real table. Rules are searched for in a sample of rows, then checked on all rows."""

    frame: pl.DataFrame
    schema: Schema
    summaries: Mapping[str, Summary]
    people: People
    given: frozenset[str] = frozenset()  # other tables' columns, which no rule may set

    def without(self, names: Collection[str]) -> Self:
        """Return the evidence without the named columns."""
        kept = {name: summary for name, summary in self.summaries.items() if name not in names}
        return replace(self, frame=columns_of(self.frame, kept), summaries=kept)

    @cached_property
    def sample(self) -> pl.DataFrame:
        """Up to `SAMPLE_ROWS` rows in a fixed random order, at most one for each person."""
        rows = np.random.default_rng(0).permutation(self.frame.height)
        if main := self.people.main:
            rows = rows[pl.Series(main.ids[rows]).is_first_distinct().to_numpy()]
        return self.frame[rows[:SAMPLE_ROWS]]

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

    def numbers(self, names: list[str]) -> Floats:
        """Columns of the sample as a matrix, with NaN where missing."""
        columns = [to_numbers(self.sample[name]) for name in names]
        return np.reshape(columns, (len(names), self.sample.height)).T

    def codes(self, name: str) -> np.ndarray:
        """A column of the sample with one code for each value, and 0 where missing."""
        return codes_of(self.sample[name])


class Rule(Record):
    """A relation between columns that holds by construction, so no row is ever discarded.

    Before a model is fitted, `reduce` replaces or removes the columns that the rule determines.
    After sampling, `restore` computes those columns again.
    """

    pattern: ClassVar[str]  # a regular expression for the `ParsedRule.form`s of this class
    syntax: ClassVar[str]  # examples of those forms, for error messages
    lists_values: ClassVar[bool] = False  # whether the rule stores common values of its columns

    @classmethod
    def find(cls, evidence: Evidence) -> Iterator[list[Self]]:
        """Yield each relation that holds, as a list of alternative rules, the best first."""
        return iter([])

    @classmethod
    def matches(cls, parsed: "ParsedRule") -> re.Match[str] | None:
        """Match a declared rule against this class's forms."""
        return re.fullmatch(cls.pattern, parsed.form)

    @classmethod
    @abstractmethod
    def parse(cls, parsed: "ParsedRule", evidence: Evidence) -> list[Self]:
        """Return the alternative rules for a declared rule that this class `matches`.

        The list is empty if the columns are for another class with the same form.
        """

    @property
    @abstractmethod
    def text(self) -> str:
        """The rule as a schema states it."""

    @property
    def reads(self) -> list[str]:
        """The columns that must be final before `restore`."""
        return []

    @property
    @abstractmethod
    def writes(self) -> list[str]:
        """The columns that `restore` sets."""

    def reduce(self, real: pl.DataFrame) -> dict[str, pl.Series | None]:
        """Map columns to the simpler series that the model learns instead, or to None to drop."""
        return {}

    @abstractmethod
    def restore(self, drawn: pl.DataFrame) -> pl.DataFrame:
        """Return the sampled rows, changed so that the rule holds."""

    def deduce(self, given: pl.DataFrame) -> pl.DataFrame:
        """Fill in the missing values that the rule determines from the rest of their row."""
        return given

    def align(self, drawn: pl.DataFrame, given: pl.DataFrame) -> pl.DataFrame:
        """Adjust rows sampled for `given` to the known cells that `reduce` hid from the model."""
        return drawn

    def settle(self, filled: pl.DataFrame, guessed: pl.DataFrame) -> pl.DataFrame:
        """Make the rule hold where possible, changing only the cells that `guessed` flags."""
        return filled

    def is_broken(self, rows: pl.DataFrame) -> np.ndarray:
        """Flag the complete rows that `restore` would change by more than a rounding error."""
        stand_ins = [c.alias(name) for name, c in self.reduce(rows).items() if c is not None]
        restored = self.restore(rows.with_columns(stand_ins))
        broken = np.zeros(rows.height, dtype=bool)
        for name in self.writes:
            if rows[name].dtype.is_float():
                pair = to_numbers(rows[name]), to_numbers(restored[name])
                broken |= ~np.isclose(*pair, rtol=1e-4, atol=0.011, equal_nan=True)
            else:
                broken |= rows[name].ne_missing(restored[name]).to_numpy()
        return broken

    def real_values(self, name: str) -> RealValues:
        """Describe the real values that the rule stores for a column that it sets."""
        return RealValues("computed by a rule")

    @property
    def sets_only_missing(self) -> bool:
        """Whether the rule only decides which values are missing."""
        return False

    def can_follow(self, earlier: "Rule") -> bool:
        """Whether this rule can set a column that `earlier` sets without breaking `earlier`."""
        return False


@dataclass(frozen=True)
class ParsedRule:
    """A declared rule, split into its form and the column that each `$` stands for.

    >>> ParsedRule.of("total = base + `extra pay`", ["base", "extra pay", "total"]).form
    '$=$+$'
    """

    text: str
    form: str
    names: list[str]

    @classmethod
    def of(cls, text: str, columns: list[str]) -> Self:
        """Split a rule at the names of columns, which may be bare or in backticks."""
        longest_first = sorted(columns, key=len, reverse=True)
        spellings = {f"`{name}`": name for name in longest_first}
        spellings |= {name: name for name in longest_first if re.search(r"[^\W\d]", name)}
        pieces = re.split(rf"(?<!\w)({'|'.join(map(re.escape, spellings))})(?!\w)", text)
        form = re.sub(r"\s", "", "$".join(pieces[::2]))
        return cls(text, form, [spellings[piece] for piece in pieces[1::2]])
