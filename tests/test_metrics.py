"""Metrics against independent oracles, and against controls whose answer is known."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import cdist

import lookalike as ll
from lookalike import metrics, workflows
from lookalike.models import Run
from lookalike.synthesis import describe, fit_described

samples = st.lists(st.integers(-9, 9), min_size=2).map(lambda values: np.array(values, dtype=float))


def example(rows, seed):
    return ll.example_table(rows, seed).drop("patient_id")


def shuffled(table):
    return pl.DataFrame([column.shuffle(seed) for seed, column in enumerate(table)])


@given(samples, samples)
def test_kolmogorov_is_scipys(a, b):
    assert metrics.kolmogorov(a, b) == pytest.approx(stats.ks_2samp(a, b, method="asymp").statistic)


def test_kolmogorov_sees_a_change_in_gaps():
    assert metrics.kolmogorov(np.array([1, np.nan]), np.array([1.0, 1.0])) == 0.5


def test_total_variation():
    assert metrics.total_variation(np.array([0, 0, 1, 1]), np.array([0, 2, 2, 2])) == 0.75


def test_shuffling_keeps_shapes_and_breaks_pairs():
    real = pl.DataFrame({"a": list("xxyy"), "b": list("ppqq")})
    other = real.with_columns(b=pl.Series(list("pqpq")))
    assert metrics.column_shapes(real, other) == 0
    assert metrics.pair_trends(real, other) == 0.5


@pytest.mark.parametrize(("spoil", "low", "high"), [(lambda t: t, 0.45, 0.55), (shuffled, 0.95, 1)])
def test_the_detector_finds_shuffled_rows_and_not_fresh_ones(spoil, low, high):
    detector = metrics.Detector(example(2000, 0), spoil(example(2000, 1)))
    assert low <= detector.auc(example(1000, 2), spoil(example(1000, 3))) <= high


def test_closest_distances_are_those_of_a_full_search(rng):
    real, rows = (
        pl.DataFrame({"x": rng.random(count), "word": rng.choice(list("abc"), count)})
        for count in (30, 20)
    )
    ranks = [
        stats.percentileofscore(real["x"], t["x"], "mean")[:, None] / 100 for t in (rows, real)
    ]
    unlike = rows["word"].to_numpy()[:, None] != real["word"].to_numpy()
    expected = np.sqrt(cdist(*ranks) ** 2 + unlike).min(axis=1)
    assert metrics.closest_distances(rows, real) == pytest.approx(expected, abs=1e-6)
    assert not metrics.closest_distances(real, real).any()


@pytest.mark.parametrize(("rows", "held"), [(199, 0), (200, 20), (50_000, 2000)])
def test_the_holdout_is_at_most_a_tenth_and_never_trained_on(rows, held):
    training, holdout = workflows.hold_out(describe(ll.example_table(rows)), Run.start(0))
    assert (holdout.height, training.table.frame.height) == (held, rows - held)
    assert set(holdout["patient_id"]).isdisjoint(training.table.frame["patient_id"])


def test_the_summary_tells_a_good_model_from_a_poor_one():
    run = Run.start(0)
    training, holdout = workflows.hold_out(describe(ll.example_table(6000)), run)
    good, poor = (
        workflows.score(fit_described(training, method, run), training, holdout, run)
        for method in (ll.Autoregressive(), ll.Autoregressive(epochs=0.01))
    )
    assert good.detection_auc.value < 0.58 < 0.7 < poor.detection_auc.value
    assert good.detection_auc.reference == pytest.approx(0.5, abs=0.05)
    assert good.closest_distance.value == pytest.approx(good.closest_distance.reference, rel=0.1)
    assert good.copies.value == 0
