"""Foreign keys to parents that do not own the row: a product, a doctor, a manager."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import polars as pl

from lookalike.records import Record
from lookalike.related import matching
from lookalike.related.links import Link, as_rows, row_numbers
from lookalike.related.relevance import graded, relevance, sampled_rows
from lookalike.schema import Column
from lookalike.schema.keys import columns_of, parent_rows
from lookalike.summaries import Floats, Integers, Marginal, People, summarise
from lookalike.summaries.protection import protected_marginal

MOST_TRAITS = 4
GRADES = 16
MOST_BY_ROW = 256
NONE, NEW, SAME = 0, 1, 2  # no parent, one to be found, or that of the row before


class Reference(Record):
    """A row draws the grades of its parent's `traits`, and gets a parent that has them.

    A short table that is kept as it is needs no matching: the row draws its parent `by_row`.
    """

    link: Link
    traits: list[str] = []  # the parent's columns, which may include its number of children
    by_row: bool = False
    within: list[tuple[str, str]] = []  # columns in which child and parent must agree
    once: bool = False  # no parent has two children
    is_optional: bool = False
    is_tree: bool = False  # into its own table, without circles
    popularity: Marginal | None = None  # of a kept table's rows, which do not draw their own

    @classmethod
    def find(
        cls,
        plain: Self,
        child: pl.DataFrame,
        parent: pl.DataFrame,
        candidates: Sequence[str],
        own: Sequence[str],
        people: People,
    ) -> Self:
        """Choose among the parent's columns those that say most of the child's own."""
        link, numbers = plain.link, child[plain.link.row]
        changed: dict[str, object] = {}
        if link.count_column not in parent:
            is_free = not plain.once and not plain.within and parent.height <= MOST_BY_ROW
            if is_free and summarise(numbers, people).rare_share < 0.1:
                return plain.model_copy(update={"by_row": True})
            counts = pl.Series(children_of(child, link, parent.height), dtype=pl.Float64)
            changed["popularity"] = (
                protected_marginal(summarise(counts, None)) if len(counts) else None
            )
        some = child[sampled_rows(child.height)]
        offered = [parent[name].gather(some[link.row]) for name in candidates]
        scores = relevance(offered, [some[name] for name in own])
        best = [candidates[i] for i in np.argsort(-scores, kind="stable")[:MOST_TRAITS]]
        return plain.model_copy(update=changed | {"traits": best})

    @property
    def state(self) -> str:
        """The column of `NONE`, `NEW` and `SAME`."""
        return self.link.hidden("state")

    @property
    def depth(self) -> str:
        """In a tree, the column of how many rows lie above each."""
        return self.link.hidden("depth")

    @property
    def wishes(self) -> list[str]:
        """The column of each trait's grade, or of the parent's row."""
        return [
            self.link.hidden(f"wish {i}") for i in range(1 if self.by_row else len(self.traits))
        ]

    def learned(
        self, child: pl.DataFrame, parent: pl.DataFrame, is_later: np.ndarray
    ) -> list[tuple[pl.Series, Column]]:
        """The columns that a model learns in place of the key, with their kinds."""
        numbers, rows = child[self.link.row], row_numbers(child, self.link)
        category, number = Column(kind="category"), Column(kind="number")
        if self.by_row:
            return [(numbers.alias(self.wishes[0]), category)]
        states = np.where(
            rows < 0, NONE, np.where(is_later & (rows == np.roll(rows, 1)), SAME, NEW)
        )
        columns = [(pl.Series(self.state, states), category)]
        for wish, trait in zip(self.wishes, self.traits, strict=True):
            columns.append((pl.Series(wish, graded(parent[trait], GRADES)).gather(numbers), number))
        if self.is_tree:
            columns.append((pl.Series(self.depth, depths(rows)), number))
        return columns

    def chosen(
        self,
        child: pl.DataFrame,
        parent: pl.DataFrame,
        is_later: np.ndarray,
        rng: np.random.Generator,
    ) -> pl.Series:
        """The number of each drawn row's parent. It is null where none can be had."""
        if self.by_row and child[self.wishes[0]].dtype.is_integer():
            return (child[self.wishes[0]].cast(pl.Int64) % max(parent.height, 1)).alias(
                self.link.row
            )
        states = counts_in(child, self.state, NEW)
        cells, parent_cells = self.cells(child, parent)
        if self.is_tree:
            levels = self._levels(child, cells)
            states = np.where(levels == 0, NONE, np.maximum(states, NEW))
            size = levels.max(initial=0) + 1
            cells, parent_cells = cells * size + levels - 1, parent_cells * size + levels
        follows = (
            (states == SAME)
            & is_later
            & (np.roll(states, 1) != NONE)
            & (cells == np.roll(cells, 1))
        )
        leaders = np.flatnonzero((states != NONE) & ~(follows & (not self.once)))
        wanted = [counts_in(child, wish, 0)[leaders] for wish in self.wishes[: len(self.traits)]]
        offered = [graded(parent[trait], GRADES) for trait in self.traits]
        weights = self._weights(parent, rng)
        if self.popularity:
            weights = matching.raked(weights, wanted, offered)
        parents = matching.dealt(cells[leaders], parent_cells, weights, rng, once=self.once)
        parents = matching.matched(parents, cells[leaders], wanted, offered, rng)
        rows = np.append(parents, -1)[
            np.searchsorted(leaders, np.arange(child.height), "right") - 1
        ]
        rows = np.where(states == NONE, -1, rows)
        if self.link.table == self.link.child and not self.is_optional:  # the top is its own parent
            rows = np.where(rows < 0, np.arange(child.height), rows)
        return as_rows(self.link.row, rows)

    def cells(self, child: pl.DataFrame, parent: pl.DataFrame) -> tuple[Integers, Integers]:
        """A number for each child and each parent, which is the same for those that may join."""
        if not self.within:
            return np.zeros(child.height, dtype=np.int64), np.zeros(parent.height, dtype=np.int64)
        ours, theirs = (
            pl.DataFrame([frame[pair[side]].alias(str(i)) for i, pair in enumerate(self.within)])
            for side, frame in enumerate((child, parent))
        )
        return parent_rows(ours, theirs), parent_rows(theirs, theirs)

    def _weights(self, parent: pl.DataFrame, rng: np.random.Generator) -> Floats:
        if self.popularity:
            return np.nan_to_num(self.popularity.draw(rng.random(parent.height)), nan=1).clip(0)
        return counts_in(parent, self.link.count_column, 1).astype(float)

    def _levels(self, child: pl.DataFrame, cells: Integers) -> Integers:
        """The drawn depths, closed up so that each cell has a top and no level is skipped."""
        drawn = pl.DataFrame({"depth": counts_in(child, self.depth, 1), "cell": cells})
        is_top = pl.int_range(pl.len()) == pl.col("depth").arg_min()
        depth = pl.when(is_top).then(0).otherwise("depth").rank("dense").cast(pl.Int64) - 1
        return drawn.select(depth.over("cell")).to_series().to_numpy()


def counts_in(frame: pl.DataFrame, name: str, otherwise: int) -> Integers:
    """A column of counts or codes, of which too few people may have had any to be learned."""
    column = frame.get_column(name, default=pl.Series([None] * frame.height, dtype=pl.Int64))
    return column.cast(pl.Int64).fill_null(otherwise).clip(0).to_numpy()


def children_of(child: pl.DataFrame, link: Link, parents: int) -> Integers:
    """How many children each parent has."""
    return np.bincount(child[link.row].drop_nulls().to_numpy(), minlength=parents)


def depths(parents: Integers) -> Integers | None:
    """How many rows lie above each in its own table, by pointer doubling. None if rows circle."""
    above = np.where(parents < 0, np.arange(len(parents)), parents)
    counts = (above != np.arange(len(parents))).astype(np.int64)
    is_top = counts == 0
    for _ in range(len(parents).bit_length()):
        counts, above = counts + counts[above], above[above]
    return counts if is_top[above].all() else None


def agreeing(
    child: pl.DataFrame, parent: pl.DataFrame, link: Link, pairs: Sequence[tuple[str, str]]
) -> list[tuple[str, str]]:
    """Those pairs of a child's and a parent's columns that agree wherever the two are joined."""
    joined = child.filter(child[link.row].is_not_null())

    def agree(ours: str, theirs: str) -> bool:
        names = columns_of(parent, [theirs])
        found = pl.Series(parent_rows(names, names)).gather(joined[link.row]).to_numpy()
        return bool((parent_rows(columns_of(joined, [ours]), names) == found).all())

    return [pair for pair in dict.fromkeys(pairs) if joined.height and agree(*pair)]
