"""The keys of a table, as a database or a schema states them."""

from typing import Annotated

from pydantic import BeforeValidator

from lookalike.records import Record

Names = Annotated[
    tuple[str, ...], BeforeValidator(lambda names: (names,) if isinstance(names, str) else names)
]


class ForeignKey(Record):
    """Columns that refer to a row of `table`: to its columns `to`, or else to its primary key."""

    columns: Names
    table: str
    to: Names = ()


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
