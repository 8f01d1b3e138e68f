"""Evaluating one table by itself."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from lookalike.evaluation import (
    effects,
    fidelity,
    forms,
    leaks,
    model,
    privacy,
    sequences,
    small_tables,
    utility,
    validity,
)
from lookalike.evaluation.analysis import Findings, utility_verdict
from lookalike.evaluation.chart_data import ChartData
from lookalike.evaluation.data import Depth, EvaluationData
from lookalike.evaluation.results import MetricResult
from lookalike.evaluation.verdicts import MIN_ROWS, PASSING, Verdict, verdict_in_set, verdict_on
from lookalike.models import Progress
from lookalike.synthesis.real_values import ByTable

MEASURES = [
    *fidelity.MEASURES,
    *effects.MEASURES,
    *forms.MEASURES,
    *validity.MEASURES,
    *utility.MEASURES,
    *leaks.MEASURES,
    *privacy.MEASURES,
]


@dataclass(frozen=True)
class Evaluation:
    """All that a report says. It holds no real row, rare category or lone value.

    For a set of tables, `tables` has each table's evaluation, and `results` the worst of them.
    """

    rows: dict[str, int]
    verdicts: dict[str, Verdict]
    results: dict[str, MetricResult]
    notes: list[str]
    chart_data: ChartData
    real_values: ByTable  # those that a model stores, or else those that are seen in its output
    warning: str = ""
    tables: Mapping[str, "Evaluation"] = field(default_factory=dict)
    links: Mapping[str, list[MetricResult]] = field(default_factory=dict)
    joins: Mapping[str, MetricResult] = field(default_factory=dict)  # see `join_results`
    # By table of people, the attacks on their rows in all tables together
    people: Mapping[str, "Evaluation"] = field(default_factory=dict)
    kept: Sequence[str] = ()  # the tables that are kept as they are
    is_alone: bool = True  # whether it is of one table, and not of a set of tables
    is_cross_fitted: bool = False  # whether fits to halves of the rows stand in for a holdout
    analyses: Sequence[Findings] = ()
    relations: Sequence[validity.Relation] = ()  # the most broken first

    def with_analyses(self, analyses: Sequence[Findings]) -> "Evaluation":
        """Add the findings of the user's own analyses, which count towards utility."""
        verdict = utility_verdict(self.verdicts["utility"], analyses)
        return replace(self, analyses=analyses, verdicts=self.verdicts | {"utility": verdict})


def evaluate_table(data: EvaluationData, progress: Progress = lambda _: None) -> Evaluation:
    """Compute every metric up to the data's depth, and the verdicts that follow from them."""
    measures = [*MEASURES, *(model.MEASURES if data.model else [])]
    measures += sequences.MEASURES if data.real.schema.is_sequence else []
    measures = [measure for measure in measures if measure.depth <= data.depth]
    results: dict[str, MetricResult] = {}
    for index, measure in enumerate(measures):
        results |= {result.name: result for result in measure.results(data)}
        progress((index + 1) / len(measures))
    notes = data.notes + fidelity.notes(results) + validity.notes(data) + utility.notes(data)
    real_values = {data.real.name: leaks.real_values(data)}
    verdicts = {section: verdict_on(section, data, results) for section in PASSING}
    charts, relations = ChartData.of(data), validity.validity(data).relations
    return Evaluation(
        data.sizes, verdicts, results, notes, charts, real_values, relations=relations
    )


def evaluate_in_set(data: EvaluationData, progress: Progress, *, can_hold_out: bool) -> Evaluation:
    """Evaluate one table among several.

    If the set `can_hold_out` rows but this table has too few, its real rows serve as the reference.
    """
    found = evaluate_table(data, progress)
    results, notes = found.results, found.notes
    if can_hold_out and data.names and data.sizes["holdout"] < MIN_ROWS:
        more = [*small_tables.closeness_results(data), *small_tables.utility_results(data)]
        results, notes = results | {own.name: own for own in more}, [small_tables.NOTE, *notes]
    verdicts = {section: verdict_in_set(section, data, results) for section in PASSING}
    return replace(found, results=results, verdicts=verdicts, notes=notes)


def evaluate_people(data: EvaluationData, *, can_hold_out: bool) -> Evaluation:
    """Run the attacks that the verdict on privacy rests on, given one row for each person."""
    measures = (measure for measure in privacy.MEASURES if measure.depth == Depth.BRIEF)
    found = [result for measure in measures for result in measure.results(data)]
    if can_hold_out and data.sizes["holdout"] < MIN_ROWS:
        found += small_tables.closeness_results(data)
    results = {result.name: result for result in found}
    verdicts = {"privacy": verdict_in_set("privacy", data, results)}
    return Evaluation(data.sizes, verdicts, results, [], ChartData([], []), {})
