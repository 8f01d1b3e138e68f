"""Solve an expression for one of its columns, by undoing its operators from the outside in."""

from collections.abc import Callable, Iterator

import numpy as np

from lookalike.arrays import Floats
from lookalike.rules.language.evaluator import COMPARISONS, convert, evaluate
from lookalike.rules.language.expression import Expression
from lookalike.rules.language.rows import Rows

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
        if len(places) != 1 or (expression.op, places[0]) not in INVERSES:
            return np.full(len(rows), np.nan)
        others = [evaluate(a, rows).numbers for a in expression.args if name not in a.columns]
        with np.errstate(all="ignore"):
            result = INVERSES[expression.op, places[0]](result, *others)
        expression = expression.args[places[0]]
    return np.where(np.isfinite(result), result, np.nan)


def boundaries(condition: Expression, name: str, rows: Rows) -> Iterator[Floats]:
    """Yield a column's values at which the two sides of each comparison in a condition meet."""
    for part in condition.walk():
        if part.op in (*COMPARISONS, "is", "in"):
            sides = [arg for arg in part.args if name in arg.columns]
            for other in (arg for arg in part.args if len(sides) == 1 and arg is not sides[0]):
                dtype = evaluate(sides[0], rows).dtype
                result = convert(evaluate(other, rows), dtype, rows)
                yield solve(sides[0], name, convert(result, dtype, rows).numbers, rows)
