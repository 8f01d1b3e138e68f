"""Summaries count right, and marginals match their column while holding no lone value."""

from collections import Counter

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from lookalike.summaries import Summary
from lookalike.summaries.protection import protected_marginal

EVENLY = (np.arange(20_000) + 0.5) / 20_000
wholes = st.lists(st.integers(-30, 30) | st.integers(-(10**6), 10**6), min_size=5, max_size=300)


def marginal_of(values, people=None):
    people = [] if people is None else [people]
    return protected_marginal(Summary.of(pl.Series(values, dtype=pl.Float64), *people))


@given(st.lists(st.tuples(st.none() | st.integers(0, 4), st.integers(0, 8)), min_size=2), st.data())
def test_merged_batches_count_rows_and_people(rows, data):
    frame = pl.DataFrame(rows, schema={"value": pl.Int64, "person": pl.Int64}, orient="row")
    cut = data.draw(st.integers(1, len(rows) - 1))
    merged = Summary.merged(Summary.of(*part) for part in (frame[:cut], frame[cut:]))
    row_counts, people_counts = (Counter(value for value, _ in each) for each in (rows, set(rows)))
    expected = {(value, count, people_counts[value]) for value, count in row_counts.items()}
    assert set(merged.levels.rows()) == expected


@given(wholes)
def test_no_lone_value_is_stored(values):
    marginal = marginal_of(values)
    lone = {value for value, count in Counter(values).items() if count < 5}
    assert lone.isdisjoint([*marginal.atoms, *marginal.knots])


@given(wholes.filter(lambda values: len(values) >= 10))
def test_draws_stay_inside_the_real_range_and_on_its_grid(values):
    drawn = marginal_of(values).draw(EVENLY[::40])
    assert min(values) <= drawn.min()
    assert drawn.max() <= max(values)
    assert (drawn % 1 == 0).all()


@given(wholes)
def test_interval_inverts_quantile(values):
    marginal, levels = marginal_of(values), EVENLY[::40]
    lower, upper = marginal.interval(marginal.quantile(levels))
    assert (lower - 1e-9 <= levels).all()
    assert (levels <= upper + 1e-9).all()


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.lognormal(0, 2, 5000),
        lambda rng: rng.poisson(3, 5000),
        lambda rng: rng.normal(0, 1e-9, 5000),
        lambda rng: np.where(rng.random(5000) < 0.6, 0, rng.gamma(2, 50, 5000).round(2)),
        lambda rng: np.where(rng.random(5000) < 0.1, -999, rng.normal(40, 60, 5000).round()),
    ],
)
def test_the_marginal_is_closer_to_its_column_than_a_resample_is(rng, draw):
    values = draw(rng)
    assert stats.ks_2samp(values, marginal_of(values).draw(EVENLY)).statistic < 0.87 / 5000**0.5


def test_chance_bumps_are_smoothed_and_a_real_spike_is_kept(rng):
    values = np.r_[rng.integers(0, 100, 3000), [40] * 300]
    masses = np.array(marginal_of(values).masses) * 3300
    plain = np.r_[1:40, 41:99]
    assert masses[plain].std() < np.bincount(values)[plain].std() / 2
    assert masses[40] == pytest.approx((values == 40).sum(), rel=0.01)


def test_the_interval_between_two_clusters_stays_nearly_empty(rng):
    drawn = marginal_of(np.r_[rng.random(2500), 1000 + rng.random(2500)]).draw(EVENLY)
    assert ((drawn > 2) & (drawn < 999)).mean() < 0.002


@pytest.mark.parametrize("rows", [8, 30, 1000])
def test_an_outlier_leaves_no_trace(rng, rows):
    values = rng.normal(50_000, 9_000, rows).round()
    first, second = (marginal_of([*values, top]).model_dump() for top in (98_765_432, 5_000_001))
    assert first == second
    assert first["knots"][-1] < 100_000


def test_one_persons_many_rows_make_no_atom_and_no_range(rng):
    values = np.r_[
        rng.normal(50, 5, 500).round(2), [777.0] * 20, rng.uniform(900, 999, 20).round(2)
    ]
    marginal = marginal_of(values, people=np.r_[np.arange(500), [-1] * 40])
    assert marginal.bounds[1] < 80


def test_precision_step_and_roundness(rng):
    assert marginal_of(rng.integers(0, 40, 500) / 4).step == 0.25
    assert marginal_of([*rng.random(500).round(2), 0.123456]).decimals == 2
    assert marginal_of(rng.random(500)).decimals is None
    prices = rng.uniform(1e5, 9e6, 4000).round()
    prices[:2400] = prices[:2400].round(-3)
    marginal = marginal_of(prices)
    drawn = marginal.rounded(marginal.draw(EVENLY), rng.random(len(EVENLY)))
    assert (drawn % 1000 == 0).mean() == pytest.approx(0.6, abs=0.02)


def test_codes_gain_no_new_ones():
    assert set(marginal_of([10] * 50 + [25] * 50 + [99] * 50 + [60]).draw(EVENLY)) == {10, 25, 99}
