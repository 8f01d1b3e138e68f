"""How well hidden cells are recovered."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lookalike import io
from lookalike.arrays import Floats, standard_deviation
from lookalike.columns import to_numbers
from lookalike.metrics.encoding import Frame, is_number, on_tables, row_keys
from lookalike.models.neighbours import majority


def crps(draws: Floats, truth: Floats) -> Floats:
    """Return each row's continuous ranked probability score, from draws (draw, row).

        mean |X - y| - mean |X - X'| / 2,    where X and X' are different draws

    >>> import numpy as np
    >>> crps(np.array([[1.0], [3.0]]), np.array([5.0]))
    array([2.])
    """
    count = len(draws)
    weights = (2 * np.arange(count) - count + 1) / (count * max(count - 1, 1))
    return np.abs(draws - truth).mean(axis=0) - weights @ np.sort(draws, axis=0)


class Recovery(NamedTuple):
    """Means over columns, with numbers in standard deviations."""

    rmse: float  # of the mean of the draws
    crps: float
    coverage: float  # of the draws' central 90% interval
    accuracy: float  # of the draws' most common category


@on_tables
def imputation_scores(truth: Frame, hidden: Frame, completions: Sequence[Frame]) -> Recovery:
    """Score the completions on the cells that are missing in `hidden` but present in `truth`.

    A single completion is scored as a point estimate.

    >>> import polars as pl
    >>> truth, hidden = pl.DataFrame({"x": [0, 2]}), pl.DataFrame({"x": [0, None]})
    >>> imputation_scores(truth, hidden, [pl.DataFrame({"x": [0, 3]})]).rmse
    1.0
    """
    numbers, accuracies = [], []
    completions = [io.read(table).frame for table in completions]
    for column in truth:
        is_scored = hidden[column.name].is_null() & column.is_not_null()
        true, *drawn = (table[column.name].filter(is_scored) for table in (truth, *completions))
        if not len(true):
            continue
        if not is_number(column):
            keys, *votes = row_keys(*(own.to_frame() for own in (true, *drawn)))
            accuracies.append(np.mean(majority(np.transpose(votes)) == keys))
        elif unit := standard_deviation(values := to_numbers(column)):
            y, draws = to_numbers(true), np.array([to_numbers(own) for own in drawn])
            draws[np.isnan(draws)] = np.nanmean(values)
            low, high = np.quantile(draws, [0.05, 0.95], axis=0)
            error = np.sqrt(np.mean(((draws.mean(axis=0) - y) / unit) ** 2))
            coverage = np.mean((low <= y) & (y <= high))
            numbers.append([error, crps(draws, y).mean() / unit, coverage])
    of_numbers = np.mean(numbers, axis=0).tolist() if numbers else [np.nan] * 3
    return Recovery._make([*of_numbers, float(np.mean(accuracies)) if accuracies else np.nan])
