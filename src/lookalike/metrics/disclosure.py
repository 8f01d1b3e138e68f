"""Attacks that use partial knowledge of a person: inference, singling out and linking.

These follow Anonymeter (Giomi et al. 2023). Each is tried on training rows and on as many holdout
rows. Only the difference is a leak: the rest is what anyone can learn about the population.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
import polars as pl

from lookalike.columns import to_numbers
from lookalike.metrics.encoding import (
    Frame,
    Space,
    UndefinedError,
    is_number,
    number_names,
    on_tables,
    row_keys,
    subsample,
)
from lookalike.metrics.membership import Rate, wilson
from lookalike.metrics.neighbours import gower, nearest
from lookalike.models.neighbours import majority

ATTEMPTS = 500


class Guessed(NamedTuple):
    """The accuracy and macro F1 of an attack, as means over the guessed columns."""

    accuracy: float
    f1: float


@on_tables
def attribute_disclosure(
    targets: Frame, synthetic: Frame, k: int = 1, known: Sequence[str] | None = None
) -> Guessed:
    """Guess each categorical column by a vote of the k synthetic rows nearest in `known` columns.

    After Choi et al. (2017). By default the first five numeric columns are known. A tied vote goes
    to the nearest row.

    >>> import polars as pl
    >>> real = pl.DataFrame({"age": [20, 60], "illness": ["flu", "gout"]})
    >>> attribute_disclosure(real, real)
    Guessed(accuracy=1.0, f1=1.0)
    """
    from sklearn.metrics import f1_score

    known = known or number_names(targets)[:5]
    if not (secrets := [c.name for c in targets if not is_number(c) and c.name not in known]):
        raise UndefinedError("The table has no category to guess.")
    voters = nearest(Space(_only(synthetic, known)), targets, synthetic, k).rows
    scores = []
    for name in secrets:
        truth, votes = row_keys(targets[name].to_frame(), synthetic[name].to_frame())
        guesses = majority(votes[voters])
        scores.append([np.mean(guesses == truth), f1_score(truth, guesses, average="macro")])
    return Guessed(*np.mean(scores, axis=0).tolist())


def _only(table: Frame, names: Sequence[str]) -> Frame:
    return Frame([table[name] for name in names])


def risk(on_training: int, on_holdout: int, attempts: int) -> Rate:
    """Return (main - control) / (1 - control) of the two Wilson success rates, clipped to 0..1."""
    main, control = wilson(on_training, attempts), wilson(on_holdout, attempts)
    room = 1 - control.value
    error = np.hypot(main.error / room, control.error * (1 - main.value) / room**2)
    return Rate(float(np.clip((main.value - control.value) / room, 0, 1)), float(error))


def _tried(real: Frame, holdout: Frame, succeeds: Callable[[Frame], np.ndarray]) -> Rate:
    attempts = min(real.height, holdout.height, ATTEMPTS)
    main, control = (int(succeeds(subsample(table, attempts)).sum()) for table in (real, holdout))
    return risk(main, control, attempts)


@on_tables
def linkability(
    real: Frame, synthetic: Frame, holdout: Frame, first: Sequence[str] | None = None
) -> Rate:
    """The risk that two parts of a row have the same nearest synthetic row, which links them.

    One part is the `first` columns, by default every second column, and the other part is the rest.

    >>> import polars as pl
    >>> real = pl.DataFrame({"x": range(100), "y": range(100)})
    >>> holdout = real.with_columns(pl.col("y").reverse())
    >>> round(linkability(real, real, holdout).value, 2)
    0.98
    """
    first = first or real.columns[::2]
    if not (second := [name for name in real.columns if name not in first]):
        raise UndefinedError("The metric needs at least two columns.")

    def links(rows: Frame) -> np.ndarray:
        parts = (gower(_only(rows, p), _only(synthetic, p), real) for p in (first, second))
        return np.equal(*(distances.argmin(axis=1) for distances in parts))

    return _tried(real, holdout, links)


@on_tables
def inference(real: Frame, synthetic: Frame, holdout: Frame, secret: str) -> Rate:
    """The risk that the synthetic row nearest in all other columns reveals the `secret` column.

    A number counts as revealed if it is within 5% of the guess, and a time or category if it is
    equal.

    >>> import polars as pl
    >>> real = pl.DataFrame({"x": range(100), "illness": ["flu", "gout"] * 50})
    >>> holdout = real.with_columns(pl.col("illness").reverse())
    >>> round(inference(real, real, holdout, "illness").value, 2)
    0.98
    """
    if not (known := [name for name in real.columns if name != secret]):
        raise UndefinedError("The metric needs at least two columns.")

    def reveals(rows: Frame) -> np.ndarray:
        closest = gower(_only(rows, known), _only(synthetic, known), real).argmin(axis=1)
        truth, guess = rows[secret], synthetic[secret].gather(closest)
        right = truth.eq_missing(guess)
        if truth.dtype.is_numeric():
            truth, guess = truth.cast(pl.Float64), guess.cast(pl.Float64)
            right |= ((guess - truth).abs() <= 0.05 * guess.abs()).fill_null(False)
        return right.to_numpy()

    return _tried(real, holdout, reveals)


Test = tuple[int, np.ufunc, float]  # a column, a comparison and a value


@on_tables
def singling_out(real: Frame, synthetic: Frame, holdout: Frame, columns: int = 3) -> Rate:
    """The risk that a predicate which fits exactly one synthetic row fits exactly one real row.

    With `columns=1`, a predicate is a unique value or an extreme. With more, it matches a synthetic
    row's categories, and numbers at least as far from the median. The real tables are cut to equal
    sizes.

    >>> import polars as pl
    >>> real = pl.DataFrame({"x": range(0, 200, 2)})
    >>> singling_out(real, real, real + 1, columns=1).value > 0.9
    True
    """
    tables = [subsample(real, holdout.height), subsample(holdout, real.height), synthetic]
    tables = [table.unique(maintain_order=True) for table in tables]
    values = [_comparable(*alike) for alike in zip(*tables, strict=True)]
    ours, control, drawn = zip(*values, strict=True)

    def singles_out(tests: Sequence[Test], table: Sequence[np.ndarray]) -> bool:
        met = [np.isnan(table[i]) if np.isnan(x) else test(table[i], x) for i, test, x in tests]
        return np.count_nonzero(np.logical_and.reduce(met)) == 1

    rng = np.random.default_rng(0)
    candidates = _lone_values(drawn, rng) if columns == 1 else _descriptions(drawn, columns, rng)
    chosen = list(islice((tests for tests in candidates if singles_out(tests, drawn)), ATTEMPTS))
    if not chosen:
        raise UndefinedError("No description was found that fits just one synthetic row.")
    main, others = (sum(singles_out(tests, table) for tests in chosen) for table in (ours, control))
    return risk(main, others, len(chosen))


def _comparable(*columns: pl.Series) -> Sequence[np.ndarray]:
    """One column of several tables as arrays. Missing is NaN in a number, and otherwise a code."""
    if is_number(columns[0]):
        return [to_numbers(column) for column in columns]
    return row_keys(*(column.to_frame() for column in columns))


def _lone_values(table: Sequence[np.ndarray], rng: np.random.Generator) -> Iterator[list[Test]]:
    tests: list[Test] = []
    for index, column in enumerate(table):
        values, counts = np.unique(column, return_counts=True)
        tests += [(index, np.equal, value) for value in values[counts == 1]]
        if column.dtype.kind == "f" and len(known := values[~np.isnan(values)]):
            tests += [(index, np.less_equal, known[0]), (index, np.greater_equal, known[-1])]
    return ([tests[i]] for i in rng.permutation(len(tests)))


def _descriptions(
    table: Sequence[np.ndarray], size: int, rng: np.random.Generator
) -> Iterator[list[Test]]:
    middles = [np.sort(column)[np.count_nonzero(~np.isnan(column)) // 2] for column in table]
    seen = set()
    for row in rng.integers(len(table[0]), size=60 * ATTEMPTS):
        tests: list[Test] = []
        for index in sorted(rng.permutation(len(table))[:size]):
            value = table[index][row]
            outwards = np.greater_equal if value > middles[index] else np.less_equal
            tests.append((index, outwards if table[index].dtype.kind == "f" else np.equal, value))
        if (key := str(tests)) not in seen:
            seen.add(key)
            yield tests
