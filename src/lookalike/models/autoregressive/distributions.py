"""The conditional distribution of one column in each row, given the row's earlier columns.

Arrays are (part, row). A part is a category, or one term of a number's mixture. Weights are
proportional to probabilities, and need not sum to one.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import ndtri

from lookalike.arrays import Flags, Floats, Integers
from lookalike.models.autoregressive.axis import OUTPUT_BINS
from lookalike.models.autoregressive.cells import Cells
from lookalike.models.autoregressive.heads import PRECISIONS
from lookalike.models.autoregressive.scale import ColumnValues, Scale
from lookalike.models.resampling import stratified
from lookalike.summaries import Constraint
from lookalike.summaries.marginal import NEARBY

Singles = NDArray[np.float32]


@dataclass(frozen=True)
class Categorical:
    """A categorical distribution for each row."""

    weights: Singles

    def draw(self, rng: np.random.Generator) -> ColumnValues:
        """Draw one code for each row."""
        return self.given(_choose(self.weights, rng)[0])

    def given(self, codes: Integers) -> ColumnValues:
        """Wrap known codes as the network's inputs."""
        return ColumnValues(codes, codes)

    def parts_within(self, constraint: Constraint) -> Flags:
        """Flag the categories that the constraint allows."""
        return np.asarray(constraint.levels)

    def probability(self, codes: Integers) -> Floats:
        """Return the probability of each row's code."""
        return self.weights[codes, np.arange(len(codes))] / self.weights.sum(axis=0, dtype=float)


@dataclass(frozen=True)
class NumericDistribution:
    """A mixture for each row, of logistic components, copies, point masses and uniform bins."""

    weights: Singles
    centres: Singles
    log_precisions: Singles
    copied: Floats  # the sources' values
    scale: Scale

    def draw(self, rng: np.random.Generator) -> ColumnValues:
        """Draw one value for each row. One uniform number picks the part and the place in it."""
        components, marginal = len(self.centres), self.scale.axis.marginal
        part, above, reached = _choose(self.weights, rng)
        rows = np.arange(len(part))
        component = np.minimum(part, components - 1) * len(part) + rows
        uniforms = _place_in(part, self.weights, above, reached)
        spreads = np.exp(-self.log_precisions.take(component).clip(*PRECISIONS))
        scores = self.centres.take(component) + np.log(uniforms / (1 - uniforms)) * spreads
        starts, lengths = self.scale.cells
        cell = part - components - len(self.copied)
        in_cell = starts.take(cell, mode="clip") + lengths.take(cell, mode="clip") * uniforms
        in_component = torch.special.ndtr(torch.from_numpy(scores)).numpy()
        drawn = self.scale.rounded(np.where(cell < 0, in_component, in_cell), rng)
        if len(self.copied):
            rows = np.flatnonzero((part >= components) & (cell < 0))
            rows = rows[~np.isnan(self.copied[part[rows] - components, rows])]
            copies = self.given(marginal.nearest(self.copied[part[rows] - components, rows]))
            drawn.values[rows], drawn.inputs[rows], drawn.scores[rows] = copies
        return drawn

    def given(self, values: Floats) -> ColumnValues:
        """Wrap known values as the network's inputs."""
        return self.scale.given(values)

    def parts_within(self, constraint: Constraint) -> Flags:
        """Flag the parts that can meet the constraint: all but the point masses that fail it."""
        parts, point_masses = np.ones(len(self.weights), dtype=bool), self.scale.axis.points
        first = len(self.centres) + len(self.copied)
        parts[first : first + len(point_masses)] = constraint.is_met(point_masses)
        return parts

    def probability(self, values: Floats) -> Floats:
        """Return each value's probability, or its density if the column has no grid.

        This ignores the last step of `draw`, which moves some values to round numbers.
        """
        axis, correction = self.scale.axis, self.scale.correction
        at = axis.place(values)
        sizes = np.cumsum([len(self.centres), len(self.copied), len(axis.points)])
        components, copies, point_masses, bins = np.split(self.weights, sizes)
        ends, unit = np.array([at.lower, at.upper]), np.ones(len(values))
        if not axis.marginal.step:
            reach = NEARBY * axis.marginal.moments[1]
            is_spread = (at.lower == at.upper) & ~np.isnan(values)
            around = axis.line.interval(values[is_spread] + np.array([[-reach], [reach]]))[0]
            ends[:, is_spread], unit[is_spread] = around, 2 * reach
        ends = np.interp(ends, correction.wanted, correction.drawn)
        # sigmoid(b) - sigmoid(a) = sigmoid(b) sigmoid(-a) (1 - exp(a - b)) loses no precision.
        scores = ndtri(ends.clip(1e-16, 1 - 1e-16))
        precisions = np.exp(self.log_precisions.clip(*PRECISIONS))
        lower, upper = (
            torch.from_numpy((end - self.centres) * precisions) for end in scores.astype(np.float32)
        )
        within = (upper.sigmoid_() * lower.neg_().sigmoid_()).numpy()
        within *= -np.expm1((scores[0] - scores[1]).astype(np.float32) * precisions)
        total = np.einsum("pr,pr->r", components, within).astype(float)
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
        if len(point_masses):
            total += point_masses[at.point, np.arange(len(values))] * (at.point >= 0)
        return total / self.weights.sum(axis=0)


@dataclass(frozen=True)
class Histogram:
    """A distribution over a number's `Cells` for each row. Within a cell, the marginal holds."""

    weights: Singles
    cells: Cells
    scale: Scale

    def draw(self, rng: np.random.Generator) -> ColumnValues:
        """Draw one value for each row. One uniform number picks the cell and the place in it."""
        assert self.cells.spans is not None
        cell, above, reached = _choose(self.weights, rng)
        starts, lengths = self.cells.spans.take(cell, axis=1)
        return self.scale.rounded(
            starts + lengths * _place_in(cell, self.weights, above, reached), rng
        )

    def given(self, values: Floats) -> ColumnValues:
        """Wrap known values as the network's inputs."""
        return self.scale.given(values)

    def parts_within(self, constraint: Constraint) -> Flags:
        """Flag the cells that can meet the constraint: all but the point masses that fail it."""
        parts, point_masses = np.ones(len(self.weights), dtype=bool), self.scale.axis.points
        parts[self.cells.of(point_masses)] = constraint.is_met(point_masses)
        return parts

    def probability(self, values: Floats) -> Floats:
        """Return each value's probability, or its density if the column has no grid."""
        cells = self.cells.of(values)
        within = np.exp(self.scale.axis.marginal.log_probability(values)) / self.cells.shares[cells]
        return Categorical(self.weights).probability(cells) * within


Distribution = Categorical | NumericDistribution | Histogram


def _place_in(part: Integers, weights: Singles, above: Singles, reached: Singles) -> Singles:
    """Return how far into its chosen part each row's uniform number reached, from 0 to 1."""
    chosen = part * len(part) + np.arange(len(part))
    return ((above.take(chosen) - reached) / weights.take(chosen)).clip(1e-6, 1 - 1e-6)


def _choose(weights: Singles, rng: np.random.Generator) -> tuple[Integers, Singles, Singles]:
    """Draw a part for each row. Also return the cumulative weights and the uniform's place.

    The sums start at the last and rarest part, so that float32 still resolves tiny probabilities.
    """
    above = _sums_from(weights)
    reached = (stratified(weights.shape[1], rng) * (1 - 1e-6)).astype(np.float32) * above[0]
    passed = np.add.reduce((above[1:] > reached).view(np.uint8), axis=0, dtype=np.uint16)
    return passed.astype(np.int64), above, reached


def _sums_from(weights: Singles) -> Singles:
    """Sum each part's weight with all later ones. A matrix product is faster than `cumsum`."""
    return (_triangle(len(weights)) @ torch.from_numpy(weights)).numpy()


@cache
def _triangle(size: int) -> torch.Tensor:
    return torch.ones(size, size, dtype=torch.float32).triu()
