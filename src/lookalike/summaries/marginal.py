"""The distribution of one column, in a form that stores no individual's value."""

from functools import cached_property
from typing import Self

import numpy as np

from lookalike.arrays import Flags, Floats, Integers
from lookalike.records import Record

NEARBY = 1e-4  # half the window, in standard deviations, over which a density is estimated
OFF_GRID = 1e280  # larger values are left as they are, since counting their steps would overflow


class Shares(Record):
    """The distribution of a column of codes 0, 1, 2..."""

    shares: list[float]

    @property
    def varies(self) -> bool:
        """Whether there is anything for a model to learn."""
        return len(self.shares) > 1

    def draw(self, uniforms: Floats) -> Integers:
        """Map uniform numbers to codes, by the inverse distribution function."""
        return np.searchsorted(np.cumsum(self.shares)[:-1], uniforms, side="right")


class Marginal(Record):
    """The distribution of a numeric column: point masses (atoms) plus a piecewise uniform part.

    With F the distribution function of the values that are not missing,

        F(x) = (the sum of `masses` at `atoms` up to x) + (`levels` interpolated between `knots`).

    So `levels` are the cumulative probabilities of the piecewise uniform part at the knots. Values
    lie on a grid of spacing `step`, or anywhere if `step` is 0. The piecewise uniform part skips
    the grid points that are atoms, so that each atom keeps exactly its mass.
    """

    atoms: list[float] = []
    masses: list[float] = []
    knots: list[float] = []
    levels: list[float] = []
    missing: float = 0
    step: float = 0
    origin: float = 0  # a point of the grid
    decimals: int | None = None
    # Pairs (unit, share of the non-atom values that are rounded to this unit or a coarser one).
    roundness: list[tuple[float, float]] = []

    @property
    def varies(self) -> bool:
        """Whether there is anything for a model to learn."""
        return bool(self.knots) or len(self.atoms) + (self.missing > 0) > 1

    @cached_property
    def bounds(self) -> tuple[float, float]:
        """The least and the greatest value that can be drawn."""
        ends = self.quantile(np.array([1e-9, 1 - 1e-9]))
        return float(ends[0]), float(ends[1])

    @cached_property
    def moments(self) -> tuple[float, float]:
        """The mean and the standard deviation. The latter is 1 for a constant column."""
        values = self.typical(20_000)
        if not (span := values[-1] - values[0]):
            return float(values[0]), 1.0
        return float(values.mean()), float((values / span).std() * span)  # no square overflows

    def typical(self, count: int) -> Floats:
        """Return `count` quantiles at evenly spaced probabilities, in ascending order."""
        return self.quantile((np.arange(count) + 0.5) / count)

    def interval(self, values: Floats) -> tuple[Floats, Floats]:
        """P(X < x) and P(X <= x) for each value x on the grid."""
        passed = np.searchsorted(self._atoms[:-1], values)
        start = values - self.step * (passed + 0.5)
        lower = self._mass_below[passed] + self._spread(start)
        upper = self._mass_below[passed] + self._spread(start + self.step) if self.step else lower
        return lower, np.where(self._atoms[passed] == values, lower + self._masses[passed], upper)

    def log_probability(self, values: Floats) -> Floats:
        """The log probability of each value or NaN. Without a grid, non-atoms get a log density."""
        lower, upper = self.interval(values)
        chances = upper - lower
        if not self.step:
            reach = NEARBY * self.moments[1]
            around = np.diff(self.interval(values + np.array([[-reach], [reach]]))[0], axis=0)[0]
            chances = np.where(chances > 0, chances, around / (2 * reach))
        chances = np.where(np.isnan(values), self.missing, chances * (1 - self.missing))
        return np.log(chances.clip(1e-30))

    def quantile(self, q: Floats, *, on_grid: bool = True) -> Floats:
        """For each probability q, the least value x with P(X <= x) >= q."""
        starts, ends = self._atom_intervals
        passed = np.searchsorted(starts, q, side="right")
        atoms: Floats = self._atoms[passed - 1]
        if not self.knots:
            return atoms
        spread = np.interp(q - self._mass_below[passed], self._cdf_values, self.squeezed)
        spread += self.step * passed
        return np.where(q <= ends[passed - 1], atoms, self.on_grid(spread) if on_grid else spread)

    @cached_property
    def bends(self) -> Floats:
        """The probabilities between which `quantile(on_grid=False)` is linear."""
        starts, ends = self._atom_intervals
        at_knots = self._cdf_values + self._mass_below[np.searchsorted(self.atoms, self.knots)]
        return np.r_[0, 1, starts, ends[:-1], at_knots].clip(0, 1)

    def draw(self, uniforms: Floats) -> Floats:
        """Map uniform numbers to values or NaN, by the inverse distribution function."""
        present = 1 - self.missing
        values = self.quantile(uniforms / present) if present else uniforms
        return np.where(uniforms < present, values, np.nan)

    def on_grid(self, values: Floats) -> Floats:
        """Round values to the column's grid."""
        if self.decimals is None:
            return values
        inside = np.clip(values, -OFF_GRID, OFF_GRID)
        steps = np.round((inside - self.origin) / self.step)
        rounded = np.round(self.origin + steps * self.step, self.decimals) + 0.0
        return np.where(inside == values, rounded, values)

    def half_step_above(self, values: Floats) -> Floats:
        """Halfway from the grid point at or below each value to the next."""
        if not self.step:
            return values
        inside = np.clip(values, -OFF_GRID, OFF_GRID)
        steps = np.floor(np.round((inside - self.origin) / self.step, 6))
        return np.where(inside == values, self.origin + (steps + 0.5) * self.step, values)

    def nearest(self, values: Floats) -> Floats:
        """The nearest values that can be drawn. NaN stays NaN."""
        if self.knots:
            return self.on_grid(values).clip(*self.bounds)
        atoms = self._atoms[:-1]
        nearest = self._atoms[np.searchsorted((atoms[1:] + atoms[:-1]) / 2, values)]
        return np.where(np.isnan(values), np.nan, nearest)

    def edge_above(self, values: Floats) -> Floats:
        """For each x, the largest number that `nearest` maps to x or less."""
        if not self.knots:
            atoms = self._atoms[:-1]
            edges = np.r_[-np.inf, (atoms[1:] + atoms[:-1]) / 2, np.inf]
            return edges[np.searchsorted(atoms, values, side="right")]
        low, high = self.bounds
        edges = self.half_step_above(values)
        return np.select([values < low, values >= high], [-np.inf, np.inf], edges)

    def rounded(self, values: Floats, uniforms: Floats) -> Floats:
        """Round non-atom values to coarser units in the shares of `roundness`, as for prices."""
        if not self.roundness:
            return values
        units, shares = np.array([(np.inf, 1), *self.roundness]).T
        unit = units[np.searchsorted(-shares, -uniforms, side="right") - 1]
        chosen = np.flatnonzero((unit <= np.abs(values)) & (np.abs(values) < OFF_GRID))
        chosen = chosen[~self._is_atom(values[chosen])]
        multiples = np.round(values[chosen] / unit[chosen])
        coarse = np.round(multiples * unit[chosen], self.decimals or 12)
        inside = (self.bounds[0] <= coarse) & (coarse <= self.bounds[1]) & ~self._is_atom(coarse)
        values = values.copy()
        values[chosen[inside]] = coarse[inside]
        return values

    def flattened(self, cap: float) -> Self:
        """Cap each atom's mass at `cap`, and renormalise the distribution."""
        masses = np.minimum(self.masses, cap)
        total = masses.sum() + (self.levels[-1] if self.levels else 0)
        return self.reweighted(masses / total, self._cdf_values / total)

    def reweighted(self, masses: Floats, cdf_values: Floats) -> Self:
        """The same atoms and knots with other weights."""
        changed = {"masses": masses.tolist(), "levels": cdf_values.tolist()}
        return self.model_construct(**self.model_dump() | changed)

    def _is_atom(self, values: Floats) -> Flags:
        return np.equal(self._atoms[np.searchsorted(self._atoms[:-1], values)], values)

    def _spread(self, squeezed: Floats) -> Floats:
        if not self.knots:
            return np.zeros_like(squeezed)
        return np.interp(squeezed, self.squeezed, self._cdf_values)

    # `_atoms`, `_masses` and the interval ends have an extra last entry that means "no atom".

    @cached_property
    def _atoms(self) -> Floats:
        return np.array([*self.atoms, np.nan])

    @cached_property
    def _masses(self) -> Floats:
        return np.array([*self.masses, 0.0])

    @cached_property
    def _mass_below(self) -> Floats:
        return np.cumsum([0.0, *self.masses])

    @cached_property
    def _atom_intervals(self) -> tuple[Floats, Floats]:
        starts, ends = self.interval(self._atoms[:-1])
        return starts, np.append(ends, -1)

    @cached_property
    def _cdf_values(self) -> Floats:
        return np.array(self.levels)

    @cached_property
    def squeezed(self) -> Floats:
        """The knots on an axis from which the atoms' grid points have been removed."""
        return np.array(self.knots) - self.step * np.searchsorted(self.atoms, self.knots)
