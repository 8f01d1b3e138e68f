"""The columns that keys give rise to. Fitting and scoring derive them in the same way."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from lookalike.arrays import Integers
from lookalike.data import SourceTable
from lookalike.data.links import Frames, Link, as_rows, row_numbers
from lookalike.synthesis.relational.references import children_of
from lookalike.synthesis.table_model import TableModel
from lookalike.synthesis.temporal.history import SiblingGroups
from lookalike.synthesis.temporal.timeline import first_times

THINNED = 1.25  # from this ratio on, a sample is taken to lack some of its parents' children
Tables = Mapping[str, SourceTable | TableModel]


def in_sibling_order(
    tables: Tables, frames: Frames
) -> tuple[dict[str, pl.DataFrame], dict[str, Integers]]:
    """Sort each owned table by its owner and its index, and renumber the parents' rows to match.

    Also return, for each table that was sorted, the old position of each row.
    """
    orders = {}
    for name, frame in frames.items():
        if owner := tables[name].owner:
            keys = [frame[n] for n in (owner.row_column, tables[name].sequence_index) if n]
            order = frame.select(pl.arg_sort_by(keys, nulls_last=True, maintain_order=True))
            orders[name] = order.to_series().to_numpy()
    moved = {}
    for name, frame in frames.items():
        frame = frame[orders[name]] if name in orders else frame
        moved[name] = frame.with_columns(
            pl.Series(link.row_column, np.argsort(orders[link.table])).gather(
                frame[link.row_column]
            )
            for link in tables[name].links
            if link.table in orders and link.row_column in frame
        )
    return moved, orders


def columns_on_children(tables: Tables, frames: Frames) -> dict[str, list[pl.Series]]:
    """Give each learned parent its number of children, and the start time of their sequence."""
    columns: dict[str, list[pl.Series]] = {name: [] for name in frames}
    for name, child in tables.items():
        for link in child.links if child.role == "learned" else ():
            if link.role == "implied" or (parent := tables[link.table]).role != "learned":
                continue
            frame, height = frames[name], frames[link.table].height
            counts = pl.Series(link.count_column, children_of(frame, link, height))
            if isinstance(child, SourceTable) and child.rows_unseen:
                assert isinstance(parent, SourceTable)
                counts = _in_all_rows(counts, link, child, parent)
            columns[link.table].append(counts)
            if link.role == "owner" and (index := child.sequence_index):
                columns[link.table].append(
                    _start_times(frame, link, index, height, parent.is_panel_of_few)
                )
    return columns


def _in_all_rows(
    counts: pl.Series, link: Link, child: SourceTable, parent: SourceTable
) -> pl.Series:
    """Correct the numbers of children that a sample shows, if it has only a part of them.

    The database may have counted them. Otherwise they are multiplied up to the child's real size.
    """
    if counts.name in parent.frame and not child.is_head:
        return parent.frame[counts.name]
    seen = counts.filter(~parent.is_aside).to_numpy().mean() * parent.rows
    factor = child.estimated(child.frame[link.row_column].is_not_null().to_numpy()) / max(seen, 1)
    return (counts * factor).round().cast(pl.Int64) if factor > THINNED else counts


def _start_times(
    child: pl.DataFrame, link: Link, index: str, parents: int, blurred: bool
) -> pl.Series:
    child = child.filter(child[link.row_column].is_not_null())
    rows = row_numbers(child, link)
    siblings = SiblingGroups.of(rows)
    firsts = first_times(child[index], siblings, blurred=blurred)
    # Siblings stand together, but not in their parents' order if those were sorted too.
    places = np.full(parents, -1)
    places[rows[siblings.positions == 0]] = np.arange(len(firsts))
    return firsts.gather(as_rows("", places)).alias(link.first_column)
