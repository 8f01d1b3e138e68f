"""Foreign keys, the part that each plays, and the order in which tables are made.

While a table is learned or drawn, its frame has further columns, whose names begin with `HIDDEN`.
"""

from collections.abc import Iterable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Literal

import polars as pl

from lookalike.errors import LookalikeError, listing
from lookalike.io import ForeignKey, Keys
from lookalike.summaries import Integers

HIDDEN = "\ue000"  # a character for private use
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

    def __str__(self) -> str:
        return f"{self.child}({', '.join(self.columns)}) -> {self.table}"

    def hidden(self, what: str) -> str:
        """The name of one of its further columns."""
        return f"{HIDDEN}{what} {self}"

    @property
    def row(self) -> str:
        """In the child: the number of the parent's row, or null."""
        return self.hidden("row")

    @property
    def count_column(self) -> str:
        """In the parent: its number of children."""
        return self.hidden("count")

    @property
    def first_column(self) -> str:
        """In the parent: the index of its first child, if they form a sequence."""
        return self.hidden("first")

    def gathered(
        self, child: pl.DataFrame, parent: pl.DataFrame, names: Iterable[str]
    ) -> list[pl.Series]:
        """Some of the parent's columns, for each of the child's rows."""
        return [parent[name].gather(child[self.row]).alias(self.prefix + name) for name in names]

    def filled(self, child: pl.DataFrame, parent: pl.DataFrame) -> pl.DataFrame:
        """The child with the keys of its parents. A column that another key has set stays."""
        for name, key in zip(self.columns, self.gathered(child, parent, self.to), strict=True):
            known = child.get_column(name, default=None)
            child = child.with_columns((key if known is None else known.fill_null(key)).alias(name))
        return child


def as_rows(name: str, rows: Integers) -> pl.Series:
    """Numbers of rows, with null for those below zero."""
    return pl.Series(name, rows, pl.Int64).set(pl.Series(rows < 0), None)


def row_numbers(child: pl.DataFrame, link: Link) -> Integers:
    """The inverse of `as_rows`."""
    return child[link.row].fill_null(-1).to_numpy()


def links_of(keys: Mapping[str, Keys], frames: Frames) -> dict[str, list[Link]]:
    """Each table's links, with parents before their children. None is an owner yet."""
    links = {name: _own_links(name, keys, frames[name]) for name in keys}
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
        # A key with gaps waits first, and then that of the shortest table.
        chosen = min(
            open_,
            key=lambda link: (
                not frames[link.child][link.columns[-1]].has_nulls(),
                frames[link.child].height,
            ),
        )
        links[chosen.child] = with_role(links[chosen.child], chosen, "late")


def with_role(links: Sequence[Link], chosen: Link, role: str) -> list[Link]:
    """The links with one in another role, and an owner first."""
    changed = [link.model_copy(update={"role": role}) if link == chosen else link for link in links]
    return sorted(changed, key=lambda link: link.role != "owner")


def _own_links(name: str, keys: Mapping[str, Keys], frame: pl.DataFrame) -> list[Link]:
    links, own = [], keys[name].foreign_keys
    for key in sorted(own, key=lambda key: len(key.columns)):
        is_only = [other.table for other in own].count(key.table) == 1
        link = Link(**dict(key), child=name, prefix=f"{key.table if is_only else key.columns[-1]}.")
        wider = [other for other in own if other != key and set(key.columns) <= set(other.columns)]
        gaps = max(frame[column].null_count() for column in key.columns)
        if any(
            _implies(o, key, keys) and all(frame[c].null_count() <= gaps for c in o.columns)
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
    """Whether it has a column that no other key needs."""
    needed = {
        n for own in keys.values() for k in own.foreign_keys if k.table == link.child for n in k.to
    }
    return not set(link.columns) <= needed
