"""What every rule does, and what it is found from."""

import re
from abc import abstractmethod
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import polars as pl

from lookalike.columns import RealValues, to_numbers
from lookalike.records import Record
from lookalike.schema import Schema
from lookalike.summaries import Floats, People, Summary
from lookalike.summaries.people import codes_of

SAMPLE_ROWS = 3_000
# A rule is believed when unrelated columns would have broken it at least this often.
CONVINCING = 20


@dataclass(frozen=True)
class Evidence:
    """The real table. Rules are looked for in a sample of it, then checked on all of it."""

    frame: pl.DataFrame
    schema: Schema
    summaries: Mapping[str, Summary]
    people: People
    given: frozenset[str] = frozenset()  # other tables' columns, which no rule may set

    def without(self, names: Collection[str]) -> Self:
        """The table less some columns."""
        kept = {name: summary for name, summary in self.summaries.items() if name not in names}
        return replace(
            self, frame=pl.DataFrame([self.frame[name] for name in kept]), summaries=kept
        )

    @cached_property
    def sample(self) -> pl.DataFrame:
        """Rows in a fixed random order, one for each person."""
        rows = np.random.default_rng(0).permutation(self.frame.height)
        if main := self.people.main:
            rows = rows[pl.Series(main.ids[rows]).is_first_distinct().to_numpy()]
        return self.frame[rows[:SAMPLE_ROWS]]

    def names(self, *kinds: str) -> list[str]:
        """The columns of these kinds that vary and that enough people have a value in."""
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
    """A relation that is kept by construction: no row is ever discarded for breaking it."""

    lists_values: ClassVar[bool] = False  # it stores some of its columns' common values

    @classmethod
    @abstractmethod
    def find(cls, evidence: Evidence) -> Iterator[list[Self]]:
        """The relations that hold. Each comes as the ways of keeping it, the best first."""

    @classmethod
    @abstractmethod
    def parse(cls, words: "Words", evidence: Evidence) -> list[Self]:
        """The ways of keeping a declared rule, or none if it is not of this form."""

    @property
    @abstractmethod
    def text(self) -> str:
        """The rule as a schema states it."""

    @property
    @abstractmethod
    def reads(self) -> list[str]:
        """The columns that must be final before `restore`."""

    @property
    @abstractmethod
    def writes(self) -> list[str]:
        """The columns that `restore` sets."""

    def reduce(self, real: pl.DataFrame) -> dict[str, pl.Series | None]:
        """What the model learns in place of some columns: something simpler, or nothing."""
        return {}

    @abstractmethod
    def restore(self, drawn: pl.DataFrame) -> pl.DataFrame:
        """Drawn rows with the rule made true."""

    def deduce(self, given: pl.DataFrame) -> pl.DataFrame:
        """Rows with those gaps filled in that their other cells settle."""
        return given

    def align(self, drawn: pl.DataFrame, given: pl.DataFrame) -> pl.DataFrame:
        """Rows drawn for the given ones, moved onto known cells that the model could not see."""
        return drawn

    def settle(self, filled: pl.DataFrame, guessed: pl.DataFrame) -> pl.DataFrame:
        """Rows with the rule made true where that takes moving only a cell that was guessed."""
        return filled

    def is_broken(self, rows: pl.DataFrame) -> np.ndarray:
        """Which whole rows `restore` would change, by more than a rounding."""
        stand_ins = [c.alias(name) for name, c in self.reduce(rows).items() if c is not None]
        restored, broken = (
            self.restore(rows.with_columns(stand_ins)),
            np.zeros(rows.height, dtype=bool),
        )
        for name in self.writes:
            if rows[name].dtype.is_float():
                pair = to_numbers(rows[name]), to_numbers(restored[name])
                broken |= ~np.isclose(*pair, rtol=1e-4, atol=0.011, equal_nan=True)
            else:
                broken |= rows[name].ne_missing(restored[name]).to_numpy()
        return broken

    def real_values(self, name: str) -> RealValues:
        """The real values that the rule stores for a column which it sets."""
        return RealValues("computed by a rule")

    @property
    def sets_only_gaps(self) -> bool:
        """Whether the rule says where values are missing, and nothing of the values."""
        return False

    def can_follow(self, earlier: "Rule") -> bool:
        """Whether this rule may set a column that an earlier one sets, and leave that one true."""
        return False


@dataclass(frozen=True)
class Words:
    """A declared rule as its form, such as `$ = $ + $`, and the column that each `$` stands for."""

    form: str
    names: list[str]

    @classmethod
    def of(cls, text: str, columns: list[str]) -> Self:
        """Split a rule at the names of columns, which may be bare or in backticks."""
        longest_first = sorted(columns, key=len, reverse=True)
        spellings = {f"`{name}`": name for name in longest_first}
        spellings |= {name: name for name in longest_first if re.search(r"[^\W\d]", name)}
        pieces = re.split(rf"(?<!\w)({'|'.join(map(re.escape, spellings))})(?!\w)", text)
        return cls(re.sub(r"\s", "", "$".join(pieces[::2])), [spellings[p] for p in pieces[1::2]])


def disagreements(key: np.ndarray, others: np.ndarray) -> tuple[int, Floats]:
    """How many pairs of rows share a key, and in how many of them each other column differs."""
    order = np.argsort(key, kind="stable")
    alike = np.flatnonzero(np.diff(key[order]) == 0)
    return len(alike), (others[order[alike]] != others[order[alike + 1]]).sum(axis=0)


def chance_of_differing(codes: np.ndarray) -> Floats:
    """For each column, the chance that two rows differ in it."""
    return np.array([1 - ((np.bincount(column) / len(column)) ** 2).sum() for column in codes.T])
