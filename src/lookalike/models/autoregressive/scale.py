"""From a drawn position on a number's axis to its value, in one search."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from lookalike.arrays import Floats, Integers
from lookalike.models.autoregressive.axis import INPUT_BINS, OUTPUT_BINS, Axis
from lookalike.models.autoregressive.calibration import GRID, Correction


class ColumnValues(NamedTuple):
    """A column's values, their embedding indices and, for a number, their normal scores."""

    values: np.ndarray
    inputs: Integers
    scores: Floats = np.zeros(0)


@dataclass(frozen=True)
class Scale:
    """The correction, the quantile function and `Axis.place` in one piecewise linear map.

    Positions from 0 to 1 are the axis. The k-th point mass stands at 2 + k.
    """

    axis: Axis
    correction: Correction
    ends: Floats  # of each piece but the last
    lines: Floats  # for each piece, the intercept and slope of its values, then of its scores
    inputs: Integers

    @classmethod
    def of(cls, axis: Axis, correction: Correction) -> Self:
        """Cut the axis at every knot of the three maps, and fit each piece through two points."""
        cuts = np.r_[axis.line.bends, correction.wanted, GRID, np.arange(INPUT_BINS) / INPUT_BINS]
        cuts = np.unique(np.interp(cuts, correction.wanted, correction.drawn).round(10))
        points = cuts[:-1] + np.diff(cuts) * np.array([[0.25], [0.75]])
        wanted = np.interp(points, correction.drawn, correction.wanted).clip(1e-9, 1 - 1e-9)
        values = np.hstack([axis.line.quantile(wanted, on_grid=False), [axis.points, axis.points]])
        points = np.hstack([points, np.tile([[0], [1]], len(axis.points))])
        placed = axis.place(axis.marginal.on_grid(values).ravel())
        lines = []
        for first, second in (values, placed.scores.reshape(values.shape)):
            slopes = (second - first) / (points[1] - points[0])
            lines += [first - slopes * points[0], slopes]
        ends = np.r_[cuts[1:-1], 1.5 + np.arange(len(axis.points))]
        return cls(axis, correction, ends, np.array(lines), placed.inputs[: values.shape[1]])

    @cached_property
    def cells(self) -> tuple[Floats, Floats]:
        """The start and the length of each cell: the point masses, and then the bins."""
        point_masses = np.arange(len(self.axis.points))
        bins = np.arange(OUTPUT_BINS * self.axis.has_bins)
        starts = np.r_[2 + point_masses, bins / OUTPUT_BINS, 0]
        return starts, np.r_[0 * point_masses, 0 * bins + 1 / OUTPUT_BINS, 0]

    def given(self, values: Floats) -> ColumnValues:
        """Wrap known values as the network's inputs."""
        placed = self.axis.place(values)
        return ColumnValues(values, placed.inputs, placed.scores)

    def rounded(self, positions: Floats, rng: np.random.Generator) -> ColumnValues:
        """Return the values at some positions, with as many round numbers as the column has."""
        drawn, marginal = self(positions), self.axis.marginal
        if not marginal.roundness:
            return drawn
        return drawn._replace(values=marginal.rounded(drawn.values, rng.random(len(positions))))

    def __call__(self, positions: Floats) -> ColumnValues:
        pieces = np.searchsorted(self.ends, positions)
        lines = self.lines.take(pieces, axis=1)
        values, scores = lines[::2] + lines[1::2] * positions
        return ColumnValues(self.axis.marginal.on_grid(values), self.inputs[pieces], scores)
