"""A collection of named tables: a mapping of frames, a folder of files, or a database."""

import os
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from lookalike.errors import LookalikeError, listing, naming
from lookalike.io.database import Database
from lookalike.io.database.families import Outlines, Sampled
from lookalike.io.decoding import encoded, named_encoding
from lookalike.io.files import name_of, tables_among
from lookalike.io.scan import Scan, read
from lookalike.io.table import Table

MAX_TABLES = 1_000


def is_several(data: object) -> bool:
    """Whether the data is a set of named tables, which may be a set of one."""
    if isinstance(data, str | os.PathLike):
        return Database.named(data) is not None or (Path(data).is_dir() and not Scan.of(data))
    return isinstance(data, Mapping)


def read_several(
    data: object, only: Collection[str] = (), exclude: Collection[str] = ()
) -> dict[str, Table]:
    """Read all tables, or those named in `only`, but none to `exclude`. One may have no rows."""
    if database := Database.named(data):
        from lookalike.io.database import reader

        return reader.read_tables(
            database, *chosen(reader.table_names(database), only, exclude, database)
        )
    sources = _sources(data)
    tables = {}
    for name in chosen(list(sources), only, exclude, "The dict" if sources is data else data)[0]:
        with naming(None if isinstance(sources[name], str | os.PathLike) else f"Table {name!r}"):
            tables[name] = replace(read(sources[name], may_be_empty=True), name=name)
    return tables


def sample_several(
    data: object,
    only: Collection[str],
    exclude: Collection[str],
    explained: Callable[[Outlines], Outlines],
) -> tuple[dict[str, Table], dict[str, Sampled]]:
    """Read as `read_several` does, but only a sample of a large database, with how it was drawn."""
    if not (database := Database.named(data)):
        return read_several(data, only, exclude), {}
    from lookalike.io.database import reader, sampling

    names, excluded = chosen(reader.table_names(database), only, exclude, database)
    return sampling.read_sample(database, names, excluded, explained)


def one_of(data: object, name: str, exclude: Collection[str] = ()) -> object:
    """Select one table of a collection, without reading its rows."""
    if database := Database.named(data):
        from lookalike.io.database import reader

        chosen(reader.table_names(database), [name], exclude, database)
        return reader.TablePiece(database, name).scan()
    sources = _sources(data)
    chosen(list(sources), [name], exclude, "The dict" if sources is data else data)
    return sources[name]


def _sources(data: object) -> Mapping[str, object]:
    if isinstance(data, Mapping):
        return data
    if not isinstance(data, str | os.PathLike) or not Path(data).is_dir():
        raise LookalikeError("Expected several tables: a folder, a database or a dict of frames.")
    files: dict[str, Path] = {}
    for path in tables_among(Path(data).iterdir()):
        if (other := files.setdefault(name_of(path), path)) != path:
            raise LookalikeError(f"{other} and {path.name} name the same table. Remove one.")
    return {name: encoded(path, named_encoding(data)) for name, path in files.items()}


def chosen(
    names: list[str], only: Collection[str], exclude: Collection[str], where: object
) -> tuple[list[str], set[str]]:
    """Return the tables to take, and those that a name or a pattern such as `audit_*` excludes."""
    if not all(isinstance(name, str) for name in names):
        raise LookalikeError(f"The names of tables must be text, not {listing(names)}.")
    if unknown := [name for name in only if name not in names]:
        raise LookalikeError(f"{where} has no table {listing(unknown)}. It has {listing(names)}.")
    matches = {
        pattern: [pattern] if pattern in names else [n for n in names if fnmatchcase(n, pattern)]
        for pattern in exclude
    }
    if idle := [pattern for pattern in matches if not matches[pattern]]:
        raise LookalikeError(
            f"{where} has no table {listing(idle)} to exclude. It has {listing(names)}."
        )
    excluded = {name for own in matches.values() for name in own}
    names = [name for name in names if (name in only or not only) and name not in excluded]
    if excluded and not names:
        raise LookalikeError(f"{listing(exclude)} excludes every table. Exclude fewer.")
    if not 0 < len(names) <= MAX_TABLES:
        raise LookalikeError(
            f"{where} holds {len(names):,} tables. It must hold 1 to {MAX_TABLES:,}."
        )
    return names, excluded
