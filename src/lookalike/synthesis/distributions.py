"""The distribution of one column under a fitted model."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lookalike.summaries import Floats, Marginal

BISECTIONS = 40


@dataclass(frozen=True)
class Modelled:
    """A model's own distribution function F, for values as they come out of sampling.

    Those are rounded to the column's precision and held within its range. So a count k has the
    probability F(k + 1/2) - F(k - 1/2), and the two ends also get what lies beyond them.
    """

    marginal: Marginal
    function: Callable[[Floats], Floats]

    def cdf(self, values: Floats) -> Floats:
        """P(X <= x)."""
        edges = self.marginal.edge_above(values)
        return np.where(np.isinf(edges), edges > 0, self.function(edges))

    def quantile(self, levels: Floats) -> Floats:
        """The least x with P(X <= x) at or above each level."""
        low, high = (np.full(len(levels), end) for end in self.marginal.bounds)
        for _ in range(BISECTIONS):
            middle = (low + high) / 2
            reached = self.function(middle) >= levels
            low, high = np.where(reached, low, middle), np.where(reached, middle, high)
        return self.marginal.nearest(high)


@dataclass(frozen=True)
class Sampled:
    """The empirical distribution of drawn values, in ascending order."""

    values: Floats

    def cdf(self, values: Floats) -> Floats:
        """P(X <= x)."""
        return np.searchsorted(self.values, values, side="right") / len(self.values)

    def quantile(self, levels: Floats) -> Floats:
        """The least x with P(X <= x) at or above each level."""
        return np.quantile(self.values, levels, method="inverted_cdf")
