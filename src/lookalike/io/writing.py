"""Writing a table in the format that its file name says."""

import gzip
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import BinaryIO, cast

from lookalike.errors import LookalikeError
from lookalike.io import json_lines
from lookalike.io.atomic import check_writable, replacing
from lookalike.io.database import Database
from lookalike.io.files import FORMATS, suffix_of
from lookalike.io.table import Layout, Source, Table

STDOUT = Path("-")


def destination(out: Path, name: str, layout: Layout, inputs: Iterable[Path | None] = ()) -> Path:
    """The file that `out` stands for, checked to be writable and none of the inputs.

    A name with no suffix is a folder, which gets the table under its name in the input's format.
    """
    if out == STDOUT:
        return out
    if Database.named(out):
        raise LookalikeError("This job writes to a file or a folder, and not to a database.")
    if out.suffix and not out.is_dir():
        suffix_of(out)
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
        suffix = suffix_of(paths[0])
        stem = paths[0].name[: -len(suffix)]
        paths = [paths[0].with_name(f"{stem}-{number + 1}{suffix}") for number in range(count)]
        for path in paths if paths[0].parent.is_dir() else []:
            check_writable(path, inputs)
    return paths


def is_text(path: Path) -> bool:
    """Whether a destination gets delimited text."""
    return path == STDOUT or FORMATS[suffix_of(path)] in ("csv", "tsv")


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
    suffix = suffix_of(path)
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
