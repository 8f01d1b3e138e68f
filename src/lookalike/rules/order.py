"""The rule that one number or time never exceeds another."""

from collections.abc import Iterator
from typing import Literal, Self

import numpy as np
import polars as pl

from lookalike.arrays import Floats
from lookalike.columns import from_numbers, to_numbers
from lookalike.errors import LookalikeError
from lookalike.io.dtypes import DType
from lookalike.rules.base import Evidence, ParsedRule, Rule
from lookalike.schema.model import quoted
from lookalike.summaries import Marginal
from lookalike.summaries.precision import grid_of

# The order must fail in this many rows once the columns are paired at random. The difference is
# learned if its standard deviation is below the `MAX_SPREAD_RATIO` share of the column's. These are
# judgements: looser values find more rules, and more false ones.
MIN_SHUFFLED_VIOLATIONS = 12
MAX_SPREAD_RATIO = {"number": 0.15, "time": 0.7}


class Order(Rule):
    """`low <= high`, enforced by changing one of the two columns.

    If the columns lie close together (`by_gap`), the model learns `high - low` in place of the
    changed column, which preserves the distribution of the difference. Otherwise the model learns
    both columns, and the few rows that are out of order are corrected.
    """

    pattern = r"\$[<>]=?\$"
    syntax = "a <= b; a < b"

    type: Literal["order"] = "order"
    low: str
    high: str
    strict: bool
    moves_high: bool
    by_gap: bool
    is_limit: bool = False  # whether the unchanged column belongs to another table
    dtype: DType  # the changed column's dtype
    grid: Marginal  # the changed column's precision
    never: float | None = None  # a value of `high` that means "never", such as a year of 0

    @classmethod
    def find(cls, evidence: Evidence) -> Iterator[list[Self]]:
        names = evidence.names("number", "time")
        nevers = {name: _never(evidence, name) for name in names}
        values = evidence.numbers(names)
        values[values == np.array(list(nevers.values()), dtype=float)] = np.nan
        holds = np.zeros((len(names), len(names)), dtype=bool)
        for i, low in enumerate(names):
            for j in np.flatnonzero(~(values[:, [i]] > values).any(axis=0)):
                pair = values[:, [i, int(j)]]
                both = pair[~np.isnan(pair).any(axis=1)]
                if (both[:, 0] > np.roll(both[:, 1], 1)).sum() < MIN_SHUFFLED_VIOLATIONS:
                    continue
                if i != j and _comparable(evidence, low, high := names[j]):
                    difference = _difference(evidence.frame, low, high, nevers[high])
                    holds[i, j] = not (difference < 0).any()
        holds &= ~holds.T  # equal columns are left to `Formula`
        whole = ~np.isnan(values).any(axis=0)
        implied = holds[:, whole].astype(np.float32) @ holds[whole].astype(np.float32) > 0
        # Drop orders that follow by transitivity, except those against another table's column.
        is_given = np.isin(names, list(evidence.given))
        pairs = np.argwhere(holds & (~implied | (is_given[:, None] != is_given)))
        for i, j in sorted(pairs, key=lambda p: np.nanstd(values[:, p[1]] - values[:, p[0]])):
            yield cls._alternatives(evidence, names[i], names[j], strict=None)

    @classmethod
    def parse(cls, parsed: ParsedRule, evidence: Evidence) -> list[Self]:
        low, high = parsed.names if "<" in parsed.form else reversed(parsed.names)
        if not _comparable(evidence, low, high):
            raise LookalikeError("it needs two numbers, or two times of one type")
        return cls._alternatives(evidence, low, high, strict="=" not in parsed.form)

    @classmethod
    def _alternatives(
        cls, evidence: Evidence, low: str, high: str, strict: bool | None
    ) -> list[Self]:
        frame = evidence.frame
        never = _never(evidence, high) if (_difference(frame, low, high) < 0).any() else None
        difference = _difference(frame, low, high, never)
        if strict is None:
            strict = not (difference == 0).any()
        in_order = difference > 0 if strict else difference >= 0
        can_be_learned = in_order.sum() == (~np.isnan(difference)).sum() > 0
        ways = []
        for moved, anchor in ((high, low), (low, high)):
            column, numbers = evidence.schema.column(moved), to_numbers(frame[moved])
            summary = evidence.summaries[moved].present().map(lambda v: pl.Series(to_numbers(v)))
            by_correction = cls(
                low=low,
                high=high,
                strict=strict,
                moves_high=moved == high,
                by_gap=False,
                is_limit=anchor in evidence.given,
                dtype=frame[moved].dtype,
                grid=grid_of(summary, column.decimals),
                never=never,
            )
            ways.append(by_correction)
            if (
                can_be_learned
                and never is None
                and not column.bounds
                and not (frame[anchor].is_null() & frame[moved].is_not_null()).any()
                and np.nanstd(difference) < MAX_SPREAD_RATIO[str(column.kind)] * np.nanstd(numbers)
            ):
                ways.append(by_correction.model_copy(update={"by_gap": True}))
        # Prefer to change a column that varies within a person, so that constants stay constant.
        fixed = {name: _is_fixed(evidence, name) for name in (low, high)}
        return sorted(ways, key=lambda way: (fixed[way.writes[0]], not way.by_gap))

    @property
    def text(self) -> str:
        return f"{quoted(self.low)} {'<' if self.strict else '<='} {quoted(self.high)}"

    @property
    def reads(self) -> list[str]:
        return [self.low if self.moves_high else self.high]

    @property
    def writes(self) -> list[str]:
        return [self.high if self.moves_high else self.low]

    def reduce(self, real: pl.DataFrame) -> dict[str, pl.Series | None]:
        if not self.by_gap:
            return {}
        return {self.writes[0]: pl.Series(_difference(real, self.low, self.high), nan_to_null=True)}

    def restore(self, drawn: pl.DataFrame) -> pl.DataFrame:
        # Negating both columns turns lowering `low` into raising it, so one code path serves.
        sign, name = 1 if self.moves_high else -1, self.writes[0]
        anchor, moved = sign * to_numbers(drawn[self.reads[0]]), to_numbers(drawn[name])
        moved = self.grid.on_grid(anchor + moved) if self.by_gap else sign * moved
        wrong = moved <= anchor if self.strict else moved < anchor
        wrong &= to_numbers(drawn[self.high]) != self.never
        if not self.by_gap and not wrong.any():
            return drawn
        nearest = self.grid.on_grid(anchor)
        step = self.grid.step or 1e-9 * (1 + np.abs(anchor))
        too_low = nearest <= anchor if self.strict else nearest < anchor
        corrected = np.where(wrong, self.grid.on_grid(nearest + too_low * step), moved)
        return drawn.with_columns(from_numbers(sign * corrected + 0.0, self.dtype).alias(name))

    def align(self, drawn: pl.DataFrame, given: pl.DataFrame) -> pl.DataFrame:
        """Where only the changed column is known, derive the other from the sampled difference."""
        (anchor,), (moved,) = self.reads, self.writes
        is_open = given[anchor].is_null() & given[moved].is_not_null() & drawn[moved].is_not_null()
        if not self.by_gap or not is_open.any():
            return drawn
        start = to_numbers(given[moved]) - to_numbers(drawn[moved]) + to_numbers(drawn[anchor])
        near = from_numbers(self.grid.on_grid(start), drawn[anchor].dtype).alias(anchor)
        far = given[moved].cast(drawn[moved].dtype, strict=False)
        return drawn.with_columns(c.zip_with(is_open, drawn[c.name]) for c in (near, far))

    def settle(self, filled: pl.DataFrame, guessed: pl.DataFrame) -> pl.DataFrame:
        for name in (self.high, self.low):
            if guessed[name].any():
                moves_high, dtype = name == self.high, filled[name].dtype
                way = {"moves_high": moves_high, "by_gap": False, "dtype": dtype}
                corrected = self.model_copy(update=way).restore(filled)[name]
                filled = filled.with_columns(corrected.zip_with(guessed[name], filled[name]))
        return filled

    def can_follow(self, earlier: Rule) -> bool:
        if isinstance(earlier, Order):
            return not self.by_gap and (earlier.moves_high == self.moves_high or self.is_limit)
        return not self.by_gap and earlier.sets_only_missing


def _never(evidence: Evidence, name: str) -> float | None:
    """Find a code for "never": a common minimum of 0 or less, far below all other values."""
    summary = evidence.summaries[name]
    if not summary.dtype.is_numeric() or len(values := summary.values) < 3:
        return None
    is_apart = values[0] <= 0 and float(values[1] - values[0]) > 2 * float(values[-1] - values[1])
    return float(values[0]) if is_apart and summary.levels["people"][0] >= summary.least else None


def _difference(frame: pl.DataFrame, low: str, high: str, never: float | None = None) -> Floats:
    """Return `high - low`, rounded so that 0.3 - 0.1 and 0.5 - 0.3 are equal."""
    start, end = to_numbers(frame[low]), to_numbers(frame[high])
    end = np.where(end == never, np.nan, end)
    size = np.nanmax(np.abs(end), initial=1e-290)
    return np.round(end - start, 13 - int(np.log10(size)))


def _comparable(evidence: Evidence, a: str, b: str) -> bool:
    if not (evidence.summaries[a].filled and evidence.summaries[b].filled):
        return False
    kinds = {evidence.schema.column(name).kind for name in (a, b)}
    same_type = evidence.frame[a].dtype.base_type() == evidence.frame[b].dtype.base_type()
    return kinds == {"number"} or (kinds == {"time"} and same_type)


def _is_fixed(evidence: Evidence, name: str) -> bool:
    """Whether a column never varies within a person."""
    summary = evidence.summaries[name]
    counts, kind = summary.counts, summary.closest_kind
    return bool(kind and counts.n_unique(["value", kind]) == counts[kind].n_unique())
