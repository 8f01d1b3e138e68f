"""The anonymisers, checked by grouping their output independently."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lookalike as ll
from lookalike.masking.microaggregation import mdav
from lookalike.masking.mondrian import earth_movers, partition

pytestmark = pytest.mark.filterwarnings("ignore:Masking is a baseline")
QUASI = ["age", "plan", "weight"]


@pytest.fixture
def table(people, rng):
    illness = rng.choice(["flu", "gout", "mumps"], 600, p=[0.6, 0.3, 0.1])
    return people(600, weight=rng.normal(70, 10, 600).round(1), illness=illness)


@pytest.mark.parametrize("publish", ["means", "ranges"])
def test_k_l_and_t_hold(table, publish):
    masked = ll.mask(table, ll.Mondrian(k=8, l=2, t=0.2, publish=publish), sensitive="illness")
    assert masked["illness"].equals(table["illness"])
    groups = masked.to_pandas().groupby(QUASI)["illness"]
    shares = groups.value_counts(normalize=True).unstack(fill_value=0)
    overall = table["illness"].to_pandas().value_counts(normalize=True)
    assert groups.ngroups > 20
    assert groups.size().min() >= 8
    assert groups.nunique().min() >= 2
    assert (shares - overall).abs().sum(axis=1).max() / 2 <= 0.2 + 1e-9


@pytest.mark.parametrize("collection", [np.array, pd.Index, tuple])
@pytest.mark.parametrize("names", [QUASI[:2], []])
def test_columns_may_be_named_in_any_collection(table, collection, names):
    masked = ll.mask(table, quasi=collection(names), seed=0)
    assert masked.equals(ll.mask(table, quasi=names, seed=0))


def test_every_value_lies_in_its_range(table):
    masked = ll.mask(table.to_pandas(), ll.Mondrian(k=200, publish="ranges"))
    assert isinstance(masked, pd.DataFrame)
    for value, text in zip(table["weight"], masked["weight"], strict=True):
        low, high = json.loads(text)
        assert low <= value <= high
    assert all(
        value in text for value, text in zip(table["illness"], masked["illness"], strict=True)
    )


def test_as_many_as_the_table_is_one_group(table):
    masked = ll.mask(table, ll.Mondrian(k=600))
    assert masked.schema == table.schema
    assert masked.unique().select("age", "illness").rows() == [(round(table["age"].mean()), "flu")]


@given(st.integers(1, 150), st.integers(1, 12))
def test_without_ties_groups_have_k_to_2k_minus_1_rows(extra, k):
    points = np.random.default_rng(extra).normal(size=(k + extra, 3))
    by_medians = np.unique(partition(points.T, lambda rows: len(rows) >= k), return_counts=True)[1]
    groups = mdav(points, k)
    assert sorted(np.concatenate(groups)) == list(range(len(points)))
    assert all(k <= size < 2 * k for size in [*by_medians, *map(len, groups)])


def test_earth_movers_distances():
    p, q = np.array([1, 0, 0]), np.full(3, 1 / 3)
    assert earth_movers(p, q, ordered=True) == pytest.approx(0.5)
    assert earth_movers(p, q, ordered=False) == pytest.approx(2 / 3)


def test_microaggregation_keeps_means_and_lowers_variances(rng):
    frame = pl.DataFrame(rng.normal(size=(9000, 2)))
    masked = ll.mask(frame, "microaggregation")
    assert np.allclose(masked.mean(), frame.mean(), atol=1e-12)
    ratios = masked.var().to_numpy() / frame.var().to_numpy()
    assert ((ratios > 0.99) & (ratios <= 1)).all()
    assert masked.group_by(pl.all()).len()["len"].is_between(3, 5).all()


@pytest.mark.parametrize(
    "method", [ll.Mondrian(k=4), ll.Microaggregation(k=4)], ids=lambda m: m.name
)
def test_groups_count_people_and_identifiers_are_made_anew(method, rng):
    patient = np.repeat(np.arange(100, 140), 6)
    frame = pl.DataFrame({"patient_id": patient, "weight": patient + rng.random(240)})
    masked = ll.mask(frame, method, seed=0)
    assert set(masked["patient_id"]).isdisjoint(patient)
    people = masked.with_columns(patient_id=patient).group_by("weight").n_unique()["patient_id"]
    assert people.min() >= 4


def test_gaps_dates_and_rare_levels():
    frame = ll.example_table(300).with_columns(pl.col("diet").cast(pl.String))
    frame[0, "diet"] = "breatharian"
    for method in ("mondrian", "microaggregation", "pram"):
        masked = ll.mask(frame, method, seed=0)
        assert masked.schema == frame.schema
        assert "breatharian" not in masked["diet"]
        assert set(masked["patient_id"]).isdisjoint(frame["patient_id"])


def test_pram_follows_its_matrix_and_keeps_the_shares():
    shares, method = np.array([0.7, 0.2, 0.1]), ll.PRAM(pd=0.3, alpha=0.8)
    codes = np.repeat([0, 1, 2], [140_000, 40_000, 20_000])
    keeps = np.random.default_rng(1).uniform(0.3, 1, 3)
    p = np.where(np.eye(3), keeps[:, None], (1 - keeps[:, None]) / 2)
    b = (p * shares[:, None] / (shares @ p)).T
    r = 0.8 * p @ b + 0.2 * np.eye(3)
    redrawn = method.redraw(codes, np.random.default_rng(1))
    assert np.allclose(pd.crosstab(codes, redrawn, normalize="index"), r, atol=0.01)
    assert np.allclose(np.bincount(redrawn) / len(codes), shares, atol=0.005)


@pytest.mark.parametrize("method", [ll.PRAM(alpha=0), ll.PRAM(pd=1)])
def test_pram_at_rest_changes_nothing(table, method):
    table = table.with_columns(same=pl.lit("x"))
    assert ll.mask(table, method).equals(table)
    assert not ll.mask(table, "pram", seed=0).equals(table)


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("blur", {}, "'mondrian', 'microaggregation', 'pram'"),
        (ll.Mondrian(k=601), {}, "only 600 people"),
        (ll.Mondrian(l=2), {}, "Name it with --sensitive"),
        (ll.Mondrian(l=4), {"sensitive": "illness"}, "only 3 values"),
        ("mondrian", {"quasi": ["agee"]}, "Did you mean 'age'"),
        ("mondrian", {"quasi": ["age"], "sensitive": "age"}, "cannot be both"),
        ("pram", {"quasi": ["age"]}, "pram masks categories"),
    ],
)
def test_impossible_requests(table, method, options, message):
    with pytest.raises(ll.LookalikeError, match=message):
        ll.mask(table, method, **options)
