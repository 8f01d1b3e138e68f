"""Foreign keys, the role that each plays, and the order in which tables are made."""

from collections.abc import Container, Iterable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Any, Literal, Self

import numpy as np
import polars as pl

from lookalike.arrays import Flags, Integers
from lookalike.errors import LookalikeError, listing
from lookalike.io import ForeignKey, Keys, cast_like, unused_name

Frames = Mapping[str, pl.DataFrame]


class Link(ForeignKey):
    """A foreign key of the table `child`.

    - owner: rows are drawn for each parent, given that parent.
    - reference: each row draws what its parent is like, and gets one that is.
    - late: a reference within a cycle, which is filled in once all tables are made.
    - implied: the parent of another key has these columns as a foreign key of its own.
    """

    child: str
    role: Literal["owner", "reference", "late", "implied"] = "reference"
    prefix: str = ""  # of the parent's columns, where they stand beside the child's
    to_head: bool = False  # whether the parent is the head of the child's sequences
    # The names of the columns that are derived from the link, which no table of the user's has
    row_column: str  # in the child: the number of the parent's row, or null
    count_column: str  # in the parent: its number of children
    first_column: str  # in the parent: the index of its first child, if they form a sequence

    @classmethod
    def of(cls, key: ForeignKey, child: str, taken: Container[str], **fields: Any) -> Self:
        """Make a link whose derived columns have names that are not `taken`."""
        label = _label(key, child)
        names: dict[str, Any] = {
            f"{w}_column": unused_name(f"{w} of {label}", taken) for w in ("row", "count", "first")
        }
        return cls(**dict(key), child=child, **names, **fields)

    def __str__(self) -> str:
        return _label(self, self.child)

    def applies_to(self, child: pl.DataFrame) -> Flags:
        """Flag the rows for which the key holds, which are all unless it is polymorphic."""
        if not self.when:
            return np.ones(child.height, dtype=bool)
        return cast_like(child[self.when[0]], pl.String()).eq_missing(self.when[1]).to_numpy()

    def gathered(
        self, child: pl.DataFrame, parent: pl.DataFrame, names: Iterable[str]
    ) -> list[pl.Series]:
        """Look up some of the parent's columns for each of the child's rows."""
        return [
            parent[name].gather(child[self.row_column]).alias(self.prefix + name) for name in names
        ]

    def filled(self, child: pl.DataFrame, parent: pl.DataFrame) -> pl.DataFrame:
        """Fill in the child's foreign key from its parents. A value set by another key stays."""
        for name, key in zip(self.columns, self.gathered(child, parent, self.to), strict=True):
            known = child.get_column(name, default=None)
            child = child.with_columns((key if known is None else known.fill_null(key)).alias(name))
        return child


def _label(key: ForeignKey, child: str) -> str:
    condition = f" when {' is '.join(key.when)}" if key.when else ""
    return f"{child}({', '.join(key.columns)}) -> {key.table}{condition}"


def owner_of(links: Iterable[Link]) -> Link | None:
    """Return the link among a table's that has the role of owner, if any has."""
    return next((link for link in links if link.role == "owner"), None)


def as_rows(name: str, rows: Integers) -> pl.Series:
    """Turn row numbers into a column, with null in place of each negative number."""
    return pl.Series(name, rows, pl.Int64).set(pl.Series(rows < 0), None)


def row_numbers(child: pl.DataFrame, link: Link) -> Integers:
    """Return the number of each row's parent, or -1 for a row without one."""
    return child[link.row_column].fill_null(-1).to_numpy()


def group_numbers(child: pl.DataFrame, link: Link) -> Integers:
    """Return `row_numbers`, but with a further number for the orphans of each lost parent."""
    rows = row_numbers(child, link)
    if link.enforced:
        return rows
    lost = child[link.columns[0]].rank("dense").cast(pl.Int64).fill_null(0).to_numpy()
    is_orphan = (rows < 0) & (lost > 0) & link.applies_to(child)
    return np.where(is_orphan, rows.max(initial=0) + lost, rows)


def links_of(keys: Mapping[str, Keys], frames: Frames) -> dict[str, list[Link]]:
    """List each table's links, with parents before their children. No link is an owner yet."""
    taken = {column for frame in frames.values() for column in frame.columns}
    links = {name: _own_links(name, keys, frames[name], taken) for name in keys}
    while True:
        before = {
            name: [link.table for link in own if link.role != "late"] for name, own in links.items()
        }
        try:
            return {name: links[name] for name in TopologicalSorter(before).static_order()}
        except CycleError as error:
            cycle = error.args[1]
        within = [
            link
            for parent, child in pairwise(cycle)
            for link in links[child]
            if link.table == parent and link.role != "late"
        ]
        if not (open_ := [link for link in within if _can_wait(link, keys)]):
            raise LookalikeError(
                f"The tables {listing(cycle[1:])} refer to one another by their primary keys, so "
                "none can be made first. Leave one of these keys out of the schema."
            )
        # A key with missing values is filled in late, or else the key of the shortest table.
        chosen = min(
            open_,
            key=lambda link: (
                not frames[link.child][link.columns[-1]].has_nulls(),
                frames[link.child].height,
            ),
        )
        links[chosen.child] = with_role(links[chosen.child], chosen, "late")


def with_role(links: Sequence[Link], chosen: Link, role: str) -> list[Link]:
    """Give one link another role, and put any owner first."""
    changed = [link.model_copy(update={"role": role}) if link == chosen else link for link in links]
    return sorted(changed, key=lambda link: link.role != "owner")


def _own_links(
    name: str, keys: Mapping[str, Keys], frame: pl.DataFrame, taken: set[str]
) -> list[Link]:
    links, own = [], keys[name].foreign_keys
    for key in sorted(own, key=lambda key: len(key.columns)):
        is_only = [other.table for other in own].count(key.table) == 1
        prefix = key.table if is_only else ".".join([key.columns[-1], *(key.when or ())[1:]])
        link = Link.of(key, name, taken, prefix=f"{prefix}.")
        wider = [other for other in own if other != key and set(key.columns) <= set(other.columns)]
        wider = [other for other in wider if not (key.when and other.when)]
        nulls = max(frame[column].null_count() for column in key.columns)
        if any(
            _implies(o, key, keys) and all(frame[c].null_count() <= nulls for c in o.columns)
            for o in wider
        ):
            link = link.model_copy(update={"role": "implied"})
        elif twins := [o for o in wider if o.columns == key.columns and not _implies(key, o, keys)]:
            raise LookalikeError(
                f"{link} and {twins[0].table} at once. Keep one of these keys in the schema."
            )
        links.append(link)
    return links


def _implies(key: ForeignKey, other: ForeignKey, keys: Mapping[str, Keys]) -> bool:
    theirs = tuple(key.to[key.columns.index(name)] for name in other.columns)
    return any((k.columns, k.table) == (theirs, other.table) for k in keys[key.table].foreign_keys)


def _can_wait(link: Link, keys: Mapping[str, Keys]) -> bool:
    """Tell whether a link can be filled in late, since no other key needs all its columns."""
    needed = {
        n for own in keys.values() for k in own.foreign_keys if k.table == link.child for n in k.to
    }
    return not set(link.columns) <= needed
