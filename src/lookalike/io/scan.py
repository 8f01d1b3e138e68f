"""One table stored in pieces: a file, a glob, a partitioned folder or a database table."""

import glob
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol, Self
from urllib.parse import unquote

import polars as pl

from lookalike.errors import LookalikeError, listing, naming
from lookalike.io.database import Database
from lookalike.io.decoding import named_encoding
from lookalike.io.files import file_batches, name_of, read_file, split_file, tables_among
from lookalike.io.fingerprints import WILDCARD, Fingerprint, of_pattern
from lookalike.io.frames import from_frame
from lookalike.io.stdin import STDIN
from lookalike.io.table import Table
from lookalike.io.variables import EXTENDED_RANGE

NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


class Piece(Protocol):
    """Rows that one worker reads."""

    def batches(self) -> Iterator[Table]:
        """Yield at least one batch, and the same batches on every call."""


@dataclass(frozen=True)
class FilePiece:
    """A file or some of its row groups, with the partition values from its folders' names."""

    path: Path
    partition: Mapping[str, str | int | None]
    dtypes: Mapping[str, pl.DataType]
    row_groups: Sequence[int] | None = None
    encoding: str | None = None

    def batches(self) -> Iterator[Table]:
        for table in file_batches(self.path, self.row_groups, self.encoding):
            yield self.with_partition(table, as_text=table.layout.is_text)

    def with_partition(self, table: Table, *, as_text: bool) -> Table:
        """Add the values of folders such as year=2024, for the columns that the file lacks."""
        lacking = [name for name in self.dtypes if name not in table.frame]
        dtypes = {name: pl.String() if as_text else self.dtypes[name] for name in lacking}
        added = (pl.lit(self.partition.get(n)).cast(dtype).alias(n) for n, dtype in dtypes.items())
        frame = table.frame.with_columns(added)
        return table.with_frame(frame, dtypes=table.layout.dtypes | dtypes)


@dataclass(frozen=True)
class Scan:
    """A table that has not been read yet."""

    name: str
    pieces: Sequence[Piece]
    files: Sequence[Path]
    cells: float  # an estimate of rows times columns
    origin: Sequence[Fingerprint] = ()  # of the folder or the glob

    @classmethod
    def of(cls, data: object) -> Self | None:
        """Scan a file, glob or folder. Frames, databases, stdin and related tables give None."""
        if isinstance(data, cls):
            return data
        if not isinstance(data, str | os.PathLike) or Database.named(data) or Path(data) == STDIN:
            return None
        path, encoding = Path(data), named_encoding(data)
        if path.is_dir():
            files, name = _partitions(path, encoding), path.resolve().name
        elif path.exists() or not re.search(WILDCARD, str(path)):
            files, name = [path], name_of(path) if path.exists() else ""
        else:
            files = tables_among(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
            name = re.split(r"[*?[.]", path.name)[0].strip("-_ ") or "table"
            if not files:
                raise LookalikeError(f"No file of a table matches {path}. Check the pattern.")
        if not files:
            return None
        root = path if path.is_dir() else Path(os.path.commonpath(files))
        partitions = [dict(_named_values(file.relative_to(root).parent)) for file in files]
        texts = pl.DataFrame(partitions, infer_schema_length=None).cast(pl.String)
        dtypes = {
            c.name: pl.Int64() if c.str.contains(r"^(0|-?[1-9]\d{0,17})$").all() else pl.String()
            for c in texts
        }
        pieces, cells = [], 0.0
        for file, partition in zip(files, partitions, strict=True):
            groups, size = split_file(file)
            place = file.resolve() if len(files) > 1 else file
            pieces += [FilePiece(place, partition, dtypes, own, encoding) for own in groups]
            cells += size
        suffixes = {file.suffix for file in files if file != path}
        origin = [of_pattern(path, suffix) for suffix in sorted(suffixes)]
        return cls(name, pieces, [file.resolve() for file in files], cells, origin)

    def joined(self, batches: Iterable[Table]) -> Table:
        """Concatenate batches into one table. Their dtypes may differ, as they can in SQLite."""
        first, *others = batches
        names = first.frame.columns
        for other in others:
            if odd := set(names) ^ set(other.frame.columns):
                raise LookalikeError(
                    f"Of {first.path} and {other.path}, only one has {listing(sorted(odd))}. "
                    "Give all files the same columns."
                )
            if _codes(other) != _codes(first):
                raise LookalikeError(
                    f"{first.path} and {other.path} differ in their value labels or missing-value "
                    "codes. Join them in the program that made them."
                )
            if other.layout.is_text != first.layout.is_text:
                raise LookalikeError(
                    f"{first.path} and {other.path} differ in format. Use files of one format."
                )
        frames = ([table.frame[name] for name in names] for table in (first, *others))
        frame = pl.concat(map(pl.DataFrame, frames), how="vertical_relaxed")
        dtypes = {
            name: frame[name].dtype if any(o.layout.dtypes[name] != own for o in others) else own
            for name, own in first.layout.dtypes.items()
        }
        whole, origin = first.with_frame(frame, dtypes=dtypes), self.origin or first.origin
        return replace(whole, name=self.name, other_files=self.files[1:], origin=origin)


def read(data: object, *, may_be_empty: bool = False) -> Table:
    """Read all of one table, or take in a frame."""
    if database := Database.named(data):
        raise LookalikeError(f"{database} is a database. This takes a file that holds one table.")
    if isinstance(data, str | os.PathLike) and (Path(data).is_file() or Path(data) == STDIN):
        table = read_file(Path(data), named_encoding(data))
    elif scan := Scan.of(data):
        table = scan.joined(batch for piece in scan.pieces for batch in piece.batches())
    elif isinstance(data, str | os.PathLike):
        raise LookalikeError(f"{data} is a folder. Name a file that holds one table.")
    else:
        table = data if isinstance(data, Table) else from_frame(data)
    if table.frame.is_empty() and not may_be_empty:
        with naming(table.path):
            raise LookalikeError("The table has a header but no rows.")
    return table


def _codes(table: Table) -> dict[str, object]:
    """Collect what a table's codes mean. Extended missing values mean the same in every file."""
    found = {
        name: (dict(own.value_labels), set(own.missing) - {EXTENDED_RANGE})
        for name, own in table.layout.variables.items()
    }
    return {name: meanings for name, meanings in found.items() if any(meanings)}


def _partitions(folder: Path, encoding: str | None) -> list[Path]:
    """List a folder's files if they form one table: Hive partitions, or files with one header."""
    files = tables_among(folder.iterdir())
    if not files:
        nested = (file for inner in folder.glob("*=*") for file in inner.rglob("*"))
        return tables_among(nested)
    if len(files) == 1:
        return files if files[0].name.startswith("part-") else []
    headers = (set(next(file_batches(file, None, encoding)).frame.columns) for file in files)
    first = next(headers)
    return files if all(header == first for header in headers) else []


def _named_values(folder: Path) -> Iterator[tuple[str, str | None]]:
    for name, is_pair, value in (part.partition("=") for part in folder.parts):
        if is_pair:
            yield unquote(name), None if value == NO_VALUE else unquote(value)
