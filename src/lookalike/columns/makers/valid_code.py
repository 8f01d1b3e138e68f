"""Codes that follow a standard: IBANs, card numbers, national numbers, UUIDs, MAC addresses."""

import math
import re
from collections.abc import Sequence
from functools import partial
from typing import Literal, Self

import numpy as np
import polars as pl

from lookalike.arrays import Integers
from lookalike.columns.makers.common import Common, is_lower, shares_of, spelled, thinned, where
from lookalike.columns.makers.shape import alphabet_at, outline_of
from lookalike.hashing import hashed, uniforms
from lookalike.records import Record
from lookalike.schema.standards import STANDARDS, Standard, compacted
from lookalike.summaries import Shares, Summary

MAX_PREFIX = 12  # an IBAN's country, check digits and bank code
ROOM = 10**7  # the codes that must fit after a prefix, so that few new codes are real ones
DISTINCT_ATTEMPTS = 10  # each has its own part of the room, and later attempts draw at random
MAX_ATTEMPTS = 200
TRIAL_ROWS = 50


class Template(Record):
    """The codes of one standard, length and punctuation.

    A code starts with a common prefix, and goes on at random. Its tail is a one-to-one function of
    the row number, which keeps the codes distinct.
    """

    standard: str
    outline: str  # with an x for each character of the compact code
    alphabets: list[str]  # for each of those characters; 0 stands in for a check character
    tail: int  # where the tail starts
    prefixes: Common

    @classmethod
    def learn(cls, codes: Summary, standard: Standard, outline: str) -> Self:
        """Learn from compact codes that are all valid and of one length."""
        length = outline.count("x")
        for place in standard.places:
            codes = codes.map(partial(_blanked, at=place % length))
        alphabets = ["".join(alphabet_at(codes, at)) for at in range(length)]
        for at in reversed(range(length)):  # numbers that were issued in order leave little room
            is_check = {at, at - length} & set(standard.places)
            is_digit = set(alphabets[at]) <= set(standard.digits)
            if _room(alphabets) < ROOM and is_digit and not is_check:
                is_first = "0" not in alphabets[at] and (at == 0 or alphabets[at - 1].isalpha())
                alphabets[at] = standard.digits[is_first:]
        tail = max((at for at in range(length) if _room(alphabets[at:]) >= ROOM), default=0)
        lengths = range(min(tail, MAX_PREFIX), -1, -1)
        prefixes = Common.learn(codes, (partial(_head, length=own) for own in lengths))
        return cls(
            standard=standard.name,
            outline=outline,
            alphabets=alphabets,
            tail=tail,
            prefixes=prefixes,
        )

    def make(self, numbers: Integers, seed: int) -> pl.Series:
        """Generate a code for each row number. A draw that cannot be made valid is drawn again."""
        standard = STANDARDS[self.standard]
        codes, rows = pl.Series([""]).new_from_index(0, len(numbers)), np.arange(len(numbers))
        for attempt in range(MAX_ATTEMPTS):
            drawn = self._drawn(numbers[rows], seed, attempt)
            if standard.complete:
                drawn = pl.Series(list(map(standard.complete, drawn.to_list())))
            codes.scatter(rows, drawn)
            is_valid = drawn.str.contains(f"^(?:{standard.pattern})$")
            is_valid &= drawn.str.len_bytes() == len(self.alphabets)
            if standard.has_more_rules:
                is_valid &= pl.Series(list(map(standard.check, drawn.to_list())))
            if not len(rows := rows[~is_valid.to_numpy()]):
                break
        return _punctuated(codes, self.outline)

    def _drawn(self, numbers: Integers, seed: int, attempt: int) -> pl.Series:
        chance, alphabets = hashed(numbers, seed + attempt), self.alphabets[self.tail :]
        part = min(_room(alphabets), 2**62) // DISTINCT_ATTEMPTS
        indices = numbers + attempt * part if attempt < DISTINCT_ATTEMPTS else chance
        tails = spelled(alphabets, indices, seed)
        if not self.tail:
            return tails
        prefixes = self.prefixes.make(chance, seed)
        heads = spelled(self.alphabets[: self.tail], chance, seed)
        return prefixes + heads.str.slice(prefixes.str.len_chars()) + tails


class ValidCode(Record):
    """Generates codes that pass the checks that the real codes pass, in the same spellings."""

    type: Literal["valid code"] = "valid code"
    templates: list[Template]
    shares: Shares
    is_lower: bool

    @classmethod
    def learn(cls, texts: Summary, standards: Sequence[Standard]) -> Self | None:
        """Learn a template for each layout that enough people share, or return None if none is."""
        templates, rows, left = [], [], thinned(texts)
        for standard in standards:
            passes = standard.passes(left.counts["value"])
            valid, left = where(left, passes), where(left, ~passes)
            layout_of = partial(_layout, country=standard.country)
            for layout, count in valid.map(layout_of).common.select("value", "rows").iter_rows():
                codes = where(valid, layout_of(valid.counts["value"]) == layout).map(compacted)
                template = Template.learn(codes, standard, layout[standard.country :])
                if standard.passes(template.make(np.arange(TRIAL_ROWS), 0)).all():
                    templates.append(template)
                    rows.append(count)
        if not templates:
            return None
        return cls(templates=templates, shares=shares_of(rows), is_lower=is_lower(texts))

    def make(self, numbers: Integers, seed: int) -> pl.Series:
        """Generate a code for each row number."""
        chosen = self.shares.draw(uniforms(numbers, seed))
        codes = pl.Series([""]).new_from_index(0, len(numbers))
        for index in np.unique(chosen):
            rows = np.flatnonzero(chosen == index)
            codes.scatter(rows, self.templates[index].make(numbers[rows], seed))
        return codes.str.to_lowercase() if self.is_lower else codes


def _layout(texts: pl.Series, country: int) -> pl.Series:
    return compacted(texts).str.head(country) + outline_of(texts)


def _punctuated(codes: pl.Series, outline: str) -> pl.Series:
    runs, separators = re.findall("x+", outline), re.split("x+", outline)
    groups = "".join(f"(.{{{len(run)}}})" for run in runs)
    written = "".join(f"${{{at}}}{text}" for at, text in enumerate(separators[1:], 1))
    return codes.str.replace(groups, separators[0] + written)


def _blanked(codes: pl.Series, at: int) -> pl.Series:
    return codes.str.head(at) + "0" + codes.str.slice(at + 1)


def _head(codes: pl.Series, length: int) -> pl.Series:
    return codes.str.head(length)


def _room(alphabets: Sequence[str]) -> int:
    return math.prod(map(len, alphabets))
