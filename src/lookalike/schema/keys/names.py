"""Find the foreign keys that their names suggest and their values confirm."""

import re
from collections.abc import Iterator

from lookalike.io import ForeignKey
from lookalike.schema.inclusion import LEAST_SHARE
from lookalike.schema.keys.table import GENERIC, KeyedTable, bare_name, unprefixed

OWN_PARENT = r"(parent|manager|supervisor|mgr)(id|key|no)"
Rank = tuple[int, int]  # the confidence in a foreign key, then the number of rows of its parent


def by_names(table: KeyedTable, tables: list[KeyedTable]) -> list[ForeignKey]:
    """Return the stated foreign keys, and those that names suggest and values confirm."""
    foreign_keys = list(table.stated.foreign_keys)
    for name in table.frame.columns:
        if name not in table.stated.referring and table.could_be_key(name):
            matches = [match for parent in tables for match in _matches(table, name, parent)]
            foreign_keys += [max(matches, key=lambda match: match[0])[1]] if matches else []
    return foreign_keys


def _matches(child: KeyedTable, name: str, parent: KeyedTable) -> Iterator[tuple[Rank, ForeignKey]]:
    """Yield the foreign key from a column to a parent, if it is one, with a rank to compare by."""
    if not parent.key or (child is parent and name == parent.key):
        return
    bare, key = bare_name(name), unprefixed(parent.key)
    if name == child.key and (bare == "id" or bare in child.names_for_rows):
        return
    if bare in parent.names_for_rows:
        confidence, least = 3, LEAST_SHARE if bare in parent.full_names else 0.9
    elif bare.endswith(parent.full_names) or (child is parent and re.fullmatch(OWN_PARENT, bare)):
        confidence, least = 2, 0.9
    elif bare == bare_name(parent.key) and bare not in GENERIC:
        confidence, least = 1, LEAST_SHARE if child.is_named_as_key(name) else 0.9
    elif unprefixed(name) == key and key not in GENERIC:
        confidence, least = 1, 0.9
    else:
        return
    is_larger = (child.frame.height, parent.name) > (parent.frame.height, child.name)
    # If each could refer to the other, the larger table is the parent.
    if confidence < 2 and name == child.key and is_larger:
        return
    if child.share_found([name], parent, [parent.key]) >= least:
        found = ForeignKey(columns=(name,), table=parent.name, to=(parent.key,))
        yield (confidence, parent.frame.height), found
