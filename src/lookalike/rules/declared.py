"""The rules that a schema declares: from their text to the rules that can keep them."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import polars as pl

from lookalike.errors import LookalikeError, check_columns
from lookalike.rules.combinations import Combinations
from lookalike.rules.dependency import FunctionalDependency
from lookalike.rules.derived import Derived, Offset
from lookalike.rules.evidence import Evidence
from lookalike.rules.language import Expression, call, column, evaluate, parse
from lookalike.rules.language.expression import ORDERS
from lookalike.rules.language.solver import isolated
from lookalike.rules.one_hot import OneHot
from lookalike.rules.regions import Regions
from lookalike.rules.restriction import Restriction
from lookalike.rules.search import orders, times
from lookalike.rules.search.levels import Levels
from lookalike.rules.search.pairs import skip_patterns
from lookalike.rules.search.ranges import ranges_by
from lookalike.rules.stamp import Stamp

Ways = list[Any]  # rules that would each keep one relation, the best first
CONDITIONS = ("and", "or", "not", "=", "!=", "is", "in", *ORDERS)
TRUTHS = (("true", "false"), ("yes", "no"), ("y", "n"), ("1", "0"))
TIMES = {
    **dict.fromkeys([pl.Date, pl.Datetime], "date such as '2024-01-31'"),
    pl.Time: "clock time such as '09:30'",
}


@dataclass(frozen=True)
class ParsedRule:
    """A rule as a schema declares it.

    >>> ParsedRule("total = base + `extra pay`", ["base", "extra pay", "total"]).names
    ['total', 'base', 'extra pay']
    """

    text: str
    columns: Collection[str]  # those that it may name
    renamed: Mapping[str, str] = field(default_factory=dict)  # columns that others stand in for
    # What a database states is a rule only where that is possible, and is otherwise kept later.
    source: Literal["schema", "generated", "check"] = "schema"

    @cached_property
    def expression(self) -> Expression:
        """The syntax tree. A fault in the text is raised only by a job that needs the rule."""
        with _explaining(self.text):
            tree = parse(self.text, self.columns)
        return tree.substituted({old: column(new) for old, new in self.renamed.items()})

    @property
    def names(self) -> list[str]:
        """The columns that the rule names."""
        return self.expression.columns


@contextmanager
def _explaining(text: str) -> Iterator[None]:
    try:
        yield
    except LookalikeError as error:
        shown = text if len(text) <= 200 else f"{text[:200]}..."
        raise LookalikeError(
            f"The rule {shown!r} cannot be used: {str(error).rstrip('.')}. Change or remove it in "
            "the schema."
        ) from error


def alternatives_for(parsed: ParsedRule, evidence: Evidence) -> list[Ways]:
    """List the ways to keep each part of a declared rule."""
    expression, names = parsed.expression, parsed.names
    with _explaining(parsed.text):
        check_columns(names, evidence.frame.columns, "it names")
        if expression.op not in SHORTHANDS:
            expression = _with_texts_as_flags(expression, evidence)
            _check_comparisons(expression, evidence)
            if not names or evaluate(expression, evidence.sample).dtype != pl.Boolean:
                raise LookalikeError("it must state something about a column, as `a <= b` does")
            return [_ways(part, evidence) for part in _parts(expression)]
        counts, build = SHORTHANDS[expression.op]
        if len(names) < len(expression.args):
            raise LookalikeError("it names a column twice")
        if len(names) not in counts:
            raise LookalikeError(f"`{expression.op}` cannot take {len(names)} columns")
        return [build(names, evidence)]


def _with_texts_as_flags(
    expression: Expression, evidence: Evidence, *, is_condition: bool = True
) -> Expression:
    """Let a category of two texts such as "yes" and "no" stand where a condition is needed."""
    op = expression.op
    if is_condition and (texts := _flag_texts(expression, evidence)):
        return call("=", expression, texts[0])
    args = []
    for place, arg in enumerate(expression.args):
        is_needed = op in ("and", "or", "not") or (op == "if" and (is_condition or place == 0))
        args.append(_with_texts_as_flags(arg, evidence, is_condition=is_needed))
    for place, other in enumerate(args[::-1] if op in ("=", "!=", "is") else ()):
        is_flag = other.op in CONDITIONS or isinstance(other.value, bool)
        if is_flag and (texts := _flag_texts(args[place], evidence)):
            args[1 - place] = call("if", other, *texts)
    return replace(expression, args=tuple(args))


def _flag_texts(expression: Expression, evidence: Evidence) -> tuple[str, str] | None:
    """Return how a column of texts spells true and false, or None for any other expression."""
    if (name := expression.name) is None or evidence.sample[name].dtype != pl.String:
        return None
    levels = evidence.schema.column(name).levels
    texts = map(str, levels or evidence.summaries[name].common["value"].drop_nulls())
    spellings = {text.lower(): text for text in texts}
    for true, false in TRUTHS:
        if spellings.keys() == {true, false}:
            return spellings[true], spellings[false]
    advice = ", or declare its two `levels`" * evidence.is_dummy
    raise LookalikeError(
        f"{name!r} holds texts, where it needs a condition. Compare it with a text{advice}"
    )


def _check_comparisons(expression: Expression, evidence: Evidence) -> None:
    """Refuse a time beside a value of another kind, and a text that is no declared level."""
    for part in (own for own in expression.walk() if own.op in ("=", "!=", "is", "in", *ORDERS)):
        left, *others = part.args
        for side, other in (pair for own in others for pair in ((left, own), (own, left))):
            if side.name is None or (other.columns and (part.op == "=" or not other.name)):
                continue
            own, beside = (evaluate(term, evidence.sample).dtype for term in (side, other))
            kind = TIMES.get(type(own))
            if kind and beside not in (pl.String, pl.Null) and kind != TIMES.get(type(beside)):
                raise LookalikeError(f"it compares {side.name!r} with {other}, which is no {kind}")
            levels = evidence.schema.column(side.name).levels
            is_text = own == beside == pl.String and other.op == "constant"
            if (
                levels
                and is_text
                and str(other.value).lower() not in [str(v).lower() for v in levels]
            ):
                raise LookalikeError(f"{other} is none of the declared levels of {side.name!r}")


def _parts(expression: Expression) -> list[Expression]:
    """Split `a <= b and b <= c`, so that each comparison can be kept in its own best way."""
    if expression.op == "and" and all(arg.op in ("and", "=", *ORDERS) for arg in expression.args):
        return [part for arg in expression.args for part in _parts(arg)]
    return [expression]


def _ways(expression: Expression, evidence: Evidence) -> Ways:
    """An equation derives a column, a close bound gives an offset, and all else restricts."""
    op, sides = expression.op, expression.args
    is_comparison = op in ("=", "near", *ORDERS)
    targets = [
        side.name
        for side, other in (zip(sides, sides[::-1], strict=True) if is_comparison else ())
        if side.name and other.columns and side.name not in other.columns
    ]
    if op == "=" and targets:
        formulas = (_for_a_varying_column(n, sides[sides[0].name == n], evidence) for n in targets)
        return [Derived.of(name, formula, evidence) for name, formula in formulas]
    if op == "near":
        if sides[0].name not in targets:
            raise LookalikeError("`near` needs one column on its left, and others on its right")
        return [Offset.of(targets[0], expression, evidence).within_range(evidence)]
    if any(not evidence.schema.column(n).is_learned for n in _valued(expression)):
        raise LookalikeError("it restricts a column whose values are made anew")
    offsets: Sequence[Offset] = []
    if op in ORDERS and targets:
        expression = orders.exempting_never(expression, evidence)
        offsets = list(orders.offsets(expression, evidence))
    return [*offsets, Restriction.of(_rounded(expression, evidence), evidence, targets[::-1])]


def _for_a_varying_column(
    target: str, formula: Expression, evidence: Evidence
) -> tuple[str, Expression]:
    """Solve a sum for a term that varies within a person, if the target must stay constant."""
    own = [n for n in reversed(formula.columns) if n not in evidence.given]
    for name in own if formula.args and evidence.is_fixed(target) else ():
        if not evidence.is_fixed(name) and (solved := isolated(formula, name, column(target))):
            return name, solved
    return target, formula


def _valued(expression: Expression) -> list[str]:
    """List the columns of which an expression reads more than whether they are missing."""
    if (
        expression.op == "is"
        and expression.args[1].op == "constant"
        and expression.args[1].value is None
    ):
        return [] if expression.args[0].name else expression.columns
    return (
        [expression.name]
        if expression.name
        else [n for arg in expression.args for n in _valued(arg)]
    )


def _rounded(expression: Expression, evidence: Evidence) -> Expression:
    """Round the formula in `if ... then column = formula` to the column's precision."""
    args = tuple(_rounded(arg, evidence) for arg in expression.args)
    if expression.op == "=" and args[0].name and args[1].args and args[1].op != "round":
        decimals = evidence.grid(args[0].name).decimals
        if decimals is not None and evaluate(args[1], evidence.sample).dtype.is_float():
            args = args[0], call("round", args[1], decimals)
    return replace(expression, args=args)


def _valid_date(names: list[str], evidence: Evidence) -> Ways:
    rule = times.valid_date(call("date", *map(column, names)), evidence)
    if rule.breaks(evidence.sample).mean() > 0.5:
        raise LookalikeError("it needs a year, a month and a day that make a date")
    return [rule]


def _follows(names: list[str], evidence: Evidence) -> Ways:
    target, source = (Levels.of(evidence, name) for name in names)
    if not (ways := list(skip_patterns(evidence, source, target))):
        raise LookalikeError(
            f"no value of {names[0]!r} occurs exactly when {names[1]!r} has certain values"
        )
    return ways


def _ranges(names: list[str], evidence: Evidence) -> Ways:
    is_number = evidence.schema.column(names[0]).kind == "number"
    rule = is_number and ranges_by(evidence, column(names[0]), Levels.of(evidence, names[1]))[0]
    if not rule:
        raise LookalikeError("it needs a number, and a category whose levels many people have")
    return [rule]


_MANY = range(2, 100_000)
SHORTHANDS: dict[str, tuple[Collection[int], Callable[[list[str], Evidence], Ways]]] = {
    "one of": (_MANY, lambda names, evidence: [OneHot.declared(names, evidence, has_none=False)]),
    "at most one of": (
        _MANY,
        lambda names, evidence: [OneHot.declared(names, evidence, has_none=True)],
    ),
    "combinations of": (_MANY, Combinations.declared),
    "->": (_MANY, FunctionalDependency.declared),
    "date of": ([3], _valid_date),
    "follows": ([2], _follows),
    "ranges by": ([2], _ranges),
    "lie in": ([3], Regions.declared),
    "carries year of": ([2], Stamp.declared),
}
