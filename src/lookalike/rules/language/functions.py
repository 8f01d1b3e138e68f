"""The functions of the rule language."""

from collections.abc import Callable, Container, Iterable
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
import polars as pl

from lookalike.arrays import Floats
from lookalike.errors import LookalikeError
from lookalike.rules.language.rows import Rows, Values

MANY = 100_000
ENGLISH = "january february march april may june july august september october november december"
MONTHS = {name[:size]: number for number, name in enumerate(ENGLISH.split(), 1) for size in (3, 9)}
MONTHS |= {str(number): number for number in range(1, 13)}
PARTS = {
    "year": "year",
    "quarter": "quarter",
    "month": "month",
    "week": "week",
    "day": "day",
    "weekday": "weekday",
    "day_of_year": "ordinal_day",
    "hour": "hour",
    "minute": "minute",
}


class Function(NamedTuple):
    """The numbers of arguments that a function takes, and how it is computed from rows and them."""

    counts: Container[int]
    compute: Callable[..., Values]


def numbers_in(values: Values) -> Floats:
    """Return the floats of values that are no text."""
    if values.dtype == pl.String:
        raise LookalikeError("it has a text where it needs a number or a time")
    return values.numbers


def of_numbers(function: Callable[..., Floats]) -> Callable[..., Values]:
    """Make a function of arrays into one of the language."""
    return lambda _, *args: Values(function(*map(numbers_in, args)))


def as_text(rows: Rows, values: Values) -> pl.Series:
    """Spell values. A whole number has no decimals, and a duration counts seconds."""
    values = Values(values.numbers) if values.dtype == pl.Duration else values
    text = rows.series_of(values).cast(pl.String)
    return text.str.strip_suffix(".0") if values.dtype.is_float() else text


def month_numbers(rows: Rows, months: Values) -> Floats:
    """Read months that are numbers, or English names."""
    if months.dtype != pl.String:
        return months.numbers
    codes, places = np.unique(months.numbers, return_inverse=True)
    texts = rows.series_of(Values(codes, months.dtype)).fill_null("").str.to_lowercase()
    return np.array([MONTHS.get(text.lstrip("0"), np.nan) for text in texts])[places]


def _part(method: str, rows: Rows, times: Values) -> Values:
    needed = pl.Time if method in ("hour", "minute") else pl.Date
    if times.dtype not in (needed, pl.Datetime):
        raise LookalikeError("it takes a part of a date or a time from a value that lacks it")
    return rows.values_of(getattr(rows.series_of(times).dt, method)())


def _date(rows: Rows, *args: Values) -> Values:
    """Return a timestamp's local day, or the date of a year, a month and a day if there is one."""
    if len(args) == 1:
        return _part("date", rows, *args)
    year, month, day = numbers_in(args[0]), month_numbers(rows, args[1]), numbers_in(args[2])
    is_valid = (np.abs(year) < 10_000) & (month >= 1) & (month <= 12) & (day >= 1)
    months = np.where(is_valid, (year - 1970) * 12 + month - 1, 0).astype(np.int64)
    first, end = ((months + later).astype("M8[M]").astype("M8[D]").view(int) for later in (0, 1))
    return Values(np.where(is_valid & (first + day <= end), first + day - 1, np.nan), pl.Date())


def _years(rows: Rows, *times: Values) -> Values:
    """Count the whole years from one date to another, as an age is counted."""
    units = {"year": 10_000, "month": 100, "day": 1}
    start, end = (sum(_part(p, rows, own).numbers * n for p, n in units.items()) for own in times)
    return Values(np.floor_divide(end - start, 10_000))


def _round(numbers: Floats, decimals: Floats | float = 0) -> Floats:
    """Round halves away from zero, as a spreadsheet does."""
    scale = 10.0**decimals
    return np.sign(numbers) * np.floor(np.round(np.abs(numbers) * scale, 6) + 0.5) / scale


def common_dtype(results: Iterable[Values]) -> pl.DataType:
    """Return the dtype of a choice among some results, which are all texts or else none is."""
    dtypes = [own.dtype for own in results if own.dtype != pl.Null] or [pl.Null()]
    if len({dtype == pl.String for dtype in dtypes}) > 1:
        raise LookalikeError("only some of its results are texts")
    return pl.Float64() if len(set(dtypes)) > 1 and dtypes[0].is_numeric() else dtypes[0]


def _extreme(choose: Callable[[Floats, Floats], Floats], _: Rows, *args: Values) -> Values:
    return Values(reduce(choose, map(numbers_in, args)), common_dtype(args))


def _coalesce(_: Rows, *args: Values) -> Values:
    return Values(reduce(_first_present, (arg.numbers for arg in args)), common_dtype(args))


def _join(rows: Rows, *args: Values) -> Values:
    texts = [as_text(rows, arg) for arg in args]
    return rows.values_of(reduce(lambda left, right: left + right, texts))


def _cased(method: str, rows: Rows, values: Values) -> Values:
    return rows.values_of(getattr(as_text(rows, values).str, method)())


def _length(method: str, rows: Rows, values: Values) -> Values:
    return rows.values_of(getattr(as_text(rows, values).str, method)().cast(pl.Int64))


def _trim(rows: Rows, values: Values) -> Values:
    return rows.values_of(as_text(rows, values).str.strip_chars(" "))


def _substring(rows: Rows, values: Values, *places: Values) -> Values:
    """Take the characters from a place on, counting from 1: all of them, or so many."""
    start, *length = (rows.series_of(Values(numbers_in(own), pl.Int64())) for own in places)
    offset = (start - 1).zip_with(start > 0, start)
    return rows.values_of(as_text(rows, values).str.slice(offset, *(n.clip(0) for n in length)))


def _matches(rows: Rows, values: Values, patterns: Values) -> Values:
    """Tell whether a regular expression is found in a text. The search takes linear time."""
    if len(pattern := as_text(rows, patterns).unique().drop_nulls()) != 1:
        raise LookalikeError("`matches` needs one fixed pattern")
    try:
        return rows.values_of(as_text(rows, values).str.contains(pattern[0]))
    except pl.exceptions.ComputeError:
        raise LookalikeError(f"the pattern {pattern[0]!r} cannot be read") from None


def _band(_: Rows, values: Values, *args: Values) -> Values:
    """`band(x, a, 10, b, 20, c)` is a below 10, b from 10 to below 20, and c from 20."""
    numbers, result = np.round(numbers_in(values), 9), args[0].numbers
    for cut, level in zip(args[1::2], args[2::2], strict=True):
        result = np.where(numbers >= numbers_in(cut), level.numbers, result)
    return Values(np.where(np.isnan(numbers), np.nan, result), common_dtype(args[::2]))


def _lookup(_: Rows, keys: Values, *args: Values) -> Values:
    """`lookup(x, a, 1, b, 2)` is 1 where x is a, 2 where x is b, and otherwise missing."""
    result = np.full(len(keys.numbers), np.nan)
    for key, value in zip(args[::2], args[1::2], strict=True):
        result = np.where(keys.numbers == key.numbers, value.numbers, result)
    return Values(result, common_dtype(args[1::2]))


def _first_present(first: Floats, second: Floats) -> Floats:
    return np.where(np.isnan(first), second, first)


FUNCTIONS = {
    **{
        name: Function([1], of_numbers(getattr(np, name)))
        for name in ("log", "log10", "log2", "exp", "sqrt", "abs")
    },
    "floor": Function([1], of_numbers(lambda numbers: np.floor(np.round(numbers, 9)))),
    "ceil": Function([1], of_numbers(lambda numbers: np.ceil(np.round(numbers, 9)))),
    "round": Function([1, 2], of_numbers(_round)),
    "min": Function(range(2, MANY), partial(_extreme, np.fmin)),
    "max": Function(range(2, MANY), partial(_extreme, np.fmax)),
    "coalesce": Function(range(2, MANY), _coalesce),
    **{name: Function([1], partial(_part, method)) for name, method in PARTS.items()},
    "date": Function([1, 3], _date),
    "years": Function([2], _years),
    "join": Function(range(1, MANY), _join),
    "lower": Function([1], partial(_cased, "to_lowercase")),
    "upper": Function([1], partial(_cased, "to_uppercase")),
    "length": Function([1], partial(_length, "len_chars")),
    "byte_length": Function([1], partial(_length, "len_bytes")),
    "trim": Function([1], _trim),
    "substring": Function([2, 3], _substring),
    "matches": Function([2], _matches),
    "band": Function(range(4, MANY, 2), _band),
    "lookup": Function(range(3, MANY, 2), _lookup),
}
