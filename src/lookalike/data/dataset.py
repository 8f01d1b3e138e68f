"""The real tables, read and understood. A single table is a dataset of one."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import polars as pl

from lookalike import io
from lookalike.arrays import Flags, Integers
from lookalike.columns import to_numbers
from lookalike.data.links import Link, owner_of
from lookalike.io.table import Level
from lookalike.rules import ParsedRule
from lookalike.schema import Column, Schema, summaries_of
from lookalike.summaries import People, Summary

# A table is learned, kept as it is, or too short to learn and replaced by made-up rows.
TableRole = Literal["learned", "public", "made up"]
MIN_HELD_OUT = 10  # rows, since fewer tell nothing
ENOUGH_HELD_OUT = 30  # rows, which a verdict needs


@dataclass(frozen=True)
class SourceTable:
    """The typed rows of one table, with all that is known of them before any model is fitted.

    Beside the user's columns, the frame has each link's `row_column`.
    """

    table: io.Table
    schema: Schema  # complete, for the columns that are no foreign keys
    people: People = field(default_factory=People)
    summaries: Mapping[str, Summary] = field(default_factory=dict)
    rules: Sequence[ParsedRule] = ()  # those that the schema declares
    targets: tuple[str, ...] = ()  # the columns that users of the output will predict
    held: Flags | None = None  # the rows of the holdout
    role: TableRole = "learned"
    is_lookup: bool = False  # whether it is public because it was found to describe no person
    doubt: str | None = None  # why it is not taken for a lookup, if it might be one
    replaced: pl.DataFrame | None = None  # the real rows of a made-up table, for the report alone
    # Of a table that is too long for memory, the frame is a sample.
    rows_unseen: int = 0
    aside: Flags | None = None  # the rows that are in it only because others refer to them
    counted: Mapping[str, Summary] = field(default_factory=dict)  # over more rows than the frame's
    # Its place among the other tables
    links: Sequence[Link] = ()
    root: str | None = None  # the ancestor whose people its main people are, if not its own
    through: Link | None = None  # the first link on the way to that ancestor
    is_personal: bool = False  # whether its rows are known to be people's
    # Sequences
    is_head: bool = False  # whether it has one row for each sequence of another table
    is_panel_of_few: bool = False  # whether it is the head of fewer than five people's sequences
    limits: tuple[str, ...] = ()  # constant columns that a declared rule compares with the index

    @property
    def name(self) -> str:
        """The name of the table."""
        return self.table.name

    @property
    def frame(self) -> pl.DataFrame:
        """The typed rows."""
        return self.table.frame

    @property
    def real_rows(self) -> pl.DataFrame:
        """The typed rows, or those that a made-up table replaces."""
        return self.frame if self.replaced is None else self.replaced

    @property
    def rows(self) -> int:
        """The number of rows, including any that the frame's sample left out."""
        return self.frame.height + self.rows_unseen

    @property
    def owner(self) -> Link | None:
        """The link to the parent for whose rows this table's rows are drawn."""
        return owner_of(self.links)

    @property
    def sequence_index(self) -> str | None:
        """The column that orders the rows of each sequence, if there is one."""
        return self.schema.sequence_index

    @property
    def person_ids(self) -> Integers:
        """The number of each row's main person."""
        return self.people.ids(self.frame.height)

    @property
    def is_held(self) -> Flags:
        """For each row, whether it belongs to the holdout."""
        return np.zeros(self.frame.height, dtype=bool) if self.held is None else self.held

    @property
    def is_aside(self) -> Flags:
        """For each row, whether it is outside the random sample, and so is never learned."""
        return np.zeros(self.frame.height, dtype=bool) if self.aside is None else self.aside

    @property
    def is_trained_on(self) -> Flags:
        """For each row, whether a model learns it."""
        return ~self.is_held & ~self.is_aside

    @property
    def rows_without_parent(self) -> int:
        """The number of rows that no row of the owner has."""
        owner = self.owner
        return self.estimated(self.frame[owner.row_column].is_null().to_numpy()) if owner else 0

    def estimated(self, is_counted: Flags) -> int:
        """Estimate how many of all rows are like the flagged ones. Without a sample it is exact."""
        in_sample = is_counted[~self.is_aside]
        return round(int(in_sample.sum()) * self.rows / max(len(in_sample), 1))

    def with_schema(self, **changed: Any) -> Self:
        """Return the table with some fields of its schema changed."""
        return replace(self, schema=self.schema.model_copy(update=changed))

    def with_frame(self, frame: pl.DataFrame) -> Self:
        """Return the table with further columns in its frame, or with other rows."""
        return replace(self, table=replace(self.table, frame=frame))

    def with_columns(self, frame: pl.DataFrame, columns: Mapping[str, Column]) -> Self:
        """Return the table with further columns to learn, which the given frame holds."""
        if not columns:
            return self
        return self.with_frame(frame).with_schema(columns={**self.schema.columns, **columns})

    def selected(self, rows: Flags | Integers) -> Self:
        """Return some of the rows, or all of them in another order. Summaries are not updated."""
        frame = self.frame.filter(rows) if rows.dtype == bool else self.frame[rows]
        held, aside = self.is_held[rows], self.is_aside[rows]
        return replace(self.with_frame(frame), people=self.people[rows], held=held, aside=aside)

    @cached_property
    def training(self) -> Self:
        """The schema's columns without the holdout, and with a summary of each.

        The holdout's identifiers stay counted, so that no new identifier equals one of them.
        """
        own = self.with_frame(io.columns_of(self.frame, self.schema.columns))
        if not self.is_trained_on.all():
            identifiers = [c for c in own.frame if own.schema.column(c.name).kind == "identifier"]
            counted = summaries_of(pl.DataFrame(identifiers), own.schema, own.people)
            own = replace(
                own.selected(self.is_trained_on), summaries={}, counted={**counted, **own.counted}
            )
        lacking = pl.DataFrame([column for column in own.frame if column.name not in own.summaries])
        summaries = {**own.summaries, **summaries_of(lacking, own.schema, own.people)}
        return replace(own, summaries={name: summaries[name] for name in own.frame.columns})

    def without(self, rows: Flags) -> Self:
        """Return the table as if it had never held these rows."""
        return replace(self, held=rows).training

    def choose(self, at_most: int, rng: np.random.Generator) -> Flags:
        """Choose at most so many rows at random, with all of a person's rows or none."""
        people = np.unique(self.person_ids, return_inverse=True)[1]
        rows = np.bincount(people)
        order = rng.permutation(np.flatnonzero(rows <= at_most))
        order = order[: len(rows) * at_most // len(people)]  # no greater a share of the people
        chosen = np.zeros(len(rows), dtype=bool)
        chosen[order[np.cumsum(rows[order]) <= at_most]] = True
        return chosen[people]

    def numbers(self, name: str) -> Summary:
        """Summarise a number or a time as floats, without its missing values."""
        return self.summaries[name].present().map(lambda values: pl.Series(to_numbers(values)))

    def listable_levels(self, made_anew: Collection[str]) -> dict[str, list[Level]]:
        """List the common values of each column that has a categorical dtype or value labels.

        A column that is made anew has none.
        """
        layout = self.table.layout

        def common(name: str) -> list[Level]:
            codes = own.codes.values() if (own := layout.placeholders(name)) else ()
            return [*self.counted.get(name, self.summaries[name]).common["value"], *codes]

        return {
            name: common(name)
            for name in layout.levels
            if name not in made_anew
            if (kind := self.schema.column(name).kind) == "category"
            or (kind == "number" and name not in layout.categories)
        }

    def read_alike(self, other: io.Table) -> pl.DataFrame:
        """Type another table's rows as this table's are, whatever their format.

        Columns that are made anew may hold anything or be absent, unless they are keys.
        """
        layout, real = self.table.layout, self.frame
        learned = [name for name, column in self.schema.columns.items() if column.is_learned]
        dtypes = {name: real[name].dtype if name in learned else None for name in layout.dtypes}
        frame = io.read_like(other, layout, dtypes, real.to_dict()).frame
        keys = {*layout.keys.referring, *(name for own in layout.keys.distinct for name in own)}
        written = [
            c for c in frame if c.name in keys and c.dtype == pl.String != real[c.name].dtype
        ]
        return frame.with_columns(io.parse(replace(other, frame=pl.DataFrame(written)), {}).frame)


@dataclass(frozen=True)
class Dataset:
    """The real tables by name, with parents before their children."""

    tables: Mapping[str, SourceTable]
    declared: Schema  # what the user said of them, under `tables`
    is_alone: bool = False  # whether it was given as one table, and not as a set of tables

    @property
    def only(self) -> SourceTable:
        """The table of a dataset of one."""
        (table,) = self.tables.values()
        return table

    @property
    def sources(self) -> list[io.Input]:
        """All that the tables were read from, which no output may overwrite."""
        return [source for own in self.tables.values() for source in own.table.sources]

    @property
    def layouts(self) -> dict[str, io.Layout]:
        """How each table was written."""
        return {name: own.table.layout for name, own in self.tables.items()}

    @property
    def known_rows(self) -> dict[str, pl.DataFrame]:
        """The rows of the tables that come out as they went in: the public and the empty ones."""
        return {
            n: own.frame for n, own in self.tables.items() if own.role == "public" or not own.rows
        }

    @property
    def needs_context(self) -> bool:
        """Whether rows may be drawn given other rows, which not every method can do."""
        return not self.is_alone or self.only.schema.is_sequence

    def label(self, name: str) -> object:
        """Return what an error message calls a table."""
        return self.only.table.path if self.is_alone else f"Table {name!r}"

    def with_holdout(self, share: float, fewest: int, most: int, rng: np.random.Generator) -> Self:
        """Hold out whole people, with all their rows in every table.

        They have a `share` of the rows of the table that lists them, but at `most` so many. A table
        with under `fewest` rows gives none.
        """
        tables: dict[str, SourceTable] = {}
        for name, own in self.tables.items():
            held = np.zeros(rows := own.frame.height, dtype=bool)
            if own.root:
                root = tables[own.root]
                held = np.isin(own.person_ids, root.person_ids[root.is_held])
            elif own.role == "learned" and rows >= fewest:
                held = own.choose(min(max(int(rows * share), ENOUGH_HELD_OUT), most), rng)
                held &= held.sum() >= MIN_HELD_OUT
            tables[name] = replace(own, held=held & ~own.is_aside)
        return replace(self, tables=tables)


def column_addresses(tables: Mapping[str, Iterable[str]]) -> dict[str, tuple[str, str]]:
    """Map each name by which a user may call a column to its table and its own name.

    Among several tables that is `table.column`, and also the bare name if only one table has it.
    """
    pairs = [(table, column) for table, columns in tables.items() for column in columns]
    bare = [column for _, column in pairs]
    qualified = {f"{table}.{column}": (table, column) for table, column in pairs if len(tables) > 1}
    return {pair[1]: pair for pair in pairs if bare.count(pair[1]) == 1} | qualified
