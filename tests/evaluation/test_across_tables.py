"""The report on related tables: joins, relations that span tables, and whole people."""

import numpy as np
import polars as pl
import pytest

import lookalike as ll
from lookalike.data import Source
from lookalike.evaluation import Depth, Split, evaluate_dataset
from lookalike.evaluation.joins import joins_without_key
from lookalike.evaluation.validity import broken_rules
from lookalike.models import Run
from lookalike.report import Report

PUBLIC = {"tables": {"products": {"public": True}}}


def judged(real, synthetic, holdout=None, schema=None):
    """The report that `synth` gives without `--report`."""
    dataset = Source(real, schema).load()
    train, none = (Split.of_real(dataset, held=held) for held in (False, True))
    held = none if holdout is None else Split.read(dataset, holdout)
    given = Split.read(dataset, synthetic)
    return Report(evaluate_dataset(train, given, held, Depth.BRIEF, Run.start(0)))


def clinic(seed, people=200, first_id=1):
    """Each row is common, and each patient's visits together are unique."""
    rng, ids = np.random.default_rng(seed), np.arange(people) + first_id
    visitors = np.repeat(ids, rng.integers(6, 12, people))
    wards = rng.choice(list("abcdefgh"), len(visitors))
    return {
        "patients": pl.DataFrame({"patient_id": ids, "plan": rng.choice(["a", "b"], people)}),
        "visits": pl.DataFrame({"patient_id": visitors, "ward": wards}),
    }


def rentals(seed):
    """A payment follows its film's rate, comes after its rental, and is by the renter."""
    rng, count = np.random.default_rng(seed), 400
    rate, film, renter = rng.choice([1, 3, 5], 60), *rng.integers(60, size=(2, count))
    out = np.datetime64("2024-01-01") + rng.integers(0, 300, count)
    ids = {"rental_id": np.arange(count), "customer_id": renter}
    paid = {"paid": out + rng.integers(1, 30, count), "amount": rate[film] + rng.random(count)}
    return {
        "films": pl.DataFrame({"film_id": np.arange(60), "rate": rate}),
        "customers": pl.DataFrame({"customer_id": np.arange(60)}),
        "rentals": pl.DataFrame(ids | {"film_id": film, "out": out}),
        "payments": pl.DataFrame({"payment_id": np.arange(count)} | ids | paid),
    }


def test_a_join_that_no_key_states_must_hold_as_often_as_the_real_one(rng):
    codes = [f"{a}{b}X" for a in "ABCDEFGH" for b in "ABCDE"]
    airports = pl.DataFrame({"faa": codes})
    real = {
        "airports": airports,
        "flights": pl.DataFrame({"dest": rng.choice([*codes, "ZZZ", "YYY"], 400)}),
    }
    schema = {"find_keys": False}
    renamed = judged(real, real | {"airports": airports.select(pl.all() + "Q")}, schema=schema)
    share = real["flights"]["dest"].is_in(codes).mean()
    assert renamed.metrics["key_validity"] == {"value": 0, "reference": pytest.approx(share)}
    assert renamed.verdict["fidelity"] == "fail"
    assert "flights(dest) -> airports(faa): Only 0.00% of the keys join" in repr(renamed)
    assert "1 of 1 keys and other joins pass" in repr(judged(real, real, schema=schema))


def test_small_counts_are_not_taken_to_join_a_counter(rng):
    orders = {"o_orderkey": np.arange(300), "o_custkey": rng.integers(100, size=300)}
    orders |= {"buyer": rng.integers(100, size=300), "quantity": rng.integers(1, 6, 300)}
    real = {"customer": pl.DataFrame({"c_custkey": np.arange(100)}), "orders": pl.DataFrame(orders)}
    found = joins_without_key(Split.of_real(Source(real, {"find_keys": False}).load(), held=False))
    assert list(map(str, found)) == [
        "orders(buyer) -> customer(c_custkey)",
        "orders(o_custkey) -> customer(c_custkey)",
    ]


def test_relations_and_associations_are_followed_along_keys(shuffled):
    real, fresh = rentals(0), rentals(1)
    assert judged(real, fresh).verdict["fidelity"] == "pass"
    report = judged(real, fresh | {"payments": shuffled(fresh["payments"])})
    (meeting,) = report.relations
    assert set(meeting["rule"].split(" = ")) == {
        "payments.customer_id",
        "payments.rental_id.customer_id",
    }
    assert (meeting["status"], meeting["real"]) == ("fail", 0)
    failed = [own["rule"] for own in report.tables["payments"].relations if own["status"] == "fail"]
    assert any("`rentals.out`" in rule for rule in failed)
    reasons = " ".join(report.to_dict()["reasons"]["fidelity"])
    assert "rentals(film_id) -> films: The association of 'rate' and 'amount'" in reasons
    assert "rentals(film_id) -&gt; films" in report.to_html()


def test_a_broken_total_or_copy_fails_and_is_not_called_kept(hasty):
    desks = pl.DataFrame({"desk_id": [1, 2], "product_id": [7, 9]})  # too short to be learned
    shop = ll.example_tables(60) | {"desks": desks}
    lines = shop["order_lines"].with_columns(pl.col("unit_price") + (pl.col("line_no") == 2))
    wrong, rules = shop | {"order_lines": lines}, {"unit_price = `products.price`"}
    (total,) = judged(shop, wrong, schema=PUBLIC).relations
    assert total["synthetic"] == pytest.approx((lines["line_no"] == 2).sum() / len(shop["orders"]))
    assert total["status"] == "fail"
    dataset, model = Source(shop, PUBLIC).load(), ll.fit(shop, hasty, schema=PUBLIC, seed=0)
    train = Split.of_real(dataset, held=False)
    assert broken_rules(model, train, Split.read(dataset, wrong))["order_lines"] >= {
        *rules,
        total["rule"],
    }
    assert not any(broken_rules(model, train, Split.read(dataset, model.sample(seed=0))).values())


@pytest.mark.parametrize("people", [200, 60])
def test_copied_histories_fail_though_each_row_is_common_and_fresh_people_pass(people, shuffled):
    real, holdout = clinic(0, people), clinic(1) if people == 200 else None
    copied = clinic(0, people, first_id=5_000)
    copied["visits"] = copied["visits"].sample(fraction=1, shuffle=True, seed=0)
    report = judged(real, copied, holdout)
    assert {own.verdict["privacy"] for own in report.tables.values()} == {"pass"}
    assert report.verdict["privacy"] == "fail"
    assert report.to_dict()["people"]["patients"]["metrics"]["exact_matches"]["value"] == 1
    assert judged(real, clinic(2, people, 5_000), holdout).verdict["privacy"] == "pass"


def test_a_kept_table_fails_privacy_only_if_it_holds_personal_details():
    languages = pl.DataFrame({"name": ["English", "French", "German"]})
    staff = pl.DataFrame({"contact": ["ann@example.org", "bob@example.org"]})
    real = {"language": languages, "desks": staff}
    report = judged(real, real, schema={"tables": {name: {"public": True} for name in real}})
    assert report.to_dict()["kept"] == ["language", "desks"]
    assert report.to_dict()["reasons"]["privacy"] == [
        "desks: The real personal details in 'contact' are in the output."
    ]
    assert judged(real, real).verdict["privacy"] == "fail"  # it is too short to be learned
