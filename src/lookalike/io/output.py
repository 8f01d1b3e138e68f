"""Where the tables of a job go: a file, a folder or a database."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from lookalike.errors import LookalikeError, listing
from lookalike.io.atomic import Place, check_writable
from lookalike.io.database import Database
from lookalike.io.table import Layout, Table
from lookalike.io.writing import destination, written


@dataclass(frozen=True)
class Output:
    """A place that is checked before any work is done, and gets all of the tables or none."""

    place: Path | Database
    files: Mapping[str, Path]
    replace: bool = False

    @classmethod
    def of(
        cls,
        out: Place,
        layouts: Mapping[str, Layout],
        inputs: Iterable[Place | None] = (),
        *,
        replace: bool = False,
    ) -> Self:
        """The place for these tables, unless it is where they or the other inputs came from."""
        sources = [Path(source) for source in inputs if source]
        if database := Database.named(out):
            from lookalike.io.database.writing import check_free

            if database.fingerprint in [layout.origin for layout in layouts.values()]:
                raise LookalikeError(f"{database} is the source, and is never written to.")
            if database.file:
                check_writable(database.file, sources)
            check_free(database, layouts, replace=replace)
            return cls(database, {}, replace)
        out = Path(out)
        files = {name: destination(out, name, own, sources) for name, own in layouts.items()}
        if len({str(file).lower() for file in files.values()}) < len(files):
            raise LookalikeError(
                f"{listing(files)} cannot share a file. Name a folder, a .db file or a URL."
            )
        if len(files) > 1 and out.is_dir() and any(s.is_dir() and out.samefile(s) for s in sources):
            raise LookalikeError(f"{out} is an input, and is never written to. Use another name.")
        return cls(out if len(files) > 1 else next(iter(files.values())), files)

    def __str__(self) -> str:
        return str(self.place)

    def write(self, tables: Mapping[str, Iterable[Table]]) -> None:
        """Write each table's batches, of which there must be one. Parents come first."""
        if isinstance(self.place, Database):
            from lookalike.io.database.writing import write_tables

            write_tables(self.place, tables, replace=self.replace)
            return
        with ExitStack() as finished:
            for name, batches in tables.items():
                finished.enter_context(written(batches, self.files[name]))
