"""One codec for each kind of column: values to numbers or codes, and back."""

from typing import Annotated

import polars as pl
from pydantic import Field

from lookalike.columns.base import Codec, Draw, Feature, Part, RealValues
from lookalike.columns.category import CategoryCodec
from lookalike.columns.date import DateCodec
from lookalike.columns.fresh import FreshCodec
from lookalike.columns.number import NumberCodec, from_numbers, to_numbers
from lookalike.schema import Column
from lookalike.summaries import Summary

__all__ = [
    "AnyCodec",
    "CategoryCodec",
    "Codec",
    "Draw",
    "Feature",
    "FreshCodec",
    "NumberCodec",
    "Part",
    "RealValues",
    "build_codec",
    "from_numbers",
    "to_numbers",
]

AnyCodec = Annotated[
    NumberCodec | DateCodec | CategoryCodec | FreshCodec, Field(discriminator="type")
]


def build_codec(
    column: Column, summary: Summary, locale: str | None = None, *, is_sample: bool = False
) -> AnyCodec:
    """The codec for a column of a complete schema, from all of its rows or from a sample."""
    if not summary.filled:
        return CategoryCodec.build(Column(), summary)
    if column.kind == "time" and DateCodec.suits(summary.dtype):
        return DateCodec.build(column, summary)
    if column.kind in ("number", "time"):
        return NumberCodec.build(column, summary)
    if column.public or (column.kind == "category" and CategoryCodec.suits(column, summary)):
        return CategoryCodec.build(column, summary)
    if summary.dtype == pl.Boolean:
        return CategoryCodec.coin(summary)
    return FreshCodec.build(column, summary, locale, is_sample=is_sample)
