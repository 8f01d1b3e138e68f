"""TabDDPM: its schedule and posteriors against known values and brute force, and its samplers."""

from itertools import pairwise

import numpy as np
import polars as pl
import pytest
import torch
from scipy import stats

import lookalike as ll
from lookalike.models.neural.layers import Noise
from lookalike.models.neural.one_hot import OneHotLayout
from lookalike.models.scales import from_normal_scores, normal_scores
from lookalike.models.tabddpm import diffusion
from lookalike.summaries import Marginal


def test_the_cosine_schedule():
    short, long = (diffusion.signal_left(steps, "cosine") for steps in (100, 1000))
    assert [short[50], long[500]] == pytest.approx([0.493844] * 2, rel=1e-5)
    assert [1 - short[1], 1 - long[1]] == pytest.approx([6.3128e-4, 4.1284e-5], rel=1e-4)
    assert short[100] == pytest.approx(2.4286e-7, rel=1e-4)


@pytest.mark.parametrize(("timesteps", "count"), [(200, 50), (100, 100), (10, 50), (1000, 1)])
def test_strides_fall_from_the_end_to_zero(timesteps, count):
    times = diffusion.strides(timesteps, count)
    assert (times[0], times[-1], len(times)) == (timesteps, 0, min(count, timesteps) + 1)
    assert (np.diff(times) < 0).all()


@pytest.mark.parametrize(("earlier", "time"), [(0, 1), (6, 7), (3, 15)])
def test_the_categorical_posterior_is_bayes_rule(earlier, time):
    left, levels, eye = diffusion.signal_left(20, "cosine"), OneHotLayout([4]), np.eye(4)
    steps = [kept * eye + (1 - kept) / 4 for kept in left[1:] / left[:-1]]
    to_earlier, onwards = (
        np.linalg.multi_dot([eye, eye, *s]) for s in (steps[:earlier], steps[earlier:time])
    )
    assert np.allclose(to_earlier @ onwards, diffusion.blurred(levels, torch.eye(4), left[time]))
    for start, end in np.ndindex(4, 4):
        joint = to_earlier[start] * onwards[:, end]
        x, clean = (levels.one_hot(torch.tensor([[code]])) for code in (end, start))
        logits = diffusion.posterior_logits(levels, x, clean, left[time], left[earlier])
        assert np.allclose(levels.softmax(logits)[:, 0], joint / joint.sum(), atol=1e-6)


def test_each_category_is_normalised_by_itself(rng):
    sizes = [3, 2, 5, 2]
    levels, logits = (
        OneHotLayout(sizes),
        [rng.normal(1000 * i, 3, (size, 7)) for i, size in enumerate(sizes)],
    )
    laid_out = torch.tensor(np.vstack([logits[i] for i in levels.order]))
    codes = torch.tensor(np.array([rng.integers(size, size=7) for size in sizes]))
    expected = [
        torch.nn.functional.cross_entropy(torch.tensor(own.T), code, reduction="none")
        for own, code in zip(logits, codes, strict=True)
    ]
    assert torch.allclose(levels.cross_entropy(laid_out, codes), torch.stack(expected))
    assert levels.likeliest(laid_out).tolist() == [own.argmax(axis=0).tolist() for own in logits]


def test_a_perfect_denoiser_has_no_loss(rng):
    frame = pl.DataFrame({"x": rng.normal(size=100), "c": rng.choice(["a", "b", "c"], 100)})
    fitted = ll.fit(frame, ll.TabDDPM(steps=1, hidden=(4,)), seed=0)
    network, times = fitted.tables["table"].model, torch.tensor(rng.integers(1, 95, 100))
    batch = network.prepare(fitted.plan.encode(frame, rng))
    assert torch.add(*network._errors(batch, times, Noise(rng))).mean() > 0.1
    clean, now = batch[0].T, network.lefts[times]
    truth = network.layout.one_hot(batch[1].T)
    network._denoise = lambda x, *_: ((now.sqrt() * x - clean) / (1 - now).sqrt(), truth)
    assert torch.add(*network._errors(batch, times, Noise(rng))).abs().max() < 1e-4


@pytest.mark.parametrize("count", [200, 50])
def test_the_oracle_for_normal_data_samples_it(count, rng):
    left, noise = diffusion.signal_left(200, "cosine"), Noise(rng)
    x = y = noise.normal(20_000)
    for now, before in pairwise(left[diffusion.strides(200, count)].tolist()):
        x = diffusion.ancestral_step(x, now**0.5 * x, now, before, noise)
        y = diffusion.ddim_step(y, now**0.5 * y, now, before)
    assert stats.kstest(x, "norm").statistic < 0.012
    assert stats.kstest(y, "norm").statistic < 0.02


def test_ddim_follows_the_true_noise_back(rng):
    clean, noise = torch.tensor(rng.normal(size=(2, 9)))
    stepped = diffusion.ddim_step(diffusion.noised(clean, noise, 0.2), clean, 0.2, 0.7)
    assert torch.allclose(stepped, diffusion.noised(clean, noise, 0.7))


def test_the_quantile_transform_makes_counts_normal_and_inverts(rng):
    counts = Marginal(atoms=[0, 1, 5], masses=[0.7, 0.2, 0.1], step=1, decimals=0)
    values = counts.draw(rng.random((1, 5000)))
    scores = normal_scores([counts], values, rng)
    assert stats.kstest(scores[0], "norm").pvalue > 0.01
    assert (from_normal_scores([counts], scores) == values).all()


@pytest.mark.parametrize("sampler", ["ancestral", "ddim"])
def test_a_wide_table_has_no_missing_values_and_no_piles_however_little_is_learned(sampler, rng):
    frame = pl.DataFrame(rng.normal(size=(400, 120)).round(4))
    method = ll.TabDDPM(steps=20, hidden=(16,), timesteps=1000, sampling_steps=20, sampler=sampler)
    values = ll.fit(frame, method, seed=0).sample(2000, seed=0).to_numpy()
    assert np.isfinite(values).all()
    at_ends = (values == values.min(axis=0)) | (values == values.max(axis=0))
    assert at_ends.mean(axis=0).max() < 0.005
