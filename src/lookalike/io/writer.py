"""Choose and check an output file, and write a table in the format given by its suffix."""

import gzip
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from io import RawIOBase
from itertools import chain
from pathlib import Path
from typing import BinaryIO, cast

from lookalike.errors import LookalikeError
from lookalike.io import feather, json_array, json_lines
from lookalike.io.atomic import check_writable, replacing
from lookalike.io.database import Database
from lookalike.io.files import FORMATS, STATISTICAL, suffix_of
from lookalike.io.fingerprints import Input
from lookalike.io.platforms import file_stem
from lookalike.io.table import Layout, SourceFormat, Table

STDOUT = Path("-")
# The suffixes that are only read, and the one to write in place of each
READ_ONLY = {".xls": ".xlsx", ".ods": ".xlsx", ".sas7bdat": ".xpt", ".zip": ".csv.gz"}


def file_for(out: Path, name: str, layout: Layout) -> Path:
    """The file that a table gets when the user names `out`.

    A name with no suffix is a folder, which gets the table under its name in the input's format.
    """
    if out == STDOUT:
        return out
    if Database.named(out):
        raise LookalikeError("This command cannot write to a database. Name a file or a folder.")
    if out.suffix and not out.is_dir():
        if (suffix := suffix_of(out)) in READ_ONLY:
            raise LookalikeError(
                f"Cannot write {out}: {suffix} files are only read. Write {READ_ONLY[suffix]}."
            )
        return out
    if out.is_file():
        raise LookalikeError(
            f"{out} is a file, but a name with no suffix means a folder. Use another name."
        )
    is_file = layout.source in FORMATS.values()
    suffix = f".{layout.source}" if is_file else ".csv" if layout.source == "sql" else ".parquet"
    return out / (file_stem(name) + READ_ONLY.get(suffix, suffix))


def check_file(path: Path, out: Path, inputs: Sequence[Input], *, replace: bool) -> None:
    """Refuse a file that is an input or cannot be written, or that exists and was not named.

    The user named `out`. Any other file is overwritten only with `replace`.
    """
    if path == STDOUT:
        return
    is_in_new_folder = path.parent == out and not out.is_dir()
    check_writable(out if is_in_new_folder else path, inputs)
    if path != out and path.exists() and not replace:
        raise LookalikeError(f"{path} already exists. Use another name, or add --replace.")


def destination(out: Path, table: Table, inputs: Iterable[Input], *, replace: bool) -> Path:
    """Choose and check the file for output derived from `table`, whose files count as inputs."""
    return destinations(out, 1, table, inputs, replace=replace)[0]


def destinations(
    out: Path, count: int, table: Table, inputs: Iterable[Input], *, replace: bool
) -> list[Path]:
    """Return a `destination` for `count` versions. Several are numbered: out-1.csv, out-2.csv."""
    paths, inputs = [file_for(out, table.name, table.layout)], [*inputs, *table.sources]
    if count > 1:
        if out == STDOUT:
            raise LookalikeError("Several tables cannot go to stdout. Name a file or a folder.")
        suffix = suffix_of(paths[0])
        stem = paths[0].name[: -len(suffix)]
        paths = [paths[0].with_name(f"{stem}-{number + 1}{suffix}") for number in range(count)]
    for path in paths:
        check_file(path, out, inputs, replace=replace)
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
        with _stdout() as file:
            _write_as(batches, file, None)
        yield
        return
    suffix = suffix_of(path)
    path.parent.mkdir(exist_ok=True)
    with replacing(path) as scratch:
        _write_file(batches, scratch, suffix)
        yield


def _write_file(batches: Iterable[Table], path: Path, suffix: str) -> None:
    if FORMATS[suffix] in STATISTICAL:
        from lookalike.io import statistical

        statistical.write(batches, path, suffix)
        return
    with path.open("wb") as file:
        if suffix.endswith(".gz"):
            with gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0) as packed:
                _write_as(batches, cast(BinaryIO, packed), FORMATS[suffix])
        else:
            _write_as(batches, file, FORMATS[suffix])


@contextmanager
def _stdout() -> Iterator[BinaryIO]:
    """Yield stdout and flush it, so that a full disk is met before success is reported."""
    if isinstance(sys.stdout.buffer, RawIOBase):  # under `python -u` it may write a part in silence
        with open(sys.stdout.fileno(), "wb", closefd=False) as buffered:
            yield buffered
    else:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()


def _write_as(batches: Iterable[Table], file: BinaryIO, target: SourceFormat | None) -> None:
    batches = iter(batches)
    first = next(batches)
    source, batches = first.layout.source, chain([first], batches)
    target = target or (source if source in ("tsv", "json", "jsonl") else "csv")
    if target == "csv" or target == "tsv":
        from lookalike.io import delimited

        delimited.write(batches, file, target)
    elif target == "xlsx":
        from lookalike.io import workbook

        workbook.write(batches, file)
    elif target == "parquet":
        from lookalike.io import parquet

        parquet.write(batches, file)
    elif target == "feather":
        feather.write(batches, file)
    elif target == "json":
        json_array.write(batches, file)
    else:
        json_lines.write(batches, file)
