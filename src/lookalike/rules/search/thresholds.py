"""Find levels that occur only on one side of a number's threshold, or only in one range of it."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
from scipy.special import ndtri

from lookalike.arrays import Flags, Floats
from lookalike.rules.evidence import TYPO_SHARE, Evidence
from lookalike.rules.language import Expression, Rows, call, column, evaluate
from lookalike.rules.restriction import Restriction
from lookalike.rules.search.constants import cut_between, roundest
from lookalike.rules.search.levels import MOST_CODES, Levels, needed_surprise, surprise
from lookalike.summaries import MIN_PEOPLE

# These are judgements.
MOST_LEVELS = 8  # of a column whose levels are tried against thresholds
TYPO_COST = 10  # a level must be this many times rarer beyond a threshold than elsewhere
EDGE_ROWS = 20  # of a level, next to a threshold, where it must be nearly as common as further in
MIN_EDGE_RATE = 0.6
MIN_RANGE_PEOPLE = 15  # of a level that gets a range
MAX_RANGE_SHARE = 0.55  # of all rows that lie in a level's range, on average
REACH = 4.2  # standard deviations of a normal distribution, that a range reaches on each side


def thresholds(
    evidence: Evidence, columns: Sequence[Levels], terms: Sequence[Expression]
) -> Iterator[Restriction]:
    """Yield rules such as `if age < 18 then credit = 0`, the most evident first."""
    kinds = [
        (own, level, is_in)
        for own in columns
        if len(own.values) <= MOST_LEVELS
        for level in range(len(own.values))
        for is_in in (False, True)
    ]
    if not kinds:
        return
    by_column = {
        own: own.flags(evidence.sample) for own in dict.fromkeys(kind[0] for kind in kinds)
    }
    flags = np.column_stack([by_column[own][level] == is_in for own, level, is_in in kinds])
    needed, found = needed_surprise(2 * len(kinds) * len(terms)), []
    for term, x in zip(terms, evidence.matrix(terms).T, strict=True):
        ascending = np.argsort(x, kind="stable")[: np.count_nonzero(~np.isnan(x))]
        shares = flags[ascending].mean(axis=0) if len(ascending) else np.zeros(len(kinds))
        # The rows that must lie beyond a threshold, for the level to be missed there
        fewest = np.ceil(needed / -np.log1p(-shares.clip(1e-9, 1 - 1e-9))).astype(np.int64)
        usable = np.flatnonzero(fewest < 0.8 * len(ascending))
        for sign, order in ((1, ascending), (-1, ascending[::-1])) if len(usable) else ():
            counts = flags[order[: fewest[usable].max()]][:, usable].cumsum(axis=0, dtype=np.int16)
            for k in usable[counts[fewest[usable] - 1, np.arange(len(usable))] <= 2]:
                is_apart = set(kinds[k][0].term.columns).isdisjoint(term.columns) or not term.name
                if (
                    is_apart
                    and (cliff := _cliff(sign * x[order], flags[order, k]))
                    and cliff[0] >= needed
                ):
                    found.append((-cliff[0], len(found), term, sign, *kinds[k]))
    for _, _, term, sign, own, level, is_in in sorted(found):
        x, dtype = evaluate(term, evidence.checked)
        order = np.argsort(sign * x, kind="stable")[: np.count_nonzero(~np.isnan(x))]
        if cliff := _cliff(sign * x[order], own.flags(evidence.checked)[level, order] == is_in):
            cut = cut_between(*sorted(x[order[cliff[1] - 1 : cliff[1] + 1]]), dtype)
            beyond = call("<" if sign > 0 else ">=", term, cut)
            then = own.not_among([level]) if is_in else own.among([level])
            yield Restriction.of(call("if", beyond, then), evidence, own.term.columns)


def _cliff(x: Floats, flags: Flags) -> tuple[float, int] | None:
    """Find where flags start abruptly in sorted x. Return the evidence and the first row there."""
    below, share = np.cumsum(flags), flags.mean()
    gains = (np.arange(1, len(x) + 1) * share - TYPO_COST * below)[:-1]
    start = 1 + int(np.where(np.diff(x) > 0, gains, -np.inf).argmax())
    typos, inside = below[start - 1], below[-1] - below[start - 1]
    if inside < EDGE_ROWS or start < 2 * MIN_PEOPLE or x[start] == x[start - 1]:
        return None
    end = np.searchsorted(x, x[np.searchsorted(below, typos + EDGE_ROWS)], side="right")
    rate, edge_rate = inside / (len(x) - start), flags[start:end].mean()
    # Typos are spread evenly, whereas a tail thins out from the threshold.
    is_tail = flags[max(start - (end - start), 0) : start].sum() > max(1, typos / 2)
    if typos > TYPO_SHARE * start * min(2 * rate, 1) or edge_rate < MIN_EDGE_RATE * rate or is_tail:
        return None
    return float(surprise(typos, start, min(share, edge_rate))), start  # type: ignore[arg-type]


def ranges(evidence: Evidence, columns: Sequence[Levels]) -> Iterator[Restriction]:
    """Yield for each number the ranges of the category that confines it most, if one does so well."""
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
    rows, ends, shares, weights = _one_each(evidence, number, category), [], [], []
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
    low, high = (
        call("lookup", category.term, *(v for own in ends for v in (own[0], own[side])))
        for side in (1, 2)
    )
    within = call("and", call(">=", number, low), call("<=", number, high))
    rule = Restriction.of(within, evidence, number.columns, f"{number} ranges by {category.term}")
    return rule, float(np.average(shares, weights=weights))


def _one_each(evidence: Evidence, number: Expression, category: Levels) -> Rows:
    """Select rows so that no person of any kind has two at one level."""
    frame = evidence.frame.select(*number.columns, *category.term.columns)
    is_first = pl.Series(np.ones(frame.height, dtype=bool))
    for kind in evidence.people.counted_for(frame.columns):
        is_first &= (
            pl.DataFrame({"level": frame[:, 1], "person": kind.ids}).to_struct().is_first_distinct()
        )
    return Rows(frame.filter(is_first))


def _fences(values: Floats, step: float) -> tuple[float, float]:
    """Extend the distances from the median to the fifth value at each end, and round outwards.

    So fewer than five people lie outside, and no extreme value moves a fence.
    """
    middle, inner = np.median(values), values[[MIN_PEOPLE - 1, -MIN_PEOPLE]]
    stretch = max(REACH / -ndtri(MIN_PEOPLE / (len(values) + 1)), 1.3)
    reach = np.maximum(np.abs(inner - middle), (inner[1] - inner[0]) / 4) * stretch + step
    low, high = middle - reach[0], middle + reach[1]
    return roundest(low - reach[0] / 10, low), roundest(high, high + reach[1] / 10)
