"""Fitting made-up texts to their column: its length, its patterns and its unique indexes.

A text that does not fit is changed as little as will do. It is cut, and then written in another
case or as a slug. Only if all that fails is it made from the pattern itself.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
import polars as pl

from lookalike.arrays import Flags, Integers
from lookalike.columns.makers.pattern import matching
from lookalike.rules.language import Expression
from lookalike.synthesis.constraints.model import Check, Distinct, broken

# These are judgements of how long to go on before a row is given up.
SPARE_REPEATS = (8, 4, 2, 1, 0, 16, 32) * 4
VARIED_ENDS = (1, 2, 2, 3, 3, 4, 4, 6, 6, 8, *[12] * 10)  # the characters that are drawn again
CHOICES = 20  # tries among the texts that a check names
LONGEST_PADDING = 200
CLASSES = ("0123456789", "abcdef", "ghijklmnopqrstuvwxyz", "ABCDEF", "GHIJKLMNOPQRSTUVWXYZ")
CLASS_OF = {sign: signs for signs in CLASSES for sign in signs}


@dataclass(frozen=True)
class TextFitter:
    """All that is asked of one column of made-up texts."""

    name: str
    longest: int | None
    is_required: bool
    checks: Sequence[Check]
    distinct: Sequence[Distinct]
    rng: np.random.Generator

    def fitted(self, frame: pl.DataFrame) -> pl.Series:
        """Return the column with as many of its texts fitted as can be."""
        frame = frame.with_columns(self._cut(frame[self.name], self.longest))
        is_open = ~self._is_valid(frame) & (
            frame[self.name].is_not_null().to_numpy() | self.is_required
        )
        frame = self._replaced(frame, np.flatnonzero(is_open), is_repeat=False)
        repeats = np.flatnonzero(self._repeats(frame))
        return self._replaced(frame, repeats, is_repeat=True)[self.name]

    def _is_valid(self, frame: pl.DataFrame) -> Flags:
        is_missing = frame[self.name].is_null().to_numpy() & self.is_required
        return ~is_missing & ~broken(self.checks, frame)

    def _repeats(self, frame: pl.DataFrame) -> Flags:
        none = np.zeros(frame.height, dtype=bool)
        return np.any([none, *(own.repeats(frame) for own in self.distinct)], axis=0)

    def _replaced(self, frame: pl.DataFrame, rows: Integers, *, is_repeat: bool) -> pl.DataFrame:
        """Give each of some rows the first proposal that is valid, and new if it must be."""
        if not len(rows):
            return frame
        texts, waiting = frame[self.name].gather(rows).fill_null(""), np.arange(len(rows))
        for proposal in self._varied(texts, rows) if is_repeat else self._restyled(texts):
            trial = frame[rows[waiting]].with_columns(
                self._cut(proposal, self.longest).gather(waiting).alias(self.name)
            )
            is_taken = self._is_valid(trial) & (trial[self.name] != "").to_numpy()
            if is_repeat and is_taken.any():
                both = pl.concat([frame, trial.filter(is_taken)])
                is_taken[is_taken] = ~self._repeats(both)[frame.height :]
            values = frame[self.name].clone()
            frame = frame.with_columns(
                values.scatter(rows[waiting[is_taken]], trial[self.name].filter(is_taken))
            )
            if not len(waiting := waiting[~is_taken]):
                break
        return frame

    def _restyled(self, texts: pl.Series) -> Iterator[pl.Series]:
        plain = texts.str.normalize("NFKD").str.replace_all(r"\p{M}", "").str.strip_chars()
        slugs = [plain.str.replace_all("[^a-zA-Z0-9]+", sign) for sign in ("-", "_", "")]
        slugs += [plain.str.replace_all(others, "") for others in ("[^a-zA-Z]", "[^0-9]")]
        for size, styled in product([None, *self._sizes], [texts, plain, *slugs]):
            styled = self._cut(styled, size or self.longest).str.strip_chars(" -_")
            styled = styled.str.pad_end(size or 0, "x")
            yield from (styled, styled.str.to_lowercase(), styled.str.to_uppercase())
        yield from self._invented(len(texts))
        yield pl.Series([self.name] * len(texts))

    def _varied(self, texts: pl.Series, rows: Integers) -> Iterator[pl.Series]:
        """Number a text by its row, unless it is a code, or else draw its last characters again."""
        marks = pl.Series(rows + 1).cast(pl.String)
        if texts.str.contains("@").all():
            longest = self.longest or texts.str.len_chars() + marks.str.len_chars()
            yield marks + texts.str.tail((longest - marks.str.len_chars().cast(pl.Int64)).clip(0))
        elif not texts.str.contains(r"^\S*\d\S*$").all():
            for mark in (sign + marks for sign in (" ", "-", "_", "")):
                longest = self.longest or texts.str.len_chars() + mark.str.len_chars()
                room = (longest - mark.str.len_chars().cast(pl.Int64)).clip(0)
                yield texts.str.head(room) + mark
        for count in VARIED_ENDS:
            yield pl.Series([self._with_end_redrawn(text, count) for text in texts])
        yield from self._invented(len(texts))

    def _with_end_redrawn(self, text: str, count: int) -> str:
        """Replace the last characters before any @ by others of their kind."""
        signs, end = list(text), len(text.partition("@")[0])
        for at in range(max(end - count, 0), end):
            alike = CLASS_OF.get(signs[at], signs[at])
            signs[at] = alike[self.rng.integers(len(alike))]
        return "".join(signs)

    def _invented(self, count: int) -> Iterator[pl.Series]:
        """Yield texts from the checks' own patterns, and then those that the checks name."""
        patterns = self._texts_in("matches")
        for spare, pattern in product(SPARE_REPEATS, patterns):
            yield pl.Series(matching(pattern, count, spare, self.rng))
        named = pl.Series(self._texts_in("=") + self._texts_in("in"), dtype=pl.String)
        for _ in range(CHOICES * bool(len(named))):
            yield named.gather(self.rng.integers(len(named), size=count))

    @cached_property
    def _sizes(self) -> list[int]:
        """The lengths at and beside those that the checks name."""
        compared = (p for p in self._parts if any(arg.op.endswith("length") for arg in p.args))
        named = (a.value for part in compared for a in part.args if isinstance(a.value, int))
        sizes = dict.fromkeys(size + step for size in named for step in (0, -1, 1))
        return [size for size in sizes if 0 < size <= LONGEST_PADDING]

    def _texts_in(self, op: str) -> list[str]:
        parts = (part for part in self._parts if part.op == op and self.name in part.columns)
        args = (arg for part in parts for arg in part.args if arg.op == "constant")
        return [arg.value for arg in args if isinstance(arg.value, str)]

    @property
    def _parts(self) -> Iterable[Expression]:
        return (part for check in self.checks for part in check.condition.walk())

    @staticmethod
    def _cut(texts: pl.Series, size: int | None) -> pl.Series:
        """Shorten texts. A mail address keeps its domain."""
        if not size or not (is_long := (texts.str.len_chars() > size).fill_null(False)).any():
            return texts
        mail = texts.str.tail(size).str.strip_chars_start(".-_")
        cut = mail if texts.str.contains("@").all() else texts.str.head(size).str.strip_chars_end()
        return cut.zip_with(is_long, texts)
