"""SMOTE as a generator."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import Field

from lookalike.models.base import Block, Domain, Method, Outcome, Training
from lookalike.models.gaps import Gaps
from lookalike.models.neighbours import as_points, classes, kept_rows
from lookalike.models.resampling import stratified
from lookalike.models.run import Run
from lookalike.models.scales import Linear
from lookalike.summaries import Integers


class SMOTE(Method):
    """Rows on the segments between real rows and their neighbours (Chawla et al. 2002).

        x + u * (x' - x),    u ~ U(margin / 2, 1 - margin / 2)

    Here x' is one of the k nearest rows of x's class. A category takes the value that most of those
    k have. This is a baseline that stays close to real rows, and is not for release.
    """

    keeps_rows = True

    name: Literal["smote"] = "smote"
    k: int = Field(default=5, ge=1, le=100)
    """Neighbours of a row. A smaller class makes do with the rows that it has."""
    margin: float = Field(default=0, ge=0, le=1)
    """The share of each segment, at its two ends, that is left out."""

    def fit(self, domain: Domain, training: Training, run: Run) -> tuple["Segments", Outcome]:
        from sklearn.neighbors import NearestNeighbors

        gaps = Gaps(domain)
        rows = kept_rows(gaps, training, run.generator("gaps"))
        scale = Linear.between([number.bounds for number in domain.numbers])
        points = as_points(scale.apply(rows.numbers) / 2, rows.codes)
        groups = classes(domain, rows)
        neighbours = np.tile(np.arange(len(rows))[:, None], self.k)
        for members in groups:
            if found := min(self.k, len(members) - 1):
                index = NearestNeighbors(n_neighbors=found).fit(points[members])
                nearest = index.kneighbors(return_distance=False)
                neighbours[members] = members[nearest[:, np.arange(self.k) % found]]
        return Segments(gaps, rows, np.concatenate(groups), neighbours, self.margin), Outcome()


@dataclass(frozen=True)
class Segments:
    """Real rows, and the neighbours of each from the nearest on."""

    gaps: Gaps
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
        return self.gaps.emptied(Block.of(list(start + along * (end - start)), codes, rows))

    def state(self) -> dict[str, np.ndarray]:
        return {}


def majority(votes: Integers) -> Integers:
    """The commonest value in each row of votes, and the first of them in a tie."""
    counts = (votes[:, :, None] == votes[:, None]).sum(axis=2)
    return votes[np.arange(len(votes)), counts.argmax(axis=1)]
