"""The times of a table, and the terms that can be computed from them."""

from collections.abc import Iterator, Sequence
from itertools import combinations, product

import numpy as np
import polars as pl

from lookalike.rules.evidence import MIN_CHANCE_VIOLATIONS, Evidence
from lookalike.rules.language import Expression, call, chained, column, evaluate
from lookalike.rules.language.functions import MONTHS, month_numbers
from lookalike.rules.restriction import Restriction

YEARS = 1_000, 2_200
NEARBY = (
    3  # columns apart, within which the parts of a date need no more evidence than their ranges
)
MOST_PAIRED = 12  # times, of which each two give terms
DAY_PARTS = ("year", "month", "day", "weekday", "quarter", "week", "day_of_year")


def split_dates(evidence: Evidence) -> list[Expression]:
    """Find `date(year, month, day)` for three columns that nearly always make a date."""
    rows, found = evidence.checked, []
    places = {name: place for place, name in enumerate(evidence.frame.columns)}

    def within(low: int, high: int, reaching: int = 0) -> Iterator[str]:
        for name in evidence.names("number", "category"):
            summary = evidence.summaries[name]
            is_text = (
                summary.dtype == pl.String
                and high == 12
                and str(summary.values[0]).lower().lstrip("0") in MONTHS
            )
            if summary.levels.height <= high - low + 2 and (summary.dtype.is_numeric() or is_text):
                numbers = month_numbers(rows, rows.values_of(summary.values))
                if np.isin(numbers, np.arange(low, high + 1)).all() and max(numbers) >= reaching:
                    yield name

    years = [  # the year may be the same in every row
        name
        for name, own in evidence.summaries.items()
        if own.dtype.is_numeric()
        and own.filled
        and evidence.schema.column(name).is_learned
        and YEARS[0] <= own.values[0]
        and own.values[-1] <= YEARS[1]
    ]
    triples = product(years, within(1, 12, 3), within(1, 31, 28)) if years else []
    used: set[str] = set()
    for names in sorted(triples, key=lambda names: np.ptp([places[name] for name in names]))[:20]:
        date, (year, month, day) = call("date", *map(column, names)), names
        shuffled = rows.take(np.arange(len(rows)))
        shuffled.set(day, np.roll(rows[day].numbers, 1))
        broken, by_chance = (
            (evaluate(is_a_date(date), own).numbers == 0).sum() for own in (rows, shuffled)
        )
        is_nearby = np.ptp([places[year], places[month], places[day]]) <= NEARBY
        is_evident = is_nearby or by_chance >= MIN_CHANCE_VIOLATIONS
        if used.isdisjoint(names) and is_evident and broken <= by_chance / 10:
            used.update(names)
            found.append(date)
    return found


def valid_date(date: Expression, evidence: Evidence) -> Restriction:
    """Return the rule that a year, a month and a day make a date, unless one of them is missing."""
    text = f"date of {', '.join(map(str, date.args))}"
    return Restriction.of(is_a_date(date), evidence, date.args[2].columns, text)


def is_a_date(date: Expression) -> Expression:
    """State that `date(year, month, day)` is not missing, unless one of its parts is."""
    missing = (call("is", part, None) for part in date.args)
    return chained("or", [call("not", call("is", date, None)), *missing])


def dated_columns(evidence: Evidence) -> list[Expression]:
    """List the columns of dates and of timestamps."""
    names = evidence.names("time")
    return [column(name) for name in names if evidence.frame[name].dtype in (pl.Date, pl.Datetime)]


def time_terms(evidence: Evidence, dates: Sequence[Expression]) -> Iterator[Expression]:
    """Yield the parts of some dates or timestamps, and the time from each to each other."""
    for date in dates:
        yield from (call(part, date) for part in DAY_PARTS)
        if evaluate(date, evidence.sample).dtype == pl.Datetime:
            yield from (call(part, date) for part in ("hour", "minute", "date"))
            date = call("date", date)
        from_sunday = call("weekday", call("+", date, 1))
        yield from (from_sunday, call("week", call("+", date, 1)))
        # A spreadsheet's weeks begin on Sunday, and its first week is the one with 1 January.
        yield call("//", call("-", call("+", call("day_of_year", date), 12), from_sunday), 7)
        yield call("date", call("year", date), call("month", date), 1)
    clocks = [column(n) for n in evidence.names("time") if evidence.frame[n].dtype == pl.Time]
    yield from (call(part, clock) for clock in clocks for part in ("hour", "minute"))
    for times in (dates, clocks):
        for pair in combinations(times[:MOST_PAIRED], 2):
            is_forward = np.nansum(np.sign(evidence.matrix([call("-", *pair[::-1])]))) >= 0
            start, end = pair if is_forward else pair[::-1]
            yield call("-", end, start)
            if times is dates:
                yield call("years", start, end)
                yield call("-", call("year", end), call("year", start))
                yield call("-", call("date", end), call("date", start))
