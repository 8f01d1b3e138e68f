"""A log-linear regression of one column on the columns before it, fitted to convergence.

    p(cell k | row) ∝ share_k · exp(sum over terms t of θ_t · φ_t(k) · ψ_t(row))

φ is a feature of the column's `Cells`, and ψ is a product of two features of earlier columns, of
which either may be the constant 1. For a category this is a multinomial logit, and for a number it
is a density ratio model (Rathouz and Gao 2009). At the maximum of the likelihood, the model's mean
of each φψ equals the real one. So means, covariances and the regressions that follow from them keep
their size, apart from the shrinkage of weak effects that `fit_regression` describes.

The strongest main effects are always terms. Others, and curves, scales and interactions, enter by
Rao's score test. Each θ has a Cauchy prior (Gelman et al. 2008), which keeps it finite and hardly
shrinks a large effect.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain, combinations, product
from typing import Self

import numpy as np
import torch
from torch import Tensor

from lookalike.arrays import Floats, Integers
from lookalike.models.autoregressive.cells import Cells

# These were chosen on the twelve studies of docs/benchmarks.md, within the gate for short tables.
PRIOR_SCALE = 8
PRECISION = 2 / PRIOR_SCALE**2  # of the prior, at 0
CLEAR = 4  # the squared z at which the shrinkage of a coefficient has fallen to 1 / e
ROWS_PER_MAIN_EFFECT = 5  # any further main effects must pass the test too
# The score statistic (χ², one degree of freedom) that a likely and an unlikely term must reach
LEAST_IF_LIKELY, LEAST_IF_UNLIKELY = 8, 15
# These bound the time.
MOST_TERMS = 160
MOST_ADDED = 24  # in each round
ROUNDS = 5
CROSSED = 6  # the strongest predictors, whose products are tested
NEWTON_STEPS = 30
TOLERANCE = 0.05  # nats in the whole table


@dataclass(frozen=True)
class Regression:
    """The terms as rows (φ, ψ, ψ) of feature numbers, and their coefficients."""

    terms: Integers
    coefficients: Floats

    def logits(self, cells: Cells, predictors: np.ndarray) -> np.ndarray:
        """Return the logits (cell, row), given the features (feature, row) of earlier columns."""
        own, first, second = self.terms.T
        is_product = second > 0
        used, places = np.unique(first[~is_product], return_inverse=True)
        design = np.vstack(
            [predictors[used], predictors[first[is_product]] * predictors[second[is_product]]]
        )
        weights = np.zeros((len(cells.features), len(design)), dtype=np.float32)
        weights[own[~is_product], places] = self.coefficients[~is_product]
        weights[own[is_product], np.arange(len(used), len(design))] = self.coefficients[is_product]
        slopes = torch.from_numpy(weights) @ torch.from_numpy(design)
        offsets, features = (
            torch.tensor(a, dtype=torch.float32) for a in (np.log(cells.shares), cells.features)
        )
        logits = torch.addmm(offsets[:, None], features.T, slopes)
        return logits.sub_(logits.amax(dim=0)).numpy()


Regressions = dict[int, Regression]  # by column


@dataclass(frozen=True)
class Likelihood:
    """The penalised likelihood of one column's cells in some rows."""

    offsets: Tensor  # (cell)
    features: Tensor  # (feature, cell)
    predictors: Tensor  # (feature, row), where feature 0 is the constant 1
    observed: Tensor  # (feature, row)
    ridge: Tensor | float = 0  # a further precision of the prior, for each term

    @classmethod
    def of(cls, cells: Cells, predictors: Tensor, observed: Integers) -> Self:
        """Gather the arrays of a column."""
        offsets, features = torch.tensor(np.log(cells.shares)), torch.tensor(cells.features)
        return cls(offsets, features, predictors, features[:, observed])

    def head(self, rows: int) -> Self:
        """Return the likelihood of only the first rows."""
        return replace(self, predictors=self.predictors[:, :rows], observed=self.observed[:, :rows])

    def design(self, terms: Tensor) -> Tensor:
        """Return ψ (term, row)."""
        return self.predictors[terms[:, 1]] * self.predictors[terms[:, 2]]

    def evaluated(self, terms: Tensor, design: Tensor, theta: Tensor) -> tuple[Tensor, Tensor]:
        """Return the log posterior, and the probabilities (cell, row)."""
        slopes = design.new_zeros(len(self.features), design.shape[1])
        slopes.index_add_(0, terms[:, 0], theta[:, None] * design)
        logits = torch.addmm(self.offsets, slopes.T, self.features)
        most = logits.amax(dim=1, keepdim=True)
        chances = logits.sub_(most).clamp_(min=-60).exp_()
        totals = chances.sum(dim=1, keepdim=True)
        fit = (slopes * self.observed).sum() - (totals.log() + most).sum()
        penalty = (theta / PRIOR_SCALE).square().log1p().sum() + (self.ridge * theta**2).sum() / 2
        return fit - penalty, chances.div_(totals).T

    def moments(self, chances: Tensor) -> tuple[Tensor, Tensor]:
        """Return each row's residuals (φ, row) and covariances (φ, φ, row) of the features."""
        features, means = self.features, self.features @ chances
        squares = (features[:, None] * features).flatten(0, 1) @ chances
        covariances = squares.view(len(means), *means.shape).addcmul_(
            means[:, None], means, value=-1
        )
        return self.observed - means, covariances

    def maximised(self, terms: Tensor, theta: Tensor, steps: int = NEWTON_STEPS) -> Tensor:
        """Take Newton steps from θ, and halve any step that does not raise the posterior."""
        design = self.design(terms)
        value, chances = self.evaluated(terms, design, theta)
        for _ in range(steps):
            residuals, covariances = self.moments(chances)
            precisions = _prior_precisions(theta) + self.ridge
            scores = (residuals[terms[:, 0]] * design).sum(dim=1)
            gradient = scores - precisions * theta
            information = _information(covariances, terms, design)
            step = torch.linalg.solve(information + precisions.diag(), gradient)
            if gradient @ step < 2 * TOLERANCE:
                break
            for halvings in range(20):
                moved = theta + step / 2**halvings
                if (tried := self.evaluated(terms, design, moved))[0] > value:
                    theta, (value, chances) = moved, tried
                    break
            else:
                break
        return theta

    def variances(self, terms: Tensor, theta: Tensor) -> Tensor:
        """Return the squared standard error of each coefficient."""
        design = self.design(terms)
        _, covariances = self.moments(self.evaluated(terms, design, theta)[1])
        return _hessian(covariances, terms, design, theta).inverse().diagonal()

    def supported(self, terms: Tensor, theta: Tensor, candidates: Tensor, least: Tensor) -> Tensor:
        """Choose further terms one by one, while a score statistic reaches its `least` value."""
        design, offered = self.design(terms), self.design(candidates)
        residuals, covariances = self.moments(self.evaluated(terms, design, theta)[1])
        hessian = _hessian(covariances, terms, design, theta)
        across = _cross_information(covariances, terms, design, candidates, offered)
        solved, own = torch.linalg.solve(hessian, across), candidates[:, 0]
        scores = (residuals[own] * offered).sum(dim=1)
        variances = (covariances[own, own] * offered**2).sum(dim=1) - (across * solved).sum(dim=0)
        excess = scores**2 / (variances + PRECISION) - least
        best = excess.argsort(descending=True, stable=True)[: 3 * MOST_ADDED]
        candidates, offered, scores = candidates[best], offered[best], scores[best]
        left = _information(covariances, candidates, offered)
        left -= across[:, best].T @ solved[:, best] - PRECISION * torch.eye(
            len(best), dtype=torch.float32
        )
        chosen = []
        for _ in range(min(MOST_ADDED, MOST_TERMS - len(terms))):
            excess = scores**2 / left.diagonal().clamp(min=PRECISION) - least[best]
            if excess[pick := int(excess.argmax())] < 0:
                break
            chosen.append(pick)
            shares = left[pick] / left[pick, pick]
            scores, left = scores - shares * scores[pick], left - shares[:, None] * left[pick]
        return candidates[chosen]


def _prior_precisions(theta: Tensor) -> Tensor:
    return 2 / (PRIOR_SCALE**2 + theta**2)


def _hessian(covariances: Tensor, terms: Tensor, design: Tensor, theta: Tensor) -> Tensor:
    """Return the curvature of the negative log posterior at θ, without the ridge."""
    return _information(covariances, terms, design) + _prior_precisions(theta).diag()


def _information(covariances: Tensor, terms: Tensor, design: Tensor) -> Tensor:
    """Return Fisher's information, the sum of cov(φ, φ') ψ ψ'. Half of it follows by symmetry."""
    information, features = design.new_empty(len(terms), len(terms)), terms[:, 0]
    for feature in features.unique().tolist():
        own, later = (features == feature).nonzero(), (features >= feature).nonzero()[:, 0]
        block = design[own[:, 0]] @ covariances[feature][features[later]].mul_(design[later]).T
        information[own, later], information[later[:, None], own[:, 0]] = block, block.T
    return information


def _cross_information(
    covariances: Tensor, terms: Tensor, design: Tensor, others: Tensor, theirs: Tensor
) -> Tensor:
    """Return Fisher's information between two lists of terms."""
    information = design.new_empty(len(terms), len(others))
    for feature in others[:, 0].unique().tolist():
        own = (others[:, 0] == feature).nonzero()[:, 0]
        information[:, own] = covariances[feature][terms[:, 0]].mul_(design) @ theirs[own].T
    return information


def fit_regression(
    cells: Cells,
    likelihood: Likelihood,
    optional: dict[int, list[int]],
    training_rows: int,
    shrinkage: float,
) -> tuple[Regression, Regression]:
    """Fit to all rows, given the earlier columns' main features, each with its optional ones.

    The second regression is moved by Newton steps to the first `training_rows` alone, so that the
    other rows can judge it. A coefficient that may well be 0 is divided by up to 1 + `shrinkage`,
    since fitting noise brings synthetic rows closer to real ones and helps no analysis.
    """
    main = list(optional)
    effects = _terms(product(range(cells.main), main, [0]))
    residuals = likelihood.observed[effects[:, 0]]
    design = likelihood.design(effects)
    strength = (residuals * design).sum(dim=1).abs() / (
        residuals.norm(dim=1) * design.norm(dim=1) + 1e-9
    )
    effects = effects[strength.argsort(descending=True, stable=True)]
    kept = min(design.shape[1] // ROWS_PER_MAIN_EFFECT, MOST_TERMS // 2)
    terms = torch.cat([_terms(product(range(len(cells.features)), [0], [0])), effects[:kept]])
    theta = likelihood.maximised(terms, torch.zeros(len(terms), dtype=torch.float64))
    if cells.is_skewed:  # the effects may be linear in the normal score, as in a log scale
        on_scores = terms.clone()
        on_scores[(terms[:, 0] == 0) & (terms[:, 1] > 0), 0] = cells.main
        fits = [(terms, theta), (on_scores, likelihood.maximised(on_scores, 0 * theta))]
        terms, theta = max(
            fits,
            key=lambda fit: float(
                likelihood.evaluated(fit[0], likelihood.design(fit[0]), fit[1])[0]
            ),
        )

    ranked = terms[
        (theta**2 / likelihood.variances(terms, theta)).argsort(descending=True, stable=True), 1
    ]
    strongest = list(dict.fromkeys(ranked[ranked > 0].tolist()))[:CROSSED]
    least = _candidates(cells, optional, strongest, effects[kept : kept + 2 * MOST_TERMS])
    for _ in range(ROUNDS):
        for term in terms.tolist():
            least.pop(tuple(term), None)
        candidates, limits = _terms(least), torch.tensor(list(least.values()), dtype=torch.float32)
        if not least or not len(added := likelihood.supported(terms, theta, candidates, limits)):
            break
        terms = torch.cat([terms, added])
        theta = likelihood.maximised(terms, torch.cat([theta, theta.new_zeros(len(added))]))
    variances = likelihood.variances(terms, theta)
    is_noise = (-(theta**2) / variances / CLEAR).exp() * (terms[:, 1] > 0)
    likelihood = replace(likelihood, ridge=shrinkage * is_noise / variances)
    theta = likelihood.maximised(terms, theta)
    unseen = likelihood.head(training_rows).maximised(terms, theta, steps=2)
    return Regression(terms.numpy(), theta.numpy()), Regression(terms.numpy(), unseen.numpy())


def _candidates(
    cells: Cells, optional: dict[int, list[int]], strongest: list[int], left_out: Tensor
) -> dict[tuple[int, ...], int]:
    """Map each term that may be added to the score statistic that it must reach.

    `left_out` holds the main effects that found no room among the first terms.
    """
    flexible = range(cells.main + min(cells.optional, 3))
    unlikely = [
        *map(tuple, left_out.tolist()),
        *product(range(cells.main, cells.main + cells.optional), optional, [0]),
        *product(flexible[: cells.main + 1][:4], chain(*optional.values()), [0]),
        *product(flexible, chain(*(optional[own] for own in strongest)), [0]),
        *((own, a, b) for own in flexible[:4] for a, b in combinations(strongest, 2)),
    ]
    # A strong effect is often on another scale, or differs by another strong one.
    scales = [0, *flexible[cells.main :][:1]]  # x and z
    likely = [
        *product(scales, strongest, [0]),
        *((own, curve, 0) for own in scales for a in strongest for curve in optional[a][:3]),
        *((own, a, b) for own in scales for a, b in combinations(strongest, 2)),
    ]
    return dict.fromkeys(unlikely, LEAST_IF_UNLIKELY) | dict.fromkeys(likely, LEAST_IF_LIKELY)


def _terms(triples: Iterable[tuple[int, ...]]) -> Tensor:
    return torch.tensor(list(triples), dtype=torch.int64).view(-1, 3)
