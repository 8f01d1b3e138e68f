"""Evaluate an expression on rows, in three-valued logic: true, false or unknown, as in SQL."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import polars as pl

from lookalike.arrays import Flags, Floats
from lookalike.columns.date import in_zone
from lookalike.errors import LookalikeError
from lookalike.rules.language.expression import ORDERS, Expression
from lookalike.rules.language.functions import (
    FUNCTIONS,
    PARTS,
    as_text,
    common_dtype,
    numbers_in,
    of_numbers,
)
from lookalike.rules.language.rows import Rows, Values

# Two floats are equal if they differ by less than both limits, so that 0.1 + 0.2 is 0.3.
RELATIVE_NOISE, ABSOLUTE_NOISE = 1e-11, 5e-7
FLAG, NUMBER = pl.Boolean(), pl.Float64()
CONSTANT_DTYPES = {type(None): pl.Null(), bool: FLAG, str: pl.String()}
NEEDED = {
    pl.Date: "a date such as '2024-01-31'",
    pl.Datetime: "a time such as '2024-01-31 09:30'",
    pl.Time: "a time such as '09:30'",
}
# The arguments of an operator or a function that are compared with one another
COMPARED = {
    **dict.fromkeys(("=", "!=", *ORDERS, "is", "in", "-", "near"), slice(None)),
    **dict.fromkeys(("years", "min", "max", "coalesce"), slice(None)),
    "band": slice(0, None, 2),
}
COMPARISONS: dict[str, Callable[[Floats, int], Flags]] = {
    "=": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}


def evaluate(expression: Expression, rows: Rows) -> Values:
    """Compute an expression for each row. A result that is not finite is missing."""
    with np.errstate(all="ignore"):
        numbers, dtype = _evaluated(expression, rows)
    return Values(numbers if len(numbers) == len(rows) else numbers.repeat(len(rows)), dtype)


def holds(condition: Expression, rows: Rows) -> Flags:
    """Flag the rows for which a condition is not false. Unknown passes, as in SQL's CHECK."""
    return np.not_equal(_truth(evaluate(condition, rows)), 0)


def convert(values: Values, dtype: pl.DataType, rows: Rows) -> Values:
    """Express values in the units of a dtype: a date as its midnight, or a text as what it says."""
    own = values.dtype
    if own == pl.Datetime and dtype == pl.Date:
        return FUNCTIONS["date"].compute(rows, values)
    if own == pl.Date and isinstance(dtype, pl.Datetime):
        midnights = rows.series_of(values).cast(pl.Datetime("us"))
        return rows.values_of(in_zone(midnights, dtype.time_zone))
    if pl.Null in (own, dtype) or (own == pl.String) == (dtype == pl.String):
        return values
    if dtype == pl.String:
        return rows.values_of(as_text(rows, values))
    text = rows.series_of(values)
    try:
        if dtype in (pl.Date, pl.Datetime) and (text.str.len_chars() <= len("2024-01-31")).all():
            return rows.values_of(text.str.to_date("%Y-%m-%d"))
        if dtype in (pl.Date, pl.Datetime):
            zone = getattr(dtype, "time_zone", None)
            return rows.values_of(in_zone(text.str.to_datetime(), zone))
        if dtype == pl.Time:
            return rows.values_of(text.str.replace(r"^(\d+:\d+)$", "${1}:00").str.to_time("%T"))
        return rows.values_of(text.cast(pl.Float64))
    except pl.exceptions.PolarsError as error:
        needed = NEEDED.get(type(dtype), "a number")
        raise LookalikeError(f"it has a text where it needs {needed}") from error


def _evaluated(expression: Expression, rows: Rows) -> Values:
    """Compute an expression. That of a constant has one value, which NumPy broadcasts."""
    op, value = expression.op, expression.value
    if op == "column":
        return rows[str(value)]
    if op == "constant":
        number = rows.code(value) if isinstance(value, str) else value
        dtype = CONSTANT_DTYPES.get(type(value), NUMBER)
        return Values(np.array([number], dtype=float), dtype)
    if (is_slow := op in PARTS or op == "date") and expression in rows.memo:
        return rows.memo[expression]
    args = [_evaluated(arg, rows) for arg in expression.args]
    if compared := COMPARED.get(op):
        args[compared] = _alike(args[compared], expression.args[compared], rows)
    if op == "lookup":
        keys = (expression.args[0], *expression.args[1::2])
        args[0], *args[1::2] = _alike([args[0], *args[1::2]], keys, rows)
    if op == "years":  # a date is written as a text, even beside another
        parts = zip(args, expression.args, strict=True)
        args = [arg if own.columns else convert(arg, pl.Date(), rows) for arg, own in parts]
    numbers, dtype = (OPERATORS[op] if op in OPERATORS else FUNCTIONS[op].compute)(rows, *args)
    values = Values(numbers if dtype is FLAG else numbers + 0 * numbers, dtype)
    return rows.memo.setdefault(expression, values) if is_slow else values


def _alike(args: list[Values], parts: Sequence[Expression], rows: Rows) -> list[Values]:
    """Read constants as their column's dtype, and take the day of a timestamp beside a date.

    A column's texts are never parsed, so that an error depends on dtypes and never on the rows.
    """
    kinds = {type(arg.dtype) for arg in args} - {pl.Null}
    if len(kinds) < 2 or kinds.isdisjoint([pl.String, pl.Date]):
        return args
    is_constant = [not part.columns for part in parts]
    dtype = args[int(np.argmin(is_constant))].dtype
    for place in np.flatnonzero(is_constant):
        if pl.String in (dtype, args[place].dtype):
            args[place] = convert(args[place], dtype, rows)
    if len({arg.dtype == pl.String for arg in args if arg.dtype != pl.Null}) > 1:
        raise LookalikeError("it has a text where it needs a number or a time")
    if any(arg.dtype == pl.Date for arg in args):
        return [convert(arg, pl.Date(), rows) for arg in args]
    return args


def _sum(left: Floats, right: Floats) -> Floats:
    total = left + right
    noise = np.minimum(RELATIVE_NOISE * np.abs(left), ABSOLUTE_NOISE)
    return np.where(np.abs(total) <= noise, 0, total)


def _add(sign: int, _: Rows, left: Values, right: Values) -> Values:
    """A time plus a number is a time. The difference of two times is a number."""
    times = [own.dtype for own in (left, right) if own.dtype in (pl.Date, pl.Datetime, pl.Time)]
    total = _sum(numbers_in(left), sign * numbers_in(right))
    return Values(total, times[0]) if len(times) == 1 else Values(total)


def _compare(op: str, _: Rows, *args: Values) -> Values:
    left, right = (numbers_in(arg) if op in ORDERS else arg.numbers for arg in args)
    difference = left - right if isinstance(args[0].dtype, pl.String) else _sum(left, -right)
    return _flags(COMPARISONS[op](difference, 0) + 0 * difference)


def _is_among(_: Rows, values: Values, *listed: Values) -> Values:
    """Tell whether values equal any of some others. Here a missing value equals another."""
    found, is_missing = np.zeros(1, dtype=bool), np.isnan(values.numbers)
    for other, _dtype in listed:
        found = found | (values.numbers == other)
        if (is_gap := np.isnan(other)).any():
            found = found | (is_missing & is_gap)
    return _flags(found.astype(float))


def _truth(values: Values) -> Floats:
    if isinstance(values.dtype, pl.Boolean):
        return values.numbers
    if not values.dtype.is_numeric() and values.dtype != pl.Null:
        raise LookalikeError("it has a text or a time where it needs a condition")
    return np.abs(np.sign(values.numbers))


def _flags(numbers: Floats) -> Values:
    return Values(numbers, FLAG)


def _logical(decisive: int, _: Rows, *args: Values) -> Values:
    """Compute `and`, which one false side decides, or `or`, which one true side decides."""
    left, right = map(_truth, args)
    return _flags(np.where((left == decisive) | (right == decisive), decisive, left * right))


def _if(rows: Rows, condition: Values, then: Values, otherwise: Values | None = None) -> Values:
    if otherwise is None:
        return _logical(1, rows, _flags(1 - _truth(condition)), then)
    truth, dtype = _truth(condition), common_dtype([then, otherwise])
    return Values(np.where(truth == 1, then.numbers, otherwise.numbers) + 0 * truth, dtype)


def _quotient(left: Floats, right: Floats) -> Floats:
    return np.floor(np.round(left / right, 9))


OPERATORS: dict[str, Callable[..., Values]] = {
    "+": partial(_add, 1),
    "-": partial(_add, -1),
    "*": of_numbers(np.multiply),
    "/": of_numbers(np.divide),
    "//": of_numbers(_quotient),
    "%": of_numbers(lambda left, right: _sum(left, -right * _quotient(left, right))),
    "^": of_numbers(np.power),
    "negative": of_numbers(np.negative),
    **{op: partial(_compare, op) for op in COMPARISONS},
    "is": _is_among,
    "in": _is_among,
    "near": lambda _, left, right: _flags(1 + 0 * numbers_in(left) * numbers_in(right)),
    "not": lambda _, values: _flags(1 - _truth(values)),
    "and": partial(_logical, 0),
    "or": partial(_logical, 1),
    "if": _if,
}
