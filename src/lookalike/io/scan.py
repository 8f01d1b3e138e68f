"""One table that lies in pieces: a file, a glob, a partitioned folder or a database's table."""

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
from lookalike.io.files import (
    FORMATS,
    file_batches,
    is_table,
    name_of,
    read_file,
    suffix_of,
    text_bytes,
)
from lookalike.io.fingerprints import Fingerprint, of_pattern
from lookalike.io.frames import from_frame
from lookalike.io.table import Table

BYTES_A_CELL = 6
PIECE_ROWS = 2_000_000
NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


class Piece(Protocol):
    """Rows that one worker reads."""

    def batches(self) -> Iterator[Table]:
        """At least one, and the same ones on every pass."""


@dataclass(frozen=True)
class FilePiece:
    """A file or some of its row groups, with the values that its folders' names give."""

    path: Path
    partition: Mapping[str, str | int | None]
    dtypes: Mapping[str, pl.DataType]
    row_groups: Sequence[int] | None = None

    def batches(self) -> Iterator[Table]:
        for table in file_batches(self.path, self.row_groups):
            dtypes = {
                n: pl.String() if table.layout.is_text else d
                for n, d in self.dtypes.items()
                if n not in table.frame
            }
            frame = table.frame.with_columns(
                pl.lit(self.partition.get(n)).cast(d).alias(n) for n, d in dtypes.items()
            )
            yield replace(
                table,
                frame=frame,
                layout=table.layout.model_copy(update={"dtypes": table.layout.dtypes | dtypes}),
            )


@dataclass(frozen=True)
class Scan:
    """A table that has not been read yet."""

    name: str
    pieces: Sequence[Piece]
    files: Sequence[Path]
    cells: float  # a guess
    origin: Sequence[Fingerprint] = ()  # of the folder or the glob

    @classmethod
    def of(cls, data: object) -> Self | None:
        """That of a path, unless it is a folder of related tables."""
        if isinstance(data, cls):
            return data
        if not isinstance(data, str | os.PathLike) or Database.named(data):
            return None
        path = Path(data)
        if path.is_dir():
            files, name = _partitions(path), path.resolve().name
        elif path.exists() or not re.search(r"[*?[]", str(path)):
            files, name = [path], name_of(path) if path.exists() else ""
        else:
            files = sorted(filter(is_table, map(Path, glob.glob(str(path), recursive=True))))  # noqa: PTH207
            name = re.split(r"[*?[.]", path.name)[0].strip("-_ ") or "table"
            if not files:
                raise LookalikeError(f"No file of a table matches {path}.")
        if not files:
            return None
        root = path if path.is_dir() else Path(os.path.commonpath(files))
        partitions = [
            dict(_named_values(file.parent.relative_to(root))) if file != root else {}
            for file in files
        ]
        texts = pl.DataFrame(partitions, infer_schema_length=None).cast(pl.String)
        dtypes = {
            c.name: pl.Int64() if c.str.contains(r"^(0|-?[1-9]\d{0,17})$").all() else pl.String()
            for c in texts
        }
        pieces, cells = [], 0.0
        for file, partition in zip(files, partitions, strict=True):
            groups, size = _row_groups(file)
            pieces += [
                FilePiece(file.resolve() if len(files) > 1 else file, partition, dtypes, own)
                for own in groups
            ]
            cells += size
        suffixes = {file.suffix for file in files if file != path}
        origin = [of_pattern(path, suffix) for suffix in sorted(suffixes)]
        return cls(name, pieces, [file.resolve() for file in files], cells, origin)

    def joined(self, batches: Iterable[Table]) -> Table:
        """Some of its batches as one table. Their dtypes may differ, as SQLite's do."""
        first, *others = batches
        names = first.frame.columns
        for other in others:
            if odd := set(names) ^ set(other.frame.columns):
                raise LookalikeError(
                    f"Of {first.path} and {other.path}, only one has {listing(sorted(odd))}."
                )
            if other.layout.is_text != first.layout.is_text:
                raise LookalikeError(
                    f"{first.path} and {other.path} differ in format. Name one sort."
                )
        frames = ([table.frame[name] for name in names] for table in (first, *others))
        frame = pl.concat(map(pl.DataFrame, frames), how="vertical_relaxed")
        differing = {
            n for o in others for n, d in o.layout.dtypes.items() if d != first.layout.dtypes[n]
        }
        dtypes = {
            n: frame[n].dtype if n in differing else d for n, d in first.layout.dtypes.items()
        }
        layout = first.layout.model_copy(update={"dtypes": dtypes})
        return replace(
            first,
            name=self.name,
            frame=frame,
            layout=layout,
            other_files=self.files[1:],
            origin=self.origin or first.origin,
        )


def read(data: object, *, may_be_empty: bool = False) -> Table:
    """Read all of one table, or take in a frame."""
    if database := Database.named(data):
        raise LookalikeError(f"{database} is a database. This takes a file that holds one table.")
    if isinstance(data, str | os.PathLike) and Path(data).is_file():
        table = read_file(Path(data))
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


def _partitions(folder: Path) -> list[Path]:
    """The files of a folder that is one table: in folders such as year=2024, or with one header."""
    files = sorted(filter(is_table, folder.iterdir()))
    if not files:
        return sorted(
            file for inner in folder.glob("*=*") for file in inner.rglob("*") if is_table(file)
        )
    if len(files) == 1:
        return files if files[0].name.startswith("part-") else []
    headers = (set(next(file_batches(file)).frame.columns) for file in files)
    first = next(headers)
    return files if all(header == first for header in headers) else []


def _named_values(folder: Path) -> Iterator[tuple[str, str | None]]:
    for name, is_pair, value in (part.partition("=") for part in folder.parts):
        if is_pair:
            yield unquote(name), None if value == NO_VALUE else unquote(value)


def _row_groups(file: Path) -> tuple[Sequence[Sequence[int] | None], float]:
    """How a file is shared out among workers, and about how many cells it has."""
    if not file.is_file():
        return [None], 0
    if FORMATS[suffix_of(file)] != "parquet":
        return [None], text_bytes(file) / BYTES_A_CELL
    from lookalike.io import parquet

    return parquet.shares(file, PIECE_ROWS)
