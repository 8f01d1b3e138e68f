"""Columns and terms as a few levels each, for the searches that count rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from scipy.special import bdtr

from lookalike.arrays import Flags, Floats
from lookalike.io.table import Level
from lookalike.rules.evidence import Evidence
from lookalike.rules.language import Expression, Rows, call, column, evaluate

# These are judgements. Higher values find more rules, and take longer to search.
MOST_LEVELS = 60  # of a category
MOST_CODES = 12  # values, beyond which a number is a measurement
MIN_MARK_SHARE = 0.1  # of the rows, from which a measurement's commonest value is a level


@dataclass(frozen=True, eq=False)
class Levels:
    """A term's common `values`. All its other values form one more level, the last."""

    term: Expression
    values: list[Level | None]
    is_measurement: bool  # whether the last level is that of ordinary values, and not of rare ones

    @classmethod
    def of(cls, evidence: Evidence, name: str) -> Self:
        """Take a category's values, or else those that may mean "does not apply"."""
        summary, kind = evidence.summaries[name], evidence.schema.column(name).kind
        common = summary.common["value"]
        marks: list[Level | None] = [None] * bool(common.null_count())
        if summary.dtype.is_temporal() or kind not in ("category", "number"):
            return cls(column(name), marks, is_measurement=True)
        if kind == "category" or summary.levels.height <= MOST_CODES:
            return cls(column(name), common.head(MOST_LEVELS).to_list(), is_measurement=False)
        frequent = summary.common.filter(pl.col("rows") >= MIN_MARK_SHARE * summary.rows)["value"]
        ends = summary.values[0], summary.values[-1]
        marks += [v for v in common.drop_nulls() if v in (0, -1) or (v in ends and v in frequent)]
        return cls(column(name), marks, is_measurement=True)

    @property
    def is_ordered(self) -> bool:
        """Whether the levels are three or more numbers."""
        return sum(isinstance(value, int | float) for value in self.values) > 2

    def flags(self, rows: Rows) -> Flags:
        """Flag the level of each row, as (level, row). The rare values of a category have none."""
        numbers = evaluate(self.term, rows).numbers
        codes = [rows.code(value) if isinstance(value, str) else value for value in self.values]
        listed = np.array(codes, dtype=float)[:, None]
        flags = (numbers == listed) | (np.isnan(numbers) & np.isnan(listed))
        return np.vstack([flags, ~flags.any(axis=0) & self.is_measurement])

    def among(self, levels: Sequence[int]) -> Expression:
        """State that the term has one of some levels."""
        if len(self.values) in levels:
            return self.not_among([own for own in range(len(self.values)) if own not in levels])
        if self.term.op == "<":  # the term is a condition itself
            return self.term
        values = sorted((self.values[own] for own in levels), key=lambda v: (v is None, v))
        if len(values) > 1:
            return call("in", self.term, *values)
        return call("is" if None in self.values else "=", self.term, *values)

    def not_among(self, levels: Sequence[int]) -> Expression:
        """State that the term has none of some levels."""
        others = [own for own in range(len(self.values)) if own not in levels]
        if len(self.values) in levels or (len(others) == 1 and not self.is_measurement):
            return self.among(others)
        stated = self.among(levels)
        opposite = {"=": "!=", "<": ">="}.get(stated.op)
        return call(opposite, *stated.args) if opposite else call("not", stated)


def surprise(count: Floats | int, rows: Floats | int, share: Floats) -> Floats:
    """Return -log P(X <= count), for X binomial with so many rows and this share."""
    chances = bdtr(count, np.asarray(rows).astype(np.int64), np.clip(share, 0, 1))
    return -np.log(np.clip(chances, 1e-300, 1))


def needed_surprise(tests: float) -> float:
    """Return the surprise that a rule needs, among so many tests.

    Bonferroni's bound for one false rule in a thousand tables is log(1000 * tests). The tests count
    twice, since a wide table's columns are related, and leave cells empty that are merely rare.
    """
    return float(np.log(1_000 * max(tests, 1) ** 2))
