"""Sampling some columns given others, which may stand anywhere in the network's order.

This is likelihood weighting: a given value is inserted at its turn, and the row's weight is
multiplied by the value's probability. The weighted rows follow the conditional distribution.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import torch

from lookalike.arrays import Flags, Floats, Integers
from lookalike.models.autoregressive.distributions import Categorical, Distribution
from lookalike.models.autoregressive.sampler import Sampler, SamplingState
from lookalike.models.autoregressive.scale import ColumnValues
from lookalike.models.base import Block
from lookalike.models.resampling import systematic
from lookalike.summaries import Constraint

FEWEST_KEPT = 4  # the least expected number of rows from one call of `sample_given`
LEAST_PROBABLE = 1e-30


def _constrained(
    distribution: Distribution, constraint: Constraint, rng: np.random.Generator
) -> tuple[ColumnValues, Floats]:
    """Draw values under a constraint, with importance weights that are 0 where it is not met."""
    if not isinstance(distribution, Categorical) and constraint.only_value is not None:
        values = np.full(distribution.weights.shape[1], constraint.only_value)
        return distribution.given(values), distribution.probability(values)
    weights = distribution.weights * distribution.parts_within(constraint)[:, None]
    drawn = replace(distribution, weights=weights).draw(rng)
    allowed = weights.sum(axis=0) / distribution.weights.sum(axis=0, dtype=float)
    return drawn, allowed * constraint.is_met(drawn.values)


@torch.inference_mode()
def sample_given(
    sampler: Sampler, tries: int, constraints: Mapping[int, Constraint], rng: np.random.Generator
) -> Block:
    """Rejection sampling: after the last constraint, keep a row with chance weight / max weight.

    If that would keep hardly any rows, the heaviest are duplicated and finished independently.
    """
    state, weights, waiting = SamplingState(sampler, tries, rng), np.ones(tries), set(constraints)
    for column, distribution in state:
        if column not in constraints:
            state.put(distribution.draw(rng))
            continue
        drawn, chances = _constrained(distribution, constraints[column], rng)
        state.put(drawn)
        waiting.remove(column)
        weights = weights * chances
        if not weights.any():
            return state.block[:0]
        weights /= weights.max()
        copies = np.sign(weights)
        if not waiting:
            copies = weights * max(FEWEST_KEPT / weights.sum(), 1) + rng.random(len(weights))
        if not len(kept := np.repeat(np.arange(len(weights)), copies.astype(np.int64))):
            return state.block[:0]
        state.keep(kept)
        weights = weights[kept]
    return state.block


@torch.inference_mode()
def complete(
    sampler: Sampler,
    block: Block,
    known: Flags,
    constraints: Mapping[int, Constraint],
    draws: int,
    rng: np.random.Generator,
) -> tuple[Block, Floats]:
    """Sequential Monte Carlo: a row's draws are resampled when a few hold most of its weight."""
    rows = np.repeat(np.arange(len(block)), draws)
    context = None if block.context is None else block.context[rows]
    state = SamplingState(sampler, len(rows), rng, context)
    logs, open_cells = np.zeros((len(block), draws)), (~known).sum(axis=0)
    for column, distribution in state:
        values, is_known = block.column(column)[rows], known[column][rows]
        chances = distribution.probability(values) if is_known.any() else np.ones(len(rows))
        if not is_known.all():
            drawn, weights = (
                _constrained(distribution, constraints[column], rng)
                if column in constraints
                else (distribution.draw(rng), 1)
            )
            values = np.where(is_known, values, drawn.values)
            chances = np.where(is_known, chances, weights)
        logs += np.log(chances.clip(LEAST_PROBABLE)).reshape(logs.shape)
        open_cells -= ~known[column]
        state.put(distribution.given(values))
        if draws > 1 and (kept := _resample(logs, open_cells > 0, rng)) is not None:
            state.keep(kept)
    return state.result, logs


def _resample(logs: Floats, wanted: Flags, rng: np.random.Generator) -> Integers | None:
    """Resample the rows whose effective sample size is under half their draws.

    Return the indices of the draws to keep, or None, and equalise those rows' `logs` in place.
    """
    draws, most = logs.shape[1], logs.max(axis=1, keepdims=True)
    weights = np.exp(logs - most)
    uneven = wanted & (weights.sum(axis=1) ** 2 < draws / 2 * (weights**2).sum(axis=1))
    if not uneven.any():
        return None
    kept = np.arange(logs.size).reshape(logs.shape)
    kept[uneven] = kept[uneven, :1] + systematic(weights[uneven], draws, rng)
    logs[uneven] = most[uneven] + np.log(weights[uneven].mean(axis=1, keepdims=True))
    return kept.ravel()
