"""Settling whose the rows are, from all the ways in which they may be grouped by person."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from lookalike.schema.headers import PEOPLE, Header
from lookalike.schema.model import Column, Schema
from lookalike.schema.owners import FEW, SHARED, Owner, find_owners, is_relaxed, typical
from lookalike.schema.repeats import FIXED, Repeats, pairs_within
from lookalike.summaries import MIN_PEOPLE, Grouping, Integers, People
from lookalike.summaries.people import ids_by, lies_within

NOTICED = 0.01  # of a column's cells, from which their loss in a case of doubt is announced
MOST_BLANK_ROWS = 20  # that are taken for one person's


class Found(NamedTuple):
    """The people, the one column that names the main kind if any does, and all that name some."""

    people: People
    person: str | None
    identifiers: list[str]


def find_people(frame: pl.DataFrame, columns: Mapping[str, Column], declared: Schema) -> Found:
    """Find every kind of people among the columns that are not public.

    A declared person or sequence key settles the main kind, and the search goes on for others.
    Under `person: null` there is no main kind, and each kind protects only its own details.
    """
    stated = [name for name in (declared.person, declared.sequence_key) if name]
    private = [c for c in frame if c.count() and (c.name in stated or not columns[c.name].public)]
    if not private:
        return Found(People(), declared.person, [])
    repeats = Repeats(pl.DataFrame(private))
    owners = [Owner.by_value(repeats, columns, name) for name in stated if name in repeats.names]
    owners += find_owners(repeats, columns, {name: declared.column(name) for name in columns})
    owners = _without_twins(owners)
    is_denied = "person" in declared.model_fields_set and not declared.person
    main = None if is_denied else _main_owner(owners, declared, repeats, columns)
    others = [
        secondary_grouping(owner, own_details_only=is_denied)
        for owner in owners
        if owner is not main
        if owner.key != (declared.sequence_key,) or len(owner.examples) >= MIN_PEOPLE
    ]
    if not main or main.key == (declared.sequence_key,):
        others += _constants_of_few(owners, declared, repeats, columns)
    identifiers = [name for owner in owners for name in owner.identifiers]
    if main is None:
        return Found(People(None, tuple(others)), None, identifiers)
    person = main.key[0] if main.key[0] in stated else _naming_column(main)
    return Found(
        People(_main_grouping(main, person), tuple(others)).simplified(),
        person,
        [*filter(None, [person]), *identifiers],
    )


def _without_twins(owners: Sequence[Owner]) -> list[Owner]:
    """Join the groupings that are of the same people, such as those by id and by mail address."""
    kept: list[Owner] = []
    for owner in owners:
        for place, earlier in enumerate(kept):
            if _lies_within(owner, earlier) and _lies_within(earlier, owner):
                kept[place] = _joined(earlier, owner)
                break
        else:
            kept.append(owner)
    return kept


def _lies_within(inner: Owner, outer: Owner, share: float = FIXED) -> bool:
    """Whether the rows of an inner group are in one outer group, in such a share of the pairs."""
    first, second = pairs_within(np.where(outer.ids < 0, -1, inner.ids), inner.repeats.shuffled)
    return len(first) > 0 and bool(np.mean(outer.ids[first] == outer.ids[second]) >= share)


def _joined(first: Owner, second: Owner) -> Owner:
    """Rows that either grouping puts together are one person's, so one fills the other's blanks."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    ours, theirs = _completed(first.ids), _completed(second.ids)
    theirs = theirs + ours.max() + 1
    size = theirs.max() + 1
    links = coo_array((np.ones(len(ours), dtype=bool), (ours, theirs)), shape=(size, size))
    ids = connected_components(links, directed=False)[1][ours].astype(np.int64)
    return replace(
        first,
        ids=np.where((first.ids < 0) & (second.ids < 0), -1, ids),
        evidence=(*first.evidence, *second.evidence),
    )


def _completed(ids: Integers) -> Integers:
    """A row that is in no group gets a group of its own."""
    return np.where(ids < 0, ids.max() + np.cumsum(ids < 0), ids)


def _main_owner(
    owners: Sequence[Owner], declared: Schema, repeats: Repeats, columns: Mapping[str, Column]
) -> Owner | None:
    """Choose the kind whose rows stay together: named people first, then the outermost kind."""
    by_key = {owner.key: owner for owner in owners}
    if declared.person:
        return by_key.get((declared.person,))
    if declared.is_sequence:
        return _owner_of_sequences(owners, by_key.get((str(declared.sequence_key),)))
    rows_are_people = any(
        repeats.sizes(name).max() == 1
        and (
            column.kind == "personal"
            or (column.kind == "identifier" and Header.of(name).names_a_person)
        )
        for name, column in columns.items()
        if name in repeats.names
    )
    able = [
        owner
        for owner in owners
        if len(owner.examples) >= (MIN_PEOPLE if owner.is_named or _is_declared_key(owner) else FEW)
        and (typical(owner.sizes) < SHARED or not (rows_are_people or owner.crossing))
    ]
    if not able and not rows_are_people:  # too few people, for which the table is then refused
        return next((owner for owner in owners if _has_header_of_people(owner)), None)
    named = [owner for owner in able if owner.is_named]
    outermost = [a for a in able if not any(b is not a and _lies_within(a, b) for b in able)]
    return max(named or outermost or able, key=lambda owner: (owner.sizes > 1).sum(), default=None)


def _owner_of_sequences(owners: Sequence[Owner], by_key: Owner | None) -> Owner | None:
    """Each sequence is a person's, unless a person has several, or there are only a few."""
    if by_key is None:
        return None
    for owner in owners:
        is_another = owner.is_named and owner is not by_key and len(owner.examples) >= MIN_PEOPLE
        if is_another and lies_within(_completed(by_key.ids), _completed(owner.ids)):
            return owner
    is_person = len(by_key.examples) >= MIN_PEOPLE or Header.of(by_key.key[0]).has(PEOPLE)
    return by_key if is_person else None


def _is_declared_key(owner: Owner) -> bool:
    return owner.columns[owner.key[0]].kind == "identifier"


def _has_header_of_people(owner: Owner) -> bool:
    return _is_declared_key(owner) and Header.of(owner.key[0]).has(PEOPLE)


def _naming_column(owner: Owner) -> str | None:
    """The one column that tells these people apart: an identifier, or else a personal detail."""
    return min(
        owner.identifiers, key=lambda name: owner.columns[name].kind == "personal", default=None
    )


def _main_grouping(owner: Owner, person: str | None) -> Grouping:
    spared = dict.fromkeys(owner.spared, False)
    if person is None:
        return Grouping(_completed(owner.ids), tuple(owner.fixed), spared, _doubtful(owner))
    return Grouping(_with_blanks_grouped(owner), (person,), spared, _doubtful(owner))


def _with_blanks_grouped(owner: Owner) -> Integers:
    """Rows without an id that agree in all fixed columns are counted as people of many rows."""
    ids, blank = _completed(owner.ids), np.flatnonzero(owner.ids < 0)
    if len(blank):
        length = int(min(np.quantile(owner.sizes, 0.95, method="higher"), MOST_BLANK_ROWS))
        alike = owner.repeats.frame[blank].select(pl.struct(owner.fixed).hash().alias("details"))
        runs = alike.with_columns(run=pl.int_range(pl.len()).over("details") // length)
        ids[blank] = ids.max() + 1 + ids_by(runs, runs.columns)
    return ids


def secondary_grouping(owner: Owner, *, own_details_only: bool = False) -> Grouping:
    """A further kind of people, and the columns for which it is counted.

    It counts for its own details, for categories, and for numbers that mostly go with one of its
    people. A handful of people count for their details alone, since nothing else could be common.
    """
    repeats, counted = owner.repeats, list(owner.fixed)
    if len(owner.examples) >= FEW and not own_details_only:
        counted += [
            name
            for name in repeats.names
            if not is_relaxed(name)
            and (
                owner.columns[name].kind not in ("number", "time")
                or _lies_within(replace(owner, ids=repeats.ids([name])), owner, share=0.5)
            )
        ]
    counts_for = {name: True for name in counted if name not in owner.spared}
    return Grouping(_completed(owner.ids), owner.key, counts_for, _doubtful(owner))


def _constants_of_few(
    owners: Sequence[Owner], declared: Schema, repeats: Repeats, columns: Mapping[str, Column]
) -> list[Grouping]:
    """What stays constant in one of a few sequences, or in one named person's table, is private.

    Only a header that names a thing, such as a sensor, releases it.
    """
    key = declared.sequence_key
    if declared.is_sequence:
        ids = repeats[key] if key in repeats.names else np.zeros(repeats.frame.height, np.int64)
    elif alone := [o for o in owners if o.is_named and not o.ids.any()]:
        ids = alone[0].ids
    else:
        return []
    if (count := len(np.unique(ids))) >= MIN_PEOPLE:
        return []
    constant = [
        name
        for name in repeats.names
        if len(np.unique(repeats[name] * (ids.max() + 1) + ids)) == count
    ]
    is_named = any(columns[name].kind == "personal" for name in constant)
    if not is_named and any(Header.of(name).names_a_thing for name in ([key] if key else [])):
        return []
    private = [name for name in constant if is_named or not is_relaxed(name)]
    doubtful = [
        name for name in private if not columns[name].public and columns[name].kind != "personal"
    ]
    return [Grouping(ids, (), dict.fromkeys(private, True), tuple(doubtful))] if private else []


def _doubtful(owner: Owner) -> tuple[str, ...]:
    """The columns that lose real values to this kind of people, unless they surely are people."""
    if owner.is_named or any(Header.of(name).is_identifier for name in owner.identifiers):
        return ()

    def loses_values(name: str) -> bool:
        rows = (codes := owner.repeats[name])[owner.ids < 0]
        counts = np.bincount(codes)
        people = np.bincount(np.r_[rows, codes[owner.examples]], minlength=len(counts))
        lost = (counts >= MIN_PEOPLE) & (people < MIN_PEOPLE)
        return bool(counts[1:][lost[1:]].sum() > NOTICED * len(codes))

    names = [name for name in owner.own or owner.key if owner.columns[name].kind != "personal"]
    return tuple(filter(loses_values, names))
