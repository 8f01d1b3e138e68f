"""Find numbers that keep to a range of their own at each level of a category, as lab results do."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import ndtri

from lookalike.arrays import Floats
from lookalike.rules.evidence import Evidence
from lookalike.rules.language import Expression, Rows, call, column, evaluate
from lookalike.rules.restriction import Restriction
from lookalike.rules.search.constants import roundest
from lookalike.rules.search.levels import MOST_CODES, Levels
from lookalike.summaries import MIN_PEOPLE

# These are judgements.
MIN_RANGE_PEOPLE = 15  # of a level that gets a range
MAX_RANGE_SHARE = 0.55  # of all rows that lie in a level's range, on average
REACH = 4.2  # standard deviations of a normal distribution, that a range reaches on each side


def ranges(evidence: Evidence, columns: Sequence[Levels]) -> Iterator[Restriction]:
    """Yield for each number the ranges of the category that confines it most, if any does."""
    categories = [own for own in columns if not own.is_measurement]
    names = evidence.names("number")
    numbers = [column(n) for n in names if evidence.summaries[n].levels.height > MOST_CODES]
    if not categories or not numbers:
        return
    values = evidence.matrix(numbers)
    known = ~np.isnan(values)
    ranks = np.argsort(np.argsort(values, axis=0), axis=0) / known.sum(axis=0).clip(1)
    centred, explained = np.where(known, ranks - 0.5, 0).astype(np.float32), []
    for own in categories:
        flags = own.flags(evidence.sample).astype(np.float32)
        explained.append(((flags @ centred) ** 2 / (flags @ known).clip(1)).sum(axis=0))
    shares = np.array(explained) / (centred**2).sum(axis=0).clip(1e-9)
    for number, own_shares in zip(numbers, shares.T, strict=True):
        others = [i for i in np.argsort(-own_shares) if categories[i].term != number]
        if others and own_shares[others[0]] > 0.5:
            rule, share = ranges_by(evidence, number, categories[others[0]])
            if rule and share <= MAX_RANGE_SHARE:
                yield rule


def ranges_by(
    evidence: Evidence, number: Expression, category: Levels
) -> tuple[Restriction | None, float]:
    """Return the rule that a number stays in its level's range, and the mean share in a range."""
    rows = Rows(evidence.one_each(category.term.columns[0], number.columns))
    ends, shares, weights = [], [], []
    x = evaluate(number, rows).numbers
    ordered = np.sort(x[~np.isnan(x)])
    for value, flags in zip(category.values, category.flags(rows), strict=False):
        own = np.sort(x[flags & ~np.isnan(x)])
        has_range = value is not None and len(own) >= MIN_RANGE_PEOPLE
        low, high = (
            _fences(own, evidence.grid(str(number.name)).step) if has_range else (-np.inf, np.inf)
        )
        ends += [(value, low, high)] * has_range
        shares.append(((low <= ordered) & (ordered <= high)).mean())
        weights.append(len(own))
    if not ends:
        return None, 1
    lows, highs = (
        call("lookup", category.term, *(v for own in ends for v in (own[0], own[side])))
        for side in (1, 2)
    )
    within = call("and", call(">=", number, lows), call("<=", number, highs))
    rule = Restriction.of(within, evidence, number.columns, f"{number} ranges by {category.term}")
    return rule, float(np.average(shares, weights=weights))


def _fences(values: Floats, step: float) -> tuple[float, float]:
    """Extend the distances from the median to the fifth value at each end, and round outwards.

    So fewer than five people lie outside, and no extreme value moves a fence.
    """
    middle, inner = np.median(values), values[[MIN_PEOPLE - 1, -MIN_PEOPLE]]
    stretch = max(REACH / -ndtri(MIN_PEOPLE / (len(values) + 1)), 1.3)
    reach = np.maximum(np.abs(inner - middle), (inner[1] - inner[0]) / 4) * stretch + step
    low, high = middle - reach[0], middle + reach[1]
    return roundest(low - reach[0] / 10, low), roundest(high, high + reach[1] / 10)
