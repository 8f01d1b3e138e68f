"""Flagging the rows that break a rule, or that repeat a combination of values."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from lookalike.arrays import Flags
from lookalike.columns import to_numbers
from lookalike.evaluation.split import Split
from lookalike.io import columns_of
from lookalike.metrics import UndefinedError
from lookalike.metrics.encoding import Frame
from lookalike.rules import Rule
from lookalike.rules.combinations import Combinations
from lookalike.rules.dependency import FunctionalDependency
from lookalike.synthesis.relational.totals import Total


def rule_columns(rule: Rule) -> list[str]:
    """List the columns that a rule relates."""
    return list(dict.fromkeys([*rule.reads, *rule.writes]))


def violations(rule: Rule, rows: Frame, real: Frame, *, are_real: bool = False) -> Flags:
    """Flag the rows that break a rule of the `real` table, or raise `UndefinedError`.

    `a -> b` and `combinations of a, b` store only common values, so they cannot judge a row with
    rare ones. They are checked against the real rows instead. If the rows `are_real`, each is
    checked against the others, which estimates the share of fresh rows that would be flagged.
    """
    names = rule_columns(rule)
    if not set(names) <= set(rows.columns) & set(real.columns):
        raise UndefinedError("A table lacks one of the rule's columns.")
    try:
        rows = rows.with_columns(_typed_like(rows[name], real[name]) for name in names)
        if isinstance(rule, FunctionalDependency):
            pairs = ([rule.key, name] for name in names if name != rule.key)
            return np.any([_is_unusual(pair, rows, real, are_real) for pair in pairs], axis=0)
        if isinstance(rule, Combinations):
            return _counts(names, rows, real)["rows"].to_numpy() <= int(are_real)
        with np.errstate(all="ignore"):
            return rule.is_broken(rows)
    except (pl.exceptions.PolarsError, ArithmeticError, TypeError, ValueError) as error:
        raise UndefinedError("The rule cannot be computed from these values.") from error


def repeats(names: Sequence[str], rows: Frame) -> Flags:
    """Flag the rows that repeat an earlier row's combination. As in SQL, a null repeats nothing."""
    columns = columns_of(rows, names)
    is_complete = np.all([column.is_not_null().to_numpy() for column in columns], axis=0)
    return is_complete & ~columns.to_struct().is_first_distinct().to_numpy()


def wrong_totals(total: Total, rows: Split) -> Flags:
    """Flag the parents whose total is off from the sum of their children, beyond rounding."""
    parent = rows.frames[total.link.table]
    exact = total.model_copy(update={"decimals": None})
    as_floats = parent.with_columns(parent[total.target].cast(pl.Float64))
    summed = exact.restore(rows.with_parent_rows(total.link), as_floats)
    stated, sums = (np.nan_to_num(to_numbers(own[total.target])) for own in (parent, summed))
    rounding = 1e-9 if total.decimals is None else 0.51 * 10.0**-total.decimals
    return ~np.isclose(stated, sums, rtol=1e-6, atol=rounding)


def _typed_like(column: pl.Series, real: pl.Series) -> pl.Series:
    """Cast a column to the real dtype, except that numbers keep their fractions."""
    if column.dtype.is_numeric() and real.dtype.is_numeric():
        return column
    return column.cast(real.dtype, strict=False)


def _is_unusual(pair: Sequence[str], rows: Frame, real: Frame, are_real: bool) -> Flags:
    """Flag the rows for whose key the real table has another value more often than theirs."""
    counts = _counts(pair, rows, real)
    own, most = counts["rows"].to_numpy(), counts["most"].to_numpy()
    return (own < most) | (are_real & (counts["ties"].to_numpy() > 1))


def _counts(names: Sequence[str], rows: Frame, real: Frame) -> Frame:
    """For each row, count the real `rows` that have its combination of values.

    Among the combinations that differ from it only in the last column, `most` is the greatest such
    count, and `ties` the number of combinations that reach it.
    """
    labels = [str(index) for index in range(len(names))]
    tables = [Frame(dict(zip(labels, columns_of(t, names), strict=True))) for t in (real, rows)]
    both = pl.concat(tables, how="vertical_relaxed")
    is_real = pl.int_range(pl.len()) < real.height
    count, key = pl.col("rows"), labels[:-1]
    return (
        both.with_columns(is_real=is_real)
        .with_columns(rows=pl.col("is_real").sum().over(labels))
        .with_columns(most=count.max().over(key))
        .with_columns(is_top=pl.col("is_real") & (count == pl.col("most")))
        .with_columns(ties=pl.col("is_top").sum().over(key) // pl.col("most").clip(1))
        .slice(real.height)
    )
