"""Whose each row is, which parent owns it, and whether its table can be learned at all."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from lookalike import io
from lookalike.errors import LookalikeError, listing
from lookalike.related import kept
from lookalike.related.links import Link, row_numbers, with_role
from lookalike.related.member import Member
from lookalike.schema import RelatedSchema, Schema, infer, summaries_of
from lookalike.schema.headers import Header
from lookalike.schema.infer import as_index, mostly_rare, names_people
from lookalike.schema.keys import columns_of
from lookalike.schema.owners import Owner, is_relaxed
from lookalike.schema.people import secondary_grouping
from lookalike.schema.repeats import Repeats
from lookalike.summaries import MIN_PEOPLE, Grouping, People
from lookalike.synthesis.real import with_blank_words

FEWEST_OWNERS = 30  # a table with fewer parents learns too little of them, and refers to them
MOST_MADE_UP = 50  # rows of a table that has too few people to be learned
Members = Mapping[str, Member]


def member_of(
    table: io.Table, text: pl.DataFrame, links: list[Link], earlier: Members, whole: RelatedSchema
) -> Member:
    """A typed table, given its cells as they were written and the members that come before it."""
    name, declared = table.name, whole.table(table.name)
    member = Member(table, declared, links, People(), name)
    if declared.public:
        if private := [link.table for link in links if not whole.table(link.table).public]:
            raise LookalikeError(f"It is public, but refers to {listing(private)}, which is not.")
        table = kept.as_it_is(
            with_blank_words(table, text, People(), dict.fromkeys(text.columns, 1)), text
        )
        return replace(member, table=table, fate="public").with_schema(columns=kept.kinds(table))
    if table.frame.height < MIN_PEOPLE:
        return _made_up(replace(member, is_personal=names_people(name, {})))
    schema, people = _inferred(table, declared)
    member = _with_owner(replace(member, schema=schema, people=people), earlier, declared)
    member = _with_referred_people(_with_people(member, earlier, whole), earlier)
    summaries = summaries_of(columns_of(member.frame, list(schema.columns)), schema, member.people)
    columns = member.schema.columns
    member = member.with_schema(columns=columns | mostly_rare(columns, declared, summaries))
    if (count := len(np.unique(member.person_ids))) >= MIN_PEOPLE:
        least = dict.fromkeys(text.columns, MIN_PEOPLE)
        return replace(member, table=with_blank_words(table, text, member.people, least))
    if table.frame.height > MOST_MADE_UP:
        raise LookalikeError(
            f"It holds the rows of {count} people, and it takes {MIN_PEOPLE} to hide anyone. "
            "If they are no people, give the table `person: null` in the schema."
        )
    return _made_up(replace(member, links=links, through=None))


def _made_up(member: Member) -> Member:
    return replace(member, table=kept.made_up(member.table), fate="made up").with_schema(columns={})


def _inferred(table: io.Table, declared: Schema) -> tuple[Schema, People]:
    """The kinds of the columns that are no foreign keys, and the people that those columns show.

    A primary key that is no time is made anew.
    """
    keys = table.layout.keys
    columns = {n: declared.column(n) for n in table.layout.dtypes if n not in keys.referring}
    for name, column in columns.items():
        is_key = (name,) == keys.primary_key and not table.frame[name].dtype.is_temporal()
        if is_key and not column.stated_kind:
            columns[name] = column.model_copy(update={"kind": "identifier"})
    foreign = [
        field for field in ("person", "sequence_key") if getattr(declared, field) in keys.referring
    ]
    schema = declared.model_copy(update={"columns": columns} | dict.fromkeys(foreign))
    people = People()
    if columns:
        own = replace(table, frame=columns_of(table.frame, list(columns)))
        steps = {"sequence_index": None} if keys.referring and not schema.sequence_key else {}
        schema, _, people = infer(own, schema.model_copy(update=steps), fewest=1)
    if index := declared.sequence_index:
        schema.columns[index] = as_index(table.frame[index], declared)
    stated = {"sequence_key": declared.sequence_key, "sequence_index": index}
    return schema.model_copy(update=stated), people


def _with_owner(member: Member, earlier: Members, declared: Schema) -> Member:
    """That of its sequences, or else of people, or else the parent with the most rows.

    A table with a column of people is owned by no mere thing, as those people would be split up.
    """
    person, ranked = member.schema.person, []
    has_people = person and (
        declared.person
        or Header.of(person).names_a_person
        or member.schema.column(person).kind == "personal"
    )
    for link in member.links:
        if link.role == "reference" and earlier[link.table].fate == "learned":
            rows, is_key = member.frame[link.row], link.columns == (declared.sequence_key,)
            owners, is_usual = rows.drop_nulls().n_unique(), rows.count() > len(rows) / 2
            is_bound = is_key or (earlier[link.table].is_personal and is_usual)
            if owners >= (MIN_PEOPLE if is_bound else FEWEST_OWNERS) and (
                is_bound or not has_people
            ):
                ranked.append(((is_key, is_bound, is_usual, owners), link))
    if not ranked:
        return member
    return replace(
        member, links=with_role(member.links, max(ranked, key=lambda pair: pair[0])[1], "owner")
    )


def _with_people(member: Member, earlier: Members, whole: RelatedSchema) -> Member:
    """Its own, or those of a parent: one that is of people, or else its owner."""
    name, schema, declared = member.table.name, member.schema, whole.table(member.table.name)
    parents = [link for link in member.links if link.role in ("owner", "reference")]
    through = next((link for link in parents if earlier[link.table].is_personal), member.owner)
    is_stated = "person" in declared.model_fields_set and declared.person == schema.person
    lists_people = not schema.person and names_people(name, schema.columns)
    # Rows with a name may still be one person's, as their addresses or their contacts are.
    is_under_people = (
        through and earlier[through.table].is_personal and not Header.of(name).names_a_person
    )
    if not through or is_stated or name == whole.person or (lists_people and not is_under_people):
        is_personal = name == whole.person or lists_people or bool(schema.person)
        return replace(member, is_personal=is_personal)

    parent, own = earlier[through.table], member.people
    others = list(own.others)
    if own.main:
        counts_for = dict.fromkeys(schema.columns, True) | dict(own.main.counts_for)
        others.append(replace(own.main, counts_for=counts_for))
    people = People(Grouping(_parents_people(member, through, parent)), tuple(others))
    return replace(
        member.with_schema(person=None),
        people=people,
        root=parent.root,
        through=through,
        is_personal=parent.is_personal,
    )


def _parents_people(member: Member, link: Link, parent: Member) -> np.ndarray:
    """The person of each row's parent. A row without a parent is another person's."""
    rows = row_numbers(member.frame, link)
    return np.where(rows < 0, -1 - np.arange(len(rows)), np.append(parent.person_ids, 0)[rows])


def _with_referred_people(member: Member, earlier: Members) -> Member:
    """Count the rows of each further parent as people too, as the doctors of visits are.

    A parent that is not known to be people protects only the columns that repeat its details.
    """
    private = [name for name, column in member.schema.columns.items() if not column.public]
    links = [
        link
        for link in member.links
        if link.role in ("owner", "reference") and link != member.through
        if earlier[link.table].fate != "public" and member.frame[link.row].count()
        if earlier[link.table].is_personal or not any(map(is_relaxed, (link.table, *link.columns)))
    ]
    if not links or not private:
        return replace(member, people=member.people.simplified())
    repeats, others = Repeats(columns_of(member.frame, private)), list(member.people.others)
    for link in links:
        owner = Owner(repeats, member.schema.columns, (), row_numbers(member.frame, link))
        grouping = secondary_grouping(owner, own_details_only=not earlier[link.table].is_personal)
        others += [replace(grouping, key=link.columns)] * bool(grouping.counts_for)
    return replace(member, people=People(member.people.main, tuple(others)).simplified())
