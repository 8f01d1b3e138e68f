"""Free text."""

from functools import reduce
from operator import add
from typing import Literal, Self

import numpy as np
import polars as pl

from lookalike.arrays import Integers
from lookalike.columns.makers.common import thinned
from lookalike.hashing import hashed, uniforms
from lookalike.records import Record
from lookalike.summaries import Marginal, Shares, Summary
from lookalike.summaries.protection import protected_marginal

MAX_VOCABULARY = 5_000
MAX_WORDS = 500  # in one text
SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]


class FreeText(Record):
    """Generates texts of realistic lengths from words that many people use, in random order.

    If few words are common, as in a column of place names, invented words are used too.
    """

    type: Literal["wording"] = "wording"
    lengths: Marginal
    words: list[str]
    shares: Shares  # the share of each word, and finally the share of invented words
    capitalised: bool
    letters: int  # the length of an invented word
    fewest_people: int | None = None  # the fewest people who use a stored word

    @staticmethod
    def suits(texts: Summary) -> bool:
        """Whether most of the texts are words and not codes."""
        wordy = texts.values.str.contains(r"^[\p{L} .,'&()-]+$|\p{L}{3}.* .*\p{L}{3}")
        return wordy.sum() > len(wordy) / 2

    @classmethod
    def learn(cls, texts: Summary) -> Self:
        """Count each word once for each person who uses it, however often they do."""
        counts = thinned(texts).counts
        split = pl.col("value").str.extract_all(r"\S+").list.head(MAX_WORDS)
        lengths = Summary(counts.with_columns(split.list.len().cast(pl.Float64)), texts.least)
        once_each = counts.with_columns(split.list.unique()).explode("value").drop_nulls()
        usage = Summary(once_each, texts.least).map(lambda words: words)
        # Contact details and numbers are left out, however many people mention them.
        common = usage.common.filter(~pl.col("value").str.contains(r"@|\d{4}|\d[-./]\d|://"))
        common = common.head(MAX_VOCABULARY)
        shared = int(common["rows"].sum())
        weights = np.append(common["rows"], usage.rows - shared if shared < usage.rows / 2 else 0)
        return cls(
            lengths=protected_marginal(lengths.map(lambda length: length)),
            words=common["value"].to_list(),
            shares=Shares(shares=(weights / weights.sum()).tolist()),
            fewest_people=min(common["people"], default=None),
            capitalised=usage.values.str.contains(r"^\p{Lu}").sum() > len(usage.values) / 2,
            letters=int(np.median(usage.values.str.len_chars()).clip(2, 8)) if usage.rows else 2,
        )

    def make(self, numbers: Integers, seed: int) -> pl.Series:
        """A text for each row number."""
        lengths = np.nan_to_num(self.lengths.quantile(uniforms(numbers, seed))).clip(1).astype(int)
        rows = np.repeat(np.arange(len(numbers)), lengths)
        places = np.arange(len(rows)) - (np.cumsum(lengths) - lengths)[rows]
        seeds = hashed(numbers[rows] * MAX_WORDS + places, seed)
        chosen = self.shares.draw(uniforms(seeds, seed))
        words = pl.Series([*self.words, None], dtype=pl.String).gather(chosen)
        if words.null_count():
            words = words.fill_null(self._invented(seeds))
        texts = pl.DataFrame({"row": rows, "word": words}).group_by("row", maintain_order=True)
        return texts.agg(pl.col("word").str.join(" "))["word"]

    def _invented(self, seeds: Integers) -> pl.Series:
        count = len(SYLLABLES)
        syllables = [pl.Series(SYLLABLES).gather(seeds // count**at % count) for at in range(4)]
        words = reduce(add, syllables).str.head(self.letters)
        return words.str.to_titlecase() if self.capitalised else words
