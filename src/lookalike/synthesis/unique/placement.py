"""Choosing other values of one column for the rows that repeat a combination.

Rows are given as codes: `groups` numbers the rest of the combination, and `values` the column that
may change. Codes below zero are missing values, which may repeat. The first `settled` rows are
already in the sample, and keep their values.
"""

from bisect import bisect_left

import numpy as np
import polars as pl

from lookalike.arrays import Integers
from lookalike.synthesis.relational.matching import swaps

ROUNDS = 6  # of exchanges within each set of bands
REBALANCING_ROUNDS = 20
BANDS = (16, 4)  # into which ordered values are cut, so that rows exchange like values first


def exchanged(
    groups: Integers, values: Integers, settled: int, rng: np.random.Generator, *, is_ordered: bool
) -> Integers:
    """Let repeating rows exchange values with other rows, which keeps each value's frequency."""
    for bands in BANDS if is_ordered else (1, 1):
        strata = (
            np.searchsorted(np.sort(values[settled:]), values)
            * bands
            // (len(values) - settled + 1)
        )
        strata[:settled] = -1
        values = values[swaps(groups, values, strata, rng, ROUNDS)]
    return values


def moved_to_nearest(
    groups: Integers, values: Integers, size: int, rng: np.random.Generator
) -> Integers:
    """Give each repeat the nearest of `size` values that its group lacks, or -1 if it has all."""
    values, is_whole = values.copy(), (groups >= 0) & (values >= 0)
    is_first = pl.Series(groups * size + values).is_first_distinct().to_numpy()
    repeats = np.flatnonzero(is_whole & ~is_first)
    taken = np.sort((groups * size + values)[is_whole & is_first])
    group, free = -1, list[int]()
    for row in repeats[np.argsort(groups[repeats], kind="stable")]:
        if groups[row] != group:
            group, is_free = groups[row], np.ones(size, dtype=bool)
            first, last = np.searchsorted(taken, [group * size, (group + 1) * size])
            is_free[taken[first:last] - group * size] = False
            free = np.flatnonzero(is_free).tolist()
        wanted = values[row] + rng.random() - 0.5  # which breaks ties in either direction
        at = bisect_left(free, wanted)
        if at == len(free) or (at and wanted - free[at - 1] < free[at] - wanted):
            at -= 1
        values[row] = free.pop(at) if free else -1
    return values


def rebalanced(
    groups: Integers, drawn: Integers, values: Integers, settled: int, rng: np.random.Generator
) -> Integers:
    """Shift rows to free neighbouring values, to restore the frequencies that were drawn."""
    values, size = values.copy(), max(drawn.max(), values.max()) + 1
    is_whole = (groups >= 0) & (values >= 0)
    rows = settled + np.flatnonzero(is_whole[settled:])
    wanted = np.bincount(drawn[rows], minlength=size)
    for _ in range(REBALANCING_ROUNDS):
        # So many rows should cross upwards just below each value, or downwards if it is negative.
        flows = np.append(0, np.cumsum(np.bincount(values[rows], minlength=size) - wanted))
        rows = rng.permutation(rows)
        steps = np.where(flows[values[rows]] < 0, -1, flows[values[rows] + 1] > 0)
        pairs = groups * size + values
        free = np.flatnonzero(~np.isin(pairs[rows] + steps, pairs[is_whole]))
        free = free[pl.Series((pairs[rows] + steps)[free]).is_first_distinct().to_numpy()]
        crossed = (values[rows] + (steps > 0))[free]
        order = np.argsort(crossed, kind="stable")
        free, crossed = free[order], crossed[order]
        free = free[np.arange(len(free)) - crossed.searchsorted(crossed) < abs(flows[crossed])]
        if not len(free):
            break
        values[rows[free]] += steps[free]
    return values


def in_drawn_order(
    groups: Integers, drawn: Integers, values: Integers, settled: int, rng: np.random.Generator
) -> Integers:
    """Deal each group's values to its rows in the order of the drawn ones, which moves least."""
    rows = settled + np.flatnonzero(((groups >= 0) & (values >= 0))[settled:])
    rows, dealt = rng.permutation(rows), values.copy()
    takers, givers = (rows[np.lexsort((own[rows], groups[rows]))] for own in (drawn, values))
    dealt[takers] = values[givers]
    return dealt
