"""The rows of one parent, and what each is told of those before it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from scipy.special import ndtr, ndtri

from lookalike.arrays import Floats, Integers
from lookalike.columns import Feature, Part
from lookalike.data.links import Link, row_numbers
from lookalike.models import Block, Domain
from lookalike.summaries import Marginal, Shares

# These are judgements, not tuned.
RUN = 256  # a longer group is drawn as several runs at once, each of which starts afresh
MEMORY = 24  # rows, over which the running mean fades
ABSENT_SHARE = 0.1  # the share that is assumed for a feature of the context being absent
SHARE = Marginal(knots=[0, 1], levels=[0, 1])


@dataclass(frozen=True)
class SiblingGroups:
    """The sizes of the runs of adjacent rows that have the same parent."""

    sizes: Integers

    @classmethod
    def of(cls, parents: Integers) -> Self:
        """Group rows by the number of their parent. A row with a negative number is alone."""
        is_first = (np.diff(parents, prepend=-1) != 0) | (parents < 0)
        return cls(np.diff(np.flatnonzero(is_first), append=len(parents)))

    @classmethod
    def under(cls, frame: pl.DataFrame, owner: Link | None) -> Self:
        """Group a table's rows by their owner. Without an owner, every row is alone."""
        return cls.of(row_numbers(frame, owner) if owner else np.full(frame.height, -1))

    @cached_property
    def firsts(self) -> Integers:
        """For each row, the position of the first row of its group."""
        return np.repeat(self.sizes.cumsum() - self.sizes, self.sizes)

    @cached_property
    def positions(self) -> Integers:
        """For each row, the number of its siblings that come before it."""
        return np.arange(len(self.firsts)) - self.firsts

    @cached_property
    def left(self) -> Integers:
        """For each row, the number of its siblings that come after it."""
        return np.repeat(self.sizes, self.sizes) - self.positions - 1

    def running_sum(self, values: Floats) -> Floats:
        """Return the cumulative sum of some values, starting afresh in each group."""
        total = np.cumsum(values, dtype=np.longdouble)
        return (total - total[self.firsts] + values[self.firsts]).astype(float)


def or_missing(feature: Feature) -> Feature:
    """Extend a feature so that its value may also be absent."""
    if isinstance(feature, Shares):
        return Shares(
            shares=[*(share * (1 - ABSENT_SHARE) for share in feature.shares), ABSENT_SHARE]
        )
    return feature.model_copy(update={"missing": max(feature.missing, ABSENT_SHARE)})


def taken(feature: Feature, part: Part, rows: Integers) -> Part:
    """Look up a feature's values at some rows. A negative row number gives an absent value."""
    absent = len(feature.shares) if isinstance(feature, Shares) else np.nan
    return np.where(rows < 0, absent, part[rows.clip(0)] if len(part) else absent)


def block_of(features: Sequence[Feature], parts: Sequence[Part], rows: int) -> Block:
    """Stack the values of numeric and categorical features, given in any order, into a block."""
    numbers, codes = (
        [part for feature, part in zip(features, parts, strict=True) if isinstance(feature, sort)]
        for sort in (Marginal, Shares)
    )
    return Block.of(numbers, codes, rows)


@dataclass(frozen=True)
class History:
    """Encoded rows, of which each can see the last two before it and a running mean of the rest."""

    domain: Domain
    block: Block
    depths: Integers  # how many rows back each can see
    means: Floats  # of normal scores, up to and with each row

    @classmethod
    def empty(cls, domain: Domain, depths: Integers) -> Self:
        """Make room for rows that are still to be drawn and noted."""
        numbers = np.zeros((len(domain.numbers), len(depths)))
        codes = np.zeros((len(domain.categories), len(depths)), dtype=np.int64)
        return cls(domain, Block(numbers, codes), depths, numbers.copy())

    @classmethod
    def of(cls, domain: Domain, block: Block, depths: Integers) -> Self:
        """Build the history of rows that are all known."""
        history = cls.empty(domain, depths)
        for rows in history.turns():
            history.note(rows, block[rows])
        return history

    @staticmethod
    def features(domain: Domain) -> list[Feature]:
        """List the features that `recalled` gives. The previous row's categories come first."""
        own: list[Feature] = [*domain.categories, *domain.numbers]
        return [or_missing(feature) for feature in (*own, *own, *[SHARE] * len(domain.numbers))]

    def turns(self) -> Iterator[Integers]:
        """Yield the first rows of all groups, then the second rows, and so on."""
        order = np.argsort(self.depths, kind="stable")
        return filter(len, np.split(order, np.bincount(self.depths).cumsum()))

    def recalled(self, rows: Integers) -> list[Part]:
        """Return, for some rows, the two rows before each and the running means."""
        last, second = (np.where(self.depths[rows] >= lag, rows - lag, -1) for lag in (1, 2))
        features: list[Feature] = [*self.domain.categories, *self.domain.numbers]
        own = list(zip(features, [*self.block.codes, *self.block.numbers], strict=True))
        lagged = [
            taken(feature, part, before) for before in (last, second) for feature, part in own
        ]
        return lagged + [ndtr(taken(SHARE, means, last)) for means in self.means]

    def note(self, rows: Integers, block: Block) -> None:
        """Record some rows, all of whose earlier siblings are already recorded."""
        self.block.numbers[:, rows], self.block.codes[:, rows] = block.numbers, block.codes
        depths = self.depths[rows]
        for marginal, values, means in zip(
            self.domain.numbers, block.numbers, self.means, strict=True
        ):
            scores = ndtri(np.mean(marginal.interval(values), axis=0).clip(1e-4, 1 - 1e-4))
            before = np.where(depths > 0, means[rows - 1], np.nan)
            moved = before + (scores - before) / np.minimum(depths + 1, MEMORY)
            means[rows] = np.where(
                np.isnan(values), before, np.where(np.isnan(before), scores, moved)
            )
