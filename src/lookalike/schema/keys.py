"""Infer the keys of related tables from their column names and values."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
import polars as pl

from lookalike.arrays import Integers
from lookalike.io import ForeignKey, Keys, cast_like, columns_of
from lookalike.schema.headers import Header
from lookalike.summaries.precision import is_whole

NO_PARENT, ORPHAN = -1, -2
ENDINGS = ("id", "key", "code", "no", "nr", "num", "number", "uuid", "ref", "fk", "")
OWN_PARENT = r"(parent|manager|supervisor|mgr)(id|key|no)"
COUNTERS = frozenset(["line", "seq", "sequence", "position", "item", "visit", "step", "version"])
# Columns are unique by design if this many rows repeat once a column is resampled. The value is a
# judgement: a lower one finds more keys in short tables, and more false keys.
BY_CHANCE = 5
Rank = tuple[int, int]  # the confidence in a foreign key, then the number of rows of its parent


def parent_rows(child: pl.DataFrame, parent: pl.DataFrame) -> Integers:
    """For each child row, return the index of the parent row with the same key.

    The result is `NO_PARENT` where the key is missing, and `ORPHAN` where no parent row has it.
    """
    ours, theirs = {}, {}
    for name, pair in enumerate(zip(child, parent, strict=True)):
        if pair[0].dtype != pair[1].dtype:
            pair = cast_like(pair[0], pl.String()), cast_like(pair[1], pl.String())
        ours[str(name)], theirs[str(name)] = pair
    keys = list(ours)
    listed = pl.DataFrame(theirs).with_row_index("row").unique(keys, keep="first")
    found = pl.DataFrame(ours).join(listed, on=keys, how="left", maintain_order="left")
    missing = pl.when(pl.any_horizontal(pl.col(keys).is_null())).then(NO_PARENT).otherwise(ORPHAN)
    return found.select(pl.col("row").cast(pl.Int64).fill_null(missing)).to_series().to_numpy()


def find_keys(frames: Mapping[str, pl.DataFrame], stated: Mapping[str, Keys]) -> dict[str, Keys]:
    """Return the declared keys, plus the keys that names suggest and values confirm."""
    tables = [_Table(name, frame, stated[name]) for name, frame in frames.items()]
    found = {table.name: _single_keys(table, tables) for table in tables}
    found = {table.name: _with_pairs(table, found[table.name], tables) for table in tables}
    return {table.name: _with_composites(table, found, tables) for table in tables}


def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


@dataclass(frozen=True, eq=False)
class _Table:
    name: str
    frame: pl.DataFrame
    stated: Keys

    @cached_property
    def names_for_rows(self) -> set[str]:
        """Likely names of a column that refers to this table: categoryid, for dim_categories."""
        words = Header.of(self.name).words
        stems = {"".join(words), "".join(words[1:]), "".join(words[1:-1]), _bare(self.name)} - {""}
        plurals = {"s$": "", "es$": "", "ies$": "y", "people$": "person", "$": ""}
        singular = {re.sub(*rule, stem) for stem in stems for rule in plurals.items()}
        return {stem + ending for stem in singular for ending in ENDINGS}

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
        own = [n for n in names if _bare(n) in self.names_for_rows and self.is_named_as_key(n)]
        likely = [*own, *(name for name in names if _bare(name) in ENDINGS[:-1]), *names[:1]]
        return next((n for n in likely if self.could_be_key(n) and self.is_distinct(n)), None)

    def is_named_as_key(self, name: str) -> bool:
        header = Header.of(name)
        return header.is_identifier or header.is_numbering or _bare(name).endswith("id")

    def share_found(self, names: Sequence[str], parent: "_Table", to: Sequence[str]) -> float:
        """Among the rows with a key, the share whose key exists in the parent."""
        rows = parent_rows(columns_of(self.frame, names), columns_of(parent.frame, to))
        return float((rows >= 0).sum() / max((rows != NO_PARENT).sum(), 1))


def _single_keys(table: _Table, tables: list[_Table]) -> Keys:
    foreign_keys = list(table.stated.foreign_keys)
    for name in table.frame.columns:
        if name not in table.stated.referring and table.could_be_key(name):
            matches = [match for parent in tables for match in _matches(table, name, parent)]
            foreign_keys += [max(matches, key=lambda match: match[0])[1]] if matches else []
    key, primary_key = table.key, table.stated.primary_key
    if key and not primary_key:
        is_referred_to = any(_matches_any(child, table) for child in tables if child is not table)
        if table.is_named_as_key(key) or is_referred_to:
            primary_key = (key,)
    return Keys(primary_key=primary_key, foreign_keys=foreign_keys, unique=table.stated.unique)


def _matches_any(child: _Table, parent: _Table) -> bool:
    stated = any(key.table == parent.name and not key.to for key in child.stated.foreign_keys)
    names = filter(child.could_be_key, child.frame.columns)
    return stated or any(any(_matches(child, name, parent)) for name in names)


def _matches(child: _Table, name: str, parent: _Table) -> Iterator[tuple[Rank, ForeignKey]]:
    """Yield the foreign key from a column to a parent, if it is one, with a rank to compare by."""
    if not parent.key or (child is parent and name == parent.key):
        return
    bare, key = _bare(name), _bare(parent.key)
    if name == child.key and bare in child.names_for_rows | {"id"}:
        return
    full_names = {n for n in parent.names_for_rows if n.endswith(("id", "key", "code"))}
    is_code = parent.frame[parent.key].head(100).cast(pl.String).str.contains(r"^\S*\D\S*\d$").all()
    if bare in parent.names_for_rows:
        confidence, least = 3, 0.5 if bare in full_names else 0.9
    elif bare.endswith(tuple(full_names)) or (child is parent and re.fullmatch(OWN_PARENT, bare)):
        confidence, least = 2, 0.9
    elif bare == key and key not in (*ENDINGS, "name", "date", "index"):
        confidence, least = 1, 0.9
    elif is_code and child.frame[name].dtype == parent.frame[parent.key].dtype == pl.String:
        confidence, least = 0, 0.99
    else:
        return
    is_larger = (child.frame.height, parent.name) > (parent.frame.height, child.name)
    # If each could refer to the other, the larger table is the parent.
    if confidence < 2 and name == child.key and is_larger:
        return
    if child.share_found([name], parent, [parent.key]) >= least:
        found = ForeignKey(columns=(name,), table=parent.name, to=(parent.key,))
        yield (confidence, parent.frame.height), found


def _with_pairs(table: _Table, keys: Keys, tables: list[_Table]) -> Keys:
    """Add one-to-one keys, a link table's pair of keys, and pairs such as (order, line)."""
    frame, primary_key, unique = table.frame, keys.primary_key, list(keys.unique)
    if table.stated.primary_key:
        return keys
    rng, referring = np.random.default_rng(0), keys.referring

    def counts(name: str) -> bool:
        header = Header.of(name)
        return frame[name].dtype.is_temporal() or header.is_numbering or header.has(COUNTERS)

    def is_shared(pair: tuple[str, ...]) -> bool:
        others = (t for t in tables if t is not table and set(pair) <= set(t.frame.columns))
        children = (t for t in others if t.share_found(pair, table, pair) >= 0.9)
        return any(not child.is_distinct(*pair) for child in children)

    pairs = list(combinations(referring[:6], 2))
    pairs += [(a, b) for a in referring[:6] for b in frame.columns[:6] if a != b and counts(b)]
    pairs += filter(is_shared, combinations(frame.columns[:3], 2))
    for names in [*((name,) for name in referring), *pairs]:
        is_known = any(set(known) <= set(names) for known in (primary_key, *unique) if known)
        if is_known or not table.is_distinct(*names):
            continue
        redrawn = frame[names[-1]].gather(rng.integers(frame.height, size=frame.height))
        repeats = columns_of(frame, names).with_columns(redrawn).is_duplicated().sum()
        if not primary_key and (len(names) > 1 or repeats >= BY_CHANCE):
            primary_key = names
        elif len(names) > 1 and set(names) <= set(referring) and repeats >= 4 * BY_CHANCE:
            unique.append(names)
    return keys.model_copy(update={"primary_key": primary_key, "unique": unique})


def _with_composites(table: _Table, found: Mapping[str, Keys], tables: list[_Table]) -> Keys:
    """Add composite foreign keys. Each replaces the foreign keys on its individual columns."""
    keys = found[table.name]
    for parent in tables:
        pair = found[parent.name].primary_key
        is_there = len(pair) > 1 and parent is not table and set(pair) <= set(table.frame.columns)
        is_larger = (table.frame.height, parent.name) > (parent.frame.height, table.name)
        if not is_there or set(pair) & set(table.stated.referring):
            continue
        is_twin = set(pair) == set(keys.primary_key)
        if not (is_twin and is_larger) and table.share_found(pair, parent, pair) >= 0.99:
            others = [key for key in keys.foreign_keys if not set(key.columns) <= set(pair)]
            composite = ForeignKey(columns=pair, table=parent.name, to=pair)
            keys = keys.model_copy(update={"foreign_keys": [*others, composite]})
    return keys
