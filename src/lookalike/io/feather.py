"""Feather files, which are Arrow's IPC format."""

from collections.abc import Iterable
from typing import BinaryIO

import polars as pl
import pyarrow as pa

from lookalike.io.table import Table


def read_frame(raw: bytes) -> pl.DataFrame:
    """Read Arrow's file format or its stream format, both of which go by the suffix .arrow."""
    reader = pa.ipc.open_file if raw.startswith(b"ARROW1") else pa.ipc.open_stream
    table = reader(raw).read_all()
    table.validate(full=True)  # the reader itself trusts the offsets in a damaged file
    index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    unnamed = [name for name in index if str(name).startswith("__index_level_")]
    return pl.DataFrame(table.drop_columns(unnamed))


def write(batches: Iterable[Table], file: BinaryIO) -> None:
    """Write all rows at once, since a file has only one dictionary for each categorical column."""
    frame = pl.concat(table.as_given(may_nest=True) for table in batches)
    frame.write_ipc(file, compression="lz4", compat_level=pl.CompatLevel.oldest())
