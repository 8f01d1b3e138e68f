"""Judge whether a column's values lie in another table's unique column by design, or by chance.

Codes and sparse numbers speak for themselves. Small integers lie within most runs of ids, so they
count only if they end where the run ends, or if the column's name points to that table.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from lookalike.arrays import Flags, Integers

# What a column's name tells: that it is a measure, nothing, that it is some key, or a key to a
# given table. The last is `certain` if any of the table's rows would do.
Hint = Literal["measure", "none", "key", "table", "certain"]

# The limits are judgements, not tuned.
MOST_VALUES = 1_000  # distinct ones, that are looked up
LEAST_SHARE, NEARLY_ALL = 0.5, 0.98  # of the rows that join, with strong evidence and with weak
CODE_EVIDENCE, NUMBER_EVIDENCE = 6, 12  # nats
LONGEST_SCALE = 100  # a measure such as a percentage may end at a round number up to this
MOST_LUCK = {"none": 0.02, "key": 0.1}  # with which a column ends so near the last id
NOBODY = (0, -1)  # the numbers that applications write in place of a missing key
CODE = r"^\S*[\d@]\S*$|^[A-Z]{2,}$"


@dataclass(frozen=True, eq=False)
class Values:
    """The values of a column of texts or whole numbers, in the forms that are quick to compare."""

    table: str
    column: pl.Series  # without missing values

    @property
    def is_text(self) -> bool:
        """Whether the values are texts, which are compared by their hashes."""
        return self.column.dtype == pl.String

    @cached_property
    def _counted(self) -> tuple[Integers, Integers]:
        numbers = self.column.hash(0).reinterpret(signed=True) if self.is_text else self.column
        return np.unique(numbers.to_numpy().astype(np.int64), return_counts=True)

    @property
    def distinct(self) -> Integers:
        """The distinct numbers or hashes, in order."""
        return self._counted[0]

    @property
    def is_unique(self) -> bool:
        """Whether no value repeats."""
        return len(self.distinct) == len(self.column)

    @cached_property
    def probes(self) -> tuple[Integers, Integers]:
        """Some evenly spaced distinct values, and the number of rows of each."""
        every = len(self.distinct) // MOST_VALUES + 1
        return self.distinct[::every], self._counted[1][::every]

    @cached_property
    def step(self) -> int:
        """The greatest common divisor of the gaps between numbers: 10 for 10, 20, 50."""
        return max(int(np.gcd.reduce(np.diff(self.distinct))), 1)

    @cached_property
    def is_run(self) -> bool:
        """Whether the numbers follow one another without a gap."""
        return int(self.distinct[-1]) - int(self.distinct[0]) < self.step * len(self.distinct)

    @cached_property
    def are_codes(self) -> bool:
        """Whether the texts are codes or mail addresses, and not words."""
        return bool(self.column.head(MOST_VALUES).str.contains(CODE).to_numpy().mean() > 0.8)

    @cached_property
    def density(self) -> float:
        """The share of all codes of the usual length that these are, counting 26 characters."""
        length = float(np.median(self.column.head(MOST_VALUES).str.len_chars()))
        return min(len(self.distinct) / 26 ** min(length, 20), 0.99)

    def holds(self, values: Integers) -> Flags:
        """For each number or hash, whether it is one of these."""
        places = np.searchsorted(self.distinct, values).clip(max=len(self.distinct) - 1)
        return self.distinct[places] == values


class Targets:
    """The unique columns of all tables, indexed so that a column meets only those that may fit."""

    def __init__(self, columns: Sequence[Values]) -> None:
        self.texts = [own for own in columns if own.is_text]
        self.numbers = [own for own in columns if not own.is_text]
        hashes = np.concatenate([np.zeros(0, np.int64), *(own.distinct for own in self.texts)])
        owners = np.repeat(np.arange(len(self.texts)), [len(own.distinct) for own in self.texts])
        order = np.argsort(hashes)
        self.hashes, self.owners = hashes[order], owners[order]
        self.lows, self.highs, self.sizes = np.reshape(
            [(own.distinct[0], own.distinct[-1], len(own.distinct)) for own in self.numbers],
            (-1, 3),
        ).T

    def around(self, child: Values) -> Iterator[Values]:
        """Yield the columns that have some of a child's texts, or span its middle number."""
        values = child.probes[0]
        if child.is_text:
            starts, ends = (np.searchsorted(self.hashes, values, s) for s in ("left", "right"))
            is_found = starts < ends
            spans = map(slice, starts[is_found], ends[is_found])
            owners = {owner for span in spans for owner in self.owners[span].tolist()}
            return (self.texts[owner] for owner in sorted(owners))
        middle = values[len(values) // 2]
        spanning = np.flatnonzero((self.lows <= middle) & (middle <= self.highs))
        return (self.numbers[place] for place in spanning)

    def joining_share(self, child: Values, parent: Values, hint: Hint) -> float:
        """Return the share of the child's rows that join, or 0 if chance explains it."""
        if not child.is_text and parent.is_run and not _may_fill(child, parent, hint):
            return 0
        values, rows = child.probes
        is_found = parent.holds(values)
        if hint in ("table", "certain"):
            rows = rows * (is_found | ~np.isin(values, NOBODY))
        share = float(rows[is_found].sum() / max(rows.sum(), 1))
        if share < (NEARLY_ALL if child.is_unique else LEAST_SHARE):
            return 0
        if child.is_text:
            return share * _are_texts_of(parent, is_found, share, hint)
        # If the column were no key, the numbers beside its own would be found as often.
        beside = parent.holds(np.r_[values - parent.step, values + parent.step])
        chance = (beside.sum() + 1) / (len(beside) + 2)
        if not parent.is_run and _evidence(is_found, chance) >= NUMBER_EVIDENCE:
            return share
        least = 0.75 if hint == "table" else 0.9
        return share * (share >= least and self._fills(child, parent, hint, is_found))

    def _fills(self, child: Values, parent: Values, hint: Hint, is_found: Flags) -> bool:
        """Whether numbers spread over a parent's ids as a key does, and as no quantity would."""
        if hint == "certain" or not _may_fill(child, parent, hint):
            return hint == "certain"
        count, inside = len(parent.distinct), child.distinct[parent.holds(child.distinct)]
        first, last = np.searchsorted(parent.distinct, inside[[0, -1]]).tolist()
        if hint == "table":
            return 2 * (last + 1) >= count
        # A key that skips few ids within its range leaves few at either end.
        spare = 5 * ((last - first + 1) / len(inside) - 1)
        rivals = np.sum((self.sizes > count / 2) & (self.sizes < count * 2))
        is_tight = count - 1 - last <= spare and rivals * (count - last) <= MOST_LUCK[hint] * count
        if hint == "key":
            return bool(is_tight and first < count / 2)
        places = np.searchsorted(parent.distinct, child.probes[0]) / count
        is_level = 0.25 < np.average(places, weights=child.probes[1]) < 0.75
        return bool(is_tight and first <= spare and is_level and is_found.mean() >= NEARLY_ALL)


def _may_fill(child: Values, parent: Values, hint: Hint) -> bool:
    """Rule out most pairs of a column and a run of ids by their sizes and ends alone."""
    if hint in ("measure", "table", "certain"):
        return hint != "measure"
    is_long = hint == "key" or len(parent.distinct) > LONGEST_SCALE
    is_high = child.distinct[-1] >= parent.distinct[len(parent.distinct) * 9 // 10]
    return bool(is_long and is_high and not child.is_unique)


def _are_texts_of(parent: Values, is_found: Flags, share: float, hint: Hint) -> bool:
    """Whether texts refer to a parent. Many columns share words, so those must fit closely."""
    if hint in ("table", "certain") and share >= 0.9:
        return True
    if parent.are_codes:
        is_enough = share >= 0.9 or is_found.sum() >= 10
        return bool(is_enough) and _evidence(is_found, parent.density) >= CODE_EVIDENCE
    return share >= NEARLY_ALL and is_found.sum() >= max(
        min(len(parent.distinct), MOST_VALUES) / 2, 3
    )


def _evidence(is_found: Flags, chance: float) -> float:
    """Return the log-likelihood ratio of so many values being found, against each by chance."""
    share = float(is_found.mean())
    pairs = ((share, chance), (1 - share, 1 - chance))
    return (share > chance) * len(is_found) * sum(p * math.log(p / q) for p, q in pairs if p)
