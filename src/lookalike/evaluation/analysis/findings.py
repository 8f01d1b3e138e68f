"""What an analysis found in both tables, and the verdict that follows."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from scipy import stats

from lookalike.evaluation.analysis.regression import Estimate
from lookalike.evaluation.analysis.survival import Curve
from lookalike.evaluation.verdicts import Status, Verdict

# These limits are judgements. docs/analysis.md explains them.
SIGNIFICANT, CLEAR = 1.96, 2.58  # standard errors from zero, for p = 0.05 and p = 0.01
LEAST_KEPT = 1 / 3  # of a clear effect
CHANCE = 0.003  # that any coefficient of other real rows counts as moved
MOVED_WARN, MOVED_FAIL = 0.25, 0.5  # as shares of the real coefficient
LEAST_MOVE = 0.03  # as a partial correlation, so that a long table may differ in trifles
WORST_FIRST: tuple[Status, ...] = ("fail", "warn", "unknown", "pass")


@dataclass(frozen=True)
class Coefficient:
    """One coefficient in both tables. It has no status if it is not judged."""

    term: str
    real: Estimate
    synthetic: Estimate
    status: Status | None = None
    finding: str = ""

    @property
    def overlap(self) -> float:
        """The mean share of each interval that the other covers (Karr et al. 2006).

        It is 1 for equal intervals, and negative for intervals that lie apart.
        """
        a, b = self.real, self.synthetic
        shared = min(a.high, b.high) - max(a.low, b.low)
        return (shared / (a.high - a.low) + shared / (b.high - b.low)) / 2


@dataclass(frozen=True)
class Findings:
    """An analysis on both tables. It describes no group of fewer than five people."""

    formula: str
    family: str
    rows: dict[str, int]  # those that each fit used
    verdict: Verdict
    coefficients: list[Coefficient]
    curves: list[Curve]
    notes: list[str]

    @property
    def overlap(self) -> float:
        """The mean overlap of the intervals, without the intercept."""
        known = [c.overlap for c in self.coefficients if c.status and not math.isnan(c.overlap)]
        return sum(known) / len(known) if known else math.nan


def judge(
    real: Estimate, synthetic: Estimate, inflation: float, rows: Mapping[str, int], count: int
) -> tuple[Status, str]:
    """Judge one of `count` coefficients, whose true errors are `inflation` times the model's."""
    ours, theirs = real.error * inflation, synthetic.error * inflation
    clarity = abs(real.value) / ours
    if synthetic.reason:
        reason = f"has no synthetic estimate: {synthetic.reason}"
        return "fail" if clarity >= CLEAR else "warn", reason
    change = f"{real.value:.3g} became {synthetic.value:.3g}"
    along = synthetic.value * math.copysign(1, real.value)
    gap = abs(synthetic.value - real.value)
    is_beyond_chance = gap > stats.norm.isf(CHANCE / 2 / count) * math.hypot(ours, theirs)
    if clarity >= SIGNIFICANT and along <= -SIGNIFICANT * theirs:
        return "fail", f"is reversed: {change}"
    if clarity >= CLEAR and along < LEAST_KEPT * abs(real.value):
        if rows["synthetic"] < rows["real"] / 2 and not is_beyond_chance:
            return "unknown", f"needs more synthetic rows to be judged: {change}"
        if along < 0:
            return "fail", f"is reversed: {change}"
        return "fail" if is_beyond_chance else "warn", f"is lost: {change}"
    if clarity >= CLEAR and along < SIGNIFICANT * theirs and is_beyond_chance:
        return "fail", f"is lost: {change}"
    least = max(MOVED_WARN * abs(real.value), LEAST_MOVE * real.error * math.sqrt(rows["real"]))
    if is_beyond_chance and gap >= least:
        return "fail" if gap >= MOVED_FAIL * abs(real.value) else "warn", f"has moved: {change}"
    return "pass", ""


def worst(verdicts: Sequence[Verdict]) -> Verdict:
    """Take the worst status, with the reasons of all that do not pass, or else of all."""
    ordered = sorted(verdicts, key=lambda own: WORST_FIRST.index(own.level))
    faults = [own for own in ordered if own.level != "pass"] or ordered
    return Verdict(ordered[0].level, [reason for own in faults for reason in own.reasons])


def utility_verdict(prediction: Verdict, analyses: Sequence[Findings]) -> Verdict:
    """Join the analyses to the verdict on prediction. If that is unknown, they alone decide."""
    known = [prediction] * (prediction.level != "unknown")
    return worst([*(own.verdict for own in analyses), *known] or [prediction])
