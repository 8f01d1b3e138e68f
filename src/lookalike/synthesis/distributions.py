"""The distribution of one column under a fitted model."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from lookalike.arrays import Floats
from lookalike.columns import NumberCodec, from_numbers, to_numbers
from lookalike.errors import LookalikeError, check_columns
from lookalike.models import Quantiles
from lookalike.summaries import Marginal
from lookalike.synthesis.request import Request
from lookalike.synthesis.table_model import TableModels, model_columns
from lookalike.synthesis.unique.constraints import Uniqueness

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
        """Return P(X <= x) for each value x."""
        edges = self.marginal.edge_above(values)
        return np.where(np.isinf(edges), edges > 0, self.function(edges))

    def quantile(self, q: Floats) -> Floats:
        """Return the least x with P(X <= x) at or above each probability q."""
        low, high = (np.full(len(q), end) for end in self.marginal.bounds)
        for _ in range(BISECTIONS):
            middle = (low + high) / 2
            reached = self.function(middle) >= q
            low, high = np.where(reached, low, middle), np.where(reached, middle, high)
        return self.marginal.nearest(high)


@dataclass(frozen=True)
class Sampled:
    """The empirical distribution of drawn values, in ascending order."""

    values: Floats

    def cdf(self, values: Floats) -> Floats:
        """Return P(X <= x) for each value x."""
        return np.searchsorted(self.values, values, side="right") / len(self.values)

    def quantile(self, q: Floats) -> Floats:
        """Return the least x with P(X <= x) at or above each probability q."""
        return np.quantile(self.values, q, method="inverted_cdf")


@dataclass(frozen=True)
class Distributions:
    """The distributions of all of a model's numbers and times, for single values or arrays."""

    tables: TableModels

    def cdf(self, column: str, value: ArrayLike) -> Any:
        """Return P(X <= x) for each value x."""
        distribution, dtype = self._of(column)
        given = pl.Series(np.ravel(value).tolist(), strict=False)
        is_alike = given.dtype.is_temporal() if dtype.is_temporal() else given.dtype.is_numeric()
        if given.has_nulls() or not is_alike:
            raise LookalikeError(f"Column {column!r} holds {dtype} values, but got {value!r}.")
        numbers = to_numbers(given.cast(dtype) if dtype.is_temporal() else given)
        shares = np.where(np.isnan(numbers), np.nan, distribution.cdf(np.nan_to_num(numbers)))
        return shares.reshape(np.shape(value)) if np.ndim(value) else shares.item()

    def quantile(self, column: str, q: ArrayLike) -> Any:
        """Return the least x with P(X <= x) at or above each probability q."""
        shares = np.ravel(q)
        if shares.dtype.kind not in "fi" or not ((shares >= 0) & (shares <= 1)).all():
            raise LookalikeError(f"A quantile's level lies from 0 to 1, but got {q!r}.")
        distribution, dtype = self._of(column)
        values = from_numbers(distribution.quantile(shares), dtype)
        return values.to_numpy().reshape(np.shape(q)) if np.ndim(q) else values.item()

    def _of(self, name: str) -> tuple[Modelled | Sampled, pl.DataType]:
        check_columns([name], columns := model_columns(self.tables), "The column is")
        column = columns[name]
        if not column.is_ordered or column.is_generated:
            raise LookalikeError(f"Column {name!r} holds no learned numbers or times.")
        table = self.tables[column.holder]
        if isinstance(table.model, Quantiles) and isinstance(column.codec, NumberCodec):
            encoder, is_root = table.encoder, not table.owner and not table.is_head
            is_free = all(column.name not in rule.writes for rule in encoder.rules)
            if is_root and is_free and column.name in encoder.feature_columns:
                function = partial(table.model.cdf, encoder.first_part(column.name))
                return Modelled(column.codec.marginal, function), column.dtype
        values = self._measured[column.table][column.name].drop_nulls()
        return Sampled(np.sort(to_numbers(values))), column.dtype

    @cached_property
    def _measured(self) -> dict[str, pl.DataFrame]:
        request = Request(
            scale=MEASURED_ROWS / max(own.rows for own in self.tables.values()), seed=0
        )
        tables = {name: own.changed(uniqueness=Uniqueness()) for name, own in self.tables.items()}
        return {
            name: next(own).frame for name, own in request.batches(tables, size=sys.maxsize).items()
        }
