"""Key columns that no constraint could hold: polymorphic ones, and those with orphans.

A model learns an orphan as a row without a parent, and each target of a polymorphic key as an
optional link of its own. This module turns those links back into the user's column.
"""

from collections.abc import Iterator
from typing import Self

import numpy as np
import polars as pl

from lookalike.columns import Draw, FreshCodec
from lookalike.data import SourceTable
from lookalike.data.links import Frames, Link, as_rows, row_numbers
from lookalike.io import cast_like
from lookalike.records import Record
from lookalike.schema import Column
from lookalike.schema.inclusion import NOBODY
from lookalike.summaries import summarise


class LooseKey(Record):
    """How one column is filled from its links, and with values that name no parent."""

    name: str
    links: list[Link]  # one, or one for each target of a polymorphic key
    unjoined: list[float]  # for each link, the share of its rows that have no parent
    orphans: float  # of the rows without a parent, the share that have a value
    rows_per_orphan: int = 1
    nobody: int | None = None  # the value of all orphans, if it is one of `NOBODY`
    codec: FreshCodec | None = None  # of any other orphans, whose real values are never stored

    @classmethod
    def all_of(cls, table: SourceTable) -> Iterator[Self]:
        """Describe each of a table's key columns that has orphans or several targets."""
        loose = [k for k in table.links if not k.enforced and len(k.columns) == 1]
        for name in dict.fromkeys(link.columns[0] for link in loose if table.role != "public"):
            links, column = [k for k in loose if k.columns == (name,)], table.frame[name]
            is_joined = np.any([row_numbers(table.frame, link) >= 0 for link in links], axis=0)
            typed = [link.applies_to(table.frame) for link in links]
            orphans = column.filter(~is_joined).drop_nulls()
            found = cls(
                name=name,
                links=links,
                unjoined=[(rows & ~is_joined).sum() / max(rows.sum(), 1) for rows in typed],
                orphans=len(orphans) / max((~is_joined).sum(), 1),
            )
            if len(orphans):
                is_unique = any(name in names for names in table.table.layout.keys.distinct)
                yield found._with_form(column.drop_nulls(), orphans, is_unique=is_unique)
            elif links[0].when:
                yield found

    def _with_form(self, values: pl.Series, orphans: pl.Series, *, is_unique: bool) -> Self:
        if orphans.n_unique() == 1 and orphans[0] in NOBODY and not is_unique:
            return self.model_copy(update={"nobody": int(orphans[0])})
        codec = FreshCodec.build(Column(kind="identifier"), summarise(values.unique().sort()))
        rows = 1 if is_unique else round(len(orphans) / orphans.n_unique())
        return self.model_copy(update={"codec": codec, "rows_per_orphan": rows})

    def aimed(
        self, frame: pl.DataFrame, dtype: pl.DataType, parents: Frames, rng: np.random.Generator
    ) -> pl.DataFrame:
        """Give each row of a polymorphic key a parent of its own type, and no other parent.

        A row that drew none takes another row's. Tables that are not drawn yet are left for later.
        """
        if not (when := self.links[0].when) or when[0] not in frame:
            return frame
        values = pl.Series(self.name, [], dtype).clear(frame.height)
        for link in (k for k in self.links if k.table in parents and k.row_column in frame):
            keys, rows = parents[link.table][link.to[0]], row_numbers(frame, link)
            others = rows[rows >= 0] if (rows >= 0).any() else np.arange(len(keys))
            rows = np.where(rows < 0, rng.choice(others, len(rows)), rows) if len(keys) else rows
            chosen = as_rows(link.row_column, np.where(link.applies_to(frame), rows, -1))
            frame = frame.with_columns(chosen)
            values = values.fill_null(cast_like(keys, dtype).gather(chosen))
        return frame.with_columns(values)

    def with_orphans(
        self, frame: pl.DataFrame, parents: Frames, rng: np.random.Generator
    ) -> pl.DataFrame:
        """Give the real share of the rows without a parent a value that no parent has."""
        values = frame[self.name]
        for link, share in zip(self.links, self.unjoined, strict=True):
            if link.when:
                is_lost = link.applies_to(frame) & (rng.random(frame.height) < share)
                values = values.clone().scatter(np.flatnonzero(is_lost), None)
        rows = np.flatnonzero(
            values.is_null().to_numpy() & (rng.random(len(values)) < self.orphans)
        )
        if not len(rows):
            return frame.with_columns(values)
        if not self.codec:
            return frame.with_columns(values.clone().scatter(rows, self.nobody))
        taken = pl.concat([cast_like(parents[k.table][k.to[0]], pl.String()) for k in self.links])
        count = -(-len(rows) // self.rows_per_orphan)
        draw = Draw(np.arange(count + len(taken)), int(rng.integers(2**62)), rng)
        made = self.codec.decode([np.zeros_like(draw.positions)], draw)
        unused = made.filter(~cast_like(made, pl.String()).is_in(taken.implode())).head(count)
        orphans = unused.gather(rng.permutation(len(rows)) % len(unused))
        return frame.with_columns(values.clone().scatter(rows, cast_like(orphans, values.dtype)))
