"""The Gaussian copula."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from lookalike.models.base import Block, Domain, Method, Model, Outcome, Training
from lookalike.models.gaps import Gaps
from lookalike.models.run import Run
from lookalike.models.scales import from_normal_scores, normal_scores
from lookalike.summaries import Floats, Marginal


class Copula(Method):
    """Each column keeps its own distribution F, and their normal scores are jointly normal.

        z ~ N(0, R),    x_j = F_j^-1(Phi(z_j))

    A category counts as a number with a point mass at each code. R is the correlation of the real
    scores, shrunk towards the identity by (columns / rows)^2: with as many columns as rows, it
    would otherwise confine the output to the span of the real rows.
    """

    name: Literal["copula"] = "copula"

    def fit(self, domain: Domain, training: Training, run: Run) -> tuple[Model, Outcome]:
        gaps, rng = Gaps(domain), run.generator("ties")
        columns = _as_numbers(gaps.domain)
        products = np.zeros((len(columns), len(columns)))
        for block in training.everything():
            block = gaps.filled(block, rng)
            scores = normal_scores(columns, np.vstack([block.numbers, block.codes]), rng)
            products += scores @ scores.T
        norms = np.sqrt(products.diagonal()) + 1e-9
        shrinkage = np.clip((len(columns) / domain.rows) ** 2, 1e-9, 1)
        correlations = (1 - shrinkage) * products / np.outer(norms, norms)
        np.fill_diagonal(correlations, 1)
        return JointlyNormal(gaps, correlations), Outcome()

    def restore(self, domain: Domain, state: Mapping[str, np.ndarray]) -> Model:
        return JointlyNormal(Gaps(domain), state["correlations"])


@dataclass(frozen=True)
class JointlyNormal:
    """A fitted copula."""

    gaps: Gaps
    correlations: Floats

    def sample(self, rows: int, rng: np.random.Generator) -> Block:
        domain, factor = self.gaps.domain, np.linalg.cholesky(self.correlations)
        scores = factor @ rng.standard_normal((len(factor), rows))
        values = from_normal_scores(_as_numbers(domain), scores)
        numbers, codes = np.split(values, [len(domain.numbers)])
        return self.gaps.emptied(Block(numbers, codes.astype(np.int64)))

    def state(self) -> dict[str, np.ndarray]:
        return {"correlations": self.correlations}


def _as_numbers(domain: Domain) -> list[Marginal]:
    coded = [Marginal(atoms=list(range(len(c.shares))), masses=c.shares) for c in domain.categories]
    return [*domain.numbers, *coded]
