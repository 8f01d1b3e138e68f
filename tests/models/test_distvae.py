"""DistVAE: its splines against quadrature and published fixtures, and what the model offers."""

from datetime import date

import numpy as np
import polars as pl
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import softplus

import lookalike as ll
from lookalike.models.distvae.splines import LinearSpline, RationalSpline
from lookalike.models.neural.layers import Noise
from lookalike.models.neural.one_hot import OneHotLayout


def column(values):
    return torch.tensor(values, dtype=torch.float64)[:, None]


def midpoints(count):
    return column((np.arange(count) + 0.5) / count)


FIXTURE = LinearSpline(column([-1])[0], column([2, 2, 1, 1, 0.5, 0.5, 1, 1, 3, 3]))


def random_spline(seed, rational):
    raw = torch.tensor(np.random.default_rng(seed).normal(0, 2, (3, 10, 1)))
    start, (slopes, left, right) = raw[0, 0], softplus(raw) + 1e-2
    return RationalSpline(start, slopes, left, right) if rational else LinearSpline(start, slopes)


def test_the_closed_form_on_known_values():
    values = column([-2, -0.3, 0, 2])[:, 0]
    assert FIXTURE.cdf(values).tolist() == pytest.approx([0, 0.6, 0.833333, 1], abs=1e-5)
    assert FIXTURE.crps(values).tolist() == pytest.approx([1.476, 0.076, 0.219333, 2.136], abs=1e-6)


def test_the_crps_of_a_uniform_number():
    x = torch.linspace(0, 1, 11, dtype=torch.float64)
    uniform = LinearSpline(column([0])[0], column([1] * 10))
    assert torch.allclose(uniform.crps(x), x**2 - x + 1 / 3)


@given(st.integers(0, 1000), st.floats(-8, 8))
def test_the_closed_form_and_its_gradient_equal_quadrature(seed, x):
    spline = random_spline(seed, rational=False)
    parameters = spline.start.clone().requires_grad_(), spline.slopes.requires_grad_()
    spline, x = LinearSpline(*parameters), column([x])[0]
    closed, summed = (
        spline.crps(x).sum(),
        2 * LinearSpline(*parameters).pinball(x, midpoints(20_000)).mean(),
    )
    assert closed.item() == pytest.approx(summed.item(), abs=1e-6)
    for ours, theirs in zip(
        *(torch.autograd.grad(f, parameters) for f in (closed, summed)), strict=True
    ):
        assert torch.allclose(ours, theirs, atol=1e-3)


@given(st.integers(0, 1000), st.booleans())
def test_a_quantile_function_rises_and_is_inverted(seed, rational):
    spline, levels = random_spline(seed, rational), column(np.linspace(0, 1, 201))
    values = spline.quantile(levels)[:, 0]
    assert (values.diff() > 0).all()
    assert torch.allclose(spline.cdf(values), levels[:, 0], atol=1e-3)


@pytest.mark.parametrize(("count", "gap"), [(10, -2.5e-3), (100, -2.5e-5), (1000, -2.5e-7)])
def test_the_composite_loss_tends_to_half_the_crps(count, gap):
    x, levels = column([-0.3])[0], column(np.arange(1, count + 1) / count)
    assert (FIXTURE.pinball(x, levels).mean() - FIXTURE.crps(x) / 2).item() == pytest.approx(
        gap, rel=1e-2
    )


def test_rare_classes_keep_their_probability(rng):
    shares = [0.9, 0.09, 0.01]
    logits = torch.tensor(shares).log()[:, None].expand(3, 200_000)
    codes = OneHotLayout([3]).draw(logits, Noise(rng))[0]
    assert (codes.bincount() / len(codes)).tolist() == pytest.approx(shares, rel=0.07)


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    size = rng.normal(size=1500)
    return pl.DataFrame(
        {
            "weight": (70 + 10 * size + rng.normal(size=1500)).round(2),
            "visits": rng.poisson(np.exp(0.5 + size / 2)),
            "pulse": pl.Series(
                np.where(size > 1, np.nan, rng.normal(70 + 5 * size).round(1))
            ).fill_nan(None),
            "large": size > 0,
            "day": pl.Series(19_000 + rng.integers(0, 300, 1500)).cast(pl.Date),
        }
    )


@pytest.fixture(scope="module")
def model(table):
    return ll.fit(table, ll.DistVAE(steps=500, encoder=(48,), decoder=(48, 48)), seed=0)


@pytest.mark.parametrize("name", ["weight", "visits", "pulse"])
def test_the_cdf_and_quantiles_are_those_of_the_samples(model, name):
    drawn = model.sample(30_000, seed=1)[name].drop_nulls().to_numpy()
    levels = np.array([0.1, 0.3, 0.5, 0.7, 0.9])
    quantiles = model.quantile(name, levels)
    at_most = (drawn <= quantiles[:, None]).mean(axis=1)
    assert model.cdf(name, quantiles) == pytest.approx(at_most, abs=0.02)
    assert (at_most > levels - 0.02).all()
    assert ((drawn < quantiles[:, None]).mean(axis=1) < levels + 0.02).all()


def test_the_cdf_of_a_count_is_a_staircase_from_0_to_1(model, table):
    shares = model.cdf("visits", np.arange(-1, table["visits"].max() + 1))
    assert (shares[0], shares[-1]) == (0, 1)
    assert (np.diff(shares) >= 0).all()
    assert model.cdf("visits", 2.7) == model.cdf("visits", 2) < model.cdf("visits", 3)
    assert isinstance(model.quantile("visits", 0.5), int)


def test_dates_have_quantiles_too(model):
    median = model.quantile("day", 0.5)
    assert date(2022, 5, 1) < median < date(2022, 7, 15)
    assert model.cdf("day", median) == pytest.approx(0.5, abs=0.01)


def test_encoding_and_decoding_keep_a_row_near_itself(model, table, saved):
    latents = model.encode(table)
    assert latents.shape == (1500, 8)
    assert np.allclose(model.encode(saved(table.write_csv())), latents)
    rows = model.decode(latents, seed=0)
    assert rows.schema == table.schema
    assert np.corrcoef(rows["weight"], table["weight"])[0, 1] > 0.85


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.cdf("wieght", 1), "Did you mean 'weight'"),
        (lambda m: m.cdf("large", 1), "no learned numbers"),
        (lambda m: m.cdf("weight", "heavy"), "holds Float64 values"),
        (lambda m: m.quantile("weight", 1.5), "from 0 to 1"),
        (lambda m: m.decode(np.zeros((3, 2))), r"shape \(rows, 8\)"),
        (lambda m: m.encode(pl.DataFrame({"weight": [1.0]})), "lacks the columns 'visits'"),
    ],
)
def test_mistakes(model, call, message):
    with pytest.raises(ll.LookalikeError, match=message):
        call(model)


def test_other_methods_have_no_latents(table):
    with pytest.raises(ll.LookalikeError, match="copula has no latent vectors"):
        ll.fit(table, "copula").encode(table)


def test_beta_loosens_the_columns(model, table):
    private = ll.fit(table, ll.DistVAE(beta=5, steps=300, encoder=(48,), decoder=(48, 48)), seed=0)
    close, loose = (
        m.sample(seed=0).select(pl.corr("weight", "large")).item() for m in (model, private)
    )
    assert close > 0.6
    assert abs(loose) < 0.1


@pytest.mark.parametrize(
    "settings",
    [{"spline": "rational"}, {"spline": "convex"}, {"levels": 20}, {"weighting": "pessimistic"}],
    ids=str,
)
def test_each_loss_and_spline_learns_the_quantiles(settings, rng):
    frame = pl.DataFrame({"wait": rng.exponential(10, 2000).round(2)})
    method = ll.DistVAE(
        beta=5, steps=300, encoder=(8,), decoder=(8,), learning_rate=0.03, **settings
    )
    levels = np.array([0.1, 0.5, 0.9])
    quantiles = ll.fit(frame, method, seed=0).quantile("wait", levels)
    assert 1 - np.exp(-quantiles / 10) == pytest.approx(levels, abs=0.04)
