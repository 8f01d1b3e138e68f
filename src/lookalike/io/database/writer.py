"""Writing a sample to a database: all of it or none, and never to the source."""

import shutil
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Self

import polars as pl

from lookalike.errors import LookalikeError, Notice, listing, naming
from lookalike.io.atomic import check_writable, replacing
from lookalike.io.chunks import Chunk
from lookalike.io.database import identity
from lookalike.io.database.connection import Database
from lookalike.io.database.creation import Creation
from lookalike.io.database.definitions import Definitions, copied_definitions, plain_definitions
from lookalike.io.database.plan import Plan
from lookalike.io.database.seeded import Renumbering
from lookalike.io.database.targets import Target, target_of
from lookalike.io.database.values import values_for
from lookalike.io.fingerprints import Input, is_among
from lookalike.io.table import Layout, Table


@dataclass(frozen=True)
class DatabaseWriter:
    """A database as the destination of a job."""

    database: Database
    inputs: Sequence[Input]
    replace: bool
    known: Mapping[str, pl.DataFrame]  # the rows of the tables that come out as they went in
    definitions: Definitions = field(default_factory=Definitions)

    def prepared(self, layouts: Mapping[str, Layout], source: Database | None) -> Self:
        """Refuse early an output that cannot take these tables, and read the source's definitions.

        Nothing is written.
        """
        database, new = self.database, list(layouts)
        self._check_file()
        with database.transaction(writes=False) if self._exists else nullcontext() as link:
            if link:
                new = list(self._planned(target_of(link, layouts, self.inputs), layouts)[0].new)
            if not source or not new:
                return self
            with source.transaction(writes=False) as theirs:
                origin = target_of(theirs, layouts)
                if source.engine != database.engine:
                    found = plain_definitions(origin, new, "the engines differ")
                elif link and identity.is_same_database(link, theirs):
                    found = plain_definitions(origin, new, "they could lead back to the source")
                else:
                    found = copied_definitions(origin, new)
        return replace(self, definitions=found)

    def write(self, chunks: Iterable[Chunk]) -> None:
        """Create the tables that are missing, and load each chunk's batches, parents first."""
        chunks = iter(chunks)
        streams = {name: map(Table.whole, batches) for name, batches in next(chunks).items()}
        firsts = {name: next(batches) for name, batches in streams.items()}
        layouts = {name: table.layout for name, table in firsts.items()}
        first = {name: chain([firsts[name]], streams[name]) for name in streams}
        self._check_file()  # much may have changed during a long fit
        with self._opened() as database, database.transaction(writes=True) as link:
            target = target_of(link, layouts, self.inputs)
            plan, renumbering = self._planned(target, layouts)
            creation = Creation(target, self.definitions, {n: firsts[n] for n in plan.new})
            written = [name for name in layouts if name not in plan.kept]
            with target.undoing(plan.filled):
                creation.create_tables()
                if not target.defines_late:
                    creation.finish()
                if plan.emptied:
                    target.empty(plan.filled)
                with target.loading(written):
                    _load(creation, renumbering, written, chain([first], chunks))
                if target.defines_late:
                    creation.finish()
                triggers = target.triggers(plan.filled)
                target.advance(written)
        notices = list(creation.notices())
        if plan.kept:
            notices.append(f"{listing(plan.kept)} already had rows, and stayed as they were.")
        if triggers:
            notices.append(f"The output's triggers may have changed rows: {listing(triggers)}.")
        for notice in notices:
            warnings.warn(notice, Notice, stacklevel=2)

    @property
    def _exists(self) -> bool:
        return not self.database.file or self.database.file.exists()

    def _check_file(self) -> None:
        if not (file := self.database.file):
            return
        if is_among(file, self.inputs):
            raise _is_the_source(self.database)
        if file.exists() and file.stat().st_nlink > 1:
            raise LookalikeError(
                f"{file} has a hard link, so another file would change with it. Name another file."
            )
        if self.database.engine == "duckdb" and Path(f"{file.resolve()}.wal").exists():
            raise LookalikeError(f"{file} is open, or was not closed. Close it in DuckDB.")
        check_writable(file)

    def _planned(self, target: Target, layouts: Mapping[str, Layout]) -> tuple[Plan, Renumbering]:
        schemas = {target.address(name)[0] for name in layouts}
        if not self.database.file and target.is_source(schemas):
            raise _is_the_source(self.database)
        empty = [name for name, frame in self.known.items() if frame.is_empty()]
        with naming(self.database):
            plan = Plan.of(target, layouts, empty, replace=self.replace)
            return plan, Renumbering(target, layouts, plan.kept, self.known).checked()

    @contextmanager
    def _opened(self) -> Iterator[Database]:
        """Yield the database to write to. A new file, and any DuckDB file, is a scratch file."""
        database, file = self.database, self.database.file
        if not file or (file.exists() and database.engine == "sqlite"):
            yield database
            return
        with replacing(file) as scratch:
            if file.exists():
                shutil.copyfile(file, scratch)
            elif database.engine == "duckdb":
                scratch.unlink()  # DuckDB takes an empty file for a damaged one
            yield Database(database.url.set(database=str(scratch)))


def _load(
    creation: Creation, renumbering: Renumbering, names: Sequence[str], chunks: Iterable[Chunk]
) -> None:
    target = creation.target
    columns = target.columns(names)
    for chunk in chunks:
        for name in (name for name in chunk if name in columns):
            for batch in map(Table.whole, chunk[name]):
                if creation.make_room(name, batch):
                    columns |= target.columns([name])
                batch = replace(batch, frame=renumbering.applied(name, batch.frame))
                if batch.frame.height:
                    target.load(name, values_for(target, batch, columns[name]))


def _is_the_source(database: Database) -> LookalikeError:
    return LookalikeError(
        f"{database} is the source, and is never written to. Name another database."
    )
