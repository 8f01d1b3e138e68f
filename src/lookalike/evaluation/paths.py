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
            paths += [(*path, k) for k in real.tables[path[-1].table].links if k not in path]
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

    def correlations(rows: Split) -> tuple[Floats, int, Sequence[Sequence[str]]]:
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
        products = features[0] @ features[1].T / len(chosen)
        return products, independent_rows(rows, path, chosen), names

    if train.learned(child).is_empty() or train.learned(ancestor).is_empty():
        raise UndefinedError("The metric needs a learned column in each table.")
    (ours, count, names), (theirs, other_count, _) = correlations(train), correlations(synthetic)
    return worst_trend(np.abs(ours - theirs), (count, other_count), *names)


def worst_trend(
    errors: Floats, counts: Sequence[int], of_parent: Sequence[str], of_child: Sequence[str]
) -> Score:
    """Score the largest of the errors (parent's column, child's column), less what chance gives."""
    unit = np.sqrt(sum(1 / count for count in counts))
    first, second = divmod(int(errors.argmax()), errors.shape[1])
    excess = errors.max() - unit * np.sqrt(np.log(errors.size + 1))
    subject = f"{of_parent[first]!r} and {of_child[second]!r}"
    return Score(errors.max(), excess=excess, noise=unit / 3, subject=subject)
