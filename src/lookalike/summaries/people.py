"""Which person each row of a table belongs to."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import polars as pl

from lookalike.arrays import Integers


@dataclass(frozen=True, eq=False)
class Grouping:
    """One kind of people in a table, such as its patients or its doctors."""

    ids: Integers  # the person id of each row
    key: tuple[str, ...] = ()  # the columns in which one person's rows agree
    # Whether these people are counted for each column. By default only the main kind is counted.
    counts_for: Mapping[str, bool] = field(default_factory=dict)
    doubtful: tuple[str, ...] = ()  # protected columns that may describe things and not people

    @property
    def size(self) -> int:
        """The number of people."""
        return len(np.unique(self.ids))


@dataclass(frozen=True, eq=False)
class People:
    """The kinds of people in a table. A value is common only if it is common among each kind.

    Holdout splits keep each `main` person's rows together. Without a main kind, every row counts as
    a different person. Indexing selects rows, as it does for an array.
    """

    main: Grouping | None = None
    others: tuple[Grouping, ...] = ()

    def __getitem__(self, rows: Any) -> Self:
        main = self.main and replace(self.main, ids=self.main.ids[rows])
        return type(self)(main, tuple(replace(own, ids=own.ids[rows]) for own in self.others))

    @classmethod
    def of(cls, ids: Integers) -> Self:
        """Build people of one kind from the person id of each row."""
        return cls(Grouping(ids))

    @property
    def groupings(self) -> list[Grouping]:
        """All the kinds, with the main one first."""
        return [*filter(None, [self.main]), *self.others]

    def simplified(self) -> Self:
        """Drop each kind whose groups are nested within the main people, such as their orders."""
        if not (main := self.main) or not all(main.counts_for.values()):
            return self
        others = tuple(other for other in self.others if not lies_within(other.ids, main.ids))
        return replace(self, others=others)

    def ids(self, rows: int) -> Integers:
        """Return each row's main person id. Without a main kind, the ids are 0 to `rows` - 1."""
        return self.main.ids if self.main else np.arange(rows)

    def counted_for(self, columns: Collection[str]) -> list[Grouping]:
        """The kinds that must share a value of these columns for it to be common."""

        def is_counted(kind: Grouping) -> bool:
            return any(kind.counts_for.get(name, kind is self.main) for name in columns)

        return list(filter(is_counted, self.groupings))


def ids_by(frame: pl.DataFrame, key: Collection[str]) -> Integers:
    """Give each combination of the `key` columns an id. An all-missing row gets its own id."""
    ids, is_blank = np.zeros(frame.height, dtype=np.int64), np.ones(frame.height, dtype=bool)
    for name in key:
        ids = combined(ids, codes := codes_of(frame[name]))
        is_blank &= codes == 0
    return np.where(is_blank, frame.height + np.arange(frame.height), ids)


def lies_within(inner: Integers, outer: Integers) -> bool:
    """Whether the rows of each inner group are all in one outer group."""
    return pl.DataFrame({"inner": inner, "outer": outer}).n_unique() == pl.Series(inner).n_unique()


def codes_of(column: pl.Series) -> Integers:
    """The codes 1, 2, 3... in the order of the values, and 0 where a value is missing."""
    return column.rank("dense").fill_null(0).cast(pl.Int64).to_numpy()


def combined(first: Integers, second: Integers) -> Integers:
    """The codes 0, 1, 2... for the pairs of two arrays of codes."""
    return codes_of(pl.Series(first * (int(second.max(initial=0)) + 1) + second)) - 1
