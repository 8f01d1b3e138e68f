"""Allocating parents to children, so that each parent gets its share and like goes with like.

Children and parents are numbered by stratum, and only those of one stratum may join.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from lookalike.arrays import Floats, Integers

SWAP_ROUNDS = 100
RAKING_ROUNDS = LENDING_ROUNDS = 10


def allocate_parents(
    strata: Integers,
    parent_strata: Integers,
    weights: Floats,
    rng: np.random.Generator,
    *,
    once: bool,
) -> Integers:
    """Give each child a parent of its own stratum, or -1 if there is none to be had.

    Parents get children in proportion to their weights, by systematic sampling. If each may be had
    only `once`, the heaviest are taken.
    """
    if not len(weights) or not len(strata):
        return np.full(len(strata), -1)
    parents = np.lexsort((rng.random(len(weights)) - once * weights, parent_strata))
    first, last = (
        np.searchsorted(parent_strata[parents], strata, side) for side in ("left", "right")
    )
    children = np.lexsort((rng.random(len(strata)), strata))
    start, end = (np.searchsorted(strata[children], strata, side) for side in ("left", "right"))
    ranks = np.argsort(children) - start
    at = first + ranks
    if not once:
        below = np.cumsum(np.append(0, weights[parents] + 1e-4))
        shares = (ranks + rng.random(len(strata))[start]) / (end - start)
        at = (
            np.searchsorted(below, below[first] + shares * (below[last] - below[first]), "right")
            - 1
        )
        at = at.clip(first, np.maximum(last - 1, first))
    return np.where(
        (at < last) & (strata >= 0), np.append(parents, -1)[at.clip(max=len(parents))], -1
    )


def matched(
    parents: Integers,
    strata: Integers,
    wanted: Sequence[Integers],
    offered: Sequence[Integers],
    rng: np.random.Generator,
) -> Integers:
    """Exchange parents within strata, so that their traits follow those that the children want.

    Children and parents are each sorted by the first trait and paired off. Children that want the
    same then form smaller strata, for the next trait.
    """
    parents, rows = parents.copy(), rng.permutation(np.flatnonzero(parents >= 0))
    for grade, trait in zip(wanted, offered, strict=True):
        size = max(grade.max(initial=0), trait.max(initial=0)) + 1
        keys = strata * size + grade
        takers = rows[np.argsort(keys[rows], kind="stable")]
        givers = rows[np.argsort(strata[rows] * size + trait[parents[rows]], kind="stable")]
        parents[takers], strata = parents[givers], np.unique(keys, return_inverse=True)[1]
        rows = rng.permutation(rows)
    return parents


def unlike(
    parents: Integers, others: Integers, strata: Integers, rng: np.random.Generator
) -> Integers:
    """Where a child has one row as both its parents, copy the parent of a child in its stratum."""
    parents, (order, first, last) = parents.copy(), _by_stratum(strata)
    for _ in range(LENDING_ROUNDS):
        rows = np.flatnonzero((parents == others) & (parents >= 0))
        lent = parents[order[rng.integers(first[rows], last[rows])]]
        parents[rows] = np.where(lent >= 0, lent, parents[rows])
    return parents


def _by_stratum(strata: Integers) -> tuple[Integers, Integers, Integers]:
    """Sort the rows by stratum, and say where each row's stratum starts and ends in that order."""
    order = np.argsort(strata)
    first, last = (np.searchsorted(strata[order], strata, side) for side in ("left", "right"))
    return order, first, last


def raked(weights: Floats, wanted: Sequence[Integers], offered: Sequence[Integers]) -> Floats:
    """Rake the parents' weights until each trait is supplied as often as it is wanted."""
    weights = weights + 1e-3
    for _ in range(RAKING_ROUNDS):
        for grade, trait in zip(wanted, offered, strict=True):
            demand = np.bincount(grade, minlength=trait.max(initial=0) + 1) + 1e-3
            weights = weights * demand[trait] / np.bincount(trait, weights)[trait]
    return weights


def swaps(
    fixed: Integers,
    moving: Integers,
    strata: Integers,
    rng: np.random.Generator,
    rounds: int = SWAP_ROUNDS,
) -> Integers:
    """Find an order for `moving`, within strata, in which few pairs of it and `fixed` repeat.

    A repeated pair swaps with a random other row if neither then repeats, so that every value is
    still used as often as before. Codes below zero are missing values, which may repeat.
    """
    order, size = np.arange(len(fixed)), moving.max(initial=0) + 1
    is_whole = (fixed >= 0) & (moving >= 0)
    by_stratum, first, last = _by_stratum(strata)
    for _ in range(int(np.clip(2e7 / max(len(fixed), 1), 10, rounds))):
        values = moving[order]
        pairs = np.where(is_whole, fixed * size + values, -1)
        if not len(
            rows := np.flatnonzero(~pl.Series(pairs).is_first_distinct().to_numpy() & is_whole)
        ):
            break
        rows = np.repeat(rows, int(np.clip(len(fixed) // len(rows), 1, 8)))
        others = by_stratum[rng.integers(first[rows], last[rows])]
        new = np.array([fixed[rows] * size + values[others], fixed[others] * size + values[rows]])
        is_free = ~np.isin(new, pairs).any(axis=0) & is_whole[others]
        both = np.column_stack([rows[is_free], others[is_free]])
        is_untouched = pl.Series(both.ravel()).is_first_distinct().to_numpy().reshape(both.shape)
        rows, others = both[is_untouched.all(axis=1)].T
        order[rows], order[others] = order[others], order[rows]
    return order
