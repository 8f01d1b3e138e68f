"""Reading and writing a table in the format that its file name says."""

import csv
import gzip
import os
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import BinaryIO, cast

import polars as pl
import pyarrow as pa

from lookalike.errors import LookalikeError, naming
from lookalike.io import json_lines
from lookalike.io.atomic import check_writable, replacing
from lookalike.io.database import Database
from lookalike.io.frames import from_frame
from lookalike.io.table import Layout, Source, Table

STDOUT = Path("-")
FORMATS: dict[str, Source] = {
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
_DAMAGED = (OSError, EOFError, zlib.error, csv.Error, pa.ArrowInvalid, pl.exceptions.PolarsError)


def read(data: object, *, may_be_empty: bool = False) -> Table:
    """Read a file, or take in a frame."""
    if database := Database.named(data):
        raise LookalikeError(f"{database} is a database. This takes a file that holds one table.")
    if isinstance(data, str | os.PathLike):
        table = _read_file(Path(data))
    else:
        table = data if isinstance(data, Table) else from_frame(data)
    if table.frame.is_empty() and not may_be_empty:
        with naming(table.path):
            raise LookalikeError("The table has a header but no rows.")
    return table


def files_in(folder: Path) -> dict[str, Path]:
    """The tables of a folder, by name. Hidden files, lock files and .txt notes are none."""
    files: dict[str, Path] = {}
    for path in sorted(folder.iterdir()):
        is_table = path.is_file() and path.name.lower().endswith(tuple(FORMATS.keys() - {".txt"}))
        if is_table and not path.name.startswith((".", "~$")):
            other = files.setdefault(path.name[: -len(_suffix(path))], path)
            if other != path:
                raise LookalikeError(f"{other} and {path.name} name the same table. Remove one.")
    return files


def _read_file(path: Path) -> Table:
    if not path.is_file():
        what = "is a folder" if path.is_dir() else "does not exist"
        raise LookalikeError(f"{path} {what}. Name a file that holds one table.")
    suffix = _suffix(path)
    try:
        with naming(path):
            if path.stat().st_size == 0:
                raise LookalikeError("The file is empty.")
            table = _read_as(path, FORMATS[suffix])
    except _DAMAGED as error:
        cause = str(error).splitlines()[0]
        raise LookalikeError(f"{path} cannot be read as {FORMATS[suffix]}: {cause}") from error
    return replace(table, name=path.name[: -len(suffix)], path=path.resolve())


def _read_as(path: Path, source: Source) -> Table:
    if source == "xlsx":
        from lookalike.io import workbook

        return workbook.read(path)
    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
        raw = file.read()
    if source == "csv" or source == "tsv":
        from lookalike.io import delimited

        return delimited.read(raw, source)
    # Given bytes, Polars cannot take the name for a pattern or a web address.
    return Table.of(pl.read_parquet(raw), source) if source == "parquet" else json_lines.read(raw)


def destination(out: Path, name: str, layout: Layout, inputs: Iterable[Path | None] = ()) -> Path:
    """The file that `out` stands for, checked to be writable and none of the inputs.

    A name with no suffix is a folder, which gets the table under its name in the input's format.
    """
    if out == STDOUT:
        return out
    if Database.named(out):
        raise LookalikeError("This job writes to a file or a folder, and not to a database.")
    if out.suffix and not out.is_dir():
        _suffix(out)
        check_writable(out, inputs)
        return out
    is_file = layout.source in FORMATS.values()
    suffix = f".{layout.source}" if is_file else ".csv" if layout.source == "sql" else ".parquet"
    path = out / (Path(name).name + suffix)
    if out.is_file():
        raise LookalikeError(f"{out} is a file, but a name with no suffix means a folder.")
    check_writable(path if out.is_dir() else out, inputs)
    return path


def destinations(out: Path, count: int, table: Table, inputs: Iterable[Path | None]) -> list[Path]:
    """The files for so many versions of a table. Several are numbered: out-1.csv, out-2.csv."""
    paths = [destination(out, table.name, table.layout, inputs)]
    if count > 1:
        if out == STDOUT:
            raise LookalikeError("Several tables cannot go to stdout. Name a file or a folder.")
        suffix = _suffix(paths[0])
        stem = paths[0].name[: -len(suffix)]
        paths = [paths[0].with_name(f"{stem}-{number + 1}{suffix}") for number in range(count)]
        for path in paths if paths[0].parent.is_dir() else []:
            check_writable(path, inputs)
    return paths


def is_text(path: Path) -> bool:
    """Whether a destination gets delimited text."""
    return path == STDOUT or FORMATS[_suffix(path)] in ("csv", "tsv")


def write(table: Table, path: Path) -> None:
    """Write to a `destination`, whole or not at all."""
    with written([table], path):
        pass


@contextmanager
def written(batches: Iterable[Table], path: Path) -> Iterator[None]:
    """Write a table's batches to a `destination`, which gets them only if the block finishes."""
    if path == STDOUT:
        _write_as(batches, sys.stdout.buffer, None)
        yield
        return
    suffix = _suffix(path)
    path.parent.mkdir(exist_ok=True)
    with replacing(path) as scratch:
        with scratch.open("wb") as file:
            if suffix.endswith(".gz"):
                with gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0) as packed:
                    _write_as(batches, cast(BinaryIO, packed), FORMATS[suffix])
            else:
                _write_as(batches, file, FORMATS[suffix])
        yield


def _write_as(batches: Iterable[Table], file: BinaryIO, target: Source | None) -> None:
    batches = iter(batches)
    first = next(batches)
    source, batches = first.layout.source, chain([first], batches)
    target = target or (source if source in ("tsv", "jsonl") else "csv")
    if target == "csv" or target == "tsv":
        from lookalike.io import delimited

        delimited.write(batches, file, target)
    elif target == "xlsx":
        from lookalike.io import workbook

        workbook.write(batches, file)
    elif target == "parquet":
        from lookalike.io import parquet

        parquet.write(batches, file)
    else:
        json_lines.write(batches, file)


def _suffix(path: Path) -> str:
    for suffix in FORMATS:
        if path.name.lower().endswith(suffix):
            return suffix
    raise LookalikeError(f"{path} has an unknown suffix. Use one of {', '.join(FORMATS)}.")
