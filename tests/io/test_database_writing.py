"""Filling a user's own schema, and giving a new database the definitions of the source."""

import uuid
import warnings
from dataclasses import replace

import polars as pl
import pytest
import sqlalchemy
from typer.testing import CliRunner

import lookalike as ll
from lookalike import io
from lookalike.cli.app import app
from lookalike.errors import Notice
from lookalike.io.sql_types import SqlType

from . import test_database_reading as reading

ENGINES, SERVERS, run = reading.ENGINES, reading.SERVERS, reading.run
KEY = {
    "sqlite": "INTEGER PRIMARY KEY AUTOINCREMENT",
    "postgresql": "INT GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
    "mysql": "INT AUTO_INCREMENT PRIMARY KEY",
    "duckdb": "INT PRIMARY KEY DEFAULT nextval('ids')",
}
ROWS = """INSERT INTO plans VALUES (1, 'free'), (2, 'pro');
INSERT INTO orders (plan, net) VALUES (1, 5), (2, 7), (2, 9)"""
BY_PLAN = "SELECT code, gross FROM orders JOIN plans p ON p.id = plan ORDER BY 2"
EXPECTED = [("free", 10), ("pro", 14), ("pro", 18)]
NOTHING = "SELECT 1"


def shop(engine, *more):
    kept = "VIRTUAL" if engine == "duckdb" else "STORED"
    return ";\n".join([
        *["CREATE SEQUENCE ids"] * (engine == "duckdb"),
        "CREATE TABLE plans (id INT PRIMARY KEY, code VARCHAR(9) NOT NULL UNIQUE)",
        f"""CREATE TABLE orders (id {KEY[engine]}, plan INT NOT NULL, -- Ann's idea
            net INT NOT NULL DEFAULT 3 CHECK (net > 0),
            gross INT GENERATED ALWAYS AS (2 * net) {kept},
            FOREIGN KEY (plan) REFERENCES plans (id))""",
        "CREATE INDEX by_net ON orders (net)",
        "CREATE VIEW revenue AS SELECT sum(gross) AS total FROM orders",
        *more,
    ])  # fmt: skip


def read(url, *names):
    """Read tables in the given order, which is parents first."""
    tables = io.read_several(url, names)
    return {name: tables[name] for name in names}


def output(tables, out, **options):
    layouts = {name: table.layout for name, table in tables.items()}
    sources = [source for table in tables.values() for source in table.sources]
    return io.Output.of(out, layouts, sources, **options)


def copy(tables, out, **options):
    """Write the real rows themselves, and return the notices."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", Notice)
        output(tables, out, **options).write({name: [own] for name, own in tables.items()})
    return " ".join(str(own.message) for own in caught)


def check_runs_the_application(url):
    assert run(url, BY_PLAN) == EXPECTED
    run(url, "INSERT INTO orders (plan) VALUES (1)")
    assert run(url, "SELECT total FROM revenue") == [(48,)]
    for values in ("(1, 0)", "(3, 1)")[: 1 if url.endswith("sqlite") else 2]:
        with pytest.raises(ll.LookalikeError, match=r"(?i)constraint"):
            run(url, f"INSERT INTO orders (plan, net) VALUES {values}")


@pytest.mark.parametrize("engine", ENGINES)
def test_a_migrated_schema_is_filled_and_then_only_replaced(database, engine):
    real, made = database(engine, shop(engine, ROWS)), database(engine, shop(engine))
    tables = read(real, "plans", "orders")
    copy(tables, made)
    check_runs_the_application(made)
    with pytest.raises(ll.LookalikeError, match="already has 'plans', 'orders'"):
        output(tables, made)
    with pytest.raises(ll.LookalikeError, match="is the source"):
        output(tables, real, replace=True)
    with pytest.raises(ll.LookalikeError, match=r"orders. refer to 'plans'"):
        output({"plans": tables["plans"]}, made, replace=True)
    copy(tables, made, replace=True)
    check_runs_the_application(made)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_new_database_gets_the_definitions(database, engine):
    real, made = database(engine, shop(engine, ROWS)), database(engine, NOTHING)
    assert "Not copied" not in copy(read(real, "plans", "orders"), made, source=real)
    check_runs_the_application(made)
    run(made, "DROP INDEX by_net" + " ON orders" * (engine == "mysql"))
    if engine == "sqlite":
        assert "Ann" not in str(run(made, "SELECT sql FROM sqlite_master"))


@pytest.mark.parametrize("engine", ENGINES)
def test_another_engine_gets_keys_counters_and_plain_indexes(database, engine):
    other = "duckdb" if engine == "sqlite" else "sqlite"
    real, made = database(other, shop(other, ROWS)), database(engine, NOTHING)
    assert "since the engines differ" in copy(read(real, "plans", "orders"), made, source=real)
    assert run(made, BY_PLAN) == EXPECTED
    run(made, "INSERT INTO orders (plan, net) VALUES (1, 1)")
    assert run(made, "SELECT id > 3 FROM orders WHERE net = 1") == [(True,)]
    with io.database.Database.named(made).transaction(writes=False) as link:
        (indexes,) = sqlalchemy.inspect(link).get_multi_indexes(filter_names=["orders"]).values()
    assert ["net"] in [index["column_names"] for index in indexes]


@pytest.mark.parametrize("engine", ENGINES)
def test_a_failure_leaves_the_output_as_it_was(database, engine):
    real = database(engine, shop(engine, ROWS))
    tables = read(real, "plans", "orders")
    orders = tables["orders"]
    orphans = replace(orders, frame=orders.frame.with_columns(pl.col("id", "plan") + 5))
    full, new = database(engine, shop(engine, ROWS)), database(engine, NOTHING)
    first = {"plans": [tables["plans"]], "orders": [replace(orders, frame=orders.frame[:1])]}
    with pytest.raises(ll.LookalikeError, match=r"(?i)foreign key|must refer"):
        output(tables, full, replace=True).write_chunks([first, {"orders": [orphans]}])
    assert run(full, BY_PLAN) == EXPECTED

    def interrupted():
        yield first
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        output(tables, new, source=real).write_chunks(interrupted())
    run(new, shop(engine))  # which fails if anything is left


@pytest.mark.parametrize("engine", ENGINES)
def test_seeded_rows_stay_and_are_joined_by_their_codes(database, engine):
    tables = read(database(engine, shop(engine, ROWS)), "plans", "orders")
    made = database(engine, shop(engine, "INSERT INTO plans VALUES (1, 'pro')"))
    known = {"plans": tables["plans"].frame}
    with pytest.raises(ll.LookalikeError, match="refer to new rows"):
        output(tables, made)
    run(made, "UPDATE plans SET id = 2")
    with pytest.raises(ll.LookalikeError, match="lacks '1'"):
        output(tables, made, known=known)
    run(made, "INSERT INTO plans VALUES (7, 'free')")
    assert "'plans' already had rows" in copy(tables, made, known=known)
    assert run(made, BY_PLAN) == EXPECTED


@pytest.mark.filterwarnings("ignore::lookalike.errors.Notice")
def test_synth_copies_definitions_and_a_model_file_holds_none(database, tmp_path):
    real = database("sqlite", shop("sqlite", ROWS))
    ll.fit(real).save(tmp_path / "model")
    for line, views in ((["synth", real], [("revenue",)]), (["sample", tmp_path / "model"], [])):
        made = tmp_path / f"{line[0]}.db"
        assert CliRunner().invoke(app, [*map(str, line), "-o", str(made)]).exit_code == 0
        assert run(str(made), "SELECT name FROM sqlite_master WHERE type = 'view'") == views


def test_migration_records_stay_and_empty_tables_do_not_make_room(database):
    script = "CREATE TABLE schema_migrations (v TEXT);\nCREATE TABLE flags (x INT);\n" + (
        "CREATE TABLE t (x INT);\nINSERT INTO t VALUES ({0});\n"
        "INSERT INTO schema_migrations VALUES ('{0}')"
    )
    real, made = (database("sqlite", script.format(version)) for version in (1, 2))
    tables = read(real, "schema_migrations", "flags", "t")
    with pytest.raises(ll.LookalikeError, match="already has"):
        output(tables, made, known={"flags": tables["flags"].frame})
    copy(tables, made, replace=True)
    assert run(made, "SELECT v, x FROM schema_migrations, t") == [("2", 1)]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ("a INT", "no column 'b'"),
        ("a INT, b DATE, c INT NOT NULL", "needs values for 'c'"),
        ("a INT, b INT", "'b' is of type Integer, and the source's of type Date"),
        ("a INT NOT NULL REFERENCES p (id), b DATE", "which is empty"),
    ],
)
def test_a_mismatch_is_named_before_any_work(database, columns, message):
    day = SqlType(name="Date")
    table = io.Table.of(pl.DataFrame({"a": [1], "b": [None]}), "sql", sql_types={"b": day})
    made = database("duckdb", f"CREATE TABLE p (id INT PRIMARY KEY);\nCREATE TABLE t ({columns})")
    with pytest.raises(ll.LookalikeError, match=message):
        output({"t": table}, made)


@pytest.mark.parametrize("engine", SERVERS)
def test_a_missing_privilege_is_named_before_any_work(database, engine):
    real, made = database(engine, shop(engine, ROWS)), database(engine, shop(engine))
    user = f"write{uuid.uuid4().hex[:16]}"
    secret = "IDENTIFIED BY" if engine == "mysql" else "PASSWORD"
    grants = [f"GRANT SELECT ON {table} TO {user}" for table in ("plans", "orders")]
    run(made, ";\n".join([f"CREATE USER {user} {secret} 'secret'", *grants]))
    url = sqlalchemy.make_url(made).set(username=user, password="secret")
    try:
        with pytest.raises(ll.LookalikeError, match=r"INSERT.*plans"):
            output(read(real, "plans", "orders"), url.render_as_string(hide_password=False))
    finally:
        run(made, f"DROP OWNED BY {user};\n" * (engine != "mysql") + f"DROP USER {user}")


@pytest.mark.parametrize("engine", ["sqlite", *SERVERS])
def test_a_cycle_of_keys_is_filled_and_stays_as_strict(database, engine):
    key = "FOREIGN KEY (boss) REFERENCES staff (id)"
    inline = f", {key}" * (engine == "sqlite")
    schema = ";\n".join([
        f"CREATE TABLE store (id INT PRIMARY KEY, boss INT NOT NULL{inline})",
        """CREATE TABLE staff (id INT PRIMARY KEY, store INT NOT NULL,
           FOREIGN KEY (store) REFERENCES store (id) ON DELETE CASCADE)""",
        *[f"ALTER TABLE store ADD {key}"] * (engine != "sqlite"),
    ])  # fmt: skip
    frames = {"store": {"id": [1], "boss": [5]}, "staff": {"id": [5], "store": [1]}}
    tables = io.read_several({name: pl.DataFrame(own) for name, own in frames.items()})
    made = database(engine, schema)
    for is_again in (False, True):
        copy(tables, made, replace=is_again)
    assert run(made, "SELECT * FROM store, staff") == [(1, 5, 5, 1)]
    if engine == "postgresql":
        assert not run(made, "SELECT 1 FROM pg_constraint WHERE condeferrable")


@pytest.mark.parametrize("engine", ENGINES)
def test_each_type_goes_back_into_its_column(database, engine):
    types, literals, _ = zip(*reading.VALUES[engine], strict=True)
    columns = ", ".join(f"c{position} {type_}" for position, type_ in enumerate(types))
    script = f"CREATE TABLE t ({columns});\nINSERT INTO t VALUES ({', '.join(literals)})"
    real = database(engine, reading.TYPES * (engine == "postgresql") + script)
    made, tables = database(engine, NOTHING), read(real, "t")
    assert "Not copied" not in copy(tables, made, source=real)
    as_text = "char" if engine == "mysql" else "text"
    query = f"SELECT {', '.join(f'CAST(c{n} AS {as_text})' for n in range(len(types)))} FROM t"
    assert run(made, query) == run(real, query)
    for other in ENGINES if engine == "postgresql" else ["sqlite"]:
        copy(tables, generic := database(other, NOTHING))
        assert run(generic, "SELECT count(*) FROM t") == [(1,)]


def test_duckdb_takes_and_replaces_a_tree(database):
    schema = "CREATE TABLE t (id INT PRIMARY KEY, up INT REFERENCES t (id))"
    tables = io.read_several({"t": pl.DataFrame({"id": [1, 2, 3], "up": [None, 1, 2]})})
    made = database("duckdb", schema)
    for is_again in (False, True):
        copy(tables, made, replace=is_again)
    assert run(made, "SELECT * FROM t ORDER BY id") == [(1, None), (2, 1), (3, 2)]


RICH = """CREATE TYPE mood AS ENUM ('glad', 'sad');
CREATE TYPE unused AS ENUM ('Ann');
CREATE DOMAIN cents AS numeric(8, 2) CHECK (VALUE > 0);
CREATE SCHEMA billing;
CREATE FUNCTION one() RETURNS int RETURN 1;
CREATE TABLE users (id smallserial PRIMARY KEY, mail text COLLATE "C", moods mood[] DEFAULT '{}',
    n int DEFAULT one(), m int CONSTRAINT small CHECK (m < 9));
CREATE UNIQUE INDEX mails ON users (lower(mail)) WHERE mail LIKE '%@%';
CREATE TABLE billing.bills (id bigserial, who int REFERENCES users, sum cents, day date,
    PRIMARY KEY (id, day)) PARTITION BY RANGE (day);
CREATE TABLE billing.early PARTITION OF billing.bills FOR VALUES FROM (MINVALUE) TO ('2024-01-01');
CREATE TABLE billing.late PARTITION OF billing.bills DEFAULT;
CREATE INDEX sums ON billing.bills (sum);
CREATE TABLE secrets (x text);
CREATE VIEW told AS SELECT x, mail FROM secrets, users;
CREATE VIEW a AS SELECT 1 AS id;
CREATE VIEW b AS SELECT id::int FROM users;
CREATE OR REPLACE VIEW a AS SELECT id FROM b;
COMMENT ON TABLE users IS 'Ann';
INSERT INTO users (mail, m) VALUES ('a@x.org', 1);
SELECT setval('users_id_seq', 777);
INSERT INTO billing.bills (who, sum, day) VALUES (1, 2, '2020-01-01'), (1, 3, '2025-01-01')"""
CATALOGUE = [
    """SELECT table_schema, table_name, column_name, udt_name, domain_name, collation_name,
        is_nullable, column_default FROM information_schema.columns
        WHERE table_schema IN ('public', 'billing') AND table_name NOT IN ('secrets', 'told')""",
    "SELECT indexdef FROM pg_indexes WHERE schemaname <> 'pg_catalog'",
    "SELECT conname, pg_get_constraintdef(oid) FROM pg_constraint",
    "SELECT relname, pg_get_expr(relpartbound, oid) FROM pg_class WHERE relispartition",
]


def test_postgresqls_definitions_are_copied_without_its_secrets(database):
    real, made = database("postgresql", RICH), database("postgresql", NOTHING)
    tables = read(real, "users", "billing.bills")
    notices = copy(tables, made, source=real)
    for left_out in ("the default of users.n", "the function one", "the view told"):
        assert left_out in notices
    run(real, "ALTER TABLE users ALTER n DROP DEFAULT")
    for query in CATALOGUE:
        assert set(run(made, query)) == set(run(real, query))
    private = (
        "SELECT nextval('users_id_seq'), obj_description('users'::regclass), to_regtype('unused')"
    )
    assert run(made, private) == [(2, None, None)]

    # The source's other schemas are the source too, and its sequences are not moved.
    run(real, "CREATE SCHEMA test;\nCREATE TABLE test.users (LIKE users INCLUDING DEFAULTS)")
    beside = f"{real}?options=-csearch_path%3Dtest,public"
    with pytest.raises(ll.LookalikeError, match="is the source"):
        output(tables, beside, replace=True)
    users = replace(tables["users"], frame=tables["users"].frame.with_columns(id=pl.lit(900), m=9))
    copy({"users": users}, beside)
    assert run(real, "SELECT last_value FROM users_id_seq") == [(777,)]

    # A key that outgrows its type gets a wider one, and a check that is broken is named.
    run(made, "DROP TABLE users, billing.bills CASCADE")
    users = replace(users, frame=users.frame.with_columns(id=pl.lit(70_000)))
    assert "the constraint small" in copy({"users": users}, made, source=real)
    assert run(made, "INSERT INTO users DEFAULT VALUES RETURNING id") == [(70_001,)]


def test_long_names_are_not_cut_in_silence(database):
    made, long = database("postgresql", NOTHING), "é" * 32
    alike = io.read_several({"t": pl.DataFrame({f"{long}a": [1], f"{long}b": [1]})})
    with pytest.raises(ll.LookalikeError, match="cannot tell the names"):
        output(alike, made)
    tables = io.read_several({long: pl.DataFrame({long: ["\\.", "", None]})})
    assert "only the first 63 bytes" in copy(tables, made)
    assert run(made, f"SELECT {long[1:]} FROM {long[1:]}") == [("\\.",), ("",), (None,)]
