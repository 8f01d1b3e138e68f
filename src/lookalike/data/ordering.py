"""Finding out whether a child table's rows follow one another, as the events of a visit do."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import polars as pl

from lookalike.arrays import Floats, Integers
from lookalike.data.bins import quantile_bins
from lookalike.data.dataset import SourceTable
from lookalike.data.links import row_numbers
from lookalike.models.information import mutual_information
from lookalike.schema import Schema
from lookalike.schema.infer import names_people
from lookalike.summaries.people import codes_of, lies_within

# These are judgements.
MIN_GAIN = 0.15  # nats a row, that the order must tell of some column
MIN_EVIDENCE = 40  # nats in all
MOST_CANDIDATES, MOST_COLUMNS, MOST_ROWS = 3, 20, 4_000


def found_sequence(table: SourceTable, declared: Schema) -> dict[str, str] | None:
    """Return the schema's fields for a key and a time, if their order tells much of the rows.

    The key is the owner, or an identifier that groups some of one owner's rows. Nothing is sought
    if the schema states either field, even as null.
    """
    is_stated = (
        declared.is_sequence or {"sequence_key", "sequence_index"} & declared.model_fields_set
    )
    lists_people = not table.root and names_people(table.name, table.schema.columns)
    if is_stated or lists_people or not table.owner or table.role != "learned":
        return None
    frame, kinds = table.frame, {name: own.kind for name, own in table.schema.columns.items()}
    times = [
        frame[n] for n in kinds if kinds[n] == "time" and frame[n].dtype in (pl.Date, pl.Datetime)
    ]
    times = [own for own in times if not own.has_nulls() and own.n_unique() > 1]
    values = [frame[n] for n in kinds if kinds[n] in ("number", "category")][:MOST_COLUMNS]
    best, most = None, 0.0
    for (key, groups), index in product(
        _groupings(table) if values else (), times[:MOST_CANDIDATES]
    ):
        rows = np.lexsort((codes_of(index), groups))
        rows = rows[np.bincount(groups)[groups[rows]] > 1][:MOST_ROWS]
        gain = _gain([own[rows] for own in values], groups[rows]) if len(rows) else 0
        # Visits in a row make a sequence too, but only an identifier's own sequence keeps it whole.
        score = gain * (2 if key else 1)
        if gain > MIN_GAIN and gain * len(rows) >= MIN_EVIDENCE and score > most:
            best, most = {"sequence_index": index.name, **key}, score
    return best


def _groupings(table: SourceTable) -> Iterator[tuple[dict[str, str], Integers]]:
    assert table.owner
    owners = row_numbers(table.frame, table.owner)
    if (owners < 0).any():
        return
    yield {}, owners
    identifiers = [
        n
        for n, own in table.schema.columns.items()
        if own.kind == "identifier" or own.detail == "code"
    ]
    for column in (table.frame[name] for name in identifiers[:MOST_CANDIDATES]):
        groups = codes_of(column)
        if (
            not column.has_nulls()
            and groups.max() < len(groups) / 2
            and lies_within(groups, owners)
        ):
            yield {"sequence_key": column.name}, groups


def _gain(columns: list[pl.Series], groups: Integers) -> float:
    """Return the most that a column's place and predecessor tell of it, beyond a random order."""
    codes = np.array([quantile_bins(column) for column in columns])
    shuffled = np.lexsort((np.random.default_rng(0).random(len(groups)), groups))
    return float((_information(codes, groups) - _information(codes[:, shuffled], groups)).max())


def _information(codes: Integers, groups: Integers) -> Floats:
    """For each column, add its mutual informations with the row before and with the row's place."""
    is_first, is_last = (groups != np.roll(groups, shift) for shift in (1, -1))
    before, count = np.roll(codes, 1, axis=1), len(codes)
    with_before = mutual_information(np.vstack([codes, before])[:, ~is_first])
    with_place = mutual_information(np.vstack([codes, is_first + 2 * is_last]))
    return with_before[:count, count:].diagonal() + with_place[:count, count]
