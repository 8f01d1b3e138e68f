"""Columns as arrays, on scales that are set by a reference table alone."""

import numpy as np
import polars as pl

from lookalike.columns import to_numbers
from lookalike.columns.category import positions_in
from lookalike.summaries import Floats, Integers

TOP_LEVELS = 50  # less frequent levels count as one


def is_number(column: pl.Series) -> bool:
    """Whether a column has an order and distances."""
    return column.dtype.is_numeric() or column.dtype.is_temporal()


def cells(column: pl.Series, reference: pl.Series) -> Integers:
    """Small codes: a decile of the reference for a number, a level otherwise, and 0 if missing."""
    if is_number(column):
        known, values = to_numbers(reference.drop_nulls()), to_numbers(column)
        deciles = np.quantile(known, np.arange(1, 10) / 10, method="lower") if len(known) else known
        return np.where(np.isnan(values), 0, 1 + np.searchsorted(np.unique(deciles), values))
    counts = reference.drop_nulls().alias("level").value_counts()
    levels = counts.sort("count", "level", descending=True)["level"].head(TOP_LEVELS)
    return np.where(column.is_null().to_numpy(), 0, 2 + positions_in(levels, column))


def ranks(column: pl.Series, reference: pl.Series) -> Floats:
    """Mid-ranks from 0 to 1 in the reference, and -0.5 where missing."""
    known, values = np.sort(to_numbers(reference.drop_nulls())), to_numbers(column)
    twice = np.searchsorted(known, values, "left") + np.searchsorted(known, values, "right")
    return np.where(np.isnan(values), -0.5, twice / max(2 * len(known), 1))
