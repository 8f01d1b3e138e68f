"""The copula, SMOTE and condensation."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import cdist

import lookalike as ll
from lookalike.models.condensation import condense
from lookalike.models.neighbours import majority

pytestmark = pytest.mark.filterwarnings("ignore:.*is a baseline")


def as_they_are(frame, method, **options):
    """A model that sees the real values, with no tail pulled in and no rule."""
    schema = {"columns": {name: {"public": True} for name in frame.columns}, "find_rules": False}
    return ll.fit(frame, method, schema=schema, seed=0, **options)


@pytest.fixture
def pairs(rng):
    return rng.multivariate_normal([0, 0], [[1, 0.7], [0.7, 1]], 5000)


def test_the_copula_keeps_marginals_and_rank_correlation(pairs):
    frame = pl.DataFrame({"x": np.exp(pairs[:, 0]), "y": pairs[:, 1] ** 3})
    model = ll.fit(frame, "copula", seed=0)
    rows, r = model.sample(20_000, seed=0), model.tables["table"].model.correlations[0, 1]
    assert max(stats.ks_2samp(rows[name], frame[name]).statistic for name in "xy") < 0.02
    assert stats.spearmanr(rows).statistic == pytest.approx(6 / np.pi * np.arcsin(r / 2), abs=0.01)
    untransformed = (
        ll.fit(pl.DataFrame(pairs), "copula", seed=0).tables["table"].model.correlations[0, 1]
    )
    assert r == pytest.approx(untransformed, abs=0.003) == pytest.approx(0.7, abs=0.02)


def test_a_copula_of_few_rows_is_not_confined_to_their_span(rng):
    model = ll.fit(pl.DataFrame(rng.normal(size=(20, 30))), "copula", seed=0)
    assert np.linalg.eigvalsh(model.tables["table"].model.correlations).min() > 0.1


def test_smote_stays_on_segments_within_a_class(rng):
    points, labels = rng.random((60, 2)), np.repeat(["a", "b"], [45, 15])
    frame = pl.DataFrame({"x": points[:, 0], "y": points[:, 1], "label": labels})
    model = as_they_are(frame, ll.SMOTE(k=3), target="label")
    block = model.tables["table"].model.sample(400, rng)
    assert np.bincount(block.codes[0]).tolist() == [300, 100]
    for code, label in enumerate("ab"):
        own, drawn = points[labels == label], block.numbers.T[block.codes[0] == code]
        scaled = own / np.ptp(points, axis=0)
        nearest = cdist(scaled, scaled).argsort(axis=1)[:, 1:4]
        to = cdist(drawn, own)
        detours = to[:, :, None] + to[:, nearest] - np.take_along_axis(cdist(own, own), nearest, 1)
        assert detours.min(axis=(1, 2)).max() < 1e-9


def test_the_full_margin_leaves_only_midpoints(rng):
    frame = pl.DataFrame({"x": [0.0, 1.0, 10.0, 12.0, 30.0, 34.0]})
    drawn = (
        as_they_are(frame, ll.SMOTE(k=1, margin=1)).tables["table"].model.sample(100, rng).numbers
    )
    assert set(drawn[0]) == {0.5, 11, 32}


def test_the_majority_and_its_ties():
    assert majority(np.array([[1, 2, 2, 3], [4, 5, 5, 4]])).tolist() == [2, 4]


@given(st.integers(1, 40), st.integers(1, 12))
def test_condensed_groups_hold_every_row_once_and_at_least_k(rows, k):
    rng = np.random.default_rng(rows)
    groups = condense(rng.normal(size=(rows, 2)), k, rng)
    assert sorted(np.concatenate(groups)) == list(range(rows))
    assert min(map(len, groups)) >= min(k, rows)


def test_groups_of_one_give_the_rows_back(pairs, rng):
    drawn = (
        as_they_are(pl.DataFrame(pairs[:50]), ll.Condensation(k=1))
        .tables["table"]
        .model.sample(300, rng)
    )
    assert cdist(drawn.numbers.T, pairs[:50]).min(axis=1).max() < 1e-9


@pytest.mark.parametrize("k", [10, 200])
def test_condensation_keeps_the_mean_and_covariance(k, pairs, rng):
    model = as_they_are(pl.DataFrame(pairs[:200]), ll.Condensation(k=k))
    drawn = model.tables["table"].model.sample(100_000, rng).numbers
    assert np.allclose(drawn.mean(axis=1), pairs[:200].mean(axis=0), atol=0.02)
    assert np.allclose(np.cov(drawn), np.cov(pairs[:200].T, ddof=0), atol=0.02)


def test_more_neighbours_than_rows(people):
    with pytest.raises(ll.LookalikeError, match="at most 30 rows"):
        ll.fit(people(30), ll.Condensation(k=31))
