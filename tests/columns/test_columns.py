"""Patterns within one column."""

import sys
from datetime import date, datetime

import numpy as np
import polars as pl
import pytest

import lookalike as ll


def days(offsets):
    return pl.Series(np.datetime64("2015-01-01") + np.asarray(offsets).astype("m8[D]"))


def test_business_days_stay_business_days(people, rng, synthesise):
    dates = pl.Series(np.busday_offset("2015-01-01", rng.integers(0, 2000, 1000)))
    out = synthesise(people(day=dates))["day"]
    assert set(out.dt.weekday()) == {1, 2, 3, 4, 5}
    assert out.is_between(dates.min(), dates.max()).all()


def test_month_ends_stay_month_ends(people, rng, synthesise):
    out = synthesise(people(day=days(rng.integers(0, 9000, 1000)).dt.month_end()))["day"]
    assert (out == out.dt.month_end()).all()


def test_office_hours_are_kept_in_local_time(people, rng, synthesise):
    minutes = rng.integers(0, 700, 1000) * 1440 + rng.integers(9 * 4, 17 * 4, 1000) * 15
    local = pl.Series(np.datetime64("2020-01-01", "us") + minutes.astype("timedelta64[m]"))
    out = synthesise(people(at=local.dt.replace_time_zone("America/New_York")))["at"]
    assert set(out.dt.hour()) == set(range(9, 17))
    assert set(out.dt.minute()) == {0, 15, 30, 45}


def test_times_that_the_clocks_skip_are_not_drawn(people, synthesise):
    around = pl.datetime_range(
        datetime(2024, 3, 30), datetime(2024, 4, 1), "3m", time_zone="Europe/Rome", eager=True
    )
    out = synthesise(people(at=around.sample(1000, with_replacement=True, seed=0)))["at"]
    assert out.null_count() == 0
    assert out.dt.date().is_between(date(2024, 3, 30), date(2024, 4, 1)).all()


def test_thousands_of_categories_keep_their_shares(people, rng, synthesise):
    levels = np.r_[np.repeat(np.arange(2000), 5), np.zeros(2000, dtype=int)]
    table = people(len(levels), product=[f"item {level}" for level in rng.permutation(levels)])
    out = synthesise(table, rows=24_000)["product"]
    assert (out == "item 0").mean() == pytest.approx(1 / 6, abs=0.01)
    assert out.n_unique() > 1990
    assert set(out) <= set(table["product"])


def test_precision_is_the_columns_own(people, rng, synthesise):
    out = synthesise(people(price=rng.gamma(2, 20, 1000).round(2), ratio=rng.random(1000)))
    assert (out["price"].round(2) == out["price"]).all()
    assert out["ratio"].n_unique() == out.height


def test_extreme_magnitudes_and_infinities(people, rng, synthesise):
    scales = {"tiny": 1e-200, "huge": 1e200}
    table = people(**{name: rng.uniform(1, 2, 1000) * scale for name, scale in scales.items()})
    out = synthesise(table.with_columns(odd=pl.Series([np.inf, np.nan, 1.0, 2.0, 3.0] * 200)))
    for name, scale in scales.items():
        assert (out[name] / scale).mean() == pytest.approx(1.5, abs=0.05)
    assert set(out["odd"]) == {None, 1, 2, 3}


@pytest.mark.parametrize("cell", [1e300, -sys.float_info.max])
def test_one_huge_cell_moves_nothing(people, rng, synthesise, cell):
    real = people(100, x=np.r_[cell, rng.normal(50, 5, 99).round(2)])
    out = synthesise(real, 100)
    assert out["x"].is_between(20, 80).all()
    ll.evaluate(real, out)


@pytest.mark.parametrize("scale", [1e-300, 1e200])
def test_metrics_do_not_depend_on_the_scale_of_numbers(normals, scale):
    plain = [normals(seed, 60).select("a", "b") for seed in (0, 1)]
    scaled = [table * scale for table in plain]
    assert ll.metrics.wasserstein(*scaled) == pytest.approx(ll.metrics.wasserstein(*plain))
    assert ll.metrics.pmse(*scaled) == pytest.approx(ll.metrics.pmse(*plain))


def test_new_times_stay_within_what_python_and_their_dtype_hold():
    real = pl.DataFrame(
        {
            "day": [date.min, date.max] * 4,
            "at": [datetime.min, datetime.max] * 4,
            "span": pl.Series([0, 2**62] * 4).cast(pl.Duration("ms")),
        }
    )
    out = ll.fit(real, "copula").sample(200)
    assert out.schema == real.schema
    assert len(out.drop("span").drop_nulls().rows()) == 200


def test_a_step_finer_than_any_float_changes_nothing(rng):
    real = pl.DataFrame({"x": rng.uniform(1, 2, 40)})
    out = ll.fit(real, "copula", schema={"columns": {"x": {"step": 5e-324}}}).sample()
    assert out["x"].is_between(0.5, 2.5).all()


def test_a_constant_too_large_for_ten_bins_is_evaluated(people):
    real = people(40, x=[1e37] * 40)
    ll.evaluate(real, real.reverse())


def test_a_network_learns_numbers_beyond_the_largest_as_the_largest():
    real = pl.DataFrame({"x": [2e307, -7e305, 1e307, 3e307, 4e307]})
    assert set(ll.fit(real, ll.DistVAE(steps=2)).sample()["x"]) == {1e300}
