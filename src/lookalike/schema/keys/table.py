"""A table as the search for keys sees it: its likely key, and the names that may refer to it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import polars as pl

from lookalike.io import ForeignKey, Keys, columns_of
from lookalike.schema.headers import Header
from lookalike.schema.inclusion import Values
from lookalike.schema.keys.joins import NO_PARENT, parent_rows
from lookalike.summaries.precision import is_whole

ENDINGS = ("id", "key", "code", "no", "nr", "num", "number", "uuid", "ref", "fk", "")
GENERIC = (*ENDINGS, "name", "date", "index")


@lru_cache(maxsize=10_000)
def bare_name(name: str) -> str:
    """Reduce a name to its letters and digits, in lower case."""
    return re.sub(r"[\W_]", "", name.lower())


@lru_cache(maxsize=10_000)
def unprefixed(name: str) -> str:
    """Return a bare name without its table's initials: custkey, for o_custkey."""
    return bare_name(re.sub(r"^[A-Za-z]{1,2}_", "", name))


@dataclass(frozen=True, eq=False)
class KeyedTable:
    """A table's rows, with the keys that its database or its schema states."""

    name: str
    frame: pl.DataFrame
    stated: Keys

    @cached_property
    def names_for_rows(self) -> set[str]:
        """Likely names of a column that refers to this table: categoryid, for dim_categories."""
        words = Header.of(self.name).words
        stems = {"".join(words), "".join(words[1:]), "".join(words[1:-1]), bare_name(self.name)} - {
            ""
        }
        plurals = {"s$": "", "es$": "", "ies$": "y", "people$": "person", "$": ""}
        singular = {re.sub(*rule, stem) for stem in stems for rule in plurals.items()}
        return {stem + ending for stem in singular for ending in ENDINGS}

    @cached_property
    def full_names(self) -> tuple[str, ...]:
        """Those of `names_for_rows` that end as a key does, and are too long to match by chance."""
        keys = (name for name in self.names_for_rows if name.endswith(("id", "key", "code")))
        return tuple(name for name in keys if len(name) > 4)

    @cached_property
    def noun(self) -> str:
        """The last word of the table's name."""
        return "".join(Header.of(self.name).words[-1:])

    @cached_property
    def lists_people(self) -> bool:
        details = (Header.of(name).detail for name in self.frame.columns)
        return Header.of(self.name).names_a_person or any(own == "last_name" for own in details)

    @cached_property
    def values(self) -> dict[str, Values]:
        """The values of each column of texts or whole numbers that has any."""
        columns = (c for c in self.frame if c.dtype != pl.Date and self.could_be_key(c.name))
        return {c.name: Values(self.name, c.drop_nulls()) for c in columns if c.count()}

    def targets(self, foreign_keys: Sequence[ForeignKey]) -> Iterator[Values]:
        """Yield the unique columns that a key may point to. Numbers must be named as keys."""
        referring = {name for key in foreign_keys for name in key.columns}
        for name, own in self.values.items():
            is_key = name == self.key or (name,) in self.stated.unique or self.is_named_as_key(name)
            if (own.is_text or is_key) and name not in referring and own.is_unique:
                yield from [own] * (len(own.column) > 1)

    def is_distinct(self, *names: str) -> bool:
        columns = columns_of(self.frame, names)
        return not any(c.has_nulls() for c in columns) and not columns.is_duplicated().any()

    def could_be_key(self, name: str) -> bool:
        column = self.frame[name]
        return column.dtype == pl.String or column.dtype == pl.Date or is_whole(column)

    @cached_property
    def key(self) -> str | None:
        """The single column that identifies the rows, if there is one."""
        if self.stated.primary_key:
            return self.stated.primary_key[0] if len(self.stated.primary_key) == 1 else None
        names = self.frame.columns
        own = [n for n in names if bare_name(n) in self.names_for_rows and self.is_named_as_key(n)]
        likely = [*own, *(name for name in names if bare_name(name) in ENDINGS[:-1]), *names[:1]]
        return next((n for n in likely if self.could_be_key(n) and self.is_distinct(n)), None)

    def is_named_as_key(self, name: str) -> bool:
        header = Header.of(name)
        return (
            header.is_identifier or header.is_numbering or bare_name(name).endswith(("id", "key"))
        )

    def is_called(self, label: str) -> bool:
        """Whether a label is the name of one row: OrderLine, for shop_order_lines."""
        return bare_name(label) + "id" in self.names_for_rows

    def aim_of(self, key: ForeignKey) -> tuple[str, ...]:
        """The columns that a key into this table refers to, if they exist."""
        to = key.to or self.stated.primary_key or tuple(filter(None, [self.key]))
        return to if set(to) <= set(self.frame.columns) else ()

    def aimed_at(self, key: ForeignKey) -> pl.DataFrame:
        return columns_of(self.frame, self.aim_of(key))

    def share_found(self, names: Sequence[str], parent: "KeyedTable", to: Sequence[str]) -> float:
        """Among the rows with a key, the share whose key exists in the parent."""
        rows = parent_rows(columns_of(self.frame, names), columns_of(parent.frame, to))
        return float((rows >= 0).sum() / max((rows != NO_PARENT).sum(), 1))
