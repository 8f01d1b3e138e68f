"""SQL is translated into rules. SQLite and DuckDB say what each expression means."""

import re
import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime
from itertools import product

import duckdb
import numpy as np
import polars as pl
import pytest

from lookalike.columns.makers import Serial
from lookalike.columns.makers.pattern import matching
from lookalike.errors import LookalikeError
from lookalike.rules.language import Rows, evaluate, parse
from lookalike.rules.language.sql import from_sql

CELLS = list(product([None, 0, 1, 7], [None, 2, 7], [None, "", " a", "Ab-1", "a@b.c", "5%"]))
ROWS = Rows(pl.DataFrame(CELLS, schema=["a", "b", "s"], orient="row"))
BOTH = [
    "a in (1, 7) or b not in (2)",
    "not a between 1 and b",
    "(a is null) = (s is not null)",
    "case when a > 0 then b > 2 when b = 2 then s <> '' else a is null end",
    "case a when 1 then b end = 2",
    "coalesce(a, b, 3) * 2 - 1 >= nullif(b, 7) % 3",
    "a is distinct from b",
    "length(trim(s)) > 1 and lower(s) = s",
    "s like 'a%' or s not like '%@_._'",
    "s like '%!%' escape '!'",
    "substr(s, 2, 1) || 'x' = 'bx'",
    "instr(s, '@') > 0",
    "abs(-a) < cast(b as real) / 4",
]
OWN = {
    "sqlite": ["[a] / b = 3", "s glob '[A-Z]?*[^a-z]'", 's = "5%"', "s = 'ab-1' collate nocase"],
    "duckdb": ["a / b = 3.5", "s ilike 'A%'", "s ~ '[[:alpha:]]+-1'", "a = any([1, 7])"],
}


@pytest.mark.parametrize("dialect", OWN)
def test_a_translation_means_what_the_database_means(dialect):
    with closing((sqlite3 if dialect == "sqlite" else duckdb).connect(":memory:")) as db:
        db.execute("create table t (a int, b int, s text)")
        db.execute(f"insert into t values {', '.join(['(?, ?, ?)'] * len(CELLS))}", sum(CELLS, ()))
        for sql in BOTH + OWN[dialect]:
            wanted = np.array(db.execute(f"select {sql} from t").fetchall(), dtype=float).ravel()
            written = str(from_sql(sql, dialect, ROWS))
            found = evaluate(parse(written, ROWS.frame.columns), ROWS).numbers
            np.testing.assert_array_equal(found, wanted, sql)


@pytest.mark.parametrize(
    ("sql", "wanted"),
    [
        ("(s)::text = ANY ((ARRAY['a'::character varying, 'b'])::text[])", [1, 0]),
        ("n <> ALL (ARRAY[1, '-2'::integer])", [0, 1]),
        ("at < '2024-01-01 12:00:00+02'::timestamp with time zone", [1, 0]),
        ("at + '1 day 01:00:00'::interval > '2024-01-02 11:00:00+00'::timestamptz", [0, 1]),
        ("day + '2 days'::interval > '2024-01-03'::date AND day <= CURRENT_DATE", [0, 1]),
        ("num_nonnulls(s, NULLIF(n, 3)) = 1", [0, 1]),
        ("octet_length(s || 'é') = 3", [1, 1]),
        ("s !~* '^A'", [0, 1]),
    ],
)
def test_what_postgresql_writes(sql, wanted):
    times = [datetime(2024, 1, 1, hour, tzinfo=UTC) for hour in (9, 11)]
    days = [date(2024, 1, 1), date(2024, 1, 2)]
    rows = Rows(pl.DataFrame({"s": ["a", "c"], "n": [-2, 3], "at": times, "day": days}))
    assert evaluate(from_sql(sql, "postgres", rows), rows).numbers.tolist() == wanted


@pytest.mark.parametrize("sql", ["is_valid(s)", "s ~ '(?=a)'", "s < 'b'", "a +", "s -> 'k' = 1"])
def test_anything_else_is_refused(sql):
    with pytest.raises(LookalikeError):
        evaluate(from_sql(sql, "postgres", ROWS), ROWS)


@pytest.mark.parametrize("pattern", [r"^[A-Z]{2}\d{3,}$", r"^(\+1|0)[^a-z]+\.(com|org)?$"])
def test_texts_are_made_from_a_pattern(pattern, rng):
    assert all(re.search(pattern, text) for text in matching(pattern, 50, 4, rng))


@pytest.mark.parametrize("serial", [Serial(start=91), Serial(start=3, stride=7, shuffled=10)])
def test_ids_use_up_their_range_before_they_leave_it(serial):
    ids = serial.within(1, 100).make(np.arange(120), 0).cast(pl.Int64)
    assert sorted(ids) == list(range(1, 121))
    assert ids[:100].max() == 100
