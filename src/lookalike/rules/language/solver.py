"""Solve an expression for one of its columns, by undoing its operators from the outside in."""

from collections.abc import Callable, Iterator

import numpy as np
import polars as pl

from lookalike.arrays import Floats
from lookalike.rules.language.evaluator import COMPARISONS, convert, evaluate
from lookalike.rules.language.expression import Expression, call
from lookalike.rules.language.rows import Rows

DAY = 86_400
# For an operator and the place of the unknown: that argument, given the result and the other one.
INVERSES: dict[tuple[str, int], Callable[..., Floats]] = {
    ("+", 0): np.subtract,
    ("+", 1): np.subtract,
    ("-", 0): np.add,
    ("-", 1): lambda result, other: other - result,
    ("*", 0): np.divide,
    ("*", 1): np.divide,
    ("/", 0): np.multiply,
    ("/", 1): lambda result, other: other / result,
    ("negative", 0): np.negative,
    ("log", 0): np.exp,
    ("exp", 0): np.log,
    ("sqrt", 0): np.square,
    ("round", 0): lambda result, *_: result,
}


def solve(expression: Expression, name: str, result: Floats, rows: Rows) -> Floats:
    """Return the column's values at which the expression has a result, or NaN if none is found."""
    while expression.name is None:
        places = [place for place, arg in enumerate(expression.args) if name in arg.columns]
        if expression.op == "date" and len(expression.args) == 1:  # the time of day stays
            days, times = (evaluate(own, rows) for own in (expression, *expression.args))
            result = times.numbers + (result - days.numbers) * (
                1 if times.dtype == pl.Date else DAY
            )
            expression = expression.args[0]
            continue
        if len(places) != 1 or (expression.op, places[0]) not in INVERSES:
            return np.full(len(rows), np.nan)
        others = [evaluate(a, rows).numbers for a in expression.args if name not in a.columns]
        with np.errstate(all="ignore"):
            result = INVERSES[expression.op, places[0]](result, *others)
        expression = expression.args[places[0]]
    return np.where(np.isfinite(result), result, np.nan)


def isolated(expression: Expression, name: str, result: Expression) -> Expression | None:
    """Rewrite `expression = result` as a formula for a column, if it is one term of a sum."""
    while expression.name is None:
        places = [place for place, arg in enumerate(expression.args) if name in arg.columns]
        if len(places) != 1 or expression.op not in ("+", "-"):
            return None
        inner, other = expression.args[places[0]], expression.args[1 - places[0]]
        if expression.op == "+":
            result = call("-", result, other)
        else:
            result = call("-", other, result) if places[0] else call("+", result, other)
        expression = inner
    return result


def boundaries(condition: Expression, name: str, rows: Rows) -> Iterator[Floats]:
    """Yield a column's values at which the two sides of each comparison in a condition meet."""
    for part in condition.walk():
        if part.op in (*COMPARISONS, "is", "in"):
            sides = [arg for arg in part.args if name in arg.columns]
            for other in (arg for arg in part.args if len(sides) == 1 and arg is not sides[0]):
                dtype = evaluate(sides[0], rows).dtype
                result = convert(evaluate(other, rows), dtype, rows)
                yield solve(sides[0], name, convert(result, dtype, rows).numbers, rows)
