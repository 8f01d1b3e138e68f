"""The rows of one parent, and what each is told of those before it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri

from lookalike.columns import Feature, Part
from lookalike.models import Block, Domain
from lookalike.summaries import Floats, Integers, Marginal, Shares

RUN = 256  # a longer family is drawn as several runs at once, each of which starts afresh
MEMORY = 24  # rows, over which the running mean fades
GAP_SHARE = 0.1
SHARE = Marginal(knots=[0, 1], levels=[0, 1])


@dataclass(frozen=True)
class Family:
    """Rows that stand together by parent, in their order."""

    sizes: Integers

    @classmethod
    def of(cls, parents: Integers) -> Self:
        """From each row's parent. A row without one, below zero, is a family by itself."""
        is_first = (np.diff(parents, prepend=-1) != 0) | (parents < 0)
        return cls(np.diff(np.flatnonzero(is_first), append=len(parents)))

    @cached_property
    def firsts(self) -> Integers:
        """For each row, the first of its family."""
        return np.repeat(self.sizes.cumsum() - self.sizes, self.sizes)

    @cached_property
    def positions(self) -> Integers:
        """How many rows of its family come before each."""
        return np.arange(len(self.firsts)) - self.firsts

    @cached_property
    def left(self) -> Integers:
        """How many come after it."""
        return np.repeat(self.sizes, self.sizes) - self.positions - 1

    def running_sum(self, values: Floats) -> Floats:
        """Within each family."""
        total = np.cumsum(values, dtype=np.longdouble)
        return (total - total[self.firsts] + values[self.firsts]).astype(float)


def or_missing(feature: Feature) -> Feature:
    """The feature of a part that may also be absent."""
    if isinstance(feature, Shares):
        return Shares(shares=[*(share * (1 - GAP_SHARE) for share in feature.shares), GAP_SHARE])
    return feature.model_copy(update={"missing": max(feature.missing, GAP_SHARE)})


def taken(feature: Feature, part: Part, rows: Integers) -> Part:
    """A part at some rows, and absent where a row's number is below zero."""
    absent = len(feature.shares) if isinstance(feature, Shares) else np.nan
    return np.where(rows < 0, absent, part[rows.clip(0)] if len(part) else absent)


def block_of(features: Sequence[Feature], parts: Sequence[Part], rows: int) -> Block:
    """Parts of both sorts in any order."""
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
        """With room for rows that are still to be noted."""
        numbers = np.zeros((len(domain.numbers), len(depths)))
        codes = np.zeros((len(domain.categories), len(depths)), dtype=np.int64)
        return cls(domain, Block(numbers, codes), depths, numbers.copy())

    @classmethod
    def of(cls, domain: Domain, block: Block, depths: Integers) -> Self:
        """Of rows that are known."""
        history = cls.empty(domain, depths)
        for rows in history.turns():
            history.note(rows, block[rows])
        return history

    @staticmethod
    def features(domain: Domain) -> list[Feature]:
        """Those of `recalled`. The categories of the row before come first, as their echoes."""
        own: list[Feature] = [*domain.categories, *domain.numbers]
        return [or_missing(feature) for feature in (*own, *own, *[SHARE] * len(domain.numbers))]

    def turns(self) -> Iterator[Integers]:
        """The first rows of all families, then the second ones, and so on."""
        order = np.argsort(self.depths, kind="stable")
        return filter(len, np.split(order, np.bincount(self.depths).cumsum()))

    def recalled(self, rows: Integers) -> list[Part]:
        """What these rows see of those before them."""
        last, second = (np.where(self.depths[rows] >= lag, rows - lag, -1) for lag in (1, 2))
        features: list[Feature] = [*self.domain.categories, *self.domain.numbers]
        own = list(zip(features, [*self.block.codes, *self.block.numbers], strict=True))
        lagged = [
            taken(feature, part, before) for before in (last, second) for feature, part in own
        ]
        return lagged + [ndtr(taken(SHARE, means, last)) for means in self.means]

    def note(self, rows: Integers, block: Block) -> None:
        """Take in some rows, all of whose forerunners are noted."""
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
