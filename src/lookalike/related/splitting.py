"""A table of sequences as two: a head with what stays constant, and its steps as children."""

from dataclasses import replace

import numpy as np
import polars as pl

from lookalike.errors import LookalikeError
from lookalike.io import Keys, Table
from lookalike.related.links import HIDDEN, Link, with_role
from lookalike.related.real import Member
from lookalike.rules.base import Words
from lookalike.schema import Column, Schema, people_of
from lookalike.schema.keys import columns_of
from lookalike.summaries import MIN_PEOPLE

ONE_KEY = f"{HIDDEN}key"  # of a table that is one sequence


def head_of(name: str) -> str:
    """What the head of a table is called."""
    return f"{HIDDEN}head of {name}"


def split(member: Member) -> list[Member]:
    """The head and the steps, or the table itself if it needs no head."""
    member, owner = _with_counter(member), member.owner
    schema, frame = member.schema, member.frame
    if not schema.is_sequence or member.fate != "learned":
        return [member]
    key = (schema.sequence_key,) if schema.sequence_key else owner.columns if owner else (ONE_KEY,)
    if key == (ONE_KEY,):
        frame = frame.with_columns(pl.lit(True).alias(ONE_KEY))
        schema = schema.model_copy(
            update={"columns": schema.columns | {ONE_KEY: Column(kind="category")}}
        )
    keyed = frame.with_columns(
        columns_of(frame, key).to_struct(f"{HIDDEN}all") if len(key) > 1 else []
    )
    numbers = people_of(keyed, f"{HIDDEN}all" if len(key) > 1 else key[0])
    assert numbers is not None
    _, firsts, sequences = np.unique(numbers.to_numpy(), return_index=True, return_inverse=True)
    is_few = len(np.unique(member.people[firsts])) < MIN_PEOPLE
    if is_few and np.bincount(sequences).min() < MIN_PEOPLE:
        raise LookalikeError(f"Of so few sequences, each must have {MIN_PEOPLE} rows or more.")

    def is_constant(name: str) -> bool:
        return frame[name].eq_missing(frame[name].gather(firsts[sequences])).all()

    keys = member.table.layout.keys
    staying = {schema.sequence_index, *(name for names in keys.distinct for name in names)} - {*key}
    constant = [
        name
        for name, column in schema.columns.items()
        if name in key
        or (name not in staying and is_constant(name) and (column.is_learned or not is_few))
    ]
    links = [
        link
        for link in member.links
        if link.role != "late" and staying.isdisjoint(link.columns) and is_constant(link.row)
    ]
    if owner and key == owner.columns and not constant and links == [owner]:
        return [member]

    name, own = member.table.name, [link for link in member.links if link not in links]
    to = tuple(dict.fromkeys([*key, *(column for link in links for column in link.columns)]))
    to_head = Link(columns=to, table=head_of(name), to=to, child=name, role="owner")
    rules = {text: set(Words.of(text, frame.columns).names) <= {*constant} for text in schema.rules}
    moved = [link.model_copy(update={"child": head_of(name)}) for link in links]
    numbered = frame.rename({old.row: new.row for old, new in zip(links, moved, strict=True)})
    head = replace(
        member,
        table=_with_keys(member, head_of(name), numbered[firsts], Keys(primary_key=key)),
        schema=Schema(
            columns={n: _of_head(schema.columns[n], n in key, is_few) for n in constant},
            person=schema.person if schema.person in constant and (schema.person,) != key else None,
            locale=schema.locale,
            rules=[text for text, is_constant in rules.items() if is_constant],
            find_rules=schema.find_rules,
        ),
        links=moved,
        people=member.people[firsts],
        is_few=is_few,
    )
    for link in (link for link in own if link.role == "owner"):
        own = with_role(own, link, "reference")
    changed = {
        "columns": {n: column for n, column in schema.columns.items() if n not in constant},
        "person": None,
        "rules": [text for text, is_constant in rules.items() if not is_constant],
    }
    steps = _with_keys(member, name, frame.with_columns(pl.Series(to_head.row, sequences)), keys)
    return [
        head,
        replace(
            member, table=steps, schema=schema.model_copy(update=changed), links=[to_head, *own]
        ),
    ]


def _with_keys(member: Member, name: str, frame: pl.DataFrame, keys: Keys) -> Table:
    layout = member.table.layout.model_copy(update={"keys": keys})
    return replace(member.table, name=name, frame=frame, layout=layout)


def _of_head(column: Column, is_key: bool, is_few: bool) -> Column:
    """What stays constant in one of a few long sequences is shared by all of its rows."""
    if is_few:
        return column.model_copy(update={"public": True})
    return (
        Column(kind="identifier")
        if is_key and not column.public and column.kind in ("category", "number")
        else column
    )


def _with_counter(member: Member) -> Member:
    """A number or time that is unique only under its owner, as a line's number is, orders it."""
    owner, schema = member.owner, member.schema
    for names in member.table.layout.keys.distinct if owner and not schema.is_sequence else []:
        assert owner
        others = [name for name in names if name not in owner.columns]
        if len(others) == len(names) - len(owner.columns) == 1 and others[0] in schema.columns:
            values = member.frame[others[0]]
            is_counter = values.dtype.is_numeric() and values.is_duplicated().any()
            if (is_counter or values.dtype.is_temporal()) and not values.has_nulls():
                column = Column(kind="number" if is_counter else "time")
                changed = {
                    "sequence_index": values.name,
                    "columns": schema.columns | {values.name: column},
                }
                return replace(member, schema=schema.model_copy(update=changed))
    return member
