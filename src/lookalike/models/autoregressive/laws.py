"""The distribution of one column in each of some rows, given their earlier columns.

Arrays are (part, row). Weights are in proportion to chances, and need not sum to one.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import ndtri

from lookalike.models.autoregressive.axis import OUTPUT_BINS
from lookalike.models.autoregressive.calibration import Correction
from lookalike.models.autoregressive.heads import PRECISIONS
from lookalike.models.autoregressive.scale import Drawn, Scale
from lookalike.models.resampling import stratified
from lookalike.summaries import Floats, Integers, Wish
from lookalike.summaries.marginal import NEARBY

Singles = NDArray[np.float32]


@dataclass(frozen=True)
class LevelLaw:
    """A category: the weight of each level."""

    weights: Singles

    def draw(self, rng: np.random.Generator) -> Drawn:
        """One level for each row."""
        return self.given(_choose(self.weights, rng)[0])

    def given(self, codes: Integers) -> Drawn:
        """Levels as if they were drawn."""
        return Drawn(codes, codes)

    def parts_within(self, wish: Wish) -> NDArray[np.bool_]:
        """The levels that it allows."""
        return np.asarray(wish.levels)

    def probability(self, codes: Integers) -> Floats:
        """That of each row's level."""
        return self.weights[codes, np.arange(len(codes))] / self.weights.sum(axis=0, dtype=float)


@dataclass(frozen=True)
class NumberLaw:
    """A number: the weights of its bumps, of copies of its sources, of own values and of bins."""

    weights: Singles
    centres: Singles
    log_precisions: Singles
    copied: Floats  # the sources' values
    scale: Scale
    correction: Correction

    def draw(self, rng: np.random.Generator) -> Drawn:
        """One value for each row. What is left of the uniform that chose its part places it."""
        bumps, marginal = len(self.centres), self.scale.axis.marginal
        part, above, reached = _choose(self.weights, rng)
        rows = np.arange(len(part))
        chosen, bump = part * len(part) + rows, np.minimum(part, bumps - 1) * len(part) + rows
        uniforms = ((above.take(chosen) - reached) / self.weights.take(chosen)).clip(1e-6, 1 - 1e-6)
        spreads = np.exp(-self.log_precisions.take(bump).clip(*PRECISIONS))
        scores = self.centres.take(bump) + np.log(uniforms / (1 - uniforms)) * spreads
        starts, lengths = self.scale.cells
        cell = part - bumps - len(self.copied)
        in_cell = starts.take(cell, mode="clip") + lengths.take(cell, mode="clip") * uniforms
        in_bump = torch.special.ndtr(torch.from_numpy(scores)).numpy()
        drawn = self.scale(np.where(cell < 0, in_bump, in_cell))
        if marginal.roundness:
            drawn = drawn._replace(values=marginal.rounded(drawn.values, rng.random(len(part))))
        if len(self.copied):
            rows = np.flatnonzero((part >= bumps) & (cell < 0))
            rows = rows[~np.isnan(self.copied[part[rows] - bumps, rows])]
            copies = self.given(marginal.nearest(self.copied[part[rows] - bumps, rows]))
            drawn.values[rows], drawn.inputs[rows], drawn.scores[rows] = copies
        return drawn

    def given(self, values: Floats) -> Drawn:
        """Values as if they were drawn."""
        placed = self.scale.axis.place(values)
        return Drawn(values, placed.inputs, placed.scores)

    def parts_within(self, wish: Wish) -> NDArray[np.bool_]:
        """The parts that may meet it: all but the own values that do not."""
        parts, own = np.ones(len(self.weights), dtype=bool), self.scale.axis.own
        first = len(self.centres) + len(self.copied)
        parts[first : first + len(own)] = wish.is_met(own)
        return parts

    def probability(self, values: Floats) -> Floats:
        """That `draw` gives each value, before it rounds some further; off a grid, its density."""
        axis = self.scale.axis
        at, sizes = (
            axis.place(values),
            np.cumsum([len(self.centres), len(self.copied), len(axis.own)]),
        )
        bumps, copies, own, bins = np.split(self.weights, sizes)
        ends, unit = np.array([at.lower, at.upper]), np.ones(len(values))
        if not axis.marginal.step:
            reach = NEARBY * axis.marginal.moments[1]
            is_spread = (at.lower == at.upper) & ~np.isnan(values)
            around = axis.line.interval(values[is_spread] + np.array([[-reach], [reach]]))[0]
            ends[:, is_spread], unit[is_spread] = around, 2 * reach
        ends = np.interp(ends, self.correction.wanted, self.correction.drawn)
        # sigmoid(b) - sigmoid(a) = sigmoid(b) sigmoid(-a) (1 - exp(a - b)) loses no precision.
        scores, precisions = (
            ndtri(ends.clip(1e-16, 1 - 1e-16)),
            np.exp(self.log_precisions.clip(*PRECISIONS)),
        )
        lower, upper = (
            torch.from_numpy((end - self.centres) * precisions) for end in scores.astype(np.float32)
        )
        within = (upper.sigmoid_() * lower.neg_().sigmoid_()).numpy()
        within *= -np.expm1((scores[0] - scores[1]).astype(np.float32) * precisions)
        total = np.einsum("pr,pr->r", bumps, within).astype(float)
        if len(copies):
            total += (copies * np.isnan(self.copied)).sum(axis=0) * within[-1]  # nothing to copy
        if len(bins):
            rows, places = np.arange(len(values)), (ends * OUTPUT_BINS).clip(0, OUTPUT_BINS - 1e-9)
            from_there = _sums_from(bins)[places.astype(int), rows].astype(float)
            into = bins[places.astype(int), rows] * (places % 1)
            total += np.maximum(from_there[0] - from_there[1] + (into[1] - into[0]), 0)
        total /= unit
        if len(copies):
            total += (copies * (axis.marginal.nearest(self.copied) == values)).sum(axis=0)
        if len(own):
            total += own[at.own, np.arange(len(values))] * (at.own >= 0)
        return total / self.weights.sum(axis=0)


def _choose(weights: Singles, rng: np.random.Generator) -> tuple[Integers, Singles, Singles]:
    """One part for each row, the running sums, and where in them the row's uniform fell.

    They run from the last part, which is the rarest, so that even one in a million is reached.
    """
    above = _sums_from(weights)
    reached = (stratified(weights.shape[1], rng) * (1 - 1e-6)).astype(np.float32) * above[0]
    passed = np.add.reduce((above[1:] > reached).view(np.uint8), axis=0, dtype=np.uint16)
    return passed.astype(np.int64), above, reached


def _sums_from(weights: Singles) -> Singles:
    """Of each part and all after it. A product is faster than `cumsum`."""
    return (_triangle(len(weights)) @ torch.from_numpy(weights)).numpy()


@cache
def _triangle(size: int) -> torch.Tensor:
    return torch.ones(size, size).triu()
