"""The context of a row: its owner, the rows before it, and its position among its siblings."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from lookalike.arrays import Flags, Floats, Integers
from lookalike.columns import Feature, Part
from lookalike.data.links import Frames, row_numbers
from lookalike.models import Block
from lookalike.synthesis.table_model import TableModel, TableModels
from lookalike.synthesis.temporal.history import (
    RUN,
    History,
    SiblingGroups,
    block_of,
    or_missing,
    taken,
)
from lookalike.synthesis.temporal.timeline import TimeCursor


def lineage(
    name: str, tables: TableModels, frames: Frames, rng: np.random.Generator
) -> list[tuple[str, Feature, Part]]:
    """Encode a table's rows as (column, feature, values), followed by the features they inherit."""
    table, frame = tables[name], frames[name]
    block, domain = table.encoder.encode(frame, rng), table.encoder.domain
    features: list[Feature] = [*domain.numbers, *domain.categories]
    own = zip(table.encoder.feature_columns, features, [*block.numbers, *block.codes], strict=True)
    inherited = zip(
        table.inherited.values(), inheritance(table, frame, tables, frames, rng), strict=True
    )
    return [*own, *(("", or_missing(feature), part) for feature, part in inherited)]


def inheritance(
    table: TableModel,
    frame: pl.DataFrame,
    tables: TableModels,
    frames: Frames,
    rng: np.random.Generator,
) -> list[Part]:
    """Encode what each row is told of its owner, and of the owner's own ancestors."""
    if not table.owner or not table.inherited:
        return []
    theirs, rows = lineage(table.owner.table, tables, frames, rng), row_numbers(frame, table.owner)
    return [taken(*theirs[index][1:], rows) for index in table.inherited]


def position_values(
    positions: Integers, left: Floats, cursor: TimeCursor | None, rows: Integers
) -> list[Floats]:
    """Say where some rows stand among their siblings and in time.

    `left` counts the later siblings. Where it is NaN, a row is told nothing of the sequence's end.
    """
    values = [positions[rows].astype(float), left[rows]]
    if cursor:
        values += [np.where(np.isnan(left[rows]), np.nan, own) for own in cursor.outlook(rows)]
        values += cursor.calendar(rows)
    return values


@dataclass(frozen=True)
class Context:
    """All that the rows of one table are drawn given."""

    table: TableModel
    history: History
    inherited: list[Part]
    positions: Integers
    left: Floats
    cursor: TimeCursor | None

    @classmethod
    def of_known_rows(
        cls,
        table: TableModel,
        frame: pl.DataFrame,
        tables: TableModels,
        frames: Frames,
        rng: np.random.Generator,
        is_open: Flags | bool = False,
    ) -> Self:
        """Build the context of rows that exist, in which siblings stand together and in order.

        A row that `is_open` is told nothing of how its sequence goes on, as in a forecast.
        """
        assert table.owner
        siblings = SiblingGroups.of(row_numbers(frame, table.owner))
        cursor = table.timeline.known_cursor(frame, siblings, rng) if table.timeline else None
        block = table.encoder.encode(frame, rng)
        history = History.of(table.encoder.domain, block, siblings.positions % RUN)
        left = np.where(is_open | (cursor.time_unknown if cursor else False), np.nan, siblings.left)
        inherited = inheritance(table, frame, tables, frames, rng)
        return cls(table, history, inherited, siblings.positions, left, cursor)

    @cached_property
    def _features(self) -> list[Feature]:
        return self.table.context_features

    def of(self, rows: Integers) -> Block | None:
        """Encode the context of some rows, all of whose earlier siblings are in the history."""
        if not self._features:
            return None
        table, placed = self.table, []
        lagged = self.history.recalled(rows) if table.has_siblings else []
        if features := table.position_features:
            values = position_values(self.positions, self.left, self.cursor, rows)
            placed = [m.nearest(own) for m, own in zip(features, values, strict=True) if m.varies]
        parts = [*lagged, *(part[rows] for part in self.inherited), *placed]
        return block_of(self._features, parts, len(rows))
