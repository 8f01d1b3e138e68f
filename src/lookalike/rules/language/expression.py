"""The syntax tree of a rule, and how it is written."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from lookalike.io.table import Level
from lookalike.schema.model import quoted

ORDERS = ("<", "<=", ">", ">=")
# How tightly each operator binds. `=` is looser than `<`, so that `low = grams < 2500` needs no
# brackets.
PRECEDENCE = {
    "if": 0,
    "or": 1,
    "and": 2,
    "not": 3,
    **dict.fromkeys(("=", "!=", "near"), 4),
    **dict.fromkeys((*ORDERS, "is", "in", "between"), 5),
    **dict.fromkeys(("+", "-"), 6),
    **dict.fromkeys(("*", "/", "//", "%"), 7),
    "negative": 8,
    "^": 9,
}
TIGHTEST = 10


@dataclass(frozen=True)
class Expression:
    """An operator or a function with its arguments, or else a `column` or a `constant`.

    >>> print(call("<=", column("rain"), call("*", column("peak rate"), 24)))
    rain <= `peak rate` * 24
    """

    op: str
    args: tuple["Expression", ...] = ()
    value: Level | None = None  # a column's name, or a constant

    def walk(self) -> Iterator["Expression"]:
        """Yield this expression and all its parts, from left to right."""
        waiting = [self]
        while waiting:
            yield (part := waiting.pop())
            waiting += reversed(part.args)

    @cached_property
    def columns(self) -> list[str]:
        """The columns that it reads, in their order of appearance."""
        return list(dict.fromkeys(part.name for part in self.walk() if part.name is not None))

    @property
    def name(self) -> str | None:
        """The column's name, if the expression is a bare column."""
        return str(self.value) if self.op == "column" else None

    def substituted(self, columns: Mapping[str, "Expression"]) -> "Expression":
        """Put expressions in the place of some columns."""
        if self.name is not None:
            return columns.get(self.name, self)
        return replace(self, args=tuple(arg.substituted(columns) for arg in self.args))

    def __str__(self) -> str:
        if "_text" not in vars(self):  # the innermost parts first, to keep the stack shallow
            for part in reversed(list(self.walk())):
                _ = part._text
        return self._text

    @cached_property
    def _text(self) -> str:
        op, args = self.op, self.args
        if op in ("column", "constant"):
            return quoted(str(self.value)) if op == "column" else _literal(self.value)
        if op not in PRECEDENCE:
            return f"{op}({', '.join(map(str, args))})"
        if op == "not" and args[0].op in ("is", "in"):
            return args[0]._infix({"is": "is not", "in": "not in"}[args[0].op])
        if op in ("not", "negative"):
            return ("not " if op == "not" else "-") + args[0]._within(PRECEDENCE[op])
        if op == "if":
            words = ("if", "then", "else")
            return " ".join(f"{w} {arg._within(1)}" for w, arg in zip(words, args, strict=False))
        return self._infix(op)

    def _infix(self, sign: str) -> str:
        (left, *others), level = self.args, PRECEDENCE[self.op]
        if self.op == "in":
            return f"{left._within(level + 1)} {sign} ({', '.join(map(str, others))})"
        if self.op in ("=", "!="):  # a comparison of comparisons is clearer with brackets
            level = PRECEDENCE["<"]
        chains = self.op in ("and", "or") or PRECEDENCE["+"] <= level < PRECEDENCE["^"]
        return f"{left._within(level + (not chains))} {sign} {others[0]._within(level + 1)}"

    def _within(self, level: int) -> str:
        """Write the expression, in brackets if it binds less tightly than `level`."""
        text = str(self)
        is_negative = self.op == "constant" and text.startswith("-")
        own = PRECEDENCE.get("negative" if is_negative else self.op, TIGHTEST)
        return f"({text})" if own < level else text


def column(name: str) -> Expression:
    """Return the expression that reads a column."""
    return Expression("column", value=name)


def constant(value: Level | None) -> Expression:
    """Return the expression for a number, a text, a truth value or a missing value."""
    return Expression("constant", value=value.item() if isinstance(value, np.generic) else value)


def call(op: str, *args: Expression | Level | None) -> Expression:
    """Apply an operator or a function to expressions and constants."""
    return Expression(op, tuple(a if isinstance(a, Expression) else constant(a) for a in args))


def chained(op: str, parts: Iterable[Expression]) -> Expression:
    """Join one or more expressions by an operator, from left to right."""
    return reduce(lambda left, right: call(op, left, right), parts)


def _literal(value: Level | None) -> str:
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    return repr(value).removesuffix(".0")
