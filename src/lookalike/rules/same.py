"""The rule that one column is a copy of another, such as a billing and a home address."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Literal, Self

import polars as pl

from lookalike.columns import RealValues
from lookalike.rules.base import MIN_CHANCE_VIOLATIONS, Evidence, ParsedRule, Rule
from lookalike.schema.model import quoted


class Same(Rule):
    """`target = source`. Numbers and dates are left to `Formula`."""

    pattern = r"\$==?\$"
    syntax = "a = b"

    type: Literal["same"] = "same"
    target: str
    source: str

    @classmethod
    def find(cls, evidence: Evidence) -> Iterator[list[Self]]:
        """Group columns by a hash of their sample, then compare each group's columns in full."""
        alike: defaultdict[tuple[object, bytes], list[str]] = defaultdict(list)
        for name in sorted(evidence.frame.columns, key=lambda name: name not in evidence.given):
            rows = evidence.summaries[name].levels["rows"]
            varied = rows.sum() - rows.to_numpy().max(initial=0)
            if cls._suits(name, evidence) and varied >= MIN_CHANCE_VIOLATIONS / 2:
                sample = evidence.sample[name]
                alike[sample.dtype, sample.hash().to_numpy().tobytes()].append(name)
        for first, *others in alike.values():
            for name in others:
                is_copy = evidence.frame[name].equals(evidence.frame[first])
                if is_copy and name != evidence.schema.person:
                    yield [cls(target=name, source=first)]

    @classmethod
    def parse(cls, parsed: ParsedRule, evidence: Evidence) -> list[Self]:
        target, source = (evidence.frame[name] for name in parsed.names)
        suits = cls._suits(target.name, evidence) and target.dtype == source.dtype
        return [cls(target=target.name, source=source.name)] if suits else []

    @staticmethod
    def _suits(name: str, evidence: Evidence) -> bool:
        is_number = evidence.schema.column(name).kind == "number"
        return not is_number and evidence.frame[name].dtype != pl.Date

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
