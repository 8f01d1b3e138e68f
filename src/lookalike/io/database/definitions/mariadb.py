"""MariaDB's definitions, as SHOW CREATE gives them."""

import re
from collections.abc import Collection

from lookalike.io.database.definitions.base import Definitions, Statement
from lookalike.io.database.targets import Target

TEXT = r"'(?:[^'\\]|\\.|'')*'"
# What is private to the source. Quoted text is matched too, so that nothing within it is changed.
PRIVATE_OR_QUOTED = (
    rf" (?:COMMENT|DATA DIRECTORY|INDEX DIRECTORY) ?=? ?{TEXT}| AUTO_INCREMENT=\d+"
    rf"| DEFINER=`[^`]*`(?:@`[^`]*`)?|({TEXT}|`[^`]*`)"
)
# Other engines may keep their rows in another table or on another server.
LOCAL_ENGINE = r"\n\) ENGINE=(InnoDB|MyISAM|Aria)\b"
VIEWS = "SELECT table_name FROM information_schema.views WHERE table_schema = DATABASE()"


def definitions(source: Target, names: Collection[str]) -> Definitions:
    """Read the tables and views. One that names the source's database would lead back to it."""
    own_name = source.names([str(source.link.dialect.default_schema_name)]) + "."
    left_out = [f"the trigger {name}" for name in source.triggers(names)]

    def shown(kind: str, name: str) -> list[str]:
        text = source.run(f"SHOW CREATE {kind} {source.table(name)}").one()[1]
        if own_name in text or (kind == "table" and not re.search(LOCAL_ENGINE, text)):
            left_out.append(f"the definition of the {kind} {name}, which reaches outside it")
            return []
        return [re.sub(PRIVATE_OR_QUOTED, lambda own: own[1] or "", text)]

    source.run("SET SESSION sql_mode = '', sql_quote_show_create = 1")
    tables = {name: steps for name in names if (steps := shown("table", name))}
    views = source.run(VIEWS).scalars().all()
    after = [Statement(f"the view {name}", shown("view", name)) for name in views]
    return Definitions(tables=tables, after=after, left_out=left_out)
