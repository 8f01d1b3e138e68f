"""Stratified sampling: each draw has the right distribution, and together they cover it evenly."""

import numpy as np

from lookalike.arrays import Floats, Integers


def stratified(count: int, rng: np.random.Generator) -> Floats:
    """Draw one uniform number from each of `count` equal parts of 0..1, in random order."""
    return (rng.permutation(count) + rng.random(count)) / count


def systematic(weights: Floats, count: int, rng: np.random.Generator) -> Integers:
    """Draw `count` indices for each row of weights, by systematic resampling."""
    q = (np.arange(count) + rng.random((len(weights), 1))) / count
    return _positions(weights, np.arange(len(weights))[:, None], q)


def stratified_choice(weights: Floats, groups: Integers, rng: np.random.Generator) -> Integers:
    """Draw an index for each row from its group's weights (group, index), stratified by group."""
    order = rng.permutation(len(groups))
    order = order[np.argsort(groups[order], kind="stable")]
    own, counts = groups[order], np.bincount(groups, minlength=len(weights))
    ranks = np.arange(len(own)) - (counts.cumsum() - counts)[own]
    chosen = np.empty_like(own)
    chosen[order] = _positions(weights, own, (ranks + rng.random(len(weights))[own]) / counts[own])
    return chosen


def _positions(weights: Floats, rows: Integers, q: Floats) -> Integers:
    """Invert the cumulative distribution of the given rows of weights at the probabilities `q`."""
    shares = weights.cumsum(axis=1) / weights.sum(axis=1, keepdims=True)
    ends = np.arange(len(weights))[:, None] + shares
    found = np.searchsorted(ends.ravel(), rows + q, side="right") - rows * weights.shape[1]
    return found.clip(0, weights.shape[1] - 1)
