"""The user's data and options, and the loading of a dataset from them."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from types import MappingProxyType
from typing import Any

import polars as pl

from lookalike import io
from lookalike.columns.makers.locales import checked_locale
from lookalike.data import parts
from lookalike.data.dataset import Dataset, SourceTable, column_addresses
from lookalike.data.keys import (
    enforced_keys,
    joined_rows,
    settled_keys,
    with_key_types,
    with_parent_rows,
)
from lookalike.data.links import links_of
from lookalike.data.lookups import Choices, choose_lookups
from lookalike.data.ordering import found_sequence
from lookalike.data.ownership import source_table
from lookalike.data.sampled_database import as_parts_of_whole, never_public, with_meanings
from lookalike.data.streaming import is_long, sample_long_table
from lookalike.errors import LookalikeError, as_list, check_columns, listing, naming
from lookalike.io.database.families import Sampled
from lookalike.models import Workers
from lookalike.private import Budget
from lookalike.schema import Column, Schema, SchemaSource, load_related, load_schema, sources_of

Names = str | Collection[str] | None


@dataclass(frozen=True)
class PrivateInput:
    """A table for a fit with differential privacy, of which nothing has been inferred."""

    table: io.Table
    schema: Schema
    budget: Budget
    source: "Source"  # for a report, which reads the rows again and is outside the guarantee

    @property
    def sources(self) -> list[io.Input]:
        """All that the table was read from, which no output may overwrite."""
        return self.table.sources

    @property
    def layouts(self) -> dict[str, io.Layout]:
        """How the table was written."""
        return {self.table.name: self.table.layout}


@dataclass(frozen=True)
class Source:
    """The data, and all that the user says of it. The fields are the arguments of `fit`."""

    data: object
    schema: SchemaSource = None
    target: Names = None
    locale: str | None = None
    tables: Names = None
    sequence_key: str | None = None
    sequence_index: str | None = None
    exclude: Names = None

    @property
    def is_alone(self) -> bool:
        """Whether the data is one table, and not a set of tables."""
        names = as_list(self.tables)
        return len(names) == 1 or not (names or self.exclude or io.is_several(self.data))

    def one_of(self, data: object) -> object:
        """Return the one table that was named, if the data has several."""
        is_folder = isinstance(data, str | os.PathLike) and Path(data).is_dir()
        names = as_list(self.tables)
        if not names or not (is_folder or io.is_several(data)):
            return data
        return io.one_of(data, names[0], as_list(self.exclude) if data is self.data else ())

    def load(self, workers: Workers | None = None) -> Dataset:
        """Read the data, and infer whatever the schema leaves out.

        Given workers, a single table or a database that is too large for memory is sampled.
        """
        if not self.is_alone:
            chosen = self.data, as_list(self.tables), as_list(self.exclude)
            given, samples = (
                io.sample_several(*chosen, partial(with_meanings, schema=self.schema))
                if workers
                else (io.read_several(*chosen), {})
            )
            declared = load_related(self.schema, {n: own.frame.columns for n, own in given.items()})
            return self._understood(given, declared, is_alone=False, samples=samples)
        data = self.one_of(self.data)
        if workers and (scan := io.Scan.of(data)) and is_long(scan):
            table = sample_long_table(scan, workers, self._load_part)
            return Dataset({table.name: table}, Schema(), is_alone=True)
        table_, own = self._with_schema(data, self.schema)
        declared = Schema.model_construct(tables={table_.name: own})
        return self._understood({table_.name: table_}, declared, is_alone=True)

    def open(self, budget: Budget | None, workers: Workers) -> Dataset | PrivateInput:
        """Read the data for a fit, which has a guarantee if there is a privacy budget."""
        if not budget:
            return self.load(workers)
        names = as_list(self.tables)
        if len(names) > 1 or (not names and (self.exclude or io.cellwise.is_several(self.data))):
            raise LookalikeError("The guarantee of --epsilon does not cover related tables.")
        data = self.one_of(self.data)
        name = io.cellwise.name_of(data)
        try:
            declared = load_schema(self.schema, name)
        except LookalikeError:  # SDV's metadata of several tables may need the header to choose one
            declared = load_schema(self.schema, name, io.cellwise.header_of(data))
        columns = list(dict.fromkeys([*declared.columns, *declared.primary_key]))
        table, schema = self._with_schema(io.cellwise.read(data, columns), declared)
        if schema.is_sequence:
            raise LookalikeError("The guarantee of --epsilon does not cover sequences.")
        return PrivateInput(table, schema, budget, replace(self, schema=schema))

    def _load_part(self, data: object, person: str | None) -> SourceTable:
        schema = [*sources_of(self.schema), *[{"person": person}] * bool(person)]
        return replace(self, data=data, schema=schema, tables=None, exclude=None).load().only

    def _with_schema(self, data: object, schema: SchemaSource) -> tuple[io.Table, Schema]:
        """Read a single table, and what the schema and the options declare of it."""
        table = io.read(data, may_be_empty=isinstance(data, io.Table))
        declared = load_schema(schema, table.name, table.frame.columns)
        if declared.foreign_keys or declared.public:
            raise LookalikeError(
                "`foreign_keys` and `public` are for related tables. Put the table in a folder or "
                "a dict, and its schema under `tables:`."
            )
        composite = [declared.primary_key] if declared.primary_key[1:] else []
        unique = [tuple(dict.fromkeys(names)) for names in [*declared.unique, *composite] if names]
        if unique and (declared.is_sequence or self._sequence_options):
            raise LookalikeError(
                "Among sequences, `unique` and a key of several columns are for related tables. "
                "Put the table in a folder or a dict, and its schema under `tables:`."
            )
        # A single table keeps its primary key only if that is made anew, and so stays unique.
        key = declared.primary_key or table.layout.keys.primary_key
        is_time = any(c.dtype.is_temporal() for c in table.frame if c.name in key)
        key = key if len(key) == 1 and key[0] not in declared.columns and not is_time else ()
        layout = table.layout.model_copy(update={"keys": io.Keys(primary_key=key)})
        locale = self.locale or declared.locale
        changed = self._sequence_options | {
            "columns": declared.columns | dict.fromkeys(key, Column(kind="identifier")),
            "locale": locale and checked_locale(locale),
            "unique": list(dict.fromkeys(unique)),
        }
        return replace(table, layout=layout), declared.model_copy(update=changed)

    @property
    def _sequence_options(self) -> dict[str, Any]:
        options = {"sequence_key": self.sequence_key, "sequence_index": self.sequence_index}
        return {option: name for option, name in options.items() if name}

    def _understood(
        self,
        given: Mapping[str, io.Table],
        declared: Schema,
        whose: Mapping[str, parts.Whose] = MappingProxyType({}),
        *,
        is_alone: bool,
        samples: Mapping[str, Sampled] = MappingProxyType({}),
    ) -> Dataset:
        """Type the cells, settle the keys, and describe each table after its parents.

        The parts of cells are found before the people are. If some part turns out to belong to too
        few people, all is done again, knowing `whose` the rows are.
        """
        labels = {name: own.path if is_alone else f"Table {name!r}" for name, own in given.items()}
        stated, parted = declared, {}
        for name, table in given.items():
            with naming(labels[name]):
                parted[name] = parts.typed(table, declared.table(name), whose.get(name))
        typed = {name: own.table for name, own in parted.items()}
        schemas = {name: own.schema for name, own in parted.items() if own.table.layout.structures}
        declared = declared.model_copy(update={"tables": declared.tables | schemas})
        frames = {name: table.frame for name, table in typed.items()}
        keys = {name: table.layout.keys for name, table in typed.items()}
        if not is_alone:
            keys = settled_keys(typed, declared)
            declared = self._with_sequence(declared, frames, keys)
        links = links_of(keys, frames)
        choices, enforced = Choices({}, {}), keys
        if not is_alone:
            enforced = enforced_keys(typed, declared, keys)
            asked = never_public(self._with_sequence(stated, frames, keys), samples)
            choices = choose_lookups(given, frames, keys, links, asked)
        for name, lookup in choices.lookups.items():
            parted[name], typed[name], frames[name] = lookup, lookup.table, lookup.table.frame
            declared = declared.model_copy(
                update={"tables": declared.tables | {name: lookup.schema}}
            )
        joined = joined_rows(links, frames, {name for name in typed if declared.table(name).public})
        frames = with_parent_rows(
            {n: frame.filter(joined[n]) for n, frame in frames.items()}, links
        )

        tables: dict[str, SourceTable] = {}
        for name, own_links in links.items():
            layout = with_key_types(
                typed[name].layout, keys[name], enforced[name], own_links, frames
            )
            table = replace(typed[name], frame=frames[name], layout=layout)
            text = parted[name].text.filter(joined[name])
            with naming(labels[name]):
                locale = self.locale or declared.table(name).locale or declared.locale
                locale = locale and checked_locale(locale)
                describe = partial(source_table, table, text, own_links, tables, locale=locale)
                found = describe(declared, is_alone=is_alone)
                if order := found_sequence(found, declared.table(name)):
                    ordered = {name: declared.table(name).model_copy(update=order)}
                    whole = declared.model_copy(update={"tables": declared.tables | ordered})
                    found = describe(whole, is_alone=is_alone)
            tables[name] = choices.noted(found.with_schema(locale=locale))
        known = {
            name: parts.Whose(own.people, joined[name])
            for name, own in tables.items()
            if name in schemas and own.people.groupings and not whose
        }
        if any(
            parts.typed(given[n], stated.table(n), own).table.layout != typed[n].layout
            for n, own in known.items()
        ):
            return self._understood(given, stated, known, is_alone=is_alone, samples=samples)
        tables = as_parts_of_whole(tables, samples, joined)
        with naming(next(iter(labels.values())) if is_alone else None):
            return Dataset(_with_targets(tables, as_list(self.target)), declared, is_alone)

    def _with_sequence(
        self, schema: Schema, frames: Mapping[str, pl.DataFrame], keys: Mapping[str, io.Keys]
    ) -> Schema:
        """Give the sequence options to the one table that has those columns."""
        options, found = self._sequence_options, {}
        for table, frame in frames.items() if options else []:
            own = {f: n if n in frame else n.removeprefix(f"{table}.") for f, n in options.items()}
            is_parent = keys[table].primary_key == (own.get("sequence_key"),)
            if set(own.values()) <= set(frame.columns) and not is_parent:
                found[table] = schema.table(table).model_copy(update=own)
        if options and len(found) != 1:
            raise LookalikeError(
                f"{listing(found) or 'No table'} could hold sequences by "
                f"{listing(options.values())}. Name the columns of one table, as in orders.date."
            )
        return schema.model_copy(update={"tables": schema.tables | found})


def _with_targets(tables: Mapping[str, SourceTable], targets: list[str]) -> dict[str, SourceTable]:
    addresses = column_addresses({name: own.schema.columns for name, own in tables.items()})
    check_columns(targets, addresses, "The target is")
    chosen = dict.fromkeys(addresses[name] for name in targets)
    if unlearned := [
        name for table, name in chosen if not tables[table].schema.column(name).is_learned
    ]:
        raise LookalikeError(
            f"The values of {listing(unlearned)} are made anew, so nothing can predict them. "
            "Choose a number or a category as the target, or change its kind in the schema."
        )
    return {
        name: replace(own, targets=tuple(column for table, column in chosen if table == name))
        for name, own in tables.items()
    }


def load_table(data: object, schema: SchemaSource = None, target: Names = None) -> SourceTable:
    """Read a path or a frame that must hold a single table."""
    source = Source(data, schema, target)
    return (source if source.is_alone else replace(source, data=io.read(data))).load().only
