"""Gathering declared and found rules into one sequence in which none undoes another."""

from collections.abc import Collection, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import chain
from typing import Annotated, get_args

from pydantic import Field

from lookalike.errors import LookalikeError
from lookalike.rules.base import Evidence, Words
from lookalike.rules.calendar import Calendar
from lookalike.rules.combinations import Combinations
from lookalike.rules.decides import Decides
from lookalike.rules.exceeds import Exceeds
from lookalike.rules.follows import Follows
from lookalike.rules.formula import Formula
from lookalike.rules.one_hot import OneHot
from lookalike.rules.order import Order
from lookalike.rules.same import Same
from lookalike.rules.stamp import Stamp

# Where two rules would set the same column, the kind that stands first here wins.
_Kinds = (
    Same | Combinations | OneHot | Calendar | Formula | Exceeds | Decides | Follows | Order | Stamp
)
AnyRule = Annotated[_Kinds, Field(discriminator="type")]
FORMS = (
    "a <= b; a < b; a = b; a = b + c - d; a = b * c; a >= b + c; a -> b; a follows b; one of a, "
    "b, c; "
    "combinations of a, b; date of year, month, day; a carries year of b"
)


def find_rules(evidence: Evidence, unlisted: Collection[str] = ()) -> list[AnyRule]:
    """The declared rules and the found ones, in the order in which they restore a row.

    No rule is found that would store values of the `unlisted` columns.
    """
    rules: list[AnyRule] = []
    declared = [(text, _parse(text, evidence)) for text in evidence.schema.rules]
    for text, ways in sorted(declared, key=lambda pair: get_args(_Kinds).index(type(pair[1][0]))):
        if not _add_one([way for way in ways if evidence.given.isdisjoint(way.writes)], rules):
            raise LookalikeError(
                f"The rule {text!r} sets a column that another rule or table sets or depends on. "
                "Remove one of them from the schema."
            )
    if evidence.schema.find_rules:
        columns = evidence.schema.columns
        limited = evidence.given | {
            name
            for name, column in columns.items()
            if column.bounds or column.levels or column.step
        }
        # A relation that takes in a given column must not hide one among the table's own.
        views = [evidence.without(evidence.given), evidence] if evidence.given else [evidence]
        for kind in get_args(_Kinds):
            for ways in chain.from_iterable(
                kind.find(view.without(unlisted) if kind.lists_values and unlisted else view)
                for view in views
            ):
                if all(ways[0].text != rule.text for rule in rules):
                    _add_one([way for way in ways if limited.isdisjoint(way.writes)], rules)
    return _in_order(rules)


def _parse(text: str, evidence: Evidence) -> list[AnyRule]:
    words = Words.of(text, evidence.frame.columns)
    try:
        if len(set(words.names)) < len(words.names):
            raise LookalikeError("it names a column twice")
        for kind in get_args(_Kinds):
            if ways := kind.parse(words, evidence):
                return list(ways)
    except LookalikeError as error:
        raise LookalikeError(f"The rule {text!r} cannot be kept: {error}.") from error
    raise LookalikeError(
        f"The rule {text!r} names a column that the table lacks, or has none of the forms {FORMS}. "
        "To limit a single column, give it `bounds` or `levels`."
    )


def _add_one(ways: Sequence[AnyRule], rules: list[AnyRule]) -> bool:
    """Add the first way of keeping a relation that disturbs none of the rules so far."""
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
