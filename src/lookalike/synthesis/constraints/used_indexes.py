"""Keeping partial indexes, and those on expressions, from one chunk of a sample to the next."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from lookalike.arrays import Flags
from lookalike.synthesis.constraints.mending import Mender
from lookalike.synthesis.constraints.model import Distinct, as_stored
from lookalike.synthesis.table_model import TableModel


@dataclass
class UsedIndexes:
    """An 8-byte hash of each entry that the earlier chunks have put in some indexes."""

    table: TableModel
    indexes: list[Distinct]
    hashes: list[pl.Series]

    @classmethod
    def of(cls, table: TableModel, apart: Sequence[set[str]]) -> Self:
        """Watch the indexes that hold none of the columns in which chunks always differ."""
        indexes = [
            index
            for index in table.constraints.distinct
            if not any(names <= {term.name for term in index.terms} for names in apart)
        ]
        return cls(table, indexes, [pl.Series(dtype=pl.UInt64) for _ in indexes])

    def without_repeats(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Take a repeat out of a partial index, or else drop it, and note what is left."""
        if not self.indexes:
            return frame
        mender = Mender(self.table)
        frame = mender.with_only_children(frame, is_served=self._is_used)
        frame = mender.with_checks_met(frame, mender.settled_early(frame))
        stored = as_stored(frame, self.table.layout, {n for k in self.indexes for n in k.columns})
        present = [own for own in self.indexes if {*own.columns} <= {*stored.columns}]
        is_kept = ~mender.is_unfit(frame)
        for index in present:
            is_kept &= ~(index.is_counted(stored) & self._is_used(index, stored))
        for index in present:
            new = index.values(stored.filter(is_kept & index.is_counted(stored))).drop_nulls()
            self.hashes[self.indexes.index(index)].append(new.hash_rows())
        return frame.filter(is_kept)

    def _is_used(self, index: Distinct, frame: pl.DataFrame) -> Flags:
        if index not in self.indexes:
            return np.zeros(frame.height, dtype=bool)
        used = self.hashes[self.indexes.index(index)]
        return index.values(frame).hash_rows().is_in(used.implode()).to_numpy()
