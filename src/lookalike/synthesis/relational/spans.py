"""Parents that serve one child at a time, as a copy of a film or a hotel room does."""

import heapq
from collections.abc import Sequence
from itertools import permutations

import numpy as np
import polars as pl

from lookalike.arrays import Floats, Integers
from lookalike.columns import to_numbers
from lookalike.rules.evidence import TYPO_SHARE

# These are judgements.
MOST_TIMES = 5  # columns among which a start and an end are sought
MIN_CHANCE_OVERLAPS = 30


def exclusive_span(times: Sequence[pl.Series], parents: Integers) -> tuple[str, str] | None:
    """Find a start and an end whose spans overlap under one parent far less than by chance."""
    rng, has_parent = np.random.default_rng(0), parents >= 0
    for first, last in permutations(times[:MOST_TIMES], 2):
        if (
            first.dtype != last.dtype
            or first.has_nulls()
            or (last < first).sum() > TYPO_SHARE * len(last)
        ):
            continue
        starts, ends = to_numbers(first)[has_parent], to_numbers(last)[has_parent]
        real, by_chance = (
            overlaps(starts, ends, own)
            for own in (parents[has_parent], rng.permutation(parents[has_parent]))
        )
        if by_chance >= MIN_CHANCE_OVERLAPS and real <= TYPO_SHARE * by_chance:
            return first.name, last.name
    return None


def overlaps(starts: Floats, ends: Floats, parents: Integers) -> int:
    """Count the spans that start before the previous span of their parent has ended."""
    order = np.lexsort((starts, parents))
    is_early = starts[order[1:]] < ends[order[:-1]]
    return int((is_early & (np.diff(parents[order]) == 0)).sum())


def without_overlaps(
    starts: Floats, ends: Floats, parents: Integers, classes: Integers
) -> Integers:
    """Give each span a free parent of the same class as the one that it has.

    This is greedy interval scheduling. In the order of their starts, the spans take the free parent
    that is owed the most children. If none is free, they take the one that will be free first.
    """
    owed = np.bincount(parents[parents >= 0], minlength=len(classes)).tolist()
    free: dict[int, list[tuple[float, int]]] = {own: [] for own in classes.tolist()}
    busy: dict[int, list[tuple[float, int]]] = {own: [] for own in free}
    for parent, own in enumerate(classes.tolist()):
        heapq.heappush(free[own], (-owed[parent], parent))
    chosen, ends = parents.copy(), np.fmax(ends, starts)
    for row in np.argsort(starts, kind="stable").tolist():
        if parents[row] < 0:
            continue
        ready, waiting = free[own := classes[parents[row]]], busy[own]
        while waiting and (waiting[0][0] <= starts[row] or not ready):
            parent = heapq.heappop(waiting)[1]
            heapq.heappush(ready, (-owed[parent], parent))
        chosen[row] = parent = heapq.heappop(ready)[1]
        owed[parent] -= 1
        heapq.heappush(waiting, (ends[row], parent))
    return chosen
