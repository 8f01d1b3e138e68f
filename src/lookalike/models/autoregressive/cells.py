"""A column cut into cells, and the features that a log-linear regression sees of each cell."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

from lookalike.arrays import Floats, Integers
from lookalike.models.autoregressive.axis import Axis
from lookalike.summaries import Shares

# Saved coefficients depend on these, which trade resolution against speed and are judgements.
EVEN_CELLS = 40
EMPTY = 5e-5  # the share of a column below which an interval gets no cell
MOST_LEVELS = 32  # the commonest categories, which get an indicator
HEAVY = 0.1  # the share of the rows from which a number's value gets an indicator
DOMINANT = 0.35  # and from which that indicator has main effects
SKEWED = 0.9  # the squared correlation of x and z, below which both are tried as the scale
COSINES = np.arange(2, 6)


@dataclass(frozen=True)
class Cells:
    """A category's values, or intervals of a number's values followed by "missing".

    The first `main` features carry the main effects. The next `optional` ones enter a regression
    only where the data calls for them. The rest only shape the column's own distribution.
    """

    shares: Floats
    features: Floats  # (feature, cell)
    main: int
    optional: int = 0
    cuts: Floats | None = None  # the least value of each interval but the first
    spans: Floats | None = None  # the start and length of each cell on the column's `Scale`
    moments: tuple[float, float] = (0, 1)  # a number's mean and standard deviation

    @classmethod
    def of_category(cls, category: Shares) -> Self:
        """Give each common category an indicator. Of two categories, one indicator tells all."""
        shares = np.array(category.shares)
        common = np.argsort(-shares, kind="stable")[len(shares) == 2 : MOST_LEVELS]
        features = (common[:, None] == np.arange(len(shares))) - shares[common, None]
        return cls(shares, features, len(common))

    @classmethod
    def of_number(cls, axis: Axis) -> Self:
        """Describe each interval by its mean value x and its normal score z, and by curves."""
        marginal, line, cuts = axis.marginal, axis.line, _cuts(axis)
        edges, below = (np.r_[0, own.interval(cuts)[0], 1] for own in (line, marginal))
        shares, lengths = np.diff(below).clip(1e-9), np.diff(edges)
        inside = line.quantile(edges[:-1, None] + lengths[:, None] * (np.arange(6) + 0.5) / 6)
        unit = np.abs(inside).max() or 1  # so that no square overflows
        means = (inside / unit).mean(axis=1)
        mean = means @ shares
        deviation = np.sqrt((means - mean) ** 2 @ shares) or 1
        middles = (below[:-1] + shares / 2).clip(1e-4, 1 - 1e-4)
        x, z, moments = (means - mean) / deviation, ndtri(middles), (mean * unit, deviation * unit)
        # A value that very many rows have, such as 0, may be a category of its own.
        is_main = shares >= (DOMINANT if len(shares) > 3 else 0)
        indicators = np.eye(len(shares))
        main = [x, *indicators[is_main]][: max(len(shares) - 1, 1)]
        curves = [z, z**2 / 2, x**2 / 2, *np.cos(np.pi * COSINES[:, None] * middles)]
        rows = [*main, *curves, *indicators[~is_main & (shares >= HEAVY)]][
            : max(len(shares) - 1, 1)
        ]
        # With the log density as a feature, a distribution can be normal in x itself.
        densities = [np.log(shares / np.gradient(x).clip(1e-9))] if len(x) > len(rows) + 1 else []
        features, optional = np.array([*rows, *densities]), len(rows) - len(main)
        features -= (features @ shares)[:, None]
        spans = np.array([edges[:-1], lengths])
        if not marginal.missing:
            return cls(shares, features, len(main), optional, cuts, spans, moments)
        shares = np.append(shares * (1 - marginal.missing), marginal.missing)
        is_missing = np.eye(len(shares))[-1] - marginal.missing
        features = np.vstack([is_missing, np.pad(features, ((0, 0), (0, 1)))])
        features[:2] = features[[1, 0]]  # x stays first
        spans = np.column_stack([spans, [1 + len(axis.points), 0]])
        return cls(shares, features, len(main) + 1, optional, cuts, spans, moments)

    @property
    def is_skewed(self) -> bool:
        """Whether a number's x and its normal score z, the first optional feature, differ much."""
        if not self.optional:
            return False
        covariance = np.cov(self.features[[0, self.main]], aweights=self.shares)
        return bool(covariance[0, 1] ** 2 < SKEWED * covariance[0, 0] * covariance[1, 1])

    def predictors(self, values: np.ndarray) -> np.ndarray:
        """Return the features (feature, row) that later columns see. A number's x is exact."""
        table = self.features[: self.main + self.optional].astype(np.float32)
        features = table.take(self.of(values), axis=1)
        if self.cuts is not None:
            features[0] = np.nan_to_num((values - self.moments[0]) / self.moments[1])
        return features

    def of(self, values: np.ndarray) -> Integers:
        """Return the cell of each code or number."""
        if self.cuts is None:
            return values
        cells = np.searchsorted(self.cuts, values, side="right")
        return np.where(np.isnan(values), len(self.shares) - 1, cells)


def _cuts(axis: Axis) -> Floats:
    """Cut a number evenly by rank and by value, at its frequent values, and in its empty gaps."""
    line, step, evenly = axis.line, axis.marginal.step, np.arange(EVEN_CELLS) / EVEN_CELLS
    knots, above_atoms = np.array(line.knots), np.nextafter(axis.atoms + step, np.inf)
    gaps = np.flatnonzero(np.diff(line.levels) < EMPTY)
    by_value = np.interp(evenly, [0, 1], line.bounds)
    cuts = np.r_[
        line.quantile(evenly), by_value, axis.atoms, above_atoms, knots[gaps], knots[gaps + 1]
    ]
    cuts = np.unique(line.on_grid(cuts))
    # Cuts with next to nothing between them become one, halfway between the first and the last.
    positions = np.r_[0, line.interval(cuts)[0], 1]
    ends = np.flatnonzero(np.diff(positions) > EMPTY)
    return line.on_grid((cuts[ends[:-1]] + cuts[ends[1:] - 1]) / 2)
