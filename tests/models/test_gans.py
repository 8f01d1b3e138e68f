"""table-GAN, and the parts of CTGAN, TVAE and CTAB-GAN."""

import numpy as np
import polars as pl
import pytest
import torch
from scipy import stats
from torch.nn import functional

import lookalike as ll
from lookalike.data import load_table
from lookalike.encoding import TableEncoder
from lookalike.models import Block
from lookalike.models.ctgan.conditional import Conditions
from lookalike.models.ctgan.ctabgan import feature_loss
from lookalike.models.ctgan.ctgan import gradient_penalty
from lookalike.models.ctgan.modes import Modes
from lookalike.models.ctgan.tvae import gaussian_cost
from lookalike.models.missing import MissingIndicators
from lookalike.models.neural.convolution import ConvGenerator, StridedConv, from_square, to_square
from lookalike.models.neural.layers import Noise
from lookalike.models.tablegan.network import Classifier, MovingMoments, information_loss


@pytest.fixture
def noise(rng):
    return Noise(rng)


@pytest.mark.parametrize(("width", "side"), [(1, 1), (16, 4), (17, 5), (60, 8)])
def test_a_row_becomes_a_square_and_comes_back(width, side, noise):
    rows = noise.normal(width, 3)
    assert to_square(rows).shape == (3, 1, side, side)
    assert torch.equal(from_square(to_square(rows), width), rows)
    assert ConvGenerator(4, width, 2, noise)(noise.normal(4, 3)).shape == rows.shape


@pytest.mark.parametrize("side", [1, 2, 3, 4, 7])
def test_trimmed_kernels_give_what_whole_ones_do(side, noise):
    layer, x, whole = (
        StridedConv(side, 2, 3, noise).eval(),
        noise.normal(5, 2, side, side),
        noise.normal(3, 2, 5, 5),
    )
    layer.weight.data = whole[..., 2 : 2 + side, 2 : 2 + side] if side <= 2 else whole
    coarse = functional.conv2d(x, whole, stride=2, padding=2)
    assert torch.allclose(layer(x), coarse, atol=1e-4)
    fine = functional.conv_transpose2d(
        coarse, whole, stride=2, padding=2, output_padding=1 - side % 2
    )
    assert torch.allclose(layer.transposed(coarse), fine, atol=1e-3)


@pytest.mark.parametrize(("margin", "loss", "gradient"), [(1, 4, [0.6, 0.8]), (6, 0, [0, 0])])
def test_the_information_loss_is_a_hinge(margin, loss, gradient):
    fake = torch.tensor([[3.0, 4.0], [1.0, 1.0]], requires_grad=True)
    value = information_loss(
        torch.tensor([[0.0, 0.0], [1.0, 1.0]]), fake, torch.tensor([margin] * 2)
    )
    value.backward()
    assert value.item() == loss
    assert fake.grad.flatten().tolist() == pytest.approx([*gradient, 0, 0])


def test_the_moving_average_of_a_constant():
    moments = MovingMoments(1)
    for _ in range(30):
        average = moments(torch.tensor([[1.0, 5.0]]))
    assert average.flatten().tolist() == pytest.approx(np.array([3, 2]) * (1 - 0.99**30), rel=1e-4)


def test_the_classifier_cannot_see_its_labels(noise):
    classifier, rows = Classifier(6, [1, 4], 2, noise), noise.normal(6, 8)
    relabelled, changed = rows.clone(), rows.clone()
    relabelled[[1, 4]], changed[0] = noise.normal(2, 8), noise.normal(8)
    assert classifier(rows).shape == (2, 8)
    assert torch.equal(classifier(relabelled), classifier(rows))
    assert not torch.equal(classifier(changed), classifier(rows))


@pytest.mark.parametrize("targets", [[], ["plan"], ["plan", "age"]])
def test_a_generator_step_moves_only_the_generator(targets, people, rng):
    frame = people(100)
    fitted = ll.fit(frame, ll.TableGAN(steps=2, channels=2), target=targets, seed=0)
    network = fitted.tables["table"].model.train()
    assert (network.classifier.labels if network.classifier else []) == [1, 0][: len(targets)]
    before = {name: weight.clone() for name, weight in network.named_parameters()}
    real = network.real(network.prepare(fitted.plan.encode(frame, rng)))
    network.update_generator(real, network.fake(100, network.noise), 1)
    moved = {n.split(".")[0] for n, w in network.named_parameters() if not w.equal(before[n])}
    assert moved == {"generator"}


def marginal_of(values):
    return TableEncoder.of(load_table(pl.DataFrame({"x": values}))).domain.numbers[0]


def test_modes_are_found_and_a_value_comes_back(rng):
    values = np.r_[rng.normal(0, 1, 1500), rng.normal(50, 2, 500)].round(3)
    modes = Modes.of(marginal_of(values), 2000, mixed=False)
    assert modes.weights[modes.means > 25].sum() == pytest.approx(0.25, abs=0.01)
    offsets, codes = modes.encode(values, rng)
    unclipped = np.abs(offsets) < 0.99
    assert unclipped.mean() > 0.99
    assert np.allclose(modes.decode(offsets, codes)[unclipped], values[unclipped])


def test_point_masses_missing_values_and_long_tails_come_back(rng):
    values = np.where(rng.random(3000) < 0.4, 0, rng.lognormal(5, 1.5, 3000).round(2))
    values[:300] = np.nan
    plan = TableEncoder.of(load_table(pl.DataFrame({"x": values})))
    indicators, block = (
        MissingIndicators(plan.domain),
        plan.encode(pl.DataFrame({"x": values}), rng),
    )
    modes, filled = (
        Modes.of(plan.domain.numbers[0], 3000, mixed=True),
        indicators.filled(block, rng),
    )
    assert (modes.means[0], modes.deviations[0], modes.log_origin.tolist()) == (0, 0, [-1])
    offsets, codes = modes.encode(filled.numbers[0], rng)
    back = indicators.emptied(Block(modes.decode(offsets, codes)[None], filled.codes)).numbers[0]
    assert ((back == 0) == (values == 0)).all()
    assert np.isclose(back, block.numbers[0], equal_nan=True).mean() > 0.995


def test_training_requests_follow_log_counts_and_sampling_ones_the_counts(rng, noise):
    shares = [np.array([0.9, 0.09, 0.01]), np.array([0.7, 0.3])]
    conditions = Conditions(shares, 10_000)
    codes = torch.tensor(
        np.array(
            [
                rng.permutation(np.repeat(range(len(s)), (s * 10_000).round().astype(int)))
                for s in shares
            ]
        )
    )
    chances = conditions.chances(codes).double().numpy()
    drawn = codes[:, rng.choice(10_000, 100_000, p=chances / chances.sum())]
    vectors, _ = conditions.of_rows(drawn, noise)
    assert ((vectors * conditions.layout.one_hot(drawn)).sum(dim=0) == 1).all()
    logs = [np.log1p(10_000 * own) / np.log1p(10_000 * own).sum() for own in shares]
    for made, wanted in ((vectors, logs), (conditions.draw(100_000, noise), shares)):
        assert np.allclose(made.mean(dim=1), np.concatenate(wanted[::-1]) / 2, atol=0.005)


def test_the_penalty_of_a_linear_critic(noise):
    weights = torch.tensor([[3.0, 4.0]])
    penalty = gradient_penalty(weights.matmul, noise.normal(2, 9), noise.normal(2, 9), noise)
    assert penalty.item() == pytest.approx(10 * (5 - 1) ** 2)


def test_tvaes_numeric_term():
    expected = -stats.norm.logpdf(0.3, scale=0.2) - np.log(2 * np.pi) / 2
    assert gaussian_cost(torch.tensor(0.3), torch.tensor(0.2)).item() == pytest.approx(
        expected, rel=1e-5
    )


def test_feature_terms(noise):
    features = noise.normal(4, 50)
    assert feature_loss(features, features).item() == 0
    assert feature_loss(features, features + 2).item() == pytest.approx(8, abs=1e-4)


@pytest.mark.parametrize(
    "method", [ll.TVAE(steps=30), ll.DistVAE(steps=30, beta=0.05)], ids=["tvae", "distvae"]
)
def test_a_decoders_density_sums_to_one(method, rng):
    frame = pl.DataFrame({"x": rng.normal(50, 5, 500), "c": rng.choice(["a", "b"], 500)})
    model, grid = ll.fit(frame, method, seed=0).tables["table"].model, np.linspace(-150, 250, 8001)
    rows = Block(np.tile(grid, 2)[None], np.repeat([0, 1], len(grid))[None])
    densities = np.exp(model.log_likelihood(rows, np.full((model.dimensions, len(rows)), 0.3)))
    assert densities.sum() * 0.05 == pytest.approx(1, abs=0.01)
