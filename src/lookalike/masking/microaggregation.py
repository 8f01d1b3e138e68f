"""Microaggregation by MDAV."""

from typing import Literal

import numpy as np
import polars as pl
from pydantic import Field

from lookalike.arrays import Floats, Integers
from lookalike.masking.base import Masker, MaskingInput
from lookalike.models.neighbours import Remaining, as_points, patches


class Microaggregation(Masker):
    """Replaces values by the mean, or most common category, of groups of k to 2k - 1 neighbours.

    >>> import lookalike as ll
    >>> ll.Microaggregation(k=10)  # for ll.mask(table, method)
    Microaggregation(name='microaggregation', k=10)
    """

    dial = [{"k": k} for k in (3, 10, 30)]

    name: Literal["microaggregation"] = "microaggregation"
    k: int = Field(default=3, ge=1)
    """The fewest people in a group."""

    def apply(self, rows: MaskingInput, rng: np.random.Generator) -> list[pl.Series]:
        rows.check_enough(self.k)
        count = rows.frame.height
        numbers = [rows.coordinate(name) for name in rows.quasi if rows.is_ordered(name)]
        codes = [rows.codes(name) for name in rows.quasi if not rows.is_ordered(name)]
        points = as_points(np.reshape(numbers, (-1, count)), np.reshape(codes, (-1, count)))
        groups = np.zeros(count, dtype=np.int64)
        everyone = np.arange(count)
        # If people have several rows, a patch could hold too few people, so none are made.
        for patch in patches(points, everyone, self.k) if rows.people is None else [everyone]:
            people = None if rows.people is None else rows.people[patch]
            for group in mdav(points[patch], self.k, people):
                groups[patch[group]] = patch[group[0]]
        return rows.typical(groups)


def mdav(points: Floats, k: int, people: Integers | None = None) -> list[Integers]:
    """Maximum distance to average vector (Domingo-Ferrer and Torra 2005).

    A group forms around the row farthest from the centroid, then around the row farthest from that
    one, and so on. When too few people are left for two groups, they form the last.
    """
    remaining = Remaining(points)
    groups: list[Integers] = []
    while True:
        if len(groups) % 2 == 0:
            distances = remaining.distances(points[remaining.rows].mean(axis=0))
        distances = remaining.distances(points[remaining.rows[distances.argmax()]])
        left = remaining.rows if people is None else people[remaining.rows]
        nearest = _nearest_people(distances, left, k)
        others = np.delete(left, nearest)
        if len(others if people is None else np.unique(others)) < k:
            return [*groups, remaining.rows]
        groups.append(remaining.take(nearest))
        distances = np.delete(distances, nearest)


def _nearest_people(distances: Floats, people: Integers, k: int) -> Integers:
    """Return the smallest set of nearest rows that covers k people."""
    count = k
    while True:
        nearest = np.argpartition(distances, count - 1)[:count]
        if not (lacking := k - len(np.unique(people[nearest]))):
            return nearest
        count += lacking
