"""A figure beside its yardstick, and a measure that gives one or more."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from lookalike.evaluation.study import Depth, Study
from lookalike.metrics import UndefinedError
from lookalike.metrics.encoding import Frame

NAN = math.nan


class Score(NamedTuple):
    """What the synthetic rows score, and what real rows do in their place. NaN is not measured."""

    value: float = NAN
    reference: float = NAN
    excess: float = NAN  # the effect size that a verdict looks at: how much worse than real rows
    noise: float = 0  # its standard error
    reason: str = ""  # why there is no value
    subject: str = ""  # the columns that a worst value is of


@dataclass(frozen=True)
class Figure:
    """A score, with its name in JSON and its words for a reader."""

    name: str
    section: str
    label: str
    reading: str
    score: Score


@dataclass(frozen=True)
class Measure:
    """One computation. Each of its lines is `name | label | how to read it`."""

    section: str
    depth: Depth
    compute: Callable[[Study], Sequence[Score]]
    lines: Sequence[str]

    @classmethod
    def of(
        cls, section: str, depth: Depth, compute: Callable[[Study], Sequence[Score]], *lines: str
    ) -> Self:
        """A measure with its lines as further arguments."""
        return cls(section, depth, compute, lines)

    def figures(self, study: Study) -> list[Figure]:
        """One for each line."""
        return figures_of(self.section, lambda: self.compute(study), self.lines)


def figures_of(
    section: str, compute: Callable[[], Sequence[Score]], lines: Sequence[str]
) -> list[Figure]:
    """One figure for each line of a measure, with a reason where there is no value."""
    try:
        scores = compute()
    except UndefinedError as error:
        scores = [Score(reason=str(error))] * len(lines)
    figures = []
    for line, score in zip(lines, scores, strict=True):
        name, label, reading = line.split(" | ")
        if not math.isfinite(score.value):
            score = score._replace(
                value=NAN, reason=score.reason or "It has no value on such a table."
            )
        figures.append(Figure(name, section, label, reading, score))
    return figures


def beside(value: Any, reference: Callable[[], Any]) -> list[Score]:
    """Scores from a number or a tuple of them, and the same of real rows if that can be had."""
    values = np.atleast_1d(value).astype(float)
    try:
        references = np.broadcast_to(reference(), values.shape)
    except UndefinedError:
        references = np.full(len(values), NAN)
    return [Score(float(a), float(b)) for a, b in zip(values, references, strict=True)]


def both(
    metric: Callable[[Frame, Frame], Any], part: Callable[[Study, Frame], Frame] = Study.sampled
) -> Callable[[Study], list[Score]]:
    """Measure a part of the synthetic rows against the training rows, then of the holdout."""

    def compute(study: Study) -> list[Score]:
        train = part(study, study.train)
        value = metric(train, part(study, study.synthetic))
        return beside(value, lambda: metric(train, part(study, study.holdout)))

    return compute
