"""The distribution of one column under a fitted model."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from lookalike.columns import NumberCodec, from_numbers, to_numbers
from lookalike.errors import LookalikeError, check_columns
from lookalike.models import Model, Quantiles
from lookalike.summaries import Floats, Marginal
from lookalike.synthesis.drawing import Rows, Stream
from lookalike.synthesis.plan import Plan

BISECTIONS = 40
MEASURED_ROWS = 50_000


@dataclass(frozen=True)
class Modelled:
    """A model's own distribution function F, for values as they come out of sampling.

    Those are rounded to the column's precision and held within its range. So a count k has the
    probability F(k + 1/2) - F(k - 1/2), and the two ends also get what lies beyond them.
    """

    marginal: Marginal
    function: Callable[[Floats], Floats]

    def cdf(self, values: Floats) -> Floats:
        """P(X <= x)."""
        edges = self.marginal.edge_above(values)
        return np.where(np.isinf(edges), edges > 0, self.function(edges))

    def quantile(self, levels: Floats) -> Floats:
        """The least x with P(X <= x) at or above each level."""
        low, high = (np.full(len(levels), end) for end in self.marginal.bounds)
        for _ in range(BISECTIONS):
            middle = (low + high) / 2
            reached = self.function(middle) >= levels
            low, high = np.where(reached, low, middle), np.where(reached, middle, high)
        return self.marginal.nearest(high)


@dataclass(frozen=True)
class Sampled:
    """The empirical distribution of drawn values, in ascending order."""

    values: Floats

    def cdf(self, values: Floats) -> Floats:
        """P(X <= x)."""
        return np.searchsorted(self.values, values, side="right") / len(self.values)

    def quantile(self, levels: Floats) -> Floats:
        """The least x with P(X <= x) at or above each level."""
        return np.quantile(self.values, levels, method="inverted_cdf")


@dataclass(frozen=True)
class Distributions:
    """Those of all numbers and times, for single values or arrays of them."""

    plan: Plan
    model: Model

    def cdf(self, column: str, value: ArrayLike) -> Any:
        """P(X <= x)."""
        distribution, dtype = self._of(column), self.plan.dtypes[column]
        given = pl.Series(np.ravel(value).tolist(), strict=False)
        is_alike = given.dtype.is_temporal() if dtype.is_temporal() else given.dtype.is_numeric()
        if given.has_nulls() or not is_alike:
            raise LookalikeError(f"Column {column!r} holds {dtype} values, but got {value!r}.")
        numbers = to_numbers(given.cast(dtype) if dtype.is_temporal() else given)
        shares = np.where(np.isnan(numbers), np.nan, distribution.cdf(np.nan_to_num(numbers)))
        return shares.reshape(np.shape(value)) if np.ndim(value) else shares.item()

    def quantile(self, column: str, level: ArrayLike) -> Any:
        """The least x with P(X <= x) at or above each level."""
        levels = np.ravel(level)
        if levels.dtype.kind not in "fi" or not ((levels >= 0) & (levels <= 1)).all():
            raise LookalikeError(f"A level lies from 0 to 1, but got {level!r}.")
        values = from_numbers(self._of(column).quantile(levels), self.plan.dtypes[column])
        return values.to_numpy().reshape(np.shape(level)) if np.ndim(level) else values.item()

    def _of(self, column: str) -> Modelled | Sampled:
        plan = self.plan
        check_columns([column], plan.kinds, "The column is")
        if not plan.is_ordered(column) or column in plan.remarks:
            raise LookalikeError(f"Column {column!r} holds no learned numbers or times.")
        codec = plan.own_codec(column)
        is_free = column in plan.owners and all(column not in rule.writes for rule in plan.rules)
        if is_free and isinstance(self.model, Quantiles) and isinstance(codec, NumberCodec):
            return Modelled(codec.marginal, partial(self.model.cdf, plan.first_part(column)))
        return Sampled(np.sort(to_numbers(self._measured[column].drop_nulls())))

    @cached_property
    def _measured(self) -> pl.DataFrame:
        return Rows(Stream(self.plan, self.model, key=0).blocks()).take(MEASURED_ROWS)
