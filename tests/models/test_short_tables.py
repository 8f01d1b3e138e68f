"""A short table's regressions keep their size, with default settings."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import lookalike as ll


def least_squares(frame, outcome, *terms):
    design = np.column_stack([np.ones(len(frame)), frame.select(*terms).to_numpy()])
    coefficients, (squares,), *_ = np.linalg.lstsq(design, frame[outcome].to_numpy())
    variances = np.linalg.inv(design.T @ design).diagonal() * squares / len(frame)
    return coefficients[1:], np.sqrt(variances[1:])


@pytest.fixture(scope="module")
def trial():
    rng = np.random.default_rng(3)
    drug, age = rng.integers(2, size=500), rng.normal(60, 10, 500).round(1)
    weight = (age + rng.normal(20, 5, 500)).round(1)
    pressure = 90 + 0.8 * age - 0.4 * weight - 6 * drug + rng.normal(0, 4, 500)
    pulse = 70 + 0.6 * drug * (age - 60) + rng.normal(0, np.where(drug, 6, 2))
    event = rng.random(500) < expit(-0.5 - 1.1 * drug + 0.05 * (age - 60))
    columns = {"drug": drug, "age": age, "weight": weight, "event": event}
    real = pl.DataFrame(columns | {"pressure": pressure.round(1), "pulse": pulse.round(1)})
    model = ll.fit(real, seed=0)
    return real, model, model.sample(40_000, seed=0)


def test_linear_effects_of_correlated_columns(trial):
    real, _, synthetic = trial
    (theirs, errors), (ours, _) = (
        least_squares(own, "pressure", "age", "weight", "drug") for own in (real, synthetic)
    )
    assert (np.abs(ours - theirs) < 0.6 * errors).all()


def test_the_odds_ratio_of_a_drug(trial):
    real, _, synthetic = trial
    theirs, ours = (
        LogisticRegression(C=1e6, max_iter=500).fit(own["drug", "age"], own["event"]).coef_[0]
        for own in (real, synthetic)
    )
    assert ours == pytest.approx(theirs, rel=0.12)


def test_an_interaction_and_each_arms_own_spread(trial):
    real, _, synthetic = trial
    for arm in (0, 1):
        theirs, ours = (own.filter(drug=arm) for own in (real, synthetic))
        slopes = [least_squares(own, "pulse", "age")[0][0] for own in (theirs, ours)]
        assert slopes[1] == pytest.approx(slopes[0], abs=0.08)
        assert ours["pulse"].std() == pytest.approx(theirs["pulse"].std(), rel=0.25)


def test_conditions_and_a_saved_model_keep_the_effect(trial, tmp_path):
    real, model, _ = trial
    model.save(tmp_path / "model")
    again = ll.load(tmp_path / "model")
    assert again.sample(100, seed=1).equals(model.sample(100, seed=1))
    high = again.sample(5_000, where="pressure > 108", seed=0)
    assert high["drug"].mean() == pytest.approx(
        real.filter(pl.col("pressure") > 108)["drug"].mean(), abs=0.05
    )


def test_a_thin_tail_keeps_its_weight_and_loses_its_extreme(rng):
    tail = [20, 20, 20, 21, 23, 24, 24, 26, 30, 33, 35, 36, 38, 51]
    nodes = np.r_[np.repeat(np.arange(1, 20), 180 // np.arange(1, 20)), tail]
    nodes = nodes[~np.isin(nodes, [4, 6, 8, 10, 12, 14, 16, 18])]
    real = pl.DataFrame({"nodes": rng.permutation(nodes)})
    drawn = ll.fit(real, seed=0).sample(20_000, seed=0)["nodes"]
    assert (drawn >= 20).mean() == pytest.approx(len(tail) / len(nodes), rel=0.25)
    assert 30 < drawn.max() < 51


def test_the_space_between_two_clusters_stays_empty(rng):
    values = np.r_[rng.normal(10, 1, 300), rng.normal(100, 5, 300)].round(3)
    drawn = ll.fit(pl.DataFrame({"x": rng.permutation(values)}), seed=0).sample(20_000, seed=0)["x"]
    assert drawn.is_between(20, 75).mean() < 0.0005
