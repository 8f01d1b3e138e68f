"""The default method with a context: completion, likelihood and fine-tuning."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logsumexp

from lookalike.models import Autoregressive, Block, Domain, Run, Start, Training
from lookalike.summaries import Marginal, Shares

UNIFORM, COIN = Marginal(knots=[0, 1], levels=[0, 1]), Shares(shares=[0.5, 0.5])
DOMAIN = Domain(4000, [UNIFORM], [COIN, COIN], context=Domain(4000, [UNIFORM], [COIN]))
SAME = {"columns": {0: 0, 1: 1, 2: 2}, "codes": {1: np.arange(2), 2: np.arange(2)}}


def simulate(rows, seed):
    """`a` equals the context's coin in 90% of rows, and `b` equals `a` in 80%.

    The number is uniform on the same half of 0..1 as the context's number.
    """
    rng = np.random.default_rng(seed)
    u, coin = rng.random(rows), rng.integers(2, size=rows)
    a = coin ^ (rng.random(rows) < 0.1)
    b = a ^ (rng.random(rows) < 0.2)
    block = Block.of([((u > 0.5) + rng.random(rows)) / 2], [a, b], rows)
    return replace(block, context=Block.of([u], [coin], rows))


def fit(domain, block, start=None, **settings):
    training = Training([block[400:]], len(block) - 400, block[:400], start)
    return Autoregressive(**settings).fit(domain, training, Run.start(0))[0]


def fine_tune(domain, block, start):
    """One step, which alone learns nothing."""
    return fit(domain, block, start, epochs=0.001)


@pytest.fixture(scope="module")
def model():
    return fit(DOMAIN, simulate(4000, 0))


def test_the_likelihood_is_conditional_on_the_context(model):
    block = simulate(4000, 1)
    (a, b), (coin,) = block.codes, block.context.codes
    truth = np.log(2 * np.where(a == coin, 0.9, 0.1) * np.where(b == a, 0.8, 0.2))
    assert model.log_prob(block).mean() == pytest.approx(truth.mean(), abs=0.1)


def test_completions_follow_bayes_rule_in_each_rows_own_context(model, rng):
    """Only `b` is known, so `a` has a posterior that depends on both `b` and the context."""
    u, coin, b = np.array(list(itertools.product([0.2, 0.8], [0, 1], [0, 1]))).T
    block = replace(Block.of([0 * u], [0 * b, b], 8), context=Block.of([u], [coin], 8))
    known = np.array([[False], [False], [True]]).repeat(8, axis=1)
    completed, logs = model.complete(block, known, {}, 4000, rng)
    assert (completed.width, len(completed)) == (3, 8 * 4000)
    assert (completed.codes[1].reshape(8, -1) == b[:, None]).all()

    def weighted_mean(values):
        return np.average(values.reshape(8, -1), axis=1, weights=np.exp(logs))

    evidence = np.where(b == coin, 0.74, 0.26)
    posterior = np.where(coin, 0.9, 0.1) * np.where(b, 0.8, 0.2) / evidence
    assert np.exp(logsumexp(logs, axis=1)) / 4000 == pytest.approx(evidence, abs=0.06)
    assert weighted_mean(completed.codes[0]) == pytest.approx(posterior, abs=0.08)
    assert weighted_mean(completed.numbers[0] > 0.5) == pytest.approx(u.round(), abs=0.06)


def test_resampling_keeps_each_draw_with_its_context(model, rng, monkeypatch):
    def shuffle(logs, wanted, rng):
        return rng.permuted(np.arange(logs.size).reshape(logs.shape), axis=1).ravel()

    monkeypatch.setattr("lookalike.models.autoregressive.conditional._resample", shuffle)
    block = simulate(200, 1)
    completed, _ = model.complete(block, np.zeros((3, 200), dtype=bool), {}, 20, rng)
    assert_follows(completed, block.context[np.arange(200).repeat(20)])


def assert_follows(drawn, context):
    assert (drawn.codes[0] == context.codes[-1]).mean() == pytest.approx(0.9, abs=0.04)
    assert ((drawn.numbers[0] > 0.5) == (context.numbers[-1] > 0.5)).mean() > 0.8


def test_fine_tuning_maps_moved_and_recoded_context_columns(model, rng):
    block = simulate(4000, 2)
    extra = Block.of([rng.random(4000)], [rng.integers(2, size=4000)], 4000)
    recoded = replace(block.context, codes=1 - block.context.codes)
    moved = replace(block, context=Block.beside(extra, recoded))
    domain = replace(DOMAIN, context=Domain(4000, [UNIFORM] * 2, [COIN] * 2))
    context = Start(model, {1: 0, 3: 1}, {3: np.array([1, 0])})
    tuned = fine_tune(domain, moved, Start(model, **SAME, context=context))
    assert_follows(tuned.sample_after(moved.context, rng), block.context)
    afresh = fine_tune(domain, moved, Start(model, **SAME)).sample_after(moved.context, rng)
    assert (afresh.codes[0] == block.context.codes[0]).mean() < 0.7


def test_fine_tuning_when_only_one_domain_has_a_context(model, rng):
    block = simulate(4000, 2)
    bare, bare_domain = replace(block, context=None), replace(DOMAIN, context=None)
    unused = Start(model, {0: 0}, {})
    dropped = fine_tune(bare_domain, bare, Start(model, **SAME, context=unused))
    gained = fine_tune(DOMAIN, block, Start(fit(bare_domain, bare), **SAME, context=unused))
    for drawn in (dropped.sample(4000, rng), gained.sample_after(block.context, rng)):
        assert (drawn.codes[0] == drawn.codes[1]).mean() == pytest.approx(0.8, abs=0.08)
