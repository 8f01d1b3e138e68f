"""Lookups keep their rows, and no table that may describe people is taken for one."""

import datetime as dt
import re

import numpy as np
import polars as pl
import pytest

import lookalike as ll
from lookalike.data import Source
from lookalike.report import schema_text
from lookalike.report.notes import decisions

BORN = [dt.date(1971, 3, 2), dt.date(1988, 9, 30), dt.date(2001, 1, 17)]
NAMES = ["Anna Berg", "John Smith", "Maria Garcia"]
PLANS = {"code": ["free", "pro", "business"], "price": [0, 29, 999]}
WORDS = ["pending", "paid", "shipped"]


def with_child(name, columns):
    """A table of three rows, and a table that refers to it ten times a row."""
    tables = {
        name: pl.DataFrame({"k": [10, 20, 30]} | columns),
        "rows": pl.DataFrame({"ref": [10, 20, 30] * 10}),
    }
    keys = {"foreign_keys": [{"columns": "ref", "table": name}]}
    return tables, {"tables": {name: {"primary_key": "k"}, "rows": keys}}


def lookups(tables, schema=None):
    return {name for name, own in Source(tables, schema).load().tables.items() if own.is_lookup}


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("plans", PLANS | {"max_users": [1, 5, 5000], "limits": ['{"seats": 1}'] * 3}),
        ("billing.order_statuses", {"label": ["Neu", "Bezahlt", "Versandt"], "updated_at": BORN}),
        ("language", {"name": ["English   ", "Italian   ", "German    "]}),
        ("airlines", {"name": ["Delta Air Lines Inc.", "Virgin America", "Envoy Air"]}),
        ("customer_types", {"name": ["Retail", "Trade", "Staff"]}),
        ("t1", {"c1": WORDS, "c2": [True, True, False]}),
        ("t1", {"c1": ["Norway", "Kenya", "Japan"]}),
        ("flyway_schema_history", {"checksum": [-184523, 9, 77123], "installed_by": "postgres"}),
    ],
)
def test_a_table_of_terms_is_a_lookup(name, columns):
    assert lookups(*with_child(name, columns)) == {name}


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("doctors", {"name": WORDS}),
        ("t1", {"c1": NAMES}),
        ("t1", {"c1": ["Baker", "Cook", "Young"]}),
        ("t1", {"c1": ["Oyelaran", "Tuiasosopo", "Ngcobo"]}),
        ("t1", {"c1": ["山田太郎", "佐藤花子", "鈴木一郎"]}),
        ("t1", {"c1": ["jsmith", "aberg", "mgarcia"]}),
        ("t1", {"c1": WORDS, "c2": BORN}),
        ("t1", {"c1": WORDS, "c2": [41_000, 52_500, 38_200]}),
        ("t1", {"c1": WORDS, "c2": [17.5, 22.0, 19.25]}),
        ("t1", {"c1": ["12 Elm Road", "3 High Street", "9 Mill Lane"]}),
        ("t1", {"c1": ["Oslo", "Oslo", "Paris"]}),
        ("orgs", {"name": ["Blue River", "Global Trade", "Green Energy"]}),
        ("lekarze", {"nazwisko": ["Wiśniewski", "Zając", "Król"]}),
        ("settings", {"name": ["host", "port", "password"], "value": ["home", "open", "summer"]}),
        ("feature_flags", {"name": WORDS, "c2": ["on", "off", "sk_live_4eC39HqLyjWDarjtT1zdp7dc"]}),
        ("plans", PLANS | {"limits": ["{}", "{}", '{"password": "summer"}']}),
        ("plans", PLANS | {"c3": ["", "", "ann@firm.example"]}),
        ("plans", PLANS | {"c3": ["none", "none", "Anna Berg"]}),
        ("roles", {"name": NAMES}),
        ("roles", {"name": WORDS, "c2": [41_000, 52_500, 38_200]}),
        ("roles", {"name": WORDS, "c2": BORN}),
        ("regions", {"name": WORDS, "manager": ["Oyelaran", "Tuiasosopo", "Ngcobo"]}),
        ("marital_status", {"c1": ["E001", "E002", "E003"], "c2": ["single", "single", "wed"]}),
    ],
)
def test_a_table_that_may_describe_people_is_not(name, columns):
    assert lookups(*with_child(name, columns)) == set()


def test_a_lookup_refers_only_to_lookups():
    tables = {
        "django_content_type": pl.DataFrame({"id": [1, 2], "model": ["user", "token"]}),
        "auth_permission": pl.DataFrame(
            {"id": [1, 2], "name": ["Can add user", "Can add token"], "content_type_id": [1, 2]}
        ),
        "django_migrations": pl.DataFrame(
            {"id": [1], "name": ["0001_initial"], "applied": BORN[2]}
        ),
        "alembic_version": pl.DataFrame({"version_num": ["ae1027a6acf3"]}),
        "users": pl.DataFrame({"id": [1, 2, 3], "name": NAMES}),
        "user_permissions": pl.DataFrame({"user_id": [1, 3], "permission_id": [2, 2]}),
        "empty_statuses": pl.DataFrame(schema={"id": pl.Int64}),
    }
    assert lookups(tables) == set(list(tables)[:4])
    refused = {"tables": {"django_content_type": {"public": False}}}
    assert lookups(tables, refused) == {"django_migrations", "alembic_version"}


def test_each_choice_is_shown_and_can_be_changed(hasty, saved):
    tables, schema = with_child("plans", PLANS)
    tables["ships"] = pl.DataFrame({"ship_id": [1, 2], "name": ["Skidbladnir", "Naglfar"]})
    tables["rows"] = tables["rows"].with_columns(ship_id=np.arange(30) % 2 + 1)
    model = ll.fit(tables, hasty, schema=schema, seed=0)
    assert model.sample(scale=2, seed=0)["plans"].equals(tables["plans"])
    what = dict(model.real_values.select("table", "what").unique("table", keep="first").rows())
    assert (what["plans"], what["ships"]) == (
        "kept as a lookup",
        "made up, since the table is short",
    )
    doubt = decisions(model)[-1]
    assert doubt.startswith("Protected in doubt: ships, since name may hold names.")
    released = saved(doubt.partition("as it is: ")[2], "line.yaml")
    assert Source(tables, [schema, released]).load().tables["ships"].role == "public"
    text = schema_text(Source(tables, schema).load())
    assert schema_text(Source(tables, saved(text, "schema.yaml")).load()) == text


def test_two_staff_become_two_other_people_who_manage_their_own_stores(hasty, tmp_path):
    staff = pl.DataFrame(
        {
            "staff_id": [7, 9],
            "name": NAMES[:2],
            "email": ["anna@firm.example", "john@firm.example"],
            "username": ["Anna", "John"],
            "password": ["8cb2237d0679ca88db6464eac60da96345513964"] * 2,
            "born": BORN[:2],
            "active": [1, 1],
            "settings": ['{"pin": 4711}', '{"pin": 1234}'],
            "store_id": [2, 1],
        }
    )
    stores = pl.DataFrame({"store_id": [1, 2], "manager_staff_id": [9, 7]})
    model = ll.fit({"staff": staff, "stores": stores}, hasty, seed=0)
    model.save(tmp_path / "model")
    assert not re.search(rb"Anna|John|8cb2237d|4711|firm", (tmp_path / "model").read_bytes())
    for scale in (0.01, 1, 5):
        out = model.sample(scale=scale, seed=0)
        both = out["stores"].join(out["staff"], left_on="manager_staff_id", right_on="staff_id")
        assert (both["store_id"] == both["store_id_right"]).sum() == 2
    for row in out["staff"].iter_rows(named=True):
        first, last = row["name"].lower().split()
        assert re.fullmatch(rf"{first}\.{last}\d+", row["username"])
        assert row["email"].startswith(row["username"] + "@example.")
        assert re.fullmatch("[0-9a-f]{40}", row["password"])
        assert (row["born"].year, row["active"], row["settings"]) == (1980, 1, "{}")
