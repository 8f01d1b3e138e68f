"""Read a file in the format given by its suffix, whole or in batches."""

import csv
import gzip
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO, cast

import polars as pl
import pyarrow as pa

from lookalike.errors import LookalikeError, naming
from lookalike.io import json_lines
from lookalike.io.table import SourceFormat, Table

FORMATS: dict[str, SourceFormat] = {
    ".csv": "csv",
    ".csv.gz": "csv",
    ".txt": "csv",
    ".tsv": "tsv",
    ".tsv.gz": "tsv",
    ".parquet": "parquet",
    ".jsonl": "jsonl",
    ".jsonl.gz": "jsonl",
    ".ndjson": "jsonl",
    ".xlsx": "xlsx",
}
WHOLE_BYTES = 32_000_000
BYTES_A_CELL = 6
PIECE_ROWS = 2_000_000
_DAMAGED = (OSError, EOFError, zlib.error, csv.Error, pa.ArrowInvalid, pl.exceptions.PolarsError)


def read_file(path: Path) -> Table:
    """Read all rows of a file."""
    with reading(path) as source:
        if source == "xlsx":
            from lookalike.io import workbook

            return of_file(workbook.read(path), path)
        with opened(path) as file:
            raw = file.read()
        if source == "csv" or source == "tsv":
            from lookalike.io import delimited

            return of_file(delimited.read(raw, source), path)
        if source == "jsonl":
            return of_file(json_lines.read(raw), path)
        from lookalike.io import parquet

        # Pass bytes, so that Polars cannot treat the name as a glob or a URL.
        return of_file(parquet.read(raw), path)


def file_batches(path: Path, row_groups: Sequence[int] | None = None) -> Iterator[Table]:
    """Yield at least one batch. Only Parquet files and large CSV or TSV files give several."""
    with reading(path) as source:
        if source == "parquet":
            from lookalike.io import parquet

            yield from (of_file(table, path) for table in parquet.batches(path, row_groups))
            return
        if (source == "csv" or source == "tsv") and _text_bytes(path) > WHOLE_BYTES:
            from lookalike.io import delimited

            with opened(path) as file:
                yield from (of_file(table, path) for table in delimited.batches(file, source))
            return
    yield read_file(path)


def split_file(path: Path) -> tuple[Sequence[Sequence[int] | None], float]:
    """Split a file's row groups among workers, and estimate its number of cells."""
    if not path.is_file():
        return [None], 0
    if FORMATS[suffix_of(path)] != "parquet":
        return [None], _text_bytes(path) / BYTES_A_CELL
    from lookalike.io import parquet

    return parquet.split_row_groups(path, PIECE_ROWS)


def _text_bytes(path: Path) -> int:
    """Estimate a file's size in bytes after decompression."""
    return path.stat().st_size * (5 if path.suffix.lower() == ".gz" else 1)


def is_table(path: Path) -> bool:
    """Whether a file in a folder holds a table. Hidden files, lock files and .txt files do not."""
    is_known = path.name.lower().endswith(tuple(FORMATS.keys() - {".txt"}))
    return is_known and path.is_file() and not path.name.startswith((".", "~$"))


def suffix_of(path: Path) -> str:
    """Return the suffix in `FORMATS` that a path ends with, or raise an error."""
    for suffix in FORMATS:
        if path.name.lower().endswith(suffix):
            return suffix
    raise LookalikeError(f"{path} has an unknown suffix. Use one of {', '.join(FORMATS)}.")


def name_of(path: Path) -> str:
    """Return the name of a file's table: the file name without its suffix."""
    return path.name[: -len(suffix_of(path))]


@contextmanager
def reading(path: Path, *, may_be_empty: bool = False) -> Iterator[SourceFormat]:
    """Yield a file's format, and turn read errors in the block into errors that name the file."""
    if not path.is_file():
        raise LookalikeError(f"{path} does not exist. Name a file that holds one table.")
    source = FORMATS[suffix_of(path)]
    try:
        with naming(path):
            if path.stat().st_size == 0 and not may_be_empty:
                raise LookalikeError("The file is empty.")
            yield source
    except _DAMAGED as error:
        cause = str(error).splitlines()[0]
        raise LookalikeError(f"{path} cannot be read as {source}: {cause}") from error


def opened(path: Path) -> BinaryIO:
    """A file's bytes, unpacked if its name ends in .gz."""
    return cast(BinaryIO, (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb"))


def of_file(table: Table, path: Path) -> Table:
    """The table with the name and the path of the file that it came from."""
    return replace(table, name=name_of(path), path=path.resolve())
