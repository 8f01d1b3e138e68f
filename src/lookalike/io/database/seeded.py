"""Joining new rows to the tables that the output's migrations have filled.

Such a table may hold the source's rows under other ids, as Django's permissions often do.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import polars as pl

from lookalike.errors import LookalikeError, listing
from lookalike.io.database.targets import Target
from lookalike.io.keys import ForeignKey
from lookalike.io.table import Layout, Table, columns_of


@dataclass(frozen=True)
class Renumbering:
    """For each key to a table that is kept, the output's values in place of the source's."""

    target: Target
    layouts: Mapping[str, Layout]
    kept: Collection[str]
    known: Mapping[str, pl.DataFrame]  # the rows of the tables that come out as they went in
    found: dict[ForeignKey, dict[str, str]] = field(default_factory=dict)

    def checked(self) -> Self:
        """Refuse kept tables that lack a row to which a new row may refer."""
        for name, layout in self.layouts.items():
            is_empty = name in self.known and self.known[name].is_empty()
            if name not in self.kept and not is_empty:
                for key in (key for key in layout.keys.foreign_keys if key.table in self.kept):
                    self._changes(name, key)
        return self

    def applied(self, name: str, frame: pl.DataFrame) -> pl.DataFrame:
        """Return a table's rows with its keys to kept tables in the output's values."""
        for key in self.layouts[name].keys.foreign_keys:
            if key.table in self.kept and key.table != name and not frame.is_empty():
                column, changes = frame[key.columns[0]], self._changes(name, key)
                new = column.cast(pl.String).replace(changes).cast(column.dtype)
                if key.when:  # a polymorphic key, which in other rows refers to another table
                    applies = frame[key.when[0]].cast(pl.String).eq_missing(key.when[1])
                    new = new.zip_with(applies, column)
                frame = frame.with_columns(new)
        return frame

    def _changes(self, child: str, key: ForeignKey) -> dict[str, str]:
        if key.table not in self.known:
            raise LookalikeError(
                f"{key.table!r} already has rows, so it would stay as it is, but the new rows of "
                f"{child!r} refer to new rows of it. Add --replace, or empty it. If it is no "
                "secret, give it `public: true` in the schema."
            )
        if key not in self.found:
            self.found[key] = {}  # so that a cycle of kept tables ends
            self.found[key] = self._matched(child, key)
        return self.found[key]

    def _matched(self, child: str, key: ForeignKey) -> dict[str, str]:
        """Match rows by another unique key, such as a code, and else by the key itself."""
        layout = self.layouts[key.table]
        to = key.to or layout.keys.primary_key
        others = [own for own in layout.keys.distinct if not to[1:] and to[0] not in own]
        names = [*to, *(others[0] if others else ())]
        known = Table(key.table, columns_of(self.known[key.table], layout.dtypes), layout)
        frame = self.applied(key.table, known.as_given(for_text=True))
        query = f"SELECT {self.target.names(names)} FROM {self.target.table(key.table)}"
        ours, theirs = (
            {_texts(row[: len(to)]): _texts(row[len(to) :]) for row in rows}
            for rows in (columns_of(frame, names).rows(), self.target.run(query).all())
        )
        by_name = {name: own for own, name in theirs.items() if name and "None" not in name}
        matches = {own: by_name.get(name, own) for own, name in ours.items()}
        if absent := [", ".join(own) for own, match in matches.items() if match not in theirs]:
            raise LookalikeError(
                f"{key.table!r} already has rows, so it would stay as it is, but it lacks "
                f"{listing(absent)}, to which {child!r} may refer. Add those rows, or --replace."
            )
        return {own[0]: match[0] for own, match in matches.items() if own != match}


def _texts(values: Any) -> tuple[str, ...]:
    return tuple(map(str, values))
