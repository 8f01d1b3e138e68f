"""Rules that compute a column: wholly, or from a remainder that the model learns in its place."""

from abc import abstractmethod
from typing import Literal, Self

import numpy as np
import polars as pl

from lookalike.arrays import Flags, Floats, standard_deviation
from lookalike.columns import RealValues, from_numbers, to_numbers
from lookalike.io.dtypes import DType
from lookalike.rules.evidence import MOST_GROUPS, TYPO_SHARE, Evidence, are_typos
from lookalike.rules.language import (
    Expression,
    Rows,
    Values,
    call,
    chained,
    column,
    convert,
    evaluate,
)
from lookalike.rules.language import solve as solved
from lookalike.rules.restriction import Statement
from lookalike.summaries import MIN_PEOPLE
from lookalike.summaries.protection import protected_marginal

SINGLE_PRECISION = 1e-6  # the relative error of a number that was once held in 32 bits
# Rounded inputs may explain an error of this share of the target's standard deviation. A judgement.
MAX_ROUNDING_ERROR = 0.05
# A remainder is learned if its standard deviation is under this share of the column's. These are
# judgements: a larger share keeps more differences exact, and blurs more of the columns themselves.
MAX_SPREAD_RATIO = {"number": 0.15, "time": 0.7}


class Computed(Statement):
    """A rule whose expression has a column, the `target`, on one side and a `base` on the other."""

    target: str
    dtype: DType  # or Null for a copy of a column, whatever its dtype
    limit: Expression | None = None  # the range that the computed values must stay in

    @property
    def base(self) -> Expression:
        """The side of the expression that the target is computed from."""
        left, right = self.expression.args
        return right if left.name == self.target else left

    @property
    def writes(self) -> list[str]:
        return [self.target]

    @property
    def formula(self) -> Expression:
        """The target's value before rounding."""
        return self.base

    @property
    def is_narrow(self) -> bool:
        """Whether the target is an integer of a dtype that a computed value may not fit."""
        return self.dtype.is_integer() and self.dtype != pl.Int64

    @abstractmethod
    def compute(self, rows: Rows) -> Floats:
        """Return the target's values."""

    def base_values(self, rows: Rows) -> Floats:
        """Evaluate the base in the target's units."""
        return convert(evaluate(self.base, rows), self.dtype, rows).numbers

    def within_range(self, evidence: Evidence) -> Self:
        """Limit the target to its range, and to its declared step."""
        target, described = column(self.target), evidence.schema.column(self.target)
        if described.kind not in MAX_SPREAD_RATIO or not evidence.summaries[self.target].filled:
            return self
        ends = zip(
            (">=", "<="), described.bounds or (None, None), self._range(evidence), strict=True
        )
        chosen = ((op, found if declared is None else declared) for op, declared, found in ends)
        limits = [call(op, target, end) for op, end in chosen if end is not None]
        if described.step and described.step != self.grids[self.target].unit:
            limits.append(call("=", call("%", target, described.step), 0))
        return self.model_copy(update={"limit": chained("and", limits) if limits else None})

    def _range(self, evidence: Evidence) -> tuple[float | None, float | None]:
        """Return the target's protected range, which a formula of several columns may leave."""
        grid = self.grids[self.target]
        if len(self.formula.columns) < 2:
            return (grid.low, grid.high) if self.is_narrow else (None, None)
        if evidence.is_dummy or not evidence.given.isdisjoint(self.reads):
            return grid.low, grid.high
        return protected_marginal(evidence.numbers_summary(self.target)).bounds


class Derived(Computed):
    """`target = formula`, to the target's precision. The model never sees the target."""

    type: Literal["derived"] = "derived"
    # Whether the target can be missing where the formula is not, or the reverse. If so the model
    # learns the target too, and the formula replaces its values where both are present.
    is_partial: bool = False

    @classmethod
    def of(cls, target: str, formula: Expression, evidence: Evidence) -> Self:
        """Build the rule, which need not hold."""
        expression, dtype = call("=", column(target), formula), evidence.frame[target].dtype
        rule = cls.stating(expression, evidence, target=target, dtype=dtype)
        rows = evidence.sample
        differing = np.isnan(rows[target].numbers) != np.isnan(rule.base_values(rows))
        is_partial = not evidence.is_dummy and differing.sum() >= MIN_PEOPLE
        return rule.model_copy(update={"is_partial": bool(is_partial)})

    def is_supported(self, evidence: Evidence) -> bool:
        """Tell whether the real rows keep the rule, and would not if the target were shuffled."""
        sample = evidence.sample
        shuffled = evidence.shuffled([self.target])
        known = (~np.isnan(sample[self.target].numbers + self.base_values(sample))).sum()
        by_chance = self.breaks(shuffled).sum()
        is_unlikely = are_typos(self.breaks(sample).sum(), by_chance, known)
        if self.base.name in evidence.given and by_chance > 1 and not is_unlikely:
            # Few people may have many parents, each of which bears out a copy of its value.
            copies = evidence.checked[self.target].numbers
            is_unlikely = not self.breaks(evidence.checked).any() and are_typos(
                0, (np.abs(np.diff(copies)) > 0).sum(), len(copies)
            )
        return is_unlikely and super().is_supported(evidence)

    @property
    def condition(self) -> Expression | None:
        return self.limit

    def compute(self, rows: Rows) -> Floats:
        values = self._rounded(self.base_values(rows))
        if not self.is_partial:
            return values
        drawn = rows[self.target].numbers
        return np.where(np.isnan(values + drawn), drawn, values)

    def breaks(self, rows: Rows) -> Flags:
        """Flag the rows whose error is more than the rounding of the columns explains."""
        real, values = rows[self.target].numbers, self.base_values(rows)
        errors, grid = np.abs(real - values), self.grids[self.target]
        slack = np.full(len(rows), grid.unit * (1.001 if grid.decimals else 0.5001))
        if self.dtype.is_float():
            slack += SINGLE_PRECISION * np.abs(values) * (grid.decimals != 0)
        if self.dtype.is_numeric() and len(suspects := np.flatnonzero(errors > slack)):
            most = MAX_ROUNDING_ERROR * np.nanstd(real)
            slack[suspects] += np.fmin(self._input_error(rows.take(suspects)), most)
        is_unmatched = np.isnan(real) != np.isnan(values)
        if self.is_partial:  # only a missing column excuses it, and not a formula without a value
            is_unmatched &= ~np.isnan(sum(rows[name].numbers for name in self.expression.columns))
        return (errors > slack) | is_unmatched

    def misfit(self, rows: Rows) -> float:
        """Count the rows that break the rule, and half a row if a whole number needs rounding."""
        is_whole = self.grids[self.target].decimals == 0
        return float(
            self.breaks(rows).sum()
            + 0.5 * (is_whole and (np.round(self.base_values(rows), 6) % 1 > 0).any())
        )

    def _input_error(self, rows: Rows) -> Floats:
        """Add up how far the formula moves when each input moves by half its last decimal place."""
        values, total = self.base_values(rows), np.zeros(len(rows))
        for name, grid in self.grids.items():
            if name != self.target and grid.decimals != 0 and rows[name].dtype.is_float():
                exact = rows[name].numbers
                rows.set(name, exact + grid.unit / 2 + SINGLE_PRECISION * np.abs(exact))
                total += np.nan_to_num(np.abs(self.base_values(rows) - values))
                rows.set(name, exact)
        return total

    def _rounded(self, values: Floats) -> Floats:
        decimals = self.grids[self.target].decimals
        return values if decimals is None else np.round(values, decimals) + 0.0

    def _is_copy(self, frame: pl.DataFrame) -> bool:
        """Whether the target repeats a column exactly, which floats may not be able to do."""
        is_same = self.base.name is not None and self.dtype in (
            frame[self.base.name].dtype,
            pl.Null,
        )
        return is_same and not self.is_partial and not self.dtype.is_float()

    def reduce(self, real: pl.DataFrame) -> dict[str, pl.Series | None]:
        return {} if self.is_partial else {self.target: None}

    def restore(self, drawn: pl.DataFrame) -> pl.DataFrame:
        if self._is_copy(drawn):
            return drawn.with_columns(drawn[self.reads[0]].alias(self.target))
        rows = Rows(drawn)
        values = rows.series_of(Values(self.compute(rows), self.dtype))
        return drawn.with_columns(values.alias(self.target))

    def deduce(self, given: pl.DataFrame) -> pl.DataFrame:
        """Where exactly one of the rule's columns is missing, solve for that column."""
        rows = Rows(given)
        found = {self.target: self._rounded(self.base_values(rows))}
        for name in (name for name in self.reads if name in self.grids and given[name].has_nulls()):
            values = solved(self.base, name, rows[self.target].numbers, rows)
            found[name] = self.grids[name].rounded(values)
        for name, values in found.items():
            rows.set(name, values)
        return given.with_columns(rows.written(n, given[n].is_null().to_numpy()) for n in found)

    def real_values(self, name: str) -> RealValues:
        source = self.base.name
        return RealValues(f"the same as {source}") if source else super().real_values(name)


class Offset(Computed):
    """`base <= target`, `target <= base` or `target near base`, for a target close to its base.

    The model learns the distance between them in place of the target, so that a wait of minutes
    between two times that span years keeps its distribution.
    """

    type: Literal["offset"] = "offset"

    @classmethod
    def of(cls, target: str, expression: Expression, evidence: Evidence) -> Self:
        """Build the rule, which need not suit the rows."""
        return cls.stating(expression, evidence, target=target, dtype=evidence.frame[target].dtype)

    def suits(self, evidence: Evidence) -> bool:
        """Tell whether the distance is known in nearly all rows, and varies less than its end."""
        described, rows = evidence.schema.column(self.target), evidence.sample
        if described.kind not in MAX_SPREAD_RATIO:
            return False
        if evidence.is_dummy:  # the bins of a private fit are too wide to keep a difference
            return described.kind == "time" or self.base.op == "+"
        if described.bounds or evidence.summaries[self.target].levels.height <= MOST_GROUPS:
            return False
        target = rows[self.target].numbers
        distances = target - self.base_values(rows)
        is_known = np.isnan(distances).sum() - np.isnan(target).sum() < MIN_PEOPLE
        is_known &= self.breaks(rows).mean() <= TYPO_SHARE
        return bool(is_known) and spread(distances) < MAX_SPREAD_RATIO[described.kind] * spread(
            target
        )

    @property
    def remainder(self) -> str:
        """The name under which `compute` reads the distance. No real column has it."""
        return f"\0{self.target}"

    @property
    def formula(self) -> Expression:
        return call("+" if self._sign > 0 else "-", self.base, column(self.remainder))

    @property
    def condition(self) -> Expression | None:
        return self.limit if self.expression.op == "near" else self.expression

    @property
    def _sign(self) -> int:
        op, is_left = self.expression.op, self.expression.args[0].name == self.target
        return 1 if op == "near" or op.startswith(">") == is_left else -1

    def compute(self, rows: Rows) -> Floats:
        values = self.base_values(rows) + self._sign * rows[self.remainder].numbers
        return self.grids[self.target].rounded(values)

    def reduce(self, real: pl.DataFrame) -> dict[str, pl.Series | None]:
        """Return the distances. Each depends on its own row alone, which a private fit needs."""
        rows, grid = Rows(real), self.grids[self.target]
        distances = self._sign * (rows[self.target].numbers - self.base_values(rows))
        places = [own.decimals for own in self.grids.values()]
        if None not in places:  # so that 0.3 - 0.1 and 0.5 - 0.3 are equal
            distances = np.round(distances, max(filter(None, places), default=0))
        if self.expression.op != "near":
            distances = distances.clip(0 if "=" in self.expression.op else grid.step)
        return {self.target: pl.Series(distances + 0.0, nan_to_null=True)}

    def restore(self, drawn: pl.DataFrame) -> pl.DataFrame:
        rows = Rows(drawn)
        rows.columns[self.remainder] = rows[self.target]
        values = rows.series_of(Values(self.compute(rows), self.dtype))
        return drawn.with_columns(values.alias(self.target))

    def align(self, drawn: pl.DataFrame, given: pl.DataFrame) -> pl.DataFrame:
        """Where only the target is known, derive a base column from the sampled distance."""
        base, target = self.base.name, self.target
        if base is None or drawn[base].dtype.base_type() != drawn[target].dtype.base_type():
            return drawn
        is_open = given[base].is_null() & given[target].is_not_null() & drawn[target].is_not_null()
        start = to_numbers(given[target]) - to_numbers(drawn[target]) + to_numbers(drawn[base])
        near = from_numbers(self.grids[target].rounded(start), drawn[base].dtype).alias(base)
        far = given[target].cast(drawn[target].dtype, strict=False)
        return drawn.with_columns(c.zip_with(is_open, drawn[c.name]) for c in (near, far))


def spread(values: Floats) -> float:
    """Return the standard deviation once the outermost values, which may be typos, are clipped."""
    values = values[~np.isnan(values)]
    if not len(values):
        return np.inf
    return float(standard_deviation(values.clip(*np.quantile(values, [0.02, 0.98]))))
