"""Planted relations are found and kept, and none is found in independent columns.

The relations are planted and checked with Polars, which shares nothing with the rule language.
"""

from datetime import date

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars import col

import lookalike as ll
from lookalike.data import load_table
from lookalike.encoding import TableEncoder

SEEDS = st.integers(0, 2**32)
a, b, c, day, kind = map(col, ["a", "b", "c", "day", "kind"])


def random_table(rng, rows):
    columns = {
        "a": rng.integers(1, rng.integers(40, 400), rows),
        "b": (rng.lognormal(rng.uniform(2, 5), 0.6, rows) + 1).round(2),
        "c": rng.integers(1, 90, rows),
        "day": pl.Series(rng.integers(10_000, 19_000, rows)).cast(pl.Date),
        "kind": rng.choice(list("pqrs"), rows),
        "noise": rng.normal(0, 1, rows).round(3),
    }
    return pl.DataFrame(columns).select(rng.permutation(list(columns)))


def random_formula(rng):
    """A formula, and by how much an output may differ from it."""
    j, k, m = (int(own) for own in rng.choice([-3, -2, -1, 1, 2, 3, 12], 3))
    cut, birthday = int(rng.integers(20, 60)), day.dt.month() * 100 + day.dt.day()
    forms = [
        (j * a + k * c + m, 0),
        ((j * a + k * b + m * c).round(2), 0.011),
        ((10 ** abs(j % 4) * a / b).round(3), 0.002),
        ((a * b + c).round(2), 0.011),
        (a**2, 0),
        (b.log().round(4), 0.0002),
        (c // (abs(m) + 4), 0),
        ((c < cut).cast(pl.Int64), 0),
        (pl.format("band {}", (c > cut - 9) * 2 + (c > cut + 9) * 5), None),
        (day.dt.to_string("%A"), None),
        (day.dt.year().cast(pl.Int64), 0),
        ((2030 - day.dt.year() - (birthday > 701)).cast(pl.Int64), 0),
    ]
    return forms[rng.integers(len(forms))]


def rules_of(table):
    return [rule.text for rule in TableEncoder.of(load_table(table, None)).rules]


def drawn(table):
    """Rows of a method that keeps no sharp relation by itself."""
    return ll.fit(table, "copula", seed=0).sample(2000, seed=0)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(SEEDS, st.sampled_from([300, 1500]), st.booleans())
def test_a_planted_formula_is_found(seed, rows, has_typos):
    rng = np.random.default_rng(seed)
    formula, tolerance = random_formula(rng)
    table = random_table(rng, rows).with_columns(y=formula)
    if has_typos:
        typos = rng.choice(rows, rows // 70, replace=False)
        table = table.with_columns(table["y"].scatter(typos, table["y"][typos - 1]))
    holds = col("y") == formula if tolerance is None else (col("y") - formula).abs() <= tolerance
    assert drawn(table).select(holds.mean()).item() > 0.98  # a cut lies anywhere in its gap


@settings(max_examples=12, deadline=None, derandomize=True)
@given(SEEDS, st.integers(0, 3))
def test_a_planted_condition_is_found(seed, form):
    rng = np.random.default_rng(seed)
    table, cut = random_table(rng, 1500), int(rng.integers(15, 60))
    amount = pl.Series(rng.gamma(2, 50, 1500).round(2) * (rng.random(1500) < 0.7))
    share, other = pl.Series(rng.random(1500)), pl.Series(rng.choice(list("uvw"), 1500))
    y = col("y")
    planted, holds = [
        (pl.when(c >= cut).then(amount).otherwise(0), (c >= cut) | (y == 0)),
        (pl.when(kind != "p").then(amount), y.is_null() == (kind == "p")),
        ((a * c * (1.2 * share).clip(0, 1)).floor(), y <= a * c),
        (
            pl.when((kind == "q") & (other == "u")).then(pl.lit("v")).otherwise(other),
            (kind != "q") | (y != "u"),
        ),
    ][form]
    assert drawn(table.with_columns(y=planted)).select(holds.all()).item()


@settings(max_examples=25, deadline=None, derandomize=True)
@given(SEEDS, st.sampled_from([25, 60, 200, 1000]))
def test_nothing_is_found_in_independent_columns(seed, rows):
    rng = np.random.default_rng(seed)
    makers = [
        lambda: rng.integers(0, rng.integers(2, 200), rows),
        lambda: rng.lognormal(rng.uniform(-6, 6), 1, rows).round(8),
        lambda: rng.poisson(rng.uniform(0.1, 3), rows),
        lambda: rng.random(rows) < rng.uniform(0.03, 0.5),
        lambda: np.where(rng.random(rows) < 0.3, np.nan, rng.normal(0, 9, rows).round(1)),
        lambda: rng.choice(list("abcdefgh"), rows, p=rng.dirichlet(np.ones(8))),
        lambda: pl.Series(rng.integers(18_000, 19_000, rows)).cast(pl.Date),
    ]
    assert rules_of(pl.DataFrame({f"x{i}": makers[i % 7]() for i in range(14)})) == []


def test_a_tail_is_no_threshold(rng):
    is_man = rng.random(600) < 0.5
    height = rng.normal(np.where(is_man, 181, 163), 6).round(1)
    assert rules_of(pl.DataFrame({"sex": np.where(is_man, "M", "F"), "height": height})) == []


@pytest.mark.parametrize("rows", [500, 2000, 8000])
@pytest.mark.parametrize("correlation", [0.5, 0.7, 0.8])
def test_a_smooth_curve_is_no_threshold(rows, correlation, rng):
    x, noise = rng.normal(size=(2, rows))
    y = correlation * x + (1 - correlation**2) ** 0.5 * noise
    outcome = np.where(rng.logistic(size=rows) < 4 * correlation * x, "up", "down")
    assert rules_of(pl.DataFrame({"x": x.round(3), "y": y.round(3), "outcome": outcome})) == []


def test_a_rare_group_is_no_typo(people, rng):
    unasked = rng.random(1600) < 0.5
    ill = np.where(unasked, 2, np.arange(1600) % 55 == 0)
    out = drawn(people(1600, pressure=np.where(unasked, 2, rng.random(1600) < 0.15), ill=ill))
    assert (out["ill"] == 1).sum() >= 5
    assert ((out["ill"] == 2) == (out["pressure"] == 2)).all()


def test_each_level_keeps_its_range(people, rng):
    tests = {"sodium": (140, 3), "potassium": (4.2, 0.4), "pH": (7.4, 0.04), "calcium": (9.4, 0.4)}
    test = rng.choice(list(tests), 1000)
    result = np.round([rng.normal(*tests[own]) for own in test], 2)
    out = drawn(people(test=test, result=result))
    means, deviations = np.array([tests[own] for own in out["test"]]).T
    assert np.abs((out["result"].to_numpy() - means) / deviations).max() < 7


def test_a_point_lies_inside_its_district(people, rng, hasty):
    centres = rng.random((8, 2))

    def district(points):
        return np.array(list("ABCDEFGH"))[((points[:, None] - centres) ** 2).sum(axis=2).argmin(1)]

    points = rng.random((1500, 2)).round(4)
    table = people(1500, district=district(points), x=points[:, 0], y=points[:, 1])
    out = ll.fit(table, hasty, seed=0).sample(3000, seed=0)
    assert (district(out.select("x", "y").to_numpy()) == out["district"].to_numpy()).mean() > 0.97


def test_a_wait_counts_from_the_nearest_time_that_is_present(rng):
    placed = pl.Series(rng.integers(0, 10**7, 1000) * 10**6 + 16 * 10**14).cast(pl.Datetime("us"))
    later, soon = (
        pl.duration(seconds=pl.Series(rng.integers(*own, 1000)))
        for own in ((10**5, 10**6), (600, 3000))
    )
    table = pl.DataFrame({"placed": placed})
    table = table.with_columns(
        packed=pl.when(pl.Series(rng.random(1000) < 0.8)).then(col("placed") + later)
    )
    start = pl.coalesce("packed", "placed")
    out = drawn(table.with_columns(paid=start + soon))
    assert out.select((col("paid") - start).dt.total_seconds().is_between(500, 3100).all()).item()


def test_a_joined_name_is_made_of_the_made_up_parts(people, rng):
    first, last = (
        ["".join(rng.choice(list("aeioulmnrst"), 7)).title() for _ in range(300)] for _ in range(2)
    )
    table = people(300, first_name=first, last_name=last)
    table = table.with_columns(name=pl.format("{}, {}", "last_name", "first_name"))
    out = drawn(table)
    assert out.select((col("name") == pl.format("{}, {}", "last_name", "first_name")).all()).item()
    assert set(out["name"]).isdisjoint(table["name"])


def test_flags_apart_of_which_a_row_may_have_none(people, rng):
    region = rng.integers(0, 4, 500)
    table = people(
        500, north=region == 1, wage=rng.random(500), south=region == 2, west=region == 3
    )
    flags = drawn(table).select(pl.sum_horizontal("north", "south", "west")).to_series()
    assert (flags.max(), flags.mean()) == (1, pytest.approx((region > 0).mean(), abs=0.03))


def test_a_threshold_is_nobodys_value(people, rng, tmp_path):
    pay = rng.uniform(20_000, 90_000, 300).round(2)
    born = pl.Series(rng.integers(-9000, 9000, 300)).cast(pl.Date)
    table = people(300, pay=pay, is_high=pay > 61_234, born=born, is_old=born < date(1960, 1, 1))
    ll.fit(table, "copula", seed=0).save(tmp_path / "model")
    saved = (tmp_path / "model").read_bytes()
    assert len(rules_of(table)) == 2
    assert not any(f"{value}".encode() in saved for value in (*pay, *born))
