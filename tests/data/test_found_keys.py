"""Keys are found by their values, and keep their orphans and their several targets."""

import sqlite3

import numpy as np
import polars as pl
import pytest

import lookalike as ll
from lookalike.data import Source
from lookalike.io import Keys
from lookalike.report import schema_text
from lookalike.schema.keys import find_keys


def found(tables):
    frames = {name: pl.DataFrame(own) for name, own in tables.items()}
    keys = find_keys(frames, dict.fromkeys(frames, Keys()), may_enforce=True)
    return {
        f"{name}.{'+'.join(key.columns)} {key.table}.{'+'.join(key.to)}"
        + (f" {key.when[1]}" if key.when else "")
        for name, own in keys.items()
        for key in own.foreign_keys
    }


def ids(count):
    return np.arange(1, count + 1)


def test_tpch_has_its_keys_and_no_others(rng):
    def any_of(count, rows):
        return rng.integers(1, count + 1, rows)

    supply = {"ps_partkey": np.repeat(ids(200), 2), "ps_suppkey": np.arange(400) % 50 + 1}
    lines, orders = rng.integers(400, size=2100), ids(300) // 8 * 32 + ids(300) % 8
    tables = {
        "region": {"r_regionkey": range(5)},
        "nation": {"n_nationkey": range(25), "n_regionkey": np.arange(25) % 5},
        "supplier": {"s_suppkey": ids(50), "s_nationkey": rng.integers(25, size=50)},
        "customer": {"c_custkey": ids(150), "c_nationkey": rng.integers(25, size=150)},
        "part": {"p_partkey": ids(200), "p_size": any_of(50, 200)},
        "partsupp": supply | {"ps_availqty": any_of(200, 400)},
        "orders": {"o_orderkey": orders, "o_custkey": any_of(150, 300), "o_shippriority": 0},
        "lineitem": {
            "l_orderkey": np.repeat(orders, 7),
            "l_partkey": supply["ps_partkey"][lines],
            "l_suppkey": supply["ps_suppkey"][lines],
            "l_linenumber": np.tile(ids(7), 300),
            "l_quantity": any_of(50, 2100),
        },
    }
    assert found(tables) == {
        "nation.n_regionkey region.r_regionkey",
        "supplier.s_nationkey nation.n_nationkey",
        "customer.c_nationkey nation.n_nationkey",
        "partsupp.ps_partkey part.p_partkey",
        "partsupp.ps_suppkey supplier.s_suppkey",
        "orders.o_custkey customer.c_custkey",
        "lineitem.l_orderkey orders.o_orderkey",
        "lineitem.l_partkey+l_suppkey partsupp.ps_partkey+ps_suppkey",
    }


def test_roles_and_abbreviations_point_to_a_table_and_copies_are_no_keys(rng):
    codes, firms = np.array([f"{c * 4}X" for c in "ABCDEFGHIJKL"]), rng.integers(12, size=200)
    names = np.array([f"The firm {c}" for c in "ABCDEFGHIJKL"])
    tables = {
        "MediaType": {"MediaTypeId": ids(5)},
        "Shippers": {"ShipperID": ids(3)},
        "Employees": {"EmployeeID": ids(8), "ReportsTo": [None, 1, 2, 2, 2, 1, 6, 6]},
        "Customers": {"CustomerID": codes, "Name": names, "SupportRepId": [3, 4, 5] * 4},
        "Orders": {
            "OrderID": ids(200) + 10_247,
            "CustomerID": codes[firms],
            "ShipName": names[firms],
            "ShipVia": rng.integers(1, 4, 200),
            "WarehouseID": rng.integers(1, 6, 200),
        },
    }
    assert found(tables) == {
        "Employees.ReportsTo Employees.EmployeeID",
        "Customers.SupportRepId Employees.EmployeeID",
        "Orders.CustomerID Customers.CustomerID",
        "Orders.ShipVia Shippers.ShipperID",
    }


SPARSE = np.random.default_rng(1).choice(10**6, 300, replace=False)
CODES = np.array([a + b + c for a in "ABCDEFG" for b in "HIJKLMN" for c in "OPQRSTU"])


@pytest.mark.parametrize(
    ("parent", "child", "is_key"),
    [
        (ids(300), np.resize(ids(300), 900), True),
        (SPARSE, np.resize(SPARSE[:20], 900), True),
        (SPARSE, np.resize([*SPARSE[:80], *SPARSE[80:100] + 1], 900), True),
        (CODES, np.resize(CODES[:3], 900), True),
        (ids(5), np.resize(ids(5), 900), False),  # a rating
        (ids(100), np.resize(ids(100), 900), False),  # a percentage
        (ids(300), np.resize(ids(280), 900), False),
        (ids(300), [*np.resize(ids(20), 899), 300], False),  # a quantity with a long tail
        (ids(300), ids(300), False),  # a rank
        (ids(6) * 10, np.resize([10, 20, 30], 900), False),
        (["S", "M", "L", "F"], ["M", "F"] * 450, False),
    ],
)
def test_values_alone_tell_a_key_from_a_measure(parent, child, is_key):
    tables = {"t1": {"c1": parent}, "t2": {"c2": 0.5, "c3": child}}
    assert found(tables) == ({"t2.c3 t1.c1"} if is_key else set())


def test_zero_stands_for_no_parent():
    tables = {"users": {"id": ids(50)}, "tasks": {"x": 0.5, "assignee": [*ids(50), *[0] * 70]}}
    assert found(tables) == {"tasks.assignee users.id"}


def test_a_key_may_point_to_any_unique_column():
    mails = [f"u{i}@example.org" for i in range(50)]
    tables = {"users": {"id": ids(50), "email": mails}, "mails": {"sender": mails[:9] * 3}}
    assert found(tables) == {"mails.sender users.email"}


def test_djangos_content_types_name_the_targets():
    tables = {
        "django_content_type": {
            "id": [4, 9],
            "app_label": ["auth", "shop"],
            "model": ["user", "order"],
        },
        "auth_user": {"id": ids(30)},
        "shop_order": {"id": ids(30)},
        "log": {"id": ids(4), "content_type_id": [4, 9, 9, 4], "object_id": ["3", "5", "3", "8"]},
    }
    assert found(tables) == {
        "log.content_type_id django_content_type.id",
        "log.object_id auth_user.id 4",
        "log.object_id shop_order.id 9",
    }


def test_orphans_keep_their_share_and_lose_their_values(rng, hasty, tmp_path):
    tails = np.array([f"N{number}UA" for number in rng.choice(90_000, 130, replace=False) + 10_000])
    flown = np.r_[rng.choice(tails[:100], 800), rng.choice(tails[101:], 140), [tails[100]] * 60]
    tables = {
        "planes": pl.DataFrame({"tail": tails[:100], "email": [f"{i}@b.org" for i in range(100)]}),
        "flights": pl.DataFrame({"by": flown, "meal": ["hot", "cold"] * 470 + ["ortolan"] * 60}),
    }
    model = ll.fit(tables, hasty, seed=0)
    out = model.sample(seed=0)
    flights = out["flights"]
    assert flights["by"].is_in(out["planes"]["tail"].implode()).mean() == pytest.approx(
        0.8, abs=0.02
    )
    assert flights["by"].str.contains(r"^N\d{5}UA$").sum() == flights.height
    assert not set(flights["by"]) & set(tails)
    assert set(flights["meal"]) == {"hot", "cold"}  # one lost parent's rows are one person's


def test_a_polymorphic_key_joins_by_type_and_is_no_constraint(rng, hasty, tmp_path, saved):
    real = sqlite3.connect(tmp_path / "real.db")
    real.executescript(
        "create table users (id integer primary key); create table posts (id integer primary key);"
        "create table likes (about_type text not null, about_id int not null, "
        "user_id int not null, unique (user_id, about_type, about_id))"
    )
    real.executemany("insert into users values (?)", zip(range(1, 61)))
    real.executemany("insert into posts values (?)", zip(range(1, 401)))
    likes = [("User", 60), ("Blog::Post", 400)] * 150
    rows = [(kind, int(rng.integers(n)) + 1, int(rng.integers(60)) + 1) for kind, n in likes]
    real.executemany("insert or ignore into likes values (?, ?, ?)", rows)
    real.commit()
    ll.fit(tmp_path / "real.db", hasty, seed=0).write(tmp_path / "made.db", seed=0)
    made = sqlite3.connect(tmp_path / "made.db")
    joining = made.execute(
        "select about_type, avg(iif(about_type = 'User', about_id in users, about_id in posts)) "
        "from likes group by 1"
    )
    assert dict(joining) == {"User": 1, "Blog::Post": 1}
    assert not made.execute("pragma foreign_key_list(likes)").fetchall()
    text = schema_text(Source(tmp_path / "real.db").load())
    assert "when: [about_type, User]" in text
    assert schema_text(Source(tmp_path / "real.db", saved(text, "schema.yaml")).load()) == text
