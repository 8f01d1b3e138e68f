"""What is read of each engine's tables and types. The engine compares what is written back."""

import json
import sqlite3
import uuid
from contextlib import closing
from datetime import UTC, date, datetime, time, timedelta

import polars as pl
import pytest
import sqlalchemy
from typer.testing import CliRunner

import lookalike as ll
from lookalike import io
from lookalike.cli.app import app
from lookalike.errors import Notice
from lookalike.io.database import Database, identity, reader

SERVERS = {"postgresql": "LOOKALIKE_TEST_POSTGRES", "mysql": "LOOKALIKE_TEST_MARIADB"}
ENGINES = ["sqlite", "duckdb", *SERVERS]
EARLY, LATE = date(2, 1, 1), date(9998, 12, 31)


def run(url, script, *, writes=True):
    """Run statements as they are written, and return the rows of the last."""
    with Database.named(url).transaction(writes=writes) as link:
        for statement in script.split(";\n"):
            result = link.exec_driver_sql(statement, execution_options={"no_parameters": True})
        return result.all() if result.returns_rows else None


def write(url, tables):
    output = io.Output.of(url, {name: own.layout for name, own in tables.items()})
    output.write({name: [own] for name, own in tables.items()})


def parents(table):
    return [(*key.columns, key.table, *key.to) for key in table.layout.keys.foreign_keys]


# A type, a value in SQL, and what is read
VALUES = {
    "postgresql": [
        ("mood", "'glad'", "glad"),
        ("cents", "1.25", 1.25),
        ("inet", "'10.0.0.1'", "10.0.0.1"),
        ("cidr", "'10.0.0.0/8'", "10.0.0.0/8"),
        ("macaddr", "'08:00:2b:01:02:03'", "08:00:2b:01:02:03"),
        ("money", "1234.5", 1234.5),
        ("bit(4)", "B'0101'", "0101"),
        ("boolean", "false", False),
        ("real", "0.1", 0.1),
        ("text", "''", ""),
        ("text", """E'a,"b"\\n\\\\.'""", 'a,"b"\n\\.'),
        ("point", "'(1.5,2)'", {"x": 1.5, "y": 2}),
        ("int4range", "'[1,5)'", {"lower": 1, "upper": 5, "bounds": "[)"}),
        ("daterange", "'[2024-01-02,)'", {"lower": "2024-01-02", "upper": None, "bounds": "[)"}),
        ("numrange", "'empty'", {"bounds": "empty"}),
        ("int4multirange", "'{[1,5)}'", [{"lower": 1, "upper": 5, "bounds": "[)"}]),
        ("moment", "'2024-01-02 03:00+01'", datetime(2024, 1, 2, 2, tzinfo=UTC)),
        ("jsonb", """'{"a": [1]}'""", {"a": [1]}),
        ("text[]", """ARRAY['a "b"', NULL, 'NULL']""", ['a "b"', None, "NULL"]),
        ("mood[]", "'{sad}'", ["sad"]),
        ("int[][]", "'{{1,2},{3,4}}'", [[1, 2], [3, 4]]),
        ("time", "'10:00:00.5'", time(10, 0, 0, 500_000)),
        ("timetz", "'10:00+05:30'", "10:00:00+05:30"),
        ("timestamptz", "'2024-01-02 03:00+01'", datetime(2024, 1, 2, 2, tzinfo=UTC)),
        ("interval", "'-25:00:01.5'", -timedelta(hours=25, seconds=1.5)),
        ("timestamptz", "'infinity'", datetime(9998, 12, 31, tzinfo=UTC)),
        ("date", "'-infinity'", EARLY),
        ("numeric(4, 2) NOT NULL", "'NaN'", None),
    ],
    "mysql": [
        ("MEDIUMTEXT", "'größe 🙂'", "größe 🙂"),
        ("ENUM('a', 'b')", "'b'", "b"),
        ("SET('a', 'b c')", "'a,b c'", ["a", "b c"]),
        ("SET('a')", "''", []),
        ("YEAR", "2006", 2006),
        ("INT UNSIGNED", "4294967295", 2**32 - 1),
        ("BIGINT UNSIGNED", "18446744073709551615", "18446744073709551615"),
        ("DECIMAL(8, 2)", "1.25", 1.25),
        ("BIT(4)", "b'0101'", 5),
        ("JSON", """'{"a": [1]}'""", {"a": [1]}),
        ("TIME", "'100:30:00'", "100:30:00"),
        ("DATETIME(3)", "'2024-01-02 03:00:00.5'", datetime(2024, 1, 2, 3, 0, 0, 500_000)),
        ("DATE NOT NULL", "'0000-00-00'", EARLY),
        ("INET6", "'::1'", "::1"),
        ("UUID", f"'{uuid.UUID(int=7)}'", str(uuid.UUID(int=7))),
    ],
    "duckdb": [
        ("ENUM('a', 'it''s')", "'it''s'", "it's"),
        ("INTEGER[]", "[1, NULL]", [1, None]),
        ("STRUCT(a INTEGER, b TEXT[])", "{a: 1, b: ['c']}", {"a": 1, "b": ["c"]}),
        ("MAP(TEXT, INTEGER)", "MAP {'a': 1}", {"a": 1}),
        ("HUGEINT", "5", 5),
        ("FLOAT", "0.1", 0.1),
        ("DECIMAL(8, 2)", "1.25", 1.25),
        ("BOOLEAN", "true", True),
        ("INTERVAL", "'90 seconds'", timedelta(seconds=90)),
        ("TIMETZ", "'10:00:00+05:30'", "10:00:00+05:30"),
        ("TIMESTAMP_NS", "'2024-01-02 03:00:00'", datetime(2024, 1, 2, 3)),
        ("DATE", "'infinity'", LATE),
        ("DOUBLE NOT NULL", "'NaN'", None),
    ],
    "sqlite": [("BLOB SUB_TYPE TEXT", "'words'", "words"), ("JSON", """'{"a":1}'""", {"a": 1})],
}
TYPES = """CREATE TYPE mood AS ENUM ('glad', 'sad');
    CREATE DOMAIN amount AS numeric(6, 2);
    CREATE DOMAIN moment AS timestamptz(3);
    CREATE DOMAIN cents AS amount;
"""


@pytest.mark.parametrize("engine", ENGINES)
def test_each_type_is_read_and_taken_back(database, engine):
    types, literals, expected = zip(*VALUES[engine], strict=True)
    columns = ", ".join(f"c{position} {type_}" for position, type_ in enumerate(types))
    script = TYPES * (engine == "postgresql") + f"CREATE TABLE t ({columns})"
    url = database(engine, f"{script};\nINSERT INTO t VALUES ({', '.join(literals)})")
    table = io.read_several(url)["t"]
    layout, cells = table.layout, table.frame.row(0, named=True)
    read = [json.loads(cell) if n in layout.json_columns else cell for n, cell in cells.items()]
    assert read == list(expected)
    assert io.Layout.model_validate_json(layout.model_dump_json()).sql_types == layout.sql_types
    (private,) = reader.TablePiece(Database.named(url), "t").batches(cellwise=True)
    assert (set(private.frame.dtypes), private.layout.categories) == ({pl.String}, {})

    write(twin := database(engine, script), {"t": table})
    as_text = "char" if engine == "mysql" else "text"
    query = f"SELECT {', '.join(f'CAST({name} AS {as_text})' for name in cells)} FROM t"
    assert run(twin, query) == run(url, query)


@pytest.mark.parametrize("engine", ENGINES)
def test_keys_bytes_odd_names_and_conditions(database, engine, monkeypatch):
    monkeypatch.setattr("lookalike.io.database.rows.BATCH_ROWS", 2)
    blob = {"postgresql": "bytea", "mysql": "VARBINARY(2)"}.get(engine, "BLOB")
    ab = "x'6162'" if engine == "sqlite" else "'ab'"
    script = f"""CREATE TABLE a (id {blob} PRIMARY KEY, photo {blob}, salt {blob} NOT NULL);
        CREATE TABLE "b %s :c" (id INT PRIMARY KEY, "5% :d" DATE, n INT UNIQUE, a {blob},
            FOREIGN KEY (a) REFERENCES a (id));
        CREATE TABLE none (x INT);
        CREATE VIEW v AS SELECT * FROM a;
        INSERT INTO a VALUES ({ab}, {ab}, {ab});
        INSERT INTO "b %s :c" (id, a) VALUES (4, {ab}), (2, NULL), (3, NULL), (1, NULL)"""
    script = script.replace('"', "`") if engine == "mysql" else script
    url, twin = database(engine, script), database(engine, script.partition(";\n        INS")[0])
    with pytest.warns(Notice, match="the bytes of 'photo'"):
        a, b, none = io.read_several(url).values()
    assert (a.frame.rows(), none.frame.shape) == ([("6162", None, None)], (0, 1))
    assert b.frame["id", "a"].rows() == [(1, None), (2, None), (3, None), (4, "6162")]
    assert (parents(b), b.layout.keys.distinct) == ([("a", "a", "id")], [("id",), ("n",)])
    write(twin, {"a": a})
    ((key, photo, salt),) = run(twin, "SELECT * FROM a")
    assert (key, photo, salt in (b"", b"ab")) == (b"ab", None, False)

    with (source := Database.named(url)).transaction(writes=False) as link:
        table = reader.described(link, [b.name])[b.name]
        assert link.scalar(sqlalchemy.func.count().select().select_from(table.clause)) == 4
        some = reader.read_table(source, link, table, [], table.clause.c.id.in_([1, 3]))
    assert some.frame["id"].to_list() == [1, 3]
    with pytest.raises(ll.LookalikeError, match=r"(?i)read.?only"):
        run(url, "DELETE FROM none", writes=False)


def test_new_values_are_valid_for_their_types(database):
    script = """CREATE DOMAIN code AS varchar(5);
        CREATE TABLE t (code code, bits bit(12), net cidr, place point, spans int4multirange)"""
    url = database(
        "postgresql",
        f"""{script};
        INSERT INTO t SELECT 'c' || i % 3, CAST(i * 37 AS bit(12)),
            CAST('10.' || i || '.16.0/20' AS cidr), point(i, random()),
            int4multirange(int4range(i, i + 3)) FROM generate_series(1, 100) i""",
    )
    model = ll.fit(url, "copula", tables="t", seed=0)
    model.write(twin := database("postgresql", script), seed=0)
    assert model.layouts["t"].sql_types["code"].size == 5
    assert run(twin, "SELECT count(net), count(bits) FROM t") == [(100, 100)]


def test_no_cell_of_mariadb_fails_a_private_read(database):
    url = database(
        "mysql",
        """CREATE TABLE t (s TEXT CHARACTER SET utf8mb3, d DATE, n DECIMAL(4, 2));
        INSERT INTO t VALUES ('ö', '2024-01-02', 1.5), (x'EDA080', '2024-00-00', NULL)""",
    )
    (table,) = reader.TablePiece(Database.named(url), "t").batches(cellwise=True)
    assert (table.frame.height, table.frame.row(0)) == (2, ("ö", "2024-01-02", "1.5"))


def test_schemas_partitions_and_inheriting_tables(database):
    url = database(
        "postgresql",
        """CREATE SCHEMA billing;
        CREATE TABLE users (id int PRIMARY KEY);
        CREATE TABLE events (id int PRIMARY KEY, who int) PARTITION BY RANGE (id);
        CREATE TABLE early PARTITION OF events FOR VALUES FROM (0) TO (5) PARTITION BY RANGE (id);
        CREATE TABLE billing.earliest PARTITION OF early DEFAULT;
        CREATE TABLE late PARTITION OF events DEFAULT;
        ALTER TABLE late ADD FOREIGN KEY (who) REFERENCES users;
        CREATE TABLE billing.users (id int PRIMARY KEY, event int REFERENCES events);
        CREATE TABLE logs (payer int REFERENCES billing.users);
        CREATE TABLE old_logs () INHERITS (logs);
        CREATE TABLE errors (code int) INHERITS (logs);
        INSERT INTO errors VALUES (NULL, 1), (NULL, 2);
        CREATE TABLE owned (x int);
        ALTER EXTENSION plpgsql ADD TABLE owned;
        INSERT INTO events VALUES (1), (9);
        INSERT INTO old_logs VALUES (NULL)""",
    )
    tables = io.read_several(url)
    assert {name: (own.frame.height, parents(own)) for name, own in tables.items()} == {
        "billing.users": (0, [("event", "events", "id")]),
        "errors": (2, []),
        "events": (2, [("who", "users", "id")]),
        "logs": (1, [("payer", "billing.users", "id")]),
        "users": (0, []),
    }
    with Database.named(f"{url}?options=-csearch_path%3Dbilling").transaction(writes=False) as link:
        billing = set(identity.of_destination(link))
    assert [name for name, own in tables.items() if billing & {*own.origin}] == ["billing.users"]


def test_mariadb_says_which_database_is_the_source(database):
    url, other = (
        database("mysql", "CREATE TABLE t (x INT) WITH SYSTEM VERSIONING") for _ in range(2)
    )
    origin = set(io.read_several(url)["t"].origin)
    alias = url.replace("mariadb:", "mysql:").replace("127.0.0.1", "2130706433")  # as one number
    for output, is_source in ((alias, True), (other, False)):
        with Database.named(output).transaction(writes=False) as link:
            assert bool(origin & set(identity.of_destination(link))) == is_source


def test_duckdb_has_schemas_and_reaches_nothing_else(database):
    url = database(
        "duckdb",
        """CREATE SCHEMA s;
        CREATE TABLE s.a (id INT PRIMARY KEY);
        CREATE TABLE s.b (a INT REFERENCES s.a (id), "x y" INT, z TEXT);
        CREATE UNIQUE INDEX plain ON s.b (a, "x y");
        CREATE UNIQUE INDEX computed ON s.b (lower(z))""",
    )
    b = io.read_several(url)["s.b"]
    assert (parents(b), b.layout.keys.unique) == ([("a", "s.a", "id")], [("a", "x y")])
    settings = (
        "autoinstall_known_extensions",
        "autoload_known_extensions",
        "enable_external_access",
    )
    query = "SELECT " + ", ".join(f"current_setting('{name}')" for name in settings)
    assert run(url, query, writes=False) == [(False, False, False)]


def test_virtual_tables_are_left_out(tmp_path):
    with closing(sqlite3.connect(tmp_path / "in.db")) as link:
        link.executescript(
            """CREATE TABLE notes (body); CREATE TABLE search_log (body);
            CREATE VIRTUAL TABLE search USING fts5(body);
            CREATE VIRTUAL TABLE boxes USING rtree(id, low, high)"""
        )
    with pytest.warns(Notice, match="virtual.*'boxes'"):
        assert list(io.read_several(tmp_path / "in.db")) == ["notes", "search_log"]


def test_excluded_tables(database):
    url = database(
        "sqlite",
        """CREATE TABLE files (id INT PRIMARY KEY);
        CREATE TABLE users (id INT PRIMARY KEY, avatar INT REFERENCES files);
        CREATE TABLE audit_a (who INT NOT NULL REFERENCES users);
        CREATE TABLE "audit_[b]" (x INT);
        INSERT INTO users VALUES (1, 7)""",
    )
    with pytest.warns(Notice, match="'avatar' of 'users' refers to the excluded 'files'"):
        (users,) = io.read_several(url, exclude=["audit_*", "files"]).values()
    write(twin := database("sqlite", "SELECT 1"), {"users": users})
    assert run(twin, "SELECT * FROM users") == [(1, None)]
    assert list(io.read_several(url, exclude=["audit_[b]"])) == ["audit_a", "files", "users"]
    mistakes = {
        "users": "Keep 'users', or exclude 'audit_a' too",
        "audti_*": "no table 'audti_*' to exclude",
        "*": "excludes every table",
    }
    for pattern, message in mistakes.items():
        result = CliRunner().invoke(app, ["inspect", url, "--exclude", pattern])
        assert message in " ".join(result.stderr.split())
