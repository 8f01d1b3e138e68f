"""A parent's column that sums its children's, as an invoice's total does its lines."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Self

import numpy as np
import polars as pl

from lookalike.arrays import Floats
from lookalike.columns import from_numbers, to_numbers
from lookalike.data.links import Link, row_numbers
from lookalike.records import Record
from lookalike.summaries.precision import decimals_of

MOST_FACTORS = 12  # columns, among which products are tried
FEWEST_PARENTS = 12  # of several children, for a sum to be believed; a judgement, not tuned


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
        """Find the sums of the child's numbers that hold, up to rounding, for every parent."""
        has_several = (parent[link.count_column] > 1).to_numpy()
        open_ = {name: to_numbers(parent[name]) for name in targets}
        for factors in (
            [*([name] for name in own), *combinations(own[:MOST_FACTORS], 2)] if open_ else []
        ):
            sums = _sums(link, child, factors, parent.height)
            if (
                len(np.unique(sums[has_several])) < FEWEST_PARENTS / 2
                or has_several.sum() < FEWEST_PARENTS
            ):
                continue
            for name, values in list(open_.items()):
                if np.allclose(np.nan_to_num(values), sums, rtol=1e-6, atol=0.0051):
                    decimals = decimals_of(open_.pop(name)[~np.isnan(values)][:10_000])
                    yield cls(link=link, target=name, factors=list(factors), decimals=decimals)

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


def _sums(link: Link, child: pl.DataFrame, factors: Sequence[str], parents: int) -> Floats:
    products = np.nan_to_num(np.prod([to_numbers(child[name]) for name in factors], axis=0))
    return np.bincount(row_numbers(child, link) + 1, products, minlength=parents + 1)[1:].astype(
        float
    )
