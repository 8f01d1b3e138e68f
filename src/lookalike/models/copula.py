"""The Gaussian copula."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from lookalike.arrays import Floats
from lookalike.models.base import Block, Domain, Method, Model, Outcome, Training
from lookalike.models.missing import MissingIndicators
from lookalike.models.run import Run
from lookalike.models.scales import from_normal_scores, normal_scores
from lookalike.summaries import Marginal


class Copula(Method):
    """Each column keeps its own distribution F, and their normal scores are jointly normal.

        z ~ N(0, R),    x_j = F_j^-1(Phi(z_j))

    A categorical column is a number with a point mass at each code. R is the correlation of the
    real scores, shrunk towards the identity by (columns / rows)^2: with as many columns as rows, it
    would otherwise confine the output to the span of the real rows.

    >>> import lookalike as ll
    >>> ll.Copula()
    Copula(name='copula')
    """

    name: Literal["copula"] = "copula"

    def fit(self, domain: Domain, training: Training, run: Run) -> tuple[Model, Outcome]:
        indicators, rng = MissingIndicators(domain), run.generator("ties")
        columns = _as_numbers(indicators.domain)
        products = np.zeros((len(columns), len(columns)))
        for block in training.everything():
            block = indicators.filled(block, rng)
            scores = normal_scores(columns, np.vstack([block.numbers, block.codes]), rng)
            products += scores @ scores.T
        norms = np.sqrt(products.diagonal()) + 1e-9
        shrinkage = np.clip((len(columns) / domain.rows) ** 2, 1e-9, 1)
        correlations = (1 - shrinkage) * products / np.outer(norms, norms)
        np.fill_diagonal(correlations, 1)
        return JointlyNormal(indicators, correlations), Outcome()

    def restore(self, domain: Domain, state: Mapping[str, np.ndarray]) -> Model:
        return JointlyNormal(MissingIndicators(domain), state["correlations"])


@dataclass(frozen=True)
class JointlyNormal:
    """A fitted copula."""

    indicators: MissingIndicators
    correlations: Floats

    def sample(self, rows: int, rng: np.random.Generator) -> Block:
        domain, factor = self.indicators.domain, np.linalg.cholesky(self.correlations)
        scores = factor @ rng.standard_normal((len(factor), rows))
        values = from_normal_scores(_as_numbers(domain), scores)
        numbers, codes = np.split(values, [len(domain.numbers)])
        return self.indicators.emptied(Block(numbers, codes.astype(np.int64)))

    def state(self) -> dict[str, np.ndarray]:
        return {"correlations": self.correlations}


def _as_numbers(domain: Domain) -> list[Marginal]:
    coded = [Marginal(atoms=list(range(len(c.shares))), masses=c.shares) for c in domain.categories]
    return [*domain.numbers, *coded]
