"""The distribution of one column, in a form that holds nobody's own value."""

from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from lookalike.records import Record

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

NEARBY = 1e-4  # standard deviations, over which the density of a value without a grid is taken


class Shares(Record):
    """The distribution of a column of codes 0, 1, 2..."""

    shares: list[float]

    @property
    def varies(self) -> bool:
        """Whether there is anything for a model to learn."""
        return len(self.shares) > 1

    def draw(self, uniforms: Floats) -> Integers:
        """The code that each uniform number stands for."""
        return np.searchsorted(np.cumsum(self.shares)[:-1], uniforms, side="right")


class Marginal(Record):
    """The distribution of a column of numbers: point masses, and the rest spread between knots.

    With F the distribution function of the values that are not missing,

        F(x) = (the sum of `masses` at `atoms` up to x) + (`levels` interpolated between `knots`).

    Values lie on a grid of spacing `step`, or anywhere if it is 0. The spread part passes over
    the grid points that are atoms, so that those keep exactly their mass.
    """

    atoms: list[float] = []
    masses: list[float] = []
    knots: list[float] = []
    levels: list[float] = []
    missing: float = 0
    step: float = 0
    origin: float = 0  # a point of the grid
    decimals: int | None = None
    # Of the values that are not atoms, the share rounded to each unit or to a coarser one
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
        """The mean and the standard deviation, or 1 in its place if there is only one value."""
        values = self.typical(20_000)
        return float(values.mean()), float(values.std()) if values[0] < values[-1] else 1.0

    def typical(self, count: int) -> Floats:
        """So many values in ascending order, at evenly spaced levels."""
        return self.quantile((np.arange(count) + 0.5) / count)

    def interval(self, values: Floats) -> tuple[Floats, Floats]:
        """P(X < x) and P(X <= x) for each value x on the grid."""
        passed = np.searchsorted(self._atoms[:-1], values)
        start = values - self.step * (passed + 0.5)
        lower = self._mass_below[passed] + self._spread(start)
        upper = self._mass_below[passed] + self._spread(start + self.step) if self.step else lower
        return lower, np.where(self._atoms[passed] == values, lower + self._masses[passed], upper)

    def log_probability(self, values: Floats) -> Floats:
        """That of each value, or of a gap. Off a grid, a value that is no atom has a density."""
        lower, upper = self.interval(values)
        chances = upper - lower
        if not self.step:
            reach = NEARBY * self.moments[1]
            around = np.diff(self.interval(values + np.array([[-reach], [reach]]))[0], axis=0)[0]
            chances = np.where(chances > 0, chances, around / (2 * reach))
        chances = np.where(np.isnan(values), self.missing, chances * (1 - self.missing))
        return np.log(chances.clip(1e-30))

    def quantile(self, levels: Floats, *, on_grid: bool = True) -> Floats:
        """The least value x with P(X <= x) at or above each level."""
        starts, ends = self._atom_intervals
        passed = np.searchsorted(starts, levels, side="right")
        atoms: Floats = self._atoms[passed - 1]
        if not self.knots:
            return atoms
        spread = np.interp(levels - self._mass_below[passed], self._levels, self.squeezed)
        spread += self.step * passed
        return np.where(
            levels <= ends[passed - 1], atoms, self.on_grid(spread) if on_grid else spread
        )

    @cached_property
    def bends(self) -> Floats:
        """The levels between which `quantile` is linear, off the grid."""
        starts, ends = self._atom_intervals
        at_knots = self._levels + self._mass_below[np.searchsorted(self.atoms, self.knots)]
        return np.r_[0, 1, starts, ends[:-1], at_knots].clip(0, 1)

    def draw(self, uniforms: Floats) -> Floats:
        """The value, or NaN, that each uniform number stands for."""
        present = 1 - self.missing
        values = self.quantile(uniforms / present) if present else uniforms
        return np.where(uniforms < present, values, np.nan)

    def on_grid(self, values: Floats) -> Floats:
        """The nearest values of the column's precision."""
        if self.decimals is None:
            return values
        steps = np.round((values - self.origin) / self.step)
        return np.round(self.origin + steps * self.step, self.decimals) + 0.0

    def half_step_above(self, values: Floats) -> Floats:
        """Halfway from the grid point at or below each value to the next."""
        if not self.step:
            return values
        return (
            self.origin
            + (np.floor(np.round((values - self.origin) / self.step, 6)) + 0.5) * self.step
        )

    def nearest(self, values: Floats) -> Floats:
        """The nearest values that can be drawn. NaN stays NaN."""
        if self.knots:
            return self.on_grid(values).clip(*self.bounds)
        atoms = self._atoms[:-1]
        nearest = self._atoms[np.searchsorted((atoms[1:] + atoms[:-1]) / 2, values)]
        return np.where(np.isnan(values), np.nan, nearest)

    def edge_above(self, values: Floats) -> Floats:
        """For each x, the point up to which `nearest` gives x or less."""
        if not self.knots:
            atoms = self._atoms[:-1]
            edges = np.r_[-np.inf, (atoms[1:] + atoms[:-1]) / 2, np.inf]
            return edges[np.searchsorted(atoms, values, side="right")]
        low, high = self.bounds
        return np.select(
            [values < low, values >= high], [-np.inf, np.inf], self.half_step_above(values)
        )

    def rounded(self, values: Floats, uniforms: Floats) -> Floats:
        """Round some of the values that are not atoms, as people round prices."""
        if not self.roundness:
            return values
        units, shares = np.array([(np.inf, 1), *self.roundness]).T
        unit = units[np.searchsorted(-shares, -uniforms, side="right") - 1]
        chosen = np.flatnonzero(unit <= np.abs(values))
        chosen = chosen[~self._is_atom(values[chosen])]
        coarse = np.round(
            np.round(values[chosen] / unit[chosen]) * unit[chosen], self.decimals or 12
        )
        inside = (self.bounds[0] <= coarse) & (coarse <= self.bounds[1]) & ~self._is_atom(coarse)
        values = values.copy()
        values[chosen[inside]] = coarse[inside]
        return values

    def flattened(self, cap: float) -> Self:
        """This distribution with no atom heavier than `cap`, scaled to sum to one again."""
        masses = np.minimum(self.masses, cap)
        total = masses.sum() + (self.levels[-1] if self.levels else 0)
        return self.reweighted(masses / total, self._levels / total)

    def reweighted(self, masses: Floats, levels: Floats) -> Self:
        """The same atoms and knots with other weights."""
        changed = {"masses": masses.tolist(), "levels": levels.tolist()}
        return self.model_construct(**self.model_dump() | changed)

    def _is_atom(self, values: Floats) -> NDArray[np.bool_]:
        return np.equal(self._atoms[np.searchsorted(self._atoms[:-1], values)], values)

    def _spread(self, squeezed: Floats) -> Floats:
        if not self.knots:
            return np.zeros_like(squeezed)
        return np.interp(squeezed, self.squeezed, self._levels)

    # The arrays below end in one more entry, which stands for "no atom".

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
    def _levels(self) -> Floats:
        return np.array(self.levels)

    @cached_property
    def squeezed(self) -> Floats:
        """The knots on an axis from which the atoms' grid points are cut out."""
        return np.array(self.knots) - self.step * np.searchsorted(self.atoms, self.knots)
