"""Choosing among weighted draws."""

import numpy as np

from lookalike.summaries import Floats, Integers


def systematic(weights: Floats, count: int, rng: np.random.Generator) -> Integers:
    """For each row of weights, so many positions in proportion to them, spread evenly."""
    rows = np.arange(len(weights))[:, None]
    ends = rows + weights.cumsum(axis=1) / weights.sum(axis=1, keepdims=True)
    at = rows + (np.arange(count) + rng.random((len(weights), 1))) / count
    found = np.searchsorted(ends.ravel(), at, side="right") - rows * weights.shape[1]
    return found.clip(0, weights.shape[1] - 1)
