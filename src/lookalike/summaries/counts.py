"""How many rows, and how many people, hold each value of a column."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import polars as pl

from lookalike.arrays import Integers
from lookalike.summaries.people import People

MIN_PEOPLE = 5  # a value that fewer people share is never stored
BATCH_ROWS = 2_000_000


@dataclass(frozen=True)
class Summary:
    """The value counts of one column, by rows and by people.

    `counts` has the columns `value` (null included) and `rows`, and one column of person ids for
    each kind of people. Without such columns, every row counts as a different person.

    A summary holds real values, so it is never saved. Anything built from it must leave out what
    fewer than `least` people share.
    """

    counts: pl.DataFrame
    least: int = MIN_PEOPLE

    @classmethod
    def of(cls, column: pl.Series, *people: Integers, least: int = MIN_PEOPLE) -> Self:
        """Count one batch of a column, given each row's person of each kind."""
        keys = {f"person {kind}": ids for kind, ids in enumerate(people)}
        table = pl.DataFrame({"value": column, **keys})
        return cls(table.group_by(table.columns).agg(rows=pl.len().cast(pl.Int64)), least)

    @classmethod
    def merged(cls, parts: Iterable[Self]) -> Self:
        """The summary of several batches together."""
        first, *others = parts
        if not others:
            return first
        counts = [part.counts for part in (first, *others)]
        return first._recounted(pl.concat(counts, how="vertical_relaxed"))

    def condensed(self) -> Self:
        """Keep only `least` person ids for each value, which is enough to tell if it is rare."""
        if len(self.kinds) != 1:
            return self
        person = pl.col(self.kinds[0])
        named = pl.when(person.rank("ordinal") <= self.least).then(person).otherwise(person.min())
        return self._recounted(self.counts.with_columns(named.over("value")))

    def once_per_value(self) -> Self:
        """Add the value itself as a kind of person, so that one value alone is never common."""
        own = pl.col("value").rank("dense").alias(f"person {len(self.kinds)}")
        return type(self)(self.counts.with_columns(own), self.least)

    @property
    def kinds(self) -> list[str]:
        """The columns of `counts` that hold person ids, one for each kind of people."""
        return [name for name in self.counts.columns if name.startswith("person")]

    def map(self, function: Callable[[pl.Series], pl.Series]) -> Self:
        """The summary of a function of the column."""
        return self._recounted(self.counts.with_columns(value=function(self.counts["value"])))

    def present(self) -> Self:
        """The summary of the rows that have a value."""
        return type(self)(self.counts.drop_nulls("value"), self.least)

    def _recounted(self, counts: pl.DataFrame) -> Self:
        return type(self)(counts.group_by(pl.exclude("rows")).sum(), self.least)

    @cached_property
    def levels(self) -> pl.DataFrame:
        """The `rows` and `people` of each distinct `value`, in ascending order with null last."""
        if kinds := self.kinds:
            people = pl.min_horizontal(pl.col(kinds).n_unique()) if len(kinds) > 1 else pl.len()
            totals = self.counts.group_by("value").agg(pl.sum("rows"), people=people)
        else:
            totals = self.counts.with_columns(people="rows")
        return totals.sort("value", nulls_last=True)

    @cached_property
    def common(self) -> pl.DataFrame:
        """The rows of `levels` whose value enough people share, the most frequent first."""
        shared = self.levels.filter(pl.col("people") >= self.least)
        return shared.sort("rows", descending=True, maintain_order=True)

    @cached_property
    def values(self) -> pl.Series:
        """The distinct non-missing values, in ascending order."""
        return self.levels["value"].drop_nulls()

    @property
    def dtype(self) -> pl.DataType:
        """The dtype of the column."""
        return self.counts["value"].dtype

    @property
    def rows(self) -> int:
        """The number of rows."""
        return int(self.counts["rows"].sum())

    @property
    def people(self) -> int:
        """The number of people, of the kind that has the fewest."""
        return min((self.counts[kind].n_unique() for kind in self.kinds), default=self.rows)

    @property
    def closest_kind(self) -> str | None:
        """The kind of people with the fewest (value, person) pairs, whom the column describes."""
        if len(self.kinds) < 2:
            return next(iter(self.kinds), None)
        return min(self.kinds, key=lambda kind: self.counts.n_unique(["value", kind]))

    @property
    def filled(self) -> int:
        """The number of rows that have a value."""
        return self.present().rows

    @property
    def rare_share(self) -> float:
        """Among the rows with a value, the share whose value too few people have."""
        return 1 - int(self.common.drop_nulls()["rows"].sum()) / self.filled if self.filled else 0.0

    @property
    def missing_share(self) -> float:
        """The share of rows without a value, or 0 if those rows belong to too few people."""
        return int(self.common.filter(pl.col("value").is_null())["rows"].sum()) / self.rows


def summarise(column: pl.Series, people: People | None = None, least: int = MIN_PEOPLE) -> Summary:
    """Count a column in batches, with the kinds of people that are counted for that column."""
    names = column.struct.fields if column.dtype == pl.Struct else [column.name]
    kinds = people.counted_for(names) if people else []
    batches = (slice(at, at + BATCH_ROWS) for at in range(0, max(len(column), 1), BATCH_ROWS))
    parts = (Summary.of(column[own], *(k.ids[own] for k in kinds), least=least) for own in batches)
    return Summary.merged(parts)
