"""The three parts that are compared: the training rows, the synthetic rows and the holdout."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from lookalike import io
from lookalike.arrays import Flags, Integers
from lookalike.data import Dataset, SourceTable
from lookalike.data.keys import parents_of
from lookalike.data.links import Frames, Link, as_rows
from lookalike.errors import LookalikeError, listing, naming
from lookalike.schema import Column
from lookalike.schema.keys import NO_PARENT

MOST_COLUMNS = 30  # of each table, where tables are joined


@dataclass(frozen=True)
class Split:
    """Whole tables, of which the `counted` rows are evaluated. The others may be their parents."""

    real: Dataset
    frames: Frames
    counted: Mapping[str, Flags]
    partial: Collection[str] = ()  # the tables of which these rows are only the first chunk

    @classmethod
    def of(cls, real: Dataset, frames: Frames) -> Self:
        """Count all the rows of tables that are typed as the real ones are."""
        counted = {name: np.ones(frame.height, dtype=bool) for name, frame in frames.items()}
        return cls(real, frames, counted)

    @classmethod
    def of_real(cls, real: Dataset, *, held: bool) -> Self:
        """Count the real rows that are held out, or those that are not."""
        frames = {name: table.real_rows for name, table in real.tables.items()}
        counted = {n: own.is_held if held else own.is_trained_on for n, own in real.tables.items()}
        return cls(real, frames, counted)

    @classmethod
    def read(cls, real: Dataset, data: object) -> Self:
        """Read other tables and type them as the real ones are, whatever their format."""
        if real.is_alone:
            return cls.of(real, {real.only.name: real.only.read_alike(io.read(data))})
        frames = {}
        for name, table in io.read_several(data, real.tables).items():
            with naming(None if table.path else f"Table {name!r}"):
                frames[name] = real.tables[name].read_alike(table)
                if lacking := [n for n in real.layouts[name].dtypes if n not in frames[name]]:
                    raise LookalikeError(f"Table {name!r} lacks the columns {listing(lacking)}.")
        return cls.of(real, frames)

    @cached_property
    def parents(self) -> dict[Link, Integers]:
        """For each link, the number of each row's parent."""
        links = (link for table in self.real.tables.values() for link in table.links)
        return {link: parents_of(link, self.frames) for link in links}

    def ancestors(self, path: Sequence[Link]) -> Integers:
        """Follow keys from each row of a table. The row reached is negative if there is none."""
        rows = self.parents[path[0]]
        for link in path[1:]:
            rows = np.append(self.parents[link], NO_PARENT)[np.maximum(rows, -1)]
        return rows

    def children(self, link: Link) -> Integers:
        """Count the children of each row of a link's parent."""
        found = self.parents[link]
        return np.bincount(found[found >= 0], minlength=self.frames[link.table].height)

    def with_parent_rows(self, link: Link) -> pl.DataFrame:
        """Return all rows of a link's child, with the link's `row_column`."""
        return self.frames[link.child].with_columns(as_rows(link.row_column, self.parents[link]))

    def learned(self, name: str) -> pl.DataFrame:
        """Select from all rows of a table the first learned columns, with categories as text."""
        return self._learned[name]

    @cached_property
    def _learned(self) -> dict[str, pl.DataFrame]:
        found = {}
        for name, table in self.real.tables.items():
            frame, columns = self.frames[name], table.schema.columns
            learned = [
                frame[n] if column.kind in ("number", "time") else frame[n].cast(pl.String)
                for n, column in columns.items()
                if column.is_learned and table.frame[n].count()
            ]
            found[name] = pl.DataFrame(learned[:MOST_COLUMNS])
        return found

    def of_parents(self, name: str) -> pl.DataFrame:
        """Look up the parents' columns for a table's counted rows, named as rules name them."""
        columns: dict[str, pl.Series] = {}
        for link in self.real.tables[name].links:
            parent, child = self.frames[link.table], self.with_parent_rows(link)
            names = [n for n in self.real.layouts[link.table].dtypes if n in parent]
            found = link.gathered(child.filter(self.counted[name]), parent, names)
            columns |= {column.name: column for column in found if column.name not in child}
        return pl.DataFrame(columns)

    def table(self, name: str) -> pl.DataFrame:
        """Return a table's counted rows without their foreign keys, but with their people."""
        frame = self.frames[name]
        own = [frame[column] for column in self.real.tables[name].schema.columns if column in frame]
        columns = own + self._people(name)
        return pl.DataFrame(columns).filter(self.counted[name]) if columns else pl.DataFrame()

    def training_table(self, name: str) -> SourceTable:
        """Return a real table's training rows by themselves, in the columns that `table` gives."""
        own = self.real.tables[name]
        if own.links:  # its links' metrics cover any sequences
            own = own.with_schema(sequence_key=None, sequence_index=None)
        for people in self._people(name):
            assert own.people.main
            main = replace(own.people.main, key=(people.name,))
            frame = own.frame.with_columns(people)
            own = own.with_columns(frame, {people.name: Column(kind="identifier")})
            own = replace(own, people=replace(own.people, main=main))
            own = own.with_schema(person=people.name)
        return own.training

    def lacks_children(self, link: Link) -> bool:
        """Whether these rows, or the sampled real ones, lack some children of each parent."""
        is_thinned = link.count_column in self.real.tables[link.table].frame
        return is_thinned or (link.child in self.partial and link.table not in self.partial)

    def _people(self, name: str) -> list[pl.Series]:
        """Return a column that names each row's person, if those are counted in another table."""
        link = self.real.tables[name].through
        return [self._person_keys(name).alias(link.columns[-1])] if link else []

    def _person_keys(self, name: str, key: tuple[str, ...] = ()) -> pl.Series:
        table = self.real.tables[name]
        if link := table.through:
            return self._person_keys(link.table, link.to).gather(as_rows("", self.parents[link]))
        names = [table.schema.person] if table.schema.person else key
        columns = io.columns_of(self.frames[name], names)
        return columns.select(pl.concat_str(pl.all(), separator=" ")).to_series()
