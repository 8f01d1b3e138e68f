"""Find columns whose values repeat together, as one person's details do over their rows.

This is record linkage in reverse (Fellegi and Sunter 1969). Pairs of rows that agree in a key are
compared in every other column. A column is fixed by the key if nearly all pairs agree in it. The
column is evidence of a person only if rows with neighbouring keys do not agree too, so a smooth
function of the key, such as an age band, is no evidence. Headers are not used.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations, compress

import numpy as np
import polars as pl

from lookalike.arrays import Flags, Floats, Integers
from lookalike.summaries import MIN_PEOPLE
from lookalike.summaries.people import codes_of, combined

# The thresholds were set on simulated tables of people and on the R data sets.
FIXED = 0.9  # a column is fixed if a key removes this share of the disagreement expected by chance
MIN_EVIDENCE_NATS = 25  # the least evidence, summed over all pairs
LIFT = 3  # a column extends a key only if it agrees this many times as often as by chance
MAX_INDEPENDENT_LIFT = 2  # independent columns repeat below this multiple of the chance rate
LONGEST_KEY = 4
EXTENDED_KEYS = 8  # only this many columns, the most distinct, start keys of several columns
PAIRS, PAIRS_EACH, SEARCHED_ROWS = 1_000, 4, 40_000
PRECISE = 4  # the significant digits that make a number precise
SPARSE_DAYS = 3  # dates that are closer on average are just the calendar
UNEVEN = 0.7  # the least median |log ratio| of successive spacings; random points give 1.1


@dataclass(frozen=True, eq=False)
class Profile:
    """A key, and the `fixed` columns in which rows with the same key also agree."""

    key: tuple[str, ...]
    fixed: tuple[str, ...]
    evidence: tuple[str, ...]  # the fixed columns that only a common owner explains


class Repeats:
    """A table's columns as integer codes, with statistics on the rows that share values."""

    def __init__(self, frame: pl.DataFrame) -> None:
        self.frame, self.names = frame, frame.columns
        self.place = {name: place for place, name in enumerate(self.names)}
        self.codes = np.array([codes_of(column) for column in frame], dtype=np.int32)
        self.counts = [np.bincount(codes) for codes in self.codes]
        self.chance = np.array([_collision_probability(counts) for counts in self.counts])
        is_ordered = [dtype.is_numeric() or dtype.is_temporal() for dtype in frame.dtypes]
        sizes = np.array([len(counts) - 1 for counts in self.counts])
        self.nearby = np.multiply(is_ordered, sizes // 50 + (sizes >= 10))  # in ranks
        self.shuffled = np.random.default_rng(0).permutation(frame.height)
        self.agreement_under = cache(self._agreement_under)

    def __getitem__(self, name: str) -> Integers:
        return self.codes[self.place[name]].astype(np.int64)

    def sizes(self, name: str) -> Integers:
        """The number of rows of each value, in the order of the values."""
        return self.counts[self.place[name]][1:]

    def values(self, name: str) -> pl.Series:
        """The distinct values, in their order."""
        return self.frame[name].gather(self._example_rows(name)[1:])

    def ids(self, key: Sequence[str]) -> Integers:
        """The group of each row, or -1 if its first key column is blank or a placeholder."""
        ids = self[key[0]]
        for name in key[1:]:
            ids = combined(ids, self[name])
        return np.where(self._may_identify(key[0])[self[key[0]]], ids, -1)

    def fixed_by(self, ids: Integers) -> list[str]:
        """The columns that nearly never vary within a group, but do vary in the table."""
        return self._named(self._is_fixed(self.agreement(ids)))

    def agreement(self, ids: Integers) -> Floats:
        """For each column, the share of the pairs of rows within a group that agree in it."""
        first, second = pairs_within(ids, self.shuffled)
        return self._agreeing(first, second).sum(axis=1) / max(len(first), 1)

    def _agreement_under(self, name: str) -> Floats:
        rows = self.shuffled[: 4 * PAIRS]
        rows = rows[np.argsort(self[name][rows], kind="stable")]
        pairs = np.flatnonzero(np.diff(self[name][rows]) == 0)[::2]
        return self._agreeing(rows[pairs], rows[pairs + 1]).sum(axis=1) / max(len(pairs), 1)

    def profiles(self, anchors: Sequence[str]) -> Iterator[Profile]:
        """Yield the profiles whose key starts with an anchor column, and one for duplicate rows."""
        repeating = [n for n in self._most_distinct_first if self.sizes(n).max(initial=0) > 1]
        extended = [name for name in repeating if name in anchors][:EXTENDED_KEYS]
        for name in repeating:
            if name in anchors and len(self.sizes(name)) > 1:
                yield from self._grown(name, LONGEST_KEY if name in extended else 1)
        is_duplicated = len(repeating) > 2 and self._are_duplicated(repeating)
        if is_duplicated and not self.crossing(repeating, self.ids(repeating)):
            yield Profile(tuple(repeating), (), tuple(repeating))

    def _grown(self, anchor: str, longest: int) -> Iterator[Profile]:
        """Test the anchor as a key, then greedily add the columns that repeat with it."""
        key, explained = [anchor], np.zeros(len(self.names))
        codes = self[anchor]
        is_usable = self._may_identify(anchor) & (self.counts[self.place[anchor]] > 1)
        stride = int(self.counts[self.place[anchor]][is_usable].sum()) // SEARCHED_ROWS + 1
        is_usable[np.flatnonzero(is_usable)[np.arange(is_usable.sum()) % stride > 0]] = False
        rows = self.shuffled[is_usable[codes[self.shuffled]]]
        ids, lift = codes[rows], 1.0
        while len((pairs := pairs_within(ids, np.arange(len(rows))))[0]):
            first, second = rows[pairs[0]], rows[pairs[1]]
            agreement = self._agreeing(first, second).mean(axis=1)
            expected = np.maximum(self._near_neighbours(anchor, first), explained)
            expected[[self.place[name] for name in key]] = 1
            nats = _kl_divergence(agreement, expected)
            is_fixed = self._is_fixed(agreement)
            is_evidence = is_fixed & (expected < 0.7)
            strength = nats[is_evidence].sum()
            is_clear = strength * len(first) > MIN_EVIDENCE_NATS and strength > (len(key) > 1) * 0.6
            if is_clear or lift > 10 * LIFT:
                fixed = [name for name in self._named(is_fixed) if name not in key]
                yield Profile(tuple(key), tuple(fixed), (*key[1:], *self._named(is_evidence)))
            gains = nats * ~is_fixed * (agreement > LIFT * expected) * len(first)
            if len(key) == longest or gains.max() < MIN_EVIDENCE_NATS:
                return
            best = int(gains.argmax())
            key.append(self.names[best])
            lift = agreement[best] / expected[best] * (agreement[best] > 0.1)
            explained = np.maximum.reduce([explained, is_fixed, self.agreement_under(key[-1])])
            ids = combined(ids, self[key[-1]][rows])

    def _are_duplicated(self, names: Sequence[str]) -> bool:
        """Whether most rows repeat, though they would not with any one column shuffled."""
        hashes = [self.frame[name].hash(seed).to_numpy() for seed, name in enumerate(names)]
        whole = np.sum(hashes, axis=0)
        count = pl.Series(whole).n_unique()
        chances = self.chance[[self.place[name] for name in names]]
        varied = list(compress(hashes, chances < 0.6))
        others = (whole - own + own[self.shuffled] for own in varied[:EXTENDED_KEYS])
        by_chance = len(whole) * np.prod(chances)
        is_repeated = count < 0.75 * len(whole) and by_chance < 0.3
        return is_repeated and all(pl.Series(other).n_unique() > 1.2 * count for other in others)

    def _near_neighbours(self, anchor: str, rows: Integers) -> Floats:
        """For each column, how often a row nearly agrees with a row of the next anchor value."""
        examples, codes = self._example_rows(anchor), self[anchor][rows]
        neighbours = examples[np.where(codes + 1 < len(examples), codes + 1, codes - 1)]
        random_rows = self.shuffled[: len(rows)]
        ranks = self.codes[:, rows]
        next_, far = (np.abs(ranks - self.codes[:, others]) for others in (neighbours, random_rows))
        near, by_chance = ((own <= self.nearby[:, None]).mean(axis=1) for own in (next_, far))
        same = np.maximum((next_ == 0).mean(axis=1), self.chance + np.maximum(near - by_chance, 0))
        return same.clip(1 / self.frame.height, 1)

    def crossing(self, names: Sequence[str], ids: Integers) -> tuple[str, ...]:
        """Find columns that combine independently into the groups, as origin and destination do."""
        examples = example_rows(ids)
        chance = _collision_probability(np.bincount(ids[ids >= 0]))
        shared = (name for name in names if not self.tell_apart([name], examples))
        coarse = sorted(shared, key=self._most_distinct_first.index)[:EXTENDED_KEYS]
        for columns in (*combinations(coarse, 2), *combinations(coarse, 3)):
            expected = np.prod([self.chance[self.place[name]] for name in columns])
            if chance < MAX_INDEPENDENT_LIFT * expected and self.tell_apart(columns, examples):
                return columns
        return ()

    def tell_apart(self, names: Sequence[str], rows: Integers, share: float = FIXED) -> bool:
        """Whether these columns have distinct values in at least `share` of these rows."""
        codes = self.codes[:, rows][[self.place[name] for name in names]]
        codes = codes[:, codes.any(axis=0)]
        required = max(share * codes.shape[1], min(len(rows), 2))
        return codes.size > 0 and pl.DataFrame(codes.T).n_unique() >= required

    def is_computed(self, name: str, sources: Sequence[str], rows: Integers) -> bool:
        """Whether a number is nearly a sum or a product of others, as a total is."""
        columns = [self.frame[n] for n in (name, *sources) if self.frame[n].dtype.is_numeric()]
        if len(columns) < 2 or columns[0].name != name:
            return False
        plain = np.column_stack([c.gather(rows[:PAIRS]).cast(pl.Float64) for c in columns])
        with np.errstate(all="ignore"):
            return any(map(_is_linear, (plain, np.log(np.abs(plain)))))

    def is_precise(self, name: str) -> bool:
        """Whether a column holds times or long numbers that are too sparse to repeat by chance.

        Values that repeat by chance fill their grid, so they are evenly spaced.
        """
        values = self.values(name)
        if not values.dtype.is_temporal() and not values.dtype.is_numeric():
            return False
        if values.dtype == pl.Datetime and values.dt.time().n_unique() == 1:
            values = values.dt.date()
        spacings = np.diff(values.to_physical().cast(pl.Float64).to_numpy())
        if values.dtype == pl.Date and len(spacings) and spacings.mean() < SPARSE_DAYS:
            return False
        with np.errstate(all="ignore"):
            is_uneven = len(spacings) < 5 or np.median(np.abs(np.diff(np.log(spacings)))) > UNEVEN
        return bool(is_uneven and np.median(self._digits(name)) >= PRECISE)

    def has_common_precise_value(self, name: str) -> bool:
        """Whether a value that is no round number has enough rows to pass for a common one."""
        return bool((self._digits(name)[self.sizes(name) >= MIN_PEOPLE] >= PRECISE).any())

    def _digits(self, name: str) -> Integers:
        """The significant digits of each value. Texts and times count as precise."""
        if not (values := self.values(name)).dtype.is_numeric():
            return np.full(len(values), PRECISE)
        # A float that was once of single precision has noise after its seventh digit.
        digits = (values.round_sig_figs(7) if values.dtype.is_float() else values).cast(pl.String)
        digits = digits.str.replace_all(r"e.*|\D", "").str.strip_chars("0")
        return digits.str.len_bytes().cast(pl.Int64).to_numpy()

    def _may_identify(self, name: str) -> Flags:
        """Flag the codes that may identify a person: not missing, and no frequent placeholder."""
        sizes = self.sizes(name)
        is_popular = sizes > 10 * np.median(sizes)
        if is_popular.any():
            is_popular &= (sizes > self.frame.height / 10) | (self._digits(name) < PRECISE)
        return np.r_[False, ~is_popular]

    def _example_rows(self, name: str) -> Integers:
        rows = np.zeros(len(self.counts[self.place[name]]), dtype=np.int64)
        rows[self.codes[self.place[name]]] = np.arange(self.frame.height)
        return rows

    def _agreeing(self, first: Integers, second: Integers) -> Flags:
        return self.codes[:, first] == self.codes[:, second]

    def _is_fixed(self, agreement: Floats) -> Flags:
        return (1 - agreement <= (1 - FIXED) * (1 - self.chance)) & (self.chance < 1)

    def _named(self, flags: Flags) -> list[str]:
        return [self.names[place] for place in np.flatnonzero(flags)]

    @cached_property
    def _most_distinct_first(self) -> list[str]:
        """The column names, sorted by the probability that two non-missing values are equal."""
        return sorted(self.names, key=lambda name: _collision_probability(self.sizes(name)))


def pairs_within(ids: Integers, shuffled: Integers) -> tuple[Integers, Integers]:
    """Sample pairs of rows within groups. The number of pairs from each group is capped."""
    rows = shuffled[ids[shuffled] >= 0]
    rows = rows[pl.Series(ids[rows]).arg_sort().to_numpy()]
    starts = np.flatnonzero(np.diff(ids[rows], prepend=-1))
    each = max(PAIRS_EACH, PAIRS // 10 // max(len(starts), 1))
    places = np.arange(len(rows)) - np.repeat(starts, np.diff(starts, append=len(rows)))
    later = np.flatnonzero((places > 0) & (places <= each))
    later = later[:: len(later) // PAIRS + 1]
    return rows[later - 1], rows[later]


def example_rows(ids: Integers) -> Integers:
    """One row of each group."""
    return np.flatnonzero(pl.Series(ids).is_first_distinct().to_numpy() & (ids >= 0))


def _collision_probability(counts: Integers) -> float:
    """The chance that two different rows share a value."""
    total = float(counts.sum())
    return float((counts * (counts - 1.0)).sum() / (total * (total - 1))) if total > 1 else 1.0


def _kl_divergence(seen: Floats, expected: Floats) -> Floats:
    """KL(Bernoulli(seen) || Bernoulli(expected)) in nats, or 0 where seen <= expected."""
    p, q = seen.clip(1e-9, 1 - 1e-9), expected.clip(1e-9, 1 - 1e-9)
    return (p * np.log(p / q) + (1 - p) * np.log((1 - p) / (1 - q))) * (p > q)


def _is_linear(columns: Floats) -> bool:
    """Whether the other columns explain all but a hundredth of the first one's variance."""
    columns = columns[np.isfinite(columns).all(axis=1) & (np.abs(columns) < 1e100).all(axis=1)]
    if len(columns) < 2 * columns.shape[1] + 2:
        return False
    centred = columns - columns.mean(axis=0)
    centred /= centred.std(axis=0) + 1e-300
    fitted = centred[:, 1:] @ np.linalg.lstsq(centred[:, 1:], centred[:, 0])[0]
    return bool(np.var(centred[:, 0] - fitted) < 0.01)
