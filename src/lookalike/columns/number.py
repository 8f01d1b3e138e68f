"""Numbers. Clock times and durations are treated as numbers of seconds."""

from typing import Literal, Self

import numpy as np
import polars as pl

from lookalike.arrays import Flags, Floats
from lookalike.columns.base import LEFT_EMPTY, Accepts, Codec, Draw, Feature, Part, RealValues
from lookalike.errors import LookalikeError
from lookalike.io.cell_text import DAY, FIRST_DAY, LAST_DAY
from lookalike.io.dtypes import ticks_per_second
from lookalike.schema import Column
from lookalike.summaries import Constraint, Marginal, Summary
from lookalike.summaries.precision import grid_of
from lookalike.summaries.protection import protected_marginal

LAST_SECOND = 86_399
LARGEST = 1e300  # larger numbers are taken as this, so that sums and differences stay finite


def to_numbers(values: pl.Series) -> Floats:
    """Values as floats, NaN where missing: dates in days, and other times in seconds."""
    numbers, dtype = values.to_physical().cast(pl.Float64).to_numpy(), values.dtype
    if dtype.is_float():
        return numbers.clip(-LARGEST, LARGEST)
    return np.round(numbers / ticks_per_second(dtype), 6) if _in_seconds(dtype) else numbers


def from_numbers(numbers: Floats, dtype: pl.DataType) -> pl.Series:
    """The inverse of `to_numbers`."""
    if dtype.is_float():
        return pl.Series(numbers, nan_to_null=True)
    numbers = numbers.clip(*calendar_of(dtype)) if dtype in (pl.Date, pl.Datetime) else numbers
    if not _in_seconds(dtype):
        whole = dtype if dtype.is_integer() else pl.Int64()
        return _rounded(numbers, whole).cast(dtype)
    numbers = numbers.clip(0, LAST_SECOND) if dtype == pl.Time else numbers
    ticks = ticks_per_second(dtype)
    longest = (2**63 - 2**11) / max(ticks, 10**6)
    microseconds = _rounded(numbers.clip(-longest, longest) * 1e6, pl.Int64())
    return (microseconds * (ticks // 10**6) if ticks >= 10**6 else microseconds // 1000).cast(dtype)


def calendar_of(dtype: pl.DataType) -> Floats:
    """Return the earliest and the latest time that Python and the dtype both hold, as numbers."""
    if dtype == pl.Date:
        return np.array([FIRST_DAY, LAST_DAY], dtype=float)
    margin = bool(getattr(dtype, "time_zone", None))  # the day in UTC must exist too
    most = (2**63 // ticks_per_second(dtype)) // DAY - margin
    first, last = max(FIRST_DAY + margin, -most), min(LAST_DAY - margin, most - 1)
    return np.array([first * DAY, last * DAY + LAST_SECOND], dtype=float)


def _rounded(numbers: Floats, dtype: pl.DataType) -> pl.Series:
    """Round to the nearest integers that a dtype holds. A float may lie just above its largest."""
    limits = np.iinfo(str(dtype).lower())
    inside = numbers.clip(limits.min, np.nextafter(limits.max, 0))
    return pl.Series(np.round(inside), nan_to_null=True).cast(dtype)


def _in_seconds(dtype: pl.DataType) -> bool:
    return dtype.is_temporal() and dtype != pl.Date


class NumberCodec(Codec):
    """Keeps a column's precision, point masses and share of missing values."""

    type: Literal["number"] = "number"
    marginal: Marginal
    fewest_people: int | None = None  # the fewest people who share an atom of the marginal

    @classmethod
    def build(cls, column: Column, summary: Summary) -> Self:
        dtype = summary.dtype
        decimals = 0 if dtype.is_integer() and column.decimals else column.decimals
        if column.bounds:
            low, high = column.model_copy(update={"decimals": _decimals(column, summary)}).span
            summary = summary.map(lambda values: values.cast(pl.Float64).clip(low, high))
        numbers = summary.map(lambda values: pl.Series(to_numbers(values), nan_to_null=True))
        marginal = protected_marginal(numbers, decimals, column.step)
        people = numbers.common.filter(pl.col("value").is_in(marginal.atoms))["people"].to_list()
        # An atom that is not a common value arose by rounding the values of enough people.
        people += [summary.least] * (len(people) < len(marginal.atoms))
        return cls(dtype=dtype, marginal=marginal, fewest_people=min(people, default=None))

    @property
    def features(self) -> list[Feature]:
        return [self.marginal]

    def encode(self, values: pl.Series, rng: np.random.Generator) -> list[Part]:
        numbers = self.marginal.nearest(to_numbers(values))
        if not self.marginal.missing:
            is_missing = np.isnan(numbers)
            numbers[is_missing] = self.marginal.draw(rng.random(is_missing.sum()))
        return [numbers]

    def decode(self, parts: list[Part], draw: Draw) -> pl.Series:
        return from_numbers(self.marginal.nearest(parts[0]), self.dtype)

    def allows(self, values: pl.Series) -> Flags:
        return values.is_not_null().to_numpy() | (self.marginal.missing > 0)

    def surprise(self, values: pl.Series) -> Floats | float:
        """Penalise a value outside the range by 4 nats for each standard deviation of distance."""
        if self.marginal.missing == 1:
            return 0
        numbers = to_numbers(values)
        beyond = np.nan_to_num(np.abs(numbers - self.marginal.nearest(numbers)))
        return 4 * beyond / self.marginal.moments[1]

    def to_constraint(self, accepts: Accepts, low: float, high: float) -> Constraint:
        marginal, null = self.marginal, pl.Series([None], dtype=self.dtype)
        missing = marginal.missing > 0 and bool(accepts(null)[0])
        values = np.array(marginal.atoms)
        if marginal.knots:  # test values near both bounds, and some in between
            nearby = np.clip([[low], [high]], *marginal.bounds) + marginal.step * np.arange(-2, 3)
            values = marginal.nearest(np.r_[nearby.ravel(), values, marginal.typical(100)])
        values = values[accepts(from_numbers(values, self.dtype))]
        if len(values):
            if not marginal.knots or low == high:
                low, high = values.min(), values.max()
            return Constraint(None, low, high, missing)
        if missing:
            return Constraint(low=np.inf, high=-np.inf, missing=True)
        if marginal.missing == 1:
            raise LookalikeError("the column is empty.")
        steps = f" in steps of {marginal.step:g}" if marginal.step else ""
        missing_note = "" if marginal.missing else ", and are never missing"
        first, last = self.examples
        raise LookalikeError(f"its values run from {first} to {last}{steps}{missing_note}.")

    @property
    def examples(self) -> pl.Series:
        return from_numbers(np.array(self.marginal.bounds), self.dtype)

    @property
    def real_values(self) -> RealValues:
        atoms = len(self.marginal.atoms)
        what = "common values, and new ones" if self.marginal.knots else "common values"
        return RealValues(what if atoms else self.remark or "new values", atoms, self.fewest_people)

    @property
    def remark(self) -> str | None:
        return LEFT_EMPTY if self.marginal.missing == 1 else None


def _decimals(column: Column, summary: Summary) -> int | None:
    """The decimals that a column's values have, as they are declared or else inferred."""
    if summary.dtype.is_integer():
        return 0
    if column.decimals is not None or not len(summary.values):
        return column.decimals
    return grid_of(summary.present().map(lambda values: values.cast(pl.Float64)), None).decimals
