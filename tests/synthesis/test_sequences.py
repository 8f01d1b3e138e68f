"""Sequences and their forecasts."""

import datetime as dt

import numpy as np
import polars as pl
import pytest
from scipy.signal import lfilter
from scipy.stats import ks_2samp, spearmanr

import lookalike as ll
from lookalike import metrics

approx = pytest.approx
BY_PATIENT = {"sequence_key": "patient", "sequence_index": "day"}


def visits(seed, patients=500):
    """The level is AR(1), with 0.8 and unit variance. The state stays with a chance of 0.9."""
    rng = np.random.default_rng(seed)
    tables = []
    for patient in range(patients):
        is_ill = rng.random() < 0.4
        count = 2 + rng.poisson(12 if is_ill else 5)
        shocks = rng.normal(size=count) * np.r_[1, np.full(count - 1, 0.6)]
        days = rng.integers(300) + np.cumsum(1 + rng.poisson(6 if is_ill else 20, count))
        state = (rng.integers(3) + np.cumsum(rng.random(count) < 0.1)) % 3
        columns = {
            "patient": patient,
            "ill": is_ill,
            "day": np.datetime64("2022-01-01") + days.astype("m8[D]"),
        }
        columns |= {
            "level": lfilter([1], [1, -0.8], shocks).round(3),
            "state": np.array([*"abc"])[state],
        }
        tables.append(pl.DataFrame(columns))
    return pl.concat(tables)


def gaps(table, key, index):
    return table.select(pl.col(index).diff().over(key)).to_series().drop_nulls()


@pytest.fixture(scope="module")
def real():
    return visits(0)


@pytest.fixture(scope="module")
def model(real):
    return ll.fit(real.sample(fraction=1, shuffle=True, seed=0), seed=0, **BY_PATIENT)


@pytest.fixture(scope="module")
def fake(model):
    return model.sample(seed=0)


def test_constants_lengths_and_gaps(real, fake):
    assert (fake.schema, fake.height) == (real.schema, real.height)
    heads = fake.group_by("patient").agg(pl.len(), pl.first("ill"), values=pl.n_unique("ill"))
    assert heads["values"].max() == 1
    assert ks_2samp(heads["len"], real["patient"].unique_counts()).statistic < 0.05
    assert heads.filter("ill")["len"].mean() == approx(14, rel=0.12)
    days = [gaps(fake.filter(ill=ill), "patient", "day").dt.total_days() for ill in (True, False)]
    assert min(part.min() for part in days) >= 1
    assert [part.mean() for part in days] == approx([7, 21], rel=0.1)


def test_each_step_follows_the_one_before(fake):
    found = metrics.lag_correlations(fake.drop("day", "ill"), "patient")
    assert found == approx({"level": 0.79, "state": 0.85}, abs=0.05)


def test_lag_correlations_against_scipy_and_by_hand(real):
    pairs = real.select("level", before=pl.col("level").shift().over("patient")).drop_nulls()
    assert metrics.lag_correlations(real, "patient")["level"] == approx(spearmanr(pairs).statistic)
    alternating = pl.DataFrame({"side": ["a", "b"] * 50 + ["a"]})
    assert metrics.lag_correlations(alternating) == {"side": -1}


def test_the_report_tells_shuffled_steps_from_ordered_ones(real, fake):
    report = ll.evaluate(real, fake, holdout=visits(1), **BY_PATIENT)
    assert (report.verdict["fidelity"], report.verdict["privacy"]) == ("pass", "pass")
    shuffled = fake.with_columns(pl.col("level").shuffle(0))
    report = ll.evaluate(real, shuffled, **BY_PATIENT)
    assert report.metrics["lag_correlation"]["value"] == approx(0.79, abs=0.05)
    assert report.verdict["fidelity"] == "fail"


def test_sizes_and_saving(model, fake, tmp_path):
    assert [model.sample(rows).height for rows in (0, 1, 7, 9000)] == [0, 1, 7, 9000]
    assert set(model.sample(length=30, seed=0)["patient"].unique_counts()) == {30}
    model.save(tmp_path / "model")
    assert ll.load(tmp_path / "model").sample(seed=0).equals(fake)


@pytest.mark.parametrize("method", ["autoregressive", "distvae"])
def test_a_forecast_has_the_known_law(real, model, method):
    model = (
        model
        if method == "autoregressive"
        else ll.fit(real, ll.DistVAE(steps=500), seed=0, **BY_PATIENT)
    )
    past = visits(2, 200)
    last = past.group_by("patient").last().select("patient", "ill", last="level", seen="day")
    paths = model.forecast(past, 3, paths=20, seed=0)
    assert paths.columns == [*past.columns, "path"]
    assert paths.height == 200 * 20 * 3
    paths = paths.join(last, on=["patient", "ill"], maintain_order="left")
    assert (paths["day"] > paths["seen"]).sum() == 200 * 20 * 3
    for step in (1, 3):
        rows = paths[step - 1 :: 3]
        slope = np.polyfit(rows["last"], rows["level"], 1)[0]
        assert slope == approx(0.8**step, abs=0.1)
        assert (rows["level"] - slope * rows["last"]).std() == approx(
            (1 - 0.64**step) ** 0.5, rel=0.2
        )


def test_quantiles_cover_what_comes(model):
    whole = visits(3, 300)
    is_last = pl.col("day") == pl.max("day").over("patient")
    bands = model.forecast(whole.filter(~is_last).to_pandas(), 1, quantiles=[0.1, 0.9], seed=0)
    low, high = (bands[bands["quantile"] == level]["level"].to_numpy() for level in (0.1, 0.9))
    truth = whole.filter(is_last)["level"].to_numpy()
    assert ((low <= truth) & (truth <= high)).mean() == approx(0.8, abs=0.12)


@pytest.mark.parametrize(
    ("start", "step"),
    [
        (dt.datetime(2024, 1, 1), "1h"),
        (dt.datetime(2024, 3, 20, 8, 30), "1d"),
        (dt.date(2020, 1, 15), "1mo"),
        (dt.date(2020, 1, 6), "1w"),
        (dt.date(2000, 7, 1), "1y"),
    ],
)
def test_a_fixed_step_stays_fixed_even_past_the_real_range(rng, hasty, start, step):
    offsets = (rng.integers(20, size=(60, 1)) + np.arange(24)).ravel()
    times = pl.select(
        pl.lit(start).dt.offset_by(pl.lit(pl.Series(offsets)).cast(pl.String) + step[1:])
    ).to_series()
    times = times.dt.replace_time_zone("Europe/Berlin") if step == "1d" else times
    table = pl.DataFrame(
        {"patient": np.arange(1440) // 24, "day": times, "x": rng.normal(size=1440)}
    )
    model = ll.fit(table, hasty, seed=0, **BY_PATIENT)
    assert set(model.sample(seed=0)["patient"].unique_counts()) == {24}
    for out in (model.sample(length=100, seed=0), pl.concat([table, model.forecast(table, 50)])):
        stepped = out.select(
            pl.col("day") == pl.col("day").shift().over("patient").dt.offset_by(step)
        )
        assert stepped.to_series().all()
        assert out["day"].max() > times.max()


def test_month_ends_workdays_and_fractions(rng, hasty):
    days = pl.date_range(dt.date(2020, 1, 1), dt.date(2026, 1, 1), eager=True)
    ends, workdays = days.dt.month_end().unique(), days.filter(days.dt.weekday() < 6)
    tenths = pl.Series(np.arange(200) / 10)
    for index in (ends, workdays, tenths):
        table = pl.DataFrame({"t": index, "x": rng.normal(size=len(index))})
        out = ll.fit(table, hasty, seed=0, sequence_index="t").sample(seed=0)
        assert out["t"].to_list() == index.to_list()


def test_one_long_series_keeps_its_day_and_its_memory(rng):
    hours = np.arange(6000)
    heat = 2 * np.sin(hours * np.pi / 12) + lfilter([1], [1, -0.9], rng.normal(0, 0.44, 6000))
    table = pl.DataFrame(
        {"time": np.datetime64("2023-01-01", "ms") + hours.astype("m8[h]"), "heat": heat}
    )
    out = ll.fit(table, seed=0, sequence_index="time").sample(seed=0)
    assert out.filter(pl.col("time").dt.hour() == 6)["heat"].mean() == approx(2, abs=0.6)
    rest = out["heat"].to_numpy() - 2 * np.sin(out["time"].dt.hour().to_numpy() * np.pi / 12)
    assert (rest.std(), np.corrcoef(rest[1:], rest[:-1])[0, 1]) == approx((1, 0.9), rel=0.3)


def test_a_few_long_sequences_keep_their_names(rng):
    table = pl.DataFrame(
        {
            "site": ["north", "south", "west"] * 400,
            "t": np.arange(1200) // 3,
            "x": rng.normal(size=1200),
        }
    )
    out = ll.fit(table, seed=0, sequence_key="site", sequence_index="t").sample(2400, seed=0)
    assert dict(out["site"].value_counts().rows()) == {"north": 800, "south": 800, "west": 800}


def test_timestamps_keep_their_order_and_their_office_hours(rng, hasty):
    days = rng.integers(0, 4, (200, 8)).cumsum(axis=1) + rng.integers(200, size=(200, 1))
    minutes = (days * 1440 + rng.integers(9 * 60, 17 * 60, days.shape)).ravel()
    table = pl.DataFrame(
        {
            "patient": np.arange(1600) // 8,
            "day": np.datetime64("2023-01-01", "ms") + minutes.astype("m8[m]"),
        }
    )
    out = ll.fit(table.unique(maintain_order=True), hasty, seed=0, **BY_PATIENT).sample(seed=0)
    assert gaps(out, "patient", "day").min() >= dt.timedelta(minutes=1)
    assert out["day"].dt.hour().is_between(9, 17).all()


def test_the_index_never_passes_a_constant_limit(real, hasty):
    table = real.with_columns(
        left=(pl.max("day") + pl.duration(days=pl.col("patient") % 9)).over("patient")
    )
    out = ll.fit(table, hasty, seed=0, **BY_PATIENT).sample(seed=0)
    assert (out["day"] <= out["left"]).all()


@pytest.mark.parametrize("constant", [[], ["ill"]])
def test_sequences_on_a_child_table(real, hasty, constant):
    people = real.group_by("patient", maintain_order=True).agg(
        born=pl.min("day") - pl.duration(days=pl.first("patient") % 30)
    )
    tables = {"patients": people, "visits": real.select("patient", "day", "level", *constant)}
    out = ll.fit(tables, hasty, seed=0, **BY_PATIENT).sample(seed=0)
    both = out["visits"].join(out["patients"], on="patient", maintain_order="left")
    assert both.height == out["visits"].height == approx(real.height, rel=0.05)
    assert (both["day"] >= both["born"]).all()
    assert gaps(both, "patient", "day").min() >= dt.timedelta(days=1)
    assert both.select("patient", *constant).n_unique() == both["patient"].n_unique()


def test_without_an_index_rows_follow_in_their_order(real):
    out = ll.fit(real.drop("day"), seed=0, sequence_key="patient").sample(seed=0)
    assert metrics.lag_correlations(out, "patient")["level"] == approx(0.79, abs=0.06)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda m, t: ll.fit(t, sequence_key="nope"), "no such column"),
        (
            lambda m, t: ll.fit(t, sequence_key="patient", sequence_index="state"),
            "a time or a number",
        ),
        (lambda m, t: ll.fit(t, epsilon=1, **BY_PATIENT), "does not cover sequences"),
        (lambda m, t: ll.fit(t, "copula", **BY_PATIENT), "Use autoregressive or distvae"),
        (lambda m, t: m.forecast(t, 0), "at least one step"),
        (lambda m, t: m.forecast(t, 1, quantiles=[90]), "from 0 to 1"),
        (lambda m, t: m.forecast(t.drop("level"), 1), "lacks the columns 'level'"),
        (lambda m, t: m.sample(10**12), "the limit is"),
    ],
)
def test_mistakes_are_named(model, real, mistake, message):
    with pytest.raises(ll.LookalikeError, match=message):
        mistake(model, real)


def test_declared_rules_may_tie_the_index_to_constants(real, hasty):
    first, last = pl.min("day").over("patient"), pl.max("day").over("patient")
    table = real.filter(pl.col("patient") < 14).with_columns(joined=first, left=last)
    schema = {"rules": ["joined <= day", "day <= left"]}
    out = ll.fit(table, hasty, schema=schema, seed=0, **BY_PATIENT).sample(2000, seed=0)
    assert out["day"].is_between(out["joined"], out["left"]).all()
