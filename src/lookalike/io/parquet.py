"""Parquet files."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import polars as pl
import pyarrow.parquet

from lookalike.io.table import Table
from lookalike.io.zones import foreign_zones, to_polars, with_zones

BATCH_CELLS = 2_000_000


def read(raw: bytes) -> Table:
    """Read a whole file. Polars is the faster reader, but it fails on some time zones."""
    file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(raw))
    if foreign_zones(file.schema_arrow):
        return _of_arrow(file.read())
    return Table.of(pl.read_parquet(raw), "parquet")


def _of_arrow(arrow: pyarrow.Table) -> Table:
    return Table.of(to_polars(arrow), "parquet", zones=foreign_zones(arrow.schema))


def write(batches: Iterable[Table], file: BinaryIO) -> None:
    """Write each batch as a row group, which Arrow can do without holding the others."""
    groups = (with_zones(table.as_given().to_arrow(), table.layout.zones) for table in batches)
    first = next(groups)
    with pyarrow.parquet.ParquetWriter(file, first.schema, compression="zstd") as writer:
        for group in chain([first], groups):
            writer.write_table(group)


def batches(path: Path, row_groups: Sequence[int] | None) -> Iterator[Table]:
    """Yield at least one batch, from the whole file or from some of its row groups."""
    with path.open("rb") as raw, pyarrow.parquet.ParquetFile(raw, buffer_size=1 << 20) as file:
        size, is_empty = BATCH_CELLS // max(file.metadata.num_columns, 1), True
        for batch in file.iter_batches(size, row_groups):
            is_empty = False
            yield _of_arrow(pyarrow.table(batch))
        if is_empty:
            yield _of_arrow(file.schema_arrow.empty_table())


def split_row_groups(path: Path, rows: int) -> tuple[Sequence[Sequence[int] | None], int]:
    """Split the row groups into sets of about `rows` rows. Also return the number of cells.

    A damaged file gives one set, and the error is raised when that set is read.
    """
    try:
        with path.open("rb") as raw:
            metadata = pyarrow.parquet.read_metadata(raw)
    except (OSError, pyarrow.ArrowInvalid):
        return [None], 0
    count = metadata.num_row_groups
    each = max(rows * count // max(metadata.num_rows, 1), 1)
    sets = [range(start, min(start + each, count)) for start in range(0, count, each)]
    return [list(own) for own in sets] or [None], metadata.num_rows * metadata.num_columns
