"""How the network sees a column of numbers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from lookalike.summaries import Floats, Integers, Marginal

HEAVIEST = 0.03  # no single value takes more of the axis than this
OWN_ATOMS = 24
LIGHTEST_OWN_ATOM = 0.002
INPUT_BINS = 192
OUTPUT_BINS = 16
COSINES = 48
EDGE = 1e-4  # scores stop this far from the ends of the axis


@dataclass(frozen=True)
class Placed:
    """Where values lie on an axis. A missing value lies in the middle, with no length."""

    lower: Floats
    upper: Floats
    scores: Floats  # the normal score of the middle
    own: Integers  # which of the axis's own values it is, or -1
    inputs: Integers  # its row in the table of embeddings


class Axis:
    """A column's values laid out from 0 to 1, each as long as it is frequent, up to a limit.

    The most frequent values, and "missing", are also its `own` values: they get their own output
    and embedding. The others share bins of equal length.
    """

    def __init__(self, marginal: Marginal) -> None:
        self.marginal, self.line = marginal, marginal.flattened(HEAVIEST)
        masses = np.array(marginal.masses)
        top = np.sort(np.argsort(-masses, kind="stable")[:OWN_ATOMS])
        top = top[masses[top] > LIGHTEST_OWN_ATOM]
        missing = [marginal.missing] if marginal.missing else []
        self.atoms = np.array(marginal.atoms)[top]
        self.own = np.append(self.atoms, [np.nan] * len(missing))
        self.own_shares = np.append(masses[top] * (1 - marginal.missing), missing)
        self.has_bins = bool(marginal.knots) or len(top) < len(masses)

    @property
    def cell_count(self) -> int:
        """How many outputs it has: own values, then bins."""
        return len(self.own) + OUTPUT_BINS * self.has_bins

    def place(self, values: Floats) -> Placed:
        """Locate values that the marginal can give."""
        missing = np.isnan(values)
        lower, upper = (np.where(missing, 0.5, end) for end in self.line.interval(values))
        middle = (lower + upper) / 2
        nearest = np.searchsorted(self.own, values)
        own = np.where((np.append(self.own, np.inf)[nearest] == values) | missing, nearest, -1)
        own[own == len(self.own)] = -1
        inputs = np.where(own < 0, self.bin(middle, INPUT_BINS), INPUT_BINS + own)
        return Placed(lower, upper, ndtri(middle.clip(EDGE, 1 - EDGE)), own, inputs)

    def anchors(self, values: Floats) -> Floats:
        """About the scores that another column's values would have here, and 0 for a gap."""
        return np.nan_to_num(np.interp(values, *self._landmarks), copy=False)

    @cached_property
    def _landmarks(self) -> tuple[Floats, Floats]:
        values = np.unique(np.r_[self.line.quantile(ndtr(np.linspace(-3.5, 3.5, 120))), self.atoms])
        return values, self.place(values).scores

    @staticmethod
    def bin(positions: Floats, bins: int) -> Integers:
        """Which of so many equal bins each position is in."""
        return (positions * bins).astype(np.int64).clip(0, bins - 1)

    def basis(self) -> Floats:
        """Smooth functions of each input's position, so that neighbours share what they learn.

        They are its normal score, its value in standard deviations, and cos(pi k u).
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
