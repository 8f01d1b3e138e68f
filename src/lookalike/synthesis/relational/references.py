"""Foreign keys to parents that do not own the row: a product, a doctor, a manager."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import polars as pl

from lookalike.arrays import Floats, Integers
from lookalike.columns import to_numbers
from lookalike.data.bins import quantile_bins
from lookalike.data.keys import parents_of
from lookalike.data.links import Frames, Link, as_rows, row_numbers
from lookalike.io import columns_of, unused_name
from lookalike.records import Record
from lookalike.rules.evidence import TYPO_SHARE
from lookalike.schema import Column
from lookalike.schema.keys import parent_rows
from lookalike.summaries import Marginal, People, summarise
from lookalike.summaries.people import combined
from lookalike.summaries.protection import protected_marginal
from lookalike.synthesis.relational import matching
from lookalike.synthesis.relational.relevance import relevance, sampled_rows
from lookalike.synthesis.relational.spans import without_overlaps

# These are judgements, not tuned.
MOST_TRAITS = 4
GRADES = 16
MOST_BY_ROW = 256
MOST_TILT = 1.3  # the factor by which a parent's drawn number of children may change
CLASS_PARENTS = 40  # among which a span can choose, on average
NONE, NEW, SAME = 0, 1, 2  # no parent, one to be found, or that of the row before


class Distant(Record):
    """A column of a parent's own ancestor, such as the rate of the film that a copy is of."""

    path: list[Link]  # from the parent upwards
    column: str

    def of_rows(self, frames: Frames) -> pl.Series:
        """Look the column up for each of the parent's rows."""
        values = frames[self.path[-1].table][self.column]
        for link in reversed(self.path):
            values = values.gather(as_rows("", parents_of(link, frames)))
        return values


class Reference(Record):
    """How a row chooses a parent that does not own it.

    The row draws a grade, which is a quantile bin, for each of the parent's `traits`. It then gets
    a parent that has those grades.

    A table that is kept as it is, and of which few rows are used, needs no matching:
    the row draws its parent `by_row`.
    """

    link: Link
    traits: list[str] = []  # the parent's columns, which may include its number of children
    distant: dict[str, Distant] = {}  # those traits that are columns of the parent's ancestors
    span: tuple[str, str] | None = None  # a start and an end, between which a parent has one child
    by_row: bool = False
    within: list[tuple[str, str]] = []  # columns in which child and parent must agree
    unlike: list[str] = []  # the row columns of other keys, which never lead to the same parent
    once: bool = False  # no parent has two children
    is_optional: bool = False
    is_tree: bool = False  # into its own table, without circles
    popularity: Marginal | None = None  # of a kept table's rows, which do not draw their own
    # The names of the columns that are learned in place of the key
    state_column: str = ""  # of `NONE`, `NEW` and `SAME`
    depth_column: str = ""  # in a tree, of how many rows lie above each
    grade_columns: list[str] = []  # of each trait's quantile bin, or of the parent's row

    @classmethod
    def find(
        cls,
        plain: Self,
        child: pl.DataFrame,
        frames: Frames,
        candidates: Sequence[str],
        outcomes: Sequence[pl.Series],
        people: People,
    ) -> Self:
        """Choose as traits the parent's columns that tell most about the child's `outcomes`.

        The candidates include all that is `distant` in the plain reference.
        """
        parent, candidates = plain.parent(frames), [*candidates, *plain.distant]
        link, numbers = plain.link, child[plain.link.row_column]
        grades = [unused_name(f"grade {i} of {link}", child.columns) for i in range(MOST_TRAITS)]
        changed: dict[str, object] = {
            f"{what}_column": unused_name(f"{what} of {link}", child.columns)
            for what in ("state", "depth")
        }
        if link.count_column not in parent:
            is_free = not plain.once and not plain.within and numbers.n_unique() <= MOST_BY_ROW
            if is_free and summarise(numbers, people).rare_share < 0.1:
                fields = {"by_row": True, "grade_columns": grades[:1], "distant": {}, "span": None}
                return plain.model_copy(update=fields)
            counts = pl.Series(children_of(child, link, parent.height), dtype=pl.Float64)
            changed["popularity"] = (
                protected_marginal(summarise(counts, None)) if len(counts) else None
            )
        some = sampled_rows(child.height)
        offered = [parent[name].gather(numbers[some]) for name in candidates]
        scores = relevance(offered, [own[some] for own in outcomes])
        best = [candidates[i] for i in np.argsort(-scores, kind="stable")[:MOST_TRAITS]]
        changed["distant"] = {name: own for name, own in plain.distant.items() if name in best}
        return plain.model_copy(
            update=changed | {"traits": best, "grade_columns": grades[: len(best)]}
        )

    def parent(self, frames: Frames) -> pl.DataFrame:
        """Return the parent's rows, with the distant traits beside its own columns."""
        traits = (own.of_rows(frames).alias(name) for name, own in self.distant.items())
        return frames[self.link.table].with_columns(traits)

    def learned(
        self, child: pl.DataFrame, parent: pl.DataFrame, is_later: np.ndarray
    ) -> list[tuple[pl.Series, Column]]:
        """Derive the columns that a model learns in place of the key, with their kinds."""
        numbers, rows = child[self.link.row_column], row_numbers(child, self.link)
        category, number = Column(kind="category"), Column(kind="number")
        if self.by_row:
            return [(numbers.alias(self.grade_columns[0]), category)]
        is_repeat = is_later & (rows == np.roll(rows, 1)) & (self.link.role != "late")
        states = np.where(rows < 0, NONE, np.where(is_repeat, SAME, NEW))
        columns = [(pl.Series(self.state_column, states), category)]
        for column, trait in zip(self.grade_columns, self.traits, strict=True):
            columns.append(
                (pl.Series(column, quantile_bins(parent[trait], GRADES)).gather(numbers), number)
            )
        if self.is_tree:
            columns.append((pl.Series(self.depth_column, depths(rows)), number))
        return columns

    def chosen(
        self,
        child: pl.DataFrame,
        parent: pl.DataFrame,
        is_later: np.ndarray,
        rng: np.random.Generator,
    ) -> pl.Series:
        """Choose each drawn row's parent, and return its row number, or null if none can be had."""
        if self.by_row and child[self.grade_columns[0]].dtype.is_integer():
            return (child[self.grade_columns[0]].cast(pl.Int64) % max(parent.height, 1)).alias(
                self.link.row_column
            )
        states = counts_in(child, self.state_column, NEW)
        strata, parent_strata = self.strata(child, parent)
        if self.is_tree:
            levels = self._levels(child, strata)
            states = np.where(levels == 0, NONE, np.maximum(states, NEW))
            size = levels.max(initial=0) + 1
            strata, parent_strata = strata * size + levels - 1, parent_strata * size + levels
        follows = (
            (states == SAME)
            & is_later
            & (np.roll(states, 1) != NONE)
            & (strata == np.roll(strata, 1))
        )
        leaders = np.flatnonzero((states != NONE) & ~(follows & (not self.once)))
        wanted = [
            counts_in(child, column, 0)[leaders]
            for column in self.grade_columns[: len(self.traits)]
        ]
        offered = [quantile_bins(parent[trait], GRADES) for trait in self.traits]
        weights = self._weights(parent, rng)
        if self.popularity:
            weights = matching.raked(weights, wanted, offered)
        elif wanted and self._may_tilt and weights.std() > 0:
            # A short parent table has a chance mix of the chief trait. Giving more children to the
            # parents that are scarce lets each child still get the grade that it drew.
            factors = matching.raked(weights, wanted[:1], offered[:1]) / (weights + 1e-3)
            weights *= (factors / np.median(factors)).clip(1 / MOST_TILT, MOST_TILT)
        parents = matching.allocate_parents(
            strata[leaders], parent_strata, weights, rng, once=self.once
        )
        parents = matching.matched(parents, strata[leaders], wanted, offered, rng)
        rows = np.append(parents, -1)[
            np.searchsorted(leaders, np.arange(child.height), "right") - 1
        ]
        rows = np.where(states == NONE, -1, rows)
        for name in self.unlike:
            rows = matching.unlike(rows, child[name].fill_null(-1).to_numpy(), strata, rng)
        if self.link.table == self.link.child and not self.is_optional:  # the top is its own parent
            rows = np.where(rows < 0, np.arange(child.height), rows)
        return as_rows(self.link.row_column, rows)

    @property
    def _may_tilt(self) -> bool:
        """Whether parents may get other numbers of children than they drew, to suit a trait."""
        is_bound = self.once or self.within or self.is_tree
        return not is_bound and self.traits[0] != self.link.count_column

    def spread_out(
        self, child: pl.DataFrame, ruled: pl.DataFrame, parent: pl.DataFrame
    ) -> pl.DataFrame:
        """Move children to other parents that are alike, so that no two spans overlap.

        `ruled` has the same children once their rules are applied, and so has their times.
        """
        if not self.span or not parent.height:
            return child
        link, classes = self.link, self.strata(child, parent)[1]
        for trait in (own for own in self.traits if own != link.count_column):
            room = parent.height // CLASS_PARENTS // len(np.unique(classes))
            if room > 1:
                classes = combined(classes + 1, quantile_bins(parent[trait], min(room, GRADES)))
        starts, ends = (to_numbers(ruled[name]) for name in self.span)
        rows = without_overlaps(starts, ends, row_numbers(child, link), classes)
        moved = child.with_columns(as_rows(link.row_column, rows)).drop(link.columns)
        return link.filled(moved, parent)

    def strata(self, child: pl.DataFrame, parent: pl.DataFrame) -> tuple[Integers, Integers]:
        """Number the strata of children and parents. Only rows of one stratum may join."""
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

    def _levels(self, child: pl.DataFrame, strata: Integers) -> Integers:
        """Close up the drawn depths, so that each stratum has a top and no depth is skipped."""
        drawn = pl.DataFrame({"depth": counts_in(child, self.depth_column, 1), "cell": strata})
        is_top = pl.int_range(pl.len()) == pl.col("depth").arg_min()
        depth = pl.when(is_top).then(0).otherwise("depth").rank("dense").cast(pl.Int64) - 1
        return drawn.select(depth.over("cell")).to_series().to_numpy()


def counts_in(frame: pl.DataFrame, name: str, otherwise: int) -> Integers:
    """Read a drawn column of counts or codes, with a default wherever it is absent or missing."""
    column = frame.get_column(name, default=pl.Series([None] * frame.height, dtype=pl.Int64))
    return column.cast(pl.Int64).fill_null(otherwise).clip(0).to_numpy()


def children_of(child: pl.DataFrame, link: Link, parents: int) -> Integers:
    """Count the children of each parent."""
    return np.bincount(child[link.row_column].drop_nulls().to_numpy(), minlength=parents)


def depths(parents: Integers) -> Integers | None:
    """Count the ancestors of each row in a tree by pointer doubling, or return None for a cycle."""
    above = np.where(parents < 0, np.arange(len(parents)), parents)
    counts = (above != np.arange(len(parents))).astype(np.int64)
    is_top = counts == 0
    for _ in range(len(parents).bit_length()):
        counts, above = counts + counts[above], above[above]
    return counts if is_top[above].all() else None


def agreeing(
    child: pl.DataFrame, parent: pl.DataFrame, link: Link, pairs: Sequence[tuple[str, str]]
) -> list[tuple[str, str]]:
    """Keep the pairs of a child's and a parent's columns that agree where the two are joined.

    A few rows may differ, unless the columns would nearly always agree by chance.
    """
    joined = child.filter(child[link.row_column].is_not_null())

    def agree(ours: str, theirs: str) -> bool:
        names = columns_of(parent, [theirs])
        found = pl.Series(parent_rows(names, names)).gather(joined[link.row_column]).to_numpy()
        own = parent_rows(columns_of(joined, [ours]), names)
        by_chance = (own != np.random.default_rng(0).permutation(found)).mean()
        return bool((own != found).mean() <= TYPO_SHARE * by_chance)

    return [pair for pair in dict.fromkeys(pairs) if joined.height and agree(*pair)]
