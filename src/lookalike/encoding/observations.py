"""Encoding rows of which some cells are unknown."""

from collections.abc import Collection

import numpy as np
import polars as pl

from lookalike.arrays import Flags
from lookalike.columns import FreshCodec
from lookalike.encoding.encoder import TableEncoder
from lookalike.models import Block
from lookalike.summaries import Constraint


def add_missing_columns(encoder: TableEncoder, frame: pl.DataFrame) -> pl.DataFrame:
    """Give rows every column that an encoder reads, so that they can be encoded.

    An absent column is all missing. Of a column that is made anew only the missing values count,
    so its other values are replaced wherever their dtype would not do.
    """
    columns = []
    for name, dtype in (encoder.given | encoder.dtypes).items():
        column = frame.get_column(name, default=pl.Series(name, [None] * frame.height, dtype))
        is_fresh = isinstance(encoder.codecs.get(name), FreshCodec)
        if is_fresh and (name not in frame or column.dtype != dtype):
            some_value = pl.zeros(frame.height, eager=True).cast(dtype)
            column = some_value.set(column.is_null() & (name in frame), None)
        columns.append(column.alias(name))
    return frame.with_columns(columns)


def encode_with_mask(
    encoder: TableEncoder, frame: pl.DataFrame, rng: np.random.Generator, wanted: Collection[str]
) -> tuple[Block, Flags]:
    """Encode rows, and flag the cells (feature, row) that are known.

    A missing value is known to be missing, unless its column is `wanted`.
    """
    reduced, sought = encoder.reduced(frame), _sought(encoder, wanted)
    known = [
        encoder.codecs[name].allows(reduced[name])
        & ~(reduced[name].is_null().to_numpy() & (name in sought))
        for name in encoder.feature_columns
    ]
    return encoder.encode(frame, rng), np.reshape(known, (len(known), frame.height))


def constraints_for_values(encoder: TableEncoder, wanted: Collection[str]) -> dict[int, Constraint]:
    """Return the constraints that the wanted columns are not missing."""
    names = [name for name in _sought(encoder, wanted) if name in encoder.feature_columns]
    constraints = {
        name: encoder.codecs[name].to_constraint(
            lambda v: v.is_not_null().to_numpy(), -np.inf, np.inf
        )
        for name in names
    }
    return {
        encoder.first_part(name): constraint
        for name, constraint in constraints.items()
        if constraint
    }


def _sought(encoder: TableEncoder, wanted: Collection[str]) -> list[str]:
    """List the wanted columns that have codecs, and the stand-ins that rules make from them."""
    touched = (r for r in encoder.rules if not set(wanted).isdisjoint([*r.reads, *r.writes]))
    stand_ins = (name for rule in touched for name in rule.writes if name in encoder.replaced)
    return [
        n
        for n in dict.fromkeys([*wanted, *stand_ins])
        if n in encoder.codecs and n not in encoder.generated_columns
    ]
