"""Categories and booleans."""

from functools import cached_property
from typing import Literal, Self

import numpy as np
import polars as pl

from lookalike.arrays import Flags, Floats, Integers
from lookalike.columns.base import Accepts, Codec, Draw, Feature, Part, RealValues
from lookalike.errors import LookalikeError, listing
from lookalike.io.table import Level
from lookalike.schema import Column
from lookalike.summaries import Constraint, Shares, Summary

MAX_CODES = 256
SHARED_CODES = 32  # beyond MAX_CODES categories, the least frequent share this many codes


class CategoryCodec(Codec):
    """Stores the categories that enough people share. Rare cells are resampled from those."""

    type: Literal["category"] = "category"
    levels: list[Level | None]  # the categories, most frequent first; times as integers
    shares: list[float]
    lost: float = 0  # the share of cells that were resampled
    fewest_people: int | None = None  # the fewest people who share a stored category

    @staticmethod
    def suits(column: Column, summary: Summary) -> bool:
        """Whether the categories are declared, or at least half of the cells hold a common one."""
        return column.levels is not None or summary.rare_share <= 0.5

    @classmethod
    def build(cls, column: Column, summary: Summary) -> Self:
        kept = summary.common if summary.filled else summary.levels
        if column.levels is not None:
            kept = kept.filter(_is_declared(kept["value"], column.levels))
            if kept["value"].count() == 0:
                raise LookalikeError(
                    f"none of its levels {listing(column.levels)} is shared by {summary.least} "
                    "people. Check their spelling in the schema, or give the column `public: true`."
                )
        rows = kept["rows"].to_numpy().astype(float)
        lost = summary.rows - rows.sum()
        filled = kept["value"].is_not_null().to_numpy()
        rows[filled] *= 1 + lost / max(rows[filled].sum(), 1)
        return cls(
            dtype=summary.dtype,
            levels=kept["value"].to_physical().to_list(),
            shares=(rows / rows.sum()).tolist(),
            lost=lost / summary.rows,
            fewest_people=min(kept.drop_nulls()["people"], default=None),
        )

    @classmethod
    def coin(cls, summary: Summary) -> Self:
        """Build a codec that gives true and false in equal shares, for booleans that are rare."""
        missing = summary.missing_share
        shares = {True: (1 - missing) / 2, False: (1 - missing) / 2, None: missing}
        levels = [category for category, share in shares.items() if share]
        kept = [shares[category] for category in levels]
        return cls(dtype=pl.Boolean(), levels=list(levels), shares=kept, lost=1 - missing)

    @property
    def features(self) -> list[Feature]:
        return [Shares(shares=np.bincount(self._codes, self.shares).tolist())]

    def encode(self, values: pl.Series, rng: np.random.Generator) -> list[Part]:
        return [self._codes[self.positions(values, rng)]]

    def positions(self, values: pl.Series, rng: np.random.Generator) -> Integers:
        """Return each value's index in `levels`. Other values get a random index, by frequency."""
        found = positions_in(self.values, values)
        if (rare := found < 0).any():
            shares = np.array(self.shares) * self.values.is_not_null().to_numpy()
            shares = shares if shares.any() else np.ones(len(shares))  # an empty column
            found[rare] = rng.choice(len(shares), rare.sum(), p=shares / shares.sum())
        return found

    def codes_in(self, other: "CategoryCodec") -> Integers:
        """Map each code of this codec to `other`'s code for the same category, or to -1."""
        firsts = np.searchsorted(self._codes, np.arange(self._codes[-1] + 1))
        known = dict(zip(other.levels, other._codes.tolist(), strict=True))
        return np.array([known.get(self.levels[first], -1) for first in firsts])

    def decode(self, parts: list[Part], draw: Draw) -> pl.Series:
        (codes,) = parts
        if len(self.levels) <= MAX_CODES:
            return self.values[codes]
        first, last = (np.searchsorted(self._codes, codes, side) for side in ("left", "right"))
        start, end = self._shares_below[first], self._shares_below[last]
        at = start + draw.rng.random(len(codes)) * (end - start)
        chosen = np.searchsorted(self._shares_below, at, side="right") - 1
        return self.values.gather(chosen.clip(first, last - 1))

    def allows(self, values: pl.Series) -> Flags:
        return positions_in(self.values, values) >= 0

    def surprise(self, values: pl.Series) -> Floats:
        """Return -log P(category | code), which is 0 unless several categories share the code."""
        found = positions_in(self.values, values)
        within = np.array(self.shares) / np.bincount(self._codes, self.shares)[self._codes]
        return np.where(found >= 0, -np.log(within[found]), 0)

    def to_constraint(self, accepts: Accepts, low: float, high: float) -> Constraint:
        if not (accepted := accepts(self.values)).any():
            raise LookalikeError(f"its categories are {listing(self.values)}.")
        return Constraint(levels=np.bincount(self._codes, accepted) > 0)

    @property
    def examples(self) -> pl.Series:
        return self.values.drop_nulls()

    @property
    def real_values(self) -> RealValues:
        is_coin = self.dtype == pl.Boolean and self.lost > 0.5 and not self.fewest_people
        if is_coin or not len(self.examples):
            return RealValues("made anew" if is_coin else "empty")
        return RealValues("common categories", len(self.examples), self.fewest_people)

    @cached_property
    def values(self) -> pl.Series:
        """The categories in the column's dtype."""
        stored = pl.Int64 if self.dtype.is_temporal() else self.dtype
        return pl.Series(self.levels, dtype=stored).cast(self.dtype)

    @cached_property
    def _shares_below(self) -> Floats:
        return np.cumsum([0.0, *self.shares])

    @cached_property
    def _codes(self) -> Integers:
        """The code of each category."""
        count, own = len(self.levels), MAX_CODES - SHARED_CODES
        if count <= MAX_CODES:
            return np.arange(count)
        return np.r_[np.arange(own), own + np.arange(count - own) * SHARED_CODES // (count - own)]


def positions_in(categories: pl.Series, values: pl.Series) -> Integers:
    """Return each value's index in `categories`, or -1 if it is not there."""
    positions = pl.int_range(len(categories), eager=True)
    return values.replace_strict(categories, positions, default=-1).to_numpy(writable=True)


def _is_declared(values: pl.Series, categories: list[str]) -> pl.Series:
    """Flag the values that the schema lists as text. Missing values are always allowed."""
    if values.dtype.is_numeric():
        numbers = pl.Series(categories).cast(pl.Float64, strict=False)
        return values.cast(pl.Float64).is_in(numbers.implode()).fill_null(True)
    texts = list(map(str.lower, categories)) if values.dtype == pl.Boolean else categories
    return values.cast(pl.String).str.strip_chars().is_in(texts).fill_null(True)
