"""One column repeats another, as a billing address does a customer's."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Literal, Self

import polars as pl

from lookalike.columns import RealValues
from lookalike.rules.base import CONVINCING, Evidence, Rule, Words
from lookalike.schema.model import quoted


class Same(Rule):
    """`target = source`, for any columns but numbers and dates, which have formulas."""

    type: Literal["same"] = "same"
    target: str
    source: str

    @classmethod
    def find(cls, evidence: Evidence) -> Iterator[list[Self]]:
        """Columns are compared with those that have the same values in the sample."""
        alike: defaultdict[tuple[object, bytes], list[str]] = defaultdict(list)
        for name in sorted(evidence.frame.columns, key=lambda name: name not in evidence.given):
            rows = evidence.summaries[name].levels["rows"]
            if cls._suits(name, evidence) and rows.sum() - rows.to_numpy().max() >= CONVINCING / 2:
                sample = evidence.sample[name]
                alike[sample.dtype, sample.hash().to_numpy().tobytes()].append(name)
        for first, *others in alike.values():
            for name in others:
                if name != evidence.schema.person and evidence.frame[name].equals(
                    evidence.frame[first]
                ):
                    yield [cls(target=name, source=first)]

    @classmethod
    def parse(cls, words: Words, evidence: Evidence) -> list[Self]:
        if words.form not in ("$=$", "$==$"):
            return []
        target, source = (evidence.frame[name] for name in words.names)
        suits = cls._suits(target.name, evidence) and target.dtype == source.dtype
        return [cls(target=target.name, source=source.name)] if suits else []

    @staticmethod
    def _suits(name: str, evidence: Evidence) -> bool:
        return (
            evidence.schema.column(name).kind != "number" and evidence.frame[name].dtype != pl.Date
        )

    @property
    def text(self) -> str:
        return f"{quoted(self.target)} = {quoted(self.source)}"

    @property
    def reads(self) -> list[str]:
        return [self.source]

    @property
    def writes(self) -> list[str]:
        return [self.target]

    def reduce(self, real: pl.DataFrame) -> dict[str, pl.Series | None]:
        return {self.target: None}

    def real_values(self, name: str) -> RealValues:
        return RealValues(f"the same as {self.source}")

    def restore(self, drawn: pl.DataFrame) -> pl.DataFrame:
        return drawn.with_columns(drawn[self.source].alias(self.target))

    def deduce(self, given: pl.DataFrame) -> pl.DataFrame:
        either = given[self.target].fill_null(given[self.source])
        return given.with_columns(either, given[self.source].fill_null(either))
