"""The rule that exactly one of several 0/1 columns is set."""

from collections.abc import Iterator
from typing import Literal, Self

import numpy as np
import polars as pl

from lookalike.errors import LookalikeError
from lookalike.io.dtypes import DType
from lookalike.rules.base import MIN_CHANCE_VIOLATIONS, Evidence, ParsedRule, Rule
from lookalike.schema.model import quoted


class OneHot(Rule):
    """`one of a, b, c`. The model learns one category in place of the flags."""

    pattern = r"oneof\$(,\$)+"
    syntax = "one of a, b, c"

    type: Literal["one hot"] = "one hot"
    flags: dict[str, DType]

    @classmethod
    def find(cls, evidence: Evidence) -> Iterator[list[Self]]:
        """Search for groups among consecutive 0/1 columns."""
        frame = evidence.frame
        names = [name for name in frame.columns if _is_flag(evidence, name)]
        start = 0
        while start < len(names):
            total, end = np.zeros(frame.height, dtype=np.int64), start
            while end < len(names) and not total.any(where=total > 1) and not total.all():
                total += frame[names[end]].cast(pl.Int8).to_numpy()
                end += 1
            group = [name for name in names[start:end] if frame[name].cast(pl.Boolean).any()]
            commonest = max((int(evidence.sample[name].sum()) for name in group), default=0)
            is_varied = evidence.sample.height - commonest >= MIN_CHANCE_VIOLATIONS / 2
            is_group = (total == 1).all() and is_varied
            if is_group:
                yield [cls(flags={name: frame[name].dtype for name in group})]
            start = end if is_group else start + 1

    @classmethod
    def parse(cls, parsed: ParsedRule, evidence: Evidence) -> list[Self]:
        if not all(_is_flag(evidence, name) for name in parsed.names):
            raise LookalikeError(
                "it needs columns of 0 and 1, or of true and false, with no missing values"
            )
        return [cls(flags={name: evidence.frame[name].dtype for name in parsed.names})]

    @property
    def text(self) -> str:
        return f"one of {', '.join(map(quoted, self.flags))}"

    @property
    def writes(self) -> list[str]:
        return list(self.flags)

    def reduce(self, real: pl.DataFrame) -> dict[str, pl.Series | None]:
        flags = np.array([real[name].cast(pl.Int8).fill_null(0) for name in self.flags])
        which = pl.Series(flags.argmax(axis=0)).set(pl.Series(flags.sum(axis=0) == 0), None)
        return dict.fromkeys(self.flags) | {self.writes[0]: which.cast(pl.String)}

    def restore(self, drawn: pl.DataFrame) -> pl.DataFrame:
        which = drawn[self.writes[0]].cast(pl.Int64)
        flags = [(which == i).cast(self.flags[n]).alias(n) for i, n in enumerate(self.flags)]
        return drawn.with_columns(flags)


def _is_flag(evidence: Evidence, name: str) -> bool:
    column, values = evidence.frame[name], evidence.summaries[name].values
    if column.null_count() or len(values) > 2:
        return False
    return (column.dtype.is_numeric() or column.dtype == pl.Boolean) and set(values) <= {0, 1}
