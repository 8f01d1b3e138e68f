"""SQLite files, and a PostgreSQL server if LOOKALIKE_TEST_POSTGRES has the URL of one."""

import hashlib
import os
import socket
import sqlite3
import uuid
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import sqlalchemy
from typer.testing import CliRunner

import lookalike as ll
from lookalike import io
from lookalike.cli.app import app
from lookalike.synthesis import model_file

SERVER = os.environ.get("LOOKALIKE_TEST_POSTGRES")
ODD = 'a "b"; DROP TABLE x --%s :c (d)'
SHOP = [
    """CREATE TABLE staff (id SMALLINT PRIMARY KEY, boss SMALLINT REFERENCES staff (id),
       badge CHAR(4) NOT NULL UNIQUE, hired DATE NOT NULL)""",
    """CREATE TABLE people (id INTEGER PRIMARY KEY, email VARCHAR(24) NOT NULL UNIQUE,
       is_vip BOOLEAN NOT NULL, helper SMALLINT NOT NULL REFERENCES staff (id))""",
    """CREATE TABLE bills (who INTEGER NOT NULL REFERENCES people (id), n INTEGER NOT NULL,
       sum NUMERIC(8, 2), seen TIMESTAMP NOT NULL, PRIMARY KEY (who, n))""",
]


def connect(url):
    url = url.replace("postgresql:", "postgresql+psycopg:") if "://" in url else f"sqlite:///{url}"
    return sqlalchemy.create_engine(
        url, poolclass=sqlalchemy.NullPool, isolation_level="AUTOCOMMIT"
    ).connect()


def ask(url, query):
    with connect(url) as link:
        result = link.execute(sqlalchemy.text(query))
        return result.all() if result.returns_rows else None


def structure(url):
    with connect(url) as link:
        found = sqlalchemy.inspect(link)
        return {
            name: (
                [
                    (c["name"], c["type"].python_type, c["nullable"] and c["name"] != "id")
                    for c in found.get_columns(name)
                ],
                found.get_pk_constraint(name)["constrained_columns"],
                sorted(
                    (key["constrained_columns"], key["referred_table"])
                    for key in found.get_foreign_keys(name)
                ),
            )
            for name in found.get_table_names()
        }


@pytest.fixture
def new_database(tmp_path):
    made = []

    def make(kind):
        name = f"t{uuid.uuid4().hex}"
        if kind == "sqlite":
            return str(tmp_path / f"{name}.db")
        if not SERVER:
            pytest.skip("needs a PostgreSQL server: set LOOKALIKE_TEST_POSTGRES to its URL")
        ask(SERVER, f"CREATE DATABASE {name}")
        made.append(name)
        return f"{SERVER.rpartition('/')[0]}/{name}"

    yield make
    for name in made:
        ask(SERVER, f"DROP DATABASE {name}")


@pytest.fixture
def new_shop(new_database, rng):
    def make(kind):
        url = new_database(kind)
        staff = [
            f"({i}, {i // 4 if i else 'NULL'}, 'B{i:03}', '20{10 + i % 9}-03-{1 + i % 28:02}')"
            for i in range(40)
        ]
        people = [f"({i}, 'p{i}@x.org', {i % 3 == 0}, {rng.integers(40)})" for i in range(300)]
        bills = [
            f"({i}, {n + 1}, {rng.gamma(2, 20):.2f}, '2024-0{n + 1}-{rng.integers(10, 29)} "
            f"{rng.integers(10, 18)}:30:00')"
            for i in range(300)
            for n in range(rng.integers(4))
        ]
        for statement, rows in zip(SHOP, (staff, people, bills), strict=True):
            ask(url, statement)
            ask(
                url,
                f"INSERT INTO {statement.split()[2]} VALUES {', '.join(rows)}".replace(":", r"\:"),
            )
        return url

    return make


def run(*arguments):
    return CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False)


KINDS = ["sqlite", "postgresql"]


@pytest.mark.parametrize("source", KINDS)
@pytest.mark.parametrize("target", KINDS)
def test_types_keys_and_constraints_are_written(new_shop, new_database, hasty, source, target):
    real, fake = new_shop(source), new_database(target)
    ll.fit(real, hasty, seed=0).write(fake, scale=2, seed=0)
    assert structure(fake) == structure(real)
    joined = "SELECT count(*) FROM bills JOIN people p ON p.id = who JOIN staff s ON s.id = helper"
    assert ask(fake, joined) == ask(fake, "SELECT count(*) FROM bills")
    assert ask(fake, "SELECT count(DISTINCT email), max(length(email)) <= 24 FROM people") == [
        (600, True)
    ]
    assert ask(fake, "SELECT min(n), max(n), min(sum) > 0 FROM bills") == [(1, 3, True)]
    with pytest.raises(sqlalchemy.exc.IntegrityError):
        ask(fake, "INSERT INTO staff SELECT 9999, NULL, badge, hired FROM staff LIMIT 1")


@pytest.mark.parametrize("kind", KINDS)
def test_the_source_and_existing_tables_are_safe(new_shop, new_database, hasty, tmp_path, kind):
    real, other = new_shop(kind), new_database(kind)
    before = ask(real, "SELECT * FROM people")
    ll.fit(real, hasty).save(tmp_path / "model")
    alias = f"sqlite:///{real}" if kind == "sqlite" else real.replace("127.0.0.1", "localhost")
    result = run("sample", tmp_path / "model", "-o", alias, "--replace")
    assert (result.exit_code, "is the source" in result.stderr) == (2, True)
    assert ask(real, "SELECT * FROM people") == before

    for statement in (
        *SHOP[:2],
        "INSERT INTO staff VALUES (1, NULL, 'mine', '2020-01-01')",
        "INSERT INTO people VALUES (1, 'me@x.org', TRUE, 1)",
        "CREATE TABLE mine (x TEXT)",
        "INSERT INTO mine VALUES ('kept')",
    ):
        ask(other, statement)
    assert "already has 'staff', 'people'" in run("sample", tmp_path / "model", "-o", other).stderr
    for _ in range(2):
        assert run("sample", tmp_path / "model", "-o", other, "--replace").exit_code == 0
    assert ask(other, "SELECT count(*), (SELECT x FROM mine) FROM people") == [(300, "kept")]


@pytest.fixture
def new_ages(new_database, tmp_path, monkeypatch):
    """Makes a database whose one table is `ages`, and saves a model of that table as `model`."""
    monkeypatch.chdir(tmp_path)

    def make(kind="postgresql", **options):
        url = new_database(kind)
        ask(url, "CREATE TABLE ages (age INTEGER)")
        ask(url, f"INSERT INTO ages VALUES {', '.join(f'({i % 9})' for i in range(90))}")
        ll.fit(url, tables="ages", **options or {"method": "copula"}).save("model")
        return url

    return make


def is_refused(url):
    """Whether `model` takes a database for its source. Any other must get 7 rows."""
    result = run("sample", "model", "-o", url, "-n", 7, "--replace")
    assert result.exit_code == 0 or "is the source" in result.stderr, result.stderr
    return result.exit_code == 2


def on_path(url, schemas):
    return f"{url}?options=-csearch_path%3D{schemas}"


AGES = {"columns": {"age": {"kind": "number", "bounds": [0, 9]}}}


@pytest.mark.parametrize("options", [{}, {"epsilon": 5, "schema": AGES}], ids=["plain", "private"])
def test_the_server_says_which_database_is_the_source(new_ages, new_database, options):
    real, other = new_ages(**options), new_database("postgresql")
    name, other_name = (url.rpartition("/")[2] for url in (real, other))
    for alias in (
        real,
        f"{real}?options=-c%20statement_timeout%3D0",
        f"{other}?dbname={name}",
        f"{real.replace('127.0.0.1', 'alias.invalid')}?hostaddr=127.0.0.1",
        on_path(real, "absent,public"),
    ):
        assert is_refused(alias), alias
        result = run("synth", alias, "--table", "ages", "-o", real, "--replace")
        assert "is the source" in result.stderr
    assert not is_refused(f"{real}?dbname={other_name}")
    assert [ask(url, "SELECT count(*) FROM ages") for url in (real, other)] == [[(90,)], [(7,)]]


def test_only_the_first_schema_on_the_search_path_is_written_to(new_ages):
    real = new_ages()
    ask(real, "CREATE SCHEMA test")
    for _ in range(2):
        assert not is_refused(on_path(real, "test,public"))
    assert ask(real, "SELECT count(*), (SELECT count(*) FROM test.ages) FROM ages") == [(90, 7)]

    ask(real, "DROP TABLE test.ages")  # so the table is read from the second schema
    ll.fit(on_path(real, "test,public"), "copula", tables="ages").save("model")
    assert is_refused(real)


def test_a_source_is_known_after_it_is_renamed_or_restored(new_ages):
    real = new_ages()
    name = real.rpartition("/")[2]
    ask(SERVER, f"ALTER DATABASE {name} RENAME TO {name}_old")
    ask(SERVER, f"CREATE DATABASE {name} TEMPLATE {name}_old")
    assert (is_refused(real), is_refused(f"{real}_old")) == (True, True)
    ask(SERVER, f"DROP DATABASE {name}_old")


def test_a_reader_needs_no_other_privilege(new_ages):
    real, role = new_ages(), f"r{uuid.uuid4().hex}"
    ask(real, f"CREATE ROLE {role} LOGIN PASSWORD 'secret'; GRANT SELECT ON ages TO {role}")
    ll.fit(f"postgresql://{role}:secret@{real.partition('@')[2]}", "copula", tables="ages").save(
        "model"
    )
    assert is_refused(real)
    ask(real, f"DROP OWNED BY {role}; DROP ROLE {role}")


@pytest.mark.parametrize("kind", KINDS)
def test_an_older_models_fingerprint_still_protects(new_ages, new_database, kind):
    """Such a model has a digest of its source's path or URL in `origin`, and no `sources`."""
    real = new_ages(kind)
    if kind == "sqlite":
        text, alias = str(Path(real).resolve()), f"sqlite:///{real}"
    else:
        url = sqlalchemy.make_url(real)
        text = str(["", str(url.port), url.database, None])
        alias = f"{real}?options=-c%20statement_timeout%3D0"
    tables, _ = model_file.read(Path("model"))
    origin = {"origin": hashlib.sha256(text.encode()).hexdigest()}
    tables["ages"] = tables["ages"].changed(layout=tables["ages"].layout.model_copy(update=origin))
    model_file.write(Path("model"), tables, [])
    assert list(map(is_refused, (real, alias, new_database(kind)))) == [True, True, False]


@pytest.mark.parametrize("kind", KINDS)
def test_a_write_that_fails_changes_nothing(new_database, kind):
    url = new_database(kind)
    ask(url, "CREATE TABLE good (x TEXT)")
    ask(url, "INSERT INTO good VALUES ('old')")
    good, bad = io.read_several(
        {"good": pl.DataFrame({"x": ["new"]}), "bad": pl.DataFrame({"x": [1, 1]})}
    ).values()
    bad = io.Table(
        "bad", bad.frame, bad.layout.model_copy(update={"keys": io.Keys(primary_key="x")})
    )
    output = io.Output.of(url, {"good": good.layout, "bad": bad.layout}, replace=True)
    with pytest.raises(ll.LookalikeError, match="Cannot write"):
        output.write({"good": [good], "bad": [bad]})
    assert (list(structure(url)), ask(url, "SELECT x FROM good")) == (["good"], [("old",)])


@pytest.mark.parametrize("kind", KINDS)
def test_odd_names_stay_names(new_database, hasty, rng, kind):
    tables = {
        ODD: pl.DataFrame({"select": range(60), ODD: [ODD, "it's"] * 30, "50%": 1.5}),
        "Order": pl.DataFrame(
            {"c0": rng.integers(60, size=200), "größe": rng.integers(9, size=200)}
        ),
    }
    keys = {
        ODD: {"primary_key": "select"},
        "Order": {"foreign_keys": [{"columns": "c0", "table": ODD}]},
    }
    ll.fit(tables, hasty, schema={"tables": keys}).write(url := new_database(kind))
    read = io.read_several(url)
    assert {name: table.frame.columns for name, table in read.items()} == {
        n: t.columns for n, t in tables.items()
    }
    assert set(read[ODD].frame[ODD]) == {ODD, "it's"}
    assert read["Order"].layout.keys.foreign_keys == [
        io.ForeignKey(columns="c0", table=ODD, to="select")
    ]


def test_a_servers_own_types(new_database, hasty):
    real, fake = new_database("postgresql"), new_database("postgresql")
    ask(real, "CREATE TYPE mood AS ENUM ('glad', 'sad')")
    ask(
        real,
        """CREATE TABLE things AS SELECT gen_random_uuid() AS id, CAST('glad' AS mood) AS mood,
           now() - i * interval '7 hours' AS seen, i * interval '1 minute' AS took,
           CAST(i AS numeric) / 4 AS part, CAST('{}' AS jsonb) AS more
           FROM generate_series(1, 80) i""",
    )
    ask(real, "ALTER TABLE things ADD PRIMARY KEY (id)")
    ll.fit(real, hasty).write(fake)
    types = """SELECT data_type FROM information_schema.columns WHERE table_name = 'things'
               ORDER BY ordinal_position"""
    expected = [
        "uuid",
        "text",
        "timestamp with time zone",
        "interval",
        "numeric",
        "jsonb",
    ]
    assert [name for (name,) in ask(fake, types)] == expected
    assert not set(ask(real, "SELECT id FROM things")) & set(ask(fake, "SELECT id FROM things"))


def test_no_password_is_shown_or_saved(new_shop, tmp_path):
    address = new_shop("postgresql").partition("@")[2]
    wrong = run("fit", f"postgresql://nobody:hunter2@{address}", "-o", tmp_path / "model")
    assert (wrong.exit_code, "nobody:***@" in wrong.stderr, "hunter2" in wrong.output) == (
        2,
        True,
        False,
    )
    right = run(
        "fit",
        f"{SERVER.partition('@')[0]}@{address}",
        "-o",
        tmp_path / "model",
        "--set",
        "epochs=0.1",
    )
    password = sqlalchemy.make_url(SERVER).password
    assert right.exit_code == 0
    assert password not in right.output
    assert password.encode() not in (tmp_path / "model").read_bytes()


@pytest.fixture
def closed_port():
    """A port that the test holds, and on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://u:hunter2@127.0.0.1:PORT/x",
        "postgresql://u@127.0.0.1:PORT/x?password=hunter2",
        "postgresql://u:a@hunter2@127.0.0.1:PORT/x",
        "postgresql://u:hunter2/@127.0.0.1:PORT/x",
        "nonsense://u:hunter2@127.0.0.1:PORT/x",
        "mysql://u:hunter2@127.0.0.1:PORT/x",
    ],
)
def test_no_password_is_shown_in_any_mistake(url, closed_port, tmp_path):
    url = url.replace("PORT", str(closed_port))
    ll.example_table(50).write_csv(table := tmp_path / "t.csv")
    for arguments in (
        ["synth", url, "-o", tmp_path / "out"],
        ["mask", url, "-o", "-"],
        ["synth", table, "-o", url],
        ["mask", table, "-o", url],
    ):
        result = run(*arguments)
        assert (result.exit_code, "hunter2" in result.output) == (2, False)


def test_sqlites_loose_values_keep_their_text_format(tmp_path, hasty, rng):
    with closing(sqlite3.connect(tmp_path / "in.db")) as link, link:
        link.execute("CREATE TABLE t (day DATE, n INTEGER, anything)")
        days = [f"{day}/01/2024" for day in rng.integers(13, 29, 90)]
        link.executemany(
            "INSERT INTO t VALUES (?, ?, ?)",
            zip(days, [*range(80), *[""] * 10], ["a", 1, 2.5] * 30, strict=True),
        )
    ll.fit(tmp_path / "in.db", hasty).write(tmp_path / "out.db")
    day, n, anything = zip(*ask(str(tmp_path / "out.db"), "SELECT * FROM t"), strict=True)
    assert set(day) <= set(days)
    assert set(map(type, n)) == {int, str}
    assert set(anything) == {"a", "1", "2.5"}


def test_the_command_from_folder_to_database_to_report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "shop").mkdir()
    for name, frame in ll.example_tables(300).items():
        frame.write_csv(f"shop/{name}.csv")
    result = run("synth", "shop", "-o", "fake.db", "--scale", 2, "--report", "r.json", "--seed", 0)
    assert "keys and other joins pass" in result.stderr
    assert ask("fake.db", "PRAGMA foreign_key_check") == []
    assert ask("fake.db", "SELECT count(*) FROM customers") == [(600,)]
    assert '"key_validity"' in run("evaluate", "shop", "fake.db", "-o", "-").stdout
    assert run("synth", "fake.db", "--table", "customers", "-o", "one.csv", "-n", 9).exit_code == 0
    assert np.shape(pl.read_csv("one.csv")) == (9, 4)
    mistakes = {
        "synth shop -o out -n 5": "Use --scale",
        "synth shop -o out.csv": "cannot share a file",
        "synth shop -o shop": "is an input",
        "synth fake.db -o fake.db --replace": "is the source",
        "synth missing.db -o out": "does not exist",
        "fit shop -o shop/orders.csv --set epochs=0.1": "is an input",
    }
    for line, message in mistakes.items():
        assert message in run(*line.split()).stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "fake.db",
        "one.csv",
        "r.json",
        "shop",
    ]
