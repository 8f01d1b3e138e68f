"""A model file of an earlier format, with one rule of each class, still keeps its rules."""

from pathlib import Path

import polars as pl
import pytest
from polars import col

import lookalike as ll

ARRIVAL = pl.format("{} {} {}", "year", "month", "day").str.to_date("%Y %B %d")
WAIT = (col("paid") - col("placed")).dt.total_seconds()
MEANS = (27.6, 2.93, 0.726, 471)  # of 40,000 rows that the release which saved the file drew
RULES = {
    "calendar": ARRIVAL.dt.week() == col("week"),
    "nights": ((col("left") - ARRIVAL).dt.total_days() - col("nights")).is_between(-1, 2),
    "formula": (col("x") + col("y") + col("z") == 100) & (col("z") >= 0),
    "exceeds": (col("total") - col("x") - col("nights")).round(2).is_in([0.8, 1.3, 2.3]),
    "order with never": (col("renewed") == 0) | (col("year") <= col("renewed")),
    "order by gap": WAIT.is_between(1, 1_000),
    "same": col("booked") == col("paid"),
    "follows": col("area").is_null() == col("red"),
    "one hot": pl.sum_horizontal("red", "green", "blue") == 1,
    "stamp": col("order_id").str.slice(3, 4).cast(int) == col("placed").dt.year(),
}


@pytest.fixture(scope="module")
def model():
    return ll.load(Path(__file__).parents[1] / "fixtures" / "rules.lookalike")


@pytest.fixture(scope="module")
def rows(model):
    return model.sample(4_000, seed=0)


@pytest.mark.parametrize("name", RULES)
def test_an_old_rule_still_holds(rows, name):
    assert rows.select(RULES[name].all(ignore_nulls=False)).item()


def test_the_means_are_those_that_the_old_code_drew(rows):
    means = rows.select(col("x", "nights").mean(), (col("renewed") == 0).mean(), WAIT.mean())
    assert means.row(0) == pytest.approx(MEANS, rel=0.06)


def test_the_migrated_rules_are_saved_again_whole(model, rows, tmp_path):
    model.save(tmp_path / "model")
    assert ll.load(tmp_path / "model").sample(4_000, seed=0).equals(rows)
