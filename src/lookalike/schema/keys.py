"""Infer the keys of related tables from their column names and values."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from lookalike.arrays import Integers
from lookalike.io import ForeignKey, Keys, cast_like, columns_of
from lookalike.schema.headers import MEASURES, PEOPLE, PRICES, Header, word_set
from lookalike.schema.inclusion import LEAST_SHARE, Hint, Targets, Values
from lookalike.summaries import MIN_PEOPLE
from lookalike.summaries.precision import is_whole

NO_PARENT, ORPHAN = -1, -2
ENDINGS = ("id", "key", "code", "no", "nr", "num", "number", "uuid", "ref", "fk", "")
GENERIC = (*ENDINGS, "name", "date", "index")
OWN_PARENT = r"(parent|manager|supervisor|mgr)(id|key|no)"
COUNTERS = frozenset(["line", "seq", "sequence", "position", "item", "visit", "step", "version"])
# Columns are unique by design if this many rows repeat once a column is resampled. The value is a
# judgement: a lower one finds more keys in short tables, and more false keys.
BY_CHANCE = 5
MOST_DROPPED = 0.02  # of a found key's rows may be orphans, for it to be enforced; a judgement
MOST_TYPES = 1_000  # of a polymorphic key
POINTERS = word_set("id key sk fk ref uuid by to via")
QUANTITIES = (MEASURES | PRICES) | word_set(
    "quantity qty count total amount sum size rating stars score level points percent pct number "
    "cost num position line duration length weight height stock units minute minutes seconds"
)
SUPERIORS = word_set("parent manager mgr boss supervisor reports mentor referred invited")
ROLES = PEOPLE | SUPERIORS | word_set("by rep representative agent assignee assigned creator clerk")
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


def find_keys(
    frames: Mapping[str, pl.DataFrame], stated: Mapping[str, Keys], *, may_enforce: bool
) -> dict[str, Keys]:
    """Return the declared keys, plus those that the names and the values give away."""
    tables = {name: _Table(name, frame, stated[name]) for name, frame in frames.items()}
    listed = list(tables.values())
    foreign = {table.name: _by_names(table, listed) for table in listed}
    targets = Targets([own for table in listed for own in table.targets(foreign[table.name])])
    for table in listed:
        foreign[table.name] = _with_polymorphic(table, foreign[table.name], tables, targets)
        foreign[table.name] += _by_values(table, foreign[table.name], tables, targets)
    aims = {(key.table, key.to) for own in foreign.values() for key in own}
    found = {}
    for table in listed:
        primary_key = table.stated.primary_key
        if not primary_key and (key := table.key):
            is_referred_to = aims & {(table.name, ()), (table.name, (key,))}
            primary_key = (key,) if is_referred_to or table.is_named_as_key(key) else ()
        keys = Keys(
            primary_key=primary_key, foreign_keys=foreign[table.name], unique=table.stated.unique
        )
        found[table.name] = _with_pairs(table, keys, listed)
    return {
        table.name: _loosened(table, _with_composites(table, found, listed), tables, may_enforce)
        for table in listed
    }


@lru_cache(maxsize=10_000)
def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


@lru_cache(maxsize=10_000)
def _unprefixed(name: str) -> str:
    """Return a bare name without its table's initials: custkey, for o_custkey."""
    return _bare(re.sub(r"^[A-Za-z]{1,2}_", "", name))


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
        own = [n for n in names if _bare(n) in self.names_for_rows and self.is_named_as_key(n)]
        likely = [*own, *(name for name in names if _bare(name) in ENDINGS[:-1]), *names[:1]]
        return next((n for n in likely if self.could_be_key(n) and self.is_distinct(n)), None)

    def is_named_as_key(self, name: str) -> bool:
        header = Header.of(name)
        return header.is_identifier or header.is_numbering or _bare(name).endswith(("id", "key"))

    def is_called(self, label: str) -> bool:
        """Whether a label is the name of one row: OrderLine, for shop_order_lines."""
        return _bare(label) + "id" in self.names_for_rows

    def aim_of(self, key: ForeignKey) -> tuple[str, ...]:
        """The columns that a key into this table refers to, if they exist."""
        to = key.to or self.stated.primary_key or tuple(filter(None, [self.key]))
        return to if set(to) <= set(self.frame.columns) else ()

    def aimed_at(self, key: ForeignKey) -> pl.DataFrame:
        return columns_of(self.frame, self.aim_of(key))

    def share_found(self, names: Sequence[str], parent: "_Table", to: Sequence[str]) -> float:
        """Among the rows with a key, the share whose key exists in the parent."""
        rows = parent_rows(columns_of(self.frame, names), columns_of(parent.frame, to))
        return float((rows >= 0).sum() / max((rows != NO_PARENT).sum(), 1))


def _by_names(table: _Table, tables: list[_Table]) -> list[ForeignKey]:
    """Return the stated foreign keys, and those that names suggest and values confirm."""
    foreign_keys = list(table.stated.foreign_keys)
    for name in table.frame.columns:
        if name not in table.stated.referring and table.could_be_key(name):
            matches = [match for parent in tables for match in _matches(table, name, parent)]
            foreign_keys += [max(matches, key=lambda match: match[0])[1]] if matches else []
    return foreign_keys


def _matches(child: _Table, name: str, parent: _Table) -> Iterator[tuple[Rank, ForeignKey]]:
    """Yield the foreign key from a column to a parent, if it is one, with a rank to compare by."""
    if not parent.key or (child is parent and name == parent.key):
        return
    bare, key = _bare(name), _unprefixed(parent.key)
    if name == child.key and (bare == "id" or bare in child.names_for_rows):
        return
    if bare in parent.names_for_rows:
        confidence, least = 3, LEAST_SHARE if bare in parent.full_names else 0.9
    elif bare.endswith(parent.full_names) or (child is parent and re.fullmatch(OWN_PARENT, bare)):
        confidence, least = 2, 0.9
    elif bare == _bare(parent.key) and bare not in GENERIC:
        confidence, least = 1, LEAST_SHARE if child.is_named_as_key(name) else 0.9
    elif _unprefixed(name) == key and key not in GENERIC:
        confidence, least = 1, 0.9
    else:
        return
    is_larger = (child.frame.height, parent.name) > (parent.frame.height, child.name)
    # If each could refer to the other, the larger table is the parent.
    if confidence < 2 and name == child.key and is_larger:
        return
    if child.share_found([name], parent, [parent.key]) >= least:
        found = ForeignKey(columns=(name,), table=parent.name, to=(parent.key,))
        yield (confidence, parent.frame.height), found


def _by_values(
    table: _Table, known: Sequence[ForeignKey], tables: Mapping[str, _Table], targets: Targets
) -> list[ForeignKey]:
    """Find the further columns whose values lie in a unique column by more than chance.

    A column that only copies a detail of a known parent, as a billing address does, is no key.
    """
    found: list[ForeignKey] = []
    referring = {name for key in known for name in key.columns}
    for name, values in table.values.items():
        matches = [] if name in referring else _inclusions(table, values, tables, targets)
        others = [*known, *found]
        if matches and not any(_is_copy(table, key, others, tables) for key in matches):
            found.append(matches[0])
    return found


def _inclusions(
    table: _Table, values: Values, tables: Mapping[str, _Table], targets: Targets
) -> list[ForeignKey]:
    """List the keys that some values of a table could be, with the likeliest first."""
    name, ranked = values.column.name, []
    wording = _Wording.of(name)
    for target in targets.around(values):
        parent, to = tables[target.table], target.column.name
        hint = wording.hint(table, parent)
        if parent is table and (to != table.key or name == to):
            continue
        if values.is_unique and not _may_be_one_to_one(table, values, parent, target):
            continue
        if share := targets.joining_share(values, target, hint):
            # Among runs of ids the shortest is the likeliest. Codes come from the longest list.
            size = len(target.distinct) * (1 if target.is_text else -1)
            rank = (round(share, 1), hint in ("table", "certain"), parent is table, size)
            ranked.append((rank, ForeignKey(columns=(name,), table=parent.name, to=(to,))))
    return [key for _, key in sorted(ranked, key=lambda pair: pair[0], reverse=True)]


def _may_be_one_to_one(child: _Table, values: Values, parent: _Table, target: Values) -> bool:
    """Whether a unique column may refer to another. If each could, the longer is the parent."""
    if values.column.name == child.key and not values.is_text:
        return False
    is_shorter = (len(values.column), parent.name) < (len(target.column), child.name)
    return is_shorter and (not target.is_text or (target.are_codes and target.density < 1e-6))


class _Wording(NamedTuple):
    """What a column's name says about its being a key."""

    name: str
    noun: str  # the last word that is not among `POINTERS`
    is_pointer: bool
    is_measure: bool
    names_superior: bool
    names_actor: bool  # as created_by does

    @classmethod
    def of(cls, name: str) -> Self:
        header = Header.of(re.sub(r"(?i)(?<=[a-z]{3})(key|id|qty|price|cost)$", r"_\1", name))
        words = header.words or ("",)
        is_pointer = words[-1] in POINTERS or words[0] == "id"
        return cls(
            name=name,
            noun=next((word for word in reversed(words) if word not in POINTERS), ""),
            is_pointer=is_pointer,
            is_measure=header.has(QUANTITIES) and words[-1] not in POINTERS - {"to"},
            names_superior=header.has(SUPERIORS) and (is_pointer or words[-1] in SUPERIORS),
            names_actor=words[-1] == "by",
        )

    def hint(self, child: _Table, parent: _Table) -> Hint:
        """Tell how much the name points to a given table."""
        noun = self.noun
        if self.is_measure:
            return "measure"
        if child is parent:
            if self.names_superior:
                return "certain" if child.frame[self.name].has_nulls() else "table"
        elif parent.lists_people and (noun in ROLES or self.names_actor):
            return "certain" if self.names_actor else "table"
        elif noun in parent.names_for_rows or (len(noun) >= 4 and parent.noun.startswith(noun)):
            return "table"
        return "key" if self.is_pointer else "none"


def _is_copy(
    table: _Table, key: ForeignKey, others: Sequence[ForeignKey], tables: Mapping[str, _Table]
) -> bool:
    """Whether a key leads to the same rows as another key does, but by a different column."""
    parent = tables[key.table]

    def rows(own: ForeignKey) -> Integers:
        return parent_rows(columns_of(table.frame, own.columns), parent.aimed_at(own))

    rivals = [o for o in others if o.table == key.table and parent.aim_of(o) not in ((), key.to)]
    rivals = [other for other in rivals if len(parent.aim_of(other)) == len(other.columns)]
    return any(np.mean((rows(o) == rows(key))[rows(key) >= 0]) > LEAST_SHARE for o in rivals)


def _with_polymorphic(
    table: _Table, known: list[ForeignKey], tables: Mapping[str, _Table], targets: Targets
) -> list[ForeignKey]:
    """Add one key for each type in pairs such as (about_type, about_id).

    A type's table is the one that it names, or else one that its rows' values give away.
    """
    for kind, name in _typed_ids(table):
        found: list[ForeignKey] = []
        kinds = cast_like(table.frame[kind], pl.String())
        for value, labels in _labels_of_types(table, kind, known, tables).items():
            ids = table.frame[name].filter(kinds == value).drop_nulls()
            named = [own for label in labels for own in tables.values() if own.is_called(label)]
            keys = [
                ForeignKey(columns=(name,), table=parent.name, to=(parent.key,))
                for parent in named
                if parent.key
                if np.sum(parent_rows(ids.to_frame(), columns_of(parent.frame, [parent.key])) >= 0)
                > LEAST_SHARE * len(ids)
            ]
            if not keys and len(ids) >= MIN_PEOPLE and name in table.values:
                keys = _inclusions(table, Values(table.name, ids), tables, targets)
            found += [key.model_copy(update={"when": (kind, value)}) for key in keys[:1]]
        is_named = any(key.columns == (name,) for key in known)
        if len({key.table for key in found}) > is_named:
            known = [key for key in known if key.columns != (name,)] + found
    return known


def _typed_ids(table: _Table) -> Iterator[tuple[str, str]]:
    """Yield each pair of a column of types and an undeclared column of ids that it qualifies."""
    names = {_bare(name): name for name in table.values}
    for bare, kind in names.items():
        if stem := re.fullmatch(r"(.*?)(content)?(type|kind|model|table)(id|name)?", bare):
            nouns = [stem[1]] * bool(stem[1]) + [f"{stem[1]}{n}" for n in ("object", "record")]
            ids = (names.get(noun + ending) for noun in nouns for ending in ("id", "pk", "uuid"))
            name = next(filter(None, ids), table.key)
            is_free = name not in (table.key, *table.stated.referring)
            if name and is_free and len(table.values[kind].distinct) <= MOST_TYPES:
                yield kind, name


def _labels_of_types(
    table: _Table, kind: str, known: Sequence[ForeignKey], tables: Mapping[str, _Table]
) -> dict[str, list[str]]:
    """Map each type to the names that it may give its table: its text, or its own parent's."""
    kinds = table.values[kind].column.unique().sort()
    texts = cast_like(kinds, pl.String()).to_list()
    key = next((key for key in known if key.columns == (kind,)), None)
    if not key or not tables[key.table].aim_of(key):
        return {text: [text, re.split(r"::|[.\\]", text)[-1]] for text in texts}
    parent = tables[key.table]
    rows, words = (
        parent_rows(kinds.to_frame(), parent.aimed_at(key)),
        parent.frame.select(pl.col(pl.String)),
    )
    labels = [list(filter(None, words.row(row))) if row >= 0 < words.width else [] for row in rows]
    return {text: ["".join(own), *reversed(own)] for text, own in zip(texts, labels, strict=True)}


def _loosened(table: _Table, keys: Keys, tables: Mapping[str, _Table], may_enforce: bool) -> Keys:
    """Enforce a found key only if that is allowed, and if it costs few rows."""

    def settled(key: ForeignKey) -> ForeignKey:
        if key in table.stated.foreign_keys:
            return key
        is_clean = table.share_found(key.columns, tables[key.table], key.to) >= 1 - MOST_DROPPED
        return key.model_copy(update={"enforced": may_enforce and is_clean})

    return keys.model_copy(update={"foreign_keys": list(map(settled, keys.foreign_keys))})


def _with_pairs(table: _Table, keys: Keys, tables: list[_Table]) -> Keys:
    """Add one-to-one keys, a link table's pair of keys, and pairs such as (order, line)."""
    frame, primary_key, unique = table.frame, keys.primary_key, list(keys.unique)
    if table.stated.primary_key:
        return keys
    rng, referring = np.random.default_rng(0), keys.referring

    def counts(name: str) -> bool:
        header = Header.of(name)
        is_numbered = header.is_numbering or _bare(name).endswith("number")
        return frame[name].dtype.is_temporal() or is_numbered or header.has(COUNTERS)

    def is_shared(pair: tuple[str, ...]) -> bool:
        others = (t for t in tables if t is not table and set(pair) <= set(t.frame.columns))
        children = (t for t in others if t.share_found(pair, table, pair) >= 0.9)
        return any(not child.is_distinct(*pair) for child in children)

    pairs = list(combinations(referring[:6], 2))
    pairs += [(a, b) for a in referring[:6] for b in frame.columns[:6] if a != b and counts(b)]
    firsts = combinations(() if primary_key else frame.columns[:3], 2)
    pairs += (pair for pair in firsts if table.is_distinct(*pair) and is_shared(pair))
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
    keys, names = found[table.name], {_unprefixed(name): name for name in table.frame.columns}
    for parent in tables:
        to = found[parent.name].primary_key
        pair = tuple(n if n in table.frame else names.get(_unprefixed(n), "") for n in to)
        is_there = len(set(pair)) > 1 and parent is not table and all(pair)
        if not is_there or set(pair) & set(table.stated.referring):
            continue
        is_larger = (table.frame.height, parent.name) > (parent.frame.height, table.name)
        is_twin = set(pair) == set(keys.primary_key)
        if not (is_twin and is_larger) and table.share_found(pair, parent, to) >= 0.99:
            others = [key for key in keys.foreign_keys if not set(key.columns) <= set(pair)]
            composite = ForeignKey(columns=pair, table=parent.name, to=to)
            keys = keys.model_copy(update={"foreign_keys": [*others, composite]})
    return keys
