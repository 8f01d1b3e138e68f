"""Several tables at once: a mapping of frames, a folder of files, or a database."""

import os
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from lookalike.errors import LookalikeError, listing, naming
from lookalike.io.database import Database
from lookalike.io.files import files_in, read
from lookalike.io.table import Table

MAX_TABLES = 1_000


def is_several(data: object) -> bool:
    """Whether the data is a set of named tables, which may be a set of one."""
    if isinstance(data, str | os.PathLike):
        return Database.named(data) is not None or Path(data).is_dir()
    return isinstance(data, Mapping)


def read_several(data: object, only: Collection[str] = ()) -> dict[str, Table]:
    """Every table by its name, or only some. A table may have no rows."""
    if database := Database.named(data):
        from lookalike.io.database import reading

        return reading.read_tables(database, _chosen(reading.table_names(database), only, database))
    if not is_several(data):
        raise LookalikeError("Expected several tables: a folder, a database or a dict of frames.")
    sources = data if isinstance(data, Mapping) else files_in(Path(str(data)))
    tables = {}
    for name in _chosen(list(sources), only, "The dict" if sources is data else data):
        with naming(None if isinstance(sources[name], str | os.PathLike) else f"Table {name!r}"):
            tables[name] = replace(read(sources[name], may_be_empty=True), name=name)
    return tables


def _chosen(names: list[str], only: Collection[str], where: object) -> list[str]:
    if not all(isinstance(name, str) for name in names):
        raise LookalikeError(f"The names of tables must be text, not {listing(names)}.")
    if unknown := [name for name in only if name not in names]:
        raise LookalikeError(f"{where} has no table {listing(unknown)}. It has {listing(names)}.")
    names = [name for name in names if name in only or not only]
    if not 0 < len(names) <= MAX_TABLES:
        raise LookalikeError(f"{where} holds {len(names):,} tables. It takes 1 to {MAX_TABLES:,}.")
    return names
