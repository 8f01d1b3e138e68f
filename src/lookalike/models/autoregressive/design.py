"""The features of all columns, side by side, as the regressions see them."""

from collections.abc import Iterable

import numpy as np

from lookalike.models.autoregressive.axis import Axis
from lookalike.models.autoregressive.cells import Cells
from lookalike.models.base import Domain


class Design:
    """The cells of every column, and the numbers of their features. Feature 0 is the constant 1.

    Columns are numbered categorical first, as in the network.
    """

    def __init__(self, domain: Domain, axes: list[Axis]) -> None:
        self.cells = [*map(Cells.of_category, domain.whole.categories), *map(Cells.of_number, axes)]
        self.starts = np.cumsum([1, *(own.main + own.optional for own in self.cells)]).tolist()

    def empty(self, rows: int) -> np.ndarray:
        """Return the features (feature, row) of rows that have no values yet."""
        features = np.zeros((self.starts[-1], rows), dtype=np.float32)
        features[0] = 1
        return features

    def put(self, features: np.ndarray, column: int, values: np.ndarray) -> None:
        """Set the features of one column from its values."""
        features[self.starts[column] : self.starts[column + 1]] = self.cells[column].predictors(
            values
        )

    def features_of(self, columns: Iterable[int]) -> dict[int, list[int]]:
        """List the main features of some columns. Each one's first has its optional features."""
        features: dict[int, list[int]] = {}
        for column in columns:
            start, end = self.starts[column : column + 2]
            features |= {main: [] for main in range(start, start + self.cells[column].main)}
            features[start] = list(range(start + self.cells[column].main, end))
        return features
