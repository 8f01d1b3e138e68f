"""Finding the columns in which no two rows agree, although by chance many would."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, combinations

import numpy as np
import polars as pl

from lookalike.arrays import Integers
from lookalike.columns import to_numbers
from lookalike.rules.evidence import Evidence
from lookalike.summaries.people import codes_of
from lookalike.summaries.precision import is_whole

# All these limits are judgements. A repeat is a pair of rows that agree.
MIN_CHANCE_REPEATS = 12
TYPOS_PER_ROW, TYPOS_PER_CHANCE_REPEAT = 0.025, 0.15  # the repeats that are tolerated
FALSE_DISCOVERY = 0.002  # bounds the chance of finding anything in independent columns
MAX_MISSING = 0.1  # of a column's rows
MAX_FRACTIONAL_VALUES = 200  # a column with more is a measurement
TRIPLE_COLUMNS = 20  # triples are formed among the first so many columns that qualify
SCREENED_REPEATS = 40  # that chance would give in the rows on which a candidate is first tried
MOST_FOUND = 4
NEIGHBOURS = 8  # over which the density of a single column's values is measured


@dataclass(frozen=True)
class _Coded:
    """A column as codes in a fixed random order of rows. Each missing value has its own code."""

    name: str
    codes: Integers
    size: int
    agreement: float  # the chance that two rows have the same value


def unique_combinations(evidence: Evidence) -> list[tuple[str, ...]]:
    """Return the minimal sets of one to three columns whose values hardly ever repeat.

    A set is returned only if, for each of its columns, shuffling that column would give a dozen
    repeats or more. One column of a set may be made anew, such as the code of a person.
    """
    rows = evidence.frame.height
    if rows < 2 * MIN_CHANCE_REPEATS:
        return []
    ordered = evidence.names("number", "time")
    found: list[tuple[str, ...]] = [
        (name,) for name in ordered if _is_unique_alone(evidence.frame[name], len(ordered))
    ]
    columns = [own for own in _coded_columns(evidence) if (own.name,) not in found]
    made_anew = {own.name for own in columns if not evidence.schema.column(own.name).is_learned}
    candidates = [
        own
        for own in chain(combinations(columns, 2), combinations(columns[:TRIPLE_COLUMNS], 3))
        if _chance_repeats(own, rows) >= MIN_CHANCE_REPEATS
        and math.prod(column.size for column in own) >= rows * (1 - TYPOS_PER_ROW)
        and sum(column.name in made_anew for column in own) <= 1
    ]
    for own in candidates:
        if len(found) < MOST_FOUND and _is_unique_together(own, len(candidates)):
            found.append(tuple(column.name for column in own))
    return found[:MOST_FOUND]


def _coded_columns(evidence: Evidence) -> Iterator[_Coded]:
    """Yield the columns that can be part of a combination, but none that only relabels another."""
    rows, seen = evidence.frame.height, set[bytes]()
    order = np.random.default_rng(0).permutation(rows)
    for name, summary in evidence.summaries.items():
        column, count = evidence.frame[name], len(summary.values)
        if not 1 < count <= 0.9 * rows or column.null_count() > MAX_MISSING * rows:
            continue
        is_number = evidence.schema.column(name).kind == "number" and column.dtype.is_float()
        if is_number and count > MAX_FRACTIONAL_VALUES and not is_whole(summary.values):
            continue
        codes = codes_of(column)[order]
        codes = np.where(codes > 0, codes, count + np.cumsum(codes == 0)) - 1
        counts = np.bincount(codes)
        last_rows = np.zeros(len(counts), dtype=np.int64)
        last_rows[codes] = np.arange(rows)
        if (partition := last_rows[codes].tobytes()) not in seen:
            seen.add(partition)
            agreement = float(counts @ (counts - 1)) / (rows * (rows - 1))
            yield _Coded(name, codes, len(counts), agreement)


def _chance_repeats(columns: Sequence[_Coded], rows: int) -> float:
    """Return the expected repeats among so many rows, if the columns were independent."""
    return math.comb(rows, 2) * math.prod(column.agreement for column in columns)


def _repeats(columns: Sequence[_Coded], rows: int) -> int:
    """Count the pairs among the first rows that agree in all the columns."""
    joint = np.zeros(rows, dtype=np.int64)
    for column in columns:
        joint = joint * column.size + column.codes[:rows]
    joint.sort()
    return int((np.arange(rows) - joint.searchsorted(joint)).sum())


def _is_unique_together(columns: Sequence[_Coded], candidates: int) -> bool:
    """Whether the columns hardly repeat, and every one of them is needed for that."""
    rows = len(columns[0].codes)
    few = min(int(rows * math.sqrt(SCREENED_REPEATS / _chance_repeats(columns, rows))) + 2, rows)
    if _repeats(columns, few) > _chance_repeats(columns, few) / 2:
        return False
    chance = min(
        _repeats([other for other in columns if other is not own], rows) * own.agreement
        for own in columns
    )
    return _is_by_design(_repeats(columns, rows), chance, rows, candidates)


def _is_unique_alone(column: pl.Series, candidates: int) -> bool:
    """Whether numbers or times hardly repeat, although they fill much of their grid.

    The grid's step is the least gap. By chance, a value repeats as often as cells near it are used.
    """
    if column.drop_nulls().n_unique() < max(column.count() * (1 - TYPOS_PER_ROW), NEIGHBOURS + 1):
        return False
    values, counts = np.unique(to_numbers(column.drop_nulls()), return_counts=True)
    spans = values[NEIGHBOURS:] - values[:-NEIGHBOURS]
    chance = (NEIGHBOURS * np.diff(values).min(initial=np.inf) / spans).sum() / 2
    return _is_by_design(int(counts @ (counts - 1)) // 2, chance, column.count(), candidates)


def _is_by_design(repeats: int, chance: float, rows: int, candidates: int) -> bool:
    """Whether so few repeats are typos, and too few for luck, by Chernoff's Poisson bound."""
    if chance < MIN_CHANCE_REPEATS:
        return False
    if repeats > min(TYPOS_PER_ROW * rows, TYPOS_PER_CHANCE_REPEAT * chance):
        return False
    log_bound = repeats - chance + repeats * math.log(chance / max(repeats, 1))
    return log_bound < math.log(FALSE_DISCOVERY / candidates)
