"""Mending the drawn rows that break a table's constraints, and flagging those that resist."""

import warnings
import zlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, combinations

import numpy as np
import polars as pl

from lookalike.arrays import Flags
from lookalike.columns import CategoryCodec, FreshCodec, from_numbers
from lookalike.errors import LookalikeError, Notice, listing
from lookalike.rules import enforce
from lookalike.rules.derived import Derived
from lookalike.rules.grid import Grid
from lookalike.rules.restriction import Restriction
from lookalike.synthesis.constraints.model import Check, Distinct, as_stored, broken, recoded
from lookalike.synthesis.constraints.only_children import Served, with_only_children
from lookalike.synthesis.constraints.texts import TextFitter
from lookalike.synthesis.row_stream import FEWEST_ROWS
from lookalike.synthesis.table_model import TableModel

NOTICED_SHARE = 0.05  # of a table's rows, from which dropping them is worth a notice. A judgement.


@dataclass(frozen=True)
class Mender:
    """Changes the values of one table. Each step passes over constraints on absent columns."""

    table: TableModel
    is_final: bool = False  # whether other rows already refer to these, so that keys must stay

    @cached_property
    def _own(self) -> list[str]:
        """The columns that the table draws itself, and holds in the database's form."""
        table = self.table
        others = {*table.layout.keys.referring, *recoded(table.layout), table.sequence_index}
        if self.is_final:
            others |= {*chain(*table.unique)}
        drawn = table.plan.kinds if table.plan else table.dtypes
        return [name for name in table.dtypes if name in drawn and name not in others]

    def _rng(self, frame: pl.DataFrame) -> np.random.Generator:
        """Seed from the first rows, so that the result depends on the drawn rows alone."""
        return np.random.default_rng(zlib.crc32(repr(frame.head(5).rows()).encode()))

    def _checks(self, frame: pl.DataFrame) -> list[Check]:
        names = set(frame.columns)
        return [own for own in self.table.constraints.checks if names >= {*own.condition.columns}]

    def _distinct(self, frame: pl.DataFrame) -> list[Distinct]:
        names = set(frame.columns)
        return [own for own in self.table.constraints.distinct if names >= {*own.columns}]

    def _stored(self, frame: pl.DataFrame) -> pl.DataFrame:
        constraints = self.table.constraints
        read = [own.condition.columns for own in constraints.checks]
        read += [own.columns for own in constraints.distinct]
        return as_stored(frame, self.table.layout, {*chain(*read)})

    def _made_up_texts(self, frame: pl.DataFrame) -> list[str]:
        """List the texts that are no learned categories, or that must each be used only once."""
        codecs = self.table.plan.codecs if self.table.plan else {}
        return [
            name
            for name in self._own
            if name in frame and frame[name].dtype == pl.String
            if not isinstance(codecs.get(name), CategoryCodec) or (name,) in self.table.unique
        ]

    def with_types_met(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Fill the gaps in required columns, and move whole numbers into their ranges."""
        constraints, texts = self.table.constraints, self._made_up_texts(frame)
        codecs = self.table.plan.codecs if self.table.plan else {}
        for name in self._own:
            values = drawn = frame[name]
            if name in constraints.required and values.has_nulls() and name not in texts:
                values = values.fill_null(strategy="forward").fill_null(strategy="backward")
                if values.has_nulls() and values.dtype != pl.String:
                    values = from_numbers(np.zeros(len(values)), values.dtype).alias(name)
            is_id = isinstance(codecs.get(name), FreshCodec) and (name,) in self.table.unique
            if name in constraints.ranges and values.dtype.is_integer() and not is_id:
                values = values.clip(*constraints.ranges[name])
            frame = frame if values is drawn else frame.with_columns(values)
        return frame

    def with_texts_fitted(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Fit the made-up texts. One that a rule computes from others is computed again first."""
        constraints, rules = (
            self.table.constraints,
            self.table.plan.rules if self.table.plan else [],
        )
        derived = {own.target: own for own in rules if isinstance(own, Derived)}
        keys = [Distinct.of(n) for n in self.table.unique if {*n} <= {*frame.columns}]
        changed: set[str] = set()
        for name in sorted(self._made_up_texts(frame), key=derived.__contains__):
            if name in derived and changed & {*derived[name].reads}:
                frame = derived[name].restore(frame)
            stored = self._stored(frame)
            checks = [own for own in self._checks(stored) if name in own.condition.columns]
            distinct = [own for own in keys + self._distinct(stored) if name in own.keys]
            longest, is_required = constraints.lengths.get(name), name in constraints.required
            if checks or distinct or longest or is_required:
                fitter = TextFitter(name, longest, is_required, checks, distinct, self._rng(frame))
                if not (values := fitter.fitted(stored)).equals(frame[name]):
                    frame, changed = frame.with_columns(values), changed | {name}
        return frame

    def with_checks_met(self, frame: pl.DataFrame, fixed: Collection[str] = ()) -> pl.DataFrame:
        """Repair the rows that break a check as those that break a rule are, or else their keys."""
        stored = self._stored(frame)
        checks, grids = self._checks(stored), self.table.constraints.grids
        if not broken(checks, stored).any():
            return frame
        kept = {*fixed, *self.table.layout.keys.primary_key}
        moves = [name for name in self._own if name in grids and name not in kept]
        rules = [
            Restriction(
                expression=own.condition,
                grids={name: grids.get(name, Grid()) for name in own.condition.columns},
                moves=own.condition.columns[::-1],
            )
            for own in checks
        ]
        mended = enforce(rules, stored, given=set(stored.columns) - set(moves))
        required = self.table.constraints.required
        frame = frame.with_columns(
            mended[name].fill_null(frame[name]) if name in required else mended[name]
            for name in moves
        )
        return self._with_keys_changed(frame, checks)

    def _with_keys_changed(self, frame: pl.DataFrame, checks: Sequence[Check]) -> pl.DataFrame:
        """Exchange two keys into one table, as `a < b` needs, or empty an optional key."""
        read = {name for own in checks for name in own.condition.columns}
        links = [k for k in self.table.links if {*k.columns} <= read and k.row_column in frame]
        changes: list[dict[str, pl.Expr | pl.Series]] = [
            {
                ours: frame[theirs]
                for one, other in (pair, pair[::-1])
                for ours, theirs in zip(
                    (one.row_column, *one.columns), (other.row_column, *other.columns), strict=True
                )
            }
            for pair in combinations(links, 2)
            if (pair[0].table, pair[0].to) == (pair[1].table, pair[1].to) and not self.is_final
        ]
        optional = [own.link for own in self.table.references if own.is_optional]
        changes += [
            {name: frame[name].clear(frame.height) for name in (link.row_column, *link.columns)}
            for link in links
            if link in optional
        ]
        for change in changes:
            trial = frame.with_columns(**change)
            before, after = (broken(checks, self._stored(own)) for own in (frame, trial))
            is_gain = pl.Series(before & ~after)
            frame = frame.with_columns(trial[n].zip_with(is_gain, frame[n]) for n in change)
        return frame

    def settled_early(self, frame: pl.DataFrame) -> list[str]:
        """List the columns that say which child is the only one, and need no rule to be read."""
        replaced = self.table.encoder.replaced
        return [
            name
            for own in self._relations(frame)
            if own.where and replaced.isdisjoint(own.columns)
            for name in own.where.columns
        ]

    def _relations(self, frame: pl.DataFrame) -> list[Distinct]:
        """List the partial indexes that no made-up text can keep."""
        codecs, others = (
            self.table.plan.codecs if self.table.plan else {},
            recoded(self.table.layout),
        )
        texts = {n for n in self._made_up_texts(frame) if n not in codecs or codecs[n].remark}
        partial = (own for own in self._distinct(frame) if own.where)
        return [k for k in partial if texts.isdisjoint(k.keys) and others.isdisjoint(k.columns)]

    def with_only_children(
        self,
        frame: pl.DataFrame,
        among: Collection[str] | None = None,
        is_served: Served | None = None,
    ) -> pl.DataFrame:
        """Keep the relations whose `where` reads only some columns, or else all of them."""
        if not any(own.where for own in self.table.constraints.distinct):
            return frame
        relations = [
            own
            for own in self._relations(frame)
            if among is None or (own.where and {*own.where.columns} <= {*among})
        ]
        return with_only_children(frame, relations, self._own, self._rng(frame), is_served)

    def fit_rows(self, block: pl.DataFrame) -> pl.DataFrame:
        """Mend a block of a single table's rows, and drop those that resist."""
        block = self.with_checks_met(self.with_texts_fitted(self.with_types_met(block)))
        if (is_unfit := self.is_unfit(block)).all() and block.height >= FEWEST_ROWS:
            raise LookalikeError(
                "No drawn row meets the table's checks. Describe their columns in the schema."
            )
        return block.filter(~is_unfit)

    def is_unfit(self, frame: pl.DataFrame) -> Flags:
        """Flag the rows that the database would refuse, and give notice if they are many."""
        stored = self._stored(frame)
        is_unfit = broken(checks := self._checks(stored), stored)
        if is_unfit.sum() > NOTICED_SHARE * frame.height:
            names = dict.fromkeys(own.name for own in checks if broken([own], stored).any())
            lost = f"{is_unfit.mean():.0%} of the rows drawn for a table are left out"
            warnings.warn(f"{lost}, because they break {listing(names)}.", Notice, stacklevel=2)
        for own in self._distinct(stored):
            rows = np.flatnonzero(~is_unfit)
            is_unfit[rows] = own.repeats(stored[rows])
        return is_unfit
