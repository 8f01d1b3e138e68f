"""Settling the keys of the real tables, and finding each row's parents."""

import warnings
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from lookalike import io
from lookalike.arrays import Flags, Integers
from lookalike.data.links import Frames, Link, as_rows
from lookalike.errors import LookalikeError, Notice, check_columns, listing
from lookalike.io import ForeignKey, Keys, columns_of
from lookalike.schema import Schema
from lookalike.schema.keys import NO_PARENT, ORPHAN, find_keys, parent_rows

Links = Mapping[str, Sequence[Link]]


def _stated(table: io.Table, schema: Schema) -> Keys:
    """Return the keys that the schema states of a table, or else its database."""
    stated, own = schema.table(table.name), table.layout.keys
    others = [key for key in own.foreign_keys if not set(key.columns) & set(stated.referring)]
    return Keys(
        primary_key=stated.primary_key or own.primary_key,
        foreign_keys=[*stated.foreign_keys, *others],
        unique=[*stated.unique, *own.unique],
    )


def _declare_keys(tables: Mapping[str, io.Table]) -> bool:
    return any(own.layout.keys.distinct or own.layout.keys.referring for own in tables.values())


def settled_keys(tables: Mapping[str, io.Table], schema: Schema) -> dict[str, Keys]:
    """Gather the keys from the schema, the database and the values, and check them."""
    frames = {name: table.frame for name, table in tables.items()}
    keys = {name: _stated(table, schema) for name, table in tables.items()}
    if schema.find_keys:
        keys = find_keys(frames, keys, may_enforce=not _declare_keys(tables))
    foreign = {
        name: list(dict.fromkeys(_aimed(key, name, keys, frames) for key in own.foreign_keys))
        for name, own in keys.items()
    }
    for name, own in keys.items():
        aimed_at = [key.to for others in foreign.values() for key in others if key.table == name]
        unique = [n for n in dict.fromkeys(own.unique + aimed_at) if set(n) != set(own.primary_key)]
        keys[name] = Keys(primary_key=own.primary_key, foreign_keys=foreign[name], unique=unique)
        for names in keys[name].distinct:
            if columns_of(frames[name], names).drop_nulls().is_duplicated().any():
                raise LookalikeError(
                    f"Table {name!r} has rows that agree in {listing(names)}, which must be unique."
                )
    return keys


def enforced_keys(
    tables: Mapping[str, io.Table], schema: Schema, keys: Mapping[str, Keys]
) -> dict[str, Keys]:
    """Choose the keys to write as constraints. A database that declares some gets no found ones."""
    foreign = {
        name: [key for key in own.foreign_keys if key.enforced] for name, own in keys.items()
    }
    chosen, is_declared = {}, _declare_keys(tables)
    for name, own in keys.items():
        wanted = {key.to for others in foreign.values() for key in others if key.table == name}
        wanted |= set((_stated(tables[name], schema) if is_declared else own).distinct)
        chosen[name] = Keys(
            primary_key=own.primary_key if own.primary_key in wanted else (),
            foreign_keys=foreign[name],
            unique=[names for names in own.unique if names in wanted],
        )
    return chosen


def _aimed(key: ForeignKey, child: str, keys: Mapping[str, Keys], frames: Frames) -> ForeignKey:
    to = key.to or keys[key.table].primary_key
    if len(to) != len(key.columns):
        raise LookalikeError(
            f"The key {listing(key.columns)} of {child!r} needs as many columns of {key.table!r} "
            "to refer to. Name them with `to` in the schema."
        )
    check_columns(to, frames[key.table].columns, f"A key into {key.table!r} refers to")
    if key.when and len(to) > 1:
        raise LookalikeError(
            f"The key {listing(key.columns)} of {child!r} has `when`, so it must be one column."
        )
    check_columns((key.when or ())[:1], frames[child].columns, f"A key of {child!r} depends on")
    return key.model_copy(update={"to": to, "enforced": key.enforced and not key.when})


def parents_of(link: Link, frames: Frames) -> Integers:
    """Look up each child's key, and return its parent's row number, `NO_PARENT` or `ORPHAN`."""
    child = columns_of(frames[link.child], link.columns)
    rows = parent_rows(child, columns_of(frames[link.table], link.to))
    return np.where(link.applies_to(frames[link.child]), rows, NO_PARENT)


def with_parent_rows(frames: Frames, links: Links) -> dict[str, pl.DataFrame]:
    """Give each frame the `row_column` of each of its links."""
    return {
        name: frame.with_columns(
            as_rows(k.row_column, parents_of(k, frames)) for k in links.get(name, ())
        )
        for name, frame in frames.items()
    }


def with_key_types(
    layout: io.Layout, keys: Keys, enforced: Keys, links: Sequence[Link], frames: Frames
) -> io.Layout:
    """Add keys to a layout. A foreign key takes its parent's dtype, unless both are numbers."""
    changed, required = {}, {}
    for link in links:
        for name, to in zip(link.columns, link.to, strict=True):
            ours, theirs = frames[link.child][name], frames[link.table][to].dtype
            required[name] = io.SqlType(required=not ours.has_nulls())
            are_numbers = theirs.is_numeric() and ours.dtype.is_numeric()
            if theirs != ours.dtype and not are_numbers and not link.when:
                changed[name] = theirs
    layout = io.retyped(layout, changed) if changed else layout
    types = required | layout.sql_types
    return layout.model_copy(update={"keys": keys, "enforced_keys": enforced, "sql_types": types})


def joined_rows(links: Links, frames: Frames, spared: set[str]) -> dict[str, Flags]:
    """Flag all rows but orphans and their descendants. A `spared` table must have no orphans.

    The orphans of a key that is not enforced stay, wherever new ones can be made up.
    """
    every = [link for own in links.values() for link in own]
    referred = {(link.table, name) for link in every for name in link.to}
    parents = {link: parents_of(link, frames) for link in every}
    for link in (link for link in every if not link.enforced):
        name, *others = link.columns
        is_plain = not (others or frames[link.child][name].dtype.is_temporal())
        if link.child in spared or (is_plain and (link.child, name) not in referred):
            parents[link] = parents[link].clip(NO_PARENT)
    kept = {name: np.ones(frame.height, dtype=bool) for name, frame in frames.items()}
    for link, rows in parents.items():
        if orphans := int((rows == ORPHAN).sum()):
            found = f"{link}: {orphans:,} of {len(rows):,} rows name a parent that does not exist"
            if link.child in spared or orphans > (rows != NO_PARENT).sum() / 2:
                raise LookalikeError(f"{found}. Mend those rows, or the keys in the schema.")
            warnings.warn(f"{found}. They are not learned from.", Notice, stacklevel=2)
    return with_parents_kept(kept, parents)


def with_parents_kept(kept: dict[str, Flags], parents: Mapping[Link, Integers]) -> dict[str, Flags]:
    """Narrow the rows that are kept of each table to those whose ancestors are all kept."""
    count = None
    while count != (count := sum(rows.sum() for rows in kept.values())):
        for link, rows in parents.items():
            kept[link.child] = kept[link.child] & np.append(kept[link.table], [False, True])[rows]
    return kept
