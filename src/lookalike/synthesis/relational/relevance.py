"""Which of a parent's columns tell most about a child's."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from lookalike.arrays import Floats, Integers
from lookalike.models.information import COARSE_LEVELS, mutual_information

SAMPLE_ROWS = 4_000


def quantile_bins(values: pl.Series, grades: int = COARSE_LEVELS - 1) -> Integers:
    """Code values by their quantile bin from 1, with 0 for a missing value.

    Only the order counts, so a real column and a synthetic one get codes that match, and nothing
    of either need be stored.
    """
    values = values.fill_nan(None) if values.dtype.is_float() else values
    if values.drop_nulls().n_unique() <= grades:
        return values.rank("dense").fill_null(0).cast(pl.Int64).to_numpy()
    return (
        ((values.rank() - 1) * grades // values.count() + 1).fill_null(0).cast(pl.Int64).to_numpy()
    )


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
