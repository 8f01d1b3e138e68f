"""Condensation: small groups of neighbours, replaced by their means and covariances."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import Field

from lookalike.arrays import Floats, Integers
from lookalike.errors import LookalikeError
from lookalike.models.base import Block, Domain, Method, Outcome, Training
from lookalike.models.missing import MissingIndicators
from lookalike.models.neighbours import Remaining, classes, kept_rows, patches, standardised
from lookalike.models.run import Run
from lookalike.models.scales import Linear


class Condensation(Method):
    """Samples each group of k neighbours from its mean m and covariance V diag(e) V'.

        x = m + V u,    u_i ~ U(-sqrt(3 e_i), sqrt(3 e_i))

    After Aggarwal and Yu (2004). Each categorical column is drawn independently from the group's
    rows. This is a baseline that stays close to real rows, and is not for release.

    >>> import lookalike as ll
    >>> ll.Condensation(k=30)
    Condensation(name='condensation', k=30)
    """

    keeps_rows = True
    dial = [{"k": k} for k in (3, 10, 30, 100)]

    name: Literal["condensation"] = "condensation"
    k: int = Field(default=10, ge=1)
    """The fewest rows in a group, unless a class has fewer. More is more private."""

    def fit(self, domain: Domain, training: Training, run: Run) -> tuple["Condensed", Outcome]:
        indicators, rng = MissingIndicators(domain), run.generator("groups")
        rows = kept_rows(indicators, training, rng)
        if self.k > len(rows):
            raise LookalikeError(f"k is {self.k:,}, but it can be at most {len(rows):,} rows here.")
        points = standardised(domain, rows)
        groups = [
            patch[group]
            for members in classes(domain, rows)
            for patch in patches(points, members, self.k)
            for group in condense(points[patch], self.k, rng)
        ]
        scale = Linear.standard(domain.numbers)
        scaled = scale.apply(rows.numbers)
        means = np.array([scaled[:, group].mean(axis=1) for group in groups])
        sizes = np.array([len(group) for group in groups])
        axes = np.zeros((len(groups), min(sizes.max(), len(scaled)), len(scaled)))
        for group, mean, own in zip(groups, means, axes, strict=True):
            _, lengths, directions = np.linalg.svd(scaled[:, group].T - mean, full_matrices=False)
            own[: len(lengths)] = directions * lengths[:, None] / len(group) ** 0.5
        codes = rows.codes[:, np.concatenate(groups)]
        return Condensed(indicators, scale, sizes, means, axes, codes), Outcome()


def condense(points: Floats, k: int, rng: np.random.Generator) -> list[Integers]:
    """Take random rows with their k - 1 nearest. Rows left over join the nearest centroid."""
    remaining, groups = Remaining(points), []
    while len(remaining.rows) >= k:
        distances = remaining.distances(points[rng.choice(remaining.rows)])
        groups.append(remaining.take(np.argpartition(distances, k - 1)[:k]))
    if not groups:
        return [remaining.rows]
    centroids = Remaining(points[np.array(groups)].mean(axis=1))
    for row in remaining.rows:
        nearest = centroids.distances(points[row]).argmin()
        groups[nearest] = np.append(groups[nearest], row)
    return groups


@dataclass(frozen=True)
class Condensed:
    """Each group's size, mean, principal axes (one standard deviation long) and rows' codes."""

    indicators: MissingIndicators
    scale: Linear
    sizes: Integers
    means: Floats
    axes: Floats
    codes: Integers

    def sample(self, rows: int, rng: np.random.Generator) -> Block:
        groups = rng.choice(len(self.sizes), rows, p=self.sizes / self.sizes.sum())
        along = rng.uniform(-(3**0.5), 3**0.5, (self.axes.shape[1], rows, 1))
        scaled = self.means[groups] + sum(u * self.axes[groups, i] for i, u in enumerate(along))
        ends = np.cumsum(self.sizes)[groups]
        members = rng.integers(ends - self.sizes[groups], ends, (len(self.codes), rows))
        codes = np.take_along_axis(self.codes, members, axis=1)
        return self.indicators.emptied(Block(self.scale.undo(scaled.T), codes))

    def state(self) -> dict[str, np.ndarray]:
        return {}
