"""Declared rules hold in every row, or else they are refused by name."""

from datetime import time

import numpy as np
import polars as pl
import pytest
from polars import col

import lookalike as ll

N = 300
TOTAL = col("total") == col("minutes") + 60 * col("hours").cast(int)


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    grams, seconds = rng.integers(900, 4_500, N), rng.integers(1.6e9, 1.7e9, N)
    hours, minutes = rng.integers(0, 9, N), rng.integers(0, 60, N)
    x, y, z = rng.multinomial(100, rng.dirichlet([1, 1, 0.3], N)).T
    columns = {"grams": grams, "low": grams < 2_500, "said": np.where(grams < 2_500, "Yes", "No")}
    columns |= {"hours": hours, "minutes": minutes, "total": 60 * hours + minutes}
    columns |= {"x": x, "y": y, "z": z, "signed": rng.integers(-99, 99, N)}
    columns |= {"byte": rng.integers(0, 250, N), "at": seconds * 1_000}
    columns |= {"due": seconds // 86_400 + rng.integers(0, 4, N), "clock": seconds % 86_400 * 10**9}
    dtypes = {"hours": pl.Int8, "z": pl.UInt8, "signed": pl.Int8, "byte": pl.UInt8}
    dtypes |= {"at": pl.Datetime("ms", "Asia/Tokyo"), "due": pl.Date, "clock": pl.Time}
    return pl.DataFrame(columns).cast(dtypes)


def drawn(table, rules, method="copula", columns=None, **options):
    """Sample the columns that some rules name."""
    words = " ".join(rules).replace("(", " ").replace(")", " ").split()
    schema = {"rules": rules, "columns": columns or {}, "find_rules": False}
    frame = table.select(name for name in table.columns if name in words)
    return ll.fit(frame, method, schema=schema, seed=0, **options).sample(1_000, seed=0)


@pytest.mark.parametrize(
    ("rule", "holds", "columns"),
    [
        ("low = grams < 2500", col("low") == (col("grams") < 2_500), {}),
        ("said = grams < 2500", (col("said") == "Yes") == (col("grams") < 2_500), {}),
        ("if said then hours > 2", (col("said") == "No") | (col("hours") > 2), {}),
        ("z = 100 - x - y", col("x") + col("y") + col("z") == 100, {}),
        ("signed > byte", col("signed") > col("byte"), {}),
        ("byte = 3 * signed", col("byte") == 3 * col("signed").cast(int), {}),
        ("at <= due", col("at").dt.date() <= col("due"), {}),
        ("clock >= '09:00'", col("clock") >= time(9), {}),
        ("total = minutes + 60 * hours", TOTAL & (col("total") % 5 == 0), {"total": {"step": 5}}),
        (
            "total = minutes + 60 * hours",
            TOTAL & col("total").is_between(60, 300),
            {"total": {"bounds": [60, 300]}},
        ),
        ("total = 60 * hours", col("total") <= 300, {"total": {"bounds": [0, 300]}}),
    ],
)
def test_a_rule_holds(table, rule, holds, columns):
    assert drawn(table, [rule], columns=columns).select(holds.all(ignore_nulls=False)).item()


@pytest.mark.parametrize(
    ("rules", "columns", "message"),
    [
        (["due <= 2020-01-01"], {}, "'due <= 2020-01-01' cannot be used.*no date"),
        (["at < grams"], {}, "compares 'at' with grams"),
        (["grams + 1"], {}, "must state something"),
        (["said = 'Maybe'"], {"said": {"levels": ["Yes", "No"]}}, "none of the declared levels"),
        (["x > 70"], {"x": {"bounds": [0, 60]}}, "'x > 70' contradicts the table"),
        (["x < y", "hours > 1", "y < x"], {}, "'x < y' and 'y < x' contradict one another"),
    ],
)
def test_a_bad_rule_is_refused(table, rules, columns, message):
    with pytest.raises(ll.LookalikeError, match=message):
        drawn(table, rules, columns=columns)


def test_a_total_that_is_constant_within_a_person_stays_so(rng, hasty):
    person, used = rng.integers(0, 60, N), rng.integers(0, 20, N)
    leave = rng.integers(20, 40, 60)[person]
    frame = pl.DataFrame({"who": person, "leave": leave, "used": used, "rest": leave - used})
    schema = {"person": "who", "rules": ["leave = used + rest"]}
    rows = ll.fit(frame, hasty, schema=schema, seed=0).sample(500, seed=0)
    assert (rows["leave"] == rows["used"] + rows["rest"]).all()
    assert rows.n_unique(["who", "leave"]) == rows["who"].n_unique()


def test_a_private_fit_keeps_rules_on_flags_hours_and_small_numbers(table):
    frame = pl.concat([table] * 4).with_columns(col("x", "y") / 100)
    columns = {name: {"kind": "number"} for name in ["grams", "x", "y"]} | {"at": {"kind": "time"}}
    columns |= {"low": {"kind": "category", "levels": [True, False]}}
    rules = ["low = grams < 2500", "hour(at) >= 9", "max(x , y) <= 0.5"]
    rows = drawn(frame, rules, "mst", columns, epsilon=30)
    assert ((rows["low"] == "True") == (rows["grams"] < 2_500)).all()
    assert rows["at"].dt.hour().min() >= 9
    assert max(rows["x"].max(), rows["y"].max()) <= 0.5
