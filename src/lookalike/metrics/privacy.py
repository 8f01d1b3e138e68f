"""How close rows come to real ones."""

import numpy as np
import polars as pl

from lookalike.metrics.encoding import cells, is_number, ranks
from lookalike.summaries import Floats

CHUNK_CELLS = 4_000_000


def closest_distances(rows: pl.DataFrame, real: pl.DataFrame) -> Floats:
    """The Euclidean distance from each row to the closest real row: 0 for a copy.

    A number counts by its rank among the real ones, from 0 to 1. Two different levels are as far
    apart as the two ends of a number.
    """
    both = pl.concat([rows[real.columns], real], how="vertical_relaxed")
    parts = []
    for column in both:
        if is_number(column):
            parts.append(ranks(column, real[column.name])[:, None].astype(np.float32))
        else:
            codes = cells(column, real[column.name])
            parts.append((codes[:, None] == np.unique(codes)) / np.float32(2**0.5))
    queries, points = np.split(np.hstack(parts), [rows.height])
    # |q - p|² = |q|² - 2 (q·p - |p|²/2) finds the row. Its distance is then taken exactly.
    half_norms = (points**2).sum(axis=1) / 2
    chunks = np.array_split(queries, len(queries) * len(points) // CHUNK_CELLS + 1)
    closest = np.concatenate([(chunk @ points.T - half_norms).argmax(axis=1) for chunk in chunks])
    distances: Floats = np.linalg.norm(queries - points[closest], axis=1).astype(float)
    return distances
