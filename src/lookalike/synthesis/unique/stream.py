"""The rows of a single table, drawn so that its unique combinations do not repeat."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, count

import numpy as np
import polars as pl

from lookalike.columns import Draw, FreshCodec, from_numbers, to_numbers
from lookalike.columns.makers import Serial
from lookalike.errors import LookalikeError, listing
from lookalike.io import columns_of
from lookalike.schema.keys import parent_rows
from lookalike.synthesis.conditions import all_hold
from lookalike.synthesis.relational.relevance import relevance
from lookalike.synthesis.relational.uniqueness import combination_codes, repeats_in
from lookalike.synthesis.row_stream import (
    BLOCK_ROWS,
    RowBuffer,
    RowStream,
    Stratum,
    stratified_blocks,
)
from lookalike.synthesis.table_model import TableModel
from lookalike.synthesis.unique.constraints import LONGEST_STRETCH
from lookalike.synthesis.unique.placement import (
    exchanged,
    in_drawn_order,
    moved_to_nearest,
    rebalanced,
)

# These are judgements of quality against time. Changing one changes the samples that it shapes.
SPARE_ROWS = 4  # drawn for each row of a crowded window
CROWDED = 0.02  # the share of moved rows from which a window is crowded
THOROUGH = 12  # so many times the table's rows show nearly every value that can be drawn
MOST_TRIED = 250_000  # rows, however long the table is
LOST_ENDS = 12  # values that protection may have cut from the ends of a column's range
SHORTEST_STRETCH = 10  # rows. Under narrower conditions, found combinations may repeat.
Names = tuple[str, ...]


class UniqueRows:
    """Makes a stream's rows unique, in windows whose lengths do not depend on the sample's.

    A row that repeats a combination exchanges one column's value with another row, or takes the
    nearest free value, and the rules are applied to it again. If many rows move, each gives way to
    a spare row that the model drew with its new combination, which keeps the column's associations.
    A row that finds no place is replaced by a further one.
    """

    def __init__(self, table: TableModel, stream: RowStream, strata: Sequence[Stratum]) -> None:
        self.uniqueness, self.table_rows = table.uniqueness, table.rows
        self.stream, self.strata = stream, strata
        self.encoder, self.source = stream.encoder, RowBuffer(stratified_blocks(stream, strata))
        self.rng = np.random.default_rng([stream.key, 0, 0, 2])
        self.stratified = list({own.condition.column.name for own in strata})
        self.thorough = int(np.clip(THOROUGH * self.encoder.rows, BLOCK_ROWS, MOST_TRIED))
        self.earlier: dict[Names, pl.DataFrame] = {}  # the combinations that are used up
        self.movable: dict[Names, str | None] = {}
        self.levels: dict[str, pl.Series] = {}

    def blocks(self, needed: int) -> Iterator[pl.DataFrame]:
        """Yield windows of rows. Past the `needed` rows, declared combinations may repeat."""
        share, found = self._natural_share(), self.uniqueness.found
        stretch = round(self.uniqueness.stretch * share)
        found = found if stretch >= SHORTEST_STRETCH else []
        usual = min(max(round(self.table_rows * share), SHORTEST_STRETCH), LONGEST_STRETCH)
        if not found and not self.uniqueness.declared:
            yield from self.source.blocks
        self._forget([*self.uniqueness.declared, *found])
        done = start = 0
        while True:
            size = max(usual, (done - start) // 2)
            size = min(size, start + stretch - done) if found else size
            rows = self._window(size)
            yield self._renumbered(rows, done)
            if is_full := rows.height < size:
                if found and done == start and rows.height >= SHORTEST_STRETCH:
                    stretch = rows.height
                if not found or (done == start and not rows.height):
                    if done + rows.height < needed:
                        raise self._exhausted(done + rows.height)
                    self._forget(self.uniqueness.declared)
            done += rows.height
            if found and (is_full or done == start + stretch):
                self._forget(found)
                start = done

    def _natural_share(self) -> float:
        """Estimate generously the share of the real table that meets the request's conditions."""
        if not self.stream.conditions and not self.strata:
            return 1
        rows = RowBuffer(replace(self.stream, conditions=()).blocks()).take(2 * BLOCK_ROWS)
        is_met = all_hold(self.stream.conditions, rows)
        shares = [(is_met & all_hold([s.condition], rows)).mean() / s.share for s in self.strata]
        return min(1.1 * float(min(shares, default=is_met.mean())), 1)

    def _forget(self, combinations: Sequence[Names]) -> None:
        empty = self.source.take(0)
        self.earlier |= {names: columns_of(empty, names) for names in combinations}

    def _exhausted(self, rows: int) -> LookalikeError:
        named = " and ".join(f"({listing(names)})" for names in self.uniqueness.declared)
        return LookalikeError(
            f"{named} must be unique, and the values that can be drawn allow only {rows:,} such "
            "rows. Ask for no more rows than that, or change `unique` in the schema."
        )

    def _window(self, size: int) -> pl.DataFrame:
        """Return so many rows that repeat nothing, or fewer if there is no room for more."""
        rows, before, tried = self.source.take(size), 0, size
        slots = self._slots(rows)
        for attempt in count(1):
            for names in self.earlier:
                rows = self._placed(rows, names, is_first=attempt == 1)
            for names in self.earlier:
                is_repeat = repeats_in(self._after_earlier(rows, names), names)
                rows = rows.filter(~is_repeat[self.earlier[names].height :])
            rows = rows.filter(parent_rows(self._slots(rows), slots) >= 0)
            if rows.height == size or (rows.height <= before and tried >= self.thorough):
                break
            before = rows.height
            tried = min((size - before) * 4**attempt, max(size, self.thorough))
            rows = pl.concat([rows, self.source.take(tried)])
        order = parent_rows(slots, self._slots(rows))
        rows = rows[order[np.logical_and.accumulate(order >= 0)]]
        self.earlier = {names: self._after_earlier(rows, names) for names in self.earlier}
        return rows

    def _slots(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Give each row its stratum and its rank in it, by which a window keeps its shares."""
        strata = np.zeros(rows.height, dtype=np.int64)
        for number, own in enumerate(self.strata):
            strata[all_hold([own.condition], rows)] = number
        rank = pl.int_range(pl.len()).over("stratum")
        return pl.DataFrame({"stratum": strata}).with_columns(rank=rank)

    def _after_earlier(self, rows: pl.DataFrame, names: Names) -> pl.DataFrame:
        return pl.concat([self.earlier[names], columns_of(rows, names)])

    def _movable(self, names: Names, rows: pl.DataFrame) -> str | None:
        """Choose the column to change.

        It should disturb no other combination or rule, be ordered so that it can change by little,
        and say little of the rest of its row.
        """
        if names not in self.movable:
            self.movable[names] = self._least_disturbing(names, rows)
        return self.movable[names]

    def _least_disturbing(self, names: Names, rows: pl.DataFrame) -> str | None:
        rest = [
            column
            for column in rows
            if column.name not in (*names, *self.encoder.generated_columns)
        ]
        scores = dict(zip(names, relevance([rows[name] for name in names], rest), strict=True))
        fixed = {*self.stratified, *self.encoder.generated_columns}
        fixed.update(*(group.fixed for group in self.encoder.groups))
        ruled = {name for rule in self.encoder.rules for name in rule.writes}
        return min(
            (
                name
                for name in reversed(names)
                if name not in fixed and self.encoder.own_codec(name)
            ),
            key=lambda name: (
                sum(name in own for own in self.earlier),
                name in ruled,
                not self.encoder.is_ordered(name),
                scores[name],
            ),
            default=None,
        )

    def _placed(self, rows: pl.DataFrame, names: Names, *, is_first: bool) -> pl.DataFrame:
        """Move repeats to free combinations. Only a window's first rows exchange their values."""
        known, settled = self._after_earlier(rows, names), self.earlier[names].height
        if not (name := self._movable(names, rows)) or not repeats_in(known, names).any():
            return rows
        is_ordered, others = self.encoder.is_ordered(name), [n for n in names if n != name]
        groups = combination_codes(known, others) if others else np.zeros(known.height, np.int64)
        levels = pl.concat([self._levels(name), known[name]]) if is_ordered else known[name]
        levels = levels.drop_nulls().unique().sort()
        values = drawn = parent_rows(known[name].to_frame(), levels.to_frame())
        if is_first and others:
            values = exchanged(groups, values, settled, self.rng, is_ordered=is_ordered)
        if is_ordered:
            values = moved_to_nearest(groups, values, len(levels), self.rng)
            values = rebalanced(groups, drawn, values, settled, self.rng)
            values = in_drawn_order(groups, drawn, values, settled, self.rng)
        is_moved = pl.Series((values != drawn) & (values >= 0))[settled:]
        column = levels.gather(values[settled:].clip(0)).zip_with(is_moved, rows[name])
        moved = self.encoder.completed(self.encoder.reduced(rows).with_columns(column))
        rows = _mixed(moved, is_moved, rows)
        if is_first and not self.encoder.groups and is_moved.sum() > CROWDED * rows.height:
            rows = self._with_spares(rows, is_moved)
        has_place = (values >= 0) | (drawn < 0)
        return rows.filter(has_place[settled:] & all_hold(self.stream.conditions, rows))

    def _levels(self, name: str) -> pl.Series:
        """Return the values that can be drawn in an ordered column.

        A column that is unique alone may lack a few for the table's length, since the ends of its
        range are protected. It is continued at both ends.
        """
        if name not in self.levels:
            source = RowBuffer(stratified_blocks(self.stream, self.strata))
            levels = source.take(self.thorough)[name].drop_nulls().unique().sort()
            lacking = self.table_rows - len(levels)
            if name in self.uniqueness.unbounded and 0 < lacking <= LOST_ENDS < len(levels):
                levels = pl.concat([levels, _beyond(levels, lacking)])
            self.levels[name] = levels
        return self.levels[name]

    def _with_spares(self, rows: pl.DataFrame, is_moved: pl.Series) -> pl.DataFrame:
        """Replace each moved row by a newly drawn row with its combinations, if there is one."""
        names = list(dict.fromkeys(chain(*self.earlier, self.stratified)))
        spares = self.source.take(min(SPARE_ROWS * rows.height, MOST_TRIED))
        matches = parent_rows(columns_of(rows, names), columns_of(spares, names))
        return _mixed(spares[matches.clip(0)], is_moved & pl.Series(matches >= 0), rows)

    def _renumbered(self, rows: pl.DataFrame, start: int) -> pl.DataFrame:
        """Make plain identifiers anew by position, so that unused rows leave no holes in them."""
        tied = set(chain(*(own for own in self.earlier if len(own) > 1)))
        tied.update(*((*rule.reads, *rule.writes) for rule in self.encoder.rules))
        draw = Draw(start + np.arange(rows.height), self.stream.key, self.rng)
        return rows.with_columns(
            codec.decode([rows[name].is_null().to_numpy().astype(np.int64)], draw).alias(name)
            for name, codec in self.encoder.codecs.items()
            if isinstance(codec, FreshCodec)
            and isinstance(codec.maker, Serial)
            and not (codec.pool or self.encoder.groups or name in tied)
            and rows.height
        )


def _mixed(chosen: pl.DataFrame, is_chosen: pl.Series, others: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame([column.zip_with(is_chosen, others[column.name]) for column in chosen])


def _beyond(levels: pl.Series, wanted: int) -> pl.Series:
    """Continue sorted values by their usual step, at both ends, but not down to zero."""
    numbers = to_numbers(levels)
    steps = np.quantile(np.diff(numbers), 0.5, method="lower") * np.arange(1, wanted + 1)
    below = (numbers[0] - steps)[: wanted // 2]
    below = below[below > 0] if numbers[0] >= 0 else below
    beyond = np.append(below, numbers[-1] + steps)[:wanted]
    return from_numbers(beyond.round(9), levels.dtype).alias(levels.name)
