"""Where the tables of a job go: a file, a folder or a database."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Self

import polars as pl

from lookalike.errors import LookalikeError, listing
from lookalike.io.atomic import check_writable
from lookalike.io.chunks import Chunk, by_table
from lookalike.io.database import Database
from lookalike.io.fingerprints import Input, Place, is_among
from lookalike.io.table import Layout
from lookalike.io.writer import check_file, file_for, written

if TYPE_CHECKING:
    from lookalike.io.database.writer import DatabaseWriter


@dataclass(frozen=True)
class Output:
    """A destination that is checked before any work is done, and gets all tables or none."""

    place: Path | Database  # as the user named it
    files: Mapping[str, Path]
    inputs: Sequence[Input] = ()
    replace: bool = False
    writer: "DatabaseWriter | None" = None

    @classmethod
    def of(
        cls,
        out: Place,
        layouts: Mapping[str, Layout],
        inputs: Iterable[Input] = (),
        *,
        replace: bool = False,
        known: Mapping[str, pl.DataFrame] = MappingProxyType({}),
        source: object = None,
    ) -> Self:
        """Choose the destination for these tables, and refuse one that would overwrite an input.

        A file in a folder and the rows of a table in a database are replaced only with `replace`.
        `known` has the rows of the tables that come out as they went in. If the `source` of the
        tables is a database, its definitions are copied to a database that lacks them.
        """
        inputs = list(inputs)
        if database := Database.named(out):
            from lookalike.io.database.writer import DatabaseWriter

            writer = DatabaseWriter(database, inputs, replace, known)
            return cls(
                database, {}, writer=writer.prepared(layouts, Database.named(source)), inputs=inputs
            )
        files = {name: file_for(Path(out), name, layout) for name, layout in layouts.items()}
        if len(set(map(_canonical, files.values()))) < len(files):
            raise LookalikeError(
                f"{listing(files)} cannot share a file. Name a new folder, a .db file or a URL."
            )
        output = cls(Path(out), files, inputs, replace)
        output._check_files(Path(out))
        return output

    def __str__(self) -> str:
        return str(next(iter(self.files.values())) if len(self.files) == 1 else self.place)

    def check_apart(self, path: Path) -> None:
        """Refuse another file of the same job, such as its report, that would overwrite a table."""
        check_writable(path, self.inputs)
        own = [self.place.file] if isinstance(self.place, Database) else self.files.values()
        if _canonical(path) in map(_canonical, filter(None, own)):
            raise LookalikeError(f"{path} and {self} cannot share a file. Use another name.")

    def write(self, tables: Chunk) -> None:
        """Write each table's batches. Every table needs a batch, and parents must come first."""
        self.write_chunks([tables])

    def write_chunks(self, chunks: Iterable[Chunk]) -> None:
        """Write successive parts of a sample in flat memory, and keep all of them or none."""
        if isinstance(self.place, Database):
            assert self.writer
            self.writer.write(chunks)
            return
        self._check_files(self.place)  # a file may have appeared during a long fit
        with ExitStack() as finished:
            for name, batches in by_table(chunks, self.place):
                finished.enter_context(written(batches, self.files[name]))

    def _check_files(self, out: Path) -> None:
        if out.is_dir() and is_among(out, self.inputs):
            raise LookalikeError(f"{out} is an input, and is never written to. Use another name.")
        for file in self.files.values():
            check_file(file, out, self.inputs, replace=self.replace)


def _canonical(path: Path) -> str:
    """The same text for any two paths that lead to one file, even if it does not exist yet."""
    return str(path.resolve()).casefold()
