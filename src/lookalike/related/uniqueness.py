"""Keeping drawn columns unique, and within their declared lengths."""

import numpy as np
import polars as pl

from lookalike.columns import AnyCodec, CategoryCodec, from_numbers, to_numbers
from lookalike.schema.keys import columns_of, parent_rows
from lookalike.summaries import Integers
from lookalike.summaries.precision import decimals_of


def codes_of(frame: pl.DataFrame, names: list[str]) -> Integers:
    """One number for each combination of some columns, and below zero where one is missing."""
    return parent_rows(columns_of(frame, names), columns_of(frame, names))


def without_repeats(frame: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    """The first row of each combination, and every row that lacks a part of one."""
    codes = codes_of(frame, names)
    return frame.filter((codes < 0) | (codes == np.arange(frame.height)))


def distinct(values: pl.Series, codec: AnyCodec | None, longest: int | None) -> pl.Series:
    """A repeat takes a level that is not yet used, a number after it, or the next free value."""
    repeats = (~values.is_first_distinct() & values.is_not_null()).arg_true()
    if isinstance(codec, CategoryCodec) and len(repeats):
        unused = codec.examples.filter(~codec.examples.is_in(values.implode()))[: len(repeats)]
        values = values.clone().scatter(repeats[: len(unused)], unused)
        repeats = repeats[len(unused) :]
    if not len(repeats) or values.dtype == pl.Boolean:
        return values
    if values.dtype != pl.String:
        return _spread(values)
    marks = pl.select(pl.lit(" ") + pl.lit(repeats + 1).cast(pl.String)).to_series()
    texts = values.gather(repeats)
    if texts.str.contains("@").all():
        return values.clone().scatter(repeats, marks.str.strip_chars() + texts)
    room = (
        (longest - marks.str.len_chars().cast(pl.Int64)).clip(0)
        if longest
        else texts.str.len_chars()
    )
    return values.clone().scatter(repeats, texts.str.head(room) + marks)


def _spread(values: pl.Series) -> pl.Series:
    """In ascending order, each value is at least one step above the one before it."""
    numbers = to_numbers(values).copy()
    order = np.argsort(numbers, kind="stable")[: values.count()]
    decimals = decimals_of(numbers[order])
    step = 1e-9 if decimals is None else 10.0**-decimals
    if values.dtype == pl.Datetime:
        step = float(np.gcd.reduce(np.round(numbers[order] / step).astype(np.int64))) * step or step
    apart = step * np.arange(len(order))
    numbers[order] = np.round(np.maximum.accumulate(numbers[order] - apart) + apart, decimals or 12)
    return from_numbers(numbers, values.dtype).alias(values.name)
