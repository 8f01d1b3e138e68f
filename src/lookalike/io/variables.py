"""What an SPSS, Stata or SAS file says of a column beside its values."""

from collections.abc import Container
from string import ascii_lowercase
from typing import Self

import polars as pl

from lookalike.records import Record

Code = int | float | str

# The extended missing values .a to .z of Stata and SAS, and SAS's ._, are held as these numbers.
# They are then missing-value codes like those of SPSS. A 32-bit float holds each of them exactly.
EXTENDED_MISSING = {tag: -9_999_901 - n for n, tag in enumerate(ascii_lowercase + "_")}
EXTENDED_RANGE = (min(EXTENDED_MISSING.values()), max(EXTENDED_MISSING.values()))


class Variable(Record):
    """The labels, the display format and the missing-value codes of one column."""

    label: str | None = None
    format: str | None = None  # in the language of the source's package, as F8.2 or %td
    measure: str | None = None  # nominal, ordinal or scale
    value_labels: list[tuple[Code, str]] = []
    missing: list[tuple[Code, Code]] = []  # closed ranges; a single code is both ends of one
    is_category: bool = False  # whether nearly all values had labels

    def is_missing(self, value: Code) -> bool:
        """Whether the file declares that a value means "missing"."""
        if isinstance(value, str):
            return (value, value) in self.missing
        ranges = ((low, high) for low, high in self.missing if not isinstance(low, str))
        return any(float(low) <= value <= float(high) for low, high in ranges)

    def keeping(self, allowed: Container[object]) -> Self:
        """Return the variable with the labels of only the allowed values."""
        kept = [(value, label) for value, label in self.value_labels if value in allowed]
        return self.model_copy(update={"value_labels": kept})


def without_extended_missing(column: pl.Series) -> pl.Series:
    """Turn the numbers that stand for .a to .z into plain missing values."""
    if not column.dtype.is_numeric():
        return column
    is_extended = column.cast(pl.Float64).is_between(*EXTENDED_RANGE)
    return column.set(is_extended.fill_null(False), None)
