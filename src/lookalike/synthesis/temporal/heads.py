"""Splitting a table of sequences in two: a head with one row for each sequence, and its steps.

The head holds the key and the columns that never vary within a sequence. It owns the steps, as any
parent owns its children.
"""

from collections.abc import Collection, Container, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
import polars as pl

from lookalike.arrays import Integers
from lookalike.data import SourceTable
from lookalike.data.links import Link, with_role
from lookalike.errors import LookalikeError
from lookalike.io import ForeignKey, Keys, columns_of, unused_name
from lookalike.rules import ParsedRule
from lookalike.schema import Column
from lookalike.schema.keys import parent_rows
from lookalike.summaries import MIN_PEOPLE
from lookalike.synthesis.table_model import TableModel


def split(whole: SourceTable, table_names: Container[str]) -> list[SourceTable]:
    """Return a table's head and its steps, or only the table itself if it needs no head."""
    table, owner = _with_counter(whole), whole.owner
    if not table.schema.is_sequence or table.role != "learned":
        return [table]
    stated = table.schema.sequence_key
    if not (key := (stated,) if stated else owner.columns if owner else ()):
        key = (unused_name("series", table.frame.columns),)  # the whole table is one sequence
        frame = table.frame.with_columns(pl.lit(True).alias(key[0]))
        table = table.with_columns(frame, {key[0]: Column(kind="category", public=True)})
    schema, frame = table.schema, table.frame
    firsts, sequences = _sequences(frame, key)
    is_few = len(np.unique(table.person_ids[firsts])) < MIN_PEOPLE
    if is_few and np.bincount(sequences).min() < MIN_PEOPLE:
        raise LookalikeError(f"With so few sequences, each must have {MIN_PEOPLE} rows or more.")

    staying = {schema.sequence_index, *chain(*table.table.layout.keys.distinct)} - {*key}
    same = {
        c.name
        for c in frame
        if c.name not in staying and c.eq_missing(c.gather(firsts[sequences])).all()
    }
    constant = {
        name: _in_head(column, name in key, is_few and not table.people.counted_for([name]))
        for name, column in schema.columns.items()
        if name in key or name in same
    }
    links = [k for k in table.links if k.role != "late" and same >= {k.row_column, *k.columns}]
    if owner and key == owner.columns and not constant and links == [owner]:
        return [table]

    name = unused_name(f"{table.name} (head)", table_names)
    to = tuple(dict.fromkeys(chain(key, *(link.columns for link in links))))
    to_head = Link.of(
        ForeignKey(columns=to, table=name, to=to),
        table.name,
        frame.columns,
        role="owner",
        to_head=True,
    )
    head_rules, step_rules, limits = _shared_out(
        table.rules, schema.sequence_index, constant, to_head
    )
    head = table.selected(firsts).with_schema(
        columns=constant,
        person=schema.person if schema.person in constant and (schema.person,) != key else None,
        sequence_key=None,
        sequence_index=None,
    )
    layout = head.table.layout.model_copy(update={"keys": Keys(primary_key=key)})
    head = replace(
        head,
        table=replace(head.table, name=name, layout=layout),
        links=[link.model_copy(update={"child": name}) for link in links],
        summaries={},
        rules=head_rules,
        rows_unseen=max(table.estimated(np.isin(np.arange(frame.height), firsts)) - len(firsts), 0),
        is_head=True,
        is_panel_of_few=is_few,
        held=None if is_few else head.held,  # of a few sequences, only single steps are held out
    )
    others = [link for link in table.links if link not in links]
    steps = table.with_frame(
        frame.with_columns(pl.Series(to_head.row_column, sequences))
    ).with_schema(
        columns={n: column for n, column in schema.columns.items() if n not in constant},
        person=None,
    )
    others = with_role(others, owner, "reference") if owner else others
    return [head, replace(steps, links=[to_head, *others], rules=step_rules, limits=limits)]


def head_rows(steps: pl.DataFrame, head: TableModel) -> tuple[pl.DataFrame, Integers]:
    """Derive a fitted head's rows from given steps, and number the sequence of each step.

    A constant column takes the first value that is not missing in its sequence.
    """
    key = head.layout.keys.primary_key
    steps = steps.with_columns(pl.lit(True).alias(name) for name in key if name not in head.dtypes)
    firsts, sequences = _sequences(steps, key)
    filled = steps.select(pl.all().backward_fill().over(pl.lit(pl.Series(sequences))))
    return filled[firsts], sequences


def _sequences(frame: pl.DataFrame, key: Sequence[str]) -> tuple[Integers, Integers]:
    """Return each sequence's first row, and each row's sequence. A row without a key is alone."""
    leaders = parent_rows(columns_of(frame, key), columns_of(frame, key))
    return np.unique(np.where(leaders < 0, np.arange(frame.height), leaders), return_inverse=True)


def _shared_out(
    rules: Sequence[ParsedRule], index: str | None, constant: Collection[str], to_head: Link
) -> tuple[list[ParsedRule], list[ParsedRule], tuple[str, ...]]:
    """Return the declared rules of the head and the steps, and the constants that limit the index.

    A rule between the index and constants is kept by the first row, and then by the timeline.
    """
    of_head, of_steps, limits = [], [], list[str]()
    for rule in rules:
        if set(rule.names) <= {*constant, index}:
            of_head.append(replace(rule, renamed={index: to_head.first_column} if index else {}))
            limits += rule.names * (index in rule.names)
        else:
            of_steps.append(rule)
    return of_head, of_steps, tuple(limits)


def _in_head(column: Column, is_key: bool, is_of_things: bool) -> Column:
    """Keep the constants of a few things, such as three sensors. Make any other key anew."""
    if is_of_things and (column.is_learned or is_key):
        return column.model_copy(update={"public": True})
    is_open = not column.public and column.kind in ("category", "number", "text")
    return Column(kind="identifier") if is_key and is_open else column


def _with_counter(table: SourceTable) -> SourceTable:
    """Order a table by a number or time that is unique under its owner, like a line number."""
    owner, schema = table.owner, table.schema
    if not owner or schema.is_sequence:
        return table
    for names in table.table.layout.keys.distinct:
        others = [name for name in names if name not in owner.columns]
        if len(others) == len(names) - len(owner.columns) == 1 and others[0] in schema.columns:
            values = table.frame[others[0]]
            is_counter = values.dtype.is_numeric() and values.is_duplicated().any()
            if (is_counter or values.dtype.is_temporal()) and not values.has_nulls():
                column = {values.name: Column(kind="number" if is_counter else "time")}
                return table.with_schema(
                    sequence_index=values.name, columns=schema.columns | column
                )
    return table
