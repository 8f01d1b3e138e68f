"""The interface of a codec, which converts one column to model features and back."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lookalike.arrays import Flags, Floats, Integers
from lookalike.io.dtypes import DType
from lookalike.records import Record
from lookalike.schema import Column
from lookalike.summaries import Constraint, Marginal, Shares, Summary

LEFT_EMPTY = "left empty, as too few people have a value"
Feature = Marginal | Shares
Accepts = Callable[[pl.Series], Flags]
# One feature's values: floats (NaN if missing) for a Marginal, codes for Shares.
Part = NDArray[Any]


@dataclass(frozen=True)
class Draw:
    """The positions of a block of rows within a sample, and the block's randomness."""

    positions: Integers
    key: int  # the hash seed, which is the same in every block of a sample
    rng: np.random.Generator
    sexes: Integers | None = None  # for names: 1 female, 2 male, 0 neither or unknown


class RealValues(NamedTuple):
    """Which of a column's real values are stored, how many, and the fewest people who share one."""

    what: str
    values: int = 0
    fewest_people: int | None = None  # unknown in a private fit, and in a model file of format 2


class Codec(Record):
    """Encodes a column as one or more parts that a model learns, and decodes sampled parts."""

    dtype: DType

    @classmethod
    @abstractmethod
    def build(cls, column: Column, summary: Summary) -> Self:
        """Build the codec, storing only what enough people in the summary share."""

    @property
    @abstractmethod
    def features(self) -> list[Feature]:
        """The distribution of each part."""

    @abstractmethod
    def encode(self, values: pl.Series, rng: np.random.Generator) -> list[Part]:
        """Encode real values as parts. Values that are too rare to store are replaced."""

    @abstractmethod
    def decode(self, parts: list[Part], draw: Draw) -> pl.Series:
        """Decode sampled parts into values."""

    def allows(self, values: pl.Series) -> Flags:
        """Flag the values, missing or not, that `encode` does not replace with a random value."""
        return np.ones(len(values), dtype=bool)

    def surprise(self, values: pl.Series) -> Floats | float:
        """For each value, -log P(value | its encoded parts), in nats."""
        return 0

    def to_constraint(self, accepts: Accepts, low: float, high: float) -> Constraint | None:
        """Turn a condition on values into a constraint on the first part, if that is possible.

        A value must pass `accepts` and lie between `low` and `high`. If no value can, the error
        describes the values that the column has.
        """
        return None

    @property
    def examples(self) -> pl.Series:
        """Values that are safe to show: the categories, or the two ends of the range."""
        return pl.Series(dtype=self.dtype)

    @property
    @abstractmethod
    def real_values(self) -> RealValues:
        """The real values that the codec stores."""

    @property
    def remark(self) -> str | None:
        """A note on how the column is generated, or None if its values are learned."""
        return None
