"""A child follows all its parents, and its rows keep their order."""

from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import lookalike as ll
from lookalike.data import Source
from lookalike.models import Run
from lookalike.synthesis import fit_dataset
from lookalike.synthesis.planner import TablePlanner
from lookalike.synthesis.relational.spans import overlaps, without_overlaps

START = datetime(2024, 1, 1)


def hours(counts):
    return pl.Series([START + timedelta(hours=int(own)) for own in counts])


@pytest.fixture(scope="module")
def rented():
    """A copy is rented at most once a month, and a payment is twice the rate of its film."""
    rng = np.random.default_rng(0)
    rates, films = rng.choice([1, 3, 5], 150), np.repeat(np.arange(150), 3)
    months, copies = np.divmod(rng.choice(5 * 450, 1800, replace=False), 450)
    starts, renters = 720 * months + rng.integers(300, size=1800), rng.integers(250, size=1800)
    ids = np.arange(1800)
    tables = {
        "customers": {"id": np.arange(250), "age": rng.integers(18, 80, 250)},
        "films": {"id": np.arange(150), "rate": rates},
        "copies": {"id": np.arange(450), "film_id": films},
        "rentals": {
            "id": ids,
            "customer_id": renters,
            "copy_id": copies,
            "taken": hours(starts),
            "returned": hours(starts + rng.integers(24, 300, 1800)),
        },
        "payments": {
            "rental_id": ids,
            "customer_id": np.where(ids < 3, 7, renters),
            "amount": (2 * rates[films[copies]] + rng.normal(0, 0.5, 1800)).round(2),
        },
    }
    frames = {name: pl.DataFrame(own) for name, own in tables.items()}
    return ll.fit(frames, schema={"tables": {"films": {"public": False}}}, seed=0).sample(seed=0)


def test_a_payment_follows_the_rate_of_a_film_three_keys_away(rented):
    rows = rented["payments"]
    for key, table in (("rental_id", "rentals"), ("copy_id", "copies"), ("film_id", "films")):
        rows = rows.join(rented[table], left_on=key, right_on="id")
    means = rows.group_by("rate").agg(pl.mean("amount")).sort("rate")
    assert means["amount"].to_list() == pytest.approx([2, 6, 10], abs=0.6)
    assert (rows["customer_id"] == rows["customer_id_right"]).all()


def test_a_copy_is_rented_by_one_customer_at_a_time(rented):
    rows = rented["rentals"].sort("copy_id", "taken")
    is_early = pl.col("taken") < pl.col("returned").shift().over("copy_id")
    assert rows.select(is_early.sum()).item() <= 5


def test_nobody_writes_to_themselves(hasty, rng):
    senders = rng.integers(30, size=600)
    tables = {
        "users": pl.DataFrame({"id": np.arange(30), "age": np.arange(30) + 20}),
        "letters": pl.DataFrame(
            {"user_id": senders, "to_user_id": (senders + rng.integers(1, 4, 600)) % 30}
        ),
    }
    letters = ll.fit(tables, hasty, seed=0).sample(seed=0)["letters"]
    assert (letters["user_id"] != letters["to_user_id"]).all()


def test_few_customers_bear_out_a_copy_of_a_products_price(hasty, rng):
    prices, bought = rng.choice([1.5, 2.5], 300, p=[0.9, 0.1]), rng.integers(300, size=900)
    tables = {
        "customers": pl.DataFrame({"id": np.arange(30), "age": np.arange(30) + 20}),
        "products": pl.DataFrame({"id": np.arange(300), "price": prices}),
        "sales": pl.DataFrame(
            {"customer_id": np.arange(900) % 30, "product_id": bought, "paid": prices[bought]}
        ),
    }
    made = ll.fit(tables, hasty, seed=0).sample(seed=0)
    rows = made["sales"].join(made["products"], left_on="product_id", right_on="id")
    assert rows["paid"].equals(rows["price"])


def test_scheduling_needs_no_more_parents_than_spans_at_once(rng):
    starts = rng.uniform(0, 100, 300)
    ends = starts + rng.uniform(0, 9, 300)
    needed = max(((starts <= t) & (t < ends)).sum() for t in starts)
    parents = rng.integers(needed, size=300)
    assert overlaps(starts, ends, parents) > 20
    assert (
        overlaps(starts, ends, without_overlaps(starts, ends, parents, np.zeros(needed, int))) == 0
    )


def visits(rng, *, is_ordered):
    rows = []
    for visit in range(300):
        steps, time = ["login", *["view"] * rng.integers(1, 4), "logout"], rng.integers(10**7)
        for step in steps if is_ordered else rng.permutation(steps):
            time += rng.integers(1, 99)
            rows.append(
                (visit // 3, f"V{visit:05}", str(step), START + timedelta(seconds=int(time)))
            )
    events = pl.DataFrame(rows, ["user_id", "visit_id", "name", "at"], orient="row")
    users = pl.DataFrame({"id": np.arange(100), "age": rng.integers(18, 80, 100)})
    return {"users": users, "events": events.sample(fraction=1, shuffle=True, seed=0)}


@pytest.mark.parametrize(
    ("is_ordered", "stated", "found"),
    [
        (True, {}, ("visit_id", "at")),
        (False, {}, (None, None)),
        (True, {"sequence_index": None}, (None, None)),
    ],
)
def test_ordered_children_are_found_to_be_sequences(is_ordered, stated, found, rng):
    source = Source(visits(rng, is_ordered=is_ordered), {"tables": {"events": stated}})
    schema = source.load().tables["events"].schema
    assert (schema.sequence_key, schema.sequence_index) == found


def test_a_sequence_starts_with_its_own_owner_however_that_is_sorted(rng):
    tables = visits(rng, is_ordered=True)
    starts = tables["events"].group_by(id="user_id").agg(joined=pl.min("at"))
    tables["users"] = (
        tables["users"].join(starts, on="id").with_columns(org_id=pl.col("id") * 7 % 40)
    )
    tables["orgs"] = pl.DataFrame({"id": np.arange(40), "seats": rng.integers(99, size=40)})
    schema = {"tables": {"events": {"sequence_index": "at"}}}
    users = TablePlanner.of(Source(tables, schema).load()).frames["users"]
    assert users["first of events(user_id) -> users"].equals(users["joined"])


def test_a_series_is_learned_though_its_first_row_is_held_out(hasty, rng):
    frame = pl.DataFrame({"at": hours(range(60)), "x": rng.normal(size=60)})
    real = Source(frame, sequence_index="at").load()
    real = replace(real, tables={"table": replace(real.only, held=np.arange(60) < 10)})
    assert fit_dataset(real, hasty, Run.start(0)).sample(60, seed=0).height == 60


def test_the_visits_of_an_undeclared_log_are_well_formed(rng):
    events = ll.fit(visits(rng, is_ordered=True), seed=0).sample(seed=0)["events"]
    paths = events.sort("at").group_by("visit_id").agg(pl.col("name").str.join(" "))["name"]
    assert paths.str.contains("^login( view)+ logout$").mean() > 0.95
