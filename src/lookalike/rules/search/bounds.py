"""Find columns that are bounded by another column, by a sum or by a product."""

from collections.abc import Iterator, Sequence
from itertools import combinations, permutations

import numpy as np
import polars as pl

from lookalike.arrays import Floats
from lookalike.rules.derived import MAX_SPREAD_RATIO, Offset, spread
from lookalike.rules.evidence import MIN_CHANCE_VIOLATIONS, TYPO_SHARE, Evidence, are_typos
from lookalike.rules.language import Expression, call, chained, column, evaluate

# These are judgements. Rows beyond a bound are typos, and not a tail that thins out, if so many
# times more lie as near to it on the inside.
MIN_CLIFF = 12
MIN_TOUCHING = 0.02  # the share of the rows that must reach a bound that is a product
MOST_FACTORS = 8  # the columns most correlated with a column, among which its bound is sought
SCREENED_ROWS = 400


def orders(evidence: Evidence, dates: Sequence[Expression]) -> list[Expression]:
    """List the pairs of numbers and of times that are in order, the closest first."""
    numbers = list(map(column, evidence.names("number")))
    times = [*map(column, evidence.names("time")), *dates]
    units = {own: evaluate(own, evidence.sample).dtype for own in times}
    units = {
        own: pl.Date if unit == pl.Datetime else unit.base_type() for own, unit in units.items()
    }
    pairs = [_by_day(evidence, a, b) for a, b in permutations(times, 2) if units[a] == units[b]]
    values = evidence.matrix(numbers)[:SCREENED_ROWS].copy()
    nevers = {own: _never(evidence, str(own.name)) for own in numbers}
    values[values == np.array([*nevers.values()], dtype=float)] = np.nan
    for place, low in enumerate(numbers):
        broken, by_chance = (
            (own[:, [place]] > values).mean(axis=0) for own in (values, np.roll(values, 1, 0))
        )
        pairs += [
            (low, numbers[j])
            for j in np.flatnonzero((broken < by_chance / 4) & (broken < 2 * TYPO_SHARE))
            if j != place
        ]
    found = [_order(evidence, *pair, never=nevers.get(pair[1])) for pair in pairs]
    return [order for _, order in sorted(filter(None, found), key=lambda own: own[0])]


def _by_day(evidence: Evidence, *times: Expression) -> tuple[Expression, ...]:
    """Compare a timestamp by its day with one that is always at midnight, and so is a date."""
    is_stamp = [evaluate(own, evidence.sample).dtype == pl.Datetime for own in times]
    if not all(is_stamp):
        return times
    is_midnight = [not np.nansum(evidence.matrix([call("hour", own)])) for own in times]
    is_cut = (any(is_midnight) and not own for own in is_midnight)
    return tuple(call("date", own) if cut else own for own, cut in zip(times, is_cut, strict=True))


def _order(
    evidence: Evidence, low: Expression, high: Expression, never: float | None = None
) -> tuple[float, Expression] | None:
    """Return the spread of the difference and the comparison, if the real rows keep an order."""
    sample, gap = evidence.sample, call("-", high, low)
    shuffled = sample.take(np.arange(len(sample)))
    for name in set(low.columns) - set(high.columns):
        shuffled.set(name, np.roll(sample[name].numbers, 1))
    is_exempt = never is not None and (evidence.matrix([low]) > never).any()
    gap = call("if", call("=", high, never), None, gap) if is_exempt else gap
    by_chance = (evaluate(gap, shuffled).numbers < 0).sum()
    for rows in (sample, evidence.checked):
        gaps = evaluate(gap, rows).numbers
        known, beyond = ~np.isnan(gaps), -gaps[gaps < 0]
        if (
            not are_typos(
                len(beyond) * len(sample) / len(rows), by_chance, known.mean() * len(sample)
            )
            or len(beyond) * len(sample) / len(rows) > by_chance / 20
        ):
            return None
        if len(beyond):
            near = (gaps > 0) & (gaps < np.median(beyond))
            if (near if near.any() else gaps == 0).sum() < MIN_CLIFF * len(beyond):
                return None
    if (gaps > 0).sum() <= TYPO_SHARE * known.sum():  # the two are equal, or nearly always
        return None
    order = call("<=" if (gaps == 0).any() else "<", low, high)
    is_in_days = evaluate(low, sample).dtype == pl.Date or evaluate(high, sample).dtype == pl.Date
    width = spread(gaps) * (86_400 if is_in_days else 1)
    return width, call("or", call("=", high, never), order) if is_exempt else order


def _never(evidence: Evidence, name: str) -> float | None:
    """Find a code for "never": a common minimum of 0 or less, far below all other values."""
    summary = evidence.summaries[name]
    if not summary.dtype.is_numeric() or len(values := summary.values) < 3:
        return None
    is_apart = values[0] <= 0 and float(values[1] - values[0]) > 2 * float(values[-1] - values[1])
    return float(values[0]) if is_apart and summary.levels["people"][0] >= summary.least else None


def exempting_never(order: Expression, evidence: Evidence) -> Expression:
    """Exempt a code for "never" from a declared order, if that is where real rows break it."""
    low, high = order.args if order.op.startswith("<") else order.args[::-1]
    never = (
        None if evidence.is_dummy or not (high.name and low.name) else _never(evidence, high.name)
    )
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
    if order.op not in ("<", "<=", ">", ">="):
        return
    low, high = order.args if order.op.startswith("<") else order.args[::-1]
    targets = [own.name for own in (high, low) if own.name and own.name not in evidence.given]
    for target in sorted(targets, key=evidence.is_fixed):
        ways = [order]
        if target == high.name:
            lows = [own.args[0] for own in others if own.op.startswith("<") and own.args[1] == high]
            lows = [
                own for own in lows if evidence.matrix([own]).shape and _is_like(evidence, own, low)
            ]
            ways += (
                [
                    call("<=", call("coalesce", *lows[:n]), high)
                    for n in range(2, min(len(lows), 5) + 1)
                ]
                if low in lows[:1]
                else []
            )
        rules = (Offset.of(target, way, evidence) for way in ways)
        yield from [*filter(lambda rule: rule.suits(evidence), rules)][:1]


def _is_like(evidence: Evidence, first: Expression, second: Expression) -> bool:
    return evaluate(first, evidence.sample).dtype == evaluate(second, evidence.sample).dtype


def totals(evidence: Evidence) -> Iterator[Expression]:
    """Find `total >= a + b`, by subtracting columns while the rest stays >= 0 and varies less."""
    names = evidence.names("number")
    values = evidence.matrix(map(column, names))[:SCREENED_ROWS].T
    usable = [i for i, own in enumerate(values) if (own >= 0).mean() > 1 - TYPO_SHARE]
    values = np.nan_to_num(values)
    usable.sort(key=lambda i: -values[i].mean())
    for place, total in enumerate(usable):
        rest, parts = values[total], list[Expression]()
        for part in usable[place + 1 :]:
            less = rest - values[part]
            by_chance = (rest < np.roll(values[part], 1)).sum()
            if (
                by_chance >= 2
                and (less < -1e-9).sum() <= by_chance / 10
                and less.std() < rest.std()
            ):
                rest, parts = less, [*parts, column(names[part])]
        if len(parts) > 1 and _order(evidence, chained("+", parts), column(names[total])):
            yield call(">=", column(names[total]), chained("+", parts))


def is_reached(evidence: Evidence, bound: Expression) -> bool:
    """Tell whether many rows lie exactly on a bound, which a bound that holds by luck lacks."""
    return bool((evidence.matrix([call("=", *bound.args)]) == 1).mean() >= 5 * MIN_TOUCHING)


def products(evidence: Evidence) -> Iterator[Expression]:
    """Find bounds such as `a <= b * c` and `a <= 24 * b` that many rows reach."""
    numbers = list(map(column, evidence.names("number")))
    values = evidence.matrix(numbers)[:SCREENED_ROWS]
    usable = np.flatnonzero(~(values < 0).any(axis=0) & ((values > 0).mean(axis=0) > 0.5))
    if len(usable) < 2:
        return
    values = np.where(values > 0, values, np.nan)[:, usable]
    ranks = np.argsort(np.argsort(values, axis=0, kind="stable"), axis=0)
    nearest = np.argsort(-np.corrcoef(ranks.T) + 9 * np.eye(len(usable)), axis=1)[
        :, : min(MOST_FACTORS, len(usable) - 1)
    ]
    for place, others in enumerate(nearest):
        own, ratios = numbers[usable[place]], values[:, [place]] / values[:, others]
        pairs = np.array([*combinations(range(len(others)), 2)], dtype=int).reshape(-1, 2)
        quotients = np.hstack([ratios[:, pairs[:, 0]] / values[:, others[pairs[:, 1]]], ratios])
        most = np.round(
            -np.sort(-ratios, axis=0)[min(MIN_CHANCE_VIOLATIONS // 2, len(ratios) - 1)], 6
        )
        quotients[:, len(pairs) :] /= np.where(
            (most == 1) | (most != np.round(most, 2)), np.nan, most
        )
        # A factor that is nearly a bound by itself leaves the other nothing to say.
        is_bound = (ratios > 1 + 1e-9).mean(axis=0) < 0.1
        is_one = values[:, others] == 1
        quotients[:, : len(pairs)][is_bound[pairs].any(axis=1) & is_one[:, pairs].any(axis=2)] = (
            np.nan
        )
        factors = [numbers[usable[other]] for other in others]
        bounds = [call("*", factors[b], factors[c]) for b, c in pairs]
        bounds += [call("*", size, factor) for size, factor in zip(most, factors, strict=True)]
        yield from _reached(evidence, own, bounds, quotients)


def _reached(
    evidence: Evidence, own: Expression, bounds: list[Expression], quotients: Floats
) -> Iterator[Expression]:
    """Yield the bounds that many rows touch from one side, given the column divided by each."""
    above, below = (quotients > 1 + 1e-9).sum(axis=0), (quotients < 1 - 1e-9).sum(axis=0)
    touching = (np.abs(quotients - 1) < 0.03).sum(axis=0)
    least = max(MIN_TOUCHING * len(quotients), MIN_CHANCE_VIOLATIONS / 2)
    for place in np.flatnonzero((touching >= least) & (np.minimum(above, below) <= touching / 5)):
        is_upper = above[place] <= below[place]
        if _order(evidence, *(own, bounds[place])[:: 1 if is_upper else -1]):
            yield call("<=" if is_upper else ">=", own, bounds[place])


def near_times(
    evidence: Evidence, dates: Sequence[Expression], free: Sequence[str]
) -> Iterator[Offset]:
    """Find the `free` times that lie close to another time, on either side.

    If a date is often exactly another date plus some counts, such as the nights of a stay, its
    distance is taken from that sum.
    """
    counts = [column(n) for n in evidence.names("number") if evidence.grid(n).decimals == 0][:30]
    days = evidence.matrix(counts)[:SCREENED_ROWS]
    sums = [[], *([i] for i in range(len(counts))), *map(list, combinations(range(len(counts)), 2))]
    for name in reversed(free):
        target, dtype = column(name), evidence.frame[name].dtype
        bases = [
            own for own in dates if own != target and evaluate(own, evidence.sample).dtype == dtype
        ]
        gaps = {own: evidence.matrix([call("-", target, own)])[:, 0] for own in bases}
        limit = MAX_SPREAD_RATIO["time"] * spread(evidence.sample[name].numbers)
        for base in sorted(
            (own for own in bases if spread(gaps[own]) < limit), key=lambda own: spread(gaps[own])
        )[:1]:
            if dtype == pl.Date:
                shares = [
                    (gaps[base][:SCREENED_ROWS] == days[:, own].sum(axis=1)).mean() for own in sums
                ]
                best = (
                    sums[int(np.argmax(shares))]
                    if max(shares) > max(1 / 3, shares[0] + 0.2)
                    else []
                )
                base = chained("+", [base, *(counts[i] for i in best)])
            rule = Offset.of(name, call("near", target, base), evidence)
            if len(evidence.sample) >= 2 * MIN_CHANCE_VIOLATIONS and rule.suits(evidence):
                yield rule.within_range(evidence)
