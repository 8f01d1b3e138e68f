"""The measures of what a learner gets out of the synthetic rows."""

from functools import partial
from typing import NamedTuple

import numpy as np

from lookalike import metrics
from lookalike.errors import listing
from lookalike.evaluation.fidelity import rank_associations
from lookalike.evaluation.figures import Measure, Score
from lookalike.evaluation.study import Depth, Study, shared
from lookalike.metrics.encoding import Frame, is_number, some

CHOSEN_TARGETS = 2
RESAMPLES = 40
LEAST_SKILL = 0.03
COMPATIBILITY_ROWS = 3_000
OTHER_KIND = "No target is of the kind that has this score."
SCORES = {
    "auc": "AUC | higher is better",
    "f1": "macro F1 | higher is better",
    "accuracy": "accuracy | higher is better",
    "r2": "R² | higher is better",
    "mae": "mean absolute error | lower is better",
    "mare": "MARE | lower is better",
}


class Trial(NamedTuple):
    """One learner's predictions of the holdout, from equally many rows of each table."""

    target: str
    learner: str
    synthetic: metrics.Predictions
    real: metrics.Predictions


@shared
def targets(study: Study) -> list[str]:
    """Those that were named, or else the columns that others say the most about."""
    if named := [name for name in study.real.targets if name in study.names]:
        return named
    train = some(study.narrowed(study.train), 5_000)
    strengths = np.abs(rank_associations(train) - np.eye(train.width))
    # What another column settles is too easy, and each level of a category takes its own trees.
    suits = (strengths.max(axis=1) < 0.97) * [
        (is_number(c) or c.n_unique() <= 3) and c.count() > len(c) / 2 for c in train
    ]
    merits = (strengths**2).sum(axis=1) * np.where(suits, 1, 1e-3)
    return [train.columns[i] for i in np.argsort(-merits, kind="stable")[:CHOSEN_TARGETS]]


def _equal_parts(study: Study, most: int) -> list[Frame]:
    rows = min(study.train.height, study.synthetic.height, most)
    return [some(study.synthetic, rows), some(study.train, rows)]


@shared
def trials(study: Study, learner: str) -> list[Trial]:
    """Each target's."""
    test, parts = some(study.holdout, study.learned_rows), _equal_parts(study, study.learned_rows)
    return [
        Trial(name, learner, *(metrics.train_and_test(t, test, name, learner) for t in parts))
        for name in targets(study)
    ]


def _loss(study: Study) -> list[Score]:
    """Skill is AUC above a half, or R² above 0, summed over the targets."""
    rng, skills = np.random.default_rng(0), np.zeros((1 + RESAMPLES, 2))
    for trial in trials(study, "boosting"):
        count = len(trial.real.truth)
        for own, rows in zip(
            skills, [np.arange(count), *rng.integers(count, size=(RESAMPLES, count))], strict=True
        ):
            own += [p.headline(rows) - p.chance for p in (trial.synthetic, trial.real)]
    skills = skills[~np.isnan(skills).any(axis=1)]
    (ours, real), scale = skills[0], study.crowding**0.5
    if real < max(LEAST_SKILL, 2 * scale * skills[:, 1].std()):
        raise metrics.UndefinedError(
            f"Even real rows do not predict {listing(targets(study))} clearly. Name another target."
        )
    loss = (real - ours) / real
    return [Score(loss, 0, loss, scale * np.diff(skills).std() / real)]


def _scores(study: Study, learner: str) -> list[Score]:
    """Means over the targets that have each score."""
    found = [(trial.synthetic.scores(), trial.real.scores()) for trial in trials(study, learner)]
    pairs = ([(ours[name], real[name]) for ours, real in found if name in real] for name in SCORES)
    return [Score(*np.mean(own, axis=0)) if own else Score(reason=OTHER_KIND) for own in pairs]


def _compatibility(study: Study) -> list[Score]:
    test, (synthetic, train) = (
        some(study.holdout, COMPATIBILITY_ROWS),
        _equal_parts(study, COMPATIBILITY_ROWS),
    )
    result = metrics.model_compatibility(train, synthetic, test, targets(study)[0])
    return [Score(result.gap, 0), Score(result.correlation, 1)]


def notes(study: Study) -> list[str]:
    """Which targets were chosen, if the user named none."""
    if study.real.targets or study.held_out is None or len(study.names) < 2:
        return []
    return [f"No target was named, so utility is that of predicting {listing(targets(study))}."]


MEASURES = [
    Measure(
        "utility",
        Depth.BRIEF,
        _loss,
        ["utility_loss | Skill lost | share of what real rows teach"],
    ),
    *(
        Measure(
            "utility",
            Depth.USUAL,
            partial(_scores, learner=learner),
            [
                f"{learner}_{name} | {learner.capitalize()}, {words}"
                for name, words in SCORES.items()
            ],
        )
        for learner in ("boosting", "forest", "linear")
    ),
    Measure(
        "utility",
        Depth.ALL,
        _compatibility,
        [
            "compatibility_gap | Model compatibility, mean gap | over 40 learners; lower is better",
            "compatibility_correlation | Model compatibility, rank correlation | 1 is best",
        ],
    ),
]
