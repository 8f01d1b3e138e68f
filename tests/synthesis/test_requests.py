"""Rows on demand: conditions and shares."""

from datetime import date, datetime

import numpy as np
import polars as pl
import pytest
from scipy import stats

import lookalike as ll

col = pl.col


@pytest.fixture(scope="module")
def stays():
    return ll.example_table(4000)


@pytest.fixture(scope="module")
def model(stays):
    return ll.fit(stays, seed=0)


@pytest.mark.parametrize(
    ("where", "holds"),
    [
        ("age >= 65", col("age") >= 65),
        (["age>30", "age < 33"], col("age").is_in([31, 32])),
        ("ward = maternity", col("ward") == "Maternity"),
        ("`ward` != 'Maternity'", col("ward") != "Maternity"),
        ("diet in [vegetarian, diabetic]", col("diet") != "standard"),
        ("age not in 60, 61", ~col("age").is_in([60, 61])),
        ("systolic is null", col("systolic").is_null()),
        ("systolic IS NOT NULL", col("systolic").is_not_null()),
        ("weight_kg = 70.3", col("weight_kg") == 70.3),
        ("weight_kg between 60 and 61", col("weight_kg").is_between(60, 61)),
        ("smoker = True", col("smoker")),
        ("discharged = 2023-06-01", col("discharged") == date(2023, 6, 1)),
        ("admitted > 2024-12-01", col("admitted") > date(2024, 12, 1)),
        ("total_cost > 6000", col("total_cost") > 6000),
        ({"smoker": True, "age": (70, None)}, col("smoker") & (col("age") >= 70)),
        (
            {"age": [30, 70], "systolic": None},
            col("age").is_in([30, 70]) & col("systolic").is_null(),
        ),
        (
            {"age": ">= 80", "admitted": date(2024, 1, 2)},
            (col("age") >= 80) & (col("admitted") == date(2024, 1, 2)),
        ),
        ({"age": range(40, 42)}, col("age").is_in([40, 41])),
    ],
    ids=lambda value: "" if isinstance(value, pl.Expr) else str(value),
)
def test_exactly_the_rows_asked_for_with_every_rule(model, stays, where, holds):
    rows = model.sample(60, seed=0, where=where)
    assert (rows.filter(holds).height, rows.schema) == (60, stays.schema)
    assert rows["patient_id"].is_unique().all()
    assert (rows["admitted"] <= rows["discharged"]).all()
    assert np.allclose(rows["care_cost"] + rows["surgery_cost"], rows["total_cost"])


@pytest.mark.parametrize(
    ("where", "holds"),
    [
        ("age <= 35", col("age") <= 35),
        ("smoker = true", col("smoker")),
        ("systolic = 130", col("systolic") == 130),
    ],
)
def test_conditioned_rows_are_those_that_filtering_would_give(model, where, holds):
    ours, filtered = (
        model.sample(3000, seed=1, where=where),
        model.sample(100_000, seed=2).filter(holds),
    )
    for name in ("age", "weight_kg", "care_cost"):
        assert stats.ks_2samp(ours[name], filtered[name]).statistic < 0.06
    assert (ours["ward"] == "Maternity").mean() == pytest.approx(
        (filtered["ward"] == "Maternity").mean(), abs=0.04
    )


@pytest.mark.parametrize("method", ["autoregressive", "copula"])
def test_a_class_of_one_in_a_thousand(method, rng):
    x = rng.normal(size=30_000)
    frame = pl.DataFrame(
        {"x": x.round(3), "rare": np.where(x > np.quantile(x, 0.999), "yes", "no")}
    )
    rows = ll.fit(frame, method, seed=0).sample(300, seed=0, where={"rare": "yes"})
    assert rows["rare"].to_list() == ["yes"] * 300
    assert method == "copula" or rows["x"].mean() > 2


def test_a_longer_sample_begins_with_a_shorter_one(model):
    for request in ({"where": "age > 80"}, {"balance": "diet"}):
        assert (
            model.sample(9000, seed=3, **request).head(7).equals(model.sample(7, seed=3, **request))
        )
        assert model.sample(0, **request).height == 0


@pytest.mark.parametrize(
    ("request_", "counts"),
    [
        ({"balance": "diet"}, {"standard": 300, "diabetic": 300, "vegetarian": 300}),
        (
            {"shares": {"diet": {"vegetarian": 0.9, "diabetic": 0.1}}},
            {"vegetarian": 810, "diabetic": 90},
        ),
        (
            {"shares": {"diet": {"standard": 0.5, "vegetarian": 0}}, "where": "age > 70"},
            {"standard": 450, "diabetic": 450},
        ),
    ],
)
def test_shares(model, request_, counts):
    rows = model.sample(900, seed=0, **request_)
    assert dict(rows["diet"].value_counts().rows()) == counts
    assert rows["patient_id"].is_unique().all()


def test_values_are_typed_as_the_file_spells_them(saved, rng, hasty):
    lines = [
        f"{rng.choice(['<=50K', '>50K'])};{rng.integers(1000, 9000)},{rng.integers(10, 99)} €;"
        f"{rng.integers(1, 29):02}.03.2024 "
        f"{rng.integers(24):02}:30;{rng.choice(['01234', '98765'])}"
        for _ in range(500)
    ]
    model = ll.fit(saved("\n".join(["pay >= 50;net pay;seen;zip", *lines])), hasty, seed=0)
    rows = model.sample(
        20, where=["pay >= 50 = >50K", "net pay < 2000,50 €", "seen = 2024-03-05", "zip=01234"]
    )
    assert set(rows["pay >= 50"]) | set(rows["zip"]) == {">50K", "01234"}
    assert rows["net pay"].max() < 2000.5
    assert datetime(2024, 3, 5) <= rows["seen"].min() < rows["seen"].max() < datetime(2024, 3, 6)


def test_a_persons_rows_stay_together(rng, hasty):
    patient = np.repeat(np.arange(1000, 1200), 4)
    frame = pl.DataFrame(
        {
            "patient_id": patient,
            "born": 1930 + patient % 70,
            "pulse": rng.normal(70, 9, 800).round(),
        }
    )
    rows = ll.fit(frame, hasty, seed=0).sample(400, seed=0, where="born < 1960")
    by_patient = rows.group_by("patient_id").agg(pl.len(), col("born").n_unique())
    assert (by_patient["len"].median(), by_patient["born"].max(), rows["born"].max() < 1960) == (
        4,
        1,
        True,
    )


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"where": "age > 200"}, "No row can meet `age > 200`: its values run from 18 to"),
        ({"where": ["age > 50", "age < 40"]}, "No row can meet `age > 50` and `age < 40`"),
        ({"where": "age = 40.5"}, "in steps of 1"),
        ({"where": "age is null"}, "never missing"),
        ({"where": "admitted < 1999-01-01"}, "run from 2023"),
        ({"where": "diet = ketogenic"}, "too few people have it. It has 'standard'"),
        (
            {"where": ["admitted > 2024-06-01", "discharged < 2024-01-01"]},
            "impossible under the rules",
        ),
        ({"where": "agee > 3"}, "Did you mean 'age'"),
        ({"where": "age"}, "is no condition"),
        ({"where": "age > __import__('os')"}, "does not read as one of its values"),
        ({"where": "ward > A"}, "no order"),
        ({"where": "patient_id = P000001"}, "made anew"),
        ({"where": 5}, "takes texts"),
        ({"shares": {"diet": {"standard": 0.7, "diabetic": 0.7}}}, "add up to 1.4"),
        ({"shares": {"sex": {"F": 0.3, "M": 0.3}}}, "No row can meet"),
        ({"balance": "age"}, "no learned category"),
        ({"balance": "sex", "shares": {"diet": {"standard": 1}}}, "only one column"),
    ],
)
def test_impossible_requests(model, request_, message):
    with pytest.raises(ll.LookalikeError, match=message):
        model.sample(5, **request_)


def test_an_exact_sum_and_an_exact_end(model, rng, hasty):
    rows = model.sample(40, seed=0, where="total_cost = 1234.56")
    assert np.allclose(rows["care_cost"] + rows["surgery_cost"], [1234.56] * 40)
    start = pl.Series(rng.integers(1.6e9, 1.7e9, 800) * 10**6).cast(pl.Datetime)
    trips = pl.DataFrame(
        {
            "start": start,
            "end": start + pl.Series(rng.integers(60, 900, 800) * 10**6).cast(pl.Duration),
        }
    )
    for name in trips.columns:
        rows = ll.fit(trips, hasty, seed=0).sample(
            20, seed=0, where=f"{name} = 2022-02-02 10:11:12"
        )
        assert set(rows[name]) == {datetime(2022, 2, 2, 10, 11, 12)}
        assert (rows["end"] - rows["start"]).dt.total_seconds().is_between(1, 1000).all()
