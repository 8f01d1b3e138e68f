"""The privacy verdict on tables whose leaks are known, and on fresh real rows."""

from dataclasses import replace
from itertools import product

import numpy as np
import polars as pl
import pytest
from faker import Faker

import lookalike as ll
from lookalike.data import SourceTable, load_table
from lookalike.evaluation import Depth, EvaluationData, evaluate_table
from lookalike.metrics.reappearance import Cells, reappearance
from lookalike.models import Run
from lookalike.summaries import People

ROWS = 600


def staff(seed):
    rng, faker = np.random.default_rng(seed), Faker()
    faker.seed_instance(seed)
    diagnoses = [f"syndrome {seed}{n}" for n in range(30)] + ["flu", "cold", "flu"] * 190
    return pl.DataFrame(
        {
            "id": np.arange(ROWS) + 1,
            "badge": [f"B{n:07}" for n in rng.choice(10**7, ROWS, replace=False)],
            "name": [f"{faker.first_name()} {faker.last_name()}" for _ in range(ROWS)],
            "age": rng.integers(20, 65, ROWS),
            "height": rng.integers(150, 200, ROWS),
            "salary": rng.normal(50_000, 9_000, ROWS).round(2),
            "diagnosis": rng.permutation(diagnoses),
            "smoker": rng.random(ROWS) < 0.3,
        }
    )


@pytest.fixture(scope="module")
def tables():
    return staff(0), staff(1), staff(2)


def privacy(real, synthetic, holdout):
    real = real if isinstance(real, SourceTable) else load_table(real)
    return evaluate_table(
        EvaluationData(real, synthetic, holdout, Depth.BRIEF, Run.start(0))
    ).verdicts["privacy"]


def with_real(*names):
    return lambda real, fresh: fresh.with_columns(real[name].reverse() for name in names)


def altered(*dropped):
    def make(real, fresh):
        copies = real.head(20).with_columns(
            pl.col("salary") + 0.01, *(fresh[name].head(20) for name in dropped)
        )
        return pl.concat([copies, fresh[20:]])

    return make


@pytest.mark.parametrize("has_holdout", [True, False])
@pytest.mark.parametrize(
    ("leak", "column"),
    [
        (with_real("badge"), "badge"),
        (with_real("name"), "name"),
        (with_real("salary"), "salary"),
        (with_real("diagnosis"), "diagnosis"),
        (with_real("id", "smoker"), "smoker"),
        (altered(), "badge"),
        (altered("badge", "name"), "age"),
    ],
)
def test_a_leak_fails_and_its_column_is_named(tables, leak, column, has_holdout):
    real, holdout, fresh = tables
    verdict = privacy(real, leak(real, fresh), holdout if has_holdout else None)
    assert verdict.level == "fail"
    assert repr(column) in " ".join(verdict.reasons)


def test_fresh_rows_pass_though_their_ids_count_from_one_too(tables):
    real, holdout, fresh = tables
    assert privacy(real, fresh, holdout).level == "pass"
    assert privacy(real, fresh, None).level == "unknown"


def test_every_reason_names_a_column(tables):
    real, holdout, _ = tables
    verdict = privacy(real, real, holdout)
    assert len(verdict.reasons) > 5
    assert all(any(repr(name) in reason for name in real.columns) for reason in verdict.reasons)


def test_a_holdout_shows_a_leak_that_inference_missed(tables, rng):
    real, holdout, fresh = (
        t.select("salary")[np.arange(ROWS) // 8].with_columns(fee=rng.integers(99, size=ROWS))
        for t in tables
    )
    known = load_table(real)
    missed = replace(known, people=People(), summaries={}).training
    verdict = privacy(missed, with_real("salary")(real, fresh), holdout)
    assert verdict.level == "fail"
    assert "75 rare values (of fewer than five people) reappear in 'salary'" in verdict.reasons[0]


def test_a_shared_secret_fails_though_the_schema_calls_it_a_category(people, rng):
    keys = ["9f2c4e7a1b8d3f60c5e9a2d7", "4b7e1d9c3a6f8025e7c1b4a9"]
    real, holdout, fresh = (people(key=rng.choice(keys, 1000)) for _ in range(3))
    verdict = privacy(load_table(real, {"columns": {"key": {"kind": "category"}}}), fresh, holdout)
    assert verdict.level == "fail"
    assert (
        privacy(load_table(real, {"columns": {"key": {"public": True}}}), fresh, holdout).level
        == "pass"
    )


def test_a_catalogue_of_few_possible_rows_is_no_leak(rng):
    rows = pl.DataFrame(list(product("abcde", "fghij", "klmn", "opq")), orient="row")
    real, holdout = (rows[part] for part in np.split(rng.permutation(300), [200]))
    drawn = pl.DataFrame([column[rng.integers(300, size=200)] for column in rows])
    assert drawn.join(real, rows.columns, "semi").height > 100
    assert privacy(real, drawn, holdout).level == "pass"
    assert privacy(real, drawn, None).level == "unknown"


def test_made_up_surnames_that_meet_real_ones_are_no_leak(people, rng):
    from faker.providers.person.en_US import Provider

    real, holdout, fresh = (
        people(400, last_name=rng.choice(list(Provider.last_names), 400, replace=False))
        for _ in range(3)
    )
    assert len(set(real["last_name"]) & set(fresh["last_name"])) > 100
    assert privacy(real, fresh, holdout).level == "pass"


def test_chance_is_that_of_independent_draws(rng):
    real, other = (pl.DataFrame({"x": rng.integers(20_000, size=5_000)}) for _ in range(2))
    found = reappearance(Cells(real, other, None), ["x"])
    assert found.found == len(set(real["x"]) & set(other["x"]))
    assert found.expected == pytest.approx(found.rare * (1 - np.exp(-0.25)), rel=0.15)


def test_the_report_lists_the_real_values_that_it_sees(tables):
    real, holdout, fresh = tables
    found = ll.evaluate(real, with_real("badge")(real, fresh), holdout=holdout)
    listed = {row["column"]: row for row in found.to_dict()["real_values"]}
    assert (listed["badge"]["values"], listed["badge"]["fewest_people"]) == (ROWS, 1)
    assert (listed["diagnosis"]["values"], listed["diagnosis"]["fewest_people"]) == (2, 190)
    assert real["badge"][0] not in found.to_html()
