"""Reading and writing a table in the format that its file name says."""

import csv
import gzip
import os
import sys
import zlib
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO, cast

import polars as pl
import pyarrow as pa

from lookalike.errors import LookalikeError, naming
from lookalike.io import json_lines
from lookalike.io.atomic import check_writable, replacing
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


def read(data: object) -> Table:
    """Read a file, or take in a frame."""
    if not isinstance(data, str | os.PathLike):
        return from_frame(data)
    path = Path(data)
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
    if out.suffix and not out.is_dir():
        _suffix(out)
        check_writable(out, inputs)
        return out
    suffix = f".{layout.source}" if layout.source in FORMATS.values() else ".parquet"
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
    if path == STDOUT:
        source = table.layout.source
        _write_as(table, sys.stdout.buffer, source if source in ("tsv", "jsonl") else "csv")
        return
    suffix = _suffix(path)
    path.parent.mkdir(exist_ok=True)
    with replacing(path) as scratch, scratch.open("wb") as file:
        if suffix.endswith(".gz"):
            with gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0) as packed:
                _write_as(table, cast(BinaryIO, packed), FORMATS[suffix])
        else:
            _write_as(table, file, FORMATS[suffix])


def _write_as(table: Table, file: BinaryIO, target: Source) -> None:
    if target == "csv" or target == "tsv":
        from lookalike.io import delimited

        delimited.write(table, file, target)
    elif target == "xlsx":
        from lookalike.io import workbook

        workbook.write(table, file)
    elif target == "parquet":
        table.as_given().write_parquet(file)
    else:
        json_lines.write(table, file)


def _suffix(path: Path) -> str:
    for suffix in FORMATS:
        if path.name.lower().endswith(suffix):
            return suffix
    raise LookalikeError(f"{path} has an unknown suffix. Use one of {', '.join(FORMATS)}.")
