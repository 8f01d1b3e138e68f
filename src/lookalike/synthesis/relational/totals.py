"""A parent's column that sums its children's, as an invoice's total does its lines."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Self

import numpy as np
import polars as pl

from lookalike.arrays import Flags, Floats
from lookalike.columns import from_numbers, to_numbers
from lookalike.data.links import Link, row_numbers
from lookalike.records import Record
from lookalike.summaries.precision import decimals_of

MOST_FACTORS = 12  # columns, among which products are tried
FEWEST_PARENTS = 12  # of several children, for a sum to be believed; a judgement, not tuned
# A sum must hold for these shares of all parents, and of those that chance does not explain.
LEAST_SHARE, LEAST_TELLING_SHARE = 0.97, 0.9
SAMPLED = 10_000  # parents, from which the precision of a total is found
SIGNIFICANT_DIGITS = 7  # any further ones may be the noise of single precision


class Total(Record):
    """`target = sum of a` or `sum of a * b`. It is set once the children are drawn."""

    link: Link
    target: str
    factors: list[str]
    decimals: int | None

    @classmethod
    def find(
        cls,
        link: Link,
        child: pl.DataFrame,
        parent: pl.DataFrame,
        own: Sequence[str],
        targets: Sequence[str],
    ) -> Iterator[Self]:
        """Find for each target the sum of the child's numbers that holds for the most parents."""
        has_several = (parent[link.count_column] > 1).to_numpy()
        if not targets or has_several.sum() < FEWEST_PARENTS:
            return
        values = {name: np.nan_to_num(to_numbers(parent[name])) for name in targets}
        tolerances = {name: _tolerance(values[name]) for name in targets}
        best, most_held = dict[str, Self](), dict.fromkeys(targets, 0)
        for factors in [*([name] for name in own), *combinations(own[:MOST_FACTORS], 2)]:
            sums = _sums(link, child, factors, parent.height)
            for name, stated in values.items():
                holds = np.isclose(stated, sums, rtol=1e-6, atol=tolerances[name])
                if holds.sum() > most_held[name] and _is_believable(stated, holds, has_several):
                    most_held[name], decimals = holds.sum(), decimals_of(stated[holds][:SAMPLED])
                    best[name] = cls(
                        link=link, target=name, factors=list(factors), decimals=decimals
                    )
        yield from best.values()

    @property
    def text(self) -> str:
        """The sum as a reader would state it."""
        return (
            f"{self.link.table}.{self.target} = sum of {self.link.child}.{' * '.join(self.factors)}"
        )

    def restore(self, child: pl.DataFrame, parent: pl.DataFrame) -> pl.DataFrame:
        """Set the parents' sums. A childless parent whose sum was drawn as missing keeps that."""
        sums, drawn = _sums(self.link, child, self.factors, parent.height), parent[self.target]
        sums = sums if self.decimals is None else np.round(sums, self.decimals)
        sums = np.where(drawn.is_null().to_numpy() & (sums == 0), np.nan, sums)
        return parent.with_columns(from_numbers(sums, drawn.dtype).alias(self.target))


def _tolerance(values: Floats) -> float:
    """Return how far rounding may have moved a value: just over half of its last digit."""
    distinct = pl.Series(values[:SAMPLED]).round_sig_figs(SIGNIFICANT_DIGITS).unique().to_numpy()
    decimals = decimals_of(distinct, exceptions=int((1 - LEAST_SHARE) * len(distinct)))
    if decimals is None:  # a sum that cancels to 0 still has the noise of floats
        return 1e-9 * float(np.median(np.abs(distinct)))
    return 0.51 * 10.0**-decimals


def _is_believable(values: Floats, holds: Flags, has_several: Flags) -> bool:
    """Whether a sum holds for nearly all parents, and also where chance would not make it hold.

    Parents with a single child tell nothing, and nor do those with the commonest total, such as 0.
    """
    if holds.mean() < LEAST_SHARE:
        return False
    _, counts = np.unique(values[holds & has_several], return_counts=True)
    if len(counts) < FEWEST_PARENTS / 2:
        return False
    telling = has_several.sum() - counts.max()
    return bool(counts.sum() - counts.max() >= LEAST_TELLING_SHARE * telling)


def _sums(link: Link, child: pl.DataFrame, factors: Sequence[str], parents: int) -> Floats:
    products = np.nan_to_num(np.prod([to_numbers(child[name]) for name in factors], axis=0))
    return np.bincount(row_numbers(child, link) + 1, products, minlength=parents + 1)[1:].astype(
        float
    )
