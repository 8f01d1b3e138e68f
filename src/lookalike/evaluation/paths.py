"""Paths of foreign keys, and the associations between the tables at their two ends."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from lookalike.arrays import Floats
from lookalike.data import Dataset
from lookalike.data.links import Link
from lookalike.evaluation.results import Score
from lookalike.evaluation.split import Split
from lookalike.metrics import UndefinedError
from lookalike.metrics.effects import standardised_features
from lookalike.metrics.encoding import Frame, subsample

# These bound the cost for each table, however many tables there are.
MOST_KEYS, MOST_LONG_PATHS = 3, 16
JOINED_ROWS = 5_000
Path = tuple[Link, ...]


def paths_from(real: Dataset, name: str) -> list[Path]:
    """List the ways from a table's rows to their ancestors, the shortest first."""
    paths: list[Path] = [(link,) for link in real.tables[name].links]
    most = len(paths) + MOST_LONG_PATHS
    for path in paths:  # it grows meanwhile
        if len(path) < MOST_KEYS and len(paths) < most:
            passed = {link.child for link in path}  # to which no path returns
            paths += [
                (*path, k) for k in real.tables[path[-1].table].links if k.table not in passed
            ]
    return paths[:most]


def path_text(path: Path) -> str:
    """Write a path as `payment(rental_id) -> rental(film_id) -> film`."""
    steps = (f"{link.child}({', '.join(link.columns)})" for link in path)
    return " -> ".join([*steps, path[-1].table])


def independent_rows(rows: Split, path: Path, chosen: pl.Series) -> int:
    """Count the distinct rows behind some children, in the learned table that has the fewest.

    A table that is kept as it is has the same rows in every sample, and so adds no chance.
    """
    counts = [
        len(np.unique(rows.ancestors(path[: step + 1])[chosen]))
        for step, link in enumerate(path)
        if rows.real.tables[link.table].role == "learned"
    ]
    return min([len(chosen), *counts])


def joined_children(rows: Split, path: Path, most: int) -> pl.Series:
    """Choose up to `most` counted rows that have an ancestor at the end of a path."""
    joined = np.flatnonzero((rows.ancestors(path) >= 0) & rows.counted[path[0].child])
    return subsample(Frame({"row": joined}), most)["row"]


def path_trend(path: Path, train: Split, synthetic: Split) -> Score:
    """Find the correlation of a child's column with an ancestor's that is furthest off."""
    child, ancestor = path[0].child, path[-1].table

    def correlations(rows: Split) -> tuple[Floats, Floats, Sequence[Sequence[str]]]:
        chosen = joined_children(rows, path, JOINED_ROWS)
        if chosen.is_empty():
            raise UndefinedError("No row joins.")
        features, names = [], []
        for name, at in ((ancestor, rows.ancestors(path)[chosen]), (child, chosen)):
            own, owners = standardised_features(
                subsample(train.learned(name), JOINED_ROWS), rows.learned(name)[at], least=1
            )
            features.append(own)
            names.append([rows.learned(name).columns[owner] for owner in owners])
        # A correlation that a few rows carry varies more than one of independent columns does.
        sizes, squares = ((features[0] ** p @ (features[1] ** p).T) / len(chosen) for p in (1, 2))
        variances = np.maximum(squares - sizes**2, 1) / independent_rows(rows, path, chosen)
        return sizes, variances, names

    if train.learned(child).is_empty() or train.learned(ancestor).is_empty():
        raise UndefinedError("The metric needs a learned column in each table.")
    (ours, variances, names), (theirs, others, _) = correlations(train), correlations(synthetic)
    return worst_trend(np.abs(ours - theirs), variances + others, *names)


def worst_trend(
    errors: Floats, variances: Floats | float, of_parent: Sequence[str], of_child: Sequence[str]
) -> Score:
    """Score the error, by (parent's column, child's column), that is furthest beyond chance."""
    units = np.broadcast_to(np.sqrt(variances), errors.shape)
    excess = errors - units * np.sqrt(np.log(errors.size + 1))
    worst = first, second = divmod(int(excess.argmax()), errors.shape[1])
    subject = f"{of_parent[first]!r} and {of_child[second]!r}"
    return Score(errors[worst], excess=excess[worst], noise=units[worst] / 3, subject=subject)
