"""Choosing the cell-by-cell reader for a frame, a file, a set of files or a database's table."""

import glob
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from lookalike.errors import LookalikeError
from lookalike.io import files
from lookalike.io.cellwise import frames, json_lines
from lookalike.io.cellwise.grid import Names
from lookalike.io.database import Database
from lookalike.io.frames import as_polars
from lookalike.io.scan import FilePiece, Scan
from lookalike.io.table import Table


def read(data: object, names: Names) -> Table:
    """One table with every cell as text, given the names of its columns. It may have no rows."""
    return scan.joined(_batches(scan, names)) if (scan := _scan(data)) else frames.read(data)


def name_of(data: object) -> str:
    """The name that `read` gives the table."""
    return scan.name if (scan := _scan(data)) else "table"


def header_of(data: object) -> Sequence[str]:
    """Return the column names, if they can be found without a schema. This reads all rows."""
    with suppress(LookalikeError):
        return read(data, None).frame.columns
    return []


def is_several(data: object) -> bool:
    """Whether the data is a set of named tables. The files of a folder count as one table."""
    return isinstance(data, Mapping) or Database.named(data) is not None


def _scan(data: object) -> Scan | None:
    """Scan anything but a frame. A folder becomes a glob, as `Scan.of` would read its rows."""
    if not isinstance(data, str | os.PathLike) or not (folder := Path(data).resolve()).is_dir():
        return Scan.of(data)
    is_flat = any(map(files.is_table, folder.iterdir()))
    if scan := Scan.of(Path(glob.escape(str(folder)), "*") if is_flat else data):
        return replace(scan, name=folder.name)
    raise LookalikeError(f"{data} holds no table file, such as a CSV or Parquet file.")


def _batches(scan: Scan, names: Names) -> Iterator[Table]:
    for piece in scan.pieces:
        if not isinstance(piece, FilePiece):
            from lookalike.io.database.reader import TablePiece

            assert isinstance(piece, TablePiece)
            yield from piece.batches(cellwise=True)
        elif not piece.row_groups or piece.row_groups[0] == 0:  # each file is read whole, once
            own = names and [name for name in names if name not in piece.dtypes]
            yield piece.with_partition(_read_file(piece.path, own), as_text=True)


def _read_file(path: Path, names: Names) -> Table:
    with files.reading(path, may_be_empty=True) as source, files.opened(path) as file:
        if source == "csv" or source == "tsv":
            from lookalike.io.cellwise import delimited

            table = delimited.read(file.read(), source, names)
        elif source == "xlsx":
            from lookalike.io.cellwise import workbook

            table = workbook.read(file, names)
        elif source == "jsonl":
            table = json_lines.read(file.read(), names)
        else:
            import pyarrow.parquet

            table = frames.of_typed(as_polars(pyarrow.parquet.ParquetFile(file).read()), source)
    return files.of_file(table, path)
