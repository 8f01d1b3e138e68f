"""Make all the rules of a table hold in drawn rows.

First each rule restores the columns that it determines. The rows that then break a condition are
repaired by hot-deck imputation (Andridge and Little 2010): a cell takes its value from a donor, a
drawn row that meets the condition and is alike in the condition's other columns. The new value so
follows the model's own distribution, given those columns. Failing that, the cell moves to the
condition's boundary.
"""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import polars as pl

from lookalike.arrays import Flags, Floats, Integers
from lookalike.hashing import hashed
from lookalike.rules.base import Rule
from lookalike.rules.derived import Computed, Offset
from lookalike.rules.language import Expression, Rows, Values, constant, evaluate, holds
from lookalike.rules.moves import Move, Moves
from lookalike.rules.restriction import Statement, candidates
from lookalike.summaries.people import codes_of

# These are judgements of quality against time. Changing one changes the repaired rows of a sample.
NEAR_DONORS = np.array([0, -1, 1, -2, 2, -3])  # places beside a row, once the rows are sorted
FAR_DONORS = np.arange(6)  # at random places
POOL_ROWS = 1_000  # from which donors are taken, or four for each broken row if that is more
PASSES = 2  # over the conditions, since one repair may break another condition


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
    for rule in (rule for rule in rules if isinstance(rule, Computed) and rule.is_narrow):
        rows.set(rule.target, rule.compute(rows))  # the frame's values are clipped to their dtype
    repair = _Repair(rules, rows, Moves(rules, given, groups or {}))
    repair.run()
    changed = (name for name in repair.changed if name in frame)
    return frame.with_columns(rows.written(name, repair.changed[name]) for name in changed)


class _Repair:
    """A local search that lowers the number of conditions that each row breaks."""

    def __init__(self, rules: Sequence[Rule], rows: Rows, moves: Moves) -> None:
        self.rows, self.moves, self.changed = rows, moves, dict[str, Flags]()
        self.rules = [rule for rule in rules if isinstance(rule, Statement) and rule.condition]
        self.conditions = [rule.condition for rule in self.rules if rule.condition]
        self.is_broken = np.array([~holds(own, rows) for own in self.conditions])
        keys = [codes_of(rows.frame[key]) for key in moves.groups]
        # For each depth of grouping, a random number that all the rows of one group share
        self.chances = [hashed(own, 0) for own in (*keys, np.arange(len(rows)))]

    def run(self) -> None:
        """Repair each condition in turn. A row that resists takes all their columns from donors."""
        for _ in range(PASSES):
            for place, (rule, condition) in enumerate(
                zip(self.rules, self.conditions, strict=True)
            ):
                if self.is_broken[place].any():
                    for move in self.moves.of([*rule.writes, *condition.columns]):
                        self._try(move, condition, self.is_broken[place])
        names = [name for condition in self.conditions for name in condition.columns]
        for move in self.moves.of_all(names) if self.is_broken.any() else ():
            self._try(move, None, self.is_broken.sum(axis=0) > 0)

    def _try(self, move: Move, condition: Expression | None, is_broken: Flags) -> None:
        """Give broken rows the first proposal that breaks the fewest conditions, if that is a gain.

        A proposal must make the `condition` true, and not merely unknown.
        """
        if not len(broken := np.flatnonzero(is_broken)):
            return
        donors = self._donors(move, condition, is_broken)
        proposals = {name: [*self.rows[name].numbers[donors]] for name in move}
        if condition and len(move) == 1:
            proposals[move[0]] += self._at_bounds(move[0], condition, self.rows.take(broken))
        if not (count := len(proposals[move[0]])):
            return
        trial, touched = self.rows.take(np.tile(broken, count)), list(move)
        for name, values in proposals.items():
            trial.set(name, np.concatenate(values))
        for rule in self.moves.computed:
            if not set(touched).isdisjoint([*rule.formula.columns, rule.target]):
                trial.set(rule.target, rule.compute(trial))
                touched.append(rule.target)
        affected = np.flatnonzero([bool({*touched} & {*own.columns}) for own in self.conditions])
        breaks = np.array([~holds(self.conditions[place], trial) for place in affected])
        faults = breaks.sum(axis=0, dtype=float)
        if condition:
            faults[evaluate(condition, trial).numbers != 1] = np.inf
        best = faults.reshape(count, -1).argmin(axis=0) * len(broken) + np.arange(len(broken))
        is_gain = faults[best] < self.is_broken[np.ix_(affected, broken)].sum(axis=0)
        mended, best = broken[is_gain], best[is_gain]
        self.is_broken[np.ix_(affected, mended)] = breaks[:, best]
        for name in touched:
            numbers = self.rows[name].numbers.copy()
            numbers[mended] = trial[name].numbers[best]
            self.rows.set(name, numbers)
            self.changed.setdefault(name, np.zeros(len(numbers), dtype=bool))[mended] = True

    def _donors(self, move: Move, condition: Expression | None, is_broken: Flags) -> Integers:
        """Return (donor, broken row), the most alike first. A group's rows get the same donors."""
        broken, sound = np.flatnonzero(is_broken), np.flatnonzero(~is_broken)
        if not len(pool := sound[:: len(sound) // max(POOL_ROWS, 4 * len(broken)) + 1]):
            return np.zeros((0, len(broken)), dtype=np.int64)
        both = np.r_[broken, pool]
        chances = hashed(self.chances[self.moves.depth(move[0])][both], len(self.changed))
        others = [
            n for n in self.moves.free(condition.columns if condition else []) if n not in move
        ]
        alike = [self.rows[name].numbers[both] for name in others[:3]]
        alike.sort(key=lambda values: -len(np.unique(values[-100:])))  # the coarsest sorts first
        order = np.lexsort([chances, *alike])
        is_donor, places = order >= len(broken), np.empty(len(both), dtype=np.int64)
        places[order] = np.cumsum(is_donor)
        near = places[: len(broken)] + NEAR_DONORS[:, None]
        far = hashed(chances[: len(broken)] + FAR_DONORS[:, None], 0)
        return both[order[is_donor]][np.vstack([near, far]) % len(pool)]

    def _at_bounds(self, name: str, condition: Expression, rows: Rows) -> list[Floats]:
        """List the values at a condition's boundaries, which include "missing" if it is named."""
        grid, drawn = self.moves.grids[name], rows[name].numbers
        expanded = condition.substituted(self.moves.formulas)
        found = [] if grid.is_made_up else candidates(expanded, name, grid, rows)
        values = [np.where(np.isnan(own), drawn, own) for own in found]
        tests = (own.args for own in condition.walk() if own.op in ("is", "in"))
        if any(args[0].name == name.lstrip("\0") and constant(None) in args for args in tests):
            values.append(np.full(len(rows), np.nan))
        return values
