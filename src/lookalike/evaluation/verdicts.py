"""Turning metric results into a verdict on fidelity, utility and privacy."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from lookalike.errors import listing
from lookalike.evaluation.data import EvaluationData
from lookalike.evaluation.forms import LEAST_BROKEN, LEAST_LOST, LEAST_ODD
from lookalike.evaluation.privacy import closest_columns
from lookalike.evaluation.results import MetricResult, Score
from lookalike.evaluation.utility import UNPREDICTABLE

Status = Literal["pass", "warn", "fail", "unknown"]
SEVERITY: dict[Status | None, int] = {None: 0, "unknown": 0, "pass": 0, "warn": 1, "fail": 2}
MIN_STANDARD_ERRORS = 3  # an excess must reach this many standard errors to count
MIN_ROWS = 30  # with fewer rows in a table, no section passes; a judgement


class Limit(NamedTuple):
    """The excess over real rows at which a metric warns or fails, and the message to show."""

    warn: float
    fail: float
    finding: str
    total_loss: str = ""  # the message instead, where a share that is lost reaches 1

    def status(self, score: Score) -> Status:
        """Judge an excess, which counts if it reaches the limit and is too large to be chance."""
        if score.excess < max(self.warn, MIN_STANDARD_ERRORS * score.noise):
            return "pass"
        return "fail" if score.excess >= self.fail else "warn"


FORM_FINDING = "Only {:.0%} of the cells of {subject}, against {reference:.0%} of real cells."
# The limits are judgements. They were chosen while looking at the twelve public tables on which
# benchmarks/controls.py checks that fresh real rows pass, and that copied or shuffled rows fail
# (see "The report" in docs/benchmarks.md). Those controls do not cover sequences, related tables
# or the metrics that only --all computes.
LIMITS = {
    "column_error": Limit(0.03, 0.06, "The columns' distributions are off by {:.0%} on average."),
    "worst_column_error": Limit(0.1, 0.25, "The distribution of {subject} is off by {:.0%}."),
    "pair_error": Limit(0.04, 0.08, "Pairs of columns are off by {:.0%} on average."),
    "worst_association_gap": Limit(0.18, 0.25, "The association of {subject} is off by {:.2f}."),
    "effect_lost": Limit(
        0.5,
        0.75,
        "The clear association of {subject} loses {:.0%} of its size.",
        "The clear association of {subject} is gone or reversed.",
    ),
    "valid_cells": Limit(LEAST_BROKEN, 0.2, FORM_FINDING),
    "usual_cells": Limit(LEAST_ODD, math.inf, FORM_FINDING),
    "made_up_effect_lost": Limit(
        LEAST_LOST,
        0.75,
        "The clear association of {subject} is lost. If those numbers or dates are no "
        "identifiers, give their kind in the schema.",
    ),
    "rules_broken": Limit(
        0, 0.02, "{:.2%} of the rows break {subject}, against {reference:.2%} of real rows."
    ),
    "invalid_rows": Limit(
        0.05, 0.05, "{:.1%} of the rows break at least one rule, such as {subject}."
    ),
    "detection_auc": Limit(
        0.15, 0.22, "A classifier tells synthetic rows from real ones, with an AUC of {:.2f}."
    ),
    "sequence_lengths": Limit(0.07, 0.15, "The lengths of the sequences are off by {:.0%}."),
    "lag_correlation": Limit(0.15, 0.3, "The lag-one correlation of {subject} is off by {:.2f}."),
    "key_validity": Limit(
        1, 1, "Only {:.2%} of the keys join, against {reference:.2%} of real keys."
    ),
    "children_per_parent": Limit(
        0.07, 0.15, "The numbers of child rows per parent are off by {:.0%}."
    ),
    "parent_child_trend": Limit(0.15, 0.3, "The association of {subject} is off by {:.2f}."),
    "utility_loss": Limit(
        0.2,
        0.4,
        "A model trained on the synthetic rows loses {:.0%} of its skill.",
        "A model trained on the synthetic rows predicts no better than guessing.",
    ),
    "copied_details": Limit(
        3, 3, "{:,.0f} real identifiers, names or texts reappear in {subject}."
    ),
    "rare_values": Limit(
        3, 3, "{:,.0f} rare values (of fewer than five people) reappear in {subject}."
    ),
    "rare_combinations": Limit(
        3, 3, "{:,.0f} combinations unique to one person reappear in {subject}."
    ),
    "unique_copies": Limit(3, 3, "{:,.0f} rows unique to one person are copied exactly."),
    "isolated_copies": Limit(
        3, 3, "{:,.0f} rows that are far from all other rows are copied exactly."
    ),
    "whole_copies": Limit(3, 3, "{:,.0f} rows are copied together with {subject}."),
    "exact_matches": Limit(0.02, 0.04, "{:.1%} of the rows equal a training row."),
    "near_copies": Limit(0.025, 0.05, "{:.1%} of the rows are near copies of a training row."),
    "altered_copies": Limit(0.005, 0.005, "{:.1%} of the rows are training rows, barely altered."),
    "holdout_share": Limit(
        0.05, 0.08, "{:.0%} of the rows are nearer a training row than a holdout row."
    ),
    "membership_auc": Limit(
        0.05, 0.08, "An attack tells who was in the training table, with an AUC of {:.2f}."
    ),
    "neighbour_share": Limit(
        0.1, 0.15, "{:.0%} of the real people are nearer a synthetic row than another real one."
    ),
    "singling_out": Limit(
        0.15, 0.3, "A description singles out a real person, at a risk of {:.2f}."
    ),
    "linkability": Limit(0.1, 0.2, "Parts of a person's row can be linked, at a risk of {:.2f}."),
    "inference": Limit(0.2, 0.4, "A person's {subject} can be inferred, at a risk of {:.2f}."),
    "shadow_auc": Limit(
        0.05, 0.08, "The model gives away who it was trained on, with an AUC of {:.2f}."
    ),
}
# For each section: the metric that must have a value for a pass, and the message for a pass.
PASSING = {
    "fidelity": (
        "column_error",
        "Columns, pairs and whole rows are about as close to the real ones as other real rows are.",
    ),
    "utility": (
        "utility_loss",
        "A model trained on the synthetic rows predicts real rows nearly as well as a model "
        "trained on real rows.",
    ),
    "privacy": (
        "membership_auc",
        "These attacks found no more in the synthetic rows than in unseen real rows. This is "
        "evidence, not a guarantee.",
    ),
}
ONLY_MADE_UP = {
    "fidelity": "It has only identifiers, personal details and free text, all of the real form.",
    "privacy": "It has only identifiers, personal details and free text, and no more real ones "
    "reappear than chance explains.",
}
WITHOUT_HOLDOUT = (
    "No rare value or row is copied, and the synthetic rows are no nearer to real people than "
    "those are to each other. There were too few people for the attacks that need a holdout."
)


@dataclass(frozen=True)
class Verdict:
    """A status and the reasons for it, the most serious reason first."""

    level: Status
    reasons: list[str]
    applies: bool = True  # false if it is unknown only because the table has nothing to test


def status_of(result: MetricResult) -> Status | None:
    """Return a metric's status, or None if the metric has no limit or no excess."""
    limit, score = LIMITS.get(result.name), result.score
    return None if limit is None or math.isnan(score.excess) else limit.status(score)


def limit_text(result: MetricResult) -> str:
    """State a metric's excess and the limits that apply to it, which chance may have raised."""
    if not status_of(result):
        return ""
    limit, score = LIMITS[result.name], result.score
    warn, fail = (max(own, MIN_STANDARD_ERRORS * score.noise) for own in (limit.warn, limit.fail))
    digits = 3  # or as many more as it takes to tell the excess from a limit that it is under
    while any(
        f"{score.excess:.{digits}g}" == f"{own:.{digits}g}"
        for own in (warn, fail)
        if own > score.excess
    ):
        digits += 1
    excess, warns, fails = (
        np.format_float_positional(own, digits, fractional=False, trim="-")
        for own in (max(score.excess, 0), warn, fail)
    )
    if math.isinf(fail):
        return f"the excess is {excess}, and it warns at {warns}"
    warning = f"warns at {warns} and " if warn < fail else ""
    return f"the excess is {excess}, and it {warning}fails at {fails}"


def verdict_on(section: str, data: EvaluationData, results: Mapping[str, MetricResult]) -> Verdict:
    """Give a section the worst status of its metrics."""
    in_section = [result for result in results.values() if result.section == section]
    failed = [result for result in in_section if status_of(result) == "fail"]
    warned = [result for result in in_section if status_of(result) == "warn"]
    if failed or warned:
        return Verdict("fail" if failed else "warn", [_reason(data, r) for r in (*failed, *warned)])
    needed, meaning = PASSING[section]
    if reason := results[needed].score.reason:
        return Verdict("unknown", [reason])
    tables = ("real", "synthetic") if section == "fidelity" else data.sizes
    if min(data.sizes[table] for table in tables) < MIN_ROWS:
        return Verdict("unknown", [f"A verdict needs at least {MIN_ROWS} rows in each table."])
    if section == "utility" and results[needed].score.excess >= LIMITS[needed].fail:
        doubt = "With so few rows to test on, that may be chance."
        return Verdict("unknown", [f"{finding(results[needed])} {doubt}"])
    return Verdict("pass", [meaning])


def verdict_in_set(
    section: str, data: EvaluationData, results: Mapping[str, MetricResult]
) -> Verdict:
    """Give the verdict of one table among several, which may be short or lack learned columns.

    It passes only if the tests that were run cover all its columns, and it says which those were.
    """
    verdict = verdict_on(section, data, results)
    if verdict.level != "unknown":
        return verdict
    rows = min(data.sizes["real"], data.sizes["synthetic"])
    measured = {n: own for n, own in results.items() if own.section == section and status_of(own)}
    if not data.names:
        if not measured:
            return Verdict("unknown", ["It has no values that this section tests."], applies=False)
        return Verdict("pass", [ONLY_MADE_UP[section]])
    if section == "utility":
        score = results["utility_loss"].score
        varying = sum(column.n_unique() > 1 for column in data.train)
        if varying < 2 or score.reason.startswith(UNPREDICTABLE):
            return replace(verdict, applies=False)
        if measured and rows >= 2 * MIN_ROWS and score.excess < LIMITS["utility_loss"].fail:
            return Verdict("pass", [PASSING[section][1]])
    # In a short table, an excess that might well be chance is still reason enough not to pass.
    if "neighbour_share" in measured and (rows >= MIN_ROWS or all(map(_is_nil, measured.values()))):
        return Verdict("pass", [WITHOUT_HOLDOUT])
    if "neighbour_share" in measured:
        return Verdict(
            "unknown", ["Some rows are close to real ones, and too few to rule out chance."]
        )
    return verdict


def _is_nil(result: MetricResult) -> bool:
    """Whether an excess is under one row, and under its limit or one standard error."""
    return result.score.excess < min(max(LIMITS[result.name].warn, result.score.noise), 1)


def _reason(data: EvaluationData, result: MetricResult) -> str:
    """Return the finding. A privacy finding about whole rows also names the closest columns."""
    if result.section != "privacy" or result.score.subject:
        return finding(result)
    return f"{finding(result)} The rows agree most in {listing(closest_columns(data))}."


def finding(result: MetricResult) -> str:
    """Describe in one sentence what a metric that warns or fails has found."""
    limit, score = LIMITS[result.name], result.score
    text = limit.total_loss if limit.total_loss and score.value >= 1 else limit.finding
    return text.format(score.value, subject=score.subject, reference=score.reference)
