"""Objects, lists and sets. Each place in them that enough people have becomes a column."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, Literal, Self

import numpy as np
import polars as pl

from lookalike.io.cells.base import Parts, Spellings, Structure, Survey, borrowed, spelled
from lookalike.io.cells.syntax import ABSENT, Syntax, limiting_depth
from lookalike.io.dtypes import MAX_DEPTH
from lookalike.io.text_format import BLANK_WORDS, commonest
from lookalike.records import Record

Kind = Literal["absent", "null", "boolean", "number", "string", "object", "array"]
Values = Sequence[Any]  # one for each row
NOWHERE: Any = ...  # stands for a place whose parent is no object or list in this row
KINDS: dict[type, Kind] = {
    object: "absent",
    type(None): "null",
    bool: "boolean",
    int: "number",
    float: "number",
    str: "string",
    dict: "object",
    list: "array",
}
EMPTY = {"absent": ABSENT, "null": None}
# These are judgements.
FEW_KEYS, MOST_KEYS = 8, 200  # that objects have in all
MIN_KEY_SHARE = 0.25  # of those that an object has on average
MOST_POSITIONS, MOST_FIXED_POSITIONS = 8, 32  # that are learned of a list
MIN_POSITION_ROWS, MIN_POSITION_SHARE = 30, 0.2  # of the lists that must reach a position
TRIES = 20  # to find an item that a set does not have yet


class Nested(Structure):
    """Cells that hold JSON values, in any `Syntax`."""

    type: Literal["nested"] = "nested"
    syntax: Syntax
    root: "Node"
    blank: str | None = None  # what stands in most cells that hold no value, such as "" or NA

    @classmethod
    def find(cls, cells: pl.Series, survey: Survey, syntax: Syntax) -> Self:
        """Describe the places that the cells have."""
        with limiting_depth(cells.name):
            values = [*map(syntax.load, cells)]
            root = Node.of(values, cells.name, survey, depth=0)
        unread = cells.filter([own is ABSENT for own in values]).drop_nulls()
        words = unread.filter(unread.str.contains(BLANK_WORDS))
        blank = commonest(words, "") if len(unread) > cells.null_count() else None
        if not root.parts:  # the cells are all alike, but the table needs a column for them
            root = root.model_copy(update={"kind": survey.new_name(f"{cells.name}.type")})
        return cls(name=cells.name, syntax=syntax, root=root, blank=blank)

    @property
    def parts(self) -> Parts:
        return self.root.parts

    def split(self, cells: pl.Series) -> list[pl.Series]:
        # A second table may hold as JSON what the real one wrote in another way.
        texts, json = cells.cast(pl.String), Syntax()
        syntax = json if (found := Syntax.find(texts)) and found.language == "json" else self.syntax
        with limiting_depth(cells.name):
            values = [NOWHERE if own is ABSENT else own for own in map(syntax.load, texts)]
        return list(self.root.split(values))

    def join(self, parts: pl.DataFrame, spellings: Spellings) -> pl.Series:
        values = self.root.join(parts, spellings)
        texts = [None if value is ABSENT else self.syntax.dump(value) for value in values]
        cells = pl.Series(texts, dtype=pl.String)
        if self.root.kind:
            cells = cells.set(parts[self.root.kind].is_null(), None)
        return cells if self.blank is None else cells.fill_null(self.blank)


class Node(Record):
    """One place in the cells, with the kinds of value that stand there and their columns."""

    kinds: list[Kind]  # the most frequent first
    kind: str | None = None  # the column of the kinds, unless a missing value tells them apart
    scalars: dict[Kind, str] = {}  # the column of each kind of single value
    fields: dict[str, "Node"] = {}
    items: "Items | None" = None  # of arrays
    entries: "Items | None" = None  # of objects whose keys are data, as a list of pairs

    @classmethod
    def of(cls, values: Values, path: str, survey: Survey, depth: int) -> Self:
        if depth > MAX_DEPTH:
            raise RecursionError
        found = _kinds(values)
        present = found.drop_nulls().value_counts().sort("count", found.name, descending=True)[:, 0]
        kinds = [k for k in present if survey.is_shared(path, found.eq_missing(k).to_numpy())]
        kinds = kinds or present[:1].to_list()
        single = [kind for kind in kinds if kind in ("boolean", "number", "string")]
        is_plain = len(kinds) == 1 or (len(kinds) == 2 and len(single) == 1 and {*kinds} & {*EMPTY})
        fields: dict[str, Any] = {"kind": None if is_plain else survey.new_name(f"{path}.type")}
        fields["scalars"] = {
            kind: survey.new_name(f"{path}.{kind}" if place or not depth else path)
            for place, kind in enumerate(single)
        }
        if "object" in kinds and (keys := _keys(values, path, survey)) is not None:
            fields["fields"] = {
                key: cls.of(_field(values, key), f"{path}.{key}", survey, depth + 1) for key in keys
            }
        elif "object" in kinds:
            fields["entries"] = Items.of(_as_entries(values), path, survey, depth)
        if "array" in kinds:
            fields["items"] = Items.of(values, path, survey, depth + 1)
        return cls(kinds=kinds, **fields)

    @property
    def parts(self) -> Parts:
        parts: Parts = {self.kind: "category"} if self.kind else {}
        parts |= dict.fromkeys(self.scalars.values())
        for inner in filter(None, [*self.fields.values(), self.entries, self.items]):
            parts |= inner.parts
        return parts

    def split(self, values: Values) -> Iterator[pl.Series]:
        if self.kind:
            yield _kinds(values).alias(self.kind)
        for kind, name in self.scalars.items():
            yield _scalars([v if KINDS.get(type(v)) == kind else None for v in values], kind, name)
        for key, node in self.fields.items():
            yield from node.split(_field(values, key))
        if self.entries:
            yield from self.entries.split(_as_entries(values))
        if self.items:
            yield from self.items.split(values)

    def join(self, parts: pl.DataFrame, spellings: Spellings) -> Values:
        rows = range(parts.height)
        by_kind: dict[str, Values] = {k: [EMPTY[k]] * len(rows) for k in self.kinds if k in EMPTY}
        for kind, name in self.scalars.items():
            values = spelled(borrowed(parts[name]), spellings)
            by_kind[kind] = (values.cast(pl.String) if kind == "string" else values).to_list()
        if self.entries:
            pairs = self.entries.join(parts, spellings)
            by_kind["object"] = [{str(p.get("key")): p.get("value") for p in own} for own in pairs]
        elif "object" in self.kinds:
            inner = {key: node.join(parts, spellings) for key, node in self.fields.items()}
            by_kind["object"] = [
                {key: own[row] for key, own in inner.items() if own[row] is not ABSENT}
                for row in rows
            ]
        if self.items:
            by_kind["array"] = self.items.join(parts, spellings)
        usual = by_kind[self.kinds[0]]
        if len(self.kinds) == 1:
            return usual
        return [by_kind.get(kind, usual)[row] for row, kind in enumerate(self._drawn_kinds(parts))]

    def _drawn_kinds(self, parts: pl.DataFrame) -> Values:
        if self.kind:
            return parts[self.kind].to_list()
        ((single, name),) = self.scalars.items()
        (empty,) = {*self.kinds} - {single}
        return np.where(parts[name].is_null(), empty, single).tolist()


class Items(Record):
    """The length of a list, and the items at its first few positions.

    A longer list is represented by evenly spaced items. When it is put together again, it is filled
    up with items that were drawn for other rows.
    """

    length: str | int  # the column of the lengths, or the length that all lists have
    positions: list[Node]
    is_set: bool  # whether no item stands twice
    is_sorted: bool

    @classmethod
    def of(cls, values: Values, path: str, survey: Survey, depth: int) -> Self:
        lists = [own for own in values if type(own) is list]
        lengths = np.array([len(own) if type(own) is list else 0 for own in values])
        is_fixed = len({*map(len, lists)}) == 1 and survey.is_shared(path, lengths > 0)
        filled = int(np.count_nonzero(lengths))
        fewest = min(filled, max(MIN_POSITION_ROWS, MIN_POSITION_SHARE * filled))
        count = sum(
            int(np.count_nonzero(lengths > place)) >= fewest
            and survey.is_shared(path, lengths > place)
            for place in range(MOST_FIXED_POSITIONS if is_fixed else MOST_POSITIONS)
        )
        length = len(lists[0]) if is_fixed else survey.new_name(f"{path}.length")
        positions = [
            Node.of(_item(values, place, count), f"{path}[{place + 1}]", survey, depth)
            for place in range(count)
        ]
        several = [own for own in lists if len(own) > 1]
        is_evident = len(several) >= MIN_POSITION_ROWS / 3
        return cls(
            length=length,
            positions=positions,
            is_set=is_evident and all(len({*map(_identity, own)}) == len(own) for own in several),
            is_sorted=is_evident and all(own == _sorted(own) for own in several),
        )

    @property
    def parts(self) -> Parts:
        parts: Parts = {self.length: "number"} if isinstance(self.length, str) else {}
        return parts | dict(chain.from_iterable(node.parts.items() for node in self.positions))

    def split(self, values: Values) -> Iterator[pl.Series]:
        if isinstance(self.length, str):
            lengths = [len(own) if type(own) is list else None for own in values]
            yield pl.Series(self.length, lengths, pl.Int64)
        for place, node in enumerate(self.positions):
            yield from node.split(_item(values, place, len(self.positions)))

    def join(self, parts: pl.DataFrame, spellings: Spellings) -> list[list[Any]]:
        if isinstance(self.length, str):
            drawn = parts[self.length].cast(pl.Int64, strict=False)
            lengths = borrowed(drawn).fill_null(0).clip(0).to_list()
        else:
            lengths = [self.length] * parts.height
        columns = [node.join(parts, spellings) for node in self.positions]
        lists = [[own[row] for own in columns[:length]] for row, length in enumerate(lengths)]
        pool, rng = list(chain.from_iterable(lists)), np.random.default_rng(0)
        return [self._completed(own, n, pool, rng) for own, n in zip(lists, lengths, strict=True)]

    def _completed(
        self, items: list[Any], length: int, pool: Values, rng: np.random.Generator
    ) -> list[Any]:
        """Bring a list to its length, and make a set or a sorted list of it if it must be one."""
        for _ in range(TRIES if pool else 0):
            if self.is_set:
                items = list({_identity(item): item for item in items}.values())
            if len(items) >= length:
                break
            items += [pool[i] for i in rng.integers(len(pool), size=length - len(items))]
        else:
            items = list({_identity(item): item for item in items}.values())
        return (_sorted(items) or items) if self.is_sorted else items


def _kinds(values: Values) -> pl.Series:
    return pl.Series("kind", [KINDS.get(type(value)) for value in values], pl.String)


def _scalars(values: Values, kind: Kind, name: str) -> pl.Series:
    if kind != "number":
        return pl.Series(name, values, pl.String if kind == "string" else pl.Boolean)
    if all(v is None or (type(v) is int and abs(v) < 2**63) for v in values):
        return pl.Series(name, values, pl.Int64)
    finite = [float(v) if v is not None and abs(v) < 1.798e308 else None for v in values]
    return pl.Series(name, finite, pl.Float64)


def _keys(values: Values, path: str, survey: Survey) -> list[str] | None:
    """List the keys that enough people have in their usual order, or None if keys are data.

    Keys are data if they are many, mostly rare or personal, or if each object has few of them and
    all values are of one type.
    """
    objects = [own for own in values if type(own) is dict]
    counts = Counter(chain.from_iterable(objects))
    frequent = [key for key, count in counts.most_common(MOST_KEYS + 1) if count > 1]
    shared = [
        key
        for key in frequent
        if survey.is_shared(
            f"{path}.{key}", np.array([type(v) is dict and key in v for v in values])
        )
    ]
    is_sparse = len(shared) >= FEW_KEYS and counts.total() < MIN_KEY_SHARE * len(shared) * len(
        objects
    )
    if (
        len(shared) > MOST_KEYS
        or sum(counts[key] for key in shared) < counts.total() / 2
        or (is_sparse and len({type(v) for own in objects for v in own.values()} - {int}) <= 1)
        or (shared and survey.are_personal(_scalars(shared, "string", "")))
    ):
        return None
    order: list[str] = []
    for keys, _ in Counter(map(tuple, objects)).most_common():
        place = 0
        for key in filter(set(shared).__contains__, keys):
            order[place:place] = [key] * (key not in order)
            place = order.index(key) + 1
        if len(order) == len(shared):
            break
    return order


def _field(values: Values, key: str) -> Values:
    return [own.get(key, ABSENT) if type(own) is dict else NOWHERE for own in values]


def _item(values: Values, place: int, count: int) -> Values:
    return [
        own[place * max(len(own), count) // count]
        if type(own) is list and place < len(own)
        else NOWHERE
        for own in values
    ]


def _as_entries(values: Values) -> Values:
    return [
        [{"key": key, "value": value} for key, value in own.items()]
        if type(own) is dict
        else NOWHERE
        for own in values
    ]


def _identity(item: Any) -> str:
    """What must differ between the items of a set. An object's entries differ in their keys."""
    return repr(item["key"] if type(item) is dict and [*item] == ["key", "value"] else item)


def _sorted(items: list[Any]) -> list[Any] | None:
    """Sort the items, or return None if they have no order."""
    try:
        return sorted(items)
    except TypeError:
        return None
