"""Definitions as statements, in the order in which they are run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Statement:
    """A definition that the output can do without. If its SQL fails, a notice names its subject."""

    subject: str
    steps: Sequence[str]
    table: str | None = None  # the table that it adds to, if any


@dataclass(frozen=True)
class Definitions:
    """What makes new tables like the source's."""

    before: Sequence[str] = ()  # what tables are built from, which the output may already have
    tables: Mapping[str, Sequence[str]] = field(default_factory=dict)  # each with its partitions
    after: Sequence[Statement] = ()  # what is added once the rows are in
    # The columns of the plain indexes, which even a table with generic types can have
    indexes: Mapping[str, Sequence[Sequence[str]]] = field(default_factory=dict)
    left_out: Sequence[str] = ()
