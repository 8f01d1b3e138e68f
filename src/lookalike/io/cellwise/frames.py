"""pandas, Polars and Arrow frames, with the text of each cell in place of the column's dtype."""

from typing import Any

import polars as pl
import pyarrow as pa

from lookalike.io.cell_text import column_text, values_text
from lookalike.io.frames import as_polars, is_pandas, pandas_labels
from lookalike.io.table import SourceFormat, Table


def read(data: Any) -> Table:
    """Convert a frame to a table of text, without modifying the frame."""
    if is_pandas(data):
        labels = pandas_labels(data)
        columns = {str(label): _pandas_text(data.iloc[:, i]) for i, label in enumerate(labels)}
        return Table.of(pl.DataFrame(columns), "pandas", pandas_labels=labels)
    return of_typed(as_polars(data), "arrow" if isinstance(data, pa.Table) else "polars")


def of_typed(frame: pl.DataFrame, source: SourceFormat) -> Table:
    """Convert a frame whose dtypes were fixed by its source, and not inferred from its rows."""
    return Table.of(pl.DataFrame({column.name: column_text(column) for column in frame}), source)


def _pandas_text(column: Any) -> pl.Series:
    """Convert a column to text. Objects bypass Arrow, which would infer a type from all rows."""
    import pandas as pd

    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        codes = pl.Series(column.cat.codes.to_numpy())
        return _pandas_text(dtype.categories.to_series()).gather(codes.replace(-1, None))
    if isinstance(dtype, pd.SparseDtype):
        return _pandas_text(column.sparse.to_dense())
    if isinstance(dtype, pd.ArrowDtype) or dtype.kind in "biufmM":
        return column_text(
            as_polars(pa.table({str(column.name): pa.array(column, from_pandas=True)})).to_series()
        )
    return values_text(column.to_numpy(dtype=object))
