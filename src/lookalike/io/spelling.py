"""How values are written as text: what all spellings share, and that of true and false."""

from abc import abstractmethod
from typing import Any, Literal, Self

import numpy as np
import polars as pl

from lookalike.records import Record

GOLDEN_RATIO = (1 + 5**0.5) / 2


class Spelling(Record):
    """Reads a column of text as values, and writes values back the same way."""

    blanks: dict[str, float] = {}  # the share of missing values that each word, such as NA, spells

    @abstractmethod
    def read(self, text: pl.Series) -> pl.Series:
        """The values, with null wherever a text does not fit."""

    @abstractmethod
    def _spell(self, values: pl.Series) -> pl.Series: ...

    def write(self, values: pl.Series) -> pl.Series:
        """The text of each value, with the words for missing values in their shares."""
        text = self._spell(values).alias(values.name)
        if not self.blanks:
            return text
        evenly = np.arange(len(text)) * GOLDEN_RATIO % 1
        chosen = np.searchsorted(np.cumsum(list(self.blanks.values())), evenly, side="right")
        return text.fill_null(pl.Series([*self.blanks, None]).gather(chosen))


class TruthSpelling(Spelling):
    """True and false, in any letter case."""

    type: Literal["truth"] = "truth"
    true: str = "true"
    false: str = "false"

    @classmethod
    def find(cls, sample: pl.Series) -> Self | None:
        """The spelling of a sample of text, if it has one."""
        truth = cls().read(sample)
        if truth.null_count():
            return None
        return cls(
            true=commonest(sample.filter(truth), "true"),
            false=commonest(sample.filter(~truth), "false"),
        )

    def read(self, text: pl.Series) -> pl.Series:
        meanings = {"true": True, "false": False}
        return text.str.to_lowercase().replace_strict(meanings, default=None)

    def _spell(self, values: pl.Series) -> pl.Series:
        return pl.Series([self.false, self.true]).gather(values.cast(pl.UInt32))


def commonest(values: pl.Series, default: Any = None) -> Any:
    """The most frequent value, the least one in a tie."""
    modes = values.drop_nulls().mode().sort()
    return modes[0] if len(modes) else default
