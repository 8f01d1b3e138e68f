"""Several columns take only those combinations of values that people have."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Literal, Self

import polars as pl

from lookalike.columns import RealValues
from lookalike.errors import LookalikeError
from lookalike.io.dtypes import DType
from lookalike.io.table import Level
from lookalike.rules.base import Evidence, Rule, Words
from lookalike.schema.model import quoted
from lookalike.summaries import summarise

NUMBER = "\0combination"  # the name of no real column


class Combinations(Rule):
    """`combinations of a, b, c`. The model learns one category in place of the columns."""

    type: Literal["combinations"] = "combinations"
    dtypes: dict[str, DType]
    combinations: list[list[Level | None]]  # the most frequent first
    fewest_people: int | None = None  # behind any combination

    @classmethod
    def find(cls, evidence: Evidence) -> Iterator[list[Self]]:
        """Any columns have some combinations that nobody has, so this one is only ever declared."""
        return iter([])

    @classmethod
    def parse(cls, words: Words, evidence: Evidence) -> list[Self]:
        if not re.fullmatch(r"combinationsof\$(,\$)+", words.form):
            return []
        columns = pl.DataFrame([evidence.frame[name] for name in words.names])
        least = max(evidence.summaries[name].least for name in words.names)
        common = summarise(columns.to_struct(), evidence.people, least).common
        kinds = {evidence.schema.column(name).kind for name in words.names}
        if not kinds <= {"category", "number"} or common["rows"].sum() < columns.height / 2:
            raise LookalikeError("it needs categories whose combinations most people share")
        rows = common["value"].struct.unnest().rows()
        listed, fewest = list(map(list, rows)), min(common["people"])
        return [cls(dtypes=dict(columns.schema), combinations=listed, fewest_people=fewest)]

    @property
    def text(self) -> str:
        return f"combinations of {', '.join(map(quoted, self.dtypes))}"

    @property
    def reads(self) -> list[str]:
        return []

    @property
    def writes(self) -> list[str]:
        return list(self.dtypes)

    def reduce(self, real: pl.DataFrame) -> dict[str, pl.Series | None]:
        """A rare combination becomes a gap."""
        own = pl.DataFrame(
            [real[name].cast(dtype, strict=False) for name, dtype in self.dtypes.items()]
        )
        listed = self._table.with_columns(pl.int_range(pl.len()).cast(pl.String).alias(NUMBER))
        found = own.join(listed, self.writes, "left", nulls_equal=True, maintain_order="left")[
            NUMBER
        ]
        return dict.fromkeys(self.dtypes) | {self.writes[0]: found}

    def real_values(self, name: str) -> RealValues:
        count = self._table[name].drop_nulls().n_unique()
        return RealValues("common combinations", count, self.fewest_people)

    def restore(self, drawn: pl.DataFrame) -> pl.DataFrame:
        """A gap takes the combination of the row above."""
        which = drawn[self.writes[0]].cast(pl.Int64).forward_fill().fill_null(0)
        return drawn.with_columns(self._table[which])

    @cached_property
    def _table(self) -> pl.DataFrame:
        return pl.DataFrame(self.combinations, schema=self.dtypes, orient="row")
