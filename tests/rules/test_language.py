"""The rule language: parsing, printing, known answers and error messages."""

from datetime import date, datetime, time

import polars as pl
import pytest

from lookalike.errors import LookalikeError
from lookalike.rules.language import Rows, call, column, constant, evaluate, parse

NAMES = ["a", "b", "a - b", "if", "in", "year", "log(a)", "2020", "it's", "unit price", "true"]
BINARY = ["+", "-", "*", "/", "//", "%", "^", "=", "!=", "<", ">=", "and", "or", "min"]
FRAME = pl.DataFrame(
    {
        "n": pl.Series([7, None], dtype=pl.Int8),
        "size": ["S", None],
        "born": [date(2000, 2, 29), None],
        "at": pl.Series([datetime(2021, 2, 28, 23, 30), None]).dt.replace_time_zone("US/Pacific"),
        "clock": [time(9, 30), None],
    }
)


def random_tree(rng, depth):
    if not depth or rng.random() < 0.15:
        constants = map(constant, [3, -2, 0.5, 1e-7, "o'k", "a -> b", False])
        return rng.choice([*map(column, NAMES), *constants])
    left, right, third = (random_tree(rng, depth - 1) for _ in range(3))
    others = [
        call("not", left),
        call("negative", call("abs", left)),
        call("is", left, None),
        call("not", call("in", left, 1, None)),
        call("if", left, right),
        call("if", left, right, third),
        call("year", left),
    ]
    return rng.choice([*others, *(call(op, left, right) for op in BINARY)])


def computed(text):
    rows = Rows(FRAME)
    return rows.series_of(evaluate(parse(text, FRAME.columns), rows)).to_list()


def test_a_printed_expression_parses_to_itself(rng):
    for _ in range(300):
        tree = call("=", column("a - b"), random_tree(rng, 3))
        assert parse(str(tree), NAMES) == tree, str(tree)


@pytest.mark.parametrize(
    ("text", "printed"),
    [
        ("a = b < 2", "a = (b < 2)"),
        ("1 <= a < b", "1 <= a and a < b"),
        ("a NOT BETWEEN 1 AND 2", "not (a >= 1 and a <= 2)"),
        ("-a ** 2 <> b", "-a ^ 2 != b"),
        ("in <= true", "`in` <= `true`"),
        ("year = year (a)", "year = year(a)"),
        ("log(a) > unit price", "`log(a)` > `unit price`"),
        ("`a - b` = a - b", "`a - b` = a - b"),
    ],
)
def test_spellings(text, printed):
    assert str(parse(text, NAMES)) == printed


def test_apostrophes_in_names_hide_no_shorthand():
    assert parse("wife's job -> wife's pay", ["wife's job", "wife's pay"]).op == "->"


def test_a_rule_just_under_the_limit_is_printed():
    text = "".join(f"if a < {i} then {i} else " for i in range(145)) + "0"
    assert str(parse(text, NAMES)).count("else") == 145


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("n * 100 - 2 ^ 3 ^ 2", [188, None]),
        ("-n // 2 + n % 4", [-1, None]),
        ("round(n / 2) + round(-2.5)", [1, None]),
        ("0.1 + 0.2 = 0.3", [True, True]),
        ("n / 0", [None, None]),
        ("n > 9 or true", [True, True]),
        ("n > 1 and size = 'S'", [True, None]),
        ("n in (1, null)", [False, True]),
        ("n is n", [True, True]),
        ("max(n, 200)", [200, 200]),
        ("coalesce(n, 0.5)", [7, 0.5]),
        ("band(n, 'low', 7, 'high')", ["high", None]),
        ("lookup(size, 'L', 3, 'S', 1)", [1, None]),
        ("lookup(born, '2000-02-29', 'leap')", ["leap", None]),
        ("lookup(7, n, 1)", [1, None]),
        ("join(lower(size), '-', n)", ["s-7", None]),
        ("years(born, at)", [20, None]),
        ("date(at)", [date(2021, 2, 28), None]),
        ("date(2021, 'Feb', 22 + n)", [None, None]),
        ("at = '2021-02-28' and at > '2021-02-28 23:00'", [True, None]),
        ("weekday(at) + hour(clock)", [16, None]),
        ("at + 1e15", [None, None]),
    ],
)
def test_known_answers(text, expected):
    assert computed(text) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("n <", "a column or a value in the place of the end"),
        ("n not + 1 > 1", "an operator in the place of 'not'"),
        ("size = 'S", "does not close it"),
        ("sise = 'S'", "Did you mean 'size'"),
        ("cube(n) > 1", "none of the functions"),
        ("n = null", "Write `is null`"),
        ("n < 1e999", "too large"),
        ("min(size, 'S')", "a text where it needs a number"),
        ("band(n, 'low', 5, 3)", "only some of its results are texts"),
        ("band(n, 1, size, 2)", "a text where it needs a number"),
        ("born < '2020-13-45'", "a date such as"),
        pytest.param("n" * 50_001, "longer than", id="long"),
        pytest.param("1" * 40_000 + "x", "no such column", id="digits"),
        pytest.param("(" * 5_000, "150 levels", id="brackets"),
        pytest.param("n" + " + n" * 5_000, "150 levels", id="sum"),
        pytest.param("n" + " between 1 and 2" * 40, "too many comparisons", id="chains"),
    ],
)
def test_a_mistake_is_explained(text, message):
    with pytest.raises(LookalikeError, match=message):
        computed(text)
