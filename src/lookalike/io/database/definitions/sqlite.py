"""SQLite's definitions, which it keeps as the statements that made them."""

import re
from collections.abc import Collection

from lookalike.io.database.definitions.base import Definitions, Statement
from lookalike.io.database.targets import Target

# Quoted text comes first, so that what looks like a comment within it is left alone.
QUOTED_OR_COMMENT = r"""('[^']*'|"[^"]*"|`[^`]*`|\[[^]]*])|--[^\n]*|/\*.*?(?:\*/|$)"""


def definitions(source: Target, names: Collection[str]) -> Definitions:
    """Read the tables, indexes and views, without their comments."""
    found = source.run("SELECT type, name, tbl_name, sql FROM sqlite_master WHERE sql NOT NULL")
    spelled = {source.key(name): name for name in names}
    tables, after, left_out = {}, [], []
    for kind, name, owner, text in found:
        statement = re.sub(QUOTED_OR_COMMENT, lambda own: own[1] or " ", text, flags=re.DOTALL)
        table, subject = spelled.get(source.key(owner)), f"the {kind} {name}"
        if kind == "view":  # SQLite looks for a view's tables only when the view is read
            probe = f"SELECT * FROM {source.table(name)} LIMIT 0"
            after.append(Statement(subject, [statement, probe]))
        elif table and kind == "index":
            after.append(Statement(subject, [statement], table))
        elif table and kind == "trigger":
            left_out.append(subject)
        elif table:
            tables[table] = [statement]
    return Definitions(tables=tables, after=after, left_out=left_out)
