"""The source's own definitions, for the tables that an output does not have yet.

They are SQL, and may hold real constants. So they are read only from a source that is open, and
are never stored in a model file.
"""

from collections.abc import Callable, Collection
from dataclasses import replace

from sqlalchemy import Connection

from lookalike.io.database.connection import Database
from lookalike.io.database.definitions import postgres, sqlite
from lookalike.io.database.definitions.base import Definitions, Statement
from lookalike.io.database.definitions.portable import plain_indexes
from lookalike.io.database.targets import Target, target_of

__all__ = ["Definitions", "Statement", "definitions_for"]

READERS: dict[str, Callable[[Connection, Collection[str]], Definitions]] = {
    "postgresql": postgres.definitions,
    "sqlite": sqlite.definitions,
}


def definitions_for(target: Target, source: Database, names: Collection[str]) -> Definitions:
    """Read all that the target's engine can take of the definitions of these tables."""
    with source.transaction(writes=False) as link:
        indexes = list(plain_indexes(target_of(link), target, names))
        engine = link.dialect.name
        if engine == target.link.dialect.name and engine in READERS:
            return replace(READERS[engine](link, names), plain_indexes=indexes)
    left = "defaults, checks, enums, generated columns, special indexes, views and triggers"
    return Definitions(plain_indexes=indexes, left_out=[f"any {left}, since the engines differ"])
