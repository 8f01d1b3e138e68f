"""Find numbers and times that are in order, and those that are best learned as a distance."""

from collections.abc import Iterator, Sequence
from itertools import combinations, permutations
from typing import NamedTuple

import numpy as np
import polars as pl

from lookalike.arrays import Floats
from lookalike.rules.derived import MAX_SPREAD_RATIO, Offset, spread
from lookalike.rules.evidence import MIN_CHANCE_VIOLATIONS, TYPO_SHARE, Evidence, are_typos
from lookalike.rules.language import Expression, call, chained, column, evaluate
from lookalike.rules.language.expression import ORDERS

# Rows beyond a bound are typos, and not a tail that thins out, if so many times more lie as near to
# it on the inside. The value is a judgement.
MIN_CLIFF = 12
SCREENED_ROWS = 400
MOST_FALLBACKS = 5  # earlier times, of which the first that is present is the base of a wait
MOST_COUNTS = 30  # columns, of which one or two may be added to a date
DAY = 86_400


class Order(NamedTuple):
    """A comparison that the real rows keep, and the spread of the difference of its sides."""

    spread: float
    comparison: Expression


def orders(evidence: Evidence, dates: Sequence[Expression]) -> list[Expression]:
    """List the pairs of numbers and of times that are in order, the closest first."""
    times = [*map(column, evidence.names("time")), *dates]
    found = [
        order_of(evidence, *_by_day(evidence, low, high))
        for low, high in permutations(times, 2)
        if _unit(evidence, low) == _unit(evidence, high)
    ]
    numbers = list(map(column, evidence.names("number")))
    nevers = [_never(evidence, number) for number in numbers]
    values = evidence.matrix(numbers)[:SCREENED_ROWS]
    values = np.where(values == np.array(nevers, dtype=float), np.nan, values)
    for low, own in zip(numbers, values.T, strict=True):
        broken, by_chance = ((a[:, None] > values).mean(axis=0) for a in (own, np.roll(own, 1)))
        for j in np.flatnonzero(broken < np.minimum(by_chance / 4, 2 * TYPO_SHARE)):
            found.append(order_of(evidence, low, numbers[j], nevers[j]))
    return [own.comparison for own in sorted(filter(None, found), key=lambda own: own.spread)]


def _dtype(evidence: Evidence, term: Expression) -> pl.DataType:
    return evaluate(term, evidence.sample).dtype


def _unit(evidence: Evidence, time: Expression) -> type[pl.DataType]:
    """Return the kind of a time. Dates and timestamps are of one kind."""
    dtype = _dtype(evidence, time)
    return pl.Date if dtype == pl.Datetime else type(dtype)


def _by_day(evidence: Evidence, low: Expression, high: Expression) -> tuple[Expression, Expression]:
    """Compare a timestamp by its day with one that is always at midnight, and so is a date."""
    if not _dtype(evidence, low) == _dtype(evidence, high) == pl.Datetime:
        return low, high
    has_hours = np.nansum(evidence.matrix(call("hour", own) for own in (low, high)), axis=0) > 0
    if has_hours[0] == has_hours[1]:
        return low, high
    return (call("date", low), high) if has_hours[0] else (low, call("date", high))


def order_of(
    evidence: Evidence, low: Expression, high: Expression, never: float | None = None
) -> Order | None:
    """Return `low <= high` or `low < high`, if the real rows keep it and chance would not."""
    sample, gap = evidence.sample, call("-", high, low)
    is_exempt = never is not None and (evidence.matrix([low]) > never).any()
    gap = call("if", call("=", high, never), None, gap) if is_exempt else gap
    by_chance = (evaluate(gap, evidence.shuffled(low.columns)).numbers < 0).sum()
    for rows in (sample, evidence.checked):
        gaps = evaluate(gap, rows).numbers
        known, broken = (own.mean() * len(sample) for own in (~np.isnan(gaps), gaps < 0))
        if (
            not are_typos(broken, by_chance, known)
            or broken > by_chance / 20
            or not _is_cliff(gaps)
        ):
            return None
    if (gaps > 0).mean() * len(sample) <= TYPO_SHARE * known:  # the two are nearly always equal
        return None
    order = call("<=" if (gaps == 0).any() else "<", low, high)
    is_in_days = pl.Date in (_dtype(evidence, low), _dtype(evidence, high))
    width = spread(gaps) * (DAY if is_in_days else 1)
    return Order(width, call("or", call("=", high, never), order) if is_exempt else order)


def _is_cliff(gaps: Floats) -> bool:
    if not len(beyond := -gaps[gaps < 0]):
        return True
    near = (gaps > 0) & (gaps < np.median(beyond))
    on_it = (gaps == 0).sum() / (5 if near.any() else 1)  # a spike alone says less than a wall
    return bool(max(near.sum(), on_it) >= MIN_CLIFF * len(beyond))


def _never(evidence: Evidence, number: Expression) -> float | None:
    """Find a code for "never": a common minimum of 0 or less, far below all other values."""
    summary = evidence.summaries[str(number.name)]
    if not summary.dtype.is_numeric() or len(values := summary.values) < 3:
        return None
    is_apart = values[0] <= 0 and float(values[1] - values[0]) > 2 * float(values[-1] - values[1])
    return float(values[0]) if is_apart and summary.levels["people"][0] >= summary.least else None


def _sides(order: Expression) -> tuple[Expression, ...]:
    """Return the low and the high side of a comparison."""
    return order.args if order.op.startswith("<") else order.args[::-1]


def exempting_never(order: Expression, evidence: Evidence) -> Expression:
    """Exempt a code for "never" from a declared order of two columns, if it breaks the order."""
    low, high = _sides(order)
    never = _never(evidence, high) if low.name and high.name and not evidence.is_dummy else None
    if never is None or not (evidence.matrix([low]) > never).any():
        return order
    return call("or", call("=", high, never), order)


def offsets(
    order: Expression, evidence: Evidence, others: Sequence[Expression] = ()
) -> Iterator[Offset]:
    """Yield the ways to keep an order by learning a distance, given the `others` that hold.

    Where the nearest earlier time is missing, the distance counts from the next nearest. A column
    that varies within a person is the better target, so that constants stay constant.
    """
    if order.op not in ORDERS:
        return
    low, high = _sides(order)
    lows = [_sides(own)[0] for own in others if own.op in ORDERS and _sides(own)[1] == high]
    lows = [own for own in lows if _dtype(evidence, own) == _dtype(evidence, low)][:MOST_FALLBACKS]
    bases = [call("coalesce", *lows[:n]) for n in range(2, len(lows) + 1) if low == lows[0]]
    ways = {high.name: [order, *(call("<=", base, high) for base in bases)], low.name: [order]}
    targets = [name for name in ways if name is not None and name not in evidence.given]
    suited = [
        [r for way in ways[n] if (r := Offset.of(n, way, evidence)).suits(evidence)]
        for n in targets
    ]
    yield from sorted((own[0] for own in suited if own), key=lambda r: evidence.is_fixed(r.target))


def near_times(
    evidence: Evidence, dates: Sequence[Expression], free: Sequence[str]
) -> Iterator[list[Offset]]:
    """Find the `free` times that lie close to one of some dates, on either side."""
    for name in reversed(free) if len(evidence.sample) >= 2 * MIN_CHANCE_VIOLATIONS else ():
        target = column(name)
        bases = [
            own
            for own in dates
            if own != target and _dtype(evidence, own) == _dtype(evidence, target)
        ]
        spreads = [
            spread(gaps) for gaps in evidence.matrix(call("-", target, own) for own in bases).T
        ]
        if bases and min(spreads) < MAX_SPREAD_RATIO["time"] * spread(
            evidence.sample[name].numbers
        ):
            base = _with_counts(evidence, bases[int(np.argmin(spreads))], target)
            rule = Offset.of(name, call("near", target, base), evidence)
            yield [rule.within_range(evidence)] if rule.suits(evidence) else []


def _with_counts(evidence: Evidence, base: Expression, target: Expression) -> Expression:
    """Add the counts, such as the nights of a stay, that often make a date equal to the target."""
    if _dtype(evidence, target) != pl.Date:
        return base
    counts = [column(n) for n in evidence.names("number") if evidence.grid(n).decimals == 0][
        :MOST_COUNTS
    ]
    gaps, *days = evidence.matrix([call("-", target, base), *counts])[:SCREENED_ROWS].T
    sums = [own for size in range(3) for own in combinations(range(len(counts)), size)]
    shares = [np.mean(gaps == sum(days[i] for i in own)) for own in sums]
    best = sums[int(np.argmax(shares))] if max(shares) > max(1 / 3, shares[0] + 0.2) else ()
    return chained("+", [base, *(counts[i] for i in best)])
