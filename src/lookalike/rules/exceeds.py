"""The rule that a total is at least the sum of some other columns."""

from collections.abc import Iterator
from typing import Literal, Self

import numpy as np
import polars as pl

from lookalike.columns import from_numbers, to_numbers
from lookalike.errors import LookalikeError
from lookalike.rules.base import MIN_CHANCE_VIOLATIONS, Evidence, ParsedRule
from lookalike.rules.formula import Formula

# The remainder's largest standard deviation, as a share of the total's. The value is a judgement.
MAX_REMAINDER_SPREAD = 0.15


class Exceeds(Formula):
    """`total >= fare + tip + tolls`. The model learns the remainder in place of the total."""

    pattern = r"\$>=\$(\+\$)+"
    syntax = "a >= b + c"

    type: Literal["exceeds"] = "exceeds"  # type: ignore[assignment]

    @classmethod
    def find(cls, evidence: Evidence) -> Iterator[list[Self]]:
        """Subtract columns, the largest first, while the remainder stays >= 0 and varies less."""
        names = evidence.names("number")
        values = evidence.numbers(names).T
        usable = [i for i, column in enumerate(values) if (column >= 0).all()]
        usable.sort(key=lambda i: -values[i].mean())
        for place, total in enumerate(usable):
            rest, parts = values[total], list[str]()
            for part in usable[place + 1 :]:
                less = rest - values[part]
                broken_by_chance = (rest < np.roll(values[part], 1)).sum()
                is_unlikely = broken_by_chance >= MIN_CHANCE_VIOLATIONS / 2
                if less.min() > -1e-9 and is_unlikely and less.std() < rest.std():
                    rest, parts = less, [*parts, names[part]]
            if len(parts) > 1 and 1e-9 < rest.std() < MAX_REMAINDER_SPREAD * values[total].std():
                rule = cls._of_parts(evidence, names[total], parts)
                if not (rule._remainder(evidence.frame) < 0).any():
                    yield [rule]

    @classmethod
    def parse(cls, parsed: ParsedRule, evidence: Evidence) -> list[Self]:
        if not all(evidence.schema.column(name).kind == "number" for name in parsed.names):
            raise LookalikeError("it needs numbers")
        return [cls._of_parts(evidence, parsed.names[0], parsed.names[1:])]

    @classmethod
    def _of_parts(cls, evidence: Evidence, total: str, parts: list[str]) -> Self:
        return cls._of(evidence, total, [("+", name) for name in parts])

    @property
    def text(self) -> str:
        return super().text.replace(" = ", " >= ", 1)

    def reduce(self, real: pl.DataFrame) -> dict[str, pl.Series | None]:
        return {self.target: pl.Series(self._remainder(real), nan_to_null=True)}

    def restore(self, drawn: pl.DataFrame) -> pl.DataFrame:
        total = self._value(drawn) + to_numbers(drawn[self.target]).clip(0)
        return drawn.with_columns(from_numbers(self._rounded(total), self.dtype).alias(self.target))

    def deduce(self, given: pl.DataFrame) -> pl.DataFrame:
        return given

    def settle(self, filled: pl.DataFrame, guessed: pl.DataFrame) -> pl.DataFrame:
        """Where the parts exceed the total, change a guessed cell so that they equal the total."""
        is_over = pl.Series(self._remainder(filled) < 0)
        equality = Formula(**self.model_dump(exclude={"type"}))
        return equality.settle(filled, pl.DataFrame([column & is_over for column in guessed]))

    def _remainder(self, frame: pl.DataFrame) -> np.ndarray:
        return self._rounded(to_numbers(frame[self.target]) - self._value(frame))
