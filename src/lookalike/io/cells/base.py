"""The base class for the structure of a column's cells."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import ClassVar, Literal

import polars as pl

from lookalike.arrays import Flags
from lookalike.io.dtypes import DType
from lookalike.io.text_format import TextFormat
from lookalike.records import Record

Spellings = Mapping[str, TextFormat]
Parts = dict[str, Literal["category", "number"] | None]
MIN_REPEATS = 5  # rows, from which a value counts as one of a column's usual ones


@dataclass(frozen=True)
class Survey:
    """What finding a structure needs to know of the rest of the table."""

    # Given a part's name and some rows, whether enough people have those rows to store a fact.
    is_shared: Callable[[str, Flags], bool]
    are_personal: Callable[[pl.Series], bool]  # whether texts are names or other personal details
    new_name: Callable[[str], str]  # reserves a name for a part, which no other column has


class Structure(Record):
    """How one column's cells are made of parts. It stores only what enough people share."""

    is_typed: ClassVar[bool] = False  # whether it splits parsed values, and not their text
    name: str
    dtype: DType = pl.String()  # of the whole column in the input

    @property
    @abstractmethod
    def parts(self) -> Parts:
        """The names of the parts, with the kind of each one that describes the cell's form."""

    @abstractmethod
    def split(self, cells: pl.Series) -> list[pl.Series]:
        """Return a column for each part."""

    @abstractmethod
    def join(self, parts: pl.DataFrame, spellings: Spellings) -> pl.Series:
        """Return the cells, given the parts' typed values and how those are written."""


def spelled(values: pl.Series, spellings: Spellings) -> pl.Series:
    """Write a part's values as the input wrote them, if they were parsed from text."""
    return spellings[values.name].write(values) if values.name in spellings else values


def borrowed(values: pl.Series) -> pl.Series:
    """Fill each gap from a neighbouring row, for the few rows that lack a part which they need."""
    return values.forward_fill().backward_fill()


def rare_share(values: pl.Series) -> float:
    """The share of the present values that only a few rows have."""
    counts = values.drop_nulls().unique_counts().to_numpy()
    return float(counts[counts < MIN_REPEATS].sum() / max(counts.sum(), 1))
