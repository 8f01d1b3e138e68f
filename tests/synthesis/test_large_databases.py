"""Databases that are learned from a sample and drawn in chunks, with the limits set low."""

import sqlite3
from contextlib import closing

import polars as pl
import pytest

import lookalike as ll
from lookalike.data import Source
from lookalike.io.database import families
from lookalike.models import Workers
from lookalike.synthesis import Request, chunks

SHOP = """
create table numbers as
    with recursive n(i) as (select 1 union all select i + 1 from n where i < 4000) select i from n;
create table products (id integer primary key, price real);
create table customers (
    id integer primary key, badge real unique, friend_id int references customers
);
create table orders (
    id integer primary key, customer_id int references customers,
    product_id int not null references products
);
create table lines (order_id int, weight int);
create table refunds (id integer primary key, order_id int not null references orders, fee int);
create table visits (user_id int, seconds int);
insert into products select i, i % 7 from numbers where i <= 40;
insert into customers select i, i * 0.5, nullif(i / 3, 0) from numbers where i <= 1000;
update customers set id = 1000001 where id = 1000;
insert into orders select i, nullif(i % 1000, 0), 1 + i % 40 from numbers where i <= 2000;
update orders set customer_id = null where id % 10 = 0;
insert into lines select 1 + i % 2000, i % 5 from numbers;
insert into refunds select i, 31 * i, i % 3 from numbers where i <= 60;
insert into visits select i % 400, i % 9 from numbers where i <= 1200;
drop table numbers;
"""
ROWS = {"products": 40, "customers": 1000, "orders": 2000, "lines": 4000, "refunds": 60}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    path = tmp_path_factory.mktemp("large") / "shop.db"
    with closing(sqlite3.connect(path)) as link:
        link.executescript(SHOP)
    with pytest.MonkeyPatch.context() as limits:
        for name, value in {"SAMPLE_CELLS": 4000, "TABLE_CELLS": 1, "SMALL_ROWS": 100}.items():
            limits.setattr(families, name, value)
        limits.setattr(chunks, "CHUNK_CELLS", 1)
        yield path


@pytest.fixture(scope="module")
def sample(shop):
    return Source(shop).load(Workers()).tables


@pytest.fixture(scope="module")
def model(shop, hasty):
    return ll.fit(shop, hasty, tables=[*ROWS], seed=0)


def chosen(table):
    return table.frame.filter(~table.is_aside)


def test_a_sample_has_all_rows_of_its_people(shop, sample):
    people = chosen(sample["customers"])["id"].to_list()
    with closing(sqlite3.connect(shop)) as link:
        theirs = {
            i for i, who in link.execute("select id, customer_id from orders") if who in people
        }
    orders = chosen(sample["orders"])
    assert 150 < len(people) < 300
    assert set(orders.drop_nulls("customer_id")["id"]) == theirs
    assert orders["customer_id"].has_nulls()
    assert sorted(chosen(sample["lines"])["order_id"]) == sorted([*orders["id"]] * 2)
    assert set(sample["visits"].frame["user_id"].unique_counts()) == {3}
    assert sample["visits"].frame.height < 400


def test_a_sample_has_the_real_sizes_and_no_orphan(sample):
    assert {name: sample[name].rows for name in ROWS} == ROWS
    assert sample["refunds"].frame.height == 60
    for table in sample.values():
        for link in table.links:
            keys = table.frame[link.columns[0]].drop_nulls()
            assert set(keys) <= set(sample[link.table].frame["id"])


def test_a_parent_that_is_read_whole_knows_its_real_number_of_children(sample):
    (link,) = (own for own in sample["orders"].links if own.table == "products")
    assert sample["products"].frame[link.count_column].to_list() == [50] * 40


def test_chunks_join_up_to_the_real_sizes(model):
    parts = [
        {name: next(own).frame for name, own in chunk.items()}
        for chunk in Request(seed=1).chunks(model.tables)
    ]
    made = {name: pl.concat(part[name] for part in parts) for name in ROWS}
    assert len(parts) > 1
    assert parts[0]["products"].height == 40
    assert {name: own.height for name, own in made.items()} == pytest.approx(ROWS, rel=0.03)
    for part in parts:
        assert set(part["orders"]["customer_id"].drop_nulls()) <= set(part["customers"]["id"])
        assert set(part["orders"]["product_id"]) <= set(made["products"]["id"])
    for name, column in [("customers", "id"), ("customers", "badge"), ("orders", "id")]:
        assert made[name][column].is_unique().all()
    assert made["customers"]["id"].min() > 1_000_001
    assert all(own.equals(made[name]) for name, own in model.sample(seed=1).items())
