"""The check that synthetic rows keep the relations that hold between the real table's columns."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.stats import betabinom

from lookalike.arrays import Flags, Integers
from lookalike.data import Dataset, SourceTable
from lookalike.errors import LookalikeError, listing
from lookalike.evaluation.data import Depth, EvaluationData, cached
from lookalike.evaluation.results import NAN, Measure, Score
from lookalike.evaluation.split import Split
from lookalike.evaluation.verdicts import LIMITS, SEVERITY, Status
from lookalike.evaluation.violations import repeats, violations, wrong_totals
from lookalike.io import columns_of
from lookalike.metrics import UndefinedError
from lookalike.metrics.encoding import Frame
from lookalike.rules import Evidence, ParsedRule, Rule, find_rules
from lookalike.rules.regions import Regions
from lookalike.rules.unique import unique_combinations
from lookalike.schema import Column, summaries_of
from lookalike.schema.model import quoted
from lookalike.synthesis import Synthesizer
from lookalike.synthesis.table_model import user_tables

# These are judgements.
FALSE_ALARMS = 0.02  # the chance that fresh rows seem to break any of the relations
MIN_INDEPENDENT_ROWS = 30  # that a table counts as, even if it has fewer people
MAX_NAMED_LENGTH = 120  # characters of a relation in a sentence
MOST_GIVEN = 40  # columns of each parent, among which rules are searched for


@dataclass(frozen=True)
class Relation:
    """A relation, with the share of each table's rows that break it. NaN means no holdout."""

    text: str
    real: float
    synthetic: float
    holdout: float
    chance: float  # the greatest excess over real rows that fresh rows would show

    @property
    def name(self) -> str:
        """The text, cut short enough for a sentence."""
        is_long = len(self.text) > MAX_NAMED_LENGTH
        return f"{self.text[:MAX_NAMED_LENGTH]} ..." if is_long else self.text

    @property
    def score(self) -> Score:
        """The synthetic share, with its excess over the larger of the two real shares."""
        reference = self.real if np.isnan(self.holdout) else self.holdout
        excess = self.synthetic - max(self.real, reference)
        # A verdict asks for three times the noise.
        return Score(self.synthetic, reference, excess, self.chance / 3, subject=self.name)

    @property
    def status(self) -> Status:
        """`warn` or `fail` if the synthetic rows break the relation beyond chance."""
        return LIMITS["rules_broken"].status(self.score)


class Validity(NamedTuple):
    """The relations, the most broken first, and the texts of those that could not be checked."""

    relations: list[Relation]
    any_rule: Relation | None  # the rows that break at least one rule
    unchecked: list[str]


@cached
def validity(data: EvaluationData) -> Validity:
    """Check the rules that are found in the real rows or declared, and the unique combinations."""
    rules, unchecked = _rules(data)
    whole = [a.hstack(b) for a, b in zip(_tables(data), data.of_parents, strict=False)]
    whole = whole or _tables(data)
    tables = [data.sampled(table) for table in whole]
    flags: dict[str, list[Flags]] = {}
    for rule in rules:
        try:
            flags[rule.text] = [
                violations(rule, table, whole[0], are_real=index == 0)
                for index, table in enumerate(tables)
            ]
        except UndefinedError:
            unchecked.append(rule.text)
    # Each prototype of a region was placed to suit the real rows, as a whole rule is chosen to.
    choices = {r.text: len(r.prototypes) // 4 + 1 if isinstance(r, Regions) else 1 for r in rules}
    relations = [
        _relation(data, t, tables, own, len(flags), choices[t]) for t, own in flags.items()
    ]
    any_rule = None
    if flags:
        union = [np.any(own, axis=0) for own in zip(*flags.values(), strict=True)]
        worst = max(relations, key=badness).text
        any_rule = _relation(data, worst, tables, union, 1, sum(map(choices.__getitem__, flags)))
    found = unique_combinations(_evidence(data.real, searches=True))
    relations += unique_relations(data, list(dict.fromkeys(_declared_unique(data.real) + found)))
    return Validity(sorted(relations, key=badness, reverse=True), any_rule, unchecked)


def unique_relations(
    data: EvaluationData, combinations: Sequence[tuple[str, ...]]
) -> list[Relation]:
    """Give the share of rows that repeat an earlier row in each combination of columns.

    Repeats grow with the rows, so no table gives more rows than the real one has. Combinations
    that a table lacks are left out, and no repeat of a declared one is put down to chance.
    """
    tables = [table.head(data.real.frame.height) for table in _tables(data)]
    relations = []
    for names in combinations:
        if all(set(names) <= set(table.columns) for table in tables):
            text = f"unique {', '.join(map(quoted, names))}"
            flags = [repeats(names, table) for table in tables]
            own = _relation(data, text, tables, flags, len(combinations))
            is_declared = names in _declared_unique(data.real)
            relations.append(replace(own, chance=0.5 / len(flags[1])) if is_declared else own)
    return relations


def broken_rules(model: Synthesizer, train: Split, synthetic: Split) -> dict[str, set[str]]:
    """For each table, give the texts of the model's own rules that any synthetic row breaks."""
    broken: dict[str, set[str]] = {}
    for name, table in user_tables(model.tables).items():
        parts = [model.tables[table.head.table], table] if table.head else [table]
        rows, real = (
            Frame([*own.table(name), *own.of_parents(name)]) for own in (synthetic, train)
        )
        broken[name] = {own.text for own in table.totals if wrong_totals(own, synthetic).any()}
        for rule in (rule for part in parts if part.plan for rule in part.encoder.rules):
            with suppress(UndefinedError):  # the rule involves a derived column
                if violations(rule, rows, real).any():
                    broken[name].add(rule.text)
    return broken


def parents_kinds(real: Dataset, name: str) -> dict[str, Column]:
    """Choose the columns of a table's parents among which to search for rules, times first.

    Only those of a public table stay public, and so may have their values in a rule's text.
    """
    child, kinds = real.tables[name], dict[str, Column]()
    has_text = any(child.frame[column].dtype == pl.String for column in child.schema.columns)
    for link in (link for link in child.links if link.role != "implied"):
        parent = real.tables[link.table]
        columns = [
            (link.prefix + n, own.model_copy(update={"public": parent.role == "public"}))
            for n, own in parent.schema.columns.items()
            if own.is_learned or (has_text and n not in link.to)
        ]
        kinds |= dict(sorted(columns, key=lambda pair: pair[1].kind != "time")[:MOST_GIVEN])
    return {column: kind for column, kind in kinds.items() if column not in child.frame}


def notes(data: EvaluationData) -> list[str]:
    """Name the rules that could not be checked."""
    unchecked = validity(data).unchecked
    reason = "Rules not checked, since a table lacks the columns or values that they need"
    return [f"{reason}: {listing(unchecked)}."] * bool(unchecked)


def _tables(data: EvaluationData) -> list[Frame]:
    return [data.real.frame, data.given, *([] if data.held_out is None else [data.held_out])]


def _declared_unique(real: SourceTable) -> list[tuple[str, ...]]:
    return list(dict.fromkeys([*real.schema.unique, *real.table.layout.keys.unique]))


def _evidence(real: SourceTable, *, searches: bool) -> Evidence:
    schema = real.with_schema(find_rules=searches).schema
    return Evidence(real.frame, schema, real.summaries, real.people)


def _with_parents(data: EvaluationData) -> SourceTable:
    """Return the real rows with their parents' columns, which no rule may count as public."""
    if not data.parents_kinds:
        return data.real
    theirs = columns_of(data.of_parents[0], data.parents_kinds)
    kinds = {n: own.model_copy(update={"public": False}) for n, own in data.parents_kinds.items()}
    real = data.real.with_columns(data.real.frame.hstack(theirs), kinds)
    summaries = summaries_of(theirs, real.schema, real.people)
    return replace(real, summaries={**real.summaries, **summaries})


def _rules(data: EvaluationData) -> tuple[list[Rule], list[str]]:
    """Return the found and the declared rules, and the texts of the declared ones that fail."""
    real, given = _with_parents(data), frozenset(data.parents_kinds)
    unlisted = [name for name, column in data.parents_kinds.items() if not column.public]

    def found(declared: Sequence[ParsedRule], *, searches: bool) -> list[Rule]:
        evidence = replace(_evidence(real, searches=searches), given=given)
        return [*find_rules(evidence, declared, unlisted)]

    with suppress(LookalikeError):
        return found(real.rules, searches=True), []
    rules, unusable = found([], searches=True), []
    for declared in real.rules:
        try:
            rules += found([declared], searches=False)
        except LookalikeError:
            unusable.append(declared.text)
    return rules, unusable


def _relation(
    data: EvaluationData,
    text: str,
    tables: Sequence[Frame],
    flags: Sequence[Flags],
    tests: int,
    rules: int = 1,
) -> Relation:
    clustering = max(_clustering(data, *pair) for pair in zip(tables, flags, strict=True))
    return relation_of(text, flags, clustering, tests, rules)


def relation_of(
    text: str, flags: Sequence[Flags], clustering: float, tests: int, rules: int = 1
) -> Relation:
    """Summarise the flags of the real rows, the synthetic rows and any holdout.

    The number of fresh rows that break a relation is beta-binomial, given the real rows that do.
    Each of the `rules` behind the flags adds one row to those, since it was chosen for holding in
    the real rows. The relation is one of `tests`, which share `FALSE_ALARMS`. Flagged rows come in
    groups of `clustering`.
    """
    real, synthetic, holdout = [*(float(own.mean()) for own in flags), NAN][:3]
    share = float(np.fmax(real, holdout))
    seen, drawn = (
        max(round(len(own) / clustering), min(len(own), MIN_INDEPENDENT_ROWS)) for own in flags[:2]
    )
    chances = betabinom.pmf(
        np.arange(drawn + 1), drawn, share * seen + rules, (1 - share) * seen + 1
    )
    most = int(np.searchsorted(np.cumsum(chances), 1 - FALSE_ALARMS / tests))
    return Relation(text, real, synthetic, holdout, max((most + 0.5) / drawn - share, 0.5 / drawn))


def _clustering(data: EvaluationData, table: Frame, flags: Flags) -> float:
    if not flags.any():
        return 1.0
    people = data.people(table)
    return data.design_effect if people is None else flagged_per_person(people, flags)


def flagged_per_person(people: Integers, flags: Flags) -> float:
    """Return the mean number of flagged rows of a flagged row's person, or 1 if there is none."""
    counts = np.unique(people[flags], return_counts=True)[1]
    return float((counts**2).sum() / counts.sum()) if flags.any() else 1.0


def badness(relation: Relation) -> tuple[int, float, float]:
    """Order relations by their status, and then by how often they are broken."""
    return SEVERITY[relation.status], max(relation.score.excess, 0), relation.synthetic


def _scores(data: EvaluationData) -> list[Score]:
    found, none = validity(data), Score(reason="There is no rule to check.")
    worst = found.relations[0].score if found.relations else none
    return [worst, found.any_rule.score if found.any_rule else none]


MEASURES = [
    Measure(
        "fidelity",
        Depth.BRIEF,
        _scores,
        "rules_broken | Relation broken, worst | share of rows",
        "invalid_rows | Rows that break any rule | share of rows",
    )
]
