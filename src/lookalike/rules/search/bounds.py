"""Find numbers that are bounded by a sum or by a product of other columns."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
import polars as pl

from lookalike.arrays import Floats, standard_deviation
from lookalike.rules.evidence import MIN_CHANCE_VIOLATIONS, TYPO_SHARE, Evidence
from lookalike.rules.language import Expression, call, chained, column
from lookalike.rules.search.orders import SCREENED_ROWS, order_of

# These are judgements. A bound that holds by luck is seldom reached, so these shares of the rows
# must lie on a sum, and within `TOUCHING` of a product.
MIN_ON_SUM, MIN_ON_PRODUCT, TOUCHING = 0.1, 0.02, 0.03
MOST_FACTORS = 8  # the columns most correlated with a column, among which its bound is sought


def totals(evidence: Evidence) -> Iterator[Expression]:
    """Find `total >= a + b`, by subtracting columns while the rest stays >= 0 and varies less."""
    numbers = list(map(column, evidence.names("number")))
    values = evidence.matrix(numbers)[:SCREENED_ROWS].T
    usable = [i for i, own in enumerate(values) if (own >= 0).mean() > 1 - TYPO_SHARE]
    values = np.nan_to_num(values)
    usable.sort(key=lambda i: -values[i].mean())
    rolled = np.roll(values, 1, axis=1)
    for place, total in enumerate(usable):
        rest, parts = values[total], list[Expression]()
        for part in usable[place + 1 :]:
            less, by_chance = rest - values[part], (rest < rolled[part]).sum()
            if (
                by_chance >= 2
                and (less < -1e-9).sum() <= by_chance / 10
                and standard_deviation(less) < standard_deviation(rest)
            ):
                rest, parts = less, [*parts, numbers[part]]
        if len(parts) > 1 and order_of(evidence, chained("+", parts), numbers[total]):
            yield call(">=", numbers[total], chained("+", parts))


def is_reached(evidence: Evidence, bound: Expression) -> bool:
    """Tell whether many rows lie exactly on a bound."""
    return bool((evidence.matrix([call("=", *bound.args)]) == 1).mean() >= MIN_ON_SUM)


def spans(evidence: Evidence, distances: Sequence[Expression]) -> Iterator[Expression]:
    """Find the numbers that bound a distance in days, as a lead time does a cancellation's."""
    numbers = list(map(column, evidence.names("number")))
    values = evidence.matrix(numbers)[:SCREENED_ROWS]
    for distance in distances:
        if evidence.frame[distance.columns[0]].dtype != pl.Date:
            continue
        for span in (distance, call("-", *distance.args[::-1])):
            own = evidence.matrix([span])[:SCREENED_ROWS]
            is_near = ((own > values).mean(axis=0) <= TYPO_SHARE) & (
                (own == values) & (own > 0)
            ).any(axis=0)
            found = (order_of(evidence, span, numbers[i]) for i in np.flatnonzero(is_near))
            yield from (order.comparison for order in found if order)


def products(evidence: Evidence) -> Iterator[Expression]:
    """Find bounds such as `a <= b * c` and `a <= 24 * b` that many rows reach."""
    names = evidence.names("number")
    values = evidence.matrix(map(column, names))[:SCREENED_ROWS]
    usable = np.flatnonzero((values > 0).mean(axis=0) > 0.5)
    if len(usable) < 2 or len(values) < MIN_CHANCE_VIOLATIONS:
        return
    numbers, values = (
        [column(names[i]) for i in usable],
        np.where(values > 0, values, np.nan)[:, usable],
    )
    ranks = np.argsort(np.argsort(values, axis=0, kind="stable"), axis=0)
    by_correlation = np.argsort(9 * np.eye(len(numbers)) - np.corrcoef(ranks.T), axis=1)
    for number, own, others in zip(
        numbers, values.T, by_correlation[:, :-1][:, :MOST_FACTORS], strict=True
    ):
        bounds, quotients = _candidates(own, [numbers[i] for i in others], values[:, others])
        above, below = (quotients > 1 + 1e-9).sum(axis=0), (quotients < 1 - 1e-9).sum(axis=0)
        touching = (np.abs(quotients - 1) < TOUCHING).sum(axis=0)
        least = max(MIN_ON_PRODUCT * len(own), MIN_CHANCE_VIOLATIONS / 2)
        for i in np.flatnonzero((touching >= least) & (np.minimum(above, below) <= touching / 5)):
            low, high = (number, bounds[i]) if above[i] <= below[i] else (bounds[i], number)
            if order_of(evidence, low, high):
                yield call("<=" if low is number else ">=", number, bounds[i])


def _candidates(
    own: Floats, factors: list[Expression], values: Floats
) -> tuple[list[Expression], Floats]:
    """List the products that may bound a column, and (row, product) the column divided by each."""
    ratios, bounds, quotients = own[:, None] / values, [], []
    is_bound, is_one = (ratios > 1 + 1e-9).mean(axis=0) < 0.1, values == 1
    for b, c in combinations(range(len(factors)), 2):
        # Where one factor is a bound by itself, a row in which the other is 1 shows nothing.
        is_trivial = (is_bound[b] & is_one[:, c]) | (is_bound[c] & is_one[:, b])
        bounds.append(call("*", factors[b], factors[c]))
        quotients.append(np.where(is_trivial, np.nan, ratios[:, b] / values[:, c]))
    tops = np.round(-np.sort(-ratios, axis=0)[MIN_CHANCE_VIOLATIONS // 2], 6)
    for b in np.flatnonzero((tops > 0) & (tops != 1) & (tops == np.round(tops, 2))).tolist():
        bounds.append(call("*", tops[b], factors[b]))
        quotients.append(ratios[:, b] / tops[b])
    return bounds, np.reshape(quotients, (len(bounds), len(own))).T
