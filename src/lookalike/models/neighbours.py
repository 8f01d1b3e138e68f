"""Rows as points, for the baselines that work on neighbours. Points are (row, coordinate)."""

from collections.abc import Iterator

import numpy as np

from lookalike.arrays import Floats, Integers
from lookalike.models.base import Block, Domain, Training
from lookalike.models.missing import MissingIndicators
from lookalike.models.scales import Linear

# These limits trade the time and memory of a neighbour search against its exactness.
MAX_ROWS = 50_000
PATCH_ROWS = 4_000
TOP_CATEGORIES = 50  # less frequent categories count as one


def kept_rows(indicators: MissingIndicators, training: Training, rng: np.random.Generator) -> Block:
    """Return the real rows with missing numbers imputed, or a random `MAX_ROWS` of them."""
    blocks: list[Block] = []
    for block in training.everything():
        blocks.append(block)
        if sum(map(len, blocks)) >= MAX_ROWS:
            break
    return indicators.filled(Block.joined(blocks)[:MAX_ROWS], rng)


def as_points(scaled_numbers: Floats, codes: Integers) -> Floats:
    """Combine scaled numbers with one-hot codes, in which two categories lie 1 apart."""
    top = codes.clip(max=TOP_CATEGORIES)
    one_hot = [(column == np.unique(column)[:, None]) / 2**0.5 for column in top]
    return np.vstack([scaled_numbers, *one_hot]).T.copy()


def standardised(domain: Domain, block: Block) -> Floats:
    """Rows as points, with numbers in standard deviations."""
    return as_points(Linear.standard(domain.numbers).apply(block.numbers), block.codes)


def classes(domain: Domain, block: Block) -> list[Integers]:
    """Return the row indices of each class of the first target. A number is cut at its median."""
    labels = np.zeros(len(block), dtype=np.int64)
    if domain.label is not None:
        labels = block.codes[domain.label]
    elif domain.targets:
        values = block.numbers[domain.targets[0]]
        labels = values > np.median(values)
    return [np.flatnonzero(labels == label) for label in np.unique(labels)]


def patches(points: Floats, rows: Integers, least: int) -> Iterator[Integers]:
    """Halve the rows along their widest coordinate until each part is quick to search."""
    if len(rows) <= max(PATCH_ROWS, 20 * least):
        yield rows
        return
    widest = points[rows].var(axis=0).argmax()
    for half in np.array_split(rows[np.argsort(points[rows, widest], kind="stable")], 2):
        yield from patches(points, half, least)


def majority(votes: Integers) -> Integers:
    """Return the most common value in each row of votes. A tie goes to the earliest vote."""
    counts = (votes[:, :, None] == votes[:, None]).sum(axis=2)
    return votes[np.arange(len(votes)), counts.argmax(axis=1)]


class Remaining:
    """Points from which groups of neighbours are taken, one after another."""

    def __init__(self, points: Floats) -> None:
        self.points, self.norms = points, (points**2).sum(axis=1)
        self.rows = np.arange(len(points))

    def distances(self, point: Floats) -> Floats:
        """The squared distance to each remaining row, less a constant."""
        return (self.norms - 2 * np.einsum("rc,c->r", self.points, point))[self.rows]

    def take(self, positions: Integers) -> Integers:
        """Remove the remaining rows at these positions, and return their original indices."""
        taken, self.rows = self.rows[positions], np.delete(self.rows, positions)
        return taken
