"""The real table, read and understood."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lookalike import io
from lookalike.columns import to_numbers
from lookalike.columns.makers.locales import checked_locale
from lookalike.errors import LookalikeError, check_columns, listing, naming
from lookalike.io.table import Level
from lookalike.schema import Schema, SchemaSource, infer, load_schema, people_of
from lookalike.summaries import Summary, summarise

Targets = str | Sequence[str] | None


@dataclass(frozen=True)
class RealTable:
    """Typed rows, their complete schema, and a summary of each column."""

    table: io.Table
    schema: Schema
    summaries: Mapping[str, Summary]
    targets: tuple[str, ...] = ()  # the columns that users of the output will predict

    @cached_property
    def people(self) -> pl.Series | None:
        """Whose each row is, unless every row is another person's."""
        return people_of(self.table.frame, self.schema.person)

    @property
    def dtypes(self) -> dict[str, pl.DataType | None]:
        """Those that another table must have to be compared. Other columns may hold anything."""
        typed = self.table.frame.schema.items()
        return {
            name: dtype if self.schema.column(name).is_learned else None for name, dtype in typed
        }

    def numbers(self, name: str) -> Summary:
        """The summary of a number or a time as floats, without its gaps."""
        return self.summaries[name].present().map(lambda values: pl.Series(to_numbers(values)))

    def read_alike(self, other: io.Table) -> pl.DataFrame:
        """Another table's rows as they would be in this one, whatever its format."""
        return io.read_like(other, self.table.layout, self.dtypes, self.table.frame.to_dict()).frame

    def choose(self, at_most: int, rng: np.random.Generator) -> NDArray[np.bool_]:
        """A random choice of at most so many rows, with all of a person's rows or none."""
        people = np.arange(self.table.frame.height)
        if self.people is not None:
            people = np.unique(self.people.to_numpy(), return_inverse=True)[1]
        rows = np.bincount(people)
        order = rng.permutation(np.flatnonzero(rows <= at_most))
        order = order[: len(rows) * at_most // len(people)]  # no greater a share of the people
        chosen = np.zeros(len(rows), dtype=bool)
        chosen[order[np.cumsum(rows[order]) <= at_most]] = True
        return chosen[people]

    def listable_levels(self, made_anew: Collection[str]) -> dict[str, list[Level]]:
        """For each categorical dtype that is not made anew, the levels that enough people share."""
        return {
            name: self.summaries[name].common["value"].to_list()
            for name in self.table.layout.categories
            if self.schema.column(name).kind == "category" and name not in made_anew
        }

    def without(self, rows: NDArray[np.bool_]) -> Self:
        """The table as if it had never held these rows."""
        frame = self.table.frame.filter(~rows)
        people = people_of(frame, self.schema.person)
        summaries = {c.name: summarise(c, people, self.summaries[c.name].least) for c in frame}
        return replace(self, table=replace(self.table, frame=frame), summaries=summaries)


def read_with_schema(
    data: object, schema: SchemaSource, locale: str | None
) -> tuple[io.Table, Schema]:
    """A table as it is given, and what the user declares of it."""
    table = io.read(data)
    declared = load_schema(schema, table.name, table.frame.columns)
    if locale := locale or declared.locale:
        declared = declared.model_copy(update={"locale": checked_locale(locale)})
    return table, declared


def describe(
    data: object, schema: SchemaSource = None, target: Targets = None, locale: str | None = None
) -> RealTable:
    """Read a path or a frame, and infer whatever the schema leaves out."""
    table, declared = read_with_schema(data, schema, locale)
    with naming(table.path):
        declared.check_names(table.frame.columns)
        typed = io.parse(table, {name: column.hint for name, column in declared.columns.items()})
        targets = tuple(dict.fromkeys([target] if isinstance(target, str) else target or []))
        check_columns(targets, table.frame.columns, "The target is")
        real = RealTable(typed, *infer(typed, declared), targets)
        if unlearned := [name for name in targets if not real.schema.column(name).is_learned]:
            raise LookalikeError(
                f"The values of {listing(unlearned)} are made anew, so nothing can predict them. "
                "Choose a number or a category as the target, or change its kind in the schema."
            )
    spellings = {
        name: spelling.model_copy(update={"blanks": _blank_words(table.frame[name], real)})
        for name, spelling in typed.layout.spellings.items()
    }
    layout = typed.layout.model_copy(update={"spellings": spellings})
    return replace(real, table=replace(typed, layout=layout))


def _blank_words(text: pl.Series, real: RealTable) -> dict[str, float]:
    """The words that enough people have in place of a value, and their shares of the gaps."""
    gaps = real.table.frame[text.name].is_null()
    if gaps.sum() == text.null_count():
        return {}
    people = None if real.people is None else real.people.filter(gaps)
    common = summarise(text.filter(gaps), people, real.summaries[text.name].least).common
    return {
        word: rows / common["rows"].sum() for word, rows, _ in common.rows() if word is not None
    }
