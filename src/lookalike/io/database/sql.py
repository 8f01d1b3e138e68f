"""Quoting names, and running a statement exactly as it is written."""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import Connection, CursorResult


def run(link: Connection, statement: str) -> "CursorResult[*tuple[Any, ...]]":
    """Run a statement in which no character stands for a parameter."""
    return link.exec_driver_sql(statement, execution_options={"no_parameters": True})


def quoted(link: Connection, names: Iterable[str | None], separator: str = ", ") -> str:
    """Quote and join names, leaving out any None."""
    mark = link.dialect.identifier_preparer.initial_quote
    escaped = (name.replace(mark, mark * 2) for name in names if name is not None)
    return separator.join(f"{mark}{name}{mark}" for name in escaped)
