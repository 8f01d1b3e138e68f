"""The keys of a table, as a database or a schema states them."""

from typing import Annotated

from pydantic import BeforeValidator

from lookalike.records import Record

Names = Annotated[
    tuple[str, ...], BeforeValidator(lambda names: (names,) if isinstance(names, str) else names)
]
Condition = tuple[str, Annotated[str, BeforeValidator(str)]]  # a column, and its value as text


class ForeignKey(Record):
    """Columns that refer to a row of `table`: to its columns `to`, or else to its primary key.

    A key that is not `enforced` may have orphans, and is never written as a constraint. Nor is a
    polymorphic key, which holds only `when` another column has a given value.
    """

    columns: Names
    table: str
    to: Names = ()
    when: Condition | None = None
    enforced: bool = True


class Keys(Record):
    """A table's primary key, foreign keys and unique constraints."""

    primary_key: Names = ()
    foreign_keys: list[ForeignKey] = []
    unique: list[Names] = []

    @property
    def distinct(self) -> list[tuple[str, ...]]:
        """Every set of columns in which no two rows agree."""
        return list(dict.fromkeys(filter(None, [self.primary_key, *self.unique])))

    @property
    def referring(self) -> list[str]:
        """The columns of the foreign keys."""
        return list(dict.fromkeys(name for key in self.foreign_keys for name in key.columns))
