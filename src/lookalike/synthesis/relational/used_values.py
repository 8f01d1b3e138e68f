"""Keeping a table's unique columns unique from one chunk of a sample to the next."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import polars as pl

from lookalike.arrays import Flags
from lookalike.columns import FreshCodec, from_numbers, to_numbers
from lookalike.columns.makers import Serial
from lookalike.io import columns_of
from lookalike.synthesis.constraints.used_indexes import UsedIndexes
from lookalike.synthesis.relational.uniqueness import made_unique
from lookalike.synthesis.table_model import TableModel


@dataclass
class UsedValues:
    """An 8-byte hash of each unique combination that an earlier chunk has used.

    None is kept of a combination that holds a serial number, or the key of a parent in the same
    chunk, since no other chunk can have those.
    """

    table: TableModel
    hashes: dict[tuple[str, ...], np.ndarray]  # in ascending order
    indexes: UsedIndexes
    highest: dict[str, pl.Series] = field(default_factory=dict)  # of each unique number or time
    rows: int = 0

    @classmethod
    def of(cls, table: TableModel, divided: Collection[str]) -> Self:
        """Begin with nothing used, given the tables of which each chunk has its own rows."""
        apart = [{*k.columns} for k in table.links if k.table in divided and k.role != "late"]
        apart += [
            {name}
            for name, codec in table.encoder.codecs.items()
            if isinstance(codec, FreshCodec) and isinstance(codec.maker, Serial) and not codec.pool
        ]
        shared = [names for names in table.unique if not any(own <= {*names} for own in apart)]
        hashes = dict.fromkeys(shared, np.zeros(0, dtype=np.uint64))
        return cls(table, hashes, UsedIndexes.of(table, apart))

    def without_repeats(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Change a used value of a single column, drop any other repeat, and note what is left."""
        combinations = list(filter(set(frame.columns).issuperset, self.hashes))
        for names in combinations:
            is_own = len(names) == 1 and names[0] in self.table.encoder.kinds
            if is_own and (is_used := self._is_used(frame, names)).any():
                frame = frame.with_columns(self._renewed(frame[names[0]], is_used))
                frame = made_unique(frame, self.table)
        for names in combinations:
            frame = frame.filter(~self._is_used(frame, names))
        frame = self.indexes.without_repeats(frame)
        for names in combinations:
            new = columns_of(frame, names).drop_nulls().hash_rows().sort().to_numpy()
            used = self.hashes[names]
            self.hashes[names] = np.insert(used, np.searchsorted(used, new), new)
            if len(names) == 1:
                values = frame[names[0]]
                self.highest[values.name] = pl.concat(
                    [self.highest.get(values.name, values.clear()), values]
                ).top_k(1)
        self.rows += frame.height
        return frame

    def _is_used(self, frame: pl.DataFrame, names: Sequence[str]) -> Flags:
        hashes, used = columns_of(frame, names).hash_rows().to_numpy(), self.hashes[tuple(names)]
        return np.searchsorted(used, hashes, "right") > np.searchsorted(used, hashes)

    def _renewed(self, values: pl.Series, is_used: Flags) -> pl.Series:
        """Give a used text its row's number, and put a used number or time above the highest."""
        rows = np.flatnonzero(is_used)
        if values.dtype == pl.String:
            marks, texts = pl.Series(self.rows + rows).cast(pl.String), values.gather(rows)
            if texts.str.contains("@").all():
                return values.clone().scatter(rows, marks + texts)
            kept = (texts.str.len_chars().cast(pl.Int64) - marks.str.len_chars()).clip(0)
            return values.clone().scatter(rows, texts.str.head(kept) + marks)
        if not (values.dtype.is_numeric() or values.dtype in (pl.Date, pl.Datetime)):
            return values
        above = to_numbers(self.highest[values.name]) + 1 + np.arange(len(rows))
        return values.clone().scatter(rows, from_numbers(above, values.dtype))
