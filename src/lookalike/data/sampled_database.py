"""Learning from a sample of a database that is too large for memory, as if from all of its rows."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from lookalike import io
from lookalike.arrays import Flags
from lookalike.data.dataset import SourceTable
from lookalike.data.links import with_role
from lookalike.io.database.families import Outline, Sampled
from lookalike.schema import Schema, SchemaSource, load_related
from lookalike.schema.headers import Header


def with_meanings(outlines: Mapping[str, Outline], schema: SchemaSource) -> dict[str, Outline]:
    """Add what the schema and the names tell of each table's keys and people."""
    declared = load_related(schema, {name: own.columns for name, own in outlines.items()})
    keyed = {
        name: declared.table(name).primary_key or own.keys.primary_key or _id_among(own.columns)
        for name, own in outlines.items()
    }
    return {name: _with_meaning(name, own, keyed, declared) for name, own in outlines.items()}


def _id_among(columns: Collection[str]) -> tuple[str, ...]:
    return tuple(name for name in columns if name.lower() == "id")[:1]


def _with_meaning(
    name: str, own: Outline, keyed: Mapping[str, tuple[str, ...]], declared: Schema
) -> Outline:
    stated = declared.table(name)
    keys = [
        key.model_copy(update={"to": key.to or keyed[key.table]})
        for key in [*stated.foreign_keys, *own.keys.foreign_keys]
    ]
    referring = {column for key in keys for column in key.columns}
    free = [n for n in own.columns if n not in referring and (n,) != keyed[name]]
    identifiers = [column for column in free if Header.of(column).is_identifier]
    people = (column for column in identifiers if Header.of(column).names_a_person)
    keys += [
        io.ForeignKey(columns=(column,), table=parent, to=to or (column,))
        for column in (identifiers if declared.find_keys else ())
        for parent, to in keyed.items()
        if len(to) == 1 and _is_named_after(column, parent)
    ]
    return replace(
        own,
        keys=own.keys.model_copy(
            update={"primary_key": keyed[name], "foreign_keys": [key for key in keys if key.to]}
        ),
        lists_people=name == declared.person or Header.of(name).names_a_person,
        person=stated.person or stated.sequence_key or next(people, None),
        is_whole=bool(stated.public),
    )


def _is_named_after(column: str, table: str) -> bool:
    """Tell whether a column is a table's name and one more word, as in `customer_id`."""
    stem = "".join(Header.of(column).words[:-1])
    plurals = (stem, f"{stem}s", f"{stem}es", f"{stem.removesuffix('y')}ies")
    return "".join(Header.of(table.rpartition(".")[2]).words) in plurals


def never_public(declared: Schema, sampled: Collection[str]) -> Schema:
    """State that the sampled tables are not public, so that no short sample passes for a lookup."""
    private = {n: declared.table(n).model_copy(update={"public": False}) for n in sampled}
    return declared.model_copy(update={"tables": declared.tables | private})


def as_parts_of_whole(
    tables: Mapping[str, SourceTable], samples: Mapping[str, Sampled], joined: Mapping[str, Flags]
) -> dict[str, SourceTable]:
    """Give sampled tables their real sizes, and parents their real numbers of children.

    `joined` flags the rows that the tables still have of those that were read.
    """
    tables = dict(tables)
    for name, sample in samples.items():
        own, kept = tables[name], np.asarray(joined[name])
        if sample.rows > len(kept) and own.role == "learned":
            aside = np.flatnonzero(kept) >= sample.chosen
            rows = round(sample.rows * (~aside).sum() / max(sample.chosen, 1))
            tables[name] = replace(own, aside=aside, rows_unseen=max(rows - len(aside), 0))
    for name, sample in samples.items():
        for link in tables[name].links:
            counts = sample.children.get((link.columns, link.table))
            if counts is not None and (parent := tables[link.table]).role == "learned":
                column = pl.Series(link.count_column, counts).filter(joined[link.table])
                tables[link.table] = parent.with_frame(parent.frame.with_columns(column))
    return {name: _apart_from_sample(own, tables) for name, own in tables.items()}


def _apart_from_sample(own: SourceTable, tables: Mapping[str, SourceTable]) -> SourceTable:
    """Let a small table refer to its sampled owner, of whose rows too few show its children."""
    owner = own.owner
    if not owner or own.aside is not None or tables[owner.table].aside is None:
        return own
    if own.schema.is_sequence and not own.schema.sequence_key:
        if owner.columns[1:]:
            return own
        own = own.with_schema(sequence_key=owner.columns[0])
    return replace(own, links=with_role(own.links, owner, "reference"))
