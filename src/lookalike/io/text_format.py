"""The base class for formats of values that are written as text, and the format of booleans."""

from abc import abstractmethod
from typing import Any, Literal, Self

import numpy as np
import polars as pl

from lookalike.records import Record

BLANK_WORDS = (
    r"(?i)^(|na|n/a|n\.a\.|nan|nat|null|none|nil|missing|-?inf|\\N|\?|-+|\.|#[a-z/0]+[!?]?)$"
)
GOLDEN_RATIO = (1 + 5**0.5) / 2


class TextFormat(Record):
    """Reads a column of text as values, and writes values back the same way."""

    blanks: dict[str, float] = {}  # each word for a missing value, such as NA, and its share

    @abstractmethod
    def read(self, text: pl.Series) -> pl.Series:
        """The values, with null wherever a text does not fit."""

    @abstractmethod
    def _format(self, values: pl.Series) -> pl.Series: ...

    def write(self, values: pl.Series) -> pl.Series:
        """Format values as text. Missing values get the words in `blanks`, in their shares."""
        text = self._format(values).alias(values.name)
        if not self.blanks:
            return text
        evenly = np.arange(len(text)) * GOLDEN_RATIO % 1
        chosen = np.searchsorted(np.cumsum(list(self.blanks.values())), evenly, side="right")
        return text.fill_null(pl.Series([*self.blanks, None]).gather(chosen))


class BooleanFormat(TextFormat):
    """True and false, in any letter case."""

    type: Literal["truth"] = "truth"
    true: str = "true"
    false: str = "false"

    @classmethod
    def find(cls, sample: pl.Series) -> Self | None:
        """Infer the format of a sample, or return None unless every text is true or false."""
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

    def _format(self, values: pl.Series) -> pl.Series:
        return pl.Series([self.false, self.true]).gather(values.cast(pl.UInt32))


def without_blanks(text: pl.Series) -> pl.Series:
    """Strip the texts, and replace each word for a missing value by null."""
    text = text.str.strip_chars()
    return text.set(text.str.contains(BLANK_WORDS).fill_null(False), None)


def sample_of(column: pl.Series, size: int = 1_000) -> pl.Series:
    """Sample non-blank texts evenly from a column."""
    present = column.drop_nulls()
    if present.dtype == pl.String and present.head(size).str.contains(BLANK_WORDS).any():
        present = present.filter(~present.str.contains(BLANK_WORDS))
    text = present.gather_every(len(present) // size + 1).cast(pl.String).str.strip_chars()
    return text.filter(~text.str.contains(BLANK_WORDS))


def commonest(values: pl.Series, default: Any = None) -> Any:
    """The most frequent value, the least one in a tie."""
    modes = values.drop_nulls().mode().sort()
    return modes[0] if len(modes) else default
