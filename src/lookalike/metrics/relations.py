"""The ties between rows: of a child to its parent, and of a step to the one before."""

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from lookalike.metrics.dependence import associations
from lookalike.metrics.encoding import Frame, UndefinedError, is_number, on_tables, row_keys
from lookalike.metrics.marginals import kolmogorov
from lookalike.summaries import Floats

FEWEST_PAIRS = 30


def size_gap(real: ArrayLike, synthetic: ArrayLike) -> float:
    """The Kolmogorov distance between two sets of sizes: of sequences, or of parents' families."""
    return kolmogorov(
        *(Frame({"size": np.asarray(sizes, dtype=float)}) for sizes in (real, synthetic))
    )


@on_tables
def lag_correlations(table: Frame, key: str | None = None) -> dict[str, float]:
    """How each column goes with itself one row earlier, among rows that agree in the key.

    The rows must be in their order. A number has Spearman's correlation, and a category Cohen's
    kappa, (p - e) / (1 - e), where p is the share of repeats and e what chance gives. Columns that
    do not vary, or have too few pairs, are left out.
    """
    order, follows = np.arange(table.height), np.ones(table.height - 1, dtype=bool)
    if key:
        (keys,) = row_keys(table[key].to_frame())
        order = np.argsort(keys, kind="stable")
        follows = (np.diff(keys[order]) == 0) & table[key].gather(
            order[1:]
        ).is_not_null().to_numpy()
    found = {}
    for column in (column for column in table if column.name != key):
        pair = Frame(
            {"a": column.gather(order[:-1][follows]), "b": column.gather(order[1:][follows])}
        ).drop_nulls()
        if pair.height >= FEWEST_PAIRS and min(c.n_unique() for c in pair) > 1:
            found[column.name] = _spearman(pair) if is_number(column) else _kappa(pair)
    return found


def _spearman(pair: Frame) -> float:
    pair = pair.select(pl.all().to_physical())
    return float(pair.select(pl.corr("a", "b", method="spearman")).item())


def _kappa(pair: Frame) -> float:
    first, second = row_keys(*(column.alias("level").to_frame() for column in pair))
    size = max(first.max(), second.max()) + 1
    chance = (
        np.bincount(first, minlength=size) @ np.bincount(second, minlength=size) / len(first) ** 2
    )
    return float(((first == second).mean() - chance) / (1 - chance))


def cross_associations(parents: Frame, children: Frame) -> Floats:
    """The association (parent's column, child's column), given each child beside its parent.

    Numbers count by their ranks. See `associations` for the measure of each sort of pair.
    """
    if not (parents.width and children.width and children.height):
        raise UndefinedError("It takes a column that is learned in both tables.")
    columns = (c.rank() if is_number(c) else c for c in (*parents, *children))
    both = pl.DataFrame([column.alias(str(place)) for place, column in enumerate(columns)])
    return associations(both)[: parents.width, parents.width :]
