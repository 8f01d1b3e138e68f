"""A fitted graphical model: it draws a bin for each column, and then a value within it."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count, takewhile
from typing import NamedTuple, Self

import numpy as np

from lookalike.arrays import Floats
from lookalike.models.base import Block, Domain
from lookalike.models.graphical.junction import Clique, draw
from lookalike.models.resampling import stratified_choice


class Pieces(NamedTuple):
    """Ranges of a column's values, and the weight (bin, piece) of each in each bin.

    A piece of width 0 is one value: a number, NaN for missing, or the code of a category.
    """

    lows: Floats
    widths: Floats
    weights: Floats


@dataclass(frozen=True)
class Graphical:
    """A junction tree's marginals, over columns that are numbered as in `Block.column`."""

    domain: Domain
    nodes: list[Clique]
    beliefs: list[Floats]
    pieces: list[Pieces]

    def sample(self, rows: int, rng: np.random.Generator) -> Block:
        values = []
        for bins, own in zip(draw(self.nodes, self.beliefs, rows, rng), self.pieces, strict=True):
            piece = stratified_choice(own.weights, bins, rng)
            values.append(own.lows[piece] + own.widths[piece] * rng.random(rows))
        numbers, codes = np.split(np.array(values), [len(self.domain.numbers)])
        return Block(numbers, codes.astype(np.int64))

    def state(self) -> dict[str, np.ndarray]:
        state = {f"node.{index}": np.array(node) for index, node in enumerate(self.nodes)}
        state |= {f"belief.{index}": table for index, table in enumerate(self.beliefs)}
        for index, own in enumerate(self.pieces):
            state |= {f"{name}.{index}": array for name, array in own._asdict().items()}
        return state

    @classmethod
    def restore(cls, domain: Domain, state: Mapping[str, np.ndarray]) -> Self:
        """Rebuild a model from its saved state."""
        indices = list(takewhile(lambda index: f"node.{index}" in state, count()))
        nodes = [tuple(state[f"node.{index}"].tolist()) for index in indices]
        pieces = [
            Pieces(*(state[f"{name}.{i}"] for name in Pieces._fields)) for i in range(domain.width)
        ]
        return cls(domain, nodes, [state[f"belief.{index}"] for index in indices], pieces)
