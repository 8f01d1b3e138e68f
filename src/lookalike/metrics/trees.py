"""Boosted trees, for the metrics that need a strong learner."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial
from typing import Any

import numpy as np

from lookalike.arrays import Floats
from lookalike.columns import to_numbers
from lookalike.metrics.encoding import Frame, binned, is_number
from lookalike.models.run import Item, Result

LOWEST = -3e38  # stands for missing: the trees cannot bin a column that is all NaN


def tree_features(real: Frame, *others: Frame) -> list[Floats]:
    """Each table with one coordinate a column: a number as it is, a category as a small code."""
    columns = [
        [to_numbers(c) for c in alike] if is_number(alike[0]) else binned(*alike)
        for alike in zip(real, *others, strict=True)
    ]
    return [np.nan_to_num(np.column_stack(own), nan=LOWEST) for own in zip(*columns, strict=True)]


def boosting(table: Frame, *, classifies: bool) -> Any:
    """Make boosted trees for a table's `tree_features`. A shorter table gets fewer trees.

    The settings are judgements that trade accuracy against the time of a report.
    """
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    return (HistGradientBoostingClassifier if classifies else HistGradientBoostingRegressor)(
        learning_rate=0.15,
        max_iter=int(np.clip(table.height // 100, 25, 60)),
        min_samples_leaf=int(np.clip(table.height // 20, 2, 20)),
        categorical_features=[not is_number(column) for column in table],
        l2_regularization=1,  # or a rare class makes the steps explode
        early_stopping=False,
        random_state=0,
    )


def in_parallel(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Call a function that fits trees on each item, with one thread for each call.

    Left to themselves the trees share out every small step by OpenMP, which gains little, and takes
    hundreds of times longer when another program is using a core.
    """
    with suppress(ImportError):  # if one thread imports it, another finds it half made and fails
        import pandas  # noqa: F401
    with ThreadPoolExecutor(os.cpu_count(), initializer=partial(_openmp().limit, limits=1)) as pool:
        return list(pool.map(function, items))


@cache
def _openmp() -> Any:
    import sklearn.ensemble  # noqa: F401 (loads the OpenMP library)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="openmp")
