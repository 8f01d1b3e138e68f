"""Other rows of a fitted table, as its model sees them."""

from collections.abc import Collection

import numpy as np
import polars as pl

from lookalike import io
from lookalike.columns import FreshCodec
from lookalike.columns.base import Flags
from lookalike.models import Block
from lookalike.summaries import Wish
from lookalike.synthesis.plan import Plan


def understand(plan: Plan, table: io.Table, optional: Collection[str] = ()) -> io.Table:
    """Other rows of the same table in the working dtypes. Further columns are left out."""
    dtypes = plan.dtypes | {n: None for n, c in plan.codecs.items() if isinstance(c, FreshCodec)}
    texts = {name: codec.examples for name, codec in plan.codecs.items()}
    return io.read_like(table, plan.layout, dtypes, texts, optional=optional, extras=True)


def whole(plan: Plan, frame: pl.DataFrame) -> pl.DataFrame:
    """Understood rows with every column. Of those made anew, only the gaps count."""
    columns = []
    for name, dtype in plan.dtypes.items():
        column = frame.get_column(name, default=pl.Series(name, [None] * frame.height, dtype))
        if isinstance(plan.codecs.get(name), FreshCodec):
            some_value = pl.zeros(frame.height, eager=True).cast(dtype)
            column = some_value.set(column.is_null() & (name in frame), None)
        columns.append(column.alias(name))
    return pl.DataFrame(columns)


def read_rows(plan: Plan, data: object, optional: Collection[str] = ()) -> pl.DataFrame:
    """Rows from a path or a frame, ready to be encoded."""
    return whole(plan, understand(plan, io.read(data), optional).frame)


def observe(
    plan: Plan, frame: pl.DataFrame, rng: np.random.Generator, wanted: Collection[str]
) -> tuple[Block, Flags]:
    """Encoded rows, and which cells (column, row) are known. A wanted gap is not."""
    reduced, sought = plan.reduced(frame), _sought(plan, wanted)
    known = [
        plan.codecs[name].allows(reduced[name])
        & ~(reduced[name].is_null().to_numpy() & (name in sought))
        for name in plan.owners
    ]
    return plan.encode(frame, rng), np.reshape(known, (len(known), frame.height))


def wishes_for_values(plan: Plan, wanted: Collection[str]) -> dict[int, Wish]:
    """That the wanted columns are not missing."""
    names = [name for name in _sought(plan, wanted) if name in plan.owners]
    wishes = {
        name: plan.codecs[name].wish(lambda v: v.is_not_null().to_numpy(), -np.inf, np.inf)
        for name in names
    }
    return {plan.first_part(name): wish for name, wish in wishes.items() if wish}


def _sought(plan: Plan, wanted: Collection[str]) -> list[str]:
    """The wanted columns' codecs, and the stand-ins that are made from them."""
    touched = (r for r in plan.rules if not set(wanted).isdisjoint([*r.reads, *r.writes]))
    stand_ins = (name for rule in touched for name in rule.writes if name in plan.replaced)
    return [
        n
        for n in dict.fromkeys([*wanted, *stand_ins])
        if n in plan.codecs and n not in plan.remarks
    ]
