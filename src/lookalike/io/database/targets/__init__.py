"""The databases that are written to, with one module for each engine."""

from sqlalchemy import Connection

from lookalike.io.database.targets.base import Reference, Target, TargetColumn
from lookalike.io.database.targets.postgres import Postgres
from lookalike.io.database.targets.sqlite import Sqlite

__all__ = ["Reference", "Target", "TargetColumn", "target_of"]

TARGETS: dict[str, type[Target]] = {"postgresql": Postgres, "sqlite": Sqlite}


def target_of(link: Connection) -> Target:
    """Return the target for a connection's engine. An unknown engine gets standard SQL."""
    return TARGETS.get(link.dialect.name, Target)(link)
