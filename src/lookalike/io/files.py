"""Read a file in the format given by its suffix, whole or in batches."""

import csv
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import BinaryIO, cast, get_args
from zipfile import BadZipFile, ZipInfo

import polars as pl
import pyarrow as pa

from lookalike.errors import LookalikeError, naming
from lookalike.io import archive, feather, json_array, json_lines, stdin
from lookalike.io.arrow_files import table_of
from lookalike.io.decoding import encoding_of
from lookalike.io.stdin import STDIN
from lookalike.io.table import FileFormat, StatisticalFormat, Table

FORMATS: dict[str, FileFormat] = {
    ".csv": "csv",
    ".csv.gz": "csv",
    ".txt": "csv",
    ".tsv": "tsv",
    ".tsv.gz": "tsv",
    ".parquet": "parquet",
    ".feather": "feather",
    ".arrow": "feather",
    ".json": "json",
    ".jsonl": "jsonl",
    ".jsonl.gz": "jsonl",
    ".ndjson": "jsonl",
    ".xlsx": "xlsx",
    ".xls": "xlsx",
    ".ods": "xlsx",
    ".sav": "sav",
    ".zsav": "sav",
    ".dta": "dta",
    ".xpt": "xpt",
    ".sas7bdat": "sas7bdat",
}
ZIP = ".zip"
STATISTICAL = get_args(StatisticalFormat)
WHOLE_BYTES = 32_000_000
BYTES_A_CELL = 6
PIECE_ROWS = 2_000_000
_DAMAGED = (
    *(OSError, EOFError, zlib.error, lzma.LZMAError, BadZipFile),
    *(csv.Error, pa.ArrowException, pl.exceptions.PolarsError),
)


def read_file(path: Path, encoding: str | None = None) -> Table:
    """Read all rows of a file. An encoding applies to text that is not UTF-8."""
    with reading(path) as source:
        if source == "xlsx":
            return of_file(_read_workbook(path), path)
        with opened(path) as file:
            raw = file.read()
        return of_file(_parse(raw, source, encoding, path), path)


def _parse(raw: bytes, source: FileFormat, named: str | None, path: Path) -> Table:
    if source == "parquet":
        from lookalike.io import parquet

        return table_of(*parquet.read(raw), source)
    if source == "feather":
        return table_of(*feather.read(raw), source)
    if source in STATISTICAL:
        from lookalike.io import statistical

        return statistical.read(raw, source, named, _shown(path))
    encoding = encoding_of(raw, named, _shown(path))
    if source == "csv" or source == "tsv":
        from lookalike.io import delimited

        return delimited.read(raw, source, encoding)
    raw = raw if encoding == "utf-8" else raw.decode(encoding).encode()
    return json_array.read(raw) if source == "json" else json_lines.read(raw)


def _read_workbook(path: Path) -> Table:
    """Read a workbook. One in an archive is unpacked into a folder that only the user can open."""
    from lookalike.io import workbook

    if suffix_of(path) != ZIP:
        return workbook.read(path)
    with TemporaryDirectory() as folder, opened(path) as file:
        unpacked = Path(folder, f"table{_inner_suffix(path)}")
        unpacked.write_bytes(file.read())
        return workbook.read(unpacked)


def file_batches(
    path: Path, row_groups: Sequence[int] | None = None, encoding: str | None = None
) -> Iterator[Table]:
    """Yield at least one batch. Only Parquet files and large CSV or TSV files give several."""
    with reading(path) as source:
        if _has_row_groups(path):
            from lookalike.io import parquet

            yield from (of_file(table, path) for table in parquet.batches(path, row_groups))
            return
        if (source == "csv" or source == "tsv") and _text_bytes(path) > WHOLE_BYTES:
            from lookalike.io import delimited

            with opened(path) as file:
                encoding = encoding_of(delimited.first_lines(file), encoding, path)
                tables = delimited.batches(file, source, encoding)
                yield from (of_file(table, path) for table in tables)
            return
    yield read_file(path, encoding)


def split_file(path: Path) -> tuple[Sequence[Sequence[int] | None], float]:
    """Split a file's row groups among workers, and estimate its number of cells."""
    if not path.is_file():
        return [None], 0
    if not _has_row_groups(path):
        return [None], _text_bytes(path) / BYTES_A_CELL
    from lookalike.io import parquet

    return parquet.split_row_groups(path, PIECE_ROWS)


def _has_row_groups(path: Path) -> bool:
    return path.suffix.lower() == ".parquet"


def _text_bytes(path: Path) -> int:
    """Estimate a file's size in bytes after decompression."""
    return path.stat().st_size * (5 if path.suffix.lower() in (".gz", ZIP) else 1)


def tables_among(paths: Iterable[Path]) -> list[Path]:
    """List in order the files of a folder or a glob that hold tables.

    A .json file counts only if it begins as an array of objects and no other table is there, since
    it is more often a schema. The same goes for an archive, which is often a copy of the others.
    """
    files = [path for path in paths if path.is_file()]
    rare = (
        [path for path in files if _is_named(path.name, [".json"]) and _is_json_array(path)],
        [path for path in files if _is_named(path.name, [ZIP])],
    )
    usual = [path for path in files if _is_named(path.name, FORMATS.keys() - {".txt", ".json"})]
    return sorted(usual or rare[0] or rare[1])


def _is_named(name: str, suffixes: Iterable[str]) -> bool:
    """Whether a file has one of the suffixes, and is neither a hidden file nor a lock file."""
    return name.lower().endswith(tuple(suffixes)) and not name.startswith((".", "~$"))


def _is_json_array(path: Path) -> bool:
    with reading(path, may_be_empty=True), opened(path) as file:
        return re.match(stdin.SIGNATURES[".json"], file.read(1_000)) is not None


def _member(path: Path) -> ZipInfo:
    """Find the table in an archive. Beside another table, .json and .txt files are its notes."""

    def tables(names: list[str]) -> list[str]:
        usual = [own for own in FORMATS if not own.endswith((".txt", ".json", ".gz"))]
        found = (
            [name for name in names if _is_named(PurePosixPath(name).name, suffixes)]
            for suffixes in (usual, [".json"], [".txt"])
        )
        return next(filter(None, found), [])

    return archive.only_table(path, tables)


def suffix_of(path: Path) -> str:
    """Return the known suffix that a path ends with, or raise an error."""
    for suffix in (known := [*FORMATS, ZIP]):
        if path.name.lower().endswith(suffix):
            return suffix
    raise LookalikeError(f"{path} has an unknown suffix. Use one of {', '.join(known)}.")


def _inner_suffix(path: Path) -> str:
    """Return the suffix of the format of the bytes that `opened` gives."""
    if path == STDIN:
        return stdin.suffix()
    return suffix_of(Path(_member(path).filename) if suffix_of(path) == ZIP else path)


def name_of(path: Path) -> str:
    """Return the name of a file's table: the file name without its suffix, as of a.csv.zip."""
    if path == STDIN:
        return "table"
    stem = Path(path.name[: -len(suffix_of(path))])
    return stem.stem if suffix_of(path) == ZIP and stem.suffix.lower() in FORMATS else stem.name


def _shown(path: Path) -> Path:
    """Return the name by which messages call a file."""
    return Path("stdin") if path == STDIN else path


@contextmanager
def reading(path: Path, *, may_be_empty: bool = False) -> Iterator[FileFormat]:
    """Yield a file's format, and turn read errors in the block into errors that name the file."""
    if path != STDIN and not path.is_file():
        raise LookalikeError(f"{path} does not exist. Name a file that holds one table.")
    shown, source = _shown(path), "a table" if path == STDIN else suffix_of(path).lstrip(".")
    try:
        with naming(shown):
            size = len(stdin.contents()) if path == STDIN else path.stat().st_size
            if not size and not may_be_empty:
                raise LookalikeError("The file is empty.")
            yield (source := FORMATS[_inner_suffix(path)])
    except UnicodeError as error:
        raise LookalikeError(
            f"{shown} cannot be decoded: {error}. Name its encoding with --encoding."
        ) from error
    except BaseException as error:
        # The readers written in Rust panic on some damaged files, with a class that has no module.
        if not isinstance(error, _DAMAGED) and type(error).__name__ != "PanicException":
            raise
        cause = str(error).partition("\n")[0]
        raise LookalikeError(f"{shown} cannot be read as {source}: {cause}") from error


def opened(path: Path) -> BinaryIO:
    """Open a file or stdin. The bytes are unpacked if the name ends in .gz or .zip."""
    if path == STDIN:
        return io.BytesIO(stdin.contents())
    if suffix_of(path) == ZIP:
        return archive.opened(path, _member(path))
    return cast(BinaryIO, (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb"))


def of_file(table: Table, path: Path) -> Table:
    """The table with the name and the path of the file that it came from."""
    place = stdin.redirected_file() if path == STDIN else path.resolve()
    return replace(table, name=name_of(path), path=place)
