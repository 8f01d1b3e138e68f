"""SQLite's definitions, which it keeps as the statements that made them."""

import re
from collections.abc import Collection

import sqlalchemy
from sqlalchemy import Connection

from lookalike.errors import listing
from lookalike.io.database import sql
from lookalike.io.database.definitions.base import Definitions, Statement

# Quoted text comes first, so that what looks like a comment within it is left alone.
QUOTED_OR_COMMENT = r"""('[^']*'|"[^"]*"|`[^`]*`|\[[^]]*])|--[^\n]*|/\*.*?(?:\*/|$)"""


def definitions(link: Connection, names: Collection[str]) -> Definitions:
    """Read the tables, indexes and views, without their comments.

    A key cannot be taken out of a table's statement, so a table is left out if its parent is.
    """
    found = sql.run(link, "SELECT type, name, tbl_name, sql FROM sqlite_master WHERE sql NOT NULL")
    spelled = {name.lower(): name for name in names}
    tables, after, left_out = {}, [], []
    for kind, name, owner, text in found.all():
        statement = re.sub(QUOTED_OR_COMMENT, lambda own: own[1] or " ", text, flags=re.DOTALL)
        table, subject = spelled.get(owner.lower()), f"the {kind} {name}"
        if kind == "view":
            after.append(Statement(subject, statement))
        elif kind == "index" and table:
            after.append(Statement(subject, statement, table))
        elif (kind == "trigger" and table) or statement.startswith("CREATE VIRTUAL"):
            left_out.append(subject)
        elif table and (absent := [own for own in _parents(link, name) if own not in spelled]):
            left_out.append(f"the definition of {name}, which refers to {listing(absent)}")
        elif table:
            tables[table] = [statement]
    return Definitions(tables=tables, after=after, left_out=left_out)


def _parents(link: Connection, name: str) -> list[str]:
    query = sqlalchemy.text('SELECT DISTINCT "table" FROM pragma_foreign_key_list(:name)')
    return [parent.lower() for parent in link.scalars(query, {"name": name})]
