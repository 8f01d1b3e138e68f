"""How alike two tables are."""

import numpy as np
import polars as pl

from lookalike.columns import to_numbers
from lookalike.metrics.encoding import cells, is_number
from lookalike.summaries import Floats, Integers

MAX_PAIRS = 2_000


def kolmogorov(a: Floats, b: Floats) -> float:
    """The greatest gap between two empirical distribution functions: max |F_a(x) - F_b(x)|.

    A missing value counts as lower than all others, so a change in their share shows.
    """
    a, b = (np.sort(np.nan_to_num(values, nan=-np.inf, neginf=-np.inf)) for values in (a, b))
    pooled = np.concatenate([a, b])
    below_a, below_b = (np.searchsorted(values, pooled, "right") / len(values) for values in (a, b))
    return float(np.abs(below_a - below_b).max())


def total_variation(a: Integers, b: Integers) -> float:
    """Half the summed differences between the shares of two samples of codes."""
    size = max(a.max(), b.max()) + 1
    shares_a, shares_b = (np.bincount(codes, minlength=size) / len(codes) for codes in (a, b))
    return float(np.abs(shares_a - shares_b).sum() / 2)


def column_shapes(real: pl.DataFrame, other: pl.DataFrame) -> float:
    """The mean over columns of `kolmogorov` for numbers and `total_variation` for the rest."""
    distances = [
        kolmogorov(to_numbers(column), to_numbers(other[column.name]))
        if is_number(column)
        else total_variation(cells(column, column), cells(other[column.name], column))
        for column in real
    ]
    return float(np.mean(distances))


def pair_trends(real: pl.DataFrame, other: pl.DataFrame) -> float:
    """The mean `total_variation` of pairs of columns, with numbers cut at the real deciles.

    Of more than 2,000 pairs, that many are taken evenly. One column alone gives NaN.
    """
    ours, theirs = ([cells(table[c.name], c) for c in real] for table in (real, other))
    size = max(codes.max() for codes in (*ours, *theirs)) + 1
    pairs = np.column_stack(np.triu_indices(real.width, 1))
    distances = [
        total_variation(ours[i] * size + ours[j], theirs[i] * size + theirs[j])
        for i, j in pairs[:: len(pairs) // MAX_PAIRS + 1]
    ]
    return float(np.mean(distances)) if distances else np.nan
