"""Parquet files."""

from collections.abc import Iterable
from itertools import chain
from typing import BinaryIO

import pyarrow.parquet

from lookalike.io.table import Table


def write(batches: Iterable[Table], file: BinaryIO) -> None:
    """Write each batch as a row group, which Arrow can do without holding the others."""
    groups = (table.as_given().to_arrow() for table in batches)
    first = next(groups)
    with pyarrow.parquet.ParquetWriter(file, first.schema, compression="zstd") as writer:
        for group in chain([first], groups):
            writer.write_table(group)
