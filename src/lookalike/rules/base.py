"""The interface of a rule."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
import polars as pl

from lookalike.columns import RealValues
from lookalike.records import Record


class Rule(Record):
    """A relation between columns that holds by construction, so no row is ever discarded.

    Before a model is fitted, `reduce` replaces or removes the columns that the rule determines.
    After sampling, `restore` computes those columns again.
    """

    # The share of the real rows that break a declared rule, if typos do not explain it
    contradicted: float = 0

    @property
    @abstractmethod
    def text(self) -> str:
        """The rule as a schema states it."""

    @property
    def reads(self) -> list[str]:
        """The columns that must be final before `restore`."""
        return []

    @property
    @abstractmethod
    def writes(self) -> list[str]:
        """The columns that the rule may set."""

    def reduce(self, real: pl.DataFrame) -> dict[str, pl.Series | None]:
        """Map columns to the simpler series that the model learns instead, or to None to drop."""
        return {}

    def restore(self, drawn: pl.DataFrame) -> pl.DataFrame:
        """Return the sampled rows with the columns that the rule determines."""
        return drawn

    def deduce(self, given: pl.DataFrame) -> pl.DataFrame:
        """Fill in the missing values that the rule determines from the rest of their row."""
        return given

    def align(self, drawn: pl.DataFrame, given: pl.DataFrame) -> pl.DataFrame:
        """Adjust rows sampled for `given` to the known cells that `reduce` hid from the model."""
        return drawn

    def settle(self, filled: pl.DataFrame, guessed: pl.DataFrame) -> pl.DataFrame:
        """Make the rule hold where possible, changing only the cells that `guessed` flags."""
        return filled

    def is_broken(self, rows: pl.DataFrame) -> np.ndarray:
        """Flag the complete rows that break the rule. By default, `restore` would change them."""
        restored = self.restore(reduced([self], rows))
        return np.any([rows[name].ne_missing(restored[name]) for name in self.writes], axis=0)

    def real_values(self, name: str) -> RealValues:
        """Describe the real values that the rule stores for a column that it sets."""
        return RealValues("computed by a rule")


def stand_ins(rules: Sequence[Rule], frame: pl.DataFrame) -> dict[str, pl.Series | None]:
    """Map the columns that rules replace to what a model learns instead, or to None for nothing."""
    return {name: column for rule in rules for name, column in rule.reduce(frame).items()}


def reduced(rules: Sequence[Rule], frame: pl.DataFrame) -> pl.DataFrame:
    """Return the columns that a model learns."""
    columns = frame.to_dict() | stand_ins(rules, frame)
    return pl.DataFrame({name: column for name, column in columns.items() if column is not None})
