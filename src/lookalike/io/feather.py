"""Feather files, which are Arrow's IPC format."""

from collections.abc import Iterable
from typing import BinaryIO

import polars as pl
import pyarrow as pa

from lookalike.io.arrow_files import as_arrow
from lookalike.io.table import Table
from lookalike.io.zones import to_polars


def read(raw: bytes) -> tuple[pl.DataFrame, pa.Schema]:
    """Read Arrow's file format or its stream format, both of which go by the suffix .arrow."""
    reader = pa.ipc.open_file if raw.startswith(b"ARROW1") else pa.ipc.open_stream
    table = reader(raw).read_all()
    table.validate(full=True)  # the reader itself trusts the offsets in a damaged file
    return to_polars(table), table.schema


def write(batches: Iterable[Table], file: BinaryIO) -> None:
    """Write all rows at once, since a file has only one dictionary for each categorical column."""
    arrow = pa.concat_tables(map(as_arrow, batches)).unify_dictionaries()
    with pa.ipc.new_file(
        file, arrow.schema, options=pa.ipc.IpcWriteOptions(compression="lz4")
    ) as out:
        out.write_table(arrow)
