"""One of the real tables, as it stands among the others."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
import polars as pl

from lookalike import io
from lookalike.related.links import Link
from lookalike.schema import Column, Schema
from lookalike.schema.keys import columns_of
from lookalike.summaries import Integers, People
from lookalike.synthesis import RealTable

Fate = Literal["learned", "public", "made up"]


@dataclass(frozen=True)
class Member:
    """One of the tables. Its frame also has the number of each row's parents."""

    table: io.Table
    schema: Schema  # complete, for the columns that are no foreign keys
    links: list[Link]
    people: People  # the main kind has the numbers of the table `root`
    root: str
    through: Link | None = None  # the link on the way to that table
    fate: Fate = "learned"
    is_personal: bool = False  # its rows are known to be people's
    is_few: bool = False  # the head of a few long sequences
    limits: tuple[str, ...] = ()  # constant columns that a declared rule sets beside the index

    @property
    def frame(self) -> pl.DataFrame:
        """Its rows."""
        return self.table.frame

    @property
    def person_ids(self) -> Integers:
        """The number of each row's main person."""
        return self.people.ids(self.frame.height)

    @property
    def owner(self) -> Link | None:
        """The link to the parent that its rows are drawn for."""
        return next((link for link in self.links if link.role == "owner"), None)

    def with_schema(self, **changed: Any) -> Self:
        """With some fields of its schema changed."""
        return replace(self, schema=self.schema.model_copy(update=changed))

    def with_frame(self, frame: pl.DataFrame) -> Self:
        """With other rows or columns."""
        return replace(self, table=replace(self.table, frame=frame))

    def as_real(
        self, frame: pl.DataFrame, columns: Mapping[str, Column], left_out: np.ndarray
    ) -> RealTable:
        """Its rows but some as a table by itself, of its own columns and these further ones."""
        columns = self.schema.columns | dict(columns)
        table = replace(self.table, frame=columns_of(frame, list(columns)))
        schema = self.schema.model_copy(update={"columns": columns})
        return RealTable.of(table, schema, self.people, left_out)
