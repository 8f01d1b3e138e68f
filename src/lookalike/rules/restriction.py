"""Rules that are written in the rule language, and the kind that only restricts columns."""

from collections.abc import Collection, Iterator
from typing import Any, Literal, Self

import numpy as np
import polars as pl

from lookalike.arrays import Flags, Floats
from lookalike.rules.base import Rule
from lookalike.rules.evidence import Evidence
from lookalike.rules.grid import Grid
from lookalike.rules.language import Expression, Rows, boundaries, holds


class Statement(Rule):
    """A rule that is an expression over one row."""

    expression: Expression
    grids: dict[str, Grid]  # of the columns that belong to the rule's own table
    shorthand: str | None = None  # the text, if it is not the expression's own

    @classmethod
    def stating(cls, expression: Expression, evidence: Evidence, /, **fields: Any) -> Self:
        """Build the rule, with the grids of its columns."""
        others = evidence.given - {fields.get("target")}
        own = [name for name in expression.columns if name not in others]
        return cls(expression=expression, grids={n: evidence.grid(n) for n in own}, **fields)

    @property
    def text(self) -> str:
        return self.shorthand or str(self.expression)

    @property
    def reads(self) -> list[str]:
        return [name for name in self.expression.columns if name not in self.writes]

    @property
    def condition(self) -> Expression | None:
        """What drawn rows must still be repaired to meet, once `restore` has run."""
        return self.expression

    def breaks(self, rows: Rows) -> Flags:
        """Flag the rows that break the rule."""
        return ~holds(self.expression, rows)

    def is_supported(self, evidence: Evidence) -> bool:
        """Tell whether the real rows keep the rule, apart from typos."""
        return evidence.are_exceptions_typos(self.breaks(evidence.checked))

    def is_broken(self, rows: pl.DataFrame) -> np.ndarray:
        return self.breaks(Rows(rows))

    def settle(self, filled: pl.DataFrame, guessed: pl.DataFrame) -> pl.DataFrame:
        """Move one guess of each broken row to the rule's boundary. `writes` are tried first."""
        rows = Rows(filled)
        for name in dict.fromkeys([*self.writes, *self.grids]):
            is_open = is_broken = self.breaks(rows) & guessed[name].to_numpy()
            if is_broken.any():
                settled = rows[name].numbers
                for values in candidates(self.expression, name, self.grids[name], rows):
                    rows.set(name, np.where(is_open, values, settled))
                    is_mended = is_open & ~self.breaks(rows) & ~np.isnan(values)
                    settled, is_open = np.where(is_mended, values, settled), is_open & ~is_mended
                rows.set(name, settled)
                filled = filled.with_columns(rows.written(name, is_broken & ~is_open))
        return filled


class Restriction(Statement):
    """A condition that every row meets, such as `if age < 18 then credit = 0`.

    The model learns all its columns. `enforcement` repairs the few drawn rows that break it.
    """

    type: Literal["restriction"] = "restriction"
    moves: list[str]  # the columns that a repair may change, the preferred first

    @classmethod
    def of(
        cls,
        expression: Expression,
        evidence: Evidence,
        first: Collection[str] = (),
        shorthand: str | None = None,
    ) -> Self:
        """Prefer to change the `first` columns, and otherwise those that are named last."""
        named = dict.fromkeys([*first, *reversed(expression.columns)])
        own = [name for name in named if name not in evidence.given]
        moves = sorted(own, key=lambda name: evidence.grid(name).is_made_up)
        return cls.stating(expression, evidence, moves=moves, shorthand=shorthand)

    @property
    def writes(self) -> list[str]:
        return self.moves


def candidates(condition: Expression, name: str, grid: Grid, rows: Rows) -> Iterator[Floats]:
    """Yield a column's values at and beside the boundaries of a condition, or NaN for none."""
    is_ordered = rows[name].dtype not in (pl.String, pl.Boolean)
    for values in boundaries(condition, name, rows):
        yield from grid.around(values) if is_ordered else [values]
