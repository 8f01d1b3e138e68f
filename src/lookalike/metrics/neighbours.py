"""Searching for the nearest rows."""

from typing import NamedTuple

import numpy as np

from lookalike.arrays import Floats, Integers
from lookalike.columns import to_numbers
from lookalike.metrics.encoding import Frame, Space, UndefinedError, in_units, is_number, row_keys

QUERIED_ROWS, SEARCHED_ROWS = 128, 25_000  # at a time
FEW_DIMENSIONS = 6


class Nearest(NamedTuple):
    """Distances and row indices, each (query, k), in order of distance."""

    distances: Floats
    rows: Integers


def nearest(space: Space, queries: Frame, table: Frame, k: int = 1) -> Nearest:
    """The k nearest rows of a table by Euclidean distance, which is exactly 0 for a copy."""
    if table.height < k:
        raise UndefinedError(f"The metric needs at least {k} rows.")
    points, distances, rows = space(queries), [], []
    for start in range(0, table.height, SEARCHED_ROWS):
        searched = space(table.slice(start, SEARCHED_ROWS))
        for found in _candidates(points, searched, k).T:
            distances.append(np.linalg.norm(points - searched[found], axis=1).round(10))
            rows.append(start + found)
    order = np.argsort(distances, axis=0, kind="stable")[:k]
    return Nearest(*(np.take_along_axis(np.array(a), order, 0).T for a in (distances, rows)))


def _candidates(points: Floats, searched: Floats, k: int) -> Integers:
    """Return candidate rows for each point, which include its k nearest."""
    from sklearn.neighbors import NearestNeighbors

    if points.shape[1] <= FEW_DIMENSIONS or k > 3:
        index = NearestNeighbors(n_neighbors=min(k, len(searched))).fit(searched)
        return index.kneighbors(points, return_distance=False)
    # |p - s|^2 = |p|^2 - 2 (p.s - |s|^2 / 2). Single precision is twice as fast, and one more
    # candidate makes up for its rounding.
    lifted = np.vstack([searched.T, -(searched**2).sum(axis=1) / 2]).astype(np.float32)
    found = np.empty((len(points), min(k + 1, len(searched))), dtype=np.int64)
    for start in range(0, len(points), QUERIED_ROWS):
        chunk = points[start : start + QUERIED_ROWS]
        closeness = np.c_[chunk, np.ones(len(chunk))].astype(np.float32) @ lifted
        for own in found[start : start + QUERIED_ROWS].T:
            own[:] = closeness.argmax(axis=1)
            closeness[np.arange(len(own)), own] = -np.inf
    return found


def spacing(space: Space, rows: Frame, table: Frame, k: int = 1) -> Floats:
    """The distance from some rows of a table to their k-th nearest other row in it."""
    return nearest(space, rows, table, k + 1).distances[:, k]


def gower(queries: Frame, table: Frame, real: Frame) -> Floats:
    """Gower's distances (query, row): the mean over columns of a difference from 0 to 1.

    For a number that is min(|x - y| / the real range, 1). For a category, and where a value is
    missing, it is whether the two differ.
    """
    total = np.zeros((queries.height, table.height), dtype=np.float32)
    for a, b in zip(queries, table, strict=True):
        if is_number(a) and real[a.name].drop_nulls().n_unique() > 1:
            known = to_numbers(real[a.name].drop_nulls())
            scaled = (
                in_units(to_numbers(column) - known.min(), np.ptp(known) or 1) for column in (a, b)
            )
            x, y = (np.nan_to_num(values, nan=-1e9).astype(np.float32) for values in scaled)
            total += np.abs(x[:, None] - y).clip(max=1)
        else:
            ours, theirs = row_keys(a.to_frame(), b.to_frame())
            total += ours[:, None] != theirs
    return total / queries.width
