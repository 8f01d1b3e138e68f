"""Coarse codes of a column, by which its association with another is measured."""

import polars as pl

from lookalike.arrays import Integers
from lookalike.models.information import COARSE_LEVELS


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
