"""Infer the keys of related tables from their column names and values."""

from collections.abc import Mapping

import polars as pl

from lookalike.io import ForeignKey, Keys
from lookalike.schema.inclusion import Targets
from lookalike.schema.keys.joins import NO_PARENT, ORPHAN, parent_rows
from lookalike.schema.keys.names import by_names
from lookalike.schema.keys.pairs import with_composites, with_pairs
from lookalike.schema.keys.table import KeyedTable
from lookalike.schema.keys.values import by_values, with_polymorphic

__all__ = ["NO_PARENT", "ORPHAN", "find_keys", "parent_rows"]

MOST_DROPPED = 0.02  # of a found key's rows may be orphans, for it to be enforced; a judgement


def find_keys(
    frames: Mapping[str, pl.DataFrame], stated: Mapping[str, Keys], *, may_enforce: bool
) -> dict[str, Keys]:
    """Return the declared keys, plus those that the names and the values give away."""
    tables = {name: KeyedTable(name, frame, stated[name]) for name, frame in frames.items()}
    listed = list(tables.values())
    foreign = {table.name: by_names(table, listed) for table in listed}
    targets = Targets([own for table in listed for own in table.targets(foreign[table.name])])
    for table in listed:
        foreign[table.name] = with_polymorphic(table, foreign[table.name], tables, targets)
        foreign[table.name] += by_values(table, foreign[table.name], tables, targets)
    aims = {(key.table, key.to) for own in foreign.values() for key in own}
    found = {}
    for table in listed:
        primary_key = table.stated.primary_key
        if not primary_key and (key := table.key):
            is_referred_to = aims & {(table.name, ()), (table.name, (key,))}
            primary_key = (key,) if is_referred_to or table.is_named_as_key(key) else ()
        keys = Keys(
            primary_key=primary_key, foreign_keys=foreign[table.name], unique=table.stated.unique
        )
        found[table.name] = with_pairs(table, keys, listed)
    return {
        table.name: _loosened(table, with_composites(table, found, listed), tables, may_enforce)
        for table in listed
    }


def _loosened(
    table: KeyedTable, keys: Keys, tables: Mapping[str, KeyedTable], may_enforce: bool
) -> Keys:
    """Enforce a found key only if that is allowed, and if it costs few rows."""

    def settled(key: ForeignKey) -> ForeignKey:
        if key in table.stated.foreign_keys:
            return key
        is_clean = table.share_found(key.columns, tables[key.table], key.to) >= 1 - MOST_DROPPED
        return key.model_copy(update={"enforced": may_enforce and is_clean})

    return keys.model_copy(update={"foreign_keys": list(map(settled, keys.foreign_keys))})
