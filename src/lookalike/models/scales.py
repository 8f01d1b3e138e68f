"""Putting columns on common scales, by their protected distributions. Arrays are (column, row)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri

from lookalike.arrays import Floats
from lookalike.summaries import Marginal

EDGE = 1e-7  # probabilities are clipped this far from 0 and 1


@dataclass(frozen=True)
class Linear:
    """The map (x - origin) / unit."""

    origins: Floats
    units: Floats

    @classmethod
    def standard(cls, numbers: Sequence[Marginal]) -> Self:
        """The map to mean 0 and standard deviation 1."""
        means, deviations = np.reshape([number.moments for number in numbers], (-1, 2)).T
        return cls(means[:, None], deviations[:, None])

    @classmethod
    def between(cls, bounds: Sequence[tuple[float, float]]) -> Self:
        """The map from each pair of bounds to -1 and 1."""
        low, high = np.reshape(bounds, (-1, 2)).T[..., None]
        return cls((low + high) / 2, np.where(high > low, high - low, 2) / 2)

    def apply(self, values: Floats) -> Floats:
        """Scale values."""
        return (values - self.origins) / self.units

    def undo(self, scaled: np.ndarray) -> Floats:
        """Return scaled values to their original units."""
        return scaled * self.units + self.origins


def normal_scores(
    numbers: Sequence[Marginal], values: Floats, rng: np.random.Generator | None
) -> Floats:
    """Apply the quantile transform to N(0, 1).

    With `rng`, tied values are spread uniformly over their jump in the CDF, so that even a column
    of counts becomes normal. Without it, they all get the middle of the jump.
    """
    within = rng.random(values.shape) if rng else np.full(values.shape, 0.5)
    q = np.empty_like(within)
    for index, number in enumerate(numbers):
        lower, upper = number.interval(values[index])
        q[index] = lower + within[index] * (upper - lower)
    return ndtri(q.clip(EDGE, 1 - EDGE))


def from_normal_scores(numbers: Sequence[Marginal], scores: np.ndarray) -> Floats:
    """The inverse of `normal_scores`."""
    q = ndtr(scores.astype(float)).clip(EDGE, 1 - EDGE)
    values = [number.quantile(row) for number, row in zip(numbers, q, strict=True)]
    return np.reshape(values, scores.shape)
