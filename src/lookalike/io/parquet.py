"""Parquet files."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import polars as pl
import pyarrow.parquet

from lookalike.io import binary, pandas_index
from lookalike.io.table import Table

BATCH_CELLS = 2_000_000


def read(raw: bytes) -> Table:
    """Read a file's bytes. Given its name, Polars might treat that as a glob or a URL."""
    return _table(pl.read_parquet(raw), _schema(raw))


def read_cellwise(raw: bytes) -> pl.DataFrame:
    """Read as `read` does, but so that no cell's value can cause an error."""
    schema = _schema(raw)
    frame = binary.as_text(pl.read_parquet(raw), binary.types_in(schema), strict=False)
    return pandas_index.as_columns(frame, schema)[0]


def _schema(raw: bytes) -> pyarrow.Schema:
    return pyarrow.parquet.ParquetFile(pyarrow.BufferReader(raw)).schema_arrow


def _table(frame: pl.DataFrame, schema: pyarrow.Schema) -> Table:
    types = binary.types_in(schema)
    frame, index = pandas_index.as_columns(binary.as_text(frame, types), schema)
    return Table.of(frame, "parquet", binary_types=types, pandas_index=index)


def _row_group(table: Table) -> pyarrow.Table:
    group = binary.restored(table.as_given(may_nest=True), table.layout.binary_types)
    return pandas_index.restored(group, table.layout.pandas_index)


def write(batches: Iterable[Table], file: BinaryIO) -> None:
    """Write each batch as a row group, which Arrow can do without holding the others."""
    groups = map(_row_group, batches)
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
            yield _table(pl.DataFrame(batch), file.schema_arrow)
        if is_empty:
            yield _table(pl.DataFrame(file.schema_arrow.empty_table()), file.schema_arrow)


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
