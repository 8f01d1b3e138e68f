"""The metrics of models, on models whose answers are known."""

from itertools import product

import numpy as np
import polars as pl
import pytest
from scipy import stats

import lookalike as ll
from lookalike import metrics
from lookalike.models import Block

approx = pytest.approx
ONE = Block.of([np.ones(1)], [], 1)
LOG_P = stats.norm.logpdf(1, scale=2**0.5)  # -1.5155


class LinearGaussian:
    """z ~ N(0, 1) and x | z ~ N(z, 1). The exact posterior is N(x / 2, 1 / 2)."""

    dimensions = 1

    def __init__(self, exact):
        self.exact = exact

    def encode(self, block):
        return block.numbers * self.exact / 2, np.full(
            block.numbers.shape, 0.5**0.5 if self.exact else 1.0
        )

    def decode(self, latents, rng):
        return Block.of(list(rng.normal(latents)), [], latents.shape[1])

    def log_likelihood(self, block, latents):
        return stats.norm.logpdf(block.numbers[0], latents[0])


def test_the_bounds():
    assert metrics.variational_bounds(LinearGaussian(exact=True), ONE, 10) == approx(
        (LOG_P, LOG_P, 10)
    )
    loose = metrics.variational_bounds(LinearGaussian(exact=False), ONE[np.zeros(4000, int)], 10)
    assert loose[:2] == approx((-1.919, -1.53), abs=0.015)


def test_annealed_importance_sampling():
    assert metrics.annealed_likelihood(LinearGaussian(exact=False), ONE, 2000, 100) == approx(
        LOG_P, abs=0.01
    )


def test_equally_likely_rows():
    assert metrics.code_length(np.full(5, -np.log(64)), 2) == approx((-np.log(64), 6, 3, 8))


def test_rate_and_distortion(rng):
    rows = Block.of([rng.normal(0, 2**0.5, 40_000)], [], 40_000)
    exact, blind = (
        metrics.rate_distortion(LinearGaussian(e), rows, np.array([20.0]), 1) for e in (True, False)
    )
    assert exact[:3] == approx((0.5, 2 / 400, 23.01), rel=0.02)  # the rate is I(x; z): half a bit
    assert blind[:2] == approx((0, 4 / 400), rel=0.02)


def test_clustering():
    labels = np.array([0, 0, 1, 1, 1, 1, 2, 2])
    assert metrics.latent_clustering(labels[:, None] * 1.0, labels) == approx((1, 1, 1, 1))
    found = metrics.latent_clustering(np.array([[0.0], [0], [0], [9]]), np.array([0, 0, 1, 1]))
    assert found[:3] == approx((0.311278, 0.383689, 0.343711), abs=1e-6)


@pytest.mark.parametrize(
    ("score", "aligned", "shuffled", "doubled"),
    [
        (metrics.beta_vae_score, 1, 1 / 3, 1),
        (metrics.factor_vae_score, 1, 1 / 3, 1),
        (metrics.mutual_information_gap, 1, 0, 0),
        (metrics.separated_attribute_predictability, 0.5, 0, 0),
        (lambda *data: metrics.dci(*data).disentanglement, 1, 0, 1),
        (lambda *data: metrics.dci(*data).informativeness, 1, 0.5, 1),
        (metrics.modularity, 1, None, 1),
    ],
)
def test_disentanglement(score, aligned, shuffled, doubled, rng):
    factors = rng.integers(2, size=(2000, 3))
    codes = 2 * factors - 1 + rng.normal(0, 0.01, factors.shape)
    assert score(codes, factors) == approx(aligned, abs=0.05)
    assert score(np.hstack([codes, codes]), factors) == approx(doubled, abs=0.05)
    assert shuffled is None or score(rng.permutation(codes), factors) == approx(shuffled, abs=0.1)


def test_the_default_methods_likelihood_is_the_frequency_of_its_samples(rng):
    count = rng.poisson(6, 3000)
    again = np.where(rng.random(3000) < 0.5, count, rng.poisson(6, 3000))
    frame = pl.DataFrame({"count": count, "again": again, "odd": count + rng.normal(size=3000) > 6})
    model = (
        ll.fit(frame.with_columns(pl.when(pl.Series(rng.random(3000) < 0.9)).then("again")), seed=0)
        .tables["table"]
        .model
    )
    every = np.array(list(product(range(25), [*range(25), np.nan], [0, 1]))).T
    chances = np.exp(model.log_prob(Block(every[:2], every[2:].astype(int))))
    assert chances.sum() == approx(1, abs=1e-3)
    drawn = model.sample(100_000, rng)
    cells = (drawn.numbers[0] * 26 + np.nan_to_num(drawn.numbers[1], nan=25)) * 2 + drawn.codes[0]
    assert (
        np.abs(np.bincount(cells.astype(int), minlength=len(chances)) / 100_000 - chances).sum() / 2
        < 0.025
    )


def test_its_density_nears_that_of_a_known_normal(rng):
    law = stats.multivariate_normal([0, 50], [[1, 8], [8, 100]], seed=rng)
    fitted, test = ll.fit(pl.DataFrame(law.rvs(5000)), seed=0), law.rvs(2000)
    rows = fitted.plan.encode(pl.DataFrame(test), rng)
    assert fitted.tables["table"].model.log_prob(rows).mean() == approx(
        law.logpdf(test).mean(), abs=0.06
    )
    first = fitted.plan.domain.numbers[0].log_probability(rows.numbers[0])
    assert first.mean() == approx(stats.norm.logpdf(test[:, 0]).mean(), abs=0.05)
