"""What a database demands of a table's rows besides its keys and types, in the database's SQL."""

from typing import Literal

from lookalike.records import Record


class SqlConstraint(Record):
    """A condition on each row, a generated column, or a unique index.

    `terms` holds the condition, the column's formula, or the expressions of the index. The bounds
    of a table's partitions are a condition too. An exclusion constraint is known only by its name.
    """

    name: str  # of a generated column, the column's
    kind: Literal["check", "bounds", "generated", "unique", "exclusion"]
    dialect: str  # as sqlglot calls it
    terms: list[str]
    where: str | None = None  # the rows that it applies to, if not all
    column: str | None = None  # for which the check of a domain says VALUE
    is_validated: bool = True  # whether the rows that are there already must meet it
    nulls_differ: bool = True  # whether a unique index allows any number of missing values
