"""Rare real values and combinations that a synthetic table repeats more often than chance would.

A value is rare if fewer than five people have it. Fresh real rows repeat some rare values too, so
the count is set beside the highest of several estimates of chance:

- Good and Turing's, from how many values one more person has (Good 1953);
- how often the synthetic table has decoys, which are real values changed a little;
- how often it has values that only the holdout has, which its generator never saw;
- how often the holdout has the rare values.

Chance is allowed twice that hazard: a rate p becomes 1 - (1 - p)².
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lookalike.arrays import Flags, Integers
from lookalike.metrics.encoding import Frame
from lookalike.summaries import MIN_PEOPLE
from lookalike.summaries.people import codes_of

Keys = NDArray[np.uint64]

# The limits here are judgements that trade time and missed leaks against false alarms. Beyond this
# many rows, only a sample of the combinations is examined.
COMBINED_ROWS = 50_000
DECOYS, FEWEST_DECOYS = 5_000, 20
MOST_SHARED = 0.5  # a holdout with more of the rare values holds the same people, and is no guide
NEXT_CHARACTER = {
    character: alphabet[(place + 1) % len(alphabet)]
    for alphabet in ("0123456789", "abcdefghijklmnopqrstuvwxyz", "ABCDEFGHIJKLMNOPQRSTUVWXYZ")
    for place, character in enumerate(alphabet)
}


class Reappearance(NamedTuple):
    """Counts of rare values: in all, found again, expected by chance, and allowed by chance."""

    rare: int
    found: int
    expected: float
    allowed: float

    @property
    def noise(self) -> float:
        """The binomial standard error of the count at the allowed rate."""
        return float(np.sqrt(self.allowed * (1 - self.allowed / max(self.rare, 1))))

    @property
    def surplus(self) -> float:
        """The count beyond what is allowed, less three standard errors."""
        return self.found - self.allowed - 3 * self.noise


@dataclass(frozen=True, eq=False)
class Cells:
    """The cells of three tables as hashes, so that a combination is the sum of its cells."""

    real: Frame
    synthetic: Frame
    holdout: Frame | None

    @cached_property
    def _hashes(self) -> list[dict[str, Keys]]:
        tables = [self.real, self.synthetic, *([] if self.holdout is None else [self.holdout])]
        return [{name: self.hashed(table[name]) for name in self.real.columns} for table in tables]

    def hashed(self, column: pl.Series) -> Keys:
        """Equal values of one column get equal hashes, whatever their dtype. A blank gets 0."""
        seed, own = self.real.get_column_index(column.name), self.real[column.name].dtype
        if own.is_float():
            column = column.cast(pl.Float64, strict=False).round_sig_figs(15) + 0.0
        elif own.is_integer():
            column = column.cast(pl.Int128, strict=False)
        elif column.dtype == pl.String or own == pl.String:
            column = column.cast(pl.String).str.strip_chars().str.to_lowercase()
        return column.hash(seed).to_numpy() * column.is_not_null().to_numpy()

    def keys(self, names: Sequence[str]) -> list[Keys]:
        """Hash each row's values in these columns, in the real, synthetic and any holdout table."""
        return [np.sum([own[name] for name in names], axis=0) for own in self._hashes]

    def decoys(self, names: Sequence[str], rows: Integers, people: Integers) -> Iterator[Keys]:
        """Yield sets of keys that are slightly changed versions of the given real rows' keys."""
        if len(names) == 1:
            yield from map(self.hashed, _changed(self.real[names[0]].gather(rows)))
            return
        hashes, whole = self._hashes[0], self.keys(names)[0]
        rng, codes = np.random.default_rng(0), codes_of(self.real[names[0]])
        next_rows = np.zeros(codes.max() + 1, dtype=np.int64)
        next_rows[codes] = np.arange(len(codes))
        neighbours = next_rows[codes[rows] + np.where(codes[rows] < codes.max(), 1, -1)]
        yield whole[neighbours] - hashes[names[0]][neighbours] + hashes[names[0]][rows]
        own = whole + people.astype(np.uint64)
        for name in names:
            swapped = whole[rows] - hashes[name][rows] + rng.choice(hashes[name], len(rows))
            is_another = ~_among(swapped + people[rows].astype(np.uint64), own)
            if is_another.sum() >= FEWEST_DECOYS:
                yield swapped[is_another]


def holders_of(keys: Keys, people: Sequence[Integers]) -> Frame:
    """Group rows by non-blank `key`, with its `first` row and counts of `rows` and `people`.

    With several kinds of people, the count is the smallest over the kinds.
    """
    table = Frame({"key": keys, **{f"kind {i}": ids for i, ids in enumerate(people)}})
    kinds = [pl.col(name).n_unique() for name in table.columns[1:]] or [pl.len()]
    groups = table.with_row_index("first").filter(pl.col("key") != 0).group_by("key")
    return groups.agg(pl.min("first"), rows=pl.len(), people=pl.min_horizontal(kinds)).sort("first")


def reappearance(
    cells: Cells,
    names: Sequence[str],
    people: Sequence[Integers] = (),
    *,
    least: int = MIN_PEOPLE,
    is_common: Callable[[Integers], Flags] | None = None,
) -> Reappearance:
    """Count the combinations of some columns that under `least` people have, and that reappear.

    Args:
        cells: The tables.
        names: The columns, the finest first.
        people: For each kind of people, the person of each real row. By default rows are people.
        least: How many people make a value common.
        is_common: Says which of some real rows have a value that identifies nobody all the same.
    """
    real, synthetic, *held = cells.keys(names)
    stride = np.uint64(len(real) // COMBINED_ROWS + 1 if len(names) > 1 else 1)
    values = holders_of(real * (real % stride == 0), people)
    if held and len(names) == 1:
        values = _corrected_by(held[0], values, len(real))
    rare = values.filter(pl.col("people") < least)
    if is_common:
        rare = rare.filter(~is_common(rare["first"].to_numpy()))
    keys, exposure = rare["key"].to_numpy(), len(synthetic) / len(real)
    if not (found := int(_among(keys, synthetic).sum())):
        return Reappearance(len(keys), 0, 0, 0)

    rate, highest = _good_turing(values["people"].to_numpy(), least, exposure)
    if found > len(keys) * _doubled(highest):
        # Rows that were taken for one person's may be several people's.
        least_rows = int(rare["rows"].to_numpy().max()) + 1
        _, by_rows = _good_turing(values["rows"].to_numpy(), least_rows, exposure)
        rates = [min(by_rows, MOST_SHARED)]
        if held:
            unseen = np.unique(held[0][~_among(held[0], real) & (held[0] != 0)])
            shared = min(_among(keys, held[0]).mean(), 0.999)
            rates = [min(1 - (1 - shared) ** (len(synthetic) / len(held[0])), MOST_SHARED)]
            rates.append(_among(unseen, synthetic).sum() / (len(unseen) + 1))
        rows = rare["first"].to_numpy()[:: len(keys) // DECOYS + 1].astype(np.int64)
        whose = people[0] if people else np.arange(len(real))
        # Codes may be made up by counting. A few rare labels among common ones cannot be.
        is_text = cells.real[names[0]].dtype == pl.String
        is_label = is_text and rare["rows"].sum() < values["rows"].sum() / 2
        if len(names) > 1 or not is_label:
            rates += [_among(own, synthetic).mean() for own in cells.decoys(names, rows, whose)]
        rate, highest = max(rate, *rates), max(highest, *rates)
    return Reappearance(len(keys), found, len(keys) * rate, len(keys) * _doubled(highest))


def _corrected_by(holdout: Keys, values: Frame, rows: int) -> Frame:
    """Count a value as one person's if the holdout lacks it and lacks most common values too.

    Common values that other people never have must be the repeated rows of single people.
    """
    common = values.filter(pl.col("people") >= MIN_PEOPLE)
    expected = (1 - np.exp(-common["people"].to_numpy().astype(float) * len(holdout) / rows)).sum()
    if expected < 12 or _among(common["key"].to_numpy(), holdout).sum() > expected / 4:
        return values
    is_shared = pl.Series(_among(values["key"].to_numpy(), holdout))
    return values.with_columns(people=pl.when(is_shared).then("people").otherwise(1))


def _good_turing(people: Integers, least: int, exposure: float) -> tuple[float, float]:
    """The share of the rare values that fresh rows would repeat, and a high estimate of it.

    If N(k) values have k people each, as many fresh rows hold one (k + 1) N(k + 1) / N(k) times.
    """
    counts = np.bincount(people.clip(max=least + 1), minlength=least + 2)[1 : least + 1]
    own, above, k = counts[:-1], counts[1:], np.arange(1, least)
    padded = above + np.sqrt(above) + np.where(k == 1, 0.1, 1)
    rates = (1 - np.exp(-exposure * (k + 1) * n / own.clip(1)) for n in (above, padded))
    rate, highest = (float(np.average(r, weights=own)) for r in rates)
    return rate, highest


def _changed(values: pl.Series) -> Iterator[pl.Series]:
    """The values with their last character or digit changed, or moved by their finest step."""
    if values.dtype.is_numeric() or values.dtype.is_temporal():
        numbers = values.to_physical()
        if len(steps := numbers.unique().sort().diff().drop_nulls()):
            yield (numbers + steps.min()).cast(values.dtype, strict=False).alias(values.name)
    if values.dtype.is_numeric() or values.dtype == pl.String:
        last = r"[1-9]" if values.dtype.is_numeric() else r"[0-9A-Za-z]"
        parts = values.cast(pl.String).str.extract_groups(rf"^(?s)(.*)({last})(.*)$").struct
        changed = parts["1"] + parts["2"].replace(NEXT_CHARACTER) + parts["3"]
        yield changed.cast(values.dtype, strict=False).alias(values.name)


def _doubled(rate: float) -> float:
    return 1 - (1 - rate) ** 2


def _among(keys: Keys, others: Keys) -> Flags:
    return pl.Series(keys).is_in(pl.Series(others).implode()).to_numpy() & (keys != 0)
