"""Rows that a user hands to a fitted model, to be scored, completed or predicted."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from lookalike import io
from lookalike.arrays import Floats, Integers
from lookalike.columns import FreshCodec
from lookalike.data.keys import with_parent_rows
from lookalike.data.links import Frames, as_rows, row_numbers
from lookalike.encoding.observations import add_missing_columns
from lookalike.errors import LookalikeError, listing, naming
from lookalike.models import Block, Conditional, Progress
from lookalike.synthesis.completion import Completion
from lookalike.synthesis.context import Context
from lookalike.synthesis.posterior import log_probabilities
from lookalike.synthesis.structure import columns_on_children, in_sibling_order
from lookalike.synthesis.table_model import ModelColumn, TableModels, columns_in, user_tables
from lookalike.synthesis.temporal.heads import head_rows
from lookalike.synthesis.temporal.history import SiblingGroups


def read_tables(tables: TableModels, data: object) -> dict[str, io.Table]:
    """Read a table for each one that a model learned. Other tables may be there or not."""
    own = user_tables(tables)
    if all(table.is_alone for table in own.values()):
        return {name: io.read(data) for name in own}
    given = io.read_several(data)
    if lacking := [name for name, table in own.items() if table.plan and name not in given]:
        raise LookalikeError(f"The data lacks the tables {listing(lacking)}, which the model has.")
    return given


def conform(
    tables: TableModels, name: str, given: io.Table, optional: Collection[str] = ()
) -> io.Table:
    """Type a table's rows as the model's are. Columns that the model lacks are left out."""
    table, columns = tables[name], columns_in(name, tables).values()
    is_free = {
        c.name: isinstance(c.codec, FreshCodec) or c.name in table.layout.keys.referring
        for c in columns
    }
    dtypes = {c.name: None if is_free[c.name] else c.dtype for c in columns}
    texts = {c.name: c.codec.examples for c in columns if c.codec}
    with naming(None if table.is_alone or given.path else f"Table {name!r}"):
        typed = io.read_like(given, table.layout, dtypes, texts, optional=optional, extras=True)
        links = [link for own in tables.values() for link in own.links]
        keys = [
            n for k in links for n in (k.columns if k.child == name else k.to * (k.table == name))
        ]
        if lacking := [n for n in keys if n in table.dtypes and n not in typed.frame]:
            raise LookalikeError(
                f"The table lacks the key columns {listing(dict.fromkeys(lacking))}."
            )
        if (index := table.sequence_index) and (
            index not in typed.frame or typed.frame[index].has_nulls()
        ):
            raise LookalikeError(f"The sequence index {index!r} must have a value in every row.")
    return typed


@dataclass(frozen=True)
class Observed:
    """A user's tables in the form that the model was trained on: split, sorted and extended."""

    tables: TableModels
    frames: Frames
    orders: Mapping[str, Integers]  # for a table that was sorted, the given position of each row
    rng: np.random.Generator

    @classmethod
    def of(cls, tables: TableModels, typed: Frames, rng: np.random.Generator) -> Self:
        """Derive from conformed tables all the columns that fitting derived from the real ones."""
        frames = {n: typed[n] if t.plan else t.static_rows for n, t in user_tables(tables).items()}
        for name, table in tables.items():
            if link := table.head:
                frames[link.table], rows = head_rows(frames[name], tables[link.table])
                frames[name] = frames[name].with_columns(as_rows(link.row_column, rows))
        learned = {name: table for name, table in tables.items() if table.plan}
        links = {n: [k for k in t.links if not k.to_head] for n, t in learned.items()}
        static = {n: t.changed(links=[]) for n, t in tables.items() if not t.plan}
        frames, orders = in_sibling_order(learned | static, with_parent_rows(frames, links))
        for name, columns in columns_on_children(tables, frames).items():
            frames[name] = frames[name].with_columns(columns)
        for name, table in learned.items():
            frame, siblings = frames[name], SiblingGroups.under(frames[name], table.owner)
            for link in table.links:
                theirs = table.given.get(str(link), [])
                frame = frame.with_columns(
                    link.gathered(
                        frame, frames[link.table], filter(frames[link.table].__contains__, theirs)
                    )
                )
            for own in table.references:
                derived = own.learned(frame, own.parent(frames), siblings.positions > 0)
                frame = frame.with_columns(column for column, _ in derived)
            if timeline := table.timeline:
                frame = frame.with_columns(timeline.learned(frame[timeline.index], siblings, rng))
            frames[name] = add_missing_columns(table.encoder, frame)
        return cls(tables, frames, orders, rng)

    def _completion(self, name: str) -> Completion:
        table, frame, context = self.tables[name], self.frames[name], None
        if table.context_features:
            known = Context.of_known_rows(table, frame, self.tables, self.frames, self.rng)
            context = known.of(np.arange(frame.height))
        return Completion(table.encoder, table.model, self.rng, context)

    def _holders(self, name: str) -> Iterator[str]:
        """Yield the tables whose models can tell some of a table's columns from others."""
        head = self.tables[name].head
        for holder in [head.table, name] if head else [name]:
            if isinstance(self.tables[holder].model, Conditional) and self.frames[holder].height:
                yield holder

    def _rows_in(self, holder: str, name: str) -> Integers:
        """For each of a table's rows as they were given, find its row in itself or in its head."""
        head, frame = self.tables[name].head, self.frames[name]
        rows = row_numbers(frame, head) if head and holder != name else np.arange(frame.height)
        return rows[np.argsort(self.orders[name])] if name in self.orders else rows

    def log_probabilities(self, name: str) -> Floats:
        """Return log p(row | context). A sequence's first row also carries that of its head."""
        total = np.zeros(self.frames[name].height)
        for holder in self._holders(name):
            logs = log_probabilities(self._completion(holder), self.frames[holder])
            is_first = (
                SiblingGroups.under(self.frames[name], self.tables[name].owner).positions == 0
            )
            counts = is_first[self._rows_in(name, name)] if holder != name else True
            total += logs[self._rows_in(holder, name)] * counts
        return total

    def imputed(
        self, name: str, columns: Sequence[ModelColumn], draws: int | None, progress: Progress
    ) -> list[list[pl.Series]]:
        """Fill in some of a table's columns with best guesses, or so many times with draws."""
        filled: list[list[pl.Series]] = [[] for _ in range(draws or 1)]
        for holder in self._holders(name):
            if names := [column.name for column in columns if column.holder == holder]:
                frames = self._completion(holder).imputed(
                    self.frames[holder], names, draws, progress
                )
                rows = self._rows_in(holder, name)
                for own, frame in zip(filled, frames, strict=True):
                    own += [frame[column].gather(rows) for column in names]
        return filled

    def predicted(
        self, column: ModelColumn, quantiles: Sequence[float] | None, *, probabilities: bool
    ) -> pl.DataFrame | pl.Series:
        """Predict a column from the others: as one value, as quantiles or as probabilities."""
        completion, frame = self._completion(column.holder), self.frames[column.holder]
        rows = self._rows_in(column.holder, column.table)
        if probabilities:
            return completion.probabilities(frame, column.name)[rows]
        if quantiles is not None:
            return completion.quantiles(frame, column.name, quantiles)[rows]
        return completion.predicted(frame, column.name).gather(rows)


def impute_tables(
    tables: TableModels,
    given: Mapping[str, io.Table],
    columns: Sequence[ModelColumn],
    draws: int | None,
    rng: np.random.Generator,
    progress: Progress,
) -> list[dict[str, io.Table]]:
    """Return filled copies of tables as they were read, so a text file keeps its exact cells."""
    names = [name for name, table in user_tables(tables).items() if table.plan]
    given = {
        **given,
        **{name: io.named_like(given[name], tables[name].layout.columns) for name in names},
    }
    typed = {name: conform(tables, name, given[name]) for name in names}
    observed = Observed.of(tables, {name: own.frame for name, own in typed.items()}, rng)
    copies = [dict(given) for _ in range(draws or 1)]
    for name in names:
        own = [column for column in columns if column.table == name]
        for copy, filled in zip(copies, observed.imputed(name, own, draws, progress), strict=True):
            copy[name] = io.fill_in(
                given[name], typed[name], typed[name].frame.with_columns(filled)
            )
    return copies


def encoded_rows(tables: TableModels, data: object) -> Block:
    """Encode the rows of a path or a frame for the model of a single table."""
    ((name, table),) = tables.items()
    frame = add_missing_columns(table.encoder, conform(tables, name, io.read(data)).frame)
    return table.encoder.encode(frame, np.random.default_rng(0))


def with_types(tables: TableModels, name: str, given: io.Table) -> io.Table:
    """Read the numbers and times of a table from a text file. Any other has its types already."""
    if not given.layout.is_text or name not in tables:
        return given
    typed = conform(tables, name, given)
    return replace(typed, frame=given.frame.with_columns(typed.frame))
