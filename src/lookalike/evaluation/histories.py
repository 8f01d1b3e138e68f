"""Attacks on whole people: each one's own row together with their rows in the other tables."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from lookalike.arrays import Integers
from lookalike.columns import to_numbers
from lookalike.data import Dataset
from lookalike.data.links import Link, as_rows
from lookalike.evaluation.data import EvaluationData
from lookalike.evaluation.split import Split
from lookalike.io import unused_name
from lookalike.metrics.encoding import Frame, binned, is_number, top_categories
from lookalike.schema import Column, summaries_of

# These are judgements.
COUNTED_LEVELS = 4  # of each category
SKETCHES = 3  # numbers for each table that stand for a person's rows as a set
SIGNIFICANT_DIGITS = 9  # of a mean, whose last digits depend on the order of the rows


def descendants(real: Dataset, root: str) -> dict[str, list[Link]]:
    """Map each learned table that holds rows of a table's people to the keys that lead there."""
    paths: dict[str, list[Link]] = {root: []}
    for name, table in real.tables.items():
        if table.root == root and table.through and table.through.table in paths:
            paths[name] = [table.through, *paths[table.through.table]]
    return {name: own for name, own in paths.items() if own and real.tables[name].role == "learned"}


def with_histories(
    data: EvaluationData, train: Split, synthetic: Split, holdout: Split | None
) -> EvaluationData:
    """Add to the rows of a table of people some numbers that describe each one's other rows."""
    root = data.real.name

    def widened(own: Frame, rows: Split) -> Frame:
        columns = Frame(list(_described(root, train, rows))).filter(rows.counted[root])
        taken = data.real.frame.columns
        return Frame([*own, *(column.alias(unused_name(column.name, taken)) for column in columns)])

    frame = widened(data.real.frame, train)
    added = frame[:, data.real.frame.width :]
    real = data.real.with_columns(frame, dict.fromkeys(added.columns, Column(kind="number")))
    summaries = {**real.summaries, **summaries_of(added, real.schema, real.people)}
    held = widened(data.held_out, holdout) if holdout and data.held_out is not None else None
    given = widened(data.given, synthetic)
    return EvaluationData(replace(real, summaries=summaries), given, held, data.depth, data.run)


def _described(root: str, train: Split, rows: Split) -> Iterator[pl.Series]:
    """Yield for each person their number of rows in each table, and the means of its features."""
    people = Frame({"person": np.arange(rows.frames[root].height)})
    for name, path in descendants(train.real, root).items():
        features = list(_features(_values(train, name), _values(rows, name)))
        numbered = [column.alias(str(place)) for place, column in enumerate(features)]
        means = [pl.col(c.name).mean().round_sig_figs(SIGNIFICANT_DIGITS) for c in numbered]
        found = Frame([as_rows("person", rows.ancestors(path)), *numbered]).group_by("person")
        described = people.join(
            found.agg(pl.len(), *means), on="person", how="left", maintain_order="left"
        )
        yield described["len"].fill_null(0).cast(pl.Int64).alias(f"rows of {name}")
        for own, place in zip(features, numbered, strict=True):
            yield described[place.name].alias(f"{name}.{own.name}")


def _values(rows: Split, name: str) -> Frame:
    """Select the learned columns, and the keys into tables whose rows are the same everywhere."""
    links = (k for k in rows.real.tables[name].links if rows.real.tables[k.table].role == "public")
    keys = (rows.frames[name][column].cast(pl.String) for k in links for column in k.columns)
    return Frame(rows.learned(name).to_dict() | {key.name: key for key in keys})


def _features(real: Frame, table: Frame) -> Iterator[pl.Series]:
    """Turn rows into numbers: their own, flags of frequent levels, and sketches of whole rows.

    A sketch gives each combination of binned values an arbitrary number. Its mean is the same for
    two people with the same rows in any order, and close if they have most rows in common.
    """
    for column in real:
        own = table[column.name]
        if is_number(column):
            yield pl.Series(own.name, to_numbers(own), nan_to_null=True)
        else:
            for place, level in enumerate(top_categories(column, COUNTED_LEVELS), start=1):
                yield own.eq_missing(level).cast(pl.Float64).alias(f"{own.name}, level {place}")
    codes: dict[str, Integers] = {c.name: binned(c, table[c.name], top=None)[1] for c in real}
    for seed in range(SKETCHES if codes else 0):
        yield (Frame(codes).hash_rows(seed) % 1_000).alias(f"whole rows, sketch {seed + 1}")
