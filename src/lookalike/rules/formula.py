"""One column is a sum, a difference or a product of others."""

import re
from collections.abc import Iterator
from typing import Literal, Self

import numpy as np
import polars as pl

from lookalike.columns import from_numbers, to_numbers
from lookalike.errors import LookalikeError
from lookalike.io.dtypes import DType
from lookalike.rules.base import CONVINCING, Evidence, Rule, Words
from lookalike.schema.model import quoted
from lookalike.summaries import Floats
from lookalike.summaries.precision import decimals_of

UNEXPLAINED = 0.02  # the most of a column's spread that rounding is taken to account for
MAX_TERMS = 12


class Formula(Rule):
    """`target = a + b - c + constant` or `target = a * b / c`, to the target's precision.

    The model never sees the target. Dates count in days, so `end = start + nights` is a sum.
    Where a target that is never negative would be, the terms taken from it give way, as shares
    that add up to 100 must.
    """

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
        searches = (
            ("+-", numbers + dates, evidence.numbers(numbers + dates)),
            ("*/", numbers, logarithms),
        )
        for signs, names, matrix in searches:
            for relation in _relations(matrix):
                weights = {names[index]: weight for index, weight in relation.items()}
                solved = cls._ways(evidence, weights, signs)
                if ways := [way for way in solved if way._holds(evidence.frame)]:
                    yield ways

    @classmethod
    def _ways(cls, evidence: Evidence, weights: dict[str, int], signs: str) -> Iterator[Self]:
        """The relation `sum(weight * column) = constant`, solved for each column, totals first."""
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
    def parse(cls, words: Words, evidence: Evidence) -> list[Self]:
        form = re.fullmatch(
            r"\$==?(?:(-?\$(?:[-+]\$)*)([-+]\d+\.?\d*)?|((?:1/)?\$(?:[*/]\$)+))", words.form
        )
        if not form:
            return []
        if not all(evidence.schema.column(name).kind in ("number", "time") for name in words.names):
            raise LookalikeError("it needs numbers or dates")
        expression = form[1] or form[3].removeprefix("1")
        signs = [sign or ("+" if form[1] else "*") for sign in expression.split("$")[:-1]]
        target, *others = words.names
        rule = cls._of(evidence, target, list(zip(signs, others, strict=True)))
        return [rule.model_copy(update={"constant": float(form[2] or 0)})]

    @classmethod
    def _of(cls, evidence: Evidence, target: str, terms: list[tuple[str, str]]) -> Self:
        column, decimals = evidence.frame[target], evidence.schema.column(target).decimals
        if decimals is None:
            decimals = decimals_of(to_numbers(column.drop_nulls().head(10_000)))
        fields: dict[str, object] = {
            "target": target,
            "terms": terms,
            "decimals": decimals,
            "dtype": column.dtype,
        }
        if column.dtype.is_numeric() and not (column < 0).any():
            taken = [evidence.frame[name] for sign, name in terms if sign == "-"]
            fields["yielding"] = [
                c.name for c in taken if c.dtype.is_numeric() and not (c < 0).any()
            ]
        return cls.model_validate(fields)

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
        """Where just one of its columns is missing, the formula is solved for that."""
        known = [
            given[self.target].fill_null(
                from_numbers(self._rounded(self._value(given)), self.dtype)
            )
        ]
        target, is_sum = to_numbers(given[self.target]), self.terms[0][0] in "+-"
        for sign, name in self.terms:
            if given[name].has_nulls():
                rest = self._value(given.with_columns(pl.lit(0.0 if is_sum else 1.0).alias(name)))
                with np.errstate(divide="ignore", invalid="ignore"):
                    solved = {
                        "+": target - rest,
                        "-": rest - target,
                        "*": target / rest,
                        "/": rest / target,
                    }[sign]
                solved = np.where(np.isfinite(solved), solved, np.nan)
                solved = self._rounded(solved) if is_sum else solved.round(6)
                known.append(given[name].fill_null(from_numbers(solved, given[name].dtype)))
        return given.with_columns(known)

    def settle(self, filled: pl.DataFrame, guessed: pl.DataFrame) -> pl.DataFrame:
        """The target is solved for if it was guessed, and otherwise the greatest guessed term."""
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


def _relations(matrix: Floats) -> Iterator[dict[int, int]]:
    """Weights of 1 and -1 under which some columns add up to nearly a constant.

    Each column is regressed on the independent ones before it, by sweeping their covariances
    (Goodnight 1979). Columns with many gaps join only while enough whole rows are left.
    """
    known = ~np.isnan(matrix)
    whole = np.ones(len(matrix), dtype=bool)
    columns: list[int] = []
    for index in np.argsort(-known.sum(axis=0), kind="stable"):
        if (whole & known[:, index]).sum() >= max(len(columns) + CONVINCING, len(matrix) // 10):
            whole &= known[:, index]
            columns.append(int(index))
    values = matrix[whole][:, sorted(columns)]
    varied = (values != np.median(values, axis=0)).sum(axis=0) >= CONVINCING / 2 if columns else []
    values, indices = values[:, varied], np.sort(columns)[varied]
    if len(indices) < 2:
        return
    sizes = np.abs(values).max(axis=0)  # dividing by them keeps squares from overflowing
    spread, swept = (values / sizes).std(axis=0) * sizes, np.corrcoef((values / sizes).T)
    basis: list[int] = []
    for k in range(len(indices)):
        if swept[k, k] < UNEXPLAINED**2:
            slopes = swept[basis, k] * spread[k] / spread[basis]
            terms = np.abs(np.abs(slopes) - 1) < 0.1
            rest = values[:, k] - values[:, basis][:, terms] @ np.sign(slopes[terms])
            if 0 < terms.sum() <= MAX_TERMS and rest.std() < UNEXPLAINED * spread[k]:
                signs = zip(indices[basis][terms], np.sign(slopes[terms]), strict=True)
                yield {**{int(i): int(sign) for i, sign in signs}, int(indices[k]): -1}
                continue
        if swept[k, k] > 1e-12:
            row = swept[k] / swept[k, k]
            swept -= np.outer(swept[:, k], row)
            swept[k] = row
            basis.append(k)
