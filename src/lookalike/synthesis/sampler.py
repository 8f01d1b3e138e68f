"""Drawing the tables of one sample, parents first."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from lookalike import io
from lookalike.arrays import Flags, Integers
from lookalike.columns import Draw
from lookalike.data.keys import parents_of, with_parent_rows, with_parents_kept
from lookalike.data.links import Link, as_rows, row_numbers
from lookalike.models import Progress
from lookalike.rules.derived import Derived
from lookalike.synthesis.conditions import Condition, all_hold
from lookalike.synthesis.constraints.mending import Mender
from lookalike.synthesis.context import Context, inheritance
from lookalike.synthesis.relational.references import Reference, counts_in, depths
from lookalike.synthesis.relational.sizes import adding_up, evened_out
from lookalike.synthesis.relational.uniqueness import (
    made_unique,
    with_parents_swapped,
    with_rules_kept,
)
from lookalike.synthesis.row_stream import RowBuffer, RowStream, Stratum, stratified_blocks
from lookalike.synthesis.table_model import TableModel, TableModels, user_tables
from lookalike.synthesis.temporal.history import RUN, History, SiblingGroups

TURN_ROWS = 8_192  # that are drawn at a time, which bounds the memory
KEYS_APART = 2**32  # between the tables' keys, so that their made-up values have nothing in common


def draw_in_turns(context: Context, turns: Iterable[Integers], rng: np.random.Generator) -> None:
    """Fill in a context's history. Each turn's rows are drawn given those of the turns before."""
    table, columns = context.table, context.table.encoder.feature_columns
    for turn in turns:
        for rows in np.array_split(turn, -(-len(turn) // TURN_ROWS)):
            given = context.of(rows)
            block = (
                table.model.sample(len(rows), rng)
                if given is None
                else table.model.sample_after(given, rng)
            )
            context.history.note(rows, block)
            if context.cursor and (name := context.cursor.timeline.interval_column) in columns:
                context.cursor.advance(rows, block.numbers[columns.index(name)])


@dataclass(frozen=True)
class Sampler:
    """One sample of a model's tables.

    A table without an owner takes its rows from a `RowStream`, which steers them towards the
    conditions. An owned table is drawn for its owner's rows. Last, the rows that fail a condition
    are dropped, with their descendants.
    """

    tables: TableModels
    key: int
    scale: float = 1
    length: int | None = None  # of every sequence, if it is fixed
    conditions: Sequence[Condition] = ()
    strata: Sequence[Stratum] = ()  # the shares that the values of one column are to have
    frames: dict[str, pl.DataFrame] = field(default_factory=dict)

    def stream(self, name: str) -> RowStream:
        """Return the endless rows of a table without an owner."""
        table, key = self.tables[name], self.key + KEYS_APART * list(self.tables).index(name)
        read = {
            column
            for rule in table.encoder.rules
            if set(rule.reads) & set(table.encoder.given)
            for column in rule.writes
        }
        steered = table.encoder.kinds.keys() - read
        conditions = [
            c for c in self.conditions if c.column.holder == name and c.column.name in steered
        ]
        return RowStream(table.encoder, table.model, key, conditions)

    def blocks(self, name: str, *, applies_rules: bool = True) -> Iterator[pl.DataFrame]:
        """Return the blocks of a table without an owner, in any shares that are asked for."""
        strata = [s for s in self.strata if s.condition.column.holder == name]
        return stratified_blocks(replace(self.stream(name), applies_rules=applies_rules), strata)

    def drawn(self, progress: Progress) -> dict[str, io.Table]:
        """Draw all the tables in memory, and return the user's tables with the user's columns."""
        total = sum(table.rows for table in self.tables.values()) or 1
        for number, name in enumerate(self.tables):
            self.frames[name] = self._drawn(name, np.random.default_rng([self.key, number, 0, 1]))
            progress(sum(self.tables[done].rows for done in self.frames) / total)
        rng = np.random.default_rng([self.key, len(self.tables), 0, 1])
        for name, table in reversed(list(self.tables.items())):
            for reference in (own for own in table.references if own.link.role == "late"):
                self.frames[name] = self._aimed(table, self._filled_late(reference, rng), rng)
        # A total is that of the children that are left, so a condition on one is checked last.
        totals = {(t.link.table, t.target) for table in self.tables.values() for t in table.totals}
        self._drop_failing(
            [c for c in self.conditions if (c.column.holder, c.column.name) not in totals]
        )
        self._set_totals()
        self._keep_constraints(totals)
        self._drop_failing(self.conditions if totals else [])
        return {name: self._table(name, rng) for name in user_tables(self.tables)}

    def _drawn(self, name: str, rng: np.random.Generator) -> pl.DataFrame:
        table = self.tables[name]
        if table.role == "public":
            return table.static_rows
        frame = self._values(name, rng)
        is_later = SiblingGroups.under(frame, table.owner).positions > 0
        early = [reference for reference in table.references if reference.link.role != "late"]
        for reference in early:
            link, parent = reference.link, reference.parent(self.frames)
            frame = frame.with_columns(reference.chosen(frame, parent, is_later, rng))
            frame = link.filled(with_parents_swapped(frame, parent, reference, table, rng), parent)
            frame = frame.with_columns(link.gathered(frame, parent, table.given.get(str(link), [])))
        for reference in (own for own in early if not own.is_optional):
            frame = frame.filter(frame[reference.link.row_column].is_not_null())
        for reference in (own for own in early if own.span):
            link, parent = reference.link, reference.parent(self.frames)
            frame = reference.spread_out(frame, table.encoder.restored(frame), parent)
            frame = frame.with_columns(link.gathered(frame, parent, table.given.get(str(link), [])))
        if table.plan:
            frame = with_rules_kept(frame, table, rng)
        return made_unique(self._aimed(table, frame, rng), table)

    def _aimed(
        self, table: TableModel, frame: pl.DataFrame, rng: np.random.Generator
    ) -> pl.DataFrame:
        for key in table.loose_keys:
            frame = key.aimed(frame, table.dtypes[key.name], self.frames, rng)
        return frame

    def _values(self, name: str, rng: np.random.Generator) -> pl.DataFrame:
        """Draw a table's rows before any rule is applied, beside the columns of their owners."""
        table = self.tables[name]
        if not table.plan:
            return pl.DataFrame(table.static_rows.to_dict() or None, height=table.rows)
        if table.owner:
            frame = self._children(table, table.owner, rng)
        else:
            rows = table.rows if table.is_panel_of_few else max(round(table.rows * self.scale), 1)
            frame = self._stream_of(name).take(self._part_of(name, rows))
        if self.conditions or self.strata:  # these may rightly change the numbers of children
            return frame
        counts = {link.count_column for own in self.tables.values() for link in own.links}
        return evened_out(frame, table.plan, counts, rng)

    def _children(self, table: TableModel, owner: Link, rng: np.random.Generator) -> pl.DataFrame:
        parent = self.frames[owner.table]
        parents = np.repeat(np.arange(parent.height), self._sizes(table, owner, rng))
        unowned = self._part_of(owner.child, round(table.rows_without_parent * self.scale))
        parents = np.append(parents, np.full(unowned, -1))
        frame = owner.filled(as_rows(owner.row_column, parents).to_frame(), parent)
        frame = frame.with_columns(owner.gathered(frame, parent, table.given[str(owner)]))
        siblings, cursor = SiblingGroups.of(parents), None
        if table.timeline:
            firsts = parent[owner.first_column].gather(frame[owner.row_column])
            may_run_on = bool(self.length) or self.tables[owner.table].is_panel_of_few
            cursor = table.timeline.cursor(frame, firsts, siblings, rng, may_run_on=may_run_on)
        left = np.where(cursor.time_unknown if cursor else False, np.nan, siblings.left)
        history = History.empty(table.encoder.domain, siblings.positions % RUN * table.has_siblings)
        inherited = inheritance(table, frame, self.tables, self.frames, rng)
        draw_in_turns(
            Context(table, history, inherited, siblings.positions, left, cursor),
            history.turns(),
            rng,
        )
        draw = self._draw(owner.child, frame.height, rng)
        frame = frame.with_columns(table.encoder.values(history.block, draw, in_order=True))
        if cursor is None:
            return frame
        times, is_in_time = cursor.times(frame, rng)
        return frame.with_columns(times).filter(is_in_time)

    def _part_of(self, name: str, rows: int) -> int:
        """Return how many of so many rows of a table to draw, which is fewer only in a chunk."""
        return rows

    def _stream_of(self, name: str) -> RowBuffer:
        return RowBuffer(self.blocks(name, applies_rules=False))

    def _draw(self, name: str, rows: int, rng: np.random.Generator) -> Draw:
        return Draw(np.arange(rows), int(rng.integers(2**62)), rng)

    def _sizes(self, table: TableModel, owner: Link, rng: np.random.Generator) -> Integers:
        """Settle how many children each of the owner's rows gets."""
        theirs = self.tables[owner.table]
        sizes = counts_in(self.frames[owner.table], owner.count_column, 1)
        if any(set(names) <= set(owner.columns) for names in table.unique):
            return sizes.clip(max=1)
        if self.length and table.is_sequence:
            return np.full(len(sizes), self.length)
        if theirs.is_panel_of_few:
            return np.ceil(sizes * self.scale).astype(np.int64)
        formulas = (rule for rule in theirs.encoder.rules if isinstance(rule, Derived))
        is_ruled = any(owner.count_column in (*rule.reads, *rule.writes) for rule in formulas)
        if is_ruled or self.conditions or self.strata:
            return sizes
        return adding_up(
            sizes, round((table.rows - table.rows_without_parent) * len(sizes) / theirs.rows), rng
        )

    def _filled_late(self, reference: Reference, rng: np.random.Generator) -> pl.DataFrame:
        """Fill in a key within a cycle. A row that needs a parent and matches none takes any."""
        link, table = reference.link, self.tables[reference.link.child]
        frame, parent = self.frames[link.child], self.frames[link.table]
        rows = reference.chosen(frame, parent, np.zeros(frame.height, dtype=bool), rng)
        if not reference.is_optional and parent.height:
            rows = rows.fill_null(
                pl.Series(np.resize(rng.permutation(parent.height), frame.height))
            )
        return link.filled(
            with_parents_swapped(frame.with_columns(rows), parent, reference, table, rng), parent
        )

    def _set_totals(self) -> None:
        for name, table in reversed(list(self.tables.items())):
            for total in table.totals:
                parent = total.restore(self.frames[name], self.frames[total.link.table])
                for rule in self.tables[total.link.table].encoder.rules:
                    parent = rule.restore(parent) if isinstance(rule, Derived) else parent
                self.frames[total.link.table] = parent

    def _drop_failing(self, conditions: Sequence[Condition]) -> None:
        """Drop the rows that fail a condition, and all rows that refer to a dropped row."""
        if not conditions:
            return
        frames = {name: self._with_constants(name) for name in self.tables}
        kept = {
            name: all_hold([c for c in conditions if c.column.table == name], own)
            for name, own in frames.items()
        }
        self._keep(frames, kept)

    def _keep_constraints(self, totals: Collection[tuple[str, str]]) -> None:
        """Mend or drop the rows that break a constraint through a total, a late key or a head."""
        while True:
            frames = {name: self._with_constants(name) for name in self.tables}
            kept = {name: np.ones(own.height, dtype=bool) for name, own in frames.items()}
            for name, table in user_tables(self.tables).items():
                fixed = [target for parent, target in totals if parent == name]
                if fixed or table.head or any(link.role == "late" for link in table.links):
                    mender = Mender(table, is_final=True)
                    frames[name] = self.frames[name] = mender.with_checks_met(frames[name], fixed)
                    kept[name] = ~mender.is_unfit(frames[name])
            if all(own.all() for own in kept.values()):
                return
            self._keep(frames, kept)
            self._set_totals()

    def _keep(self, frames: dict[str, pl.DataFrame], kept: dict[str, Flags]) -> None:
        """Keep the flagged rows, unless they refer to a row that is not kept."""
        links = {
            name: [k for k in table.links if not k.to_head] for name, table in self.tables.items()
        }
        parents = {link: parents_of(link, frames) for own in links.values() for link in own}
        heads = {t.head: row_numbers(frames[n], t.head) for n, t in self.tables.items() if t.head}
        kept = with_parents_kept(kept, parents | heads)
        self.frames.update(
            with_parent_rows(
                {
                    n: own if self.tables[n].is_head else own.filter(kept[n])
                    for n, own in frames.items()
                },
                links,
            )
        )

    def _with_constants(self, name: str) -> pl.DataFrame:
        """Return a table's rows with the columns that its head holds, if it has a head."""
        table, frame = self.tables[name], self.frames[name]
        if not table.head:
            return frame
        head = self.frames[table.head.table]
        return frame.with_columns(
            table.head.gathered(frame, head, [n for n in table.dtypes if n in head])
        )

    def _table(self, name: str, rng: np.random.Generator) -> io.Table:
        table = self.tables[name]
        frame = self._with_constants(name)
        layout = self.tables[name].layout
        for part in [self.tables[table.head.table], table] if table.head else [table]:
            for key in part.loose_keys:
                frame = key.with_orphans(frame, self.frames, rng)
        if table.head:
            of_head = self.tables[table.head.table].layout
            categories = of_head.categories | layout.categories
            layout = layout.with_labels_of(of_head).model_copy(update={"categories": categories})
        trees = [own.link for own in table.references if own.is_tree and not table.is_sequence]
        if trees and (levels := depths(row_numbers(frame, trees[0]))) is not None:
            frame = frame[np.argsort(levels, kind="stable")]  # so that it loads row by row
        return io.Table(name, io.columns_of(frame, layout.dtypes), layout)
