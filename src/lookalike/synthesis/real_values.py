"""The list of the real values that can come out of a model."""

from collections.abc import Mapping

import polars as pl

from lookalike.columns import RealValues

ByTable = Mapping[str, Mapping[str, RealValues]]


def as_frame(tables: ByTable) -> pl.DataFrame:
    """One row for each column of each table."""
    rows = [
        (table, column, own.values > 0, own.values, own.fewest_people, own.what)
        for table, columns in tables.items()
        for column, own in columns.items()
    ]
    names = ("table", "column", "real", "values", "fewest_people", "what")
    dtypes = (pl.String, pl.String, pl.Boolean, pl.Int64, pl.Int64, pl.String)
    return pl.DataFrame(rows, schema=dict(zip(names, dtypes, strict=True)), orient="row")
