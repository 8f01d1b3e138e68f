"""A table of sequences as two: a head with what stays constant, and its steps as children."""

from collections.abc import Collection
from dataclasses import replace
from itertools import chain

import numpy as np
import polars as pl

from lookalike.errors import LookalikeError
from lookalike.io import Keys
from lookalike.related.links import HIDDEN, Link, with_role
from lookalike.related.member import Member
from lookalike.rules.base import Words
from lookalike.schema import Column, Schema
from lookalike.schema.keys import columns_of, parent_rows
from lookalike.summaries import MIN_PEOPLE, Integers

ONE_KEY = f"{HIDDEN}key"  # of a table that is one sequence


def head_of(name: str) -> str:
    """What the head of a table is called."""
    return f"{HIDDEN}head of {name}"


def split(member: Member) -> list[Member]:
    """The head and the steps, or the table itself if it needs no head."""
    member, owner = _with_counter(member), member.owner
    if not member.schema.is_sequence or member.fate != "learned":
        return [member]
    stated = member.schema.sequence_key
    key = (stated,) if stated else owner.columns if owner else (ONE_KEY,)
    if key == (ONE_KEY,):
        member = member.with_frame(member.frame.with_columns(pl.lit(True).alias(ONE_KEY)))
        member = member.with_schema(
            columns=member.schema.columns | {ONE_KEY: Column(kind="category", public=True)}
        )
    schema, frame = member.schema, member.frame
    leaders = parent_rows(columns_of(frame, key), columns_of(frame, key))
    leaders = np.where(leaders < 0, np.arange(frame.height), leaders)  # no key, no company
    firsts, sequences = np.unique(leaders, return_inverse=True)
    is_few = len(np.unique(member.person_ids[firsts])) < MIN_PEOPLE
    if is_few and np.bincount(sequences).min() < MIN_PEOPLE:
        raise LookalikeError(f"Of so few sequences, each must have {MIN_PEOPLE} rows or more.")

    staying = {schema.sequence_index, *chain(*member.table.layout.keys.distinct)} - {*key}
    same = {
        c.name for c in frame if c.name not in staying and c.eq_missing(c.gather(leaders)).all()
    }
    constant = {
        name: _of_head(column, name in key, is_few and not member.people.counted_for([name]))
        for name, column in schema.columns.items()
        if name in key or name in same
    }
    links = [k for k in member.links if k.role != "late" and same >= {k.row, *k.columns}]
    if owner and key == owner.columns and not constant and links == [owner]:
        return [member]

    name, to = member.table.name, tuple(dict.fromkeys(chain(key, *(k.columns for k in links))))
    to_head = Link(columns=to, table=head_of(name), to=to, child=name, role="owner")
    others = [link for link in member.links if link not in links]
    others = with_role(others, owner, "reference") if owner else others
    head_rules, step_rules, limits = _shared_out(schema, frame.columns, constant, to_head)
    steps = member.with_frame(frame.with_columns(pl.Series(to_head.row, sequences))).with_schema(
        columns={n: column for n, column in schema.columns.items() if n not in constant},
        person=None,
        rules=step_rules,
    )
    person = schema.person if schema.person in constant and (schema.person,) != key else None
    head = _head(member, firsts, key, links).with_schema(
        columns=constant, person=person, rules=head_rules
    )
    return [replace(head, is_few=is_few), replace(steps, links=[to_head, *others], limits=limits)]


def _head(member: Member, firsts: Integers, key: tuple[str, ...], links: list[Link]) -> Member:
    """The first row of each sequence, with the links that stay constant."""
    name = head_of(member.table.name)
    moved = [link.model_copy(update={"child": name}) for link in links]
    frame = member.frame.rename({old.row: new.row for old, new in zip(links, moved, strict=True)})
    layout = member.table.layout.model_copy(update={"keys": Keys(primary_key=key)})
    table = replace(member.table, name=name, frame=frame[firsts], layout=layout)
    head = replace(member, table=table, links=moved, people=member.people[firsts])
    return head.with_schema(sequence_key=None, sequence_index=None)


def _shared_out(
    schema: Schema, columns: list[str], constant: Collection[str], to_head: Link
) -> tuple[list[str], list[str], tuple[str, ...]]:
    """The declared rules of the head and of the steps, and the constants that may limit the index.

    A rule between the index and constants is kept by the first row, and then by the timeline.
    """
    of_head, of_steps, limits, index = [], [], list[str](), schema.sequence_index
    for text in schema.rules:
        words = Words.of(text, columns)
        if not set(words.names) <= {*constant, index}:
            of_steps.append(text)
        elif index in words.names:
            names = [to_head.first_column if name == index else name for name in words.names]
            of_head.append(words.form.replace("$", " `{}` ").format(*names))
            limits += words.names
        else:
            of_head.append(text)
    return of_head, of_steps, tuple(limits)


def _of_head(column: Column, is_key: bool, is_of_things: bool) -> Column:
    """The constants of a few things, such as three sensors, are kept. Other keys are made anew."""
    if is_of_things and (column.is_learned or is_key):
        return column.model_copy(update={"public": True})
    return (
        Column(kind="identifier")
        if is_key and not column.public and column.kind in ("category", "number", "text")
        else column
    )


def _with_counter(member: Member) -> Member:
    """A number or time that is unique only under its owner, as a line's number is, orders it."""
    owner, schema = member.owner, member.schema
    if not owner or schema.is_sequence:
        return member
    for names in member.table.layout.keys.distinct:
        others = [name for name in names if name not in owner.columns]
        if len(others) == len(names) - len(owner.columns) == 1 and others[0] in schema.columns:
            values = member.frame[others[0]]
            is_counter = values.dtype.is_numeric() and values.is_duplicated().any()
            if (is_counter or values.dtype.is_temporal()) and not values.has_nulls():
                column = {values.name: Column(kind="number" if is_counter else "time")}
                return member.with_schema(
                    sequence_index=values.name, columns=schema.columns | column
                )
    return member
