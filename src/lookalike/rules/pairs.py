"""How often pairs of rows differ, within the groups of a key and by chance."""

import numpy as np

from lookalike.arrays import Floats


def disagreements(key: np.ndarray, others: np.ndarray) -> tuple[int, Floats]:
    """Count pairs of rows that share a key, and for each column of `others` those that differ.

    The pairs are adjacent rows after sorting by the key.
    """
    order = np.argsort(key, kind="stable")
    alike = np.flatnonzero(np.diff(key[order]) == 0)
    return len(alike), (others[order[alike]] != others[order[alike + 1]]).sum(axis=0)


def chance_of_differing(codes: np.ndarray) -> Floats:
    """For each column, the probability that two random rows differ: 1 - sum(share²)."""
    return np.array([1 - ((np.bincount(column) / len(column)) ** 2).sum() for column in codes.T])
