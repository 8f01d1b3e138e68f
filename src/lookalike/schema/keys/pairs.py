"""Find the keys of two columns, and the foreign keys that are unique."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np

from lookalike.io import ForeignKey, Keys, columns_of
from lookalike.schema.headers import Header
from lookalike.schema.keys.table import KeyedTable, bare_name, unprefixed

COUNTERS = frozenset(["line", "seq", "sequence", "position", "item", "visit", "step", "version"])
# Columns are unique by design if this many rows repeat once a column is resampled. The value is a
# judgement: a lower one finds more keys in short tables, and more false keys.
BY_CHANCE = 5


def with_pairs(table: KeyedTable, keys: Keys, tables: list[KeyedTable]) -> Keys:
    """Add one-to-one keys, a link table's pair of keys, and pairs such as (order, line)."""
    frame, primary_key, unique = table.frame, keys.primary_key, list(keys.unique)
    if table.stated.primary_key:
        return keys
    rng, referring = np.random.default_rng(0), keys.referring

    def counts(name: str) -> bool:
        header = Header.of(name)
        is_numbered = header.is_numbering or bare_name(name).endswith("number")
        return frame[name].dtype.is_temporal() or is_numbered or header.has(COUNTERS)

    def is_shared(pair: tuple[str, ...]) -> bool:
        others = (t for t in tables if t is not table and set(pair) <= set(t.frame.columns))
        children = (t for t in others if t.share_found(pair, table, pair) >= 0.9)
        return any(not child.is_distinct(*pair) for child in children)

    pairs = list(combinations(referring[:6], 2))
    pairs += [(a, b) for a in referring[:6] for b in frame.columns[:6] if a != b and counts(b)]
    firsts = combinations(() if primary_key else frame.columns[:3], 2)
    pairs += (pair for pair in firsts if table.is_distinct(*pair) and is_shared(pair))
    for names in [*((name,) for name in referring), *pairs]:
        is_known = any(set(known) <= set(names) for known in (primary_key, *unique) if known)
        if is_known or not table.is_distinct(*names):
            continue
        redrawn = frame[names[-1]].gather(rng.integers(frame.height, size=frame.height))
        repeats = columns_of(frame, names).with_columns(redrawn).is_duplicated().sum()
        if not primary_key and (len(names) > 1 or repeats >= BY_CHANCE):
            primary_key = names
        elif len(names) > 1 and set(names) <= set(referring) and repeats >= 4 * BY_CHANCE:
            unique.append(names)
    return keys.model_copy(update={"primary_key": primary_key, "unique": unique})


def with_composites(table: KeyedTable, found: Mapping[str, Keys], tables: list[KeyedTable]) -> Keys:
    """Add composite foreign keys. Each replaces the foreign keys on its individual columns."""
    keys, names = found[table.name], {unprefixed(name): name for name in table.frame.columns}
    for parent in tables:
        to = found[parent.name].primary_key
        pair = tuple(n if n in table.frame else names.get(unprefixed(n), "") for n in to)
        is_there = len(set(pair)) > 1 and parent is not table and all(pair)
        if not is_there or set(pair) & set(table.stated.referring):
            continue
        is_larger = (table.frame.height, parent.name) > (parent.frame.height, table.name)
        is_twin = set(pair) == set(keys.primary_key)
        if not (is_twin and is_larger) and table.share_found(pair, parent, to) >= 0.99:
            others = [key for key in keys.foreign_keys if not set(key.columns) <= set(pair)]
            composite = ForeignKey(columns=pair, table=parent.name, to=to)
            keys = keys.model_copy(update={"foreign_keys": [*others, composite]})
    return keys
