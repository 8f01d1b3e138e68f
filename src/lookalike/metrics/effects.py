"""The clear associations of a real table, and the size that each has in another table."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from lookalike.arrays import Floats, Integers
from lookalike.columns import to_numbers
from lookalike.metrics.encoding import Frame, is_number, top_categories

# These are judgements.
FALSE_DISCOVERY_RATE = 0.05
MIN_STANDARD_ERRORS = 2.5
MAX_LEVELS = 5  # of a category
MIN_ROWS_OF_LEVEL = 10


class Effects(NamedTuple):
    """Signed correlations, with one entry for each clear association of the real table."""

    columns: list[tuple[str, str]]
    real: Floats
    others: list[Floats]
    spread: Floats  # the standard error in a table of n independent rows, times sqrt(n)


def clear_effects(real: Frame, *others: Frame, design_effect: float = 1) -> Effects:
    """Find the associations that stand out from chance, and measure them in other tables too.

    A number counts by its ranks, and a category by an indicator for each of its frequent levels.
    A correlation is clear if it is 2.5 standard errors from zero, and the Benjamini-Hochberg
    procedure selects it among all pairs. `design_effect` multiplies each variance.

    >>> import polars as pl
    >>> real = pl.DataFrame({"x": range(50), "y": range(50)})
    >>> found = clear_effects(real, real.with_columns(y=-pl.col("y")))
    >>> found.columns, found.real.round(2).tolist(), found.others[0].round(2).tolist()
    ([('x', 'y')], [1.0], [-1.0])
    """
    features, owners = standardised_features(real, real)
    first, second = np.nonzero(owners[:, None] < owners)

    def mean_products(rows: Floats) -> Floats:
        return (rows @ rows.T)[first, second] / rows.shape[1]

    sizes = mean_products(features)
    # The variance of the products is large where a few rows carry an association. It is never
    # taken to be less than under independence.
    spread = np.sqrt(np.maximum(mean_products(features**2) - sizes**2, 1))
    scores = np.abs(sizes) / spread * np.sqrt(real.height / design_effect)
    ranked = np.sort(scores)[::-1]
    allowed = FALSE_DISCOVERY_RATE * np.arange(1, len(ranked) + 1) / max(len(ranked), 1)
    least = ranked[2 * ndtr(-ranked) <= allowed].min(initial=np.inf)
    is_clear = scores >= max(least, MIN_STANDARD_ERRORS)
    names, pairs = real.columns, zip(owners[first[is_clear]], owners[second[is_clear]], strict=True)
    return Effects(
        [(names[a], names[b]) for a, b in pairs],
        sizes[is_clear],
        [mean_products(standardised_features(real, table)[0])[is_clear] for table in others],
        spread[is_clear],
    )


def standardised_features(
    real: Frame, table: Frame, least: int = MIN_ROWS_OF_LEVEL
) -> tuple[Floats, Integers]:
    """Return standardised features as (feature, row), and the number of each one's column.

    The real table decides the levels, which need at `least` so many rows. A missing value takes
    its feature's mean.
    """
    features, owners = [], []
    for number, column in enumerate(real):
        own = table[column.name]
        if is_number(column):
            parts = [own.rank()]
        else:
            levels = top_categories(column, MAX_LEVELS, least)
            is_binary = column.drop_nulls().n_unique() == 2
            parts = [own == level for level in levels[int(is_binary) :]]
        for part in parts:
            values = to_numbers(part.cast(float))
            values = np.nan_to_num(values - (np.nanmean(values) if part.count() else 0))
            features.append(values / (values.std() or 1))
            owners.append(number)
    return np.reshape(features, (len(owners), table.height)), np.array(owners, dtype=np.int64)
