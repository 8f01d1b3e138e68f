"""Samples are loaded into the source's own schema, so the database judges every constraint."""

import warnings

import numpy as np
import polars as pl
import pytest

import lookalike as ll
from lookalike.errors import Decisions, Notice
from lookalike.io.database import Database, reader
from lookalike.synthesis import chunks

SERIES = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {}) SELECT"
SCHEMA = """
CREATE TABLE teams (id smallint PRIMARY KEY, title varchar(9) NOT NULL UNIQUE,
    CONSTRAINT short_words CHECK (title = lower(title) AND length(title) >= 6 AND {slug}));
CREATE TABLE users (id int PRIMARY KEY, team_id smallint NOT NULL REFERENCES teams,
    email varchar(16) NOT NULL CHECK (email LIKE '%@%.test'),
    role text NOT NULL CHECK (role IN ('owner', 'member', 'nobody has this')),
    mentor_id int REFERENCES users CHECK (mentor_id <> id),
    price numeric(5, 2) NOT NULL CHECK (price > 0), units int NOT NULL,
    total numeric(7, 2) GENERATED ALWAYS AS (price * units) STORED CHECK (total < 400),
    joined date NOT NULL, paid date CHECK (paid >= joined),
    CHECK (CASE WHEN role = 'owner' THEN paid IS NOT NULL ELSE units BETWEEN 1 AND 5 END),
    CONSTRAINT foreign_words CHECK (replace(email, 'a', 'b') <> ''));
CREATE UNIQUE INDEX one_mail ON users (lower(email));
CREATE UNIQUE INDEX one_owner ON users (team_id) WHERE role = 'owner';
CREATE TABLE friends (one_id int NOT NULL REFERENCES users, other_id int NOT NULL REFERENCES users,
    PRIMARY KEY (one_id, other_id), CHECK (one_id < other_id))"""
ROWS = f""";
INSERT INTO teams {SERIES.format(40)} 32700 + i,
    substr('qwertyuiopasdfghjklzxcvbnm', 1 + i % 20, 4) || '-'
    || substr('mnbvcxzlkjhgfdsapoiuytrewq', 1 + i % 23, 3) FROM n;
INSERT INTO users (id, team_id, email, role, mentor_id, price, units, joined, paid)
    {SERIES.format(160)} i, 32701 + i % 40, 'u' || i || '@x' || (i % 50) || '.test',
    CASE WHEN i <= 40 THEN 'owner' ELSE 'member' END, nullif(i / 2, 0), 0.25 + i * 37 % 79,
    1 + i * 7 % 5, {{day}}, CASE WHEN i <= 40 OR i % 3 = 0 THEN {{later}} END FROM n;
INSERT INTO friends {SERIES.format(150)} i, i + 1 + i * 7 % 10 FROM n"""
DIALECTS = {
    "sqlite": {
        "slug": "title NOT GLOB '*[^a-z0-9-]*'",
        "day": "date('2024-01-01', '+' || i || ' days')",
        "later": "date('2024-01-01', '+' || (i + i % 7 * 20) || ' days')",
    },
    "postgresql": {
        "slug": "title ~ '^[a-z0-9-]+$'",
        "day": "date '2024-01-01' + i",
        "later": "date '2024-01-01' + i + i % 7 * 20",
    },
}


@pytest.mark.parametrize("engine", DIALECTS)
def test_a_saved_model_fills_the_schema(engine, database, hasty, tmp_path, monkeypatch):
    real, made = (database(engine, s.format(**DIALECTS[engine])) for s in (SCHEMA + ROWS, SCHEMA))
    with warnings.catch_warnings(record=True, action="always") as caught:
        ll.fit(real, hasty, seed=0).save(tmp_path / "model")
    assert [str(own.message) for own in caught if own.category is not Decisions] == [
        "users: the check 'foreign_words' may not be kept, because rules have nothing like "
        "`replace`."
    ]
    assert b"nobody has this" not in (tmp_path / "model").read_bytes()
    model = ll.load(tmp_path / "model")
    if engine == "sqlite":  # in several chunks, which must not repeat one another
        monkeypatch.setattr(chunks, "CHUNK_CELLS", 1)
    model.write(made, scale=3, seed=0)
    counts = "SELECT count(*) FROM teams UNION ALL SELECT count(*) FROM users WHERE role = "
    counts += "'owner' UNION ALL SELECT count(*) FROM users UNION ALL SELECT count(*) FROM friends"
    with Database.named(made).transaction(writes=False) as link:
        teams, owners, users, friends = link.exec_driver_sql(counts).scalars()
    assert teams == owners == 120
    assert (users, friends) == pytest.approx((480, 450), rel=0.1)


@pytest.mark.parametrize(
    ("engine", "script", "wanted"),
    [
        (
            "postgresql",
            "CREATE DOMAIN small AS int CHECK (VALUE < 9);\nCREATE DOMAIN tiny AS small;\n"
            "CREATE TABLE t (a tiny, b int) PARTITION BY RANGE (b);\n"
            "CREATE TABLE p PARTITION OF t (CHECK (a > 0)) FOR VALUES FROM (0) TO (5)",
            [("bounds", False, None), ("check", True, None), ("check", False, "a")],
        ),
        (
            "sqlite",
            "CREATE TABLE t (a UNSIGNED BIG INT CHECK (a > 0) /* CHECK (no) */, b AS (a + 1), "
            "c text DEFAULT 'CHECK (no)');\nCREATE UNIQUE INDEX i ON t (a + 1 DESC) WHERE c = ''",
            [("check", False, None), ("generated", False, None), ("unique", True, None)],
        ),
        (
            "duckdb",
            "CREATE TABLE t (a int CHECK (a > 0), s text, b int GENERATED ALWAYS AS (a + 1));\n"
            "CREATE UNIQUE INDEX i ON t (lower(s))",
            [("generated", False, None), ("check", False, None), ("unique", False, None)],
        ),
        (
            "mysql",
            "CREATE TABLE t (a int CHECK (a > 0), b int AS (a + 1), s varchar(9), UNIQUE (s(3)))",
            [("check", False, None), ("generated", False, None), ("unique", False, None)],
        ),
    ],
)
def test_each_engine_states_its_constraints(engine, script, wanted, database):
    table = reader.read_tables(Database.named(database(engine, script)), ["t"])["t"]
    assert [(own.kind, bool(own.where), own.column) for own in table.layout.constraints] == wanted


@pytest.mark.parametrize("is_real", [True, False])
def test_one_main_child_is_found_only_beyond_chance(is_real, hasty, rng):
    owners = np.repeat(np.arange(80), rng.integers(1, 5, 80))
    is_main = pl.Series(owners).is_last_distinct()
    is_main = is_main if is_real else is_main.shuffle(0)
    tables = {
        "customers": pl.DataFrame({"id": np.arange(80), "age": rng.integers(20, 70, 80)}),
        "cards": pl.DataFrame({"customer_id": owners, "is_main": is_main}),
    }
    cards = ll.fit(tables, hasty, seed=0).sample(scale=2, seed=0)["cards"]
    mains = cards.group_by("customer_id").agg(pl.col("is_main").sum())["is_main"]
    assert (mains == 1).all() == is_real


def test_a_table_taken_alone_meets_its_checks(database, hasty):
    real = database("sqlite", (SCHEMA + ROWS).format(**DIALECTS["sqlite"]))
    with pytest.warns(Notice) as caught:
        users = ll.fit(real, hasty, tables="users", seed=0).sample(500, seed=0)
    assert any("unique index 'one_owner' may not be kept" in str(own.message) for own in caught)
    assert users["email"].str.contains(r"@.*\.test$").all()
    assert users["email"].str.len_chars().max() <= 16
    assert (users["price"] * users["units"]).max() < 400
