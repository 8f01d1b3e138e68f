"""SMOTE as a generator."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import Field

from lookalike.arrays import Integers
from lookalike.models.base import Block, Domain, Method, Outcome, Training
from lookalike.models.missing import MissingIndicators
from lookalike.models.neighbours import as_points, classes, kept_rows, majority
from lookalike.models.resampling import stratified
from lookalike.models.run import Run
from lookalike.models.scales import Linear


class SMOTE(Method):
    """Interpolates between real rows and their neighbours (Chawla et al. 2002).

        x + u * (x' - x),    u ~ U(margin / 2, 1 - margin / 2)

    Here x' is one of the k nearest rows of x's class. A categorical column takes the most common
    value among those k. This is a baseline that stays close to real rows, and is not for release.

    >>> import lookalike as ll
    >>> ll.SMOTE(k=3)
    SMOTE(name='smote', k=3, margin=0)
    """

    keeps_rows = True

    name: Literal["smote"] = "smote"
    k: int = Field(default=5, ge=1, le=100)
    """The number of neighbours of a row. A smaller class uses all of its rows."""
    margin: float = Field(default=0, ge=0, le=1)
    """The share of each segment, at its two ends, that is left out."""

    def fit(self, domain: Domain, training: Training, run: Run) -> tuple["Segments", Outcome]:
        from sklearn.neighbors import NearestNeighbors

        indicators = MissingIndicators(domain)
        rows = kept_rows(indicators, training, run.generator("gaps"))  # the name seeds the stream
        scale = Linear.between([number.bounds for number in domain.numbers])
        points = as_points(scale.apply(rows.numbers) / 2, rows.codes)
        groups = classes(domain, rows)
        neighbours = np.tile(np.arange(len(rows))[:, None], self.k)
        for members in groups:
            if found := min(self.k, len(members) - 1):
                index = NearestNeighbors(n_neighbors=found).fit(points[members])
                nearest = index.kneighbors(return_distance=False)
                neighbours[members] = members[nearest[:, np.arange(self.k) % found]]
        by_class = np.concatenate(groups)
        return Segments(indicators, rows, by_class, neighbours, self.margin), Outcome()


@dataclass(frozen=True)
class Segments:
    """A fitted SMOTE: the real rows, and each row's neighbours in order of distance."""

    indicators: MissingIndicators
    rows: Block
    by_class: Integers
    neighbours: Integers
    margin: float

    def sample(self, rows: int, rng: np.random.Generator) -> Block:
        evenly = stratified(rows, rng)  # keeps the classes' shares
        starts = self.by_class[(evenly * len(self.by_class)).astype(np.int64)]
        near = self.neighbours[starts]
        ends = near[np.arange(rows), rng.integers(near.shape[1], size=rows)]
        along = rng.uniform(self.margin / 2, 1 - self.margin / 2, rows)
        start, end = self.rows.numbers[:, starts], self.rows.numbers[:, ends]
        codes = [majority(column[near]) for column in self.rows.codes]
        return self.indicators.emptied(Block.of(list(start + along * (end - start)), codes, rows))

    def state(self) -> dict[str, np.ndarray]:
        return {}
