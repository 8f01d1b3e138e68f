"""Drawing all the tables, parents first."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from lookalike import io
from lookalike.columns import Draw
from lookalike.models import Block, Contextual, Progress
from lookalike.related.fitted import Context, Design, Fitted, inheritance
from lookalike.related.links import HIDDEN, Link, as_rows, row_numbers
from lookalike.related.references import Reference, counts_in, depths
from lookalike.related.siblings import RUN, Family, History
from lookalike.related.sizes import adding_up, even_out
from lookalike.related.timeline import GAP
from lookalike.related.uniqueness import made_unique, with_parents_swapped, with_values_swapped
from lookalike.rules.formula import Formula
from lookalike.schema.keys import columns_of
from lookalike.summaries import Integers

BLOCK_ROWS = 8_192
PLACE = f"{HIDDEN}place"  # gives a frame its height before it has other columns


def draw_in_turns(
    fitted: Fitted, context: Context, turns: Iterable[Integers], rng: np.random.Generator
) -> None:
    """Fill in the context's history: each turn's rows are drawn given those of the turns before."""
    model, owners = fitted.model, fitted.plan.owners
    assert isinstance(model, Contextual)
    for turn in turns:
        for rows in np.array_split(turn, -(-len(turn) // BLOCK_ROWS)):
            given = context.of(rows)
            block: Block = (
                model.sample(len(rows), rng) if given is None else model.sample_after(given, rng)
            )
            context.history.note(rows, block)
            if context.course and GAP in owners:
                context.course.advance(rows, block.numbers[owners.index(GAP)])


@dataclass(frozen=True)
class Drawing:
    """One sample. `length` fixes that of every sequence."""

    tables: Mapping[str, Fitted]
    key: int
    scale: float = 1
    length: int | None = None
    frames: dict[str, pl.DataFrame] = field(default_factory=dict)

    def finished(self, progress: Progress) -> dict[str, io.Table]:
        """The tables as they were given, without heads and without further columns."""
        total = sum(fitted.design.rows for fitted in self.tables.values()) or 1
        for number, name in enumerate(self.tables):
            self.frames[name] = self._drawn(name, np.random.default_rng([self.key, number]))
            progress(sum(self.tables[done].design.rows for done in self.frames) / total)
        rng = np.random.default_rng([self.key, len(self.tables)])
        for name, fitted in reversed(list(self.tables.items())):
            for reference in fitted.design.references:
                if reference.link.role == "late":
                    self.frames[name] = self._filled_late(reference, rng)
            for total_ in fitted.design.totals:
                parent = total_.restore(self.frames[name], self.frames[total_.link.table])
                for rule in self.tables[total_.link.table].plan.rules:
                    parent = rule.restore(parent) if isinstance(rule, Formula) else parent
                self.frames[total_.link.table] = parent
        heads = [
            owner.table
            for t in self.tables.values()
            if (owner := t.design.owner) and not owner.prefix
        ]
        return {name: self._table(name) for name in self.tables if name not in heads}

    def _drawn(self, name: str, rng: np.random.Generator) -> pl.DataFrame:
        fitted, design = self.tables[name], self.tables[name].design
        if design.fate == "public":
            assert fitted.kept is not None
            return fitted.kept
        frame = self._values(fitted, rng)
        owners = row_numbers(frame, design.owner) if design.owner else np.full(frame.height, -1)
        is_later = Family.of(owners).positions > 0
        early = [reference for reference in design.references if reference.link.role != "late"]
        for reference in early:
            link, parent = reference.link, self.frames[reference.link.table]
            frame = frame.with_columns(reference.chosen(frame, parent, is_later, rng))
            frame = link.filled(with_parents_swapped(frame, parent, reference, design, rng), parent)
            frame = frame.with_columns(
                link.gathered(frame, parent, design.given.get(str(link), []))
            )
        for reference in early:
            if not reference.is_optional:
                frame = frame.filter(frame[reference.link.row].is_not_null())
        if design.learned:
            frame = fitted.plan.restored(with_values_swapped(frame, fitted, rng))
        return made_unique(frame, fitted)

    def _values(self, fitted: Fitted, rng: np.random.Generator) -> pl.DataFrame:
        """The rows before any rule, beside the keys and columns of their owners."""
        design, owner = fitted.design, fitted.design.owner
        if fitted.kept is not None:
            return pl.DataFrame([pl.Series(PLACE, np.arange(design.rows)), *fitted.kept])
        if owner:
            parent = self.frames[owner.table]
            owners = np.repeat(np.arange(parent.height), self._sizes(design, owner, rng))
            owners = np.append(owners, np.full(round(design.strays * self.scale), -1))
            frame = owner.filled(as_rows(owner.row, owners).to_frame(), parent)
            frame = frame.with_columns(owner.gathered(frame, parent, design.given[str(owner)]))
        else:
            owners = np.full(
                design.rows if design.is_few else max(round(design.rows * self.scale), 1), -1
            )
            frame = pl.DataFrame({PLACE: np.arange(len(owners))})
        family, course = Family.of(owners), None
        if owner and design.timeline:
            firsts = parent[owner.first_column].gather(frame[owner.row])
            may_run_on = bool(self.length) or self.tables[owner.table].design.is_few
            course = design.timeline.course(frame, firsts, family, rng, may_run_on=may_run_on)
        left = np.where(course.is_adrift if course else False, np.nan, family.left)
        history = History.empty(fitted.plan.domain, family.positions % RUN * design.has_siblings)
        inherited = inheritance(design, frame, self.tables, self.frames, rng)
        context = Context(fitted.plan, design, history, inherited, family.positions, left, course)
        draw_in_turns(fitted, context, history.turns(), rng)
        counts = {k.count_column for table in self.tables.values() for k in table.design.links}
        even_out(history.block, fitted.plan, counts, rng)
        draw = Draw(np.arange(frame.height), int(rng.integers(2**62)), rng)
        frame = frame.with_columns(fitted.plan.values(history.block, draw, in_order=bool(owner)))
        if course is None:
            return frame
        times, is_in_time = course.times(frame, rng)
        return frame.with_columns(times).filter(is_in_time)

    def _sizes(self, design: Design, owner: Link, rng: np.random.Generator) -> Integers:
        """How many rows each of the owner's gets."""
        parent = self.frames[owner.table]
        sizes = counts_in(parent, owner.count_column, 1)
        if any(set(names) <= set(owner.columns) for names in design.unique):
            return sizes.clip(max=1)
        if self.length and design.is_sequence:
            return np.full(len(sizes), self.length)
        if self.tables[owner.table].design.is_few:
            return np.ceil(sizes * self.scale).astype(np.int64)
        theirs = self.tables[owner.table]
        formulas = (rule for rule in theirs.plan.rules if isinstance(rule, Formula))
        if any(owner.count_column in (*rule.reads, *rule.writes) for rule in formulas):
            return sizes
        return adding_up(
            sizes, round((design.rows - design.strays) * len(sizes) / theirs.design.rows), rng
        )

    def _filled_late(self, reference: Reference, rng: np.random.Generator) -> pl.DataFrame:
        """No row can be dropped any more, so one that needs a parent and finds none takes any."""
        link, design = reference.link, self.tables[reference.link.child].design
        frame, parent = self.frames[link.child], self.frames[link.table]
        rows = reference.chosen(frame, parent, np.zeros(frame.height, dtype=bool), rng)
        if not reference.is_optional and parent.height:
            rows = rows.fill_null(
                pl.Series(np.resize(rng.permutation(parent.height), frame.height))
            )
        return link.filled(
            with_parents_swapped(frame.with_columns(rows), parent, reference, design, rng), parent
        )

    def _table(self, name: str) -> io.Table:
        design, frame = self.tables[name].design, self.frames[name]
        layout, owner = design.layout, design.owner
        if owner and not owner.prefix:
            head = self.frames[owner.table]
            frame = frame.with_columns(
                owner.gathered(frame, head, filter(head.__contains__, layout.dtypes))
            )
            categories = self.tables[owner.table].design.layout.categories | layout.categories
            layout = layout.model_copy(update={"categories": categories})
        trees = [r.link for r in design.references if r.is_tree and not design.is_sequence]
        if trees and (levels := depths(row_numbers(frame, trees[0]))) is not None:
            frame = frame[np.argsort(levels, kind="stable")]  # so that it loads row by row
        return io.Table(name, columns_of(frame, list(layout.dtypes)), layout)
