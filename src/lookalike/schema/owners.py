"""Telling whether a group of rows is a person's, or that of a thing such as a town or a product.

In doubt it is a person's. A group is a thing only on evidence: a header or a known place says so,
or it goes by an ordinary word and has next to nothing else of its own.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np
import polars as pl

from lookalike.schema.headers import GOODS, MEASURES, PEOPLE, PRICES, Header
from lookalike.schema.model import Column
from lookalike.schema.names import are_places
from lookalike.schema.repeats import Repeats, example_rows
from lookalike.summaries import MIN_PEOPLE, Integers
from lookalike.summaries.precision import is_whole

# The thresholds were set on simulated tables of people and on the R data sets.
SHARED = 25  # rows in the typical group, from which many people may share its value
FEW, MANY = 10, 20  # groups
FIRST_YEAR, LAST_YEAR = 1800, 2100
SAMPLE_SIZE = 300
NAMING = ("name", "login", "email")  # the details that are surely one person's
CODE = r"^\S*\d\S*$|^[\dA-Z]+( [\dA-Z]+){1,2}$"
NO_PERSONS_CODE = (  # a diagnosis or a drug, a period, a range, a quantity
    r"^[A-Z]\d\d(\.\w{1,4}|[A-Z]{2}\d\d|\d?)$|^(19|20)\d\d\D.{0,5}$|^.{1,4}\D(19|20)\d\d$"
    r"|^[\[(<>]|^\d+(\.\d+)?(-\d{1,3}|\+|[a-z%]+)$|^\d*0-\d*[09]$|^[\d:./ -]*[:/][\d:./ -]*$"
)
WORD = r"[A-Z]?[a-z]*[g-z][a-z]{2,}"  # letters that are no hexadecimal digits
NAME_OR_NOTE = r"^\p{Lu}\S*(,? \p{Lu}\S*){1,3}$|\d.* |\s.*\d|( \S+){7}"


@dataclass(frozen=True, eq=False)
class Owner:
    """Groups of rows, each of which may be one person's."""

    repeats: Repeats
    columns: Mapping[str, Column]
    key: tuple[str, ...]
    ids: Integers  # -1 for a row that is in no group
    evidence: tuple[str, ...] = ()

    @classmethod
    def by_value(cls, repeats: Repeats, columns: Mapping[str, Column], *key: str) -> Self:
        """One group for each value of a column, or for each combination of several."""
        return cls(
            repeats, columns, key, repeats[key[0]] - 1 if len(key) == 1 else repeats.ids(key)
        )

    @cached_property
    def fixed(self) -> list[str]:
        """The key, and the columns that never vary within a group."""
        return list(dict.fromkeys([*self.key, *self.repeats.fixed_by(self.ids)]))

    @cached_property
    def own(self) -> list[str]:
        """The fixed columns in which each group has a value of its own."""
        return [n for n in self.fixed if self.repeats.tell_apart([n], self.examples)]

    @cached_property
    def examples(self) -> Integers:
        """One row of each group."""
        return example_rows(self.ids)

    @cached_property
    def sizes(self) -> Integers:
        """The number of rows in each group."""
        return np.bincount(self.ids[self.ids >= 0])[self.ids[self.examples]]

    @cached_property
    def is_named(self) -> bool:
        """Whether a name, a mail address or a header says that these are people."""
        return any(names_people(name, self.columns[name]) for name in self.own)

    @cached_property
    def crossing(self) -> list[str]:
        """Columns that merely combine into the groups, such as a site and a number within it."""
        columns = () if self.identifiers else self.repeats.crossing(self.fixed, self.ids)
        return [n for name in columns for n in (name, *self.repeats.fixed_by(self.repeats[name]))]

    @cached_property
    def spared(self) -> list[str]:
        """The crossing columns that would lose many values, were these groups counted as people."""

        def rare_share(name: str) -> float:
            groups = np.bincount(codes := self.repeats[name][self.examples])[codes]
            return float(np.average(groups < MIN_PEOPLE, weights=self.sizes))

        return [name for name in self.crossing if rare_share(name) > 0.25]

    @cached_property
    def identifiers(self) -> list[str]:
        """Its own columns that say nothing but who it is."""
        return [name for name in self.own if self._is_opaque(name)]

    def _is_opaque(self, name: str) -> bool:
        column, values = self.columns[name], self.repeats.values(name)
        if column.kind in ("identifier", "personal") or is_relaxed(name):
            return column.kind in ("identifier", "personal")
        if values.dtype == pl.String:
            return _share(values, CODE) > 0.8 and (
                _is_serial(values) or _share(values, NO_PERSONS_CODE) < 0.5
            )
        if not is_whole(values) or len(values) < FEW or Header.of(name).has(MEASURES):
            return False
        low, high = float(values[0]), float(values[-1])
        is_run = high - low < 2 * len(values) and np.ptp(self.sizes) < 20 * np.median(self.sizes)
        return bool(is_run) and not FIRST_YEAR <= low <= high <= LAST_YEAR

    @cached_property
    def is_calendar(self) -> bool:
        """Whether the groups are simply days, as they are for the weather."""
        is_time = self.repeats.frame[self.key[0]].dtype.is_temporal()
        return len(self.key) == 1 and is_time and not self.repeats.is_precise(self.key[0])

    @property
    def needs_explaining(self) -> bool:
        """Whether the repeats are frequent or long, and neither the calendar nor arithmetic."""
        repeats = self.repeats
        if self.is_calendar or (self.sizes.max() < MIN_PEOPLE and typical(self.sizes) == 1):
            return False
        return not all(repeats.frame[name].dtype.is_numeric() for name in self.own) or not any(
            repeats.is_computed(name, [n for n in self.fixed if n != name], self.examples)
            for name in {self.key[0], *self.own[:1]}
        )

    def is_thing(self, people: Sequence["Owner"]) -> bool:
        """Whether the groups are surely no people, given those that surely are."""
        repeats, own = self.repeats, self.own
        if self.is_named or any(self.columns[name].kind == "personal" for name in own):
            return False
        labels = [n for n in own if Header.of(n).names_a_thing or self._holds_places(n)]
        if any(h.is_identifier or h.is_numbering or h.has(GOODS) for h in map(Header.of, labels)):
            return True
        precise = [name for name in own if not is_relaxed(name) and repeats.is_precise(name)]
        if any(repeats.frame[name].dtype.is_temporal() for name in precise):  # a date of birth
            return False
        is_shared, is_few = self._is_shared(people), len(self.examples) < FEW
        traits = len({*precise, *self.identifiers}) + self._has_own_combination
        if labels:
            return not (precise and self.identifiers) if is_shared else not traits
        if self._words and is_shared:
            return traits <= 1 or is_few
        if self._words:
            return not traits and all(
                _share(repeats.values(n), NAME_OR_NOTE) < 0.5 for n in self._words
            )
        if any(self.columns[name].kind == "identifier" for name in own):
            return False
        if is_few:  # a short code such as L1 is a label, unless a precise value goes with it
            keys = [n for n in self.identifiers if precise or _looks_like_a_key(repeats, n)]
            return len(precise) < 2 and not keys
        if self._has_own_combination or len(precise) > 1:
            return False
        if precise:  # some amounts are far more popular than others, as no person's salary is
            return is_shared and not is_even(self.sizes)
        return is_shared or all(map(is_relaxed, self.key))

    def is_lone_thing(self, people: Sequence["Owner"]) -> bool:
        """Whether a key without evidence is a place, or ordinary text that known people share."""
        is_text = self.repeats.frame[self.key[0]].dtype == pl.String and not self.identifiers
        return self._holds_places(self.key[0]) or (is_text and self._is_shared(people))

    @cached_property
    def _words(self) -> list[str]:
        """Its own columns of text that is no code."""
        is_text = {name: self.repeats.frame[name].dtype == pl.String for name in self.own}
        return [name for name in self.own if is_text[name] and name not in self.identifiers]

    @cached_property
    def _has_own_combination(self) -> bool:
        """Whether the other evidence nearly tells the groups apart, as age, sex and height do."""
        traits = [n for n in self.evidence if n not in self.identifiers and not is_relaxed(n)]
        shared = [name for name in traits if name not in self.own]
        if len(shared) > 1 and self.repeats.tell_apart(shared, self.examples, 0.5):
            return True
        return not self._words and len(shared) < len(traits)

    def _is_shared(self, people: Sequence["Owner"]) -> bool:
        """Whether a typical group is long, or holds the rows of several known people."""
        if typical(self.sizes) >= SHARED:
            return True
        for person in people:
            pairs = pl.DataFrame({"group": self.ids, "person": person.ids}).unique()
            groups = pairs.filter(pl.all_horizontal(pl.all() >= 0))["group"]
            if len(groups) and typical(groups.unique_counts().to_numpy()) >= MIN_PEOPLE - 2:
                return True
        return False

    def _holds_places(self, name: str) -> bool:
        values = self.repeats.values(name)
        return values.dtype == pl.String and are_places(_some(values).to_list())


def names_people(name: str, column: Column) -> bool:
    """Whether a column surely tells one person from another."""
    is_key = column.kind == "identifier" and Header.of(name).has(PEOPLE)
    return is_key or column.detail in NAMING


def is_relaxed(name: str) -> bool:
    """Whether a header says that its column is about things."""
    header = Header.of(name)
    return header.names_a_thing or (header.has(PRICES) and not header.has(PEOPLE))


def typical(sizes: Integers) -> int:
    """The size of the group of the median row."""
    ordered = np.sort(sizes)
    return int(ordered[np.searchsorted(ordered.cumsum(), ordered.sum() / 2)])


def is_even(sizes: Integers) -> bool:
    """Whether no group is far larger than most."""
    return bool(sizes.max() <= 10 * np.median(sizes))


def find_owners(
    repeats: Repeats, columns: Mapping[str, Column], declared: Mapping[str, Column]
) -> list[Owner]:
    """Every way of grouping the rows that may be by person."""

    by_value = partial(Owner.by_value, repeats, columns)
    repeating = [name for name in repeats.names if repeats.sizes(name).max(initial=0) > 1]
    parts = [
        next((name for name in repeating if columns[name].detail == detail), None)
        for detail in ("last_name", "first_name")
    ]
    sure = [by_value(*map(str, parts))] if all(parts) else []
    sure += [
        by_value(name)
        for name in repeating
        if columns[name].kind in ("identifier", "personal")
        and columns[name].detail not in ("first_name", "last_name")
    ]
    sure = [owner for owner in sure if owner.sizes.max(initial=0) > 1]
    anchors = [n for n in repeating if not any(owner.key == (n,) for owner in sure)]
    found = list(_with_evidence(repeats, columns, anchors))
    people = [owner for owner in sure if len(owner.examples) >= MANY]
    explained = {name for owner in (*sure, *found) for name in owner.own}
    lone = [
        by_value(name)
        for name in anchors
        if name not in explained and declared[name].stated_kind != "category"
        if _looks_like_a_key(repeats, name)
    ]
    return [
        *sure,
        *(owner for owner in found if owner.needs_explaining and not owner.is_thing(people)),
        *(owner for owner in lone if not owner.is_lone_thing(people)),
    ]


def _with_evidence(
    repeats: Repeats, columns: Mapping[str, Column], anchors: Sequence[str]
) -> Iterator[Owner]:
    """One owner for each set of columns that repeat together."""
    seen = set[frozenset[str]]()
    for profile in repeats.profiles(anchors):
        if (names := frozenset((*profile.key, *profile.fixed))) not in seen:
            owner = Owner(repeats, columns, profile.key, repeats.ids(profile.key), profile.evidence)
            seen |= set() if owner.is_calendar else {names}
            yield owner


def _looks_like_a_key(repeats: Repeats, name: str) -> bool:
    """Whether a column may tell people apart although no other column repeats with it."""
    sizes, values = repeats.sizes(name), repeats.values(name)
    if is_relaxed(name) or len(sizes) < 3 or typical(sizes) < 2:
        return False
    is_of_few_rows = len(sizes) >= MANY and typical(sizes) < SHARED and is_even(sizes)
    if values.dtype != pl.String:
        mostly_repeat = len(sizes) >= MANY and np.mean(sizes > 1) > 0.75
        return bool(mostly_repeat) and is_even(sizes) and repeats.is_precise(name)
    values = _some(values)
    if _share(values, CODE) <= 0.8:
        return is_of_few_rows and _share(values, NAME_OR_NOTE) > 0.5
    digits = np.median(values.str.count_matches(r"\d"))
    if _is_serial(values) and not Header.of(name).has(MEASURES):
        return bool(digits >= 4 or (digits == 3 and len(sizes) >= FEW) or is_of_few_rows)
    is_long = (
        np.median(
            values.str.count_matches(r"[A-Za-z\d]")
            - values.str.extract_all(WORD).list.join("").str.len_chars()
        )
        >= 6
        and len(sizes) >= FEW
    )
    return bool(is_long or is_of_few_rows) and _share(values, NO_PERSONS_CODE) < 0.5


def _is_serial(values: pl.Series) -> bool:
    """Whether texts differ only in the number that they end in."""
    return _some(values).str.replace(r"\d+$", "").n_unique() == 1


def _some(values: pl.Series) -> pl.Series:
    return values.gather_every(len(values) // SAMPLE_SIZE + 1)


def _share(values: pl.Series, pattern: str) -> float:
    return int(_some(values).str.contains(pattern).sum()) / max(len(_some(values)), 1)
