"""From the SQL that a database states to the rules and the constraints of a table."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from lookalike.arrays import Flags
from lookalike.columns import FreshCodec
from lookalike.columns.makers import Serial
from lookalike.data import SourceTable
from lookalike.encoding import TableEncoder
from lookalike.errors import LookalikeError, Notice
from lookalike.io.constraints import SqlConstraint
from lookalike.io.dtypes import workable
from lookalike.rules import ParsedRule
from lookalike.rules.evidence import CHECKED_ROWS, TYPO_SHARE
from lookalike.rules.grid import Grid
from lookalike.rules.language import Expression, Rows, call, column, evaluate
from lookalike.synthesis.constraints.model import (
    Check,
    Constraints,
    Distinct,
    as_stored,
    broken,
    recoded,
)

KINDS = {
    "check": "check",
    "bounds": "bounds of the",
    "generated": "formula of the generated column",
    "unique": "unique index",
    "exclusion": "exclusion constraint",
}
BITS = {"SmallInteger": 16, "Integer": 32}
MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


@dataclass
class Stated:
    """The constraints of one real table, translated and tried on its rows.

    The database has seen to it that those rows meet them. So if they break a translation, it is
    the translation that is wrong, and it is not used.
    """

    own: SourceTable
    is_alone: bool
    checks: list[Check] = field(default_factory=list)
    distinct: list[Distinct] = field(default_factory=list)
    formulas: dict[str, Expression] = field(default_factory=dict)  # of the generated columns
    conditions: list[Expression] = field(default_factory=list)  # that may become rules

    @classmethod
    def of(cls, own: SourceTable, *, is_alone: bool) -> "Stated":
        """Translate a table's constraints, and name each that cannot be kept in a notice."""
        stated, constraints = cls(own, is_alone), own.table.layout.constraints
        for given in sorted(constraints, key=lambda given: given.kind != "generated"):
            try:
                if own.role != "public" and own.frame.height:
                    stated._add(given)
            except LookalikeError as error:
                notice = f"{own.name}: the {KINDS[given.kind]} {given.name!r} may not be kept"
                warnings.warn(f"{notice}, because {error}.", Notice, stacklevel=2)
        return stated

    @property
    def _unread(self) -> set[str]:
        return {n for n, own in self.own.table.layout.sql_types.items() if own.form == "bytes"}

    @cached_property
    def _real(self) -> Rows:
        layout, frame = self.own.table.layout, self.own.frame
        frame = frame.gather_every(frame.height // CHECKED_ROWS + 1)
        return Rows(pl.DataFrame(map(workable, as_stored(frame, layout, layout.columns))))

    def _add(self, given: SqlConstraint) -> None:
        from lookalike.rules.language import sql

        if given.kind == "exclusion":
            raise LookalikeError("rules do not compare one row with another")
        read = (sql.columns_in(own, given.dialect) for own in filter(None, given.terms))
        names = {given.column} if given.column else {name for own in read for name in own}
        if (
            given.kind == "check"
            and given.is_validated
            and not given.where
            and self._are_copied(names)
        ):
            return
        if given.kind == "check" and names & self._unread:
            raise LookalikeError("bytes are not read")
        terms = [sql.from_sql(own, given.dialect, self._real, given.column) for own in given.terms]
        where = sql.from_sql(given.where, given.dialect, self._real) if given.where else None
        for term in filter(None, [*terms, where]):
            evaluate(term, self._real)
        if given.kind == "generated":
            self._add_formula(given, terms[0].substituted(self.formulas))
        elif given.kind == "unique":
            self._add_index(given, terms, where)
        else:
            self._add_check(given, call("if", where, terms[0]) if where else terms[0])

    def _try(self, given: SqlConstraint, is_broken: Flags) -> None:
        """Refuse a translation that real rows break. Those of a made-up table are not real."""
        if given.is_validated and self.own.role == "learned" and is_broken.mean() > TYPO_SHARE:
            raise LookalikeError("the real rows break it as it is read here")

    def _are_copied(self, names: set[str]) -> bool:
        """Whether a check reads one column, of which only values from real rows can come out."""
        (name, *others), own = [*names] or [""], self.own
        return (
            not others
            and own.role == "learned"
            and name in own.summaries.keys() - {own.name for own in own.table.layout.structures}
            and (described := own.schema.column(name)).kind == "category"
            and own.summaries[name].rare_share < 0.25  # well short of being made anew
            and (name,) not in own.table.layout.keys.distinct
            and not described.levels
        )

    def _add_formula(self, given: SqlConstraint, formula: Expression) -> None:
        if (name := given.name) not in self._real.frame:
            return
        # The column's type may round what the formula gives.
        places = self.own.table.layout.sql_types[name].scale
        places = 0 if self._real[name].dtype.is_integer() else places
        is_rounded = places is not None and evaluate(formula, self._real).dtype.is_float()
        stored = call("round", formula, places) if is_rounded else formula
        check = Check(name=name, condition=call("=", column(name), stored))
        self._try(given, broken([check], self._real.frame))
        self.formulas[name] = formula
        self.distinct += [
            Distinct(terms=[column(own).substituted(self.formulas) for own in names])
            for names in self.own.table.layout.keys.distinct
            if name in names
        ]

    def _add_index(
        self, given: SqlConstraint, terms: list[Expression], where: Expression | None
    ) -> None:
        if not given.nulls_differ:
            terms = [call("coalesce", call("join", "=", term), "") for term in terms]
        keys = map(set, self.own.table.layout.keys.distinct)
        if not where and {term.name for term in terms} in list(keys):
            return
        index = Distinct(
            terms=[term.substituted(self.formulas) for term in terms],
            where=where and where.substituted(self.formulas),
        )
        if self.is_alone and (*index.columns,) == self.own.table.layout.keys.primary_key:
            return
        if self.is_alone:
            raise LookalikeError("the table is taken alone. List the columns under `unique`")
        self._try(given, index.repeats(self._real.frame))
        self.distinct.append(index)

    def _add_check(self, given: SqlConstraint, condition: Expression) -> None:
        parts = [own for own in _conjuncts(condition) if own.columns]
        checks = [Check(name=given.name, condition=own.substituted(self.formulas)) for own in parts]
        self._try(given, broken(checks, self._real.frame))
        self.checks += checks
        self.conditions += parts if given.kind == "check" else []

    def rules(self, own: SourceTable) -> list[ParsedRule]:
        """List what may be kept as rules of the table, or of its head or its steps."""
        columns = own.schema.columns.keys() - recoded(own.table.layout) - {own.sequence_index}
        formulas = [call("=", column(name), formula) for name, formula in self.formulas.items()]
        return [
            ParsedRule(str(rule), columns, source="generated" if rule in formulas else "check")
            for rule in formulas + self.conditions
            if columns >= set(rule.columns)
        ]

    def constraints(self, own: SourceTable) -> Constraints:
        """Return the constraints, with those of the columns' types that the real rows meet."""
        layout, frame, checks = own.table.layout, self.own.frame, list(self.checks)
        types = layout.sql_types if layout.source == "sql" and own.role != "public" else {}
        split = {structure.name for structure in layout.structures}
        required = [n for n in types if types[n].required and n not in split | self._unread]
        lengths, ranges = dict[str, int](), dict[str, tuple[int, int]]()
        for name, type_ in types.items():
            if type_.labels and not type_.form and not self._are_copied({name}):
                is_label = call("in", column(name), *type_.labels, None)
                checks += [Check(name=name, condition=is_label)] * (name not in recoded(layout))
            if type_.name == "String" and type_.size and name in recoded(layout):
                check = Check(
                    name=name, condition=call("<=", call("length", column(name)), type_.size)
                )
                checks += [] if broken([check], self._real.frame).any() else [check]
            elif name in recoded(layout) or name not in frame:
                continue
            elif type_.name == "String" and type_.size and frame[name].dtype == pl.String:
                is_met = own.role != "learned" or type_.holds(frame[name])
                lengths |= {name: type_.size} if is_met else {}
            elif frame[name].dtype.is_integer() and (limits := self._range(name)):
                ranges[name] = limits
        grids = {
            name: _grid(own, name)
            for check in checks
            for name in check.condition.columns
            if name in frame
        }
        return Constraints(
            checks=checks,
            distinct=self.distinct,
            grids=grids,
            required=required,
            lengths=lengths,
            ranges=ranges,
        )

    def _range(self, name: str) -> tuple[int, int] | None:
        """The whole numbers that a column's type and its simple checks allow, if those limit it."""
        type_, (low, high) = self.own.table.layout.sql_types[name], (-(2**62), 2**62)
        if bits := BITS.get(str(type_.name)):
            low, high = -(2 ** (bits - 1)), 2 ** (bits - 1) - 1
        elif type_.name == "Numeric" and type_.size and type_.size < 19:
            high = 10 ** (type_.size - (type_.scale or 0)) - 1
            low = -high
        if not self.own.frame[name].is_between(low, high).all():  # SQLite does not enforce types
            return None
        for op, bound in _bounds_on(name, self.checks):
            if op[0] == "<":
                high = min(high, int(np.ceil(bound)) - 1 if op == "<" else int(np.floor(bound)))
            else:
                low = max(low, int(np.floor(bound)) + 1 if op == ">" else int(np.ceil(bound)))
        return (low, high) if low <= high < 2**62 else None


def with_ids_in_range(encoder: TableEncoder, constraints: Constraints) -> TableEncoder:
    """Make serial numbers start again from the bottom, where they would leave their range."""
    codecs = dict(encoder.codecs)
    for name, (low, high) in constraints.ranges.items():
        if isinstance(codec := codecs.get(name), FreshCodec) and isinstance(codec.maker, Serial):
            maker = codec.maker.within(max(low, min(high, 1)), high)
            codecs[name] = codec.model_copy(update={"maker": maker})
    return encoder.model_copy(update={"codecs": codecs})


def _grid(own: SourceTable, name: str) -> Grid:
    """Return the steps in which a column may be moved onto the boundary of a check."""
    if name in own.summaries and (described := own.schema.column(name)).is_learned:
        return Grid.of(described, own.summaries[name], is_dummy=True)
    return Grid(step=1, decimals=0)


def _bounds_on(name: str, checks: list[Check]) -> Iterator[tuple[str, float]]:
    for condition in (check.condition for check in checks if check.condition.op in MIRRORED):
        ways = {condition.op: condition.args, MIRRORED[condition.op]: condition.args[::-1]}
        for op, (left, right) in ways.items():
            if left.name == name and isinstance(right.value, int | float):
                yield op, right.value


def _conjuncts(condition: Expression) -> list[Expression]:
    if condition.op != "and":
        return [condition]
    return [part for arg in condition.args for part in _conjuncts(arg)]
