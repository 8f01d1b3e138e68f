"""Mondrian: k-anonymity, l-diversity and t-closeness by cutting the table at medians."""

from collections.abc import Callable
from typing import Literal

import numpy as np
import polars as pl
from pydantic import Field

from lookalike.arrays import Floats, Integers
from lookalike.errors import LookalikeError
from lookalike.masking.base import Masker, MaskingInput
from lookalike.summaries import MIN_PEOPLE

GroupTest = Callable[[Integers], bool]


class Mondrian(Masker):
    """Halves the rows on their widest quasi-identifier while both halves meet k, l and t.

    After LeFevre et al. (2006). The rows of a final group then share their quasi-identifiers.

    >>> import lookalike as ll
    >>> ll.Mondrian(k=10, l=2)  # for ll.mask(table, method, sensitive="diagnosis")
    Mondrian(name='mondrian', k=10, l=2, t=1, publish='means')
    """

    dial = [{"k": k} for k in (3, 10, 30)]

    name: Literal["mondrian"] = "mondrian"
    k: int = Field(default=MIN_PEOPLE, ge=1)
    """The fewest people in a group."""
    l: int = Field(default=1, ge=1)  # noqa: E741
    """The fewest distinct sensitive values in a group."""
    t: float = Field(default=1, ge=0, le=1)
    """The greatest earth mover's distance from a group's sensitive values to the table's."""
    publish: Literal["means", "ranges"] = "means"
    """Means and most common categories keep the columns' types. Ranges and sets are text."""

    @property
    def writes_ranges(self) -> bool:
        return self.publish == "ranges"

    def apply(self, rows: MaskingInput, rng: np.random.Generator) -> list[pl.Series]:
        rows.check_enough(self.k)
        points = np.array([rows.coordinate(name) for name in rows.quasi])
        groups = partition(points, self._group_test(rows))
        return rows.ranges(groups) if self.writes_ranges else rows.typical(groups)

    def _group_test(self, rows: MaskingInput) -> GroupTest:
        """Return a test of whether some rows meet k, l and t, and so may form a group."""
        people = rows.people

        def is_large(group: Integers) -> bool:
            return len(group if people is None else np.unique(people[group])) >= self.k

        if self.l == 1 and self.t == 1:
            return is_large
        if rows.sensitive is None:
            raise LookalikeError("l and t protect a sensitive column. Name it with --sensitive.")
        codes, ordered = rows.codes(rows.sensitive), rows.is_ordered(rows.sensitive)
        shares = np.bincount(codes) / len(codes)
        if self.l > len(shares):
            raise LookalikeError(
                f"l is {self.l:,}, but {rows.sensitive!r} has only {len(shares):,} values. Lower "
                "it."
            )

        def is_close(group: Integers) -> bool:
            own = np.bincount(codes[group], minlength=len(shares)) / len(group)
            return earth_movers(own, shares, ordered=ordered) <= self.t

        return lambda group: (
            is_large(group)
            and len(np.unique(codes[group])) >= self.l
            and (self.t == 1 or is_close(group))
        )


def earth_movers(p: Floats, q: Floats, *, ordered: bool) -> float:
    """Half the sum of |p - q|, or over m ordered values the sum of |cumsum(p - q)| / (m - 1)."""
    if ordered:
        return float(np.abs(np.cumsum(p - q)).sum() / max(len(p) - 1, 1))
    return float(np.abs(p - q).sum() / 2)


def partition(points: Floats, is_allowed: GroupTest) -> Integers:
    """Each row's group. Points are (coordinate, row), and equal ones stay together."""
    spans = np.ptp(points, axis=1, keepdims=True)
    points = points / np.where(spans > 0, spans, 1)
    groups, waiting = np.zeros(points.shape[1], dtype=np.int64), [np.arange(points.shape[1])]
    while waiting:
        rows = waiting.pop()
        if halves := _halves(points[:, rows], rows, is_allowed):
            waiting += halves
        else:
            groups[rows] = rows[0]
    return groups


def _halves(points: Floats, rows: Integers, is_allowed: GroupTest) -> list[Integers]:
    middle, widths = len(rows) // 2, np.ptp(points, axis=1)
    for coordinate in np.argsort(-widths, kind="stable")[: np.count_nonzero(widths)]:
        values = points[coordinate]
        median = np.partition(values, middle)[middle]
        lower = min(values < median, values <= median, key=lambda side: abs(side.sum() - middle))
        halves = [rows[lower], rows[~lower]]
        if all(len(half) and is_allowed(half) for half in halves):
            return halves
    return []
