"""The default method learns known distributions, at any size, without memorising."""

import itertools

import numpy as np
import polars as pl
import pytest
import torch
from scipy import stats
from scipy.spatial import KDTree
from scipy.stats import rankdata

import lookalike as ll
from lookalike.models import Block
from lookalike.models.autoregressive.axis import Axis
from lookalike.models.autoregressive.calibration import Correction
from lookalike.models.autoregressive.detail import cosine_gains
from lookalike.models.autoregressive.scale import Scale
from lookalike.models.information import mutual_information
from lookalike.models.optimiser import Optimiser, ParameterGroup, orthogonalised
from lookalike.summaries import Marginal, summarise
from lookalike.summaries.protection import protected_marginal

N = 5000


@pytest.fixture(scope="module")
def learned():
    """A table of known relations, and a default model's sample of it."""
    rng = np.random.default_rng(0)
    x, left, right = rng.normal(size=N), rng.random(N) < 0.5, rng.random(N) < 0.5
    bill = rng.lognormal(6, 1, N).round(2)
    real = pl.DataFrame(
        {
            "x": x,
            "line": x + rng.normal(0, 0.1, N),
            "fork": rng.choice([-1, 1], N) * (2 + x**2) + rng.normal(0, 0.1, N),
            "left": left,
            "right": right,
            "either": (left ^ right) ^ (rng.random(N) < 0.02),
            "gappy": np.where(rng.random(N) < np.where(x > 0, 0.6, 0.05), np.nan, rng.random(N)),
            "hours": np.where(rng.random(N) < np.where(left, 0.8, 0.1), 40, rng.integers(1, 90, N)),
            "bill": bill,
            "payment": np.where(rng.random(N) < 0.4, bill, rng.lognormal(5, 1, N).round(2)),
        }
    ).fill_nan(None)
    return real, ll.fit(real, seed=0).sample(20_000, seed=0)


def test_every_column_has_its_distribution(learned):
    real, out = (table.cast(pl.Float64).fill_null(-9) for table in learned)
    for column in real:
        assert stats.ks_2samp(column, out[column.name]).statistic < 0.015, column.name


def test_a_tight_line(learned):
    assert (learned[1]["line"] - learned[1]["x"]).std() == pytest.approx(0.1, abs=0.025)


def test_a_relation_with_two_branches(learned):
    out = learned[1]
    assert (out["fork"].abs() - 2 - out["x"] ** 2).abs().median() < 0.12


def test_an_interaction_that_no_pair_shows(learned):
    out = learned[1]
    assert ((out["left"] ^ out["right"]) == out["either"]).mean() == pytest.approx(0.98, abs=0.015)


def test_missing_values_and_point_masses_depend_on_other_columns(learned):
    out = learned[1]
    gaps = [out.filter(side)["gappy"].is_null().mean() for side in (out["x"] > 0, out["x"] < 0)]
    assert gaps == pytest.approx([0.6, 0.05], abs=0.05)
    full_time = [(out.filter(side)["hours"] == 40).mean() for side in (out["left"], ~out["left"])]
    assert full_time == pytest.approx([0.8, 0.11], abs=0.04)


def test_a_column_that_often_equals_another(learned):
    assert (learned[1]["bill"] == learned[1]["payment"]).mean() == pytest.approx(0.4, abs=0.03)


def test_the_likelihood_sums_to_one_and_is_what_is_sampled(rng):
    a = rng.integers(0, 3, 3000)
    real = pl.DataFrame(
        {"a": a.astype(str), "b": rng.binomial(5, (a + 1) / 4), "c": rng.binomial(3, 0.2 + a / 5)}
    )
    model = ll.fit(real.with_columns(a="level " + pl.col("a")), seed=0)
    sampler = model.tables["table"].model.members[0]
    codes, b, c = np.array(list(itertools.product(range(3), range(6), range(4)))).T
    network = sampler.network
    losses = network.losses(network.prepare(Block.of([b, c], [codes], len(codes))))
    probabilities = torch.exp(-losses).numpy()
    assert probabilities.sum() == pytest.approx(1, abs=1e-3)
    drawn = sampler.sample(50_000, rng)
    cells = (drawn.codes[0] * 24 + drawn.numbers[0] * 4 + drawn.numbers[1]).astype(int)
    assert np.abs(np.bincount(cells, minlength=72) / 50_000 - probabilities).sum() / 2 < 0.03


@pytest.mark.parametrize("method", [ll.Autoregressive(), ll.Autoregressive(epochs=500, width=128)])
def test_training_stops_before_it_memorises(rng, method):
    real, unseen = rng.normal(size=(2, 1000, 8))
    model = ll.fit(pl.DataFrame(real), method, seed=0)
    out = model.sample(20_000, seed=0).to_numpy()
    closer = KDTree(real).query(out)[0] < KDTree(unseen).query(out)[0]
    assert closer.mean() < 0.54
    assert model.outcome.steps < 1000


@pytest.mark.parametrize(("rows", "columns"), [(5, 2), (30, 3), (500, 100), (70_000, 1)])
def test_any_size_works_untouched(rng, rows, columns):
    values = 70 + 10 * (rng.normal(size=(rows, 1)) + rng.normal(size=(rows, columns))) / 2**0.5
    out = ll.fit(pl.DataFrame(values), seed=0).sample(2000, seed=0).to_numpy()
    assert out.mean() == pytest.approx(values.mean(), abs=3)
    if columns == 100:
        assert np.corrcoef(out.T)[np.triu_indices(100, 1)].mean() == pytest.approx(0.5, abs=0.07)


@pytest.mark.parametrize(
    "columns",
    [{"word": ["a", "b"] * 20}, {"constant": [1] * 40}, {"id": range(40)}, {"empty": [None] * 40}],
    ids=lambda columns: next(iter(columns)),
)
def test_tables_without_numbers_or_without_anything_to_learn(columns, tmp_path):
    ll.fit(pl.DataFrame(columns)).save(tmp_path / "model")
    assert ll.load(tmp_path / "model").sample(9).shape == (9, 1)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_a_model_trained_on_a_gpu_samples_on_the_cpu(tmp_path):
    ll.fit(ll.example_table(2000), seed=0, device="cuda").save(tmp_path / "model")
    out = ll.load(tmp_path / "model").sample(seed=0)
    assert (out.filter(ward="Maternity")["sex"] == "F").mean() > 0.97


def test_a_short_table_gets_few_steps_though_there_is_more_to_learn(learned):
    short = learned[0][:400]
    assert ll.fit(short, seed=0).outcome.steps <= 48
    assert ll.fit(short, ll.Autoregressive(epochs=16), seed=0).outcome.steps > 48


def test_mutual_information_of_known_columns():
    codes = np.array([[0, 0, 1, 1], [0, 1, 0, 1], [1, 1, 0, 0]])
    assert mutual_information(codes)[0] == pytest.approx([0, 0, np.log(2)])


def test_orthogonalising_evens_out_singular_values(rng):
    left, right = (np.linalg.qr(rng.normal(size=(6, 6)))[0] for _ in range(2))
    matrix = torch.tensor(left @ np.diag([9, 5, 3, 2, 1, 0.5]) @ right)
    inner = left.T @ orthogonalised(matrix[None])[0].numpy() @ right.T
    assert inner == pytest.approx(np.eye(6), abs=0.35)


def test_the_optimiser_steps_as_pytorchs_adamw_does():
    ours, theirs = (torch.tensor([1.0, -2.0], requires_grad=True) for _ in range(2))
    optimiser = Optimiser([ParameterGroup([ours], rate=0.2, decay=0.1)])
    reference = torch.optim.AdamW([theirs], lr=0.1, betas=(0.9, 0.98), weight_decay=0.1)
    for _ in range(5):
        reference.zero_grad()
        (theirs**3).sum().backward()
        optimiser.descend((ours**3).sum(), 0.5)
        reference.step()
    assert ours.tolist() == pytest.approx(theirs.tolist())


def test_a_time_limit_buys_more_networks_and_the_seed_still_holds(people):
    table = people(400)
    plain, longer, again = (ll.fit(table, seed=0, time_limit=limit) for limit in (None, "1h", "1h"))
    assert (
        len(plain.tables["table"].model.members),
        len(longer.tables["table"].model.members),
    ) == (2, 16)
    assert longer.sample(seed=0).equals(again.sample(seed=0))


def test_fine_detail_is_learned_where_there_is_some(rng):
    """A stripe changes 20 times along one column, and has nothing to do with the other."""
    place, other = rng.random((2, 8000))
    stripe = np.sin(20 * np.pi * place) + rng.normal(0, 0.3, 8000)
    placed = [
        Axis(Marginal(knots=[0, 1], levels=[0, 1])).place(rankdata(x) / 8001)
        for x in (place, other, stripe)
    ]
    gains = cosine_gains(placed, np.zeros((0, 8000), dtype=int), np.tri(3, k=-1, dtype=bool))
    assert gains[:, 19] == pytest.approx([20**-0.75, 20**-1.75, 20**-1.75])


def test_the_quick_scale_agrees_with_the_quantile_function(rng):
    values = np.r_[rng.lognormal(3, 1, 3000).round(1), [40.0] * 500, rng.integers(5, size=500)]
    axis = Axis(protected_marginal(summarise(pl.Series(values), None)))
    bent = Correction(np.zeros(1), np.array([0, 0.3, 1]), np.array([0, 0.5, 1]))
    positions = rng.random(20_000)
    drawn, expected = (
        Scale.of(axis, bent)(positions),
        axis.line.quantile(np.interp(positions, bent.drawn, bent.wanted)),
    )
    assert (drawn.values == expected).mean() > 0.9999
    assert np.abs(drawn.scores - axis.place(expected).scores).mean() < 0.005
