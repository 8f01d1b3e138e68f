"""Find levels that occur only on one side of a threshold, as credit does from the age of 18."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from lookalike.arrays import Flags, Floats, Integers
from lookalike.rules.evidence import TYPO_SHARE, Evidence
from lookalike.rules.language import Expression, call, evaluate
from lookalike.rules.restriction import Restriction
from lookalike.rules.search.constants import cut_between
from lookalike.rules.search.levels import Levels, needed_surprise, surprise
from lookalike.summaries import MIN_PEOPLE

# These are judgements.
MOST_LEVELS = 8  # of a column whose levels are tried against thresholds
TYPO_COST = 10  # a level must be this many times rarer beyond a threshold than elsewhere
EDGE_ROWS = (20, 80)  # of a level, next to a threshold, in which a trend is looked for
SCREENED_ROWS = 500
MAX_TRENDS = (3, 2)  # in standard errors, for each of those numbers of rows
STEP_ROWS = 100  # of a level, next to a threshold, in which a step must fit better than a slope
MIN_STEP_GAIN = 10  # in log likelihood; smooth curves reached 9 in 400 simulated tables
CLEAN_ROWS = 40  # on each side, that a threshold must part without one error to need no such gain


class _Group(NamedTuple):
    """The rows that have one level of a column, or those that do not."""

    levels: Levels
    level: int
    has_it: bool


def thresholds(
    evidence: Evidence, columns: Sequence[Levels], terms: Sequence[Expression]
) -> Iterator[Restriction]:
    """Yield rules such as `if age < 18 then credit = 0`, the most evident first."""
    by_column = {c: c.flags(evidence.sample) for c in columns if len(c.values) <= MOST_LEVELS}
    groups = [
        _Group(c, i, has) for c in by_column for i in range(len(c.values)) for has in (False, True)
    ]
    if not groups or not terms:
        return
    flags = np.column_stack([by_column[own.levels][own.level] == own.has_it for own in groups])
    needed = needed_surprise(2 * len(groups) * len(terms))
    found: list[tuple[float, Expression, int, _Group]] = []
    for term, x in zip(terms, evidence.matrix(terms).T, strict=True):
        ascending = _ascending(x)
        shares = flags[np.sort(ascending)[:SCREENED_ROWS]].sum(axis=0) / np.clip(
            len(ascending), 1, SCREENED_ROWS
        )
        for sign, order in ((1, ascending), (-1, ascending[::-1])):
            for k in _absent_at_first(
                flags, order, needed / -np.log1p(-shares.clip(1e-9, 1 - 1e-9))
            ):
                if not {*term.columns} <= {*groups[k].levels.term.columns}:
                    strength, _ = _cliff(sign * x[order], flags[order, k])
                    found += [(strength, term, sign, groups[k])] * (strength >= needed)
    for _, term, sign, (levels, level, has_it) in sorted(found, key=lambda own: -own[0]):
        x, dtype = evaluate(term, evidence.checked)
        order = _ascending(sign * x)
        has_level = levels.flags(evidence.checked)[level, order] == has_it
        strength, start = _cliff(sign * x[order], has_level)
        if strength >= needed and _is_step(sign * x[order], has_level, start):
            below, above = sorted(x[order[start - 1 : start + 1]])
            beyond = call("<" if sign > 0 else ">=", term, cut_between(below, above, dtype))
            then = levels.not_among([level]) if has_it else levels.among([level])
            yield Restriction.of(call("if", beyond, then), evidence, levels.term.columns)


def _ascending(x: Floats) -> Integers:
    return np.argsort(x, kind="stable")[: np.count_nonzero(~np.isnan(x))]


def _absent_at_first(flags: Flags, order: Integers, fewest: Floats) -> Integers:
    """Screen for the flags (row, group) that about the first `fewest` rows in an order lack."""
    sizes = np.where(fewest < 0.8 * len(order), 2 ** np.floor(np.log2(fewest.clip(1))), 0)
    counts = np.full(len(fewest), np.inf)
    for size in np.unique(sizes[sizes > 0]):
        counts[sizes == size] = flags[order[: int(size)]][:, sizes == size].sum(axis=0)
    return np.flatnonzero(counts <= 1)


def _cliff(x: Floats, flags: Flags) -> tuple[float, int]:
    """Find where flags start in sorted x. Return the surprise of that, or 0, and the first row."""
    below, share = np.cumsum(flags), flags.mean()
    gains = (np.arange(1, len(x) + 1) * share - TYPO_COST * below)[:-1]
    start = 1 + int(np.where(np.diff(x) > 0, gains, -np.inf).argmax())
    typos, inside = below[start - 1], below[-1] - below[start - 1]
    if inside < EDGE_ROWS[0] or start < 2 * MIN_PEOPLE or x[start] == x[start - 1]:
        return 0, start
    lasts = np.searchsorted(below, typos + np.minimum(EDGE_ROWS, inside))
    ends = np.searchsorted(x, x[lasts], side="right")
    rate = min(share, flags[start : ends[0]].mean())
    # Typos are spread evenly, whereas a tail thins out from the threshold.
    is_tail = flags[max(2 * start - ends[0], 0) : start].sum() > typos / 2 and start > 2 * (
        ends[0] - start
    )
    if typos > TYPO_SHARE * start * min(2 * share, 1) or is_tail:
        return 0, start
    gradual = (
        _surprise_after_trend(x[start:end], flags[start:end], most)
        for end, most in zip(ends, MAX_TRENDS, strict=True)
    )
    return min(float(surprise(typos, start, rate)), *gradual), start


def _surprise_after_trend(x: Floats, flags: Flags, most: float) -> float:
    """If flags grow rarer towards a threshold, return the surprise that none lies beyond it.

    The log odds of the two halves of the rows are continued as a line with slope s, from the value
    e at the threshold. The rows beyond it would then have log(1 + exp(e)) / s flags.
    """
    ranks = np.searchsorted(x, x) + np.searchsorted(x, x, side="right") - len(x)  # centred on 0
    half = len(x) // 2
    if ranks @ flags <= most * flags.std() * np.sqrt(ranks @ ranks):
        return np.inf
    near, far = (logit((own.sum() + 0.5) / (len(own) + 1)) for own in (flags[:half], flags[half:]))
    rise = max(far - near, 1)
    return float(np.log1p(np.exp(near - rise / 2)) * half / rise)


def _is_step(x: Floats, flags: Flags, start: int) -> bool:
    """Tell a jump from a steep slope, as a regression discontinuity design does.

    Near the threshold, a logistic regression on the rank of x must gain much from a step.
    """
    reach = int(np.searchsorted(np.cumsum(flags[start:]), STEP_ROWS)) + 1
    ranks = np.searchsorted(x, x) + np.searchsorted(x, x, side="right")
    # The window takes whole runs of equal values, and at least two on each side.
    values, places = np.unique(ranks, return_inverse=True)
    edge = places[start]
    first = min(places[max(start - reach, 0)], max(edge - 2, 0))
    last = max(places[min(start + reach, len(x) - 1)], edge + 1)
    rows, hits = (np.bincount(places, w)[first : last + 1].astype(float) for w in (None, flags))
    distances = (values[first : last + 1] - values[edge]) / (2 * rows.sum())
    is_inside = distances >= 0
    errors, offsets = np.where(is_inside, rows - hits, hits), np.cumsum(rows) - rows / 2
    is_near = np.abs(offsets - rows[~is_inside].sum()) - rows / 2 < CLEAN_ROWS
    if not errors[is_near].any():
        return True
    design = np.column_stack([np.ones(len(rows)), distances, is_inside])
    smooth, stepped = (_log_likelihood(design[:, :width], hits, rows) for width in (2, 3))
    return stepped - smooth >= MIN_STEP_GAIN


def _log_likelihood(design: Floats, hits: Floats, rows: Floats) -> float:
    """Return the maximum for a binomial logistic regression, by Newton's method with a ridge."""
    weights, ridge = np.zeros(design.shape[1]), 1e-4 * np.eye(design.shape[1])
    for _ in range(15):
        shares = expit(design @ weights)
        curvature = design.T * (rows * shares * (1 - shares)) @ design + ridge
        weights += np.linalg.solve(curvature, design.T @ (hits - rows * shares) - ridge @ weights)
    logits = design @ weights
    return float(hits @ logits - rows @ np.logaddexp(0, logits))
