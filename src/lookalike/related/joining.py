"""Settling the keys of the real tables, and finding each row's parents."""

import warnings
from collections.abc import Mapping

import numpy as np
import polars as pl

from lookalike import io
from lookalike.errors import LookalikeError, Notice, check_columns, listing
from lookalike.io import ForeignKey, Keys
from lookalike.related.links import Frames, Link
from lookalike.schema import RelatedSchema
from lookalike.schema.keys import NO_PARENT, ORPHAN, columns_of, find_keys, parent_rows
from lookalike.summaries import Integers

Links = Mapping[str, list[Link]]


def settled_keys(tables: Mapping[str, io.Table], schema: RelatedSchema) -> dict[str, Keys]:
    """Those of the schema, then of the database, then those that are found. All are checked."""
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
    """For each row of the child, its parent's row, `NO_PARENT` or `ORPHAN`."""
    child = columns_of(frames[link.child], link.columns)
    return parent_rows(child, columns_of(frames[link.table], link.to))


def joined_rows(links: Links, frames: Frames, spared: set[str]) -> dict[str, pl.Series]:
    """Which rows are no orphans, nor children of orphans. The spared tables must have none."""
    parents = {link: parents_of(link, frames) for own in links.values() for link in own}
    kept = {name: np.ones(frame.height, dtype=bool) for name, frame in frames.items()}
    for link, rows in parents.items():
        if orphans := int((rows == ORPHAN).sum()):
            found = f"{link}: {orphans:,} of {len(rows):,} rows name a parent that does not exist"
            if link.child in spared or orphans > (rows != NO_PARENT).sum() / 2:
                raise LookalikeError(f"{found}. Mend those rows, or the keys in the schema.")
            warnings.warn(f"{found}. They are not learned from.", Notice, stacklevel=2)
    count = None
    while count != (count := sum(rows.sum() for rows in kept.values())):
        for link, rows in parents.items():
            kept[link.child] &= np.append(kept[link.table], [False, True])[rows]
    return {name: pl.Series(rows) for name, rows in kept.items()}
