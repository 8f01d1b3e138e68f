"""A condition on one feature in conditional sampling."""

import math
from dataclasses import dataclass

import numpy as np

from lookalike.arrays import Flags


@dataclass(frozen=True)
class Constraint:
    """Limits a category to the codes flagged in `levels`, or a number to [`low`, `high`]."""

    levels: Flags | None = None
    low: float = -math.inf
    high: float = math.inf
    missing: bool = False  # whether a number may be missing instead

    @property
    def only_value(self) -> float | None:
        """The only value that a number may have (NaN for missing), or None if there are several."""
        if self.low > self.high:
            return math.nan
        return self.low if self.low == self.high and not self.missing else None

    def is_met(self, values: np.ndarray) -> Flags:
        """Flag the codes or numbers that meet the constraint."""
        if self.levels is not None:
            return self.levels[values]
        is_within = (self.low <= values) & (values <= self.high)
        return np.where(np.isnan(values), self.missing, is_within)
