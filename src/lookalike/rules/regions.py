"""The rule that a point lies inside its region, as a house does in its postcode's area."""

from collections.abc import Iterator
from itertools import combinations
from typing import Literal, Self

import numpy as np
import polars as pl

from lookalike.arrays import Floats, Integers, standard_deviation
from lookalike.columns import from_numbers, to_numbers
from lookalike.columns.category import positions_in
from lookalike.errors import LookalikeError
from lookalike.io.dtypes import DType
from lookalike.io.table import Level
from lookalike.rules.base import Rule
from lookalike.rules.evidence import TYPO_SHARE, Evidence
from lookalike.rules.grid import Grid
from lookalike.rules.language import column
from lookalike.rules.search.prototypes import fit_prototypes, margins, nearest
from lookalike.schema.model import quoted
from lookalike.summaries import MIN_PEOPLE

# These are judgements.
MIN_REGIONS = 4  # fewer are more likely classes that two measurements nearly tell apart
MIN_VALUES, MOST_AXES = 50, 8  # that a coordinate has; the columns among which two are sought
SCREENED_ROWS, FITTED_ROWS = 500, 12_000
MAX_NEIGHBOUR_ERROR = 0.3  # how often the nearest point has another region, against chance
MIN_CELL, MOST_CELLS = 20, 500  # the people that a prototype starts from, and the prototypes
CLEAR_MARGIN = 0.25  # by which a point must lie in another region to break the rule
PULLS = 6  # each halves the distance of a point that is still outside from its prototype


class Regions(Rule):
    """`x, y lie in region`. A point belongs to the region of the nearest of some prototypes.

    A model blurs borders, so a drawn point that lies beyond one is reflected back across it. That
    keeps the density up to the border, and all that the region says of the other columns.
    """

    type: Literal["regions"] = "regions"
    axes: dict[str, Grid]
    region: str
    dtype: DType
    levels: list[Level]
    origin: list[float]  # with `scale`, it standardises the coordinates
    scale: list[float]
    prototypes: list[list[float]]
    labels: list[int]  # each prototype's place in `levels`

    @classmethod
    def find(cls, evidence: Evidence) -> Iterator[list[Self]]:
        """Fit the categories that a point in two numbers nearly always shares with the next one."""
        sizes = {name: summary.levels.height for name, summary in evidence.summaries.items()}
        numbers = [n for n in evidence.names("number") if sizes[n] >= MIN_VALUES]
        numbers = sorted(numbers, key=lambda name: evidence.grid(name).decimals == 0)[:MOST_AXES]
        regions = [n for n in evidence.names("category") if sizes[n] >= MIN_REGIONS]
        if len(numbers) < 2 or not regions or len(evidence.sample) < MIN_REGIONS * MIN_CELL:
            return
        values = evidence.matrix(map(column, numbers))[:SCREENED_ROWS]
        values = np.nan_to_num((values - np.nanmean(values, axis=0)) / standard_deviation(values))
        squares = {
            n: np.subtract.outer(v, v) ** 2
            for n, v in zip(numbers, values.astype("f").T, strict=True)
        }
        codes = np.column_stack([evidence.codes(name)[:SCREENED_ROWS] for name in regions])
        by_chance, apart = (
            (codes != np.roll(codes, 1, axis=0)).mean(axis=0),
            1e9 * np.eye(len(codes), dtype="f"),
        )

        def errors(distances: Floats) -> Floats:
            return (codes != codes[(distances + apart).argmin(axis=1)]).mean(axis=0) / by_chance

        alone = {name: errors(squares[name]) for name in numbers}
        for x, y in combinations(numbers, 2):
            together = errors(squares[x] + squares[y])
            is_found = (together <= MAX_NEIGHBOUR_ERROR) & (
                together < np.minimum(alone[x], alone[y]) / 2
            )
            for place in sorted(np.flatnonzero(is_found), key=lambda i: -sizes[regions[i]])[:1]:
                rule = cls._fitted(evidence, [x, y], regions[place])
                if rule and (rule._margins(evidence.checked.frame) > 0).mean() <= TYPO_SHARE:
                    yield [rule]

    @classmethod
    def declared(cls, names: list[str], evidence: Evidence) -> list[Self]:
        """Build the rule for two coordinates and a category."""
        kinds = [evidence.schema.column(name).kind for name in names]
        rule = kinds == ["number", "number", "category"] and cls._fitted(
            evidence, names[:2], names[2]
        )
        if not rule:
            raise LookalikeError("it needs two numbers, and a category with common levels")
        return [rule]

    @classmethod
    def _fitted(cls, evidence: Evidence, axes: list[str], region: str) -> Self | None:
        """Fit one prototype to each region, or several if the borders are not straight."""
        frame = evidence.one_each(region, axes).drop_nulls().head(FITTED_ROWS)
        frame = frame.filter(pl.len().over(region) >= MIN_PEOPLE)
        levels = frame[region].unique().sort()
        if len(levels) < 2 or levels.dtype.is_temporal():
            return None
        points, regions = _coordinates(frame, axes), positions_in(levels, frame[region])
        scale = [float(f"{own:.2g}") or 1 for own in standard_deviation(points)]
        origin = np.round(points.mean(axis=0) / scale, 1) * scale
        points, fits = (points - origin) / scale, []
        for least in (len(points), max(MIN_CELL, len(points) // MOST_CELLS)):
            prototypes, labels = fit_prototypes(points, regions, least)
            ends = (prototypes[own[:, 0]] for own in nearest(points, regions, prototypes, labels))
            # Each prototype must mend a point, to be worth its place.
            fits.append(((margins(points, *ends) > 0).sum() + len(labels) / 4, prototypes, labels))
        _, prototypes, labels = min(fits, key=lambda fit: fit[0])
        return cls(
            axes={name: evidence.grid(name) for name in axes},
            region=region,
            dtype=levels.dtype,
            levels=levels.to_list(),
            origin=origin.tolist(),
            scale=scale,
            prototypes=prototypes.round(3).tolist(),
            labels=labels.tolist(),
        )

    @property
    def text(self) -> str:
        return f"{', '.join(map(quoted, self.axes))} lie in {quoted(self.region)}"

    @property
    def reads(self) -> list[str]:
        return [self.region]

    @property
    def writes(self) -> list[str]:
        return list(self.axes)

    def restore(self, drawn: pl.DataFrame) -> pl.DataFrame:
        points, regions = self._located(drawn)
        moved, outside = points.copy(), np.flatnonzero(self._margins(drawn) > 0)
        if not len(changed := outside):
            return drawn
        for attempt in range(PULLS):
            own, other = self._ends(moved[outside], regions[outside])
            is_outside = margins(moved[outside], own, other) > 0
            outside, own, other = outside[is_outside], own[is_outside], other[is_outside]
            across, middle = other - own, (own + other) / 2
            beyond = ((moved[outside] - middle) * across).sum(axis=1) / (across**2).sum(axis=1)
            reflected = moved[outside] - 2 * beyond[:, None] * across
            moved[outside] = reflected if attempt < 2 else (moved[outside] + own) / 2
        moved = moved.clip(np.nanmin(points, axis=0), np.nanmax(points, axis=0))
        values = (moved[changed] * self.scale + self.origin).T
        return drawn.with_columns(
            drawn[name].clone().scatter(changed, from_numbers(grid.rounded(own), drawn[name].dtype))
            for (name, grid), own in zip(self.axes.items(), values, strict=True)
        )

    def is_broken(self, rows: pl.DataFrame) -> np.ndarray:
        return self._margins(rows) > CLEAR_MARGIN

    def _located(self, frame: pl.DataFrame) -> tuple[Floats, Integers]:
        """Return the standardised points, and their regions' places in `levels`, or -1."""
        regions = positions_in(pl.Series(self.levels, dtype=self.dtype), frame[self.region])
        return (_coordinates(frame, self.writes) - self.origin) / self.scale, regions

    def _ends(self, points: Floats, regions: Integers) -> tuple[Floats, Floats]:
        """Return each point's nearest prototype of its own region, and of any other."""
        prototypes = np.array(self.prototypes)
        own, other = nearest(points, regions, prototypes, np.array(self.labels))
        return prototypes[own[:, 0]], prototypes[other[:, 0]]

    def _margins(self, frame: pl.DataFrame) -> Floats:
        points, regions = self._located(frame)
        return np.where(regions >= 0, margins(points, *self._ends(points, regions)), np.nan)


def _coordinates(frame: pl.DataFrame, axes: list[str]) -> Floats:
    return np.column_stack([to_numbers(frame[name]) for name in axes])
