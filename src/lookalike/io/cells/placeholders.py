"""Numbers and dates that stand for something else: 998 for "refused", 9999-12-31 for "open"."""

import re
from collections.abc import Collection
from functools import reduce
from operator import or_
from typing import ClassVar, Literal, Self

import numpy as np
import polars as pl

from lookalike.arrays import Flags, Floats
from lookalike.io.cells.base import Parts, Spellings, Structure, Survey, borrowed
from lookalike.io.dtypes import ticks_per_second

Span = tuple[float, float]
ORDINARY = "value"  # the level of the cells that hold no placeholder
# These are judgements.
MOST_CODES = 6  # at each end of a column
FEW_VALUES = 20  # so few distinct values are kept exactly anyway
ABSURD = 1e9  # times the range of the other values, beyond which any value is a placeholder
CODE_DIGITS = r"-?(9+[0-9]|8+|7+|9+\.9+|9+0+|10{3,})"  # such as 998, 888, 99.9, 9990 and 1000
INTEGER_LIMITS = {2.0**bits - less for bits in (8, 15, 16, 31, 32, 63, 64) for less in (0, 1)}
DECADE = 3_652  # days


class Placeholders(Structure):
    """A number or a time, and a category that says which placeholder stands in its place."""

    is_typed: ClassVar[bool] = True
    type: Literal["placeholders"] = "placeholders"
    code: str  # the name of the category
    codes: dict[str, int | float]  # each level's physical value
    # The values beyond which any other placeholder lies. Those are rare, and are not stored.
    limits: tuple[float | None, float | None] = (None, None)
    declared: list[Span] = []  # by the schema or the file

    @classmethod
    def find(
        cls,
        values: pl.Series,
        survey: Survey,
        stated: list[Span],
        labelled: Collection[object] | None,
    ) -> Self | None:
        """Take the `stated` spans of physical values, and code-like values far from the others.

        A value that the file has `labelled` looks like a code. If that is None, none is sought.
        """
        physical = values.to_physical()
        others = values.filter(~_is_code(physical, stated, (None, None))) if stated else values
        limits = (None, None) if labelled is None else _limits(others, labelled)
        is_code = _is_code(physical, stated, limits)
        if not is_code.any():
            return None
        code, found = survey.new_name(f"{values.name}.code"), values.filter(is_code).unique().sort()
        codes = {
            label: number
            for label, number in zip(found.cast(pl.String), found.to_physical(), strict=True)
            if survey.is_shared(code, physical.eq_missing(number).to_numpy())
        }
        return cls(name=values.name, code=code, codes=codes, limits=limits, declared=stated)

    @property
    def parts(self) -> Parts:
        return {self.name: None, self.code: "category"}

    def split(self, cells: pl.Series) -> list[pl.Series]:
        physical = cells.to_physical()
        levels = pl.repeat(ORDINARY, len(cells), eager=True).set(cells.is_null(), None)
        for label, number in self.codes.items():
            levels = levels.set(physical.eq_missing(number), label)
        is_code = _is_code(physical, self.declared, self.limits)
        return [cells.clone().scatter(is_code.arg_true(), None), levels.alias(self.code)]

    def join(self, parts: pl.DataFrame, spellings: Spellings) -> pl.Series:
        values, levels = borrowed(parts[self.name]), parts[self.code]
        codes = levels.replace_strict(self.codes, default=None) if self.codes else levels.clear(1)
        if values.dtype != pl.String:  # masking may have made ranges of the values
            codes = codes.cast(values.to_physical().dtype)
        return pl.select(
            pl.when(levels.is_not_null()).then(pl.coalesce(codes.cast(values.dtype), values))
        ).to_series()


def is_within(numbers: pl.Series, spans: Collection[Span]) -> pl.Series:
    """Flag the numbers that lie in any of some closed spans."""
    floats = numbers.cast(pl.Float64)
    flags = (floats.is_between(*span) for span in spans)
    return reduce(or_, flags, floats != floats).fill_null(False)


def _is_code(
    physical: pl.Series, declared: Collection[Span], limits: tuple[float | None, float | None]
) -> pl.Series:
    low, high = limits
    beyond = [(-np.inf, low)] if low is not None else []
    return is_within(physical, [*declared, *beyond, *([] if high is None else [(high, np.inf)])])


def _limits(values: pl.Series, labelled: Collection[object]) -> tuple[float | None, float | None]:
    """Return, for each end of a column that has placeholders, a limit between them and the data.

    Placeholders look like codes, and lie further from the other values than those are from each
    other. Negative codes such as -9 need only stand below values that are never negative.
    """
    if not values.count():
        return None, None
    extremes = values.gather(pl.Series([values.arg_min(), values.arg_max()]))
    is_huge = not values.dtype.is_temporal() and (extremes.cast(pl.Float64).abs() >= ABSURD).any()
    if not (
        is_huge or any(_count_code_like(own, labelled) for own in (extremes, extremes.reverse()))
    ):
        return None, None
    distinct = values.drop_nulls().unique().sort()
    numbers = distinct.to_physical().cast(pl.Float64).to_numpy()
    if len(numbers) < 3:
        return None, None
    ends = min(MOST_CODES, (len(numbers) - 1) // 2)
    below, above = (
        _count_code_like(own[:ends], labelled) for own in (distinct, distinct.reverse())
    )
    day = 86_400 * ticks_per_second(values.dtype) if values.dtype == pl.Datetime else 1
    least_gap = DECADE * day * values.dtype.is_temporal()
    low = _limit(-numbers[::-1], below, above, least_gap)
    high = _limit(numbers, above, below, least_gap)
    negatives = int((numbers < 0).sum())
    is_coded = 0 < negatives <= below and numbers[0] <= -7 and len(numbers) > FEW_VALUES
    if is_coded and values.dtype.is_numeric() and (numbers[:negatives] % 1 == 0).all():
        return -0.5, high
    return None if low is None else -low, high


def _limit(numbers: Floats, code_like: int, opposite: int, least_gap: float) -> float | None:
    """Find the limit at the upper end of sorted numbers, whose other end may have codes too."""
    halves = numbers / 2  # so that no difference overflows
    for count in range(min(MOST_CODES, (len(numbers) - 1) // 2), 0, -1):
        last = len(numbers) - count - 1
        gap = halves[last + 1] - halves[last]
        inner = halves[min(opposite, last - 1) :][: last + 1]
        spread = halves[last] - inner[0]
        is_far = (
            count <= code_like and len(numbers) > FEW_VALUES and gap > max(spread, least_gap / 2)
        )
        if is_far or (gap / ABSURD > spread and spread >= abs(halves[last]) / ABSURD):
            return _round_between(numbers[last], numbers[last + 1], 2 * spread)
    return None


def _round_between(last: float, first_code: float, spread: float) -> float:
    """Return a round number in a gap, which tells little of the values on either side."""
    aim = last + min(spread * 3, first_code / 2 - last / 2)
    rounded = (float(f"{aim:.{digits}g}") for digits in range(1, 18))
    return next((own for own in rounded if last < own < first_code), aim)


def _count_code_like(end: pl.Series, labelled: Collection[object]) -> int:
    """Count how many of a column's outermost values look like codes."""
    is_like: Flags
    if end.dtype.is_temporal():
        is_like = end.dt.to_string("%m-%d").is_in(["01-01", "12-30", "12-31", "09-09"]).to_numpy()
    else:
        is_like = np.array([own in labelled or _is_code_like(float(own)) for own in end])
    return int(np.argmin([*is_like, False]))


def _is_code_like(number: float) -> bool:
    is_small_negative = number % 1 == 0 and -10 < number < 0
    is_limit = abs(number) in INTEGER_LIMITS or abs(number) >= 1e20
    return is_small_negative or is_limit or bool(re.fullmatch(CODE_DIGITS, f"{number:.15g}"))
