"""The check that synthetic rows keep the relations that hold between the real table's columns."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.stats import betabinom

from lookalike.arrays import Flags
from lookalike.data import SourceTable
from lookalike.errors import LookalikeError, listing
from lookalike.evaluation.data import Depth, EvaluationData, cached
from lookalike.evaluation.results import NAN, Measure, Score
from lookalike.evaluation.split import Split
from lookalike.evaluation.verdicts import LIMITS, SEVERITY, Status
from lookalike.evaluation.violations import repeats, violations
from lookalike.metrics import UndefinedError
from lookalike.metrics.encoding import Frame
from lookalike.rules import Evidence, Rule, find_rules
from lookalike.rules.regions import Regions
from lookalike.rules.unique import unique_combinations
from lookalike.schema.model import quoted
from lookalike.synthesis import Synthesizer
from lookalike.synthesis.table_model import user_tables

# These are judgements.
FALSE_ALARMS = 0.02  # the chance that fresh rows seem to break any of the relations
MIN_INDEPENDENT_ROWS = 30  # that a table counts as, even if it has fewer people
MAX_NAMED_LENGTH = 120  # characters of a relation in a sentence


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
    rules, unchecked = _rules(data.real)
    tables = [data.sampled(table) for table in _tables(data)]
    flags: dict[str, list[Flags]] = {}
    for rule in rules:
        try:
            flags[rule.text] = [
                violations(rule, table, data.real.frame, are_real=index == 0)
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
        worst = max(relations, key=_badness).text
        any_rule = _relation(data, worst, tables, union, 1, sum(map(choices.__getitem__, flags)))
    found = unique_combinations(_evidence(data.real, searches=True))
    relations += unique_relations(data, list(dict.fromkeys(_declared_unique(data.real) + found)))
    return Validity(sorted(relations, key=_badness, reverse=True), any_rule, unchecked)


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
        rows, real, broken[name] = synthetic.table(name), train.table(name), set()
        for rule in (rule for part in parts if part.plan for rule in part.encoder.rules):
            with suppress(UndefinedError):  # the rule involves another table
                if violations(rule, rows, real).any():
                    broken[name].add(rule.text)
    return broken


def notes(data: EvaluationData) -> list[str]:
    """Name the rules that could not be checked."""
    unchecked = validity(data).unchecked
    reason = "Rules not checked, since this table alone lacks the columns or values that they need"
    return [f"{reason}: {listing(unchecked)}."] * bool(unchecked)


def _tables(data: EvaluationData) -> list[Frame]:
    return [data.real.frame, data.given, *([] if data.held_out is None else [data.held_out])]


def _declared_unique(real: SourceTable) -> list[tuple[str, ...]]:
    return list(dict.fromkeys([*real.schema.unique, *real.table.layout.keys.unique]))


def _evidence(real: SourceTable, *, searches: bool) -> Evidence:
    schema = real.with_schema(find_rules=searches).schema
    return Evidence(real.frame, schema, real.summaries, real.people)


def _rules(real: SourceTable) -> tuple[list[Rule], list[str]]:
    """Return the found and the declared rules, and the texts of the declared ones that fail.

    A declared rule may name another table's column, and then cannot be built from this table.
    """
    with suppress(LookalikeError):
        return [*find_rules(_evidence(real, searches=True), real.rules)], []
    rules: list[Rule] = [*find_rules(_evidence(real, searches=True), [])]
    unusable = []
    for declared in real.rules:
        try:
            rules += find_rules(_evidence(real, searches=False), [declared])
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
    """Summarise the flags of the real rows, the synthetic rows and any holdout.

    The number of fresh rows that break a relation is beta-binomial, given the real rows that do.
    Each of the `rules` behind the flags adds one row to those, since it was chosen for holding in
    the real rows. The relation is one of `tests`, which share `FALSE_ALARMS`.
    """
    real, synthetic, holdout = [*(float(own.mean()) for own in flags), NAN][:3]
    share = float(np.fmax(real, holdout))
    clustering = max(_clustering(data, *pair) for pair in zip(tables, flags, strict=True))
    seen, drawn = (
        max(round(len(own) / clustering), min(len(own), MIN_INDEPENDENT_ROWS)) for own in flags[:2]
    )
    chances = betabinom.pmf(
        np.arange(drawn + 1), drawn, share * seen + rules, (1 - share) * seen + 1
    )
    most = int(np.searchsorted(np.cumsum(chances), 1 - FALSE_ALARMS / tests))
    return Relation(text, real, synthetic, holdout, max((most + 0.5) / drawn - share, 0.5 / drawn))


def _clustering(data: EvaluationData, table: Frame, flags: Flags) -> float:
    """Return the mean number of flagged rows of a flagged row's person, or 1 if there is none."""
    if not flags.any():
        return 1.0
    if (people := data.people(table)) is None:
        return data.design_effect
    return float(np.bincount(people[flags])[people[flags]].mean())


def _badness(relation: Relation) -> tuple[int, float, float]:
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
