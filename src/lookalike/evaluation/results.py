"""The result of a metric, and the declaration of a computation that yields metrics."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from lookalike.evaluation.data import Depth, EvaluationData
from lookalike.metrics import UndefinedError
from lookalike.metrics.encoding import Frame

NAN = math.nan


class Score(NamedTuple):
    """A metric's value for the synthetic rows and for real rows. NaN means not measured."""

    value: float = NAN
    reference: float = NAN  # the value that real rows, or chance, would give
    excess: float = NAN  # how much worse than real rows; verdicts use this effect size
    noise: float = 0  # the standard error of the excess
    reason: str = ""  # why there is no value
    subject: str = ""  # the columns in which the worst value was found


Compute = Callable[[EvaluationData], list[Score]]


@dataclass(frozen=True)
class MetricResult:
    """A score with its JSON name, its report section, its label and a hint on how to read it."""

    name: str
    section: str
    label: str
    reading: str
    score: Score


class Measure:
    """A computation that yields one or more metrics.

    `lines` describes each score that `compute` returns, as `name | label | how to read it`.
    """

    def __init__(self, section: str, depth: Depth, compute: Compute, *lines: str) -> None:
        self.section, self.depth, self.compute, self.lines = section, depth, compute, lines

    @property
    def names(self) -> list[str]:
        """The names of the metrics."""
        return [line.split(" | ")[0] for line in self.lines]

    def results(self, data: EvaluationData) -> list[MetricResult]:
        """Run the computation and return one result for each line."""
        return results_of(self.section, lambda: self.compute(data), self.lines)


def results_of(
    section: str, compute: Callable[[], Sequence[Score]], lines: Sequence[str]
) -> list[MetricResult]:
    """Return one result for each line. An undefined metric gets NaN and a reason."""
    try:
        scores = compute()
    except UndefinedError as error:
        scores = [Score(reason=str(error))] * len(lines)
    results = []
    for line, score in zip(lines, scores, strict=True):
        name, label, reading = line.split(" | ")
        if not math.isfinite(score.value):
            reason = score.reason or "This metric is undefined for this table."
            score = score._replace(value=NAN, reason=reason)
        results.append(MetricResult(name, section, label, reading, score))
    return results


def with_reference(value: Any, reference: Callable[[], Any]) -> list[Score]:
    """Pair a number, or each number of a tuple, with its reference value (NaN if undefined)."""
    values = np.atleast_1d(value).astype(float)
    try:
        references = np.broadcast_to(reference(), values.shape)
    except UndefinedError:
        references = np.full(len(values), NAN)
    return [Score(float(a), float(b)) for a, b in zip(values, references, strict=True)]


def versus_holdout(
    metric: Callable[[Frame, Frame], Any],
    part: Callable[[EvaluationData, Frame], Frame] = EvaluationData.sampled,
) -> Compute:
    """Build a metric that compares synthetic rows with training rows.

    The reference is the same comparison for the holdout. `part` selects the rows and columns to use
    from each table.
    """

    def compute(data: EvaluationData) -> list[Score]:
        train = part(data, data.train)
        value = metric(train, part(data, data.synthetic))
        return with_reference(value, lambda: metric(train, part(data, data.holdout)))

    return compute
