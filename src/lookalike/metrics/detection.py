"""Telling synthetic rows from real ones."""

import numpy as np
import polars as pl

from lookalike.columns import to_numbers
from lookalike.metrics.encoding import cells, is_number
from lookalike.summaries import Floats

MAX_COLUMNS = 100
MISSING = -3e38  # below every number; the trees cannot bin a column that is all NaN


class Detector:
    """Boosted trees that have learned to tell two tables apart.

    Scored on rows that it has not seen, this is the classifier two-sample test (Lopez-Paz and
    Oquab 2017). Of more than 100 columns, that many are taken evenly.
    """

    def __init__(self, real: pl.DataFrame, synthetic: pl.DataFrame) -> None:
        from sklearn.ensemble import HistGradientBoostingClassifier

        self._reference = real[:, :: (real.width - 1) // MAX_COLUMNS + 1]
        self._trees = HistGradientBoostingClassifier(
            learning_rate=0.15,
            max_iter=int(np.clip(real.height // 100, 20, 80)),
            categorical_features=[not is_number(column) for column in self._reference],
            early_stopping=False,
            random_state=0,
        ).fit(*self._labelled(real, synthetic))

    def auc(self, real: pl.DataFrame, other: pl.DataFrame) -> float:
        """The chance that one of `other` looks more synthetic than a real row: 0.5 at best."""
        from sklearn.metrics import roc_auc_score

        features, labels = self._labelled(real, other)
        return float(roc_auc_score(labels, self._trees.decision_function(features)))

    def _labelled(self, real: pl.DataFrame, other: pl.DataFrame) -> tuple[Floats, np.ndarray]:
        names = self._reference.columns
        both = pl.concat([real[names], other[names]], how="vertical_relaxed")
        columns = [
            to_numbers(c) if is_number(c) else cells(c, self._reference[c.name]) for c in both
        ]
        labels = np.repeat([0, 1], [real.height, other.height])
        return np.nan_to_num(np.column_stack(columns), nan=MISSING), labels
