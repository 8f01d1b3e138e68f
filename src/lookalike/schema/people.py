"""Decide which person each row belongs to, given all candidate groupings of the rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from lookalike.arrays import Integers
from lookalike.schema.candidates import (
    FEW_GROUPS,
    SHARED_GROUP_ROWS,
    Candidate,
    find_candidates,
    is_relaxed,
    typical,
)
from lookalike.schema.headers import PEOPLE, Header
from lookalike.schema.model import Columns, Schema
from lookalike.schema.repeats import FIXED, Repeats, pairs_within
from lookalike.summaries import MIN_PEOPLE, Grouping, People
from lookalike.summaries.people import ids_by, lies_within

MIN_REPORTED_LOSS = 0.01  # a doubtful grouping is reported if it suppresses this share of a column
MOST_BLANK_ROWS = 20  # the most rows without an id that are counted as one person


class Found(NamedTuple):
    """The people, the column that identifies the main kind (if any), and all identifier columns."""

    people: People
    person: str | None
    identifiers: list[str]


def find_people(frame: pl.DataFrame, columns: Columns, declared: Schema) -> Found:
    """Find every kind of people among the columns that are not public.

    A declared person or sequence key settles the main kind, and the search goes on for others.
    Under `person: null` there is no main kind, and each kind protects only its own details.
    """
    stated = [name for name in (declared.person, declared.sequence_key) if name]
    private = [c for c in frame if c.count() and (c.name in stated or not columns[c.name].public)]
    if not private:
        return Found(People(), declared.person, [])
    repeats = Repeats(pl.DataFrame(private))
    by_stated = [Candidate.by_value(repeats, columns, n) for n in stated if n in repeats.names]
    candidates = _merge_duplicates(by_stated + find_candidates(repeats, columns, declared))
    is_denied = "person" in declared.model_fields_set and not declared.person
    main = None if is_denied else _main_candidate(candidates, declared, repeats, columns)
    others = [
        secondary_grouping(candidate, own_details_only=is_denied)
        for candidate in candidates
        if candidate is not main
        if candidate.key != (declared.sequence_key,) or len(candidate.examples) >= MIN_PEOPLE
    ]
    if not main or main.key == (declared.sequence_key,):
        others += _constants_of_few(candidates, declared, repeats, columns)
    identifiers = [name for candidate in candidates for name in candidate.identifiers]
    if main is None:
        return Found(People(None, tuple(others)), None, identifiers)
    person = main.key[0] if main.key[0] in stated else _naming_column(main)
    people = People(_main_grouping(main, person), tuple(others)).simplified()
    return Found(people, person, [*filter(None, [person]), *identifiers])


def _merge_duplicates(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Merge groupings of the same people, such as one by id and one by email address."""
    kept: list[Candidate] = []
    for candidate in candidates:
        for place, earlier in enumerate(kept):
            if _lies_within(candidate, earlier) and _lies_within(earlier, candidate):
                kept[place] = _joined(earlier, candidate)
                break
        else:
            kept.append(candidate)
    return kept


def _lies_within(inner: Candidate, outer: Candidate, share: float = FIXED) -> bool:
    """Whether at least `share` of the row pairs within inner groups also share an outer group."""
    first, second = pairs_within(np.where(outer.ids < 0, -1, inner.ids), inner.repeats.shuffled)
    return len(first) > 0 and bool(np.mean(outer.ids[first] == outer.ids[second]) >= share)


def _joined(first: Candidate, second: Candidate) -> Candidate:
    """Merge two groupings: rows that are together in either one belong to the same person."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    ours, theirs = _completed(first.ids), _completed(second.ids)
    theirs = theirs + ours.max() + 1
    size = theirs.max() + 1
    links = coo_array((np.ones(len(ours), dtype=bool), (ours, theirs)), shape=(size, size))
    ids = connected_components(links, directed=False)[1][ours].astype(np.int64)
    ids[(first.ids < 0) & (second.ids < 0)] = -1
    return replace(first, ids=ids, evidence=(*first.evidence, *second.evidence))


def _completed(ids: Integers) -> Integers:
    """Give each ungrouped row a group of its own."""
    return np.where(ids < 0, ids.max() + np.cumsum(ids < 0), ids)


def _main_candidate(
    candidates: Sequence[Candidate], declared: Schema, repeats: Repeats, columns: Columns
) -> Candidate | None:
    """Choose the main kind of people: named people if any, otherwise the outermost grouping."""
    by_key = {candidate.key: candidate for candidate in candidates}
    if declared.person:
        return by_key.get((declared.person,))
    if declared.is_sequence:
        return _person_of_sequences(candidates, by_key.get((str(declared.sequence_key),)))
    unique = {name: columns[name].kind for name in repeats.names if repeats.sizes(name).max() == 1}
    rows_are_people = any(
        kind == "personal" or (kind == "identifier" and Header.of(name).names_a_person)
        for name, kind in unique.items()
    )

    def may_be_main(candidate: Candidate) -> bool:
        fewest = MIN_PEOPLE if candidate.is_named or _is_declared_key(candidate) else FEW_GROUPS
        if len(candidate.examples) < fewest:
            return False
        is_small = typical(candidate.sizes) < SHARED_GROUP_ROWS
        return is_small or not (rows_are_people or candidate.crossing)

    able = list(filter(may_be_main, candidates))
    if not able and not rows_are_people:  # too few people: the caller then refuses the table
        return next(filter(_has_header_of_people, candidates), None)
    named = [candidate for candidate in able if candidate.is_named]
    outermost = [a for a in able if not any(b is not a and _lies_within(a, b) for b in able)]
    choices = named or outermost or able
    return max(choices, key=lambda candidate: (candidate.sizes > 1).sum(), default=None)


def _person_of_sequences(
    candidates: Sequence[Candidate], by_key: Candidate | None
) -> Candidate | None:
    """Choose the people of sequence data: named owners of the sequences, or else the sequences.

    Fewer than five sequences count as people only if their key's header says so.
    """
    if by_key is None:
        return None
    for candidate in candidates:
        is_people = candidate.is_named and len(candidate.examples) >= MIN_PEOPLE
        is_another = is_people and candidate is not by_key
        if is_another and lies_within(_completed(by_key.ids), _completed(candidate.ids)):
            return candidate
    is_person = len(by_key.examples) >= MIN_PEOPLE or Header.of(by_key.key[0]).has(PEOPLE)
    return by_key if is_person else None


def _is_declared_key(candidate: Candidate) -> bool:
    return candidate.columns[candidate.key[0]].kind == "identifier"


def _has_header_of_people(candidate: Candidate) -> bool:
    return _is_declared_key(candidate) and Header.of(candidate.key[0]).has(PEOPLE)


def _naming_column(candidate: Candidate) -> str | None:
    """Choose the column that identifies these people: an identifier, or else a personal detail."""
    names, columns = candidate.identifiers, candidate.columns
    return min(names, key=lambda name: columns[name].kind == "personal", default=None)


def _main_grouping(candidate: Candidate, person: str | None) -> Grouping:
    spared, doubtful = dict.fromkeys(candidate.spared, False), _doubtful(candidate)
    if person is None:
        return Grouping(_completed(candidate.ids), tuple(candidate.fixed), spared, doubtful)
    return Grouping(_with_blanks_grouped(candidate), (person,), spared, doubtful)


def _with_blanks_grouped(candidate: Candidate) -> Integers:
    """Return person ids. Rows without an id that agree in all fixed columns are grouped too."""
    ids, blank = _completed(candidate.ids), np.flatnonzero(candidate.ids < 0)
    if len(blank):
        length = int(min(np.quantile(candidate.sizes, 0.95, method="higher"), MOST_BLANK_ROWS))
        details = pl.struct(candidate.fixed).hash()
        alike = candidate.repeats.frame[blank].select(details=details)
        runs = alike.with_columns(run=pl.int_range(pl.len()).over("details") // length)
        ids[blank] = ids.max() + 1 + ids_by(runs, runs.columns)
    return ids


def secondary_grouping(candidate: Candidate, *, own_details_only: bool = False) -> Grouping:
    """Build the grouping of a further kind of people, with the columns that it is counted for.

    It is counted for its own fixed columns, for categories, and for numbers whose values mostly
    belong to one of its people. With fewer than `FEW_GROUPS` people it is counted only for the
    fixed columns, since almost no other value could then be common.
    """
    repeats, counted = candidate.repeats, list(candidate.fixed)
    if len(candidate.examples) >= FEW_GROUPS and not own_details_only:
        counted += [n for n in repeats.names if not is_relaxed(n) and _may_describe(n, candidate)]
    counts_for = {name: True for name in counted if name not in candidate.spared}
    return Grouping(_completed(candidate.ids), candidate.key, counts_for, _doubtful(candidate))


def _may_describe(name: str, candidate: Candidate) -> bool:
    """Whether a column is unordered, or its values mostly belong to one of these people each."""
    if candidate.columns[name].kind not in ("number", "time"):
        return True
    return _lies_within(replace(candidate, ids=candidate.repeats.ids([name])), candidate, share=0.5)


def _constants_of_few(
    candidates: Sequence[Candidate], declared: Schema, repeats: Repeats, columns: Columns
) -> list[Grouping]:
    """Protect the columns that are constant in each of a few sequences, or for one named person.

    Only a header that names a thing, such as a sensor, releases it.
    """
    key = declared.sequence_key
    if declared.is_sequence:
        ids = repeats[key] if key in repeats.names else np.zeros(repeats.frame.height, np.int64)
    elif alone := [o for o in candidates if o.is_named and not o.ids.any()]:
        ids = alone[0].ids
    else:
        return []
    if (count := len(np.unique(ids))) >= MIN_PEOPLE:
        return []
    size = ids.max() + 1
    constant = [n for n in repeats.names if len(np.unique(repeats[n] * size + ids)) == count]
    is_named = any(columns[name].kind == "personal" for name in constant)
    if not is_named and any(Header.of(name).names_a_thing for name in ([key] if key else [])):
        return []
    private = [name for name in constant if is_named or not is_relaxed(name)]
    doubtful = [n for n in private if not columns[n].public and columns[n].kind != "personal"]
    return [Grouping(ids, (), dict.fromkeys(private, True), tuple(doubtful))] if private else []


def _doubtful(candidate: Candidate) -> tuple[str, ...]:
    """List the columns that lose real values to a grouping that is not certainly of people."""
    if candidate.is_named or any(Header.of(name).is_identifier for name in candidate.identifiers):
        return ()

    def loses_values(name: str) -> bool:
        rows = (codes := candidate.repeats[name])[candidate.ids < 0]
        counts = np.bincount(codes)
        people = np.bincount(np.r_[rows, codes[candidate.examples]], minlength=len(counts))
        lost = (counts >= MIN_PEOPLE) & (people < MIN_PEOPLE)
        return bool(counts[1:][lost[1:]].sum() > MIN_REPORTED_LOSS * len(codes))

    names = candidate.own or candidate.key
    return tuple(n for n in names if candidate.columns[n].kind != "personal" and loses_values(n))
