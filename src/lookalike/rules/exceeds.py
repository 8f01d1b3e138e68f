"""A total is at least the sum of those of its parts that the table lists."""

import re
from collections.abc import Iterator
from typing import Literal, Self

import numpy as np
import polars as pl

from lookalike.columns import from_numbers, to_numbers
from lookalike.errors import LookalikeError
from lookalike.rules.base import CONVINCING, Evidence, Words
from lookalike.rules.formula import Formula

SMALL_REST = 0.15  # of the total's spread


class Exceeds(Formula):
    """`total >= fare + tip + tolls`. The model learns the rest in place of the total."""

    type: Literal["exceeds"] = "exceeds"  # type: ignore[assignment]

    @classmethod
    def find(cls, evidence: Evidence) -> Iterator[list[Self]]:
        """Parts are taken off, the largest first, while the rest stays positive and steadies."""
        names = evidence.names("number")
        values = evidence.numbers(names).T
        usable = [i for i, column in enumerate(values) if (column >= 0).all()]
        usable.sort(key=lambda i: -values[i].mean())
        for place, total in enumerate(usable):
            rest, parts = values[total], list[str]()
            for part in usable[place + 1 :]:
                less = rest - values[part]
                broken_by_chance = (rest < np.roll(values[part], 1)).sum()
                if (
                    less.min() > -1e-9
                    and broken_by_chance >= CONVINCING / 2
                    and less.std() < rest.std()
                ):
                    rest, parts = less, [*parts, names[part]]
            if len(parts) > 1 and 1e-9 < rest.std() < SMALL_REST * values[total].std():
                rule = cls._of_parts(evidence, names[total], parts)
                if not (rule._rest(evidence.frame) < 0).any():
                    yield [rule]

    @classmethod
    def parse(cls, words: Words, evidence: Evidence) -> list[Self]:
        if not re.fullmatch(r"\$>=\$(\+\$)+", words.form):
            return []
        if not all(evidence.schema.column(name).kind == "number" for name in words.names):
            raise LookalikeError("it needs numbers")
        return [cls._of_parts(evidence, words.names[0], words.names[1:])]

    @classmethod
    def _of_parts(cls, evidence: Evidence, total: str, parts: list[str]) -> Self:
        return cls._of(evidence, total, [("+", name) for name in parts])

    @property
    def text(self) -> str:
        return super().text.replace(" = ", " >= ", 1)

    def reduce(self, real: pl.DataFrame) -> dict[str, pl.Series | None]:
        return {self.target: pl.Series(self._rest(real), nan_to_null=True)}

    def restore(self, drawn: pl.DataFrame) -> pl.DataFrame:
        total = self._value(drawn) + to_numbers(drawn[self.target]).clip(0)
        return drawn.with_columns(from_numbers(self._rounded(total), self.dtype).alias(self.target))

    def deduce(self, given: pl.DataFrame) -> pl.DataFrame:
        return given

    def settle(self, filled: pl.DataFrame, guessed: pl.DataFrame) -> pl.DataFrame:
        """Where the parts come to more than the total, they are made to equal it."""
        is_over = pl.Series(self._rest(filled) < 0)
        equality = Formula(**self.model_dump(exclude={"type"}))
        return equality.settle(filled, pl.DataFrame([column & is_over for column in guessed]))

    def _rest(self, frame: pl.DataFrame) -> np.ndarray:
        return self._rounded(to_numbers(frame[self.target]) - self._value(frame))
