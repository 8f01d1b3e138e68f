"""What is asked of one number or category when rows are drawn."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Wish:
    """A category is to be one of some `levels`. A number is to lie from `low` to `high`."""

    levels: NDArray[np.bool_] | None = None
    low: float = -math.inf
    high: float = math.inf
    missing: bool = False  # whether a number may be missing instead

    @property
    def only_value(self) -> float | None:
        """The one value that a number may have, if there is just one: NaN for missing."""
        if self.low > self.high:
            return math.nan
        return self.low if self.low == self.high and not self.missing else None

    def is_met(self, values: np.ndarray) -> NDArray[np.bool_]:
        """Which codes or numbers meet it."""
        if self.levels is not None:
            return self.levels[values]
        return np.where(
            np.isnan(values), self.missing, (self.low <= values) & (values <= self.high)
        )
