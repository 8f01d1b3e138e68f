"""Which columns a repair may change, so that the other rules and the groups of rows still hold."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from lookalike.rules.base import Rule
from lookalike.rules.derived import Computed, Derived, Offset
from lookalike.rules.grid import Grid
from lookalike.rules.language import Expression, call, column
from lookalike.rules.restriction import Statement
from lookalike.rules.stamp import Stamp

Move = tuple[str, ...]  # columns that take their values from one donor


class Moves:
    """A repair changes free columns: those that no rule computes, and the remainders of offsets.

    The columns of a table of combinations move together, unless one of them may not move.
    """

    def __init__(
        self, rules: Sequence[Rule], given: Collection[str], groups: Mapping[str, Sequence[str]]
    ) -> None:
        self.groups, self.computed = groups, [rule for rule in rules if isinstance(rule, Computed)]
        statements = (rule for rule in rules if isinstance(rule, Statement))
        self.grids = {name: grid for rule in statements for name, grid in rule.grids.items()}
        self.formulas: dict[str, Expression] = {}  # of the computed columns, in free columns
        for rule in self.computed:
            formula, grid = rule.formula.substituted(self.formulas), rule.grids[rule.target]
            if isinstance(rule, Derived) and rule.is_partial:
                formula = call("coalesce", formula, column(rule.target))
            if isinstance(rule, Offset):
                self.grids[rule.remainder] = Grid(step=grid.unit, decimals=grid.decimals)
            self.formulas[rule.target] = formula
        ties: dict[str, Move] = {name: (name,) for name in self.grids}
        for table in (rule for rule in rules if not isinstance(rule, Statement)):
            tied = _joined(ties.get(name, (name,)) for name in (*table.reads, *table.writes))
            ties |= dict.fromkeys(tied, tied)
        stuck = {*given, *(rule.code for rule in rules if isinstance(rule, Stamp))}
        self.ties = {
            name: move
            for name, move in ties.items()
            if stuck.isdisjoint(move) and (len(move) == 1 or self.formulas.keys().isdisjoint(move))
        }

    def free(self, names: Iterable[str]) -> Move:
        """List the free columns that some columns are computed from, the last term first."""
        return _joined(self.formulas[n].columns[::-1] if n in self.formulas else [n] for n in names)

    def depth(self, name: str) -> int:
        """Number the coarsest group in which a column is constant."""
        found = (i for i, fixed in enumerate(self.groups.values()) if name.lstrip("\0") in fixed)
        return next(found, len(self.groups))

    def of(self, names: Iterable[str]) -> list[Move]:
        """List the moves that change some columns, one by one and then together.

        A column that is constant in a group is spared, if another one is not.
        """
        moves = self._each(names)
        finest = max((self.depth(move[0]) for move in moves), default=0)
        moves = [move for move in moves if self.depth(move[0]) == finest]
        return list(dict.fromkeys([*moves, _joined(moves)])) if moves else []

    def of_all(self, names: Iterable[str]) -> list[Move]:
        """List moves of all these columns at once: first without, then with a group's constants."""
        moves = sorted(self._each(names), key=lambda move: self.depth(move[0]))
        depths = sorted({self.depth(move[0]) for move in moves}, reverse=True)
        return [_joined(m for m in moves if self.depth(m[0]) >= depth) for depth in depths]

    def _each(self, names: Iterable[str]) -> list[Move]:
        return list(dict.fromkeys(self.ties[n] for n in self.free(names) if n in self.ties))


def _joined(groups: Iterable[Iterable[str]]) -> Move:
    return tuple(dict.fromkeys(name for group in groups for name in group))
