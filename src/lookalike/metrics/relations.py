"""Dependence between rows: of a child on its parent, and of a step on the step before."""

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from lookalike.arrays import Floats
from lookalike.metrics.dependence import associations
from lookalike.metrics.encoding import Frame, UndefinedError, is_number, on_tables, row_keys
from lookalike.metrics.marginals import kolmogorov

FEWEST_PAIRS = 30


def size_gap(real: ArrayLike, synthetic: ArrayLike) -> float:
    """The Kolmogorov distance between two samples of sizes: sequence lengths or child counts.

    >>> size_gap([1, 2, 3, 4], [2, 3, 4, 5])
    0.25
    """
    tables = (Frame({"size": np.asarray(sizes, dtype=float)}) for sizes in (real, synthetic))
    return kolmogorov(*tables)


@on_tables
def lag_correlations(table: Frame, key: str | None = None) -> dict[str, float]:
    """Return each column's lag-1 autocorrelation, within the sequences that `key` defines.

    The rows must be in order. A number has Spearman's correlation. A categorical column has Cohen's
    kappa, (p - e) / (1 - e), where p is the share of repeats and e its expectation by chance.
    Columns that do not vary, or have under 30 pairs, are left out.

    >>> import polars as pl
    >>> lag_correlations(pl.DataFrame({"x": ["a", "b"] * 20 + ["a"]}))
    {'x': -1.0}
    """
    order, follows = np.arange(table.height), np.ones(table.height - 1, dtype=bool)
    if key:
        (keys,) = row_keys(table[key].to_frame())
        order = np.argsort(keys, kind="stable")
        has_key = table[key].gather(order[1:]).is_not_null().to_numpy()
        follows = (np.diff(keys[order]) == 0) & has_key
    found, before, after = {}, order[:-1][follows], order[1:][follows]
    for column in (column for column in table if column.name != key):
        pair = Frame({"a": column.gather(before), "b": column.gather(after)}).drop_nulls()
        if pair.height >= FEWEST_PAIRS and min(c.n_unique() for c in pair) > 1:
            found[column.name] = _spearman(pair) if is_number(column) else _kappa(pair)
    return found


def _spearman(pair: Frame) -> float:
    pair = pair.select(pl.all().to_physical())
    return float(pair.select(pl.corr("a", "b", method="spearman")).item())


def _kappa(pair: Frame) -> float:
    first, second = row_keys(*(column.alias("level").to_frame() for column in pair))
    size = max(first.max(), second.max()) + 1
    matches = np.bincount(first, minlength=size) @ np.bincount(second, minlength=size)
    chance = matches / len(first) ** 2
    return float(((first == second).mean() - chance) / (1 - chance))


def cross_associations(parents: Frame, children: Frame) -> Floats:
    """Return the associations (parent column, child column) of two tables with aligned rows.

    Row i of `parents` is the parent of row i of `children`. Numbers count by their ranks. See
    `associations` for the measure of each kind of pair.

    >>> import polars as pl
    >>> cross_associations(pl.DataFrame({"x": [1, 2, 3]}), pl.DataFrame({"y": [1, 4, 9]})).round(2)
    array([[1.]])
    """
    if not (parents.width and children.width and children.height):
        raise UndefinedError("The metric needs a learned column in each table.")
    columns = (c.rank() if is_number(c) else c for c in (*parents, *children))
    both = pl.DataFrame([column.alias(str(place)) for place, column in enumerate(columns)])
    return associations(both)[: parents.width, parents.width :]
