"""Choosing the cell-by-cell reader for a frame, a file, a set of files or a database's table."""

import glob
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import polars as pl

from lookalike.errors import LookalikeError
from lookalike.io import files
from lookalike.io.cellwise import frames, json_lines
from lookalike.io.cellwise.grid import Names
from lookalike.io.database import Database
from lookalike.io.scan import FilePiece, Scan
from lookalike.io.table import Table


def read(data: object, names: Names) -> Table:
    """One table with every cell as text, given the names of its columns. It may have no rows."""
    if scan := _scan(data):
        return scan.joined(_batches(scan, names))
    return frames.read(data)


def name_of(data: object) -> str:
    """The name that `read` gives the table."""
    return scan.name if (scan := _scan(data)) else "table"


def header_of(data: object) -> Sequence[str]:
    """The columns' names as far as they are plain without a schema. It reads the whole table."""
    with suppress(LookalikeError):
        return read(data, None).frame.columns
    return []


def is_several(data: object) -> bool:
    """Whether the data is a set of named tables. The files of a folder count as one table."""
    return isinstance(data, Mapping) or Database.named(data) is not None


def _scan(data: object) -> Scan | None:
    """The pieces of anything but a frame. `Scan.of` would read the rows of a folder's files."""
    if not isinstance(data, str | os.PathLike) or not (folder := Path(data).resolve()).is_dir():
        return Scan.of(data)
    is_flat = any(map(files.is_table, folder.iterdir()))
    if scan := Scan.of(Path(glob.escape(str(folder)), "*") if is_flat else data):
        return replace(scan, name=folder.name)
    raise LookalikeError(f"{data} holds no file of a table.")


def _batches(scan: Scan, names: Names) -> Iterator[Table]:
    for piece in scan.pieces:
        if not isinstance(piece, FilePiece):
            from lookalike.io.database.reading import TablePiece

            assert isinstance(piece, TablePiece)
            yield from piece.batches(cellwise=True)
        elif not piece.row_groups or piece.row_groups[0] == 0:  # each file is read whole, once
            yield _with_partition(piece, names)


def _with_partition(piece: FilePiece, names: Names) -> Table:
    """A file's rows, with the values of folders such as year=2024 for the columns that it lacks."""
    table = _read_file(piece.path, names and [name for name in names if name not in piece.dtypes])
    added = [name for name in piece.dtypes if name not in table.frame]
    frame = table.frame.with_columns(
        pl.lit(piece.partition.get(n), pl.String).alias(n) for n in added
    )
    return replace(
        table, frame=frame, layout=table.layout.model_copy(update={"dtypes": dict(frame.schema)})
    )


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
            table = frames.of_typed(pl.read_parquet(file.read()), source)
    return files.of_file(table, path)
