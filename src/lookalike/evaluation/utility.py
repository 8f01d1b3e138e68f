"""Utility metrics: how well a model trained on synthetic rows predicts real holdout rows."""

from functools import partial
from typing import NamedTuple

import numpy as np

from lookalike import metrics
from lookalike.errors import listing
from lookalike.evaluation.data import Depth, EvaluationData, cached
from lookalike.evaluation.fidelity import rank_associations
from lookalike.evaluation.results import Measure, Score
from lookalike.metrics.encoding import Frame, is_number, subsample

LEARNERS = ("boosting", "forest", "linear")
CHOSEN_TARGETS = 2
BOOTSTRAP_SAMPLES = 40
MIN_SKILL = 0.03  # below this real skill, the share lost is too noisy to report; a judgement
COMPATIBILITY_ROWS = 3_000
OTHER_KIND = "This score does not apply to the type of any target."
UNPREDICTABLE = "Even a model trained on real rows cannot predict"
SCORES = {
    "auc": "AUC | higher is better",
    "f1": "macro F1 | higher is better",
    "accuracy": "accuracy | higher is better",
    "r2": "R² | higher is better",
    "mae": "mean absolute error | lower is better",
    "mare": "MARE | lower is better",
}


class Trial(NamedTuple):
    """A learner's holdout predictions after training on equally many synthetic or real rows."""

    target: str
    synthetic: metrics.Predictions
    real: metrics.Predictions


@cached
def targets(data: EvaluationData) -> list[str]:
    """Return the named targets, or else the columns most associated with other columns."""
    if named := [name for name in data.real.targets if name in data.names]:
        return named
    train = subsample(data.narrowed(data.train), 5_000)
    strengths = np.abs(rank_associations(train) - np.eye(train.width))
    # Avoid columns that another column determines (too easy), that are mostly missing, or that
    # have many categories (slow, because boosting fits separate trees for each category).
    is_suitable = (strengths.max(axis=1) < 0.97) * [
        (is_number(c) or c.n_unique() <= 3) and c.count() > len(c) / 2 for c in train
    ]
    merits = (strengths**2).sum(axis=1) * np.where(is_suitable, 1, 1e-3)
    ranked = [train.columns[i] for i in np.argsort(-merits, kind="stable")]
    return ([n for n in ranked if train[n].drop_nulls().n_unique() > 1] or ranked)[:CHOSEN_TARGETS]


def _equal_samples(data: EvaluationData, most: int) -> list[Frame]:
    rows = min(data.train.height, data.synthetic.height, most)
    return [subsample(data.synthetic, rows), subsample(data.train, rows)]


@cached
def trials(data: EvaluationData, learner: str) -> list[Trial]:
    """Train the learner on synthetic rows and on real rows, once for each target."""
    test = subsample(data.holdout, data.learned_rows)
    parts = _equal_samples(data, data.learned_rows)
    return [
        Trial(name, *(metrics.train_and_test(t, test, name, learner) for t in parts))
        for name in targets(data)
    ]


def _loss(data: EvaluationData) -> list[Score]:
    """Score the share of skill lost by training on synthetic rows, with a bootstrap error.

    Skill is the AUC minus 0.5, or R², summed over the targets.
    """
    rng, skills = np.random.default_rng(0), np.zeros((1 + BOOTSTRAP_SAMPLES, 2))
    for trial in trials(data, "boosting"):
        count = len(trial.real.truth)
        resamples = [np.arange(count), *rng.integers(count, size=(BOOTSTRAP_SAMPLES, count))]
        for total, rows in zip(skills, resamples, strict=True):
            total += [p.headline(rows) - p.chance for p in (trial.synthetic, trial.real)]
    skills = skills[~np.isnan(skills).any(axis=1)]
    (synthetic, real), scale = skills[0], data.design_effect**0.5
    if real < max(MIN_SKILL, 2 * scale * skills[:, 1].std()):
        raise metrics.UndefinedError(
            f"{UNPREDICTABLE} {listing(targets(data))} well. Name another target."
        )
    loss = (real - synthetic) / real
    # R² has no lower bound, but no more than all skill can be lost. The error shrinks in step.
    loss, noise = np.array([loss, scale * np.diff(skills).std() / real]) / max(loss, 1)
    return [Score(loss, 0, loss, noise)]


def _scores(data: EvaluationData, learner: str) -> list[Score]:
    """Average each score in `SCORES` over the targets to which the score applies."""
    found = [(trial.synthetic.scores(), trial.real.scores()) for trial in trials(data, learner)]
    pairs = (
        [(synthetic[name], real[name]) for synthetic, real in found if name in real]
        for name in SCORES
    )
    return [Score(*np.mean(pair, axis=0)) if pair else Score(reason=OTHER_KIND) for pair in pairs]


def _compatibility(data: EvaluationData) -> list[Score]:
    test = subsample(data.holdout, COMPATIBILITY_ROWS)
    synthetic, train = _equal_samples(data, COMPATIBILITY_ROWS)
    result = metrics.model_compatibility(train, synthetic, test, targets(data)[0])
    return [Score(result.gap, 0), Score(result.correlation, 1)]


def notes(data: EvaluationData) -> list[str]:
    """Say which targets were chosen, if the user named none."""
    if data.real.targets or data.held_out is None or len(data.names) < 2:
        return []
    return [f"No target was named, so utility is measured on {listing(targets(data))}."]


def _score_lines(learner: str) -> list[str]:
    return [f"{learner}_{name} | {learner.capitalize()}, {words}" for name, words in SCORES.items()]


_brief, _usual, _all = (partial(Measure, "utility", depth) for depth in Depth)
MEASURES = [
    _brief(_loss, "utility_loss | Skill lost | share of the skill learned from real rows"),
    *(_usual(partial(_scores, learner=name), *_score_lines(name)) for name in LEARNERS),
    _all(
        _compatibility,
        "compatibility_gap | Model compatibility, mean difference | over 40 learners; "
        "lower is better",
        "compatibility_correlation | Model compatibility, rank correlation | 1 is best",
    ),
]
