"""From a drawn position on a number's axis to its value, in one search."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from lookalike.models.autoregressive.axis import INPUT_BINS, OUTPUT_BINS, Axis
from lookalike.models.autoregressive.calibration import GRID, Correction
from lookalike.summaries import Floats, Integers


class Drawn(NamedTuple):
    """A column's values, and how the network sees them. A category has no scores."""

    values: np.ndarray
    inputs: Integers
    scores: Floats = np.zeros(0)


@dataclass(frozen=True)
class Scale:
    """The correction, the quantile function and `Axis.place` in one piecewise linear map.

    Positions from 0 to 1 are the axis. The k-th own value stands at 2 + k.
    """

    axis: Axis
    ends: Floats  # of each piece but the last
    lines: Floats  # for each piece, the intercept and slope of its values, then of its scores
    inputs: Integers

    @classmethod
    def of(cls, axis: Axis, correction: Correction) -> Self:
        """Cut the axis wherever any of the three bends, and measure each piece at two points."""
        cuts = np.r_[axis.line.bends, correction.wanted, GRID, np.arange(INPUT_BINS) / INPUT_BINS]
        cuts = np.unique(np.interp(cuts, correction.wanted, correction.drawn).round(10))
        points = cuts[:-1] + np.diff(cuts) * np.array([[0.25], [0.75]])
        wanted = np.interp(points, correction.drawn, correction.wanted).clip(1e-9, 1 - 1e-9)
        values = np.hstack([axis.line.quantile(wanted, on_grid=False), [axis.own, axis.own]])
        points = np.hstack([points, np.tile([[0], [1]], len(axis.own))])
        placed = axis.place(axis.marginal.on_grid(values).ravel())
        lines = []
        for first, second in (values, placed.scores.reshape(values.shape)):
            slopes = (second - first) / (points[1] - points[0])
            lines += [first - slopes * points[0], slopes]
        ends = np.r_[cuts[1:-1], 1.5 + np.arange(len(axis.own))]
        return cls(axis, ends, np.array(lines), placed.inputs[: values.shape[1]])

    @cached_property
    def cells(self) -> tuple[Floats, Floats]:
        """Where each own value and then each bin begins, and how long it is."""
        own, bins = np.arange(len(self.axis.own)), np.arange(OUTPUT_BINS * self.axis.has_bins)
        return np.r_[2 + own, bins / OUTPUT_BINS, 0], np.r_[0 * own, 0 * bins + 1 / OUTPUT_BINS, 0]

    def __call__(self, positions: Floats) -> Drawn:
        pieces = np.searchsorted(self.ends, positions)
        lines = self.lines.take(pieces, axis=1)
        values, scores = lines[::2] + lines[1::2] * positions
        return Drawn(self.axis.marginal.on_grid(values), self.inputs[pieces], scores)
