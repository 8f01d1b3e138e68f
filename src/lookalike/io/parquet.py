"""Parquet files."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import polars as pl
import pyarrow.parquet

from lookalike.io.arrow_files import as_arrow, table_of
from lookalike.io.table import Table
from lookalike.io.zones import foreign_zones, to_polars

BATCH_CELLS = 2_000_000


def read(raw: bytes) -> tuple[pl.DataFrame, pyarrow.Schema]:
    """Read a file's bytes. Polars is the faster reader, but it fails on some time zones."""
    file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(raw))
    schema = file.schema_arrow
    return to_polars(file.read()) if foreign_zones(schema) else pl.read_parquet(raw), schema


def write(batches: Iterable[Table], file: BinaryIO) -> None:
    """Write each batch as a row group, which Arrow can do without holding the others."""
    groups = map(as_arrow, batches)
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
            yield table_of(to_polars(pyarrow.table(batch)), file.schema_arrow, "parquet")
        if is_empty:
            yield table_of(to_polars(file.schema_arrow.empty_table()), file.schema_arrow, "parquet")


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
