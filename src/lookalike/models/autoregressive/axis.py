"""How the network sees a column of numbers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from lookalike.arrays import Floats, Integers
from lookalike.summaries import Marginal

# The sizes below trade resolution against speed and memorising, and are judgements. Saved weights
# depend on them. The first is the greatest share of the axis that a single value takes.
MAX_VALUE_LENGTH = 0.03
MAX_POINTS = 24  # frequent values that get an embedding and an output of their own
MIN_POINT_MASS = 0.002
INPUT_BINS = 192
OUTPUT_BINS = 16
COSINES = 48
EDGE = 1e-4  # scores stop this far from the ends of the axis


@dataclass(frozen=True)
class Placed:
    """The intervals of values on an `Axis`. A missing value lies at 0.5, with no length."""

    lower: Floats
    upper: Floats
    scores: Floats  # the normal score of the interval's midpoint
    point: Integers  # the index in `Axis.points`, or -1
    inputs: Integers  # the value's row in the column's table of embeddings


class Axis:
    """A numeric column's CDF scale from 0 to 1, on which no single value takes more than 3%.

    The most frequent values (`atoms`) and "missing" are point masses (`points`), each with its own
    output and embedding. The other values share bins of equal length.
    """

    def __init__(self, marginal: Marginal) -> None:
        self.marginal, self.line = marginal, marginal.flattened(MAX_VALUE_LENGTH)
        masses = np.array(marginal.masses)
        top = np.sort(np.argsort(-masses, kind="stable")[:MAX_POINTS])
        top = top[masses[top] > MIN_POINT_MASS]
        missing = [marginal.missing] if marginal.missing else []
        self.atoms = np.array(marginal.atoms)[top]
        self.points = np.append(self.atoms, [np.nan] * len(missing))
        self.point_shares = np.append(masses[top] * (1 - marginal.missing), missing)
        self.has_bins = bool(marginal.knots) or len(top) < len(masses)

    @property
    def cell_count(self) -> int:
        """The number of discrete outputs, or cells: the point masses and then the bins."""
        return len(self.points) + OUTPUT_BINS * self.has_bins

    def place(self, values: Floats) -> Placed:
        """Locate values that the marginal can give."""
        missing = np.isnan(values)
        lower, upper = (np.where(missing, 0.5, end) for end in self.line.interval(values))
        middle = (lower + upper) / 2
        nearest = np.searchsorted(self.points, values)
        point = np.where((np.append(self.points, np.inf)[nearest] == values) | missing, nearest, -1)
        point[point == len(self.points)] = -1
        inputs = np.where(point < 0, self.bin(middle, INPUT_BINS), INPUT_BINS + point)
        return Placed(lower, upper, ndtri(middle.clip(EDGE, 1 - EDGE)), point, inputs)

    def anchors(self, values: Floats) -> Floats:
        """Approximate the normal scores of another column's values on this axis; 0 if missing."""
        return np.nan_to_num(np.interp(values, *self._landmarks), copy=False)

    @cached_property
    def _landmarks(self) -> tuple[Floats, Floats]:
        values = np.unique(np.r_[self.line.quantile(ndtr(np.linspace(-3.5, 3.5, 120))), self.atoms])
        return values, self.place(values).scores

    @staticmethod
    def bin(positions: Floats, bins: int) -> Integers:
        """Return the bin of each position, with 0..1 cut into `bins` equal parts."""
        return (positions * bins).astype(np.int64).clip(0, bins - 1)

    def basis(self) -> Floats:
        """Return smooth features of each input, so that nearby values share what they learn.

        The features are the normal score, the standardised value and cos(pi k u) at position u.
        """
        centres = (np.arange(INPUT_BINS) + 0.5) / INPUT_BINS
        positions = np.append(centres, np.mean(self.line.interval(self.atoms), axis=0))
        typical, values = self.marginal.quantile(centres), self.line.quantile(positions)
        scale = np.abs(values).max() or 1.0
        typical, values = typical / scale, values / scale
        standardised = ((values - typical.mean()) / (typical.std() + 1e-12)).clip(-5, 5)
        k = np.arange(1, COSINES + 1)
        cosines = np.cos(np.pi * positions[:, None] * k)
        return np.column_stack([ndtri(positions.clip(EDGE, 1 - EDGE)), standardised, cosines])
