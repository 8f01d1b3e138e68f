"""Choosing the cell-by-cell reader for a frame, a file, a set of files or a database's table."""

import glob
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from lookalike.errors import LookalikeError
from lookalike.io import feather, files
from lookalike.io.arrow_files import cellwise_frame
from lookalike.io.cellwise import frames, json_lines
from lookalike.io.cellwise.grid import Names
from lookalike.io.database import Database
from lookalike.io.decoding import encoded, named_encoding
from lookalike.io.scan import FilePiece, Scan
from lookalike.io.stdin import STDIN
from lookalike.io.table import Table

# In any other format one row could have the whole file refused, or change how other rows are read.
READABLE = [suffix for suffix, source in files.FORMATS.items() if source in ("csv", "tsv", "jsonl")]
READABLE += [".parquet", ".feather", ".arrow", ".xlsx"]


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
    if isinstance(data, str | os.PathLike) and Path(data) == STDIN:
        return Scan(
            files.name_of(STDIN), [FilePiece(STDIN, {}, {}, None, named_encoding(data))], [], 0
        )
    if not isinstance(data, str | os.PathLike) or not (folder := Path(data).resolve()).is_dir():
        return Scan.of(data)
    all_files = encoded(Path(glob.escape(str(folder)), "*"), named_encoding(data))
    if scan := Scan.of(all_files if files.tables_among(folder.iterdir()) else data):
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
            yield piece.with_partition(_read_file(piece.path, own, piece.encoding), as_text=True)


def _read_file(path: Path, names: Names, encoding: str | None) -> Table:
    """Read one file. Stdin is always CSV, since its first row must not decide its format."""
    if path != STDIN and path.is_file() and (suffix := files.suffix_of(path)) not in READABLE:
        raise LookalikeError(
            f"{path}: --epsilon cannot read a {suffix} file cell by cell, as its guarantee needs. "
            "Save the table as CSV or Parquet."
        )
    with files.reading(path, may_be_empty=True) as source, files.opened(path) as file:
        source = "csv" if path == STDIN else source
        if source == "csv" or source == "tsv":
            from lookalike.io.cellwise import delimited

            table = delimited.read(file.read(), source, names, encoding)
        elif source == "xlsx":
            from lookalike.io.cellwise import workbook

            table = workbook.read(file, names)
        elif source == "jsonl":
            table = json_lines.read(file.read(), names, encoding)
        elif source == "feather":
            table = frames.of_typed(cellwise_frame(*feather.read(file.read())), source)
        else:
            from lookalike.io import parquet

            table = frames.of_typed(cellwise_frame(*parquet.read(file.read())), source)
    return files.of_file(table, path)
