"""Categories and booleans."""

from functools import cached_property
from typing import Literal, Self

import numpy as np
import polars as pl

from lookalike.columns.base import Accepts, Codec, Draw, Feature, Flags, Part, RealValues
from lookalike.errors import LookalikeError, listing
from lookalike.io.table import Level
from lookalike.schema import Column
from lookalike.summaries import Floats, Integers, Shares, Summary, Wish

MAX_CODES = 256
SHARED_CODES = 32  # beyond MAX_CODES levels, the least frequent share this many codes


class CategoryCodec(Codec):
    """Keeps the levels that enough people share. Other cells are redrawn from those."""

    type: Literal["category"] = "category"
    levels: list[Level | None]  # the most frequent first; times as Polars' integers
    shares: list[float]
    lost: float = 0  # the share of cells that were redrawn
    fewest_people: int | None = None  # behind any level

    @staticmethod
    def suits(column: Column, summary: Summary) -> bool:
        """Whether the levels are declared, or most cells hold a common one."""
        return column.levels is not None or summary.rare_share <= 0.5

    @classmethod
    def build(cls, column: Column, summary: Summary) -> Self:
        kept = summary.common if summary.filled else summary.levels
        if column.levels is not None:
            kept = kept.filter(_is_declared(kept["value"], column.levels))
            if kept["value"].count() == 0:
                raise LookalikeError(
                    f"none of its levels {listing(column.levels)} is held by {summary.least} "
                    "people. Check their spelling in the schema, or declare it `public: true`."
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
        """Truth values are made anew as true and false in equal shares."""
        missing = summary.missing_share
        shares = {True: (1 - missing) / 2, False: (1 - missing) / 2, None: missing}
        levels = [level for level, share in shares.items() if share]
        return cls(
            dtype=pl.Boolean(),
            levels=list(levels),
            shares=[shares[level] for level in levels],
            lost=1 - missing,
        )

    @property
    def features(self) -> list[Feature]:
        return [Shares(shares=np.bincount(self._codes, self.shares).tolist())]

    def encode(self, values: pl.Series, rng: np.random.Generator) -> list[Part]:
        return [self._codes[self.positions(values, rng)]]

    def positions(self, values: pl.Series, rng: np.random.Generator) -> Integers:
        """Which of the levels each value is. Other values are redrawn."""
        found = positions_in(self.values, values)
        if (rare := found < 0).any():
            shares = np.array(self.shares) * self.values.is_not_null().to_numpy()
            shares = shares if shares.any() else np.ones(len(shares))  # an empty column
            found[rare] = rng.choice(len(shares), rare.sum(), p=shares / shares.sum())
        return found

    def codes_in(self, other: "CategoryCodec") -> Integers:
        """For each of its codes, the other codec's code of the same level, or -1."""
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
        """That of a level among those that share its code."""
        found = positions_in(self.values, values)
        within = np.array(self.shares) / np.bincount(self._codes, self.shares)[self._codes]
        return np.where(found >= 0, -np.log(within[found]), 0)

    def wish(self, accepts: Accepts, low: float, high: float) -> Wish:
        if not (accepted := accepts(self.values)).any():
            raise LookalikeError(f"its levels are {listing(self.values)}.")
        return Wish(levels=np.bincount(self._codes, accepted) > 0)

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
        """The levels in the column's dtype."""
        stored = pl.Int64 if self.dtype.is_temporal() else self.dtype
        return pl.Series(self.levels, dtype=stored).cast(self.dtype)

    @cached_property
    def _shares_below(self) -> Floats:
        return np.cumsum([0.0, *self.shares])

    @cached_property
    def _codes(self) -> Integers:
        """The code of each level."""
        count, own = len(self.levels), MAX_CODES - SHARED_CODES
        if count <= MAX_CODES:
            return np.arange(count)
        return np.r_[np.arange(own), own + np.arange(count - own) * SHARED_CODES // (count - own)]


def positions_in(levels: pl.Series, values: pl.Series) -> Integers:
    """The position of each value among the levels, or -1."""
    positions = pl.int_range(len(levels), eager=True)
    return values.replace_strict(levels, positions, default=-1).to_numpy(writable=True)


def _is_declared(values: pl.Series, levels: list[str]) -> pl.Series:
    """Which values the schema lists, as text. A missing value needs no listing."""
    if values.dtype.is_numeric():
        numbers = pl.Series(levels).cast(pl.Float64, strict=False)
        return values.cast(pl.Float64).is_in(numbers.implode()).fill_null(True)
    texts = [level.lower() for level in levels] if values.dtype == pl.Boolean else levels
    return values.cast(pl.String).str.strip_chars().is_in(texts).fill_null(True)
