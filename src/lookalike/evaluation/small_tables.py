"""Completing the evaluation of a table, in a set, that has too few rows to spare a holdout.

Each real person is left out in turn, and then stands for a fresh person beside all the others.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from lookalike.evaluation import privacy, utility
from lookalike.evaluation.data import EvaluationData
from lookalike.evaluation.results import MetricResult, Score, results_of
from lookalike.evaluation.verdicts import MIN_ROWS
from lookalike.metrics.encoding import Frame, Space, subsample
from lookalike.metrics.neighbours import nearest

NOTE = (
    "This table has too few rows for a holdout. So each real person was compared with the other "
    "real people, and utility was tested on rows that the generator has seen."
)
LINES = (
    "near_copies | Near copies | share of rows; a risk if higher than among the real people",
    "altered_copies | Barely altered copies | as for near copies",
    "neighbour_share | Nearer a synthetic row than another person | share of people; 0.5 is ideal",
)


def closeness_results(data: EvaluationData) -> list[MetricResult]:
    """Compare the distances between synthetic and real people with those among real people."""
    return results_of("privacy", lambda: _closeness(data), LINES)


def utility_results(data: EvaluationData) -> Iterable[MetricResult]:
    """Test on half of the people, beside a learner that is trained on the other half."""
    half = data.real.choose(data.sizes["real"] // 2, np.random.default_rng(0))
    if min(half.sum(), (~half).sum()) < MIN_ROWS:
        too_few = Score(reason=f"It takes two halves of {MIN_ROWS} rows to test a learner.")
        return results_of("utility", lambda: [too_few], utility.MEASURES[0].lines)
    held = data.real.frame.filter(half)
    halved = replace(data, real=data.real.without(half), held_out=held, cache={})
    measures = (measure for measure in utility.MEASURES if measure.depth <= data.depth)
    return [result for measure in measures for result in measure.results(halved)]


def _closeness(data: EvaluationData) -> list[Score]:
    real, synthetic = (_one_row_each(data, table) for table in (data.real.frame, data.given))
    space = Space(real)
    among = nearest(space, real, real, 3).distances[:, 1:]
    between = nearest(space, synthetic, real, 2).distances
    near = [
        privacy.excess_share(privacy.are_near(between, ratio), privacy.are_near(among, ratio))
        for ratio in (privacy.NEAR, privacy.VERY_NEAR)
    ]
    # If the synthetic people are fresh, the nearest of all is one of them in proportion to their
    # number. Mutual neighbours are counted twice, so the error is taken to be a quarter larger.
    to_synthetic = nearest(space, real, synthetic).distances[:, 0]
    share = 0.5 + np.sign(among[:, 0] - to_synthetic).mean() / 2
    chance = max(synthetic.height / (synthetic.height + real.height - 1), 0.5)
    return [*near, Score(share, chance, share - chance, 1.25 * 0.5 / real.height**0.5)]


def _one_row_each(data: EvaluationData, table: Frame) -> Frame:
    """Take each person's first row, and of no more people than the real table has."""
    people, most = data.people(table), len(np.unique(data.real.person_ids))
    rows = table if people is None else table[np.unique(people, return_index=True)[1]]
    return data.comparable(subsample(rows, min(most, data.queries)))
