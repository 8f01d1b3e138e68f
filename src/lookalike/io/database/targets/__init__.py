"""The databases that are written to, with one module for each engine."""

from collections.abc import Mapping, Sequence

from sqlalchemy import Connection

from lookalike.io.database.targets.base import Columns, Target, TargetColumn
from lookalike.io.database.targets.duckdb import DuckDb
from lookalike.io.database.targets.mariadb import MariaDb
from lookalike.io.database.targets.postgres import Postgres
from lookalike.io.database.targets.sqlite import Sqlite
from lookalike.io.fingerprints import Input
from lookalike.io.table import Layout

__all__ = ["Columns", "Target", "TargetColumn", "target_of"]

TARGETS = {"postgresql": Postgres, "sqlite": Sqlite, "mysql": MariaDb, "duckdb": DuckDb}


def target_of(
    link: Connection, layouts: Mapping[str, Layout], inputs: Sequence[Input] = ()
) -> Target:
    """Return the target for these tables. An engine that is not known gets standard SQL."""
    schemas = {name: layout.sql_schema for name, layout in layouts.items()}
    return TARGETS.get(link.dialect.name, Target)(link, schemas, inputs)
