"""How many children each drawn parent gets."""

from collections.abc import Collection

import numpy as np

from lookalike.models import Block
from lookalike.models.resampling import stratified
from lookalike.summaries import Integers
from lookalike.synthesis import Plan

FEWEST_EVENED = 30  # families, below which their sizes stay as they are drawn


def even_out(block: Block, plan: Plan, counts: Collection[str], rng: np.random.Generator) -> None:
    """Let the drawn counts keep their ranks, and cover their distribution evenly."""
    for name, marginal, drawn in zip(plan.owners, plan.domain.numbers, block.numbers, strict=False):
        if name in counts and len(drawn) >= FEWEST_EVENED:
            ranks = np.lexsort((rng.random(len(drawn)), drawn))
            drawn[ranks] = marginal.draw(np.sort(stratified(len(drawn), rng)))


def adding_up(sizes: Integers, total: int, rng: np.random.Generator) -> Integers:
    """Sizes that make a total, as far as they can without an empty family changing.

    Protection trims the largest families. If that loses many rows, the largest get them back.
    Otherwise a few families gain or lose one row, within the range that was drawn.
    """
    if len(sizes) < FEWEST_EVENED:
        return sizes
    sizes, lacking = sizes.copy(), total - sizes.sum()
    if lacking > 0.03 * total and sizes.max() > 2 * total / len(sizes):
        largest = np.argsort(sizes)[-(len(sizes) // 25 + 3) :]
        sizes[largest] += lacking * sizes[largest] // sizes[largest].sum()
        lacking = total - sizes.sum()
    is_free = (sizes > 0) & (sizes < sizes.max() if lacking > 0 else sizes > max(sizes.min(), 1))
    chosen = np.argsort(rng.exponential(size=len(sizes))[is_free] / sizes[is_free])[: abs(lacking)]
    sizes[np.flatnonzero(is_free)[chosen]] += np.sign(lacking)
    return sizes
