"""The rule that exactly one, or at most one, of several 0/1 columns is set."""

from collections.abc import Iterator
from typing import Literal, Self

import numpy as np
import polars as pl

from lookalike.errors import LookalikeError
from lookalike.io.dtypes import DType
from lookalike.rules.base import Rule
from lookalike.rules.evidence import TYPOS_PER_CHANCE_VIOLATION, Evidence, are_typos
from lookalike.rules.language import column
from lookalike.schema.model import quoted
from lookalike.summaries import MIN_PEOPLE

MIN_CHANCE_OVERLAP = 4  # rows that a flag would share with its group by chance. A judgement.


class OneHot(Rule):
    """`one of a, b, c` or `at most one of a, b, c`. The model learns one category instead."""

    type: Literal["one hot"] = "one hot"
    flags: dict[str, DType]
    has_none: bool = False  # whether a row may have no flag

    @classmethod
    def find(cls, evidence: Evidence) -> Iterator[list[Self]]:
        """Grow a group from each flag in turn, by the flags that hardly share a row with it."""
        names = [name for name in evidence.names("category", "number") if _is_flag(evidence, name)]
        flags = dict(zip(names, evidence.matrix(map(column, names)).T > 0, strict=True))
        while flags:
            group, taken = list[str](), np.zeros(len(evidence.sample), dtype=bool)
            for name, own in flags.items():
                if (own & taken).sum() <= TYPOS_PER_CHANCE_VIOLATION * own.sum() * taken.mean():
                    group, taken = [*group, name], taken | own
            first = group[0]
            if not taken.all():  # a rare flag may have missed the others by chance
                chance = {n: flags[n].sum() * (taken & ~flags[n]).mean() for n in group}
                group = [name for name in group if chance[name] >= MIN_CHANCE_OVERLAP]
            rule = cls._of(evidence, group) if len(group) > 1 else None
            if rule:
                yield [rule]
            flags = {n: own for n, own in flags.items() if n != first and not (rule and n in group)}

    @classmethod
    def _of(cls, evidence: Evidence, names: list[str]) -> Self | None:
        flags = np.array([evidence.checked[name].numbers for name in names])
        counts, rows = flags.sum(axis=0), len(evidence.sample)
        shuffled = sum(np.roll(own, shift) for shift, own in enumerate(flags))
        has_none = (counts == 0).sum() >= MIN_PEOPLE
        broken, by_chance = (
            ((own > 1) | ((own == 0) & ~has_none)).mean() for own in (counts, shuffled)
        )
        if not are_typos(broken * rows, by_chance * rows, rows):
            return None
        return cls.declared(names, evidence, has_none=bool(has_none))

    @classmethod
    def declared(cls, names: list[str], evidence: Evidence, *, has_none: bool) -> Self:
        """Build the rule for some flags."""
        if not all(_is_flag(evidence, name) for name in names):
            raise LookalikeError(
                "it needs columns of 0 and 1, or of true and false, with no missing values"
            )
        return cls(flags={name: evidence.frame[name].dtype for name in names}, has_none=has_none)

    @property
    def text(self) -> str:
        return f"{'at most ' * self.has_none}one of {', '.join(map(quoted, self.flags))}"

    @property
    def writes(self) -> list[str]:
        return list(self.flags)

    def reduce(self, real: pl.DataFrame) -> dict[str, pl.Series | None]:
        """Number each row's first flag. A row with none has the next number, or is missing."""
        flags = self._matrix(real)
        is_none = pl.Series(flags.sum(axis=0) == 0)
        which = pl.Series(flags.argmax(axis=0)).set(is_none, len(flags) if self.has_none else None)
        return dict.fromkeys(self.flags) | {self.writes[0]: which.cast(pl.String)}

    def restore(self, drawn: pl.DataFrame) -> pl.DataFrame:
        which = drawn[self.writes[0]].cast(pl.Int64)
        flags = [(which == i).cast(self.flags[n]).alias(n) for i, n in enumerate(self.flags)]
        return drawn.with_columns(flags)

    def is_broken(self, rows: pl.DataFrame) -> np.ndarray:
        counts = self._matrix(rows).sum(axis=0)
        return (counts > 1) | ((counts == 0) & (not self.has_none))

    def _matrix(self, rows: pl.DataFrame) -> np.ndarray:
        return np.array([rows[name].cast(pl.Int8).fill_null(0) for name in self.flags])


def _is_flag(evidence: Evidence, name: str) -> bool:
    own, values = evidence.frame[name], evidence.summaries[name].values
    if own.null_count() or len(values) > 2:
        return False
    return (own.dtype.is_numeric() or own.dtype == pl.Boolean) and set(values) <= {0, 1}
