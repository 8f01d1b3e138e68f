"""Collect declared and discovered rules, in an order in which no rule breaks another."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from graphlib import CycleError, TopologicalSorter
from itertools import chain
from typing import Annotated

import numpy as np
import polars as pl
from pydantic import Field

from lookalike.arrays import Flags
from lookalike.errors import LookalikeError
from lookalike.rules.base import Rule, reduced
from lookalike.rules.combinations import Combinations
from lookalike.rules.contradictions import checked_against_rows
from lookalike.rules.declared import ParsedRule, alternatives_for
from lookalike.rules.dependency import FunctionalDependency
from lookalike.rules.derived import Derived, Offset
from lookalike.rules.evidence import Evidence
from lookalike.rules.language import Expression, Rows, call, column
from lookalike.rules.one_hot import OneHot
from lookalike.rules.regions import Regions
from lookalike.rules.restriction import Restriction, Statement
from lookalike.rules.search import bounds, times
from lookalike.rules.search.formulas import formulas
from lookalike.rules.search.functions import functions
from lookalike.rules.search.levels import MOST_CODES, Levels
from lookalike.rules.search.orders import near_times, offsets, orders
from lookalike.rules.search.pairs import Tables
from lookalike.rules.search.ranges import ranges
from lookalike.rules.search.texts import KINDS, copies, joins
from lookalike.rules.search.thresholds import thresholds
from lookalike.rules.stamp import Stamp

# Where two declared rules would set the same column, the class that is listed first wins.
PRIORITY = (
    Combinations,
    OneHot,
    Derived,
    FunctionalDependency,
    Offset,
    Regions,
    Stamp,
    Restriction,
)
AnyRule = Annotated[
    Combinations | OneHot | Derived | FunctionalDependency | Offset | Regions | Stamp | Restriction,
    Field(discriminator="type"),
]
SHUFFLED_ROWS = 3_000
MIN_NEW_VIOLATIONS = 0.001  # the share of shuffled rows that only a new restriction forbids


@np.errstate(all="ignore")  # the searches meet zeros, missing values and huge ones
def find_rules(
    evidence: Evidence, declared: Sequence[ParsedRule], unlisted: Collection[str] = ()
) -> list[AnyRule]:
    """Return the declared and the discovered rules, in the order in which to `restore` them.

    A rule that would store values of the `unlisted` columns is not discovered.
    """
    found = _RuleSet(evidence)
    stated = [rule for rule in declared if rule.source != "schema"]
    declared = [rule for rule in declared if rule.source == "schema"]
    parsed = [(rule.text, ways) for rule in declared for ways in alternatives_for(rule, evidence)]
    for text, ways in sorted(parsed, key=lambda pair: PRIORITY.index(type(pair[1][0]))):
        if not found.add(ways, is_declared=True):
            names = {*ways[0].reads, *ways[0].writes}
            rivals = [repr(rule.text) for rule in found.rules if names & set(rule.writes)]
            raise LookalikeError(
                f"The rule {text!r} sets a column that another rule or table sets or depends on"
                f"{': ' * bool(rivals)}{', '.join(rivals)}. Remove one of the rules."
            )
    found.rules = checked_against_rows(_in_order(found.rules), evidence)
    found.add_if_possible(rule for rule in stated if rule.source == "generated")
    dates = [call("date", *r.expression.args) for r in declared if r.expression.op == "date of"]
    if evidence.schema.find_rules:
        # Search the table's own columns first, so that a relation with another table's column
        # cannot hide a relation among them.
        views = [evidence.without(evidence.given), evidence] if evidence.given else [evidence]
        _search(found, views, list(dict.fromkeys(dates + times.split_dates(views[0]))), unlisted)
    elif dates:
        found.add_exact_first(functions(evidence, dates, only_dates=True), dates)
        found.add_all(near_times(evidence, dates, found.free_times))
    found.add_if_possible(rule for rule in stated if rule.source == "check")
    return _in_order(found.rules)


def _search(
    found: "_RuleSet", views: list[Evidence], dates: list[Expression], unlisted: Collection[str]
) -> None:
    """Run the searches. Rules that take a column from the model come before restrictions."""
    whole, listed = views[-1], [view.without(unlisted) for view in views]
    found.add_all(ways for view in views for ways in copies(view))
    found.add_all(OneHot.find(views[0]))
    found.add_exact_first(
        chain(
            *map(formulas, views),
            *(functions(view, [*times.dated_columns(view), *dates]) for view in listed),
            *map(joins, listed),
        ),
        dates,
    )
    totals = list(bounds.totals(whole))
    found.add_all(offsets(total, whole) for total in totals)
    for view in listed:
        found.add_all(FunctionalDependency.find(view))
    found.add_all(Regions.find(listed[0]))
    ordered = orders(whole, dates)
    found.add_all(offsets(order, whole, ordered) for order in ordered)
    found.add_all(near_times(whole, [*dates, *times.dated_columns(whole)], found.free_times))
    found.add_all(Stamp.find(whole))

    for date in dates:
        found.add([times.valid_date(date, whole)])
    columns, terms = _conditioned(listed[-1], found.rules)
    tables = Tables(listed[-1], columns)
    loose = (
        *ordered,
        *filter(partial(bounds.is_reached, whole), totals),
        *bounds.products(whole),
        *bounds.spans(whole, _distances(whole, found.rules)),
    )
    for rule in chain(
        tables.skip_patterns(),
        (Restriction.of(order, whole, _preferred(order)) for order in loose),
        thresholds(listed[-1], columns, terms),
        tables.impossible_pairs(),
        ranges(listed[-1], columns),
    ):
        found.restrict(rule)


def _preferred(order: Expression) -> list[str]:
    """List the bare columns of a bound, which a repair should move before those of a formula."""
    return [side.name for side in reversed(order.args) if side.name]


def _conditioned(evidence: Evidence, rules: list[AnyRule]) -> tuple[list[Levels], list[Expression]]:
    """List the levels and the ordered terms of the columns, and of the offsets' distances."""
    columns = [Levels.of(evidence, name) for name in evidence.names(*KINDS)]
    dates = [name for name in evidence.names("time") if evidence.frame[name].dtype == pl.Date]
    terms = [column(name) for name in (*evidence.names("number"), *dates)]
    for name in evidence.names("number"):
        values = evidence.summaries[name].values
        if values[0] < 0 < values[-1] and len(values) > MOST_CODES:
            columns.append(Levels(call("<", column(name), 0), [True], is_measurement=True))
    for distance in _distances(evidence, rules):
        columns.append(Levels(distance, [0], is_measurement=True))
        terms.append(distance)
    return [own for own in columns if own.values], terms


def _distances(evidence: Evidence, rules: list[AnyRule]) -> list[Expression]:
    """List each offset's distance from its base, and from the date that the base adds counts to."""
    distances = []
    for rule in rules:
        if isinstance(rule, Offset) and {*rule.reads, *rule.writes} <= evidence.summaries.keys():
            first = rule.base
            while first.op == "+" and rule.dtype == pl.Date:
                first = first.args[0]
            distances += [
                call("-", column(rule.target), own) for own in dict.fromkeys([rule.base, first])
            ]
    return distances


class _RuleSet:
    """The rules so far. A new one must not conflict with them, nor follow from them."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence, self.rules = evidence, list[AnyRule]()
        columns = evidence.schema.columns
        self.limited = {
            name for name, own in columns.items() if own.bounds or own.levels or own.step
        }
        self.limited |= {evidence.schema.person or ""}
        self.violations: dict[int, Flags] = {}  # of the shuffled rows, by the rule's place

    @property
    def free_times(self) -> list[str]:
        """The times that no rule sets."""
        taken = {n for rule in self.rules if not isinstance(rule, Restriction) for n in rule.writes}
        return [n for n in self.evidence.names("time") if n not in taken | self.evidence.given]

    def add_all(self, relations: Iterable[Iterable[AnyRule]]) -> None:
        """Add one rule for each relation, if one fits."""
        for ways in relations:
            self.add(ways)

    def add_if_possible(self, stated: Iterable[ParsedRule]) -> None:
        """Add those of a database's rules that the language can keep beside the other rules."""
        for rule in stated:
            with suppress(LookalikeError):
                for ways in alternatives_for(rule, self.evidence):
                    self.add(ways[:1] if rule.source == "generated" else ways, is_declared=True)

    def add_exact_first(
        self, relations: Iterable[Iterable[Derived]], dates: list[Expression]
    ) -> None:
        """Add formulas. One that is not exact waits, since a later one may fit the rows better.

        A part of one of the split `dates` is nearly that of any date close by, and must be exact.
        """
        waiting: list[tuple[float, Derived]] = []
        for ways in relations:
            first = None
            for way in ways:
                if self._fits(way, is_declared=False) and way.is_supported(self.evidence):
                    own = way.misfit(self.evidence.checked), way
                    first = first or own  # a later target is no better for its coarser precision
                    waiting.append(
                        (own[0] if way.target == first[1].target else max(own[0], first[0]), way)
                    )
                    if not waiting[-1][0] and self.add([waiting.pop()[1]]):
                        break
        parts = {name for date in dates for name in date.columns}
        waiting.sort(key=lambda own: own[0])
        self.add_all([way] for _, way in waiting if way.target not in parts)

    def add(self, ways: Iterable[AnyRule], *, is_declared: bool = False) -> bool:
        """Add the first alternative that fits the rules, and the rows. Return whether any did."""
        for way in ways:
            if any(way.text == rule.text for rule in self.rules):
                return True
            if not way.writes or not (isinstance(way, Restriction) or self._fits(way, is_declared)):
                continue
            if is_declared or not isinstance(way, Statement) or way.is_supported(self.evidence):
                self.rules.append(
                    way.within_range(self.evidence) if isinstance(way, Derived) else way
                )
                return True
        return False

    def _fits(self, way: AnyRule, is_declared: bool) -> bool:
        taken = {n for rule in self.rules if not isinstance(rule, Restriction) for n in rule.writes}
        taken |= self.evidence.given if is_declared else self.evidence.given | self.limited
        try:
            return taken.isdisjoint(way.writes) and bool(_in_order([*self.rules, way]))
        except CycleError:
            return False

    def restrict(self, new: Restriction) -> None:
        """Add a restriction, if shuffled rows that keep the rules on its columns can break it."""
        names, is_allowed = set(new.expression.columns), np.ones(len(self._shuffled), dtype=bool)
        for place, rule in enumerate(self.rules):
            if isinstance(rule, Restriction) and not names.isdisjoint(rule.expression.columns):
                if place not in self.violations:
                    self.violations[place] = rule.breaks(self._shuffled)
                is_allowed &= ~self.violations[place]
        violations = new.breaks(self._shuffled) & is_allowed
        if violations.sum() >= max(MIN_NEW_VIOLATIONS * is_allowed.sum(), 2):
            self.add([new])

    @cached_property
    def _shuffled(self) -> Rows:
        """Rows in which the learned columns are independent, and the rules compute the rest."""
        rules, rng = _in_order(self.rules), np.random.default_rng(0)
        learned = reduced(rules, self.evidence.sample.frame)
        frame = pl.DataFrame([c.gather(rng.integers(len(c), size=SHUFFLED_ROWS)) for c in learned])
        for rule in rules:
            frame = rule.restore(frame)
        return Rows(frame)


def _in_order(rules: Sequence[AnyRule]) -> list[AnyRule]:
    """Sort rules so that each runs after those that write its inputs, or raise `CycleError`.

    Restrictions come last, in the order given.
    """
    setting: list[Rule] = [rule for rule in rules if not isinstance(rule, Restriction)]
    writers = {name: place for place, rule in enumerate(setting) for name in rule.writes}
    before = {i: [writers[n] for n in rule.reads if n in writers] for i, rule in enumerate(setting)}
    ordered = [setting[place] for place in TopologicalSorter(before).static_order()]
    return [*ordered, *(rule for rule in rules if isinstance(rule, Restriction))]  # type: ignore[list-item]
