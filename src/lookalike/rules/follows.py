"""A column is empty, zero or "none" exactly when another column says so."""

from collections.abc import Iterator
from typing import Literal, Self

import numpy as np
import polars as pl

from lookalike.errors import LookalikeError
from lookalike.io.table import Level
from lookalike.rules.base import (
    CONVINCING,
    Evidence,
    Rule,
    Words,
    chance_of_differing,
    disagreements,
)
from lookalike.schema.model import quoted

FEW_LEVELS = 6  # only in so small a category is each level tried as a mark
MAX_SOURCE_LEVELS = 30


class Follows(Rule):
    """`target follows source`: the target has one mark exactly when the source has given values.

    A garage's year is empty when its type is. A row that drew the mark without cause takes the
    value of the row above it instead.
    """

    lists_values = True

    type: Literal["follows"] = "follows"
    target: str
    mark: Level | None
    source: str
    causes: list[Level | None]

    @classmethod
    def find(cls, evidence: Evidence) -> Iterator[list[Self]]:
        names = evidence.names("category", "number", "time", "identifier", "personal", "text")
        marks = [(name, mark) for name in names for mark in _marks(evidence, name)]
        if not marks:
            return
        marked = np.column_stack([_is_in(evidence.sample[name], [mark]) for name, mark in marks])
        differing, settled = chance_of_differing(marked), set[str]()
        # A category is the likelier cause, so it is tried first.
        for source in dict.fromkeys([*evidence.names("category"), *names]):
            if (codes := _source_codes(evidence, source)) is None:
                continue
            pairs, differ = disagreements(codes, marked)
            for index in np.flatnonzero((differ == 0) & (pairs * differing >= CONVINCING)):
                target, mark = marks[index]
                is_open = target != source and target not in settled
                if is_open and (rule := cls._of(evidence, target, mark, source)):
                    settled.update((target, source))
                    yield [rule]

    @classmethod
    def parse(cls, words: Words, evidence: Evidence) -> list[Self]:
        if words.form != "$follows$":
            return []
        target, source = words.names
        for mark in _marks(evidence, target):
            if rule := cls._of(evidence, target, mark, source):
                return [rule]
        raise LookalikeError(f"no value of {target!r} goes exactly with some values of {source!r}")

    @classmethod
    def _of(cls, evidence: Evidence, target: str, mark: Level | None, source: str) -> Self | None:
        """The rule, if it holds in every row and its causes may be stored."""
        marked, column = _is_in(evidence.frame[target], [mark]), evidence.frame[source]
        causes = column.filter(marked).unique().sort()
        if len(causes) > MAX_SOURCE_LEVELS or (_is_in(column, causes.to_list()) != marked).any():
            return None
        shared = evidence.summaries[source].common["value"]
        is_stored = evidence.schema.column(source).kind in ("category", "number")
        if all((cause is None or is_stored) and _is_in(shared, [cause]).any() for cause in causes):
            return cls(target=target, mark=mark, source=source, causes=causes.to_list())
        return None

    @property
    def text(self) -> str:
        return f"{quoted(self.target)} follows {quoted(self.source)}"

    @property
    def reads(self) -> list[str]:
        return [self.source]

    @property
    def writes(self) -> list[str]:
        return [self.target]

    @property
    def sets_only_gaps(self) -> bool:
        return self.mark is None

    def restore(self, drawn: pl.DataFrame) -> pl.DataFrame:
        column = drawn[self.target]
        due, marked = _is_in(drawn[self.source], self.causes), _is_in(column, [self.mark])
        unmarked = np.flatnonzero(~marked)
        if len(unmarked):
            above = unmarked[np.searchsorted(unmarked, np.arange(len(column)), side="right") - 1]
            column = column.gather(above)
        marks = pl.Series([self.mark]).cast(column.dtype).new_from_index(0, len(column))
        return drawn.with_columns(column.zip_with(pl.Series(~due), marks))


def _is_in(column: pl.Series, values: list[Level | None]) -> np.ndarray:
    found = np.zeros(len(column), dtype=bool)
    for value in values:
        found |= (column.is_null() if value is None else column.eq_missing(value)).to_numpy()
    return found


def _marks(evidence: Evidence, name: str) -> list[Level | None]:
    """The values of a column that could stand for "does not apply"."""
    kind, common = evidence.schema.column(name).kind, evidence.summaries[name].common["value"]
    marks: list[Level | None] = [None] if common.null_count() else []
    if kind == "number":
        return marks + [mark for mark in (0, -1) if (common.cast(pl.Float64) == mark).any()]
    if kind == "category" and 2 < len(common) <= FEW_LEVELS and not common.dtype.is_temporal():
        return marks + common.drop_nulls().to_list()
    return marks


def _source_codes(evidence: Evidence, name: str) -> np.ndarray | None:
    """The sample's levels if they are few. Otherwise only its marks are told apart."""
    is_few = evidence.summaries[name].levels.height <= MAX_SOURCE_LEVELS
    if is_few and evidence.schema.column(name).kind in ("category", "number"):
        return evidence.codes(name)
    marks = [_is_in(evidence.sample[name], [mark]) for mark in _marks(evidence, name)]
    return np.arange(1, len(marks) + 1) @ np.array(marks) if marks else None
