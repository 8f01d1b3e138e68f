"""Related tables: every key joins, and children follow their parents and each other."""

import datetime as dt
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ks_2samp

import lookalike as ll
from lookalike.data import Source
from lookalike.errors import Notice
from lookalike.report import schema_text
from lookalike.synthesis.relational import matching
from lookalike.synthesis.relational.references import depths

DAY = np.timedelta64(1, "D")
approx = pytest.approx
PUBLIC = {"tables": {"products": {"public": True}}}


def joins(child, parent, on, to=None):
    keyed = child.drop_nulls(on)
    return 0 < keyed.height == keyed.join(parent, left_on=on, right_on=to or on).height


def flat(shop):
    lines = shop["order_lines"].join(shop["orders"], on="order_id")
    return lines.join(shop["customers"], on="customer_id").join(shop["products"], on="product_id")


def keys_of(tables, schema=None):
    members = Source(tables, schema).load().tables.values()
    return sorted(str(link) for member in members for link in member.links)


@pytest.fixture(scope="module")
def shop():
    return ll.example_tables(1500)


@pytest.fixture(scope="module")
def model(shop):
    return ll.fit(shop, schema=PUBLIC, seed=0)


@pytest.fixture(scope="module")
def fake(model):
    return model.sample(seed=0)


@pytest.fixture
def users(rng):
    return pl.DataFrame({"user_id": range(1, 201), "age": rng.integers(18, 80, 200)})


@pytest.fixture
def draw(hasty):
    return lambda tables, scale=1, **options: ll.fit(tables, hasty, seed=0, **options).sample(
        scale=scale, seed=0
    )


def test_every_key_joins_and_the_tables_keep_their_form(shop, fake):
    assert {n: t.schema for n, t in fake.items()} == {n: t.schema for n, t in shop.items()}
    assert (
        flat(fake).height
        == fake["order_lines"].height
        == approx(shop["order_lines"].height, rel=0.05)
    )
    assert fake["products"].equals(shop["products"])
    assert not set(fake["customers"]["email"]) & set(shop["customers"]["email"])
    assert fake["orders"]["order_id"].is_unique().all()


def test_the_number_of_children_follows_the_parent(shop, fake):
    def counts(tables):
        orders = tables["orders"]["customer_id"].value_counts()
        return tables["customers"].join(orders, on="customer_id", how="left").fill_null(0)

    assert ks_2samp(counts(shop)["count"], counts(fake)["count"]).statistic < 0.04
    means = dict(counts(fake).group_by("segment").agg(pl.mean("count")).rows())
    assert means == approx({"firm": 6, "home": 1.5}, rel=0.15)


def test_children_follow_their_grandparent_and_their_siblings(shop, fake):
    means = dict(flat(fake).group_by("segment").agg(pl.mean("quantity")).rows())
    assert means == approx({"firm": 9, "home": 1.5}, rel=0.1)

    def same_shelf(tables):
        lines = flat(tables).sort("order_id", "line_no")
        return lines.select(
            (pl.col("shelf") == pl.col("shelf").shift().over("order_id")).mean()
        ).item()

    assert same_shelf(shop) == approx(0.68, abs=0.02)  # by chance it would be a third
    assert same_shelf(fake) == approx(0.68, abs=0.12)


def test_rules_hold_across_tables(fake):
    rows = flat(fake)
    assert (rows["placed"] >= rows["joined"]).all()
    assert (rows["placed"] - rows["joined"]).dt.total_days().mean() == approx(90, rel=0.1)
    assert rows["unit_price"].equals(rows["price"])
    sums = rows.select(
        pl.col("total") - (pl.col("unit_price") * pl.col("quantity")).sum().over("order_id")
    )
    assert sums["total"].abs().max() < 0.006
    lines = fake["order_lines"]
    assert lines.select(
        (pl.col("line_no") == pl.int_range(1, pl.len() + 1).over("order_id")).all()
    ).item()


@pytest.mark.parametrize("scale", [0.1, 3])
def test_scale(shop, model, scale):
    out = model.sample(scale=scale, seed=0)
    assert (out["customers"].height, out["products"].height) == (1500 * scale, 60)
    assert flat(out).height == approx(scale * shop["order_lines"].height, rel=0.12)


def test_a_saved_model_gives_the_same_tables(model, fake, tmp_path):
    model.save(tmp_path / "model")
    again = ll.load(tmp_path / "model").sample(seed=0)
    assert all(again[name].equals(table) for name, table in fake.items())
    assert not model.sample(seed=1)["orders"].equals(fake["orders"])


def test_the_report_passes_the_output_and_finds_broken_ties(shop, fake, rng):
    held = ll.example_tables(1500, seed=1) | {"products": shop["products"]}
    report = ll.evaluate(shop, fake, schema=PUBLIC)
    assert (report.verdict["fidelity"], report.metrics["key_validity"]["value"]) == ("pass", 1)
    orders = fake["orders"].with_columns(customer_id=rng.permutation(fake["orders"]["customer_id"]))
    lines = fake["order_lines"].with_columns(
        pl.col("order_id").replace(fake["orders"]["order_id"][0], -1)
    )
    broken = ll.evaluate(shop, fake | {"orders": orders, "order_lines": lines}, schema=PUBLIC)
    reasons = " ".join(broken.to_dict()["reasons"]["fidelity"])
    assert "of the keys join" in reasons
    assert "'joined' and 'placed'" in reasons
    copied = ll.evaluate(shop, shop, holdout=held, schema=PUBLIC)
    assert copied.verdict["privacy"] == "fail"


def test_what_inspect_writes_settles_the_same_keys(shop, saved):
    text = schema_text(Source(shop).load())
    assert "find_keys: false" in text
    assert "unit_price = `products.price`" in text
    assert keys_of(shop, saved(text, "schema.yaml")) == keys_of(shop)
    assert schema_text(Source(shop, saved(text, "schema.yaml")).load()) == text


def test_what_one_customer_did_500_times_is_still_rare(users, rng, hasty, tmp_path):
    visits = pl.DataFrame(
        {"visit_id": range(1500), "user_id": [7] * 500 + [*rng.integers(1, 201, 1000)]}
    )
    notes = pl.DataFrame(
        {
            "visit_id": [*range(1500)] * 2,
            "topic": (["zygomycosis"] * 500 + [*rng.choice(["flu", "cold"], 1000)]) * 2,
            "fee": ([987654.0] * 500 + [*rng.integers(10, 90, 1000)]) * 2,
        }
    )
    model = ll.fit({"users": users, "visits": visits, "notes": notes}, hasty, seed=0)
    out = model.sample(scale=3, seed=0)
    assert set(out["notes"]["topic"]) == {"flu", "cold"}
    assert out["notes"]["fee"].max() < 200
    assert out["visits"]["user_id"].unique_counts().max() < 250
    model.save(tmp_path / "model")
    assert not any(
        word in (tmp_path / "model").read_bytes() for word in (b"zygomycosis", b"987654")
    )


def test_link_tables_never_repeat_a_pair(users, rng, draw):
    groups = pl.DataFrame({"id": range(12), "size": rng.integers(1, 9, 12)})
    pairs = np.argwhere(rng.random((200, 12)) < np.linspace(0.95, 0.05, 12))
    members = pl.DataFrame({"user_id": pairs[:, 0] + 1, "group_id": pairs[:, 1]})
    out = draw({"users": users, "groups": groups, "members": members})
    assert not out["members"].is_duplicated().any()
    assert out["members"].height == approx(members.height, rel=0.1)
    assert joins(out["members"], out["users"], "user_id")
    assert joins(out["members"], out["groups"], "group_id", "id")


def test_nullable_one_to_one_and_double_keys(users, rng, draw):
    senders = pl.Series(rng.integers(1, 201, 900)).set(pl.Series(rng.random(900) < 0.1), None)
    tables = {
        "users": users,
        "profiles": pl.DataFrame({"user_id": range(1, 151), "height": rng.normal(170, 9, 150)}),
        "mails": pl.DataFrame({"from_user_id": senders, "to_user_id": rng.integers(1, 201, 900)}),
    }
    out = draw(tables, 2)
    assert out["profiles"]["user_id"].is_unique().all()
    assert out["profiles"].height == approx(300, rel=0.05)
    assert out["mails"]["from_user_id"].is_null().mean() == approx(0.1, abs=0.03)
    assert not out["mails"]["to_user_id"].has_nulls()
    for name, column in (
        ("profiles", "user_id"),
        ("mails", "from_user_id"),
        ("mails", "to_user_id"),
    ):
        assert joins(out[name], out["users"], column, "user_id")


def test_a_tree_has_no_circles_and_lists_parents_first(rng, draw):
    bosses = [None, *(int(rng.integers(1, row // 4 + 2)) for row in range(299))]
    staff = pl.DataFrame({"id": range(1, 301), "manager_id": bosses, "pay": rng.normal(50, 5, 300)})
    out = draw({"staff": staff})["staff"]
    place = {key: row for row, key in enumerate(out["id"])}
    assert all(boss is None or place[boss] < row for row, boss in enumerate(out["manager_id"]))
    assert out["manager_id"].null_count() < 10
    assert out["manager_id"].n_unique() == approx(staff["manager_id"].n_unique(), rel=0.35)


def test_a_cycle_of_tables(rng, draw):
    teams = pl.DataFrame({"team_id": range(40), "captain": np.arange(40) * 10})
    players = pl.DataFrame(
        {"player_id": range(400), "team_id": np.arange(400) // 10, "goals": rng.poisson(3, 400)}
    )
    schema = {"tables": {"teams": {"foreign_keys": [{"columns": "captain", "table": "players"}]}}}
    out = draw({"teams": teams, "players": players}, schema=schema)
    assert joins(out["players"], out["teams"], "team_id")
    captains = out["teams"].join(out["players"], left_on="captain", right_on="player_id")
    assert (captains["team_id"] == captains["team_id_right"]).sum() == 40


def test_composite_keys_and_two_ways_to_one_ancestor(users, rng, draw):
    homes = pl.DataFrame({"user_id": np.repeat(np.arange(1, 201), 2), "home_no": [1, 2] * 200})
    parcels = homes[rng.integers(400, size=900)].with_columns(kg=rng.gamma(2, 2, 900))
    cards = pl.DataFrame({"card_id": range(400), "user_id": homes["user_id"]})
    payments = cards[rng.integers(400, size=900)].with_columns(pl.int_range(900).alias("id"))
    tables = {
        "users": users,
        "homes": homes,
        "parcels": parcels,
        "cards": cards,
        "payments": payments,
    }
    assert "parcels(user_id, home_no) -> homes" in keys_of(tables)
    out = draw(tables)
    assert joins(out["parcels"], out["homes"], ["user_id", "home_no"])
    assert joins(out["payments"], out["cards"], ["user_id", "card_id"])
    assert (out["parcels"].height, out["payments"].height) == approx((900, 900), rel=0.1)


def test_a_child_stays_between_its_parents_dates(rng, draw):
    start = np.datetime64("2020-01-01") + rng.integers(0, 900, 300) * DAY
    nights, stay = rng.integers(1, 20, 300), rng.integers(300, size=1500)
    stays = pl.DataFrame({"stay_id": range(300), "start": start, "end": start + nights * DAY})
    tests = pl.DataFrame(
        {"stay_id": stay, "taken": start[stay] + rng.integers(0, nights[stay] + 1) * DAY, "n": 1}
    )
    out = draw({"stays": stays, "tests": pl.concat([tests, tests[:1]])})
    both = out["tests"].join(out["stays"], on="stay_id")
    assert both["taken"].is_between(both["start"], both["end"]).all()


def test_rows_get_parents_like_their_real_ones(rng):
    size = rng.normal(size=400)
    shops = pl.DataFrame({"shop_id": range(400), "size": size})
    users = pl.DataFrame(
        {"user_id": range(1000), "email": [f"u{i}@example.org" for i in range(1000)]}
    )
    shop = rng.integers(400, size=4000)
    sales = pl.DataFrame(
        {
            "user_id": rng.integers(1000, size=4000),
            "shop_id": shop,
            "sum": size[shop] + rng.normal(0, 0.5, 4000),
        }
    )
    for schema in (None, {"tables": {"shops": {"public": True}}}):
        out = ll.fit(
            {"shops": shops, "users": users, "sales": sales}, schema=schema, seed=0
        ).sample(seed=0)
        both = out["sales"].join(out["shops"], on="shop_id")
        assert np.corrcoef(both["size"], both["sum"])[0, 1] == approx(0.89, abs=0.06)


def test_unique_columns_stay_unique(rng, draw):
    days = [dt.date(2020, 1, 1) + dt.timedelta(int(day)) for day in rng.permutation(300)]
    items = pl.DataFrame(
        {"day": days, "rank": rng.permutation(300) * 0.5, "title": rng.permutation(300).astype(str)}
    )
    items = items.with_columns(title="the book of " + pl.col("title"))
    out = draw({"items": items}, 4, schema={"tables": {"items": {"unique": items.columns}}})[
        "items"
    ]
    assert [column.n_unique() for column in out] == [1200] * 3


def test_short_and_empty_tables(users, rng, draw):
    plans = pl.DataFrame(
        {"plan_id": [1, 2, 3], "name": ["gold", "silver", "tin"], "owner_user_id": [5, 6, 7]}
    )
    tiers = pl.DataFrame({"tier_id": [7, 8], "label": ["high", "low"]})
    tiered = users.with_columns(tier_id=rng.choice([7, 8], 200, p=[0.8, 0.2]))
    out = draw({"users": tiered, "plans": plans, "tiers": tiers, "log": users[:0]})
    assert len(set(out["plans"]["name"]) - set(plans["name"])) == 3
    assert out["tiers"].equals(tiers)
    assert joins(out["plans"], out["users"], "owner_user_id", "user_id")
    assert joins(out["users"], out["tiers"], "tier_id")
    assert out["users"]["tier_id"].unique_counts().max() == approx(
        (tiered["tier_id"] == 7).sum(), abs=8
    )
    assert (out["log"].schema, out["log"].height) == (users.schema, 0)


def test_orphans_are_left_out_and_named(users, rng, draw):
    visits = pl.DataFrame({"user_id": [*rng.integers(1, 201, 600), *[999] * 7], "fee": 5})
    with pytest.warns(Notice, match=r"visits\(user_id\) -> users: 7 of 607 rows"):
        out = draw({"users": users, "visits": visits})
    assert joins(out["visits"], out["users"], "user_id")


def test_frames_come_back_as_their_kind_and_keys_may_differ_in_dtype(users, rng, draw):
    visits = pd.DataFrame(
        {
            "user_id": [*rng.integers(1, 201, 600), *[np.nan] * 60],
            "ward": pd.Categorical(["a", "b"] * 330),
        }
    )
    out = draw({"users": users.to_arrow(), "visits": visits})
    assert out["visits"].dtypes.equals(visits.dtypes)
    assert out["visits"]["user_id"].dropna().isin(out["users"]["user_id"].to_pylist()).all()


def test_a_public_file_is_written_cell_for_cell(users, rng, saved, tmp_path, hasty):
    text = "code,price,label\nA1,1.50,Tea\nB2,2,tea \nC3,NA,\n"
    saved(text, "items.csv")
    users.with_columns(code=rng.choice(["A1", "B2"], 200)).write_csv(tmp_path / "users.csv")
    ll.fit(tmp_path, hasty, schema={"tables": {"items": {"public": True}}}).write(tmp_path / "out")
    assert (tmp_path / "out" / "items.csv").read_text() == text
    assert set(pl.read_csv(tmp_path / "out" / "users.csv")["code"]) == {"A1", "B2"}


@pytest.mark.parametrize(
    ("parent", "key", "column", "is_found"),
    [
        ("customers", "id", "customer_id", True),
        ("Category", "CategoryId", "CategoryId", True),
        ("dim_categories", "category_key", "CATEGORY_KEY", True),
        ("people", "id", "billing_person_id", True),
        ("stock", "sku", "sku", True),
        ("customers", "id", "quantity", False),
        ("customers", "id", "id", False),
    ],
)
def test_keys_are_found_by_name_and_not_by_chance(rng, parent, key, column, is_found):
    values = np.arange(100) if column == "id" else rng.integers(100, size=300)
    tables = {
        parent: pl.DataFrame({key: range(100), "x": 1}),
        "lines": pl.DataFrame({column: values}),
    }
    assert keys_of(tables) == [f"lines({column}) -> {parent}"] * is_found


def test_sdv_metadata_gives_the_keys(users, rng):
    tables = {"users": users, "posts": pl.DataFrame({"x": rng.integers(1, 51, 500)})}
    metadata = {
        "tables": {
            "users": {"primary_key": "user_id", "columns": {"user_id": {"sdtype": "id"}}},
            "posts": {"columns": {"x": {"sdtype": "id"}}},
        },
        "relationships": [
            {
                "parent_table_name": "users",
                "parent_primary_key": "user_id",
                "child_table_name": "posts",
                "child_foreign_key": "x",
            }
        ],
    }
    assert (keys_of(tables), keys_of(tables, metadata)) == ([], ["posts(x) -> users"])


def to(table, columns):
    return {"foreign_keys": [{"columns": columns, "table": table}]}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "ctgan"}, "ctgan cannot draw a row given others"),
        ({"epsilon": 1}, "does not cover related tables"),
        ({"tables": ["users", "nope"]}, "has no table 'nope'"),
        ({"schema": {"person": "nope"}}, "names the table 'nope'"),
        (
            {"schema": {"tables": {"users": {"primary_key": "age"}}}},
            "agree in 'age', which must be unique",
        ),
        ({"schema": {"tables": {"visits": {"public": True}}}}, "public, but refers to 'users'"),
        (
            {"schema": {"tables": {"visits": to("users", "fee")}}},
            "600 of 600 rows name a parent that",
        ),
        ({"schema": {"tables": {"users": to("visits", "age")}}}, "needs as many columns"),
        ({"sequence_key": "nope"}, "No table could hold sequences"),
    ],
)
def test_mistakes_are_named(users, rng, options, message):
    visits = pl.DataFrame({"user_id": rng.integers(1, 201, 600), "fee": 5000})
    with pytest.raises(ll.LookalikeError, match=message):
        ll.fit({"users": users, "visits": visits}, **options)


def test_tables_that_wait_for_each_other_are_refused(users):
    schema = {"tables": {"a": to("b", "user_id"), "b": to("a", "user_id")}}
    with pytest.raises(ll.LookalikeError, match="refer to one another by their primary keys"):
        ll.fit({"a": users, "b": users}, schema=schema)


@given(st.lists(st.integers(0, 6), min_size=1, max_size=20), st.integers(0, 99))
def test_dealing_gives_each_parent_its_count(counts, seed):
    rng, cells = np.random.default_rng(seed), np.arange(len(counts)) % 2
    own = rng.permutation(np.repeat(cells, counts))
    parents = matching.allocate_parents(own, cells, np.array(counts, dtype=float), rng, once=False)
    assert (cells[parents] == own).all()
    assert np.abs(np.bincount(parents, minlength=len(counts)) - counts).max() <= 1


def test_matching_gives_what_is_wanted_if_it_is_there(rng):
    traits = rng.integers(3, size=(2, 50))
    parents = rng.integers(50, size=400)
    matched = matching.matched(
        rng.permutation(parents), np.zeros(400, dtype=int), traits[:, parents], traits, rng
    )
    assert (traits[:, matched] == traits[:, parents]).all()
    assert sorted(matched) == sorted(parents)


def test_depths():
    assert depths(np.array([-1, 0, 1, 3, 2, 0])).tolist() == [0, 1, 2, 0, 3, 1]
    assert depths(np.array([1, 0, -1])) is None


def test_a_doctors_own_value_is_not_stored_for_being_shared_by_patients(
    users, rng, hasty, tmp_path
):
    doctors = pl.DataFrame({"doctor_id": range(12), "pay": 70_001 + 1_013 * np.arange(12) ** 2})
    doctor = rng.integers(12, size=2000)
    visits = pl.DataFrame(
        {
            "user_id": rng.integers(1, 201, 2000),
            "doctor_id": doctor,
            "room": np.array([*"abc"])[doctor % 3],
        }
    )
    ll.fit({"users": users, "doctors": doctors, "visits": visits}, hasty).save(tmp_path / "model")
    saved = (tmp_path / "model").read_bytes()
    assert [pay for pay in doctors["pay"] if re.search(rb"[ \[]%d[,.]" % pay, saved)] == []
