"""Find columns that are a function of one term: a curve such as a logarithm, or a band.

A term is a column, a part of a date, the time between two dates or the difference of two numbers.
Rows are sorted by each term. A column that then rises or falls steadily, or that stays the same
over long runs, is a candidate.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
import polars as pl

from lookalike.arrays import Floats
from lookalike.rules.derived import Derived
from lookalike.rules.evidence import MIN_CHANCE_VIOLATIONS, TYPO_SHARE, Evidence
from lookalike.rules.language import Expression, call, column, constant, evaluate
from lookalike.rules.search.bands import band_of, is_difference
from lookalike.rules.search.constants import cut_between, roundest
from lookalike.rules.search.formulas import MOST_PAIRED, linear_forms
from lookalike.rules.search.times import time_terms

SCREENED_ROWS = 600
MOST_BANDS = 60


def functions(
    evidence: Evidence, dates: Sequence[Expression], *, only_dates: bool = False
) -> Iterator[Iterator[Derived]]:
    """Search the terms of some dates, and unless `only_dates`, those of the numbers."""
    terms = list(time_terms(evidence, dates))
    if not only_dates:
        numbers = list(map(column, evidence.names("number")))
        terms += [*numbers, *(d if d.op == "date" else call("date", d) for d in dates)]
        signed = (own for own in numbers if evidence.summaries[str(own.name)].values[0] < 0)
        terms += [call("^", own, 2) for own in signed]
        pairs = combinations(numbers, 2) if len(numbers) <= MOST_PAIRED else []
        terms += [call("-", *pair) for pair in pairs]
    names = evidence.names("number", "time", "category")
    rows = evidence.sample.take(np.arange(min(len(evidence.sample), SCREENED_ROWS)))
    if not names or len(rows) < MIN_CHANCE_VIOLATIONS:
        return
    targets = np.column_stack([rows[name].numbers for name in names])
    levels = np.column_stack([np.unique(own, return_inverse=True)[1] for own in targets.T]).astype(
        np.int16
    )
    is_present = ~np.isnan(targets)
    is_ordered = np.array([rows[name].dtype not in (pl.String, pl.Boolean) for name in names])
    sizes = np.array([evidence.summaries[name].levels.height for name in names])
    for term in terms:
        values = evaluate(term, rows).numbers
        known = np.flatnonzero(~np.isnan(values))
        order = known[np.argsort(values[known], kind="stable")]
        lag, ranks = len(order) // 100 + 1, levels[order]
        by_chance = (levels[known[1:]] != levels[known[:-1]]).sum(axis=0)
        most = np.minimum(3 * TYPO_SHARE * len(order), by_chance / 4)
        steps = (ranks[lag:] - ranks[:-lag]) * (is_present[order[lag:]] & is_present[order[:-lag]])
        rises, falls = (steps > 0).sum(axis=0), (steps < 0).sum(axis=0)
        is_steady = (
            is_ordered
            & (sizes > 2)
            & (np.minimum(rises, falls) <= np.minimum(most / 2, (rises + falls) / 3))
        )
        has_runs = (sizes <= MOST_BANDS) & (
            (ranks[1:] != ranks[:-1]).sum(axis=0) <= np.minimum(sizes + most, by_chance / 2)
        )
        for place in np.flatnonzero(
            (is_steady | has_runs) & (by_chance >= MIN_CHANCE_VIOLATIONS / 2)
        ):
            if (name := names[place]) not in term.columns:
                yield _ways(evidence, name, term, is_steady[place], has_runs[place])


def _ways(
    evidence: Evidence, name: str, term: Expression, is_steady: bool, has_runs: bool
) -> Iterator[Derived]:
    x, y = (evaluate(own, evidence.sample) for own in (term, column(name)))
    is_steady &= not is_difference(term, evidence)
    is_rounded = evidence.grid(name).decimals == 0 and (x.numbers % 1 > 0).any()
    is_day = x.dtype == pl.Date and y.dtype in (pl.Date, pl.Datetime)
    if is_day or (x.dtype.is_numeric() and y.dtype.is_numeric() and not is_rounded):
        yield Derived.of(name, term, evidence)
    if is_steady and y.dtype.is_numeric():
        if x.dtype == pl.Date:
            yield from (Derived.of(name, own, evidence) for own in _age(evidence, name, term))
        else:
            yield from _curves(evidence, name, term, x.numbers, y.numbers)
    if has_runs and not y.dtype.is_temporal() and (band := band_of(evidence, name, term)):
        yield Derived.of(name, band, evidence)


def _curves(
    evidence: Evidence, name: str, term: Expression, x: Floats, y: Floats
) -> Iterator[Derived]:
    """Yield roundings and whole divisions of a term, and linear forms of its usual transforms."""
    step, both = evidence.grid(name).step, ~np.isnan(x + y)
    x, y = x[both], y[both]
    if (
        step
        and (step >= 1 or step != evidence.grid(name).unit)
        and len(np.unique(x)) > len(levels := np.unique(y)) > 2
    ):
        # The term's distance from one value of the column to the next
        middles = np.array([np.median(x[y == level]) for level in levels[:: len(levels) // 50 + 1]])
        found = (
            float(np.median(np.diff(middles) / np.diff(levels[:: len(levels) // 50 + 1]))) * step
        )
        near = [roundest(found * (1 - e), found * (1 + e)) for e in (0.1, 0.02, 0.002)]
        usual = [w for w in (7, 12, 60, 365, 365.25, 3_600, 86_400) if 0.8 < found / w < 1.2]
        for width in dict.fromkeys(w for w in (step, *usual, *near) if w > 0):
            quotient = term if width == 1 else call("/", term, width)
            floored = call("floor", term) if width == 1 else call("//", term, width)
            for whole in (floored, call("round", quotient), call("ceil", quotient)):
                scaled = whole if step == 1 else call("*", whole, step)
                rest = y - evaluate(scaled, evidence.sample).numbers[both]
                if np.isclose(rest, shift := round(float(np.median(rest)), 9)).mean() > 0.9:
                    shifted = call("+" if shift > 0 else "-", scaled, abs(shift))
                    yield Derived.of(name, shifted if shift else scaled, evidence)
    plain = [call(op, own) for op in ("log", "log10", "log2") for own in (term, call("+", term, 1))]
    plain += [call("^", term, 2), call("sqrt", term), call("^", term, 3), call("/", 1, term)]
    yield from (
        Derived.of(name, curve, evidence) for curve in plain if _is_close(evidence, curve, name)
    )
    for curve in (term, *plain[:2], *plain[6:]):
        for ways in linear_forms(evidence, [curve, column(name)]):
            yield from ways


def _is_close(evidence: Evidence, curve: Expression, name: str) -> bool:
    values, real = evidence.matrix([curve, column(name)]).T
    return bool((np.abs(values - real) > np.nanstd(real) / 5).mean() < 0.1)


def _age(evidence: Evidence, name: str, born: Expression) -> Iterator[Expression]:
    """Yield `years(born, date)` for the one date on which most rows have their age."""
    year = call("+", call("year", born), column(name))
    birthdays = evidence.matrix([call("date", year, call("month", born), call("day", born))])
    days = np.sort(birthdays[~np.isnan(birthdays)])
    if len(days) >= MIN_CHANCE_VIOLATIONS and all(arg.name for arg in born.args):
        # The last birthday before the date is less than a year after the first.
        firsts = np.searchsorted(days, days - 365, side="right")
        last = int((np.arange(len(days)) - firsts).argmax())
        date = cut_between(days[last] - 1, max(days[firsts[last]] + 364, days[last]), pl.Date())
        yield call("years", born.args[0] if len(born.args) == 1 else born, constant(date.value))
