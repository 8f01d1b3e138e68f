"""The rule that several columns take only the combinations of values that are common."""

from functools import cached_property
from typing import Literal, Self

import polars as pl

from lookalike.columns import RealValues
from lookalike.errors import LookalikeError
from lookalike.io.dtypes import DType
from lookalike.io.table import Level, columns_of
from lookalike.rules.base import Rule
from lookalike.rules.evidence import Evidence
from lookalike.schema.model import quoted
from lookalike.summaries import summarise

INDEX_COLUMN = "\0combination"  # the name of no real column
NEEDS_COMBINATIONS = "it needs categories, with a common combination in at least half of the rows"


def common_combinations(evidence: Evidence, columns: pl.DataFrame) -> pl.DataFrame | None:
    """Count the combinations that enough people share. Give None if most rows have another."""
    least = max(evidence.summaries[name].least for name in columns.columns)
    common = summarise(columns.to_struct(), evidence.people, least).common
    return common if common["rows"].sum() >= columns.height / 2 else None


class StoredCombinations(Rule):
    """The base of the rules that store the common combinations of some columns' values."""

    dtypes: dict[str, DType]
    combinations: list[list[Level | None]]  # the most frequent first
    fewest_people: int | None = None  # the fewest people who share a stored combination

    def real_values(self, name: str) -> RealValues:
        count = self._table[name].drop_nulls().n_unique()
        return RealValues("common combinations", count, self.fewest_people)

    @cached_property
    def _table(self) -> pl.DataFrame:
        return pl.DataFrame(self.combinations, schema=self.dtypes, orient="row")


class Combinations(StoredCombinations):
    """`combinations of a, b, c`. The model learns one category in place of the columns.

    Almost any columns lack some combinations, so this rule is only declared, never discovered.
    """

    type: Literal["combinations"] = "combinations"

    @classmethod
    def declared(cls, names: list[str], evidence: Evidence) -> list[Self]:
        """Build the rule for some columns."""
        columns = columns_of(evidence.frame, names)
        common = common_combinations(evidence, columns)
        kinds = {evidence.schema.column(name).kind for name in names}
        if common is None or not kinds <= {"category", "number"}:
            raise LookalikeError(NEEDS_COMBINATIONS)
        rows = common["value"].struct.unnest().rows()
        listed, fewest = list(map(list, rows)), min(common["people"])
        return [cls(dtypes=dict(columns.schema), combinations=listed, fewest_people=fewest)]

    @property
    def text(self) -> str:
        return f"combinations of {', '.join(map(quoted, self.dtypes))}"

    @property
    def writes(self) -> list[str]:
        return list(self.dtypes)

    def reduce(self, real: pl.DataFrame) -> dict[str, pl.Series | None]:
        """Number the combinations in the first column. A rare combination becomes missing."""
        own = pl.DataFrame([real[n].cast(dtype, strict=False) for n, dtype in self.dtypes.items()])
        index = pl.int_range(pl.len()).cast(pl.String).alias(INDEX_COLUMN)
        listed = self._table.with_columns(index)
        found = own.join(listed, self.writes, "left", nulls_equal=True, maintain_order="left")
        return dict.fromkeys(self.dtypes) | {self.writes[0]: found[INDEX_COLUMN]}

    def restore(self, drawn: pl.DataFrame) -> pl.DataFrame:
        """Look up each combination. A missing number takes the combination of the row above."""
        which = drawn[self.writes[0]].cast(pl.Int64).forward_fill().fill_null(0)
        return drawn.with_columns(self._table[which])
