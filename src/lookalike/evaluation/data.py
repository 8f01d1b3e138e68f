"""The tables that are judged together, and what several measures share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property, wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

import numpy as np
import polars as pl

from lookalike.arrays import Integers
from lookalike.data import SourceTable
from lookalike.errors import listing
from lookalike.metrics import UndefinedError
from lookalike.metrics.encoding import Frame, subsample
from lookalike.models import Run
from lookalike.schema import Column
from lookalike.summaries.people import ids_by
from lookalike.synthesis import Synthesizer

More = ParamSpec("More")
Result = TypeVar("Result")

COMPARED_CELLS = 3_000_000  # of each table, for distributions
COMPARED_ROWS = 25_000  # even of a wider one
PAIRED_COLUMNS = 100
SEARCHED_PAIRS = 250_000_000


class Depth(IntEnum):
    """How much is measured."""

    BRIEF = 1  # what the verdicts rest on
    USUAL = 2
    ALL = 3


@dataclass(frozen=True, eq=False)
class EvaluationData:
    """Real training rows, with synthetic rows and other real ones in the same dtypes."""

    real: SourceTable
    given: Frame
    held_out: Frame | None
    depth: Depth
    run: Run
    model: Synthesizer | None = None
    of_parents: Sequence[Frame] = ()  # for rules: the parents' columns beside each of the tables
    parents_kinds: Mapping[str, Column] = field(default_factory=dict)  # of those that are searched
    cache: dict[object, Any] = field(default_factory=dict)  # see `cached`

    @cached_property
    def names(self) -> list[str]:
        """The columns that are compared: all but identifiers, personal details and free text."""
        schema = self.real.schema
        return [c.name for c in self.real.frame if schema.column(c.name).is_learned and c.count()]

    def comparable(self, table: Frame) -> Frame:
        """Select the compared columns of a table, with the categories as text."""
        if not self.names:
            raise UndefinedError("The table has only identifiers, personal details and free text.")
        columns, own = [], self.real.frame
        for column in map(table.get_column, self.names):
            if self.real.schema.column(column.name).kind not in ("number", "time"):
                alike = column.cast(own[column.name].dtype, strict=False)  # 1.0 is the category 1
                is_equal = alike.eq_missing(column)
                column = alike.cast(pl.String).zip_with(is_equal, column.cast(pl.String))
            columns.append(column)
        return Frame(columns)

    @cached_property
    def train(self) -> Frame:
        """All training rows."""
        return self.comparable(self.real.frame)

    @cached_property
    def synthetic(self) -> Frame:
        """All synthetic rows."""
        return self.comparable(self.given)

    @property
    def whole_holdout(self) -> Frame:
        """The holdout with all its columns. A measure that asks for it has no value without one."""
        if self.held_out is None:
            raise UndefinedError(
                "This metric needs a holdout: real rows that the generator has not seen."
            )
        return self.held_out

    @cached_property
    def holdout(self) -> Frame:
        """All holdout rows."""
        return self.comparable(self.whole_holdout)

    @property
    def sizes(self) -> dict[str, int]:
        """The number of rows in each table."""
        holdout = 0 if self.held_out is None else self.held_out.height
        return {"real": self.real.frame.height, "synthetic": self.given.height, "holdout": holdout}

    @property
    def compared_rows(self) -> int:
        """How many rows of each table its distributions are taken from."""
        return max(COMPARED_CELLS // max(len(self.names), 1), COMPARED_ROWS)

    @property
    def learned_rows(self) -> int:
        """How many rows of each table a detector or another learner gets."""
        most = 5_000 if self.depth == Depth.BRIEF else 10_000
        return int(np.clip(30 * most // max(len(self.names), 1), 2_000, most))

    @property
    def queries(self) -> int:
        """How many rows have their neighbours looked for, in the whole of another table."""
        most = 2_000 if self.depth == Depth.BRIEF else 5_000
        return int(np.clip(SEARCHED_PAIRS // max(self.sizes.values()), 1_000, most))

    def sampled(self, table: Frame) -> Frame:
        """Subsample a table to the rows that distributions are taken from."""
        return subsample(table, self.compared_rows)

    def narrowed(self, table: Frame) -> Frame:
        """Subsample a table to the rows and the columns whose pairs are compared."""
        return self.sampled(table[:, :: (table.width - 1) // PAIRED_COLUMNS + 1])

    def people(self, table: Frame) -> Integers | None:
        """Number the person of each row of a whole table, or return None if rows are people."""
        if not (main := self.real.people.main):
            return None
        if table is self.real.frame:
            return np.unique(main.ids, return_inverse=True)[1]
        if not main.key or not set(main.key) <= set(table.columns):
            return None
        return np.unique(ids_by(table, main.key), return_inverse=True)[1]

    @cached_property
    def design_effect(self) -> float:
        """The mean number of rows of a row's person, which bounds the inflation of a variance."""
        people = self.people(self.real.frame)
        return 1.0 if people is None else float(np.bincount(people)[people].mean())

    @property
    def notes(self) -> list[str]:
        """Sentences on what was left out, and what was sampled."""
        sizes, notes = self.sizes, []
        if others := [name for name in self.real.frame.columns if name not in self.names]:
            notes.append(
                "Compared only in form, as identifiers, personal details, free text or empty: "
                f"{listing(others)}."
            )
        if sizes["holdout"] and not 0.5 < sizes["holdout"] / sizes["synthetic"] < 2:
            notes.append(
                "The holdout and the synthetic table differ in size, and fewer rows show larger "
                "errors by chance. The verdicts allow for that."
            )
        limits = {
            "distributions": self.compared_rows,
            "learners": self.learned_rows,
            "nearest neighbours, which are looked for among all rows": self.queries,
        }
        longest = max(sizes.values())
        if cut := "; ".join(f"{n:,} for {use}" for use, n in limits.items() if n < longest):
            notes.append(f"Rows were sampled at random: at most {cut}. Copies are counted in all.")
        if len(self.names) > PAIRED_COLUMNS:
            notes.append(
                f"Pairs are compared among at most {PAIRED_COLUMNS} evenly spaced columns."
            )
        return notes


def cached(
    compute: Callable[Concatenate[EvaluationData, More], Result],
) -> Callable[Concatenate[EvaluationData, More], Result]:
    """Compute something once for each `EvaluationData` and each choice of further arguments."""

    @wraps(compute)
    def once(data: EvaluationData, /, *more: More.args, **named: More.kwargs) -> Result:
        if (key := (compute, *more, *named.items())) not in data.cache:
            data.cache[key] = compute(data, *more, **named)
        return data.cache[key]

    return once
