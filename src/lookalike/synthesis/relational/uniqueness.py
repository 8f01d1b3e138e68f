"""Keeping drawn columns unique, and within all else that their table demands."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from lookalike.arrays import Flags, Integers
from lookalike.columns import AnyCodec, CategoryCodec, from_numbers, to_numbers
from lookalike.data.links import as_rows, row_numbers
from lookalike.io import columns_of
from lookalike.schema.keys import parent_rows
from lookalike.summaries.precision import decimals_of
from lookalike.synthesis.constraints.mending import Mender
from lookalike.synthesis.constraints.only_children import with_every_parent
from lookalike.synthesis.relational.matching import swaps
from lookalike.synthesis.relational.references import Reference, counts_in
from lookalike.synthesis.table_model import TableModel


def with_parents_swapped(
    frame: pl.DataFrame,
    parent: pl.DataFrame,
    reference: Reference,
    table: TableModel,
    rng: np.random.Generator,
) -> pl.DataFrame:
    """Let rows exchange parents where they would repeat a combination that must be unique.

    If each parent has exactly one child of some kind, none that drew children is left without.
    """
    link = reference.link
    if any(own.is_required and own.keys == [*link.columns] for own in table.constraints.distinct):
        ours, theirs = reference.strata(frame, parent)
        wanting = np.where(counts_in(parent, link.count_column, 0) > 0, theirs, -1)
        rows = with_every_parent(row_numbers(frame, link), ours, wanting)
        frame = frame.with_columns(as_rows(link.row_column, rows))
    for names in table.unique:
        others = [name for name in names if name not in link.columns]
        if 0 < len(others) < len(names) and set(others) <= set(frame.columns):
            strata = reference.strata(frame, parent)[0]
            order = swaps(combination_codes(frame, others), row_numbers(frame, link), strata, rng)
            frame = frame.with_columns(frame[link.row_column].gather(order))
    return frame


def with_values_swapped(
    frame: pl.DataFrame, table: TableModel, rng: np.random.Generator
) -> pl.DataFrame:
    """Let rows exchange a column's values where they would repeat a unique combination."""
    for names in table.unique:
        own = [name for name in names if name in table.encoder.codecs]
        if own and len(names) > 1 and set(names) <= set(frame.columns):
            fixed = combination_codes(frame, [name for name in names if name != own[-1]])
            order = swaps(fixed, combination_codes(frame, own[-1:]), np.zeros_like(fixed), rng)
            frame = frame.with_columns(frame[own[-1]].gather(order))
    return frame


def with_rules_kept(
    frame: pl.DataFrame, table: TableModel, rng: np.random.Generator
) -> pl.DataFrame:
    """Apply a table's rules, once it is settled which child of each parent is the only one."""
    frame, mender = with_values_swapped(frame, table, rng), Mender(table)
    settled = mender.settled_early(frame)
    return table.encoder.restored(mender.with_only_children(frame, settled), settled)


def made_unique(frame: pl.DataFrame, table: TableModel) -> pl.DataFrame:
    """Mend the rows that repeat a unique key or break a constraint, and drop those that resist."""
    kinds, codecs = (table.plan.kinds, table.plan.codecs) if table.plan else ({}, {})
    mender, keys = Mender(table), list(filter(set(frame.columns).issuperset, table.unique))
    frame = mender.with_types_met(frame)
    for name in (names[0] for names in keys if len(names) == 1 and names[0] in kinds):
        frame = frame.with_columns(_distinct(frame[name], codecs.get(name)))
    frame = mender.with_checks_met(mender.with_texts_fitted(frame))
    for names in keys:
        frame = frame.filter(~repeats_in(frame, names))
    frame = mender.with_only_children(frame)
    return frame.filter(~mender.is_unfit(frame))


def repeats_in(frame: pl.DataFrame, names: Sequence[str]) -> Flags:
    """Flag the rows that have an earlier row's combination, with no part of it missing."""
    codes = combination_codes(frame, names)
    return (codes >= 0) & (codes != np.arange(frame.height))


def combination_codes(frame: pl.DataFrame, names: Sequence[str]) -> Integers:
    """Number each row's combination by its first row, or below zero if a part is missing."""
    return parent_rows(columns_of(frame, names), columns_of(frame, names))


def _distinct(values: pl.Series, codec: AnyCodec | None) -> pl.Series:
    """Replace each repeat by an unused category, or by a free number or time."""
    repeats = (~values.is_first_distinct() & values.is_not_null()).arg_true()
    if isinstance(codec, CategoryCodec) and len(repeats):
        unused = codec.examples.filter(~codec.examples.is_in(values.implode()))[: len(repeats)]
        values = values.clone().scatter(repeats[: len(unused)], unused)
        repeats = repeats[len(unused) :]
    return (
        _spread(values) if len(repeats) and values.dtype not in (pl.Boolean, pl.String) else values
    )


def _spread(values: pl.Series) -> pl.Series:
    """Raise numbers or times until each is at least one step above the next lower one."""
    numbers = to_numbers(values).copy()
    order = np.argsort(numbers, kind="stable")[: values.count()]
    decimals = decimals_of(numbers[order])
    step = 1e-9 if decimals is None else 10.0**-decimals
    if values.dtype == pl.Datetime:
        step = float(np.gcd.reduce(np.round(numbers[order] / step).astype(np.int64))) * step or step
    apart = step * np.arange(len(order))
    numbers[order] = np.round(np.maximum.accumulate(numbers[order] - apart) + apart, decimals or 12)
    return from_numbers(numbers, values.dtype).alias(values.name)
