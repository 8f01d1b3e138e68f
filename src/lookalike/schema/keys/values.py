"""Find the foreign keys that only their values give away, polymorphic ones included."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from lookalike.arrays import Integers
from lookalike.io import ForeignKey, cast_like, columns_of
from lookalike.schema.headers import MEASURES, PEOPLE, PRICES, Header, word_set
from lookalike.schema.inclusion import LEAST_SHARE, Hint, Targets, Values
from lookalike.schema.keys.joins import parent_rows
from lookalike.schema.keys.table import KeyedTable, bare_name
from lookalike.summaries import MIN_PEOPLE

MOST_TYPES = 1_000  # of a polymorphic key
POINTERS = word_set("id key sk fk ref uuid by to via")
QUANTITIES = (MEASURES | PRICES) | word_set(
    "quantity qty count total amount sum size rating stars score level points percent pct number "
    "cost num position line duration length weight height stock units minute minutes seconds"
)
SUPERIORS = word_set("parent manager mgr boss supervisor reports mentor referred invited")
ROLES = PEOPLE | SUPERIORS | word_set("by rep representative agent assignee assigned creator clerk")


def by_values(
    table: KeyedTable,
    known: Sequence[ForeignKey],
    tables: Mapping[str, KeyedTable],
    targets: Targets,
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
    table: KeyedTable, values: Values, tables: Mapping[str, KeyedTable], targets: Targets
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


def _may_be_one_to_one(
    child: KeyedTable, values: Values, parent: KeyedTable, target: Values
) -> bool:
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

    def hint(self, child: KeyedTable, parent: KeyedTable) -> Hint:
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
    table: KeyedTable,
    key: ForeignKey,
    others: Sequence[ForeignKey],
    tables: Mapping[str, KeyedTable],
) -> bool:
    """Whether a key leads to the same rows as another key does, but by a different column."""
    parent = tables[key.table]

    def rows(own: ForeignKey) -> Integers:
        return parent_rows(columns_of(table.frame, own.columns), parent.aimed_at(own))

    rivals = [o for o in others if o.table == key.table and parent.aim_of(o) not in ((), key.to)]
    rivals = [other for other in rivals if len(parent.aim_of(other)) == len(other.columns)]
    return any(np.mean((rows(o) == rows(key))[rows(key) >= 0]) > LEAST_SHARE for o in rivals)


def with_polymorphic(
    table: KeyedTable, known: list[ForeignKey], tables: Mapping[str, KeyedTable], targets: Targets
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


def _typed_ids(table: KeyedTable) -> Iterator[tuple[str, str]]:
    """Yield each pair of a column of types and an undeclared column of ids that it qualifies."""
    names = {bare_name(name): name for name in table.values}
    for bare, kind in names.items():
        if stem := re.fullmatch(r"(.*?)(content)?(type|kind|model|table)(id|name)?", bare):
            nouns = [stem[1]] * bool(stem[1]) + [f"{stem[1]}{n}" for n in ("object", "record")]
            ids = (names.get(noun + ending) for noun in nouns for ending in ("id", "pk", "uuid"))
            name = next(filter(None, ids), table.key)
            is_free = name not in (table.key, *table.stated.referring)
            if name and is_free and len(table.values[kind].distinct) <= MOST_TYPES:
                yield kind, name


def _labels_of_types(
    table: KeyedTable, kind: str, known: Sequence[ForeignKey], tables: Mapping[str, KeyedTable]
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
