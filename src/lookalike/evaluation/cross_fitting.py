"""Completing the evaluation of a model that learned from all rows, and so has no holdout.

The method is fitted again to each half of the people, with the other half as the holdout. Only the
metrics that need a holdout are taken from those fits.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lookalike.evaluation import fidelity, leaks, privacy, utility
from lookalike.evaluation.chart_data import ChartData
from lookalike.evaluation.data import Depth, EvaluationData
from lookalike.evaluation.results import MetricResult, Score
from lookalike.evaluation.table import Evaluation
from lookalike.evaluation.verdicts import status_of, verdict_on
from lookalike.models import Progress

# A generator that keeps any statistic of n rows is somewhat closer to them than to other rows. So
# these metrics may exceed 0.5 by a factor over sqrt(n). The factors are about 1.6 times what a
# normal distribution of 11 columns scores on 100 rows (0.564 and 0.543).
CLOSENESS = {"holdout_share": 1.0, "membership_auc": 0.7}
# Without a holdout, fewer combinations can be searched. So a leak in the halves counts too.
SEARCHED_TWICE = "rare_combinations"
NOTE = (
    "The output was learned from all {:,} real rows. Its fidelity, copied rows and real values "
    "were checked against all of them. Utility, near copies and the attacks need a holdout, so "
    "they are the mean of two more fits, each to half of the people and judged by the other half."
)


def cross_fitted(
    whole: Evaluation, halves: Sequence[EvaluationData], progress: Progress
) -> Evaluation:
    """Add what the halves show to an evaluation of the output against all real rows."""
    shorter = min(halves, key=lambda half: half.sizes["real"])
    targets = tuple(utility.targets(shorter)) if shorter.names else ()
    halves = [
        half if half is shorter else replace(half, real=replace(half.real, targets=targets))
        for half in halves
    ]
    results = {name: _with_chance(result) for name, result in whole.results.items()}
    for index, measure in enumerate(
        measures := [*fidelity.MEASURES, *utility.MEASURES, *leaks.MEASURES, *privacy.MEASURES]
    ):
        own = [results[name] for name in measure.names if name in results]
        if any(_needs_holdout(result) or result.name == SEARCHED_TWICE for result in own):
            for found in zip(*map(measure.results, halves), strict=True):
                mean = _allowing_closeness(_mean(found), shorter.sizes["real"])
                if mean.name != SEARCHED_TWICE or _is_only_alarm(mean, results[mean.name]):
                    results[mean.name] = mean
        progress((index + 1) / len(measures))
    verdicts = {name: verdict_on(name, shorter, results) for name in ("utility", "privacy")}
    notes, charts = [NOTE.format(whole.rows["real"]), *whole.notes], whole.chart_data
    if shorter.depth > Depth.BRIEF:
        of_half = ChartData.of(shorter)
        charts = replace(charts, skills=of_half.skills, attacks=of_half.attacks)
        notes.append("The charts of utility and of the attacks show one of the two halves.")
    return replace(
        whole,
        verdicts=whole.verdicts | verdicts,
        results=results,
        notes=notes + utility.notes(shorter),
        chart_data=charts,
        is_cross_fitted=True,
    )


def _needs_holdout(result: MetricResult) -> bool:
    """Whether a metric has no value, or is a privacy metric that has nothing to compare with."""
    is_bare = result.section == "privacy" and math.isnan(result.score.reference)
    return bool(result.score.reason) or is_bare


def _is_only_alarm(result: MetricResult, other: MetricResult) -> bool:
    return status_of(result) == "fail" != status_of(other)


def _with_chance(result: MetricResult) -> MetricResult:
    """Give a fidelity metric that has no reference the value that chance is expected to give."""
    score = result.score
    if result.section != "fidelity" or not math.isnan(score.reference):
        return result
    return replace(result, score=score._replace(reference=score.value - score.excess))


def _mean(results: Sequence[MetricResult]) -> MetricResult:
    """Average the scores that have a value, as independent estimates.

    Utility needs them all, since a target that only one half predicts is that half's luck.
    """
    scores = [result.score for result in results if not result.score.reason]
    if not scores or (results[0].section == "utility" and len(scores) < len(results)):
        return next(result for result in results if result.score.reason)
    value, reference, excess, noise = np.mean([score[:4] for score in scores], axis=0).tolist()
    subject = max(scores, key=lambda score: score.excess).subject
    mean = Score(value, reference, excess, noise / len(scores) ** 0.5, subject=subject)
    return replace(results[0], score=mean)


def _allowing_closeness(result: MetricResult, rows: int) -> MetricResult:
    """Raise a metric's reference by the closeness that keeping statistics of few rows brings."""
    if result.name not in CLOSENESS:
        return result
    allowed, score = CLOSENESS[result.name] / rows**0.5, result.score
    score = score._replace(reference=score.reference + allowed, excess=score.excess - allowed)
    reading = f"{result.reading}; the reference allows for few rows"
    return replace(result, score=score, reading=reading)
