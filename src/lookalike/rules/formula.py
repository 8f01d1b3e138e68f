"""The rule that one column is a sum, a difference, a product or a quotient of others."""

import re
from collections.abc import Iterator
from typing import Literal, Self

import numpy as np
import polars as pl

from lookalike.arrays import Floats
from lookalike.columns import from_numbers, to_numbers
from lookalike.errors import LookalikeError
from lookalike.io.dtypes import DType
from lookalike.rules.base import MIN_CHANCE_VIOLATIONS, Evidence, ParsedRule, Rule
from lookalike.schema.model import quoted
from lookalike.summaries.precision import decimals_of

# The largest residual, as a share of a column's standard deviation, that is put down to rounding.
# The value is a judgement: candidates are then checked on every row.
MAX_RESIDUAL = 0.02
MAX_TERMS = 12


class Formula(Rule):
    """`target = a + b - c + constant` or `target = a * b / c`, to the target's precision.

    The model never sees the target. Dates count in days, so `end = start + nights` is a sum. If the
    real target is never negative, a negative result is avoided by reducing the subtracted columns
    in `yielding`. Percentages that add up to 100 need this.
    """

    pattern = r"\$==?(?:(-?\$(?:[-+]\$)*)([-+]\d+\.?\d*)?|((?:1/)?\$(?:[*/]\$)+))"
    syntax = "a = b + c - d; a = b * c"

    type: Literal["formula"] = "formula"
    target: str
    terms: list[tuple[Literal["+", "-", "*", "/"], str]]
    constant: float = 0
    yielding: list[str] = []
    decimals: int | None
    dtype: DType

    @classmethod
    def find(cls, evidence: Evidence) -> Iterator[list[Self]]:
        numbers = evidence.names("number")
        dates = [name for name in evidence.names("time") if evidence.frame[name].dtype == pl.Date]
        values = evidence.numbers(numbers)
        logarithms = np.log(np.where(values > 0, values, np.nan))
        sums = "+-", numbers + dates, evidence.numbers(numbers + dates)
        products = "*/", numbers, logarithms
        for signs, names, matrix in (sums, products):
            for relation in _relations(matrix):
                weights = {names[index]: weight for index, weight in relation.items()}
                solved = cls._alternatives(evidence, weights, signs)
                if ways := [way for way in solved if way._holds(evidence.frame)]:
                    yield ways

    @classmethod
    def _alternatives(
        cls, evidence: Evidence, weights: dict[str, int], signs: str
    ) -> Iterator[Self]:
        """Solve `sum(weight * column) = constant` for each column, the likeliest total first."""
        opposed = {name: sum(weights[name] != w for w in weights.values()) for name in weights}
        size = {name: np.nanmedian(to_numbers(evidence.sample[name])) for name in weights}
        for target in sorted(weights, key=lambda name: (opposed[name], size[name]))[::-1]:
            terms = [(signs[w == weights[target]], n) for n, w in weights.items() if n != target]
            rule = cls._of(evidence, target, sorted(terms, key=lambda term: signs.index(term[0])))
            if signs == "+-":
                offset = to_numbers(evidence.sample[target]) - rule._value(evidence.sample)
                constant = round(float(np.nanmedian(offset)), rule.decimals or 0)
                rule = rule.model_copy(update={"constant": constant})
            yield rule

    @classmethod
    def parse(cls, parsed: ParsedRule, evidence: Evidence) -> list[Self]:
        form = cls.matches(parsed)
        assert form
        if not {evidence.schema.column(name).kind for name in parsed.names} <= {"number", "time"}:
            raise LookalikeError("it needs numbers or dates")
        expression = form[1] or form[3].removeprefix("1")
        signs = [sign or ("+" if form[1] else "*") for sign in expression.split("$")[:-1]]
        target, *others = parsed.names
        rule = cls._of(evidence, target, list(zip(signs, others, strict=True)))
        return [rule.model_copy(update={"constant": float(form[2] or 0)})]

    @classmethod
    def _of(cls, evidence: Evidence, target: str, terms: list[tuple[str, str]]) -> Self:
        column, decimals = evidence.frame[target], evidence.schema.column(target).decimals
        if decimals is None:
            decimals = decimals_of(to_numbers(column.drop_nulls().head(10_000)))
        subtracted = [evidence.frame[name] for sign, name in terms if sign == "-"]
        yielding = [c.name for c in subtracted if _is_non_negative(column) and _is_non_negative(c)]
        fields = {"terms": terms, "yielding": yielding, "decimals": decimals, "dtype": column.dtype}
        return cls.model_validate({"target": target, **fields})

    @property
    def text(self) -> str:
        terms = " ".join(f"{sign} {quoted(name)}" for sign, name in self.terms)
        terms = re.sub(r"^/", "1 /", re.sub(r"^[+*] ", "", terms))
        size = np.format_float_positional(abs(self.constant), trim="-")
        constant = f" {'+' if self.constant > 0 else '-'} {size}" if self.constant else ""
        return f"{quoted(self.target)} = {terms}{constant}"

    @property
    def reads(self) -> list[str]:
        return [name for _, name in self.terms if name not in self.yielding]

    @property
    def writes(self) -> list[str]:
        return [self.target, *self.yielding]

    def reduce(self, real: pl.DataFrame) -> dict[str, pl.Series | None]:
        return {self.target: None}

    def restore(self, drawn: pl.DataFrame) -> pl.DataFrame:
        for name in self.yielding:
            shortfall = np.nan_to_num(self._rounded(-self._value(drawn))).clip(0)
            term = to_numbers(drawn[name])
            less = np.where(shortfall > 0, self._rounded(term - shortfall).clip(0), term)
            drawn = drawn.with_columns(from_numbers(less, drawn[name].dtype).alias(name))
        value = self._rounded(self._value(drawn))
        value = value.clip(0) if self.yielding else value
        return drawn.with_columns(from_numbers(value, self.dtype).alias(self.target))

    def deduce(self, given: pl.DataFrame) -> pl.DataFrame:
        """Where exactly one of the formula's columns is missing, solve for that column."""
        computed = from_numbers(self._rounded(self._value(given)), self.dtype)
        known = [given[self.target].fill_null(computed)]
        target, is_sum = to_numbers(given[self.target]), self.terms[0][0] in "+-"
        for sign, name in self.terms:
            if given[name].has_nulls():
                rest = self._value(given.with_columns(pl.lit(0.0 if is_sum else 1.0).alias(name)))
                with np.errstate(divide="ignore", invalid="ignore"):
                    operands = (target, rest) if sign in "+*" else (rest, target)
                    solved = np.subtract(*operands) if is_sum else np.divide(*operands)
                solved = np.where(np.isfinite(solved), solved, np.nan)
                solved = self._rounded(solved) if is_sum else solved.round(6)
                known.append(given[name].fill_null(from_numbers(solved, given[name].dtype)))
        return given.with_columns(known)

    def settle(self, filled: pl.DataFrame, guessed: pl.DataFrame) -> pl.DataFrame:
        """Solve for the target if it was guessed, and otherwise for the largest guessed term."""
        names = [self.target, *(name for _, name in self.terms)]
        sizes = np.array([np.where(guessed[n], np.abs(to_numbers(filled[n])), -1) for n in names])
        sizes[0] = np.where(guessed[self.target], np.inf, -1)
        moved = np.where(sizes.max(axis=0) >= 0, sizes.argmax(axis=0), -1)
        blanks = (filled[name].set(pl.Series(moved == i), None) for i, name in enumerate(names))
        solved = self.deduce(filled.with_columns(blanks))
        return filled.with_columns(
            solved[n].fill_null(filled[n]).zip_with(guessed[n], filled[n]) for n in names
        )

    def _rounded(self, values: Floats) -> Floats:
        return values if self.decimals is None else np.round(values, self.decimals) + 0.0

    def _value(self, frame: pl.DataFrame) -> Floats:
        operations = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}
        value = np.full(frame.height, self.constant if self.terms[0][0] in "+-" else 1.0)
        with np.errstate(divide="ignore", invalid="ignore"):
            for sign, name in self.terms:
                value = operations[sign](value, to_numbers(frame[name]))
        return np.where(np.isfinite(value), value, np.nan)

    def _holds(self, frame: pl.DataFrame) -> bool:
        """Whether every real row agrees, to one unit of rounding where the target has decimals."""
        unit = {None: 0, 0: 0.5}.get(self.decimals, 1.001 * 0.1 ** (self.decimals or 0))
        real, value = to_numbers(frame[self.target]), self._value(frame)
        return bool(np.isclose(real, value, rtol=1e-12, atol=unit, equal_nan=True).all())


def _is_non_negative(column: pl.Series) -> bool:
    return column.dtype.is_numeric() and not (column < 0).any()


def _relations(matrix: Floats) -> Iterator[dict[int, int]]:
    """Yield {column: +1 or -1} for each signed sum of columns that is nearly constant.

    Each column is regressed on the linearly independent columns before it, with the sweep operator
    on their correlation matrix (Goodnight 1979). A column with many missing values is included only
    if enough complete rows remain.
    """
    known = ~np.isnan(matrix)
    whole = np.ones(len(matrix), dtype=bool)
    columns: list[int] = []
    for index in np.argsort(-known.sum(axis=0), kind="stable"):
        needed = max(len(columns) + MIN_CHANCE_VIOLATIONS, len(matrix) // 10)
        if (whole & known[:, index]).sum() >= needed:
            whole &= known[:, index]
            columns.append(int(index))
    values = matrix[whole][:, sorted(columns)]
    if not columns:
        return
    varied = (values != np.median(values, axis=0)).sum(axis=0) >= MIN_CHANCE_VIOLATIONS / 2
    values, indices = values[:, varied], np.sort(columns)[varied]
    if len(indices) < 2:
        return
    sizes = np.abs(values).max(axis=0)  # scaling by these keeps squares from overflowing
    spread, swept = (values / sizes).std(axis=0) * sizes, np.corrcoef((values / sizes).T)
    basis: list[int] = []
    for k in range(len(indices)):
        if swept[k, k] < MAX_RESIDUAL**2:
            slopes = swept[basis, k] * spread[k] / spread[basis]
            terms = np.abs(np.abs(slopes) - 1) < 0.1
            rest = values[:, k] - values[:, basis][:, terms] @ np.sign(slopes[terms])
            if 0 < terms.sum() <= MAX_TERMS and rest.std() < MAX_RESIDUAL * spread[k]:
                signs = zip(indices[basis][terms], np.sign(slopes[terms]), strict=True)
                yield {**{int(i): int(sign) for i, sign in signs}, int(indices[k]): -1}
                continue
        if swept[k, k] > 1e-12:
            row = swept[k] / swept[k, k]
            swept -= np.outer(swept[:, k], row)
            swept[k] = row
            basis.append(k)
