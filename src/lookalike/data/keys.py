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


def settled_keys(tables: Mapping[str, io.Table], schema: Schema) -> dict[str, Keys]:
    """Gather the keys from the schema, the database and the values, and check them."""
    frames, keys = {name: table.frame for name, table in tables.items()}, {}
    for name, table in tables.items():
        stated, own = schema.table(name), table.layout.keys
        others = [key for key in own.foreign_keys if not set(key.columns) & set(stated.referring)]
        keys[name] = Keys(
            primary_key=stated.primary_key or own.primary_key,
            foreign_keys=[*stated.foreign_keys, *others],
            unique=[*stated.unique, *own.unique],
        )
    keys = find_keys(frames, keys) if schema.find_keys else keys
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


def _aimed(key: ForeignKey, child: str, keys: Mapping[str, Keys], frames: Frames) -> ForeignKey:
    to = key.to or keys[key.table].primary_key
    if len(to) != len(key.columns):
        raise LookalikeError(
            f"The key {listing(key.columns)} of {child!r} needs as many columns of {key.table!r} "
            "to refer to. Name them with `to` in the schema."
        )
    check_columns(to, frames[key.table].columns, f"A key into {key.table!r} refers to")
    return key.model_copy(update={"to": to})


def parents_of(link: Link, frames: Frames) -> Integers:
    """Look up each child's key, and return its parent's row number, `NO_PARENT` or `ORPHAN`."""
    child = columns_of(frames[link.child], link.columns)
    return parent_rows(child, columns_of(frames[link.table], link.to))


def with_parent_rows(frames: Frames, links: Links) -> dict[str, pl.DataFrame]:
    """Give each frame the `row_column` of each of its links."""
    return {
        name: frame.with_columns(
            as_rows(k.row_column, parents_of(k, frames)) for k in links.get(name, ())
        )
        for name, frame in frames.items()
    }


def with_key_types(
    layout: io.Layout, keys: Keys, links: Sequence[Link], frames: Frames
) -> io.Layout:
    """Add keys to a layout. A foreign key takes its parent's dtype, unless both are numbers."""
    changed, required = {}, {}
    for link in links:
        for name, to in zip(link.columns, link.to, strict=True):
            ours, theirs = frames[link.child][name], frames[link.table][to].dtype
            required[name] = io.SqlType(required=not ours.has_nulls())
            if theirs != ours.dtype and not (theirs.is_numeric() and ours.dtype.is_numeric()):
                changed[name] = theirs
    layout = io.retyped(layout, changed) if changed else layout
    return layout.model_copy(update={"keys": keys, "sql_types": required | layout.sql_types})


def joined_rows(links: Links, frames: Frames, spared: set[str]) -> dict[str, Flags]:
    """Flag all rows but orphans and their descendants. A `spared` table must have no orphans."""
    parents = {link: parents_of(link, frames) for own in links.values() for link in own}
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
