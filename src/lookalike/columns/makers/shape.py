"""Codes of any pattern: 7590-VHVEG, (555) 010-4477, a UUID."""

import math
import re
import string
from typing import Literal, Self

import numpy as np
import polars as pl

from lookalike.arrays import Integers
from lookalike.columns.makers.common import spelled, thinned
from lookalike.hashing import hashed, uniforms
from lookalike.records import Record
from lookalike.summaries import Shares, Summary

MAX_PATTERNS = 20
MAX_TOKENS = 30
MAX_LENGTH = 100
CLASSES = {
    r"\d": string.digits,
    r"\p{Lu}": string.ascii_uppercase,
    r"[\p{Ll}\p{Lo}]": string.ascii_lowercase,
}


class Shape(Record):
    """A column's common patterns. A pattern lists the texts allowed at each of its positions."""

    type: Literal["shape"] = "shape"
    patterns: list[list[list[str]]]
    shares: Shares

    @classmethod
    def learn(cls, texts: Summary) -> Self:
        """Learn the patterns. Texts share a pattern if their length and punctuation agree."""
        texts = thinned(texts).map(lambda text: text.str.head(MAX_LENGTH))
        outlines = outline_of(texts.counts["value"])
        common = texts.map(outline_of).common.head(MAX_PATTERNS)
        if common.is_empty():
            length = int(np.median(outlines.str.len_chars()))
            return cls(patterns=[[alphabet_at(texts)] * max(length, 1)], shares=Shares(shares=[1]))
        patterns = []
        for outline in common["value"]:
            alike = Summary(texts.counts.filter(outlines == outline), texts.least)
            runs = re.finditer("x+|[^x]+", outline)
            patterns.append([position for run in runs for position in _positions(alike, run)])
        rows = common["rows"]
        return cls(patterns=patterns, shares=Shares(shares=(rows / rows.sum()).to_list()))

    def make(self, numbers: Integers, seed: int, *, distinct: bool = True) -> pl.Series:
        """Generate a code for each row number. An exhausted pattern gets a counter appended."""
        chosen = self.shares.draw(uniforms(numbers, seed))
        codes = pl.Series([""]).new_from_index(0, len(numbers))
        for index, pattern in enumerate(self.patterns):
            rows = np.flatnonzero(chosen == index)
            if not pattern or not len(rows):
                continue
            sizes = [len(position) for position in pattern]
            indices = numbers[rows] if distinct else hashed(numbers[rows], seed)
            made = spelled(pattern, indices, seed)
            laps = pl.Series(distinct * numbers[rows] // min(math.prod(sizes), 2**62))
            codes.scatter(rows, made.zip_with(laps == 0, made + "-" + laps.cast(pl.String)))
        return codes


def outline_of(texts: pl.Series) -> pl.Series:
    """The texts with an x for each letter and digit."""
    return texts.str.replace_all(r"[\p{L}\d]", "x")


def _positions(texts: Summary, run: re.Match[str]) -> list[list[str]]:
    """Split a run into positions. A run with a few common tokens (CA, US) is one position."""
    if not run[0].startswith("x"):
        return [[run[0]]]
    tokens = texts.map(lambda text: text.str.slice(run.start(), len(run[0])))
    if tokens.rare_share < 0.05 and len(tokens.values) <= MAX_TOKENS:
        return [sorted(tokens.common["value"])]
    return [alphabet_at(texts, at) for at in range(*run.span())]


def alphabet_at(texts: Summary, at: int = 0) -> list[str]:
    """List the common characters at a position, or whole character classes if many are rare."""
    characters = texts.map(lambda text: text.str.slice(at, 1))
    if characters.rare_share < 0.05:
        return sorted(characters.common["value"])
    seen = characters.counts["value"]
    is_hexadecimal = texts.values.str.contains(r"(?i)^[\da-f-]{12,}$").all()
    alphabet = "".join(
        letters[:6] if is_hexadecimal and letters.isalpha() else letters
        for pattern, letters in CLASSES.items()
        if seen.str.contains(pattern).sum() > len(seen) / 10
    )
    return list((alphabet if at or (seen == "0").any() else alphabet.lstrip("0")) or string.digits)
