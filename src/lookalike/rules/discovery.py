"""Collect declared and discovered rules, in an order in which no rule breaks another."""

from collections.abc import Collection, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import chain
from typing import Annotated, get_args

from pydantic import Field

from lookalike.errors import LookalikeError, check_columns
from lookalike.rules.base import Evidence, ParsedRule
from lookalike.rules.calendar import Calendar
from lookalike.rules.combinations import Combinations
from lookalike.rules.dependency import FunctionalDependency
from lookalike.rules.exceeds import Exceeds
from lookalike.rules.formula import Formula
from lookalike.rules.one_hot import OneHot
from lookalike.rules.order import Order
from lookalike.rules.same import Same
from lookalike.rules.stamp import Stamp
from lookalike.rules.structural_missing import StructuralMissing

# Where two rules would set the same column, the class that is listed first wins.
_Kinds = (
    Same
    | Combinations
    | OneHot
    | Calendar
    | Formula
    | Exceeds
    | FunctionalDependency
    | StructuralMissing
    | Order
    | Stamp
)
AnyRule = Annotated[_Kinds, Field(discriminator="type")]


def find_rules(
    evidence: Evidence, declared: Sequence[ParsedRule], unlisted: Collection[str] = ()
) -> list[AnyRule]:
    """Return the declared and the discovered rules, in the order in which to `restore` them.

    A rule that would store values of the `unlisted` columns is not discovered.
    """
    rules: list[AnyRule] = []
    parsed = [(rule.text, _alternatives_for(rule, evidence)) for rule in declared]
    for text, ways in sorted(parsed, key=lambda pair: get_args(_Kinds).index(type(pair[1][0]))):
        if not _add_one([way for way in ways if evidence.given.isdisjoint(way.writes)], rules):
            raise LookalikeError(
                f"The rule {text!r} sets a column that another rule or table sets or depends on. "
                "Remove one of the rules from the schema."
            )
    if evidence.schema.find_rules:
        columns = evidence.schema.columns
        limited = evidence.given | {n for n, c in columns.items() if c.bounds or c.levels or c.step}
        # Search the table's own columns first, so that a relation with another table's column
        # cannot hide a relation among them.
        views = [evidence.without(evidence.given), evidence] if evidence.given else [evidence]
        for kind in get_args(_Kinds):
            hidden = unlisted if kind.lists_values else ()
            searched = (view.without(hidden) if hidden else view for view in views)
            for ways in chain.from_iterable(map(kind.find, searched)):
                if all(ways[0].text != rule.text for rule in rules):
                    _add_one([way for way in ways if limited.isdisjoint(way.writes)], rules)
    return _in_order(rules)


def _alternatives_for(parsed: ParsedRule, evidence: Evidence) -> list[AnyRule]:
    try:
        check_columns(parsed.names, evidence.frame.columns, "it names")
        if len(set(parsed.names)) < len(parsed.names):
            raise LookalikeError("it names a column twice")
        for kind in get_args(_Kinds):
            if kind.matches(parsed) and (ways := kind.parse(parsed, evidence)):
                return list(ways)
    except LookalikeError as error:
        raise LookalikeError(
            f"The rule {parsed.text!r} cannot be used: {error}. Change or remove it in the schema."
        ) from error
    forms = "; ".join(kind.syntax for kind in get_args(_Kinds))
    raise LookalikeError(
        f"The rule {parsed.text!r} names a column that the table lacks, or has none of the forms "
        f"{forms}. To limit a single column, give it `bounds` or `levels`."
    )


def _add_one(ways: Sequence[AnyRule], rules: list[AnyRule]) -> bool:
    """Append the first alternative that conflicts with none of `rules`. Return whether any did."""
    for way in ways:
        rivals = [rule for rule in rules if set(rule.writes) & set(way.writes)]
        if all(map(way.can_follow, rivals)):
            try:
                _in_order([*rules, way])
            except CycleError:
                continue
            rules.append(way)
            return True
    return False


def _in_order(rules: Sequence[AnyRule]) -> list[AnyRule]:
    """Sort rules so that each runs after those that write its inputs, or raise `CycleError`."""
    writers: dict[str, list[int]] = {}
    for index, rule in enumerate(rules):
        for name in rule.writes:
            writers.setdefault(name, []).append(index)
    before = {
        index: [other for name in rule.reads for other in writers.get(name, [])]
        + [other for name in rule.writes for other in writers[name] if other < index]
        for index, rule in enumerate(rules)
    }
    return [rules[index] for index in TopologicalSorter(before).static_order()]
