"""Make all the rules of a table hold in drawn rows.

First each rule restores the columns that it determines. The rows that then break a condition are
repaired by hot-deck imputation (Andridge and Little 2010): a cell takes its value from a donor, a
drawn row that meets the condition and is alike in the condition's other columns. The new value so
follows the model's own distribution, given those columns. Failing that, the cell moves to the
condition's boundary.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np
import polars as pl

from lookalike.arrays import Flags, Floats
from lookalike.hashing import hashed
from lookalike.rules.base import Rule
from lookalike.rules.derived import Computed, Derived, Offset
from lookalike.rules.grid import Grid
from lookalike.rules.language import (
    Expression,
    Rows,
    Values,
    call,
    column,
    constant,
    evaluate,
    holds,
)
from lookalike.rules.restriction import Statement, candidates
from lookalike.rules.stamp import Stamp
from lookalike.summaries.people import codes_of

NEAR_DONORS = np.array([0, -1, 1, -2, 2, -3])  # places beside a row, once the rows are sorted
FAR_DONORS = 6  # at random places
PASSES = 3  # over the conditions, since one repair may break another condition
Move = tuple[str, ...]  # columns that take their values from one donor


def enforce(
    rules: Sequence[Rule],
    drawn: pl.DataFrame,
    given: Collection[str] = (),
    groups: Mapping[str, Sequence[str]] | None = None,
) -> pl.DataFrame:
    """Apply rules in their order to drawn values, of which the `given` columns may not change.

    `groups` maps keys, the coarsest first, to the columns that are constant under each of them.
    """
    frame = drawn
    for rule in rules:
        frame = rule.restore(frame)
    if not frame.height or not any(isinstance(r, Statement) and r.condition for r in rules):
        return frame
    rows = Rows(frame)
    for offset in (rule for rule in rules if isinstance(rule, Offset)):
        rows.columns[offset.remainder] = Values(rows.values_of(drawn[offset.target]).numbers)
    repair = _Repair(rules, rows, given, groups or {})
    repair.run()
    changed = (name for name in repair.changed if name in frame)
    return frame.with_columns(rows.written(name, repair.changed[name]) for name in changed)


class _Repair:
    """A local search on the free columns, which are those that no rule computes."""

    def __init__(
        self,
        rules: Sequence[Rule],
        rows: Rows,
        given: Collection[str],
        groups: Mapping[str, Sequence[str]],
    ) -> None:
        self.rows, self.groups, self.changed = rows, groups, dict[str, Flags]()
        statements = [rule for rule in rules if isinstance(rule, Statement)]
        self.conditions = [(rule, rule.condition) for rule in statements if rule.condition]
        self.computed = [rule for rule in statements if isinstance(rule, Computed)]
        self.grids = {name: grid for rule in statements for name, grid in rule.grids.items()}
        self.formulas: dict[str, Expression] = {}  # of the computed columns, in free columns
        for rule in self.computed:
            formula = rule.formula.substituted(self.formulas)
            if isinstance(rule, Derived) and rule.is_partial:
                formula = call("coalesce", formula, column(rule.target))
            if isinstance(rule, Offset):
                own = rule.grids[rule.target]
                self.grids[rule.remainder] = Grid(step=own.unit, decimals=own.decimals)
            self.formulas[rule.target] = formula
        self.given = given
        self.tables = [rule for rule in rules if not isinstance(rule, Statement)]

    def run(self) -> None:
        """Repair each condition in turn. A row that resists takes all their columns from donors."""
        for _ in range(PASSES):
            if not any([self._repair(rule, condition) for rule, condition in self.conditions]):  # noqa: C419
                return
        is_broken = ~np.all([holds(own, self.rows) for _, own in self.conditions], axis=0)
        names = [name for _, own in self.conditions for name in self._free(own.columns)]
        for depth in sorted(set(map(self._depth, names)), reverse=True):
            moves = (
                move for name in names if self._depth(name) >= depth for move in self._moves([name])
            )
            if move := tuple(dict.fromkeys(name for move in moves for name in move)):
                is_broken = self._try(move, None, is_broken)

    def _repair(self, rule: Statement, condition: Expression) -> bool:
        """Mend the rows that break one condition. Return whether there were any."""
        is_broken = ~holds(condition, self.rows)
        if not is_broken.any():
            return False
        moves = self._moves(self._free([*rule.writes, *condition.columns]))
        together = tuple(dict.fromkeys(name for move in moves for name in move))
        for move in dict.fromkeys([*moves, together] if moves else []):
            is_broken = self._try(move, condition, is_broken)
        return True

    def _free(self, names: Sequence[str]) -> list[str]:
        """List the free columns that some columns are computed from, remainders first."""
        sources = (self.formulas[n].columns[::-1] if n in self.formulas else [n] for n in names)
        return list(dict.fromkeys(name for own in sources for name in own))

    def _moves(self, free: list[str]) -> list[Move]:
        """List the moves of these columns. Those that are constant in a group are spared."""
        moves = [self._ties.get(name, (name,)) for name in free if name in self.grids]
        finest = max((self._depth(move[0]) for move in moves if move), default=0)
        return [move for move in dict.fromkeys(moves) if move and self._depth(move[0]) == finest]

    @cached_property
    def _ties(self) -> dict[str, Move]:
        """The columns that a table of combinations ties together, or nothing if they are stuck."""
        ties: dict[str, Move] = {}
        for rule in self.tables:
            tied = (t for name in (*rule.reads, *rule.writes) for t in ties.get(name, (name,)))
            ties |= dict.fromkeys(move := tuple(dict.fromkeys(tied)), move)
        stuck = {
            *self.given,
            *self.formulas,
            *(r.code for r in self.tables if isinstance(r, Stamp)),
        }
        return {name: move if stuck.isdisjoint(move) else () for name, move in ties.items()}

    def _depth(self, name: str) -> int:
        """Number the coarsest group in which a column is constant."""
        found = (i for i, fixed in enumerate(self.groups.values()) if name.lstrip("\0") in fixed)
        return next(found, len(self.groups))

    def _try(self, move: Move, condition: Expression | None, is_broken: Flags) -> Flags:
        """Give broken rows the first proposal that breaks the fewest conditions, if it is a gain.

        A proposal must meet the `condition`. Return the rows that are still broken.
        """
        if not len(broken := np.flatnonzero(is_broken)):
            return is_broken
        before = self.rows.take(broken)
        proposals = list(self._from_donors(move, condition, is_broken))
        if condition and len(move) == 1:
            proposals += [
                {move[0]: values} for values in self._at_bounds(move[0], condition, before)
            ]
        if not proposals:
            return is_broken
        trial = self.rows.take(np.tile(broken, len(proposals)))
        for name in move:
            trial.set(name, np.concatenate([proposal[name] for proposal in proposals]))
        touched = list(move)
        for rule in self.computed:
            if not set(touched).isdisjoint([*rule.formula.columns, rule.target]):
                trial.set(rule.target, rule.compute(trial))
                touched.append(rule.target)
        affected = [own for _, own in self.conditions if not set(touched).isdisjoint(own.columns)]
        faults = np.sum([~holds(own, trial) for own in affected], axis=0, dtype=float)
        if condition:
            faults[evaluate(condition, trial).numbers != 1] = np.inf  # unknown is no repair
        best = faults.reshape(len(proposals), -1).argmin(axis=0) * len(broken) + np.arange(
            len(broken)
        )
        is_gain = faults[best] < np.sum([~holds(own, before) for own in affected], axis=0)
        for name in touched:
            values = self.rows[name].numbers.copy()
            values[broken[is_gain]] = trial[name].numbers[best[is_gain]]
            self.rows.set(name, values)
            self.changed.setdefault(name, np.zeros(len(values), dtype=bool))[broken[is_gain]] = True
        is_broken = is_broken.copy()
        is_broken[broken[is_gain]] = False
        return is_broken

    def _from_donors(
        self, move: Move, condition: Expression | None, is_broken: Flags
    ) -> Iterator[dict[str, Floats]]:
        """Yield the values of donors, the most alike first. One group's rows get the same ones."""
        keys, depth = list(self.groups), self._depth(move[0])
        owners = (
            codes_of(self.rows.frame[keys[depth]])
            if depth < len(keys)
            else np.arange(len(is_broken))
        )
        others = [
            name for name in self._free(condition.columns if condition else []) if name not in move
        ]
        alike = sorted((self.rows[name].numbers for name in others[:3]), key=_variety, reverse=True)
        order = np.lexsort([hashed(owners, len(self.changed)), *alike])
        donors = order[~is_broken[order]]
        places = np.empty(len(order), dtype=np.int64)
        places[order] = np.cumsum(~is_broken[order])
        near = places[is_broken] + NEAR_DONORS[:, None]
        far = [hashed(owners[is_broken], turn) for turn in range(FAR_DONORS)]
        for chosen in [*near, *far] if len(donors) else []:
            yield {name: self.rows[name].numbers[donors[chosen % len(donors)]] for name in move}

    def _at_bounds(self, name: str, condition: Expression, rows: Rows) -> Iterator[Floats]:
        """Yield the values at a condition's boundaries, which include "missing" if it is named."""
        if not self.grids[name].is_made_up:
            expanded = condition.substituted(self.formulas)
            for values in candidates(expanded, name, self.grids[name], rows):
                yield np.where(np.isnan(values), rows[name].numbers, values)
        tests = (
            p
            for p in condition.walk()
            if p.op in ("is", "in") and p.args[0].name == name.lstrip("\0")
        )
        if any(constant(None) in test.args for test in tests):
            yield np.full(len(rows), np.nan)


def _variety(values: Floats) -> int:
    return len(np.unique(values[:200]))
