"""Structural missingness: a column is empty, zero or "none" exactly when it does not apply."""

from collections.abc import Iterator
from typing import Literal, Self

import numpy as np
import polars as pl

from lookalike.errors import LookalikeError
from lookalike.io.table import Level
from lookalike.rules.base import MIN_CHANCE_VIOLATIONS, Evidence, ParsedRule, Rule
from lookalike.rules.pairs import chance_of_differing, disagreements
from lookalike.schema.model import quoted

# Both limits are judgements. Higher values find more rules, and take longer to search.
MAX_MARK_CATEGORIES = 6
MAX_SOURCE_VALUES = 30


class StructuralMissing(Rule):
    """`target follows source`: the target equals `mark` exactly when the source is in `causes`.

    For example, a garage's year is missing exactly when its type is missing. A row that sampled the
    mark without a cause takes the value of the nearest unmarked row above it.
    """

    pattern = r"\$follows\$"
    syntax = "a follows b"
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
        # A categorical column is the more likely cause, so those are tried first.
        for source in dict.fromkeys([*evidence.names("category"), *names]):
            if (codes := _source_codes(evidence, source)) is None:
                continue
            pairs, differ = disagreements(codes, marked)
            is_unlikely = pairs * differing >= MIN_CHANCE_VIOLATIONS
            for index in np.flatnonzero((differ == 0) & is_unlikely):
                target, mark = marks[index]
                is_open = target != source and target not in settled
                if is_open and (rule := cls._of(evidence, target, mark, source)):
                    settled.update((target, source))
                    yield [rule]

    @classmethod
    def parse(cls, parsed: ParsedRule, evidence: Evidence) -> list[Self]:
        target, source = parsed.names
        for mark in _marks(evidence, target):
            if rule := cls._of(evidence, target, mark, source):
                return [rule]
        raise LookalikeError(
            f"no value of {target!r} occurs exactly when {source!r} has certain values"
        )

    @classmethod
    def _of(cls, evidence: Evidence, target: str, mark: Level | None, source: str) -> Self | None:
        """Return the rule if it holds in every row and its causes are common enough to store."""
        marked, column = _is_in(evidence.frame[target], [mark]), evidence.frame[source]
        causes = column.filter(marked).unique().sort()
        if len(causes) > MAX_SOURCE_VALUES or (_is_in(column, causes.to_list()) != marked).any():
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
    def sets_only_missing(self) -> bool:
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
    has_few = 2 < len(common) <= MAX_MARK_CATEGORIES
    if kind == "category" and has_few and not common.dtype.is_temporal():
        return marks + common.drop_nulls().to_list()
    return marks


def _source_codes(evidence: Evidence, name: str) -> np.ndarray | None:
    """Encode a possible source in the sample: by value if it has few, else by its marks only."""
    is_few = evidence.summaries[name].levels.height <= MAX_SOURCE_VALUES
    if is_few and evidence.schema.column(name).kind in ("category", "number"):
        return evidence.codes(name)
    marks = [_is_in(evidence.sample[name], [mark]) for mark in _marks(evidence, name)]
    return np.arange(1, len(marks) + 1) @ np.array(marks) if marks else None
