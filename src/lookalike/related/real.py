"""The real tables, read and joined."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from lookalike import io
from lookalike.columns.makers.locales import checked_locale
from lookalike.columns.makers.scramble import uniforms
from lookalike.errors import LookalikeError, listing, naming
from lookalike.related.belonging import member_of
from lookalike.related.joining import joined_rows, parents_of, settled_keys
from lookalike.related.links import Link, as_rows, links_of
from lookalike.related.member import Member
from lookalike.schema import (
    RelatedSchema,
    SchemaSource,
    load_related,
)


@dataclass(frozen=True)
class RealTables:
    """The members, with parents before their children."""

    members: dict[str, Member]
    declared: RelatedSchema

    @property
    def sources(self) -> list[io.Input]:
        """All that the tables were read from."""
        return [source for member in self.members.values() for source in member.table.sources]

    @property
    def layouts(self) -> dict[str, io.Layout]:
        """How each table arrived."""
        return {name: member.table.layout for name, member in self.members.items()}

    def choose(self, share: float, fewest: int, most: int, seed: int) -> dict[str, np.ndarray]:
        """The rows of a share of the people, but of at most so many, where there are enough."""
        chosen = {}
        for name, member in self.members.items():
            count = len(np.unique(self.members[member.root].person_ids))
            own = min(share, most / count) if count >= fewest else 0
            chosen[name] = uniforms(member.person_ids, seed) < own * (member.fate == "learned")
        return chosen


def describe_related(
    data: object,
    schema: SchemaSource = None,
    *,
    tables: Collection[str] = (),
    locale: str | None = None,
    sequence_key: str | None = None,
    sequence_index: str | None = None,
) -> RealTables:
    """Read a folder, a database or a mapping, and infer whatever the schema leaves out."""
    given = io.read_several(data, tables)
    declared = load_related(schema, {name: table.frame.columns for name, table in given.items()})
    typed = {}
    for name, table in given.items():
        with naming(f"Table {name!r}"):
            own = declared.table(name)
            own.check_names(table.frame.columns)
            typed[name] = io.parse(table, {n: column.hint for n, column in own.columns.items()})
    frames = {name: table.frame for name, table in typed.items()}
    keys = settled_keys(typed, declared)
    links = links_of(keys, frames)
    declared = _with_sequence(declared, frames, keys, sequence_key, sequence_index)
    joined = joined_rows(links, frames, {name for name in typed if declared.table(name).public})
    frames = {name: frame.filter(joined[name]) for name, frame in frames.items()}

    members: dict[str, Member] = {}
    for name, own_links in links.items():
        numbers = [as_rows(link.row, parents_of(link, frames)) for link in own_links]
        layout = _with_keys(typed[name].layout, keys[name], frames[name], own_links, frames)
        table = replace(typed[name], frame=frames[name].with_columns(numbers), layout=layout)
        text = given[name].frame.filter(joined[name])
        with naming(f"Table {name!r}"):
            member = member_of(table, text, own_links, members, declared)
            own_locale = locale or member.schema.locale or declared.locale
            members[name] = member.with_schema(locale=own_locale and checked_locale(own_locale))
    return RealTables(members, declared)


def _with_sequence(
    schema: RelatedSchema,
    frames: Mapping[str, pl.DataFrame],
    keys: Mapping[str, io.Keys],
    key: str | None,
    index: str | None,
) -> RelatedSchema:
    """Give the options to the one table that has these columns. `orders.date` names its table."""
    options = {
        field: name for field, name in (("sequence_key", key), ("sequence_index", index)) if name
    }
    found = {}
    for table, frame in frames.items() if options else []:
        own = {f: n if n in frame else n.removeprefix(f"{table}.") for f, n in options.items()}
        is_parent = keys[table].primary_key == (own.get("sequence_key"),)
        if set(own.values()) <= set(frame.columns) and not is_parent:
            found[table] = schema.table(table).model_copy(update=own)
    if options and len(found) != 1:
        raise LookalikeError(
            f"{listing(found) or 'No table'} could hold sequences by {listing(options.values())}. "
            "Name the columns of one table, as in orders.date."
        )
    return schema.model_copy(update={"tables": schema.tables | found})


def _with_keys(
    layout: io.Layout,
    keys: io.Keys,
    frame: pl.DataFrame,
    links: list[Link],
    frames: Mapping[str, pl.DataFrame],
) -> io.Layout:
    """A foreign key takes its parent's dtype, unless both are numbers."""
    changed = {
        name: theirs
        for link in links
        for name, to in zip(link.columns, link.to, strict=True)
        if (theirs := frames[link.table][to].dtype) != frame[name].dtype
        and not (theirs.is_numeric() and frame[name].dtype.is_numeric())
    }
    layout = io.retyped(layout, changed) if changed else layout
    required = {name: io.SqlType(required=not frame[name].has_nulls()) for name in keys.referring}
    return layout.model_copy(update={"keys": keys, "sql_types": required | layout.sql_types})
