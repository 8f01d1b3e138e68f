"""Decide whether a group of rows belongs to a person, or to a thing such as a town or a product.

In doubt, a group is a person. It is a thing only with evidence: a header or a known place name says
so, or its label is an ordinary word and it has almost no other attributes of its own.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import compress
from typing import Self

import numpy as np
import polars as pl

from lookalike.arrays import Integers
from lookalike.schema.headers import GOODS, MEASURES, PEOPLE, PRICES, Header
from lookalike.schema.model import Column, Columns, Schema
from lookalike.schema.names import are_places
from lookalike.schema.personal import sample_of, share_matching
from lookalike.schema.repeats import FIXED, Repeats, example_rows
from lookalike.summaries import MIN_PEOPLE
from lookalike.summaries.precision import is_whole

# The thresholds were set on simulated tables of people and on the R data sets.
SHARED_GROUP_ROWS = 25  # from this typical group size, many people may share a group's value
FEW_GROUPS, MANY_GROUPS = 10, 20
FIRST_YEAR, LAST_YEAR = 1800, 2100
NAMING = ("name", "login", "email")  # the details that certainly identify one person
CODE = r"^\S*\d\S*$|^[\dA-Z]+( [\dA-Z]+){1,2}$"
NO_PERSONS_CODE = (  # a diagnosis or a drug, a period, a range, a quantity
    r"^[A-Z]\d\d(\.\w{1,4}|[A-Z]{2}\d\d|\d?)$|^(19|20)\d\d\D.{0,5}$|^.{1,4}\D(19|20)\d\d$"
    r"|^[\[(<>]|^\d+(\.\d+)?(-\d{1,3}|\+|[a-z%]+)$|^\d*0-\d*[09]$|^[\d:./ -]*[:/][\d:./ -]*$"
)
WORD = r"[A-Z]?[a-z]*[g-z][a-z]{2,}"  # a word: letters that are not all hexadecimal digits
NAME_OR_NOTE = r"^\p{Lu}\S*(,? \p{Lu}\S*){1,3}$|\d.* |\s.*\d|( \S+){7}"


@dataclass(frozen=True, eq=False)
class Candidate:
    """A grouping of the rows, in which each group may be one person."""

    repeats: Repeats
    columns: Columns
    key: tuple[str, ...]
    ids: Integers  # -1 for a row that is in no group
    evidence: tuple[str, ...] = ()  # the columns that repeat with the key more than chance explains

    @classmethod
    def by_value(cls, repeats: Repeats, columns: Columns, *key: str) -> Self:
        """One group for each value of a column, or for each combination of several."""
        ids = repeats[key[0]] - 1 if len(key) == 1 else repeats.ids(key)
        return cls(repeats, columns, key, ids)

    @cached_property
    def fixed(self) -> list[str]:
        """The key, and the columns that never vary within a group."""
        return list(dict.fromkeys([*self.key, *self.repeats.fixed_by(self.ids)]))

    @cached_property
    def own(self) -> list[str]:
        """The fixed columns in which nearly every group has a distinct value."""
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
        """Whether a name, an email address or a header shows that the groups are people."""
        return any(identifies_people(name, self.columns[name]) for name in self.own)

    @cached_property
    def crossing(self) -> list[str]:
        """Columns whose independent combinations form the groups, such as site and bed number."""
        columns = () if self.identifiers else self.repeats.crossing(self.fixed, self.ids)
        return [n for name in columns for n in (name, *self.repeats.fixed_by(self.repeats[name]))]

    @cached_property
    def spared(self) -> list[str]:
        """The crossing columns that would lose many values if the groups counted as people."""

        def rare_share(name: str) -> float:
            groups = np.bincount(codes := self.repeats[name][self.examples])[codes]
            return float(np.average(groups < MIN_PEOPLE, weights=self.sizes))

        return [name for name in self.crossing if rare_share(name) > 0.25]

    @cached_property
    def identifiers(self) -> list[str]:
        """The group-specific columns that only identify a group, and describe nothing."""
        return [name for name in self.own if self._is_opaque(name)]

    def _is_opaque(self, name: str) -> bool:
        column, values = self.columns[name], self.repeats.values(name)
        if column.kind in ("identifier", "personal") or is_relaxed(name):
            return column.kind in ("identifier", "personal")
        if values.dtype == pl.String:
            is_code = _share(values, CODE) > 0.8
            return is_code and (_is_serial(values) or _share(values, NO_PERSONS_CODE) < 0.5)
        if not is_whole(values) or len(values) < FEW_GROUPS or Header.of(name).has(MEASURES):
            return False
        low, high = float(values[0]), float(values[-1])
        is_run = high - low < 2 * len(values) and np.ptp(self.sizes) < 20 * np.median(self.sizes)
        return bool(is_run) and not FIRST_YEAR <= low <= high <= LAST_YEAR

    @cached_property
    def is_calendar(self) -> bool:
        """Whether the groups are calendar days, as in a table that repeats each day's weather."""
        is_time = self.repeats.frame[self.key[0]].dtype.is_temporal()
        return len(self.key) == 1 and is_time and not self.repeats.is_precise(self.key[0])

    @property
    def needs_explaining(self) -> bool:
        """Whether the repeats are frequent or long, and not due to the calendar or a formula."""
        repeats = self.repeats
        if self.is_calendar or (self.sizes.max() < MIN_PEOPLE and typical(self.sizes) == 1):
            return False
        if self._is_coincidence:
            return False
        return not all(repeats.frame[name].dtype.is_numeric() for name in self.own) or not any(
            repeats.is_computed(name, [n for n in self.fixed if n != name], self.examples)
            for name in {self.key[0], *self.own[:1]}
        )

    @property
    def _is_coincidence(self) -> bool:
        """Whether a few amounts are equal by chance, and a formula explains every fixed column.

        If a total is a cost plus an extra that is mostly 0, equal totals mostly have equal costs.
        The extra then agrees as often as the cost, but varies too little to count as fixed.
        """
        repeats = self.repeats
        if typical(self.sizes) > 1 or any(map(repeats.has_common_precise_value, self.key)):
            return False
        terms = list(compress(repeats.names, repeats.agreement(self.ids) >= FIXED))
        return all(
            repeats.is_computed(name, [n for n in terms if n != name], self.examples)
            for name in self.fixed
        )

    def is_thing(self, people: Sequence["Candidate"]) -> bool:
        """Whether the groups are certainly not people, given groupings that certainly are."""
        repeats, own = self.repeats, self.own
        if self.is_named or any(self.columns[name].kind == "personal" for name in own):
            return False
        labels = [n for n in own if Header.of(n).names_a_thing or self._holds_places(n)]
        if any(h.is_identifier or h.is_numbering or h.has(GOODS) for h in map(Header.of, labels)):
            return True
        precise = [name for name in own if not is_relaxed(name) and repeats.is_precise(name)]
        if any(repeats.frame[name].dtype.is_temporal() for name in precise):  # a date of birth
            return False
        is_shared, is_few = self._is_shared(people), len(self.examples) < FEW_GROUPS
        traits = len({*precise, *self.identifiers}) + self._has_own_combination
        if labels:
            return not (precise and self.identifiers) if is_shared else not traits
        if self._words and is_shared:
            return traits <= 1 or is_few
        if self._words:
            shares = (_share(repeats.values(name), NAME_OR_NOTE) for name in self._words)
            return not traits and all(share < 0.5 for share in shares)
        if any(self.columns[name].kind == "identifier" for name in own):
            return False
        if is_few:  # a short code such as L1 is a label, unless a precise value goes with it
            keys = [n for n in self.identifiers if precise or _looks_like_a_key(repeats, n)]
            return len(precise) < 2 and not keys
        if self._has_own_combination or len(precise) > 1:
            return False
        if precise:  # very uneven group sizes suggest prices and not salaries
            return is_shared and not is_even(self.sizes)
        return is_shared or all(map(is_relaxed, self.key))

    def is_lone_thing(self, people: Sequence["Candidate"]) -> bool:
        """Whether a key that no other column repeats with is a place, or text that people share."""
        is_text = self.repeats.frame[self.key[0]].dtype == pl.String and not self.identifiers
        return self._holds_places(self.key[0]) or (is_text and self._is_shared(people))

    @cached_property
    def _words(self) -> list[str]:
        """The group-specific text columns that are not identifiers."""
        is_text = {name: self.repeats.frame[name].dtype == pl.String for name in self.own}
        return [name for name in self.own if is_text[name] and name not in self.identifiers]

    @cached_property
    def _has_own_combination(self) -> bool:
        """Whether evidence columns together nearly identify a group, as age, sex and height do."""
        traits = [n for n in self.evidence if n not in self.identifiers and not is_relaxed(n)]
        shared = [name for name in traits if name not in self.own]
        if len(shared) > 1 and self.repeats.tell_apart(shared, self.examples, 0.5):
            return True
        return not self._words and len(shared) < len(traits)

    def _is_shared(self, people: Sequence["Candidate"]) -> bool:
        """Whether a typical group is large, or holds the rows of several known people."""
        if typical(self.sizes) >= SHARED_GROUP_ROWS:
            return True
        for person in people:
            pairs = pl.DataFrame({"group": self.ids, "person": person.ids}).unique()
            groups = pairs.filter(pl.all_horizontal(pl.all() >= 0))["group"]
            if len(groups) and typical(groups.unique_counts().to_numpy()) >= MIN_PEOPLE - 2:
                return True
        return False

    def _holds_places(self, name: str) -> bool:
        values = self.repeats.values(name)
        return values.dtype == pl.String and are_places(sample_of(values).to_list())


def identifies_people(name: str, column: Column) -> bool:
    """Whether a column certainly identifies people."""
    is_key = column.kind == "identifier" and Header.of(name).has(PEOPLE)
    return is_key or column.detail in NAMING


def is_relaxed(name: str) -> bool:
    """Whether a header says that its column describes things, and so needs less protection."""
    header = Header.of(name)
    return header.names_a_thing or (header.has(PRICES) and not header.has(PEOPLE))


def typical(sizes: Integers) -> int:
    """The median group size, weighted by rows."""
    ordered = np.sort(sizes)
    return int(ordered[np.searchsorted(ordered.cumsum(), ordered.sum() / 2)])


def is_even(sizes: Integers) -> bool:
    """Whether no group is more than ten times the median size."""
    return bool(sizes.max() <= 10 * np.median(sizes))


def find_candidates(repeats: Repeats, columns: Columns, declared: Schema) -> list[Candidate]:
    """List every grouping of the rows that may be a grouping by person."""
    by_value = partial(Candidate.by_value, repeats, columns)
    repeating = [name for name in repeats.names if repeats.sizes(name).max(initial=0) > 1]
    first_with = {columns[name].detail: name for name in reversed(repeating)}
    parts = first_with.get("last_name"), first_with.get("first_name")
    sure = [by_value(*map(str, parts))] if all(parts) else []
    sure += [
        by_value(name)
        for name in repeating
        if columns[name].kind in ("identifier", "personal")
        and columns[name].detail not in ("first_name", "last_name")
    ]
    sure = [candidate for candidate in sure if candidate.sizes.max(initial=0) > 1]
    anchors = [n for n in repeating if not any(candidate.key == (n,) for candidate in sure)]
    found = list(_with_evidence(repeats, columns, anchors))
    people = [candidate for candidate in sure if len(candidate.examples) >= MANY_GROUPS]
    explained = {name for candidate in (*sure, *found) for name in candidate.own}
    lone = [
        by_value(name)
        for name in anchors
        if name not in explained and declared.column(name).stated_kind != "category"
        if _looks_like_a_key(repeats, name)
    ]
    return [
        *sure,
        *(group for group in found if group.needs_explaining and not group.is_thing(people)),
        *(candidate for candidate in lone if not candidate.is_lone_thing(people)),
    ]


def _with_evidence(
    repeats: Repeats, columns: Columns, anchors: Sequence[str]
) -> Iterator[Candidate]:
    """Yield one candidate for each set of columns that repeat together."""
    seen = set[frozenset[str]]()
    for profile in repeats.profiles(anchors):
        if (names := frozenset((*profile.key, *profile.fixed))) not in seen:
            ids = repeats.ids(profile.key)
            candidate = Candidate(repeats, columns, profile.key, ids, profile.evidence)
            seen |= set() if candidate.is_calendar else {names}
            yield candidate


def _looks_like_a_key(repeats: Repeats, name: str) -> bool:
    """Whether a column may identify people, although no other column repeats with it."""
    sizes, values = repeats.sizes(name), repeats.values(name)
    if is_relaxed(name) or len(sizes) < 3 or typical(sizes) < 2:
        return False
    is_small = typical(sizes) < SHARED_GROUP_ROWS
    is_of_few_rows = len(sizes) >= MANY_GROUPS and is_small and is_even(sizes)
    if values.dtype != pl.String:
        mostly_repeat = len(sizes) >= MANY_GROUPS and np.mean(sizes > 1) > 0.75
        return bool(mostly_repeat) and is_even(sizes) and repeats.is_precise(name)
    values = sample_of(values)
    if _share(values, CODE) <= 0.8:
        return is_of_few_rows and _share(values, NAME_OR_NOTE) > 0.5
    digits = np.median(values.str.count_matches(r"\d"))
    if _is_serial(values) and not Header.of(name).has(MEASURES):
        return bool(digits >= 4 or (digits == 3 and len(sizes) >= FEW_GROUPS) or is_of_few_rows)
    word_letters = values.str.extract_all(WORD).list.join("").str.len_chars()
    code_characters = values.str.count_matches(r"[A-Za-z\d]") - word_letters
    is_long = np.median(code_characters) >= 6 and len(sizes) >= FEW_GROUPS
    return bool(is_long or is_of_few_rows) and _share(values, NO_PERSONS_CODE) < 0.5


def _is_serial(values: pl.Series) -> bool:
    """Whether texts differ only in the number that they end in."""
    return sample_of(values).str.replace(r"\d+$", "").n_unique() == 1


def _share(values: pl.Series, pattern: str) -> float:
    return share_matching(sample_of(values), pattern)
