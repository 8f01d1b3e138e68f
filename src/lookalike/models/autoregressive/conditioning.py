"""Drawing some columns given others, which may stand anywhere in the network's order.

A given value is put in at its turn, and its probability there becomes the row's weight. Weighted
so, the rows follow the exact conditional distribution.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray

from lookalike.models.autoregressive.laws import LevelLaw, NumberLaw
from lookalike.models.autoregressive.sampler import Sampler, Walk
from lookalike.models.autoregressive.scale import Drawn
from lookalike.models.base import Block
from lookalike.models.resampling import systematic
from lookalike.summaries import Floats, Integers, Wish

FEWEST_KEPT = 4
LEAST_PROBABLE = 1e-30


def _wished(
    law: LevelLaw | NumberLaw, wish: Wish, rng: np.random.Generator
) -> tuple[Drawn, Floats]:
    """Values that meet a wish, and their weights. One that misses it has weight 0."""
    if isinstance(law, NumberLaw) and (value := wish.only_value) is not None:
        values = np.full(law.weights.shape[1], value)
        return law.given(values), law.probability(values)
    weights = law.weights * law.parts_within(wish)[:, None]
    drawn = replace(law, weights=weights).draw(rng)
    return drawn, weights.sum(axis=0) / law.weights.sum(axis=0, dtype=float) * wish.is_met(
        drawn.values
    )


@torch.inference_mode()
def sample_given(
    sampler: Sampler, tries: int, wishes: Mapping[int, Wish], rng: np.random.Generator
) -> Block:
    """After the last wish, a row is kept with the chance weight / the greatest weight.

    Only if that would keep hardly any are the heaviest rows taken more than once, to be finished in
    different ways.
    """
    walk, weights, waiting = Walk(sampler, tries, rng), np.ones(tries), set(wishes)
    for column, law in walk:
        if column not in wishes:
            walk.put(law.draw(rng))
            continue
        drawn, chances = _wished(law, wishes[column], rng)
        walk.put(drawn)
        waiting.remove(column)
        weights = weights * chances
        if not weights.any():
            return walk.block[:0]
        weights /= weights.max()
        copies = np.sign(weights)
        if not waiting:
            copies = weights * max(FEWEST_KEPT / weights.sum(), 1) + rng.random(len(weights))
        if not len(kept := np.repeat(np.arange(len(weights)), copies.astype(np.int64))):
            return walk.block[:0]
        walk.keep(kept)
        weights = weights[kept]
    return walk.block


@torch.inference_mode()
def complete(
    sampler: Sampler,
    block: Block,
    known: NDArray[np.bool_],
    wishes: Mapping[int, Wish],
    draws: int,
    rng: np.random.Generator,
) -> tuple[Block, Floats]:
    """Sequential Monte Carlo: a row's draws are resampled when a few hold most of its weight."""
    rows, walk = np.repeat(np.arange(len(block)), draws), Walk(sampler, len(block) * draws, rng)
    logs, open_cells = np.zeros((len(block), draws)), (~known).sum(axis=0)
    for column, law in walk:
        values, is_known = block.column(column)[rows], known[column][rows]
        chances = law.probability(values) if is_known.any() else np.ones(len(rows))
        if not is_known.all():
            drawn, weights = (
                _wished(law, wishes[column], rng) if column in wishes else (law.draw(rng), 1)
            )
            values, chances = (
                np.where(is_known, values, drawn.values),
                np.where(is_known, chances, weights),
            )
        logs += np.log(chances.clip(LEAST_PROBABLE)).reshape(logs.shape)
        open_cells -= ~known[column]
        walk.put(law.given(values))
        if draws > 1 and (kept := _resample(logs, open_cells > 0, rng)) is not None:
            walk.keep(kept)
    return walk.block, logs


def _resample(logs: Floats, wanted: NDArray[np.bool_], rng: np.random.Generator) -> Integers | None:
    """Which draws go on, if any row has under half its draws in effect. Evens out their `logs`."""
    draws, most = logs.shape[1], logs.max(axis=1, keepdims=True)
    weights = np.exp(logs - most)
    uneven = wanted & (weights.sum(axis=1) ** 2 < draws / 2 * (weights**2).sum(axis=1))
    if not uneven.any():
        return None
    kept = np.arange(logs.size).reshape(logs.shape)
    kept[uneven] = kept[uneven, :1] + systematic(weights[uneven], draws, rng)
    logs[uneven] = most[uneven] + np.log(weights[uneven].mean(axis=1, keepdims=True))
    return kept.ravel()
