"""Reading a sample of whole people, which the database draws, from one read-only snapshot.

The rows at the top of each family are chosen by the MD5 of their key, so the sample depends neither
on a seed nor on the order of the rows. Rows that the chosen ones refer to are then read by key.
"""

import hashlib
import sqlite3
import warnings
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
import sqlalchemy
from sqlalchemy import ColumnElement, Connection, Select, func

from lookalike.arrays import Integers
from lookalike.errors import Notice
from lookalike.io.database import families, reader, rows
from lookalike.io.database.catalog import StoredTable
from lookalike.io.database.column_types import sql_type
from lookalike.io.database.connection import Database
from lookalike.io.database.families import Choice, Outline, Outlines, Sampled, choices_for
from lookalike.io.database.reader import Condition
from lookalike.io.keys import ForeignKey
from lookalike.io.scan import Scan
from lookalike.io.table import Table, columns_of

KEYS_AT_ONCE = 1_000
# Chains of references are followed for so many steps, and up to so many times the sample's cells.
MOST_STEPS, MOST_REFERRED = 30, 2
Wanted = Sequence[
    tuple[str, Condition, ForeignKey | None]
]  # rows, and a key that needs no following


def read_sample(
    database: Database,
    names: Sequence[str],
    excluded: Collection[str],
    explained: Callable[[Outlines], Outlines],
) -> tuple[dict[str, Table], dict[str, Sampled]]:
    """Read the named tables, or a sample of them if they are large, and say how they were sampled.

    `explained` adds to the tables' outlines what only a schema and the names can tell.
    """
    with database.transaction(writes=False) as link:
        stored = reader.described(link, names, excluded)
        outlines = explained({name: _outline(link, own, names) for name, own in stored.items()})
        sample = _Sample(database, link, stored, outlines, choices_for(outlines))
        if not sample.choices:
            return {name: sample.read(name, None) for name in names}, {}
        if isinstance(driver := link.connection.driver_connection, sqlite3.Connection):
            driver.create_function("md5", 1, _md5, deterministic=True)
        return sample.tables()


def _outline(link: Connection, stored: StoredTable, among: Sequence[str]) -> Outline:
    ((count,),) = link.execute(func.count().select().select_from(stored.clause)).all()
    keys = [key for key in stored.keys.foreign_keys if key.table in among]
    return Outline(count, (*stored.types,), stored.keys.model_copy(update={"foreign_keys": keys}))


def _md5(text: str) -> str:
    return hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()


class _AsGiven(sqlalchemy.types.UserDefinedType[Any]):
    """The type of values that came from the driver, and go back to it without a cast."""

    cache_ok = True


@dataclass(frozen=True)
class _Sample:
    """The queries of one sample."""

    database: Database
    link: Connection
    stored: Mapping[str, StoredTable]
    outlines: Outlines
    choices: Mapping[str, Choice]
    asked: dict[tuple[str, tuple[str, ...]], set[Any]] = field(
        default_factory=lambda: defaultdict(set)
    )

    def tables(self) -> tuple[dict[str, Table], dict[str, Sampled]]:
        """Read each table's chosen rows, followed by those that are only referred to."""
        chosen = {n: _joined([self.read(n, own) for own in self._chosen(n)]) for n in self.stored}
        with warnings.catch_warnings(action="ignore", category=Notice):  # they were given above
            referred = self._referred()
        tables = {n: _extended(own, referred[n], self.outlines[n]) for n, own in chosen.items()}
        tables = {n: self._cut_off(n, tables, chosen[n].frame.height) for n in tables}
        return tables, {
            name: Sampled(
                self.outlines[name].rows,
                chosen[name].frame.height,
                {
                    (key.columns, key.table): self._children(name, key, tables[key.table].frame)
                    for key in self.outlines[name].keys.foreign_keys
                    if key != choice.parent
                },
            )
            for name, choice in self.choices.items()
        }

    def read(self, name: str, where: Condition | None) -> Table:
        return reader.read_table(self.database, self.link, self.stored[name], self.stored, where)

    def _columns(self, name: str, columns: Sequence[str]) -> list[ColumnElement[Any]]:
        return [self.stored[name].clause.c[column] for column in columns]

    def _select(self, name: str, columns: Sequence[str], where: Condition) -> Select[Any]:
        return sqlalchemy.select(*self._columns(name, columns)).where(where).correlate(None)

    def _chosen(self, name: str) -> list[Condition]:
        """Return conditions that no row meets twice. Joined by OR, they would be slow to plan."""
        if not (choice := self.choices.get(name)):
            return [sqlalchemy.true()]
        if not (key := choice.parent):
            return [self._is_in_share(name)]
        ours = self._columns(name, key.columns)
        theirs = [self._select(key.table, key.to, own) for own in self._chosen(key.table)]
        conditions: list[Condition] = [
            _as_one(ours).in_(sqlalchemy.union_all(*theirs) if theirs[1:] else theirs[0])
        ]
        if not all(self.stored[name].types[column].required for column in key.columns):
            has_none = sqlalchemy.or_(*(column.is_(None) for column in ours))
            return [*conditions, has_none & self._is_in_share(name)]
        return conditions

    @cached_property
    def _people(self) -> dict[str, list[str]]:
        """The column of each sampled table's people, if it has one with enough to choose among."""
        found: dict[str, list[str]] = {name: [] for name in self.choices}
        for name, choice in self.choices.items():
            own = self.outlines[name]
            if own.person and own.person in own.columns and not (choice.parent or own.lists_people):
                (column,) = self._columns(name, [own.person])
                ((count,),) = self.link.execute(func.count(column.distinct()).select()).all()
                found[name] += [own.person] * (count * choice.share >= families.FEWEST_CHOSEN)
        return found

    def _is_in_share(self, name: str) -> Condition:
        """Hash a row's person, or else its key, or else all its values."""
        own, whose = self.outlines[name], self._people[name]

        def text(columns: Sequence[str]) -> list[ColumnElement[str]]:
            return [sqlalchemy.cast(c, sqlalchemy.String) for c in self._columns(name, columns)]

        key = (func.coalesce(part, "") for part in text(own.keys.primary_key or own.columns))
        hashed: ColumnElement[str] = next(key)
        for part in key:
            hashed = hashed.concat(" ").concat(part)
        hashed = func.coalesce(*text(whose), hashed) if whose else hashed
        return func.md5(hashed) < f"{int(self.choices[name].share * 16**8):08x}"

    def _referred(self) -> dict[str, list[Table]]:
        """Read the rows with the highest keys, and all that the sample refers to, step by step."""
        found, cells = defaultdict[str, list[Table]](list), 0
        wanted: Wanted = [
            (name, own, self.choices[name].parent if name in self.choices else None)
            for name in self.stored
            for own in self._chosen(name)
        ]
        further = [own for name in self.choices for own in self._highest(name)]
        for _ in range(MOST_STEPS):
            further += [own for rows_ in wanted for own in self._parents(*rows_)]
            for name, where, _key in further:
                found[name].append(self.read(name, where))
                cells += found[name][-1].frame.height * len(self.stored[name].types)
            wanted, further = further, []
            if cells > MOST_REFERRED * families.SAMPLE_CELLS:
                break
        return found

    def _highest(self, name: str) -> Iterator[tuple[str, Condition, None]]:
        """Find the highest value of each unique column, above which new identifiers start."""
        keys, types = self.outlines[name].keys, self.stored[name].types
        for column in (own[0] for own in keys.distinct if len(own) == 1):
            (values,) = self._columns(name, [column])
            if types[column].dtype.is_integer():
                order = [values.desc()]
            elif types[column].name in ("String", "Text"):  # P-10000 is above P-9999
                order = [func.length(values).desc(), values.desc()]
            else:
                continue
            query = self._select(name, [column], values.is_not(None)).order_by(*order).limit(1)
            yield from self._by_key(name, (column,), query)

    def _parents(
        self, name: str, where: Condition, known: ForeignKey | None
    ) -> Iterator[tuple[str, Condition, None]]:
        for key in self.outlines[name].keys.foreign_keys:
            if key.table in self.choices and key != known:
                query = self._select(name, key.columns, where).distinct()
                yield from self._by_key(key.table, key.to, query)

    def _by_key(
        self, name: str, key: tuple[str, ...], query: Select[Any]
    ) -> Iterator[tuple[str, Condition, None]]:
        """Yield conditions for the rows whose keys a query gives, unless they were asked for."""
        asked = self.asked[name, key]
        found = map(tuple, self.link.execute(query).all())
        new = [v for v in found if None not in v and v not in asked]
        asked.update(new)
        values = new if key[1:] else [value for (value,) in new]
        ours = _as_one([sqlalchemy.type_coerce(c, _AsGiven()) for c in self._columns(name, key)])
        for start in range(0, len(values), KEYS_AT_ONCE):
            yield name, ours.in_(values[start : start + KEYS_AT_ONCE]), None

    def _cut_off(self, name: str, tables: Mapping[str, Table], chosen: int) -> Table:
        """Empty the keys at which a chain of references was not followed to its end."""
        frame = tables[name].frame
        for key in self.outlines[name].keys.foreign_keys if frame.height > chosen else ():
            parents = _texts(tables[key.table].frame, key.to).implode()
            stays = _texts(frame, key.columns).is_in(parents).fill_null(True)
            stays |= pl.Series(np.arange(frame.height) < chosen)
            frame = frame.with_columns(frame[column].set(~stays, None) for column in key.columns)
        return replace(tables[name], frame=frame)

    def _children(self, name: str, key: ForeignKey, parent: pl.DataFrame) -> Integers:
        """Count, among all of a table's rows, the children of each parent that was read."""
        link, stored = self.link, self.stored[name]
        types = {str(at): stored.types[column] for at, column in enumerate(key.columns)}
        types["count"] = sql_type(
            sqlalchemy.BigInteger(), link.dialect.name, required=True, is_key=False
        )
        query = rows.selected(link, stored.clause, {c: stored.types[c] for c in key.columns})
        query = query.add_columns(func.count()).group_by(*self._columns(name, key.columns))
        parents, counts = _texts(parent, key.to), np.zeros(parent.height, dtype=np.int64)
        for batch in rows.typed_frames(link, query, types):
            batch = batch.drop_nulls()
            keys = _texts(batch, batch.columns[:-1])
            counts += (
                parents.replace_strict(keys, batch["count"], default=0).cast(pl.Int64).to_numpy()
            )
        return counts


def _as_one(columns: Sequence[ColumnElement[Any]]) -> ColumnElement[Any]:
    return sqlalchemy.tuple_(*columns) if columns[1:] else columns[0]


def _texts(frame: pl.DataFrame, key: Sequence[str]) -> pl.Series:
    """Write each row's key as one text, which is null if any part is missing."""
    return columns_of(frame, key).select(pl.concat_str(pl.all(), separator="\x1f")).to_series()


def _joined(parts: Sequence[Table]) -> Table:
    filled = [part for part in parts if part.frame.height] or parts[:1]
    return Scan(parts[0].name, [], [], 0).joined(filled)


def _extended(chosen: Table, referred: Sequence[Table], outline: Outline) -> Table:
    """Append the rows that are referred to, each once and unless it is among the chosen."""
    if not referred:
        return chosen
    table = _joined([chosen, *referred])
    key = outline.keys.primary_key or outline.columns
    is_new = columns_of(table.frame, key).to_struct().is_first_distinct().to_numpy()
    is_kept = is_new | (np.arange(len(is_new)) < chosen.frame.height)
    return replace(table, frame=table.frame.filter(is_kept))
