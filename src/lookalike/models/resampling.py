"""Draws that are each fair, and together cover their distribution evenly."""

import numpy as np

from lookalike.summaries import Floats, Integers


def stratified(count: int, rng: np.random.Generator) -> Floats:
    """Uniform numbers that cover 0..1 evenly. In random order, each alone is a fair draw."""
    return (rng.permutation(count) + rng.random(count)) / count


def systematic(weights: Floats, count: int, rng: np.random.Generator) -> Integers:
    """For each row of weights, so many positions in proportion to them, spread evenly."""
    levels = (np.arange(count) + rng.random((len(weights), 1))) / count
    return _positions(weights, np.arange(len(weights))[:, None], levels)


def stratified_choice(weights: Floats, groups: Integers, rng: np.random.Generator) -> Integers:
    """For each row, a position by its group's weights (group, position). Each is a fair draw."""
    order = rng.permutation(len(groups))
    order = order[np.argsort(groups[order], kind="stable")]
    own, counts = groups[order], np.bincount(groups, minlength=len(weights))
    ranks = np.arange(len(own)) - (counts.cumsum() - counts)[own]
    chosen = np.empty_like(own)
    chosen[order] = _positions(weights, own, (ranks + rng.random(len(weights))[own]) / counts[own])
    return chosen


def _positions(weights: Floats, rows: Integers, levels: Floats) -> Integers:
    """Where each level from 0 to 1 falls in the running shares of its row of weights."""
    shares = weights.cumsum(axis=1) / weights.sum(axis=1, keepdims=True)
    ends = np.arange(len(weights))[:, None] + shares
    found = np.searchsorted(ends.ravel(), rows + levels, side="right") - rows * weights.shape[1]
    return found.clip(0, weights.shape[1] - 1)
