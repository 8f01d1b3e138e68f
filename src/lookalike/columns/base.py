"""What every codec does."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lookalike.io.dtypes import DType
from lookalike.records import Record
from lookalike.schema import Column
from lookalike.summaries import Floats, Integers, Marginal, Shares, Summary, Wish

LEFT_EMPTY = "left empty, as too few people have a value"
Feature = Marginal | Shares
Flags = NDArray[np.bool_]
Accepts = Callable[[pl.Series], Flags]
Part = NDArray[Any]  # the floats of a Marginal, with NaN where missing, or the codes of Shares


@dataclass(frozen=True)
class Draw:
    """Where a block of rows stands in a sample, and the randomness that belongs to it."""

    positions: Integers
    key: int  # the same in every block of a sample
    rng: np.random.Generator
    sexes: Integers | None = None  # for names: 1 female, 2 male, 0 neither or unknown


class RealValues(NamedTuple):
    """Which of a column's real values can come out, how many, and the fewest people behind any."""

    what: str
    values: int = 0
    fewest_people: int | None = None  # unknown in a private fit, and in a model file of format 2


class Codec(Record):
    """Turns a column into the parts that a model learns, and drawn parts into values."""

    dtype: DType

    @classmethod
    @abstractmethod
    def build(cls, column: Column, summary: Summary) -> Self:
        """Keep of a summary what may be kept."""

    @property
    @abstractmethod
    def features(self) -> list[Feature]:
        """The distribution of each part."""

    @abstractmethod
    def encode(self, values: pl.Series, rng: np.random.Generator) -> list[Part]:
        """The parts of real values, with whatever is too rare already replaced."""

    @abstractmethod
    def decode(self, parts: list[Part], draw: Draw) -> pl.Series:
        """The values of drawn parts."""

    def allows(self, values: pl.Series) -> Flags:
        """Which values, gaps included, `encode` need not replace by a draw."""
        return np.ones(len(values), dtype=bool)

    def surprise(self, values: pl.Series) -> Floats | float:
        """By how many nats each value is less probable than the parts that it is encoded as."""
        return 0

    def wish(self, accepts: Accepts, low: float, high: float) -> Wish | None:
        """What the first part must be like, for a value that is accepted and lies within bounds.

        If no value can be, the error says what values there are.
        """
        return None

    @property
    def examples(self) -> pl.Series:
        """Values that may be shown: the levels, or the two ends of the range."""
        return pl.Series(dtype=self.dtype)

    @property
    @abstractmethod
    def real_values(self) -> RealValues:
        """The real values that the codec stores."""

    @property
    def remark(self) -> str | None:
        """What becomes of the column, if its values are not learned."""
        return None
