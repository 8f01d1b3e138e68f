"""Which of a parent's columns tell most about a child's."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from lookalike.arrays import Floats, Integers
from lookalike.data.bins import quantile_bins
from lookalike.models.information import mutual_information

SAMPLE_ROWS = 4_000


def sampled_rows(count: int) -> Integers:
    """Choose evenly spaced rows, enough of them to estimate an association."""
    return np.arange(0, count, count // SAMPLE_ROWS + 1)


def relevance(candidates: Sequence[pl.Series], own: Sequence[pl.Series]) -> Floats:
    """Score each candidate by its greatest mutual information with an `own` column, less chance."""
    if not candidates or not own:
        return np.zeros(len(candidates))
    codes = np.array([quantile_bins(column) for column in (*candidates, *own)])
    freedom = np.array([len(np.unique(column)) - 1 for column in codes])
    information = mutual_information(codes) - np.outer(freedom, freedom) / (2 * codes.shape[1])
    return information[: len(candidates), len(candidates) :].max(axis=1)
