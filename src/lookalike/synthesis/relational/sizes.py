"""How many children each drawn parent gets."""

from collections.abc import Collection

import numpy as np
import polars as pl

from lookalike.arrays import Integers
from lookalike.columns import from_numbers, to_numbers
from lookalike.encoding import TableEncoder
from lookalike.models.resampling import stratified

FEWEST_EVENED = 30  # parents, below which their counts stay as drawn; a judgement, not tuned


def evened_out(
    frame: pl.DataFrame, encoder: TableEncoder, counts: Collection[str], rng: np.random.Generator
) -> pl.DataFrame:
    """Let the drawn numbers of children keep their ranks, but cover their distribution evenly."""
    for name, marginal in zip(encoder.feature_columns, encoder.domain.numbers, strict=False):
        if name in counts and frame.height >= FEWEST_EVENED:
            ranks = np.lexsort((rng.random(frame.height), to_numbers(frame[name])))
            even = marginal.draw(np.sort(stratified(frame.height, rng)))[np.argsort(ranks)]
            frame = frame.with_columns(from_numbers(even, frame[name].dtype).alias(name))
    return frame


def adding_up(sizes: Integers, total: int, rng: np.random.Generator) -> Integers:
    """Adjust the numbers of children to a total, as far as that leaves childless parents so.

    Protection trims the largest counts. If that loses many rows, the largest get them back.
    Otherwise a few parents gain or lose one child, within the range that was drawn.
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
