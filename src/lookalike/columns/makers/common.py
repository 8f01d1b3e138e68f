"""What several makers share: finding what enough people have in common, and spelling it out."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from operator import add
from typing import Self

import numpy as np
import polars as pl

from lookalike.arrays import Integers
from lookalike.hashing import scrambled, uniforms
from lookalike.records import Record
from lookalike.summaries import Shares, Summary

SAMPLE_SIZE = 20_000
Coarsening = Callable[[pl.Series], pl.Series]


class Common(Record):
    """Texts that enough people share, such as the prefixes of their codes, with their shares."""

    texts: list[str]
    shares: Shares

    @classmethod
    def learn(cls, texts: Summary, steps: Iterable[Coarsening], default: str = "") -> Self:
        """Give each text its finest coarsening that enough people share.

        The `steps` go from fine to coarse. Each sees only the texts that the earlier ones left, so
        that no share stands for too few people.
        """
        rows: dict[str, int] = {}
        for step in steps:
            common = texts.map(step).common
            for text, count in common.select("value", "rows").iter_rows():
                rows[text] = rows.get(text, 0) + count
            texts = where(texts, ~step(texts.counts["value"]).is_in(common["value"].implode()))
        rows = rows or {default: 1}
        return cls(texts=list(rows), shares=shares_of(list(rows.values())))

    def make(self, numbers: Integers, seed: int) -> pl.Series:
        """Draw one of the texts for each row number."""
        return pl.Series(self.texts).gather(self.shares.draw(uniforms(numbers, seed)))

    def groups(self, numbers: Integers, seed: int) -> Iterator[tuple[str, Integers]]:
        """Yield each text that `make` draws, and the places of the numbers that draw it."""
        drawn = self.make(numbers, seed).to_frame("text").with_row_index()
        for (text,), rows in drawn.group_by("text"):
            yield text, rows["index"].to_numpy()


def shares_of(counts: Sequence[int]) -> Shares:
    """The counts as shares of their sum."""
    return Shares(shares=(np.array(counts) / sum(counts)).tolist())


def where(texts: Summary, is_kept: pl.Series) -> Summary:
    """The summary of the flagged rows of `texts.counts`."""
    return Summary(texts.counts.filter(is_kept), texts.least)


def thinned(texts: Summary) -> Summary:
    """The summary of evenly spaced texts, at most `SAMPLE_SIZE` of them."""
    step = texts.counts.height // SAMPLE_SIZE + 1
    return Summary(texts.counts.sort("value").gather_every(step), texts.least)


def is_lower(texts: Summary) -> bool:
    """Whether more of the texts have lower-case letters than have capitals."""
    return texts.values.str.contains("[a-z]").sum() > texts.values.str.contains("[A-Z]").sum()


def spelled(positions: Sequence[Sequence[str]], numbers: Integers, seed: int) -> pl.Series:
    """Join one text of each position, differently for each number until the choices run out."""
    picks = scrambled(numbers, [len(texts) for texts in positions], seed)
    pieces = zip(positions, picks, strict=True)
    return reduce(add, (pl.Series(list(texts)).gather(pick) for texts, pick in pieces))
