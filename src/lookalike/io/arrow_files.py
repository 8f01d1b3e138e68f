"""What Parquet and Feather files hold beyond Polars' dtypes: zones, bytes and a pandas index."""

from typing import Literal

import polars as pl
import pyarrow as pa

from lookalike.io import binary, pandas_index
from lookalike.io.table import Table
from lookalike.io.zones import foreign_zones, with_zones


def table_of(
    frame: pl.DataFrame, schema: pa.Schema, source: Literal["parquet", "feather"]
) -> Table:
    """Build the table of a file's rows, and note what only its Arrow schema tells."""
    types, zones = binary.types_in(schema), foreign_zones(schema)
    frame, index = pandas_index.as_columns(binary.as_text(frame, types), schema)
    return Table.of(frame, source, binary_types=types, pandas_index=index, zones=zones)


def cellwise_frame(frame: pl.DataFrame, schema: pa.Schema) -> pl.DataFrame:
    """Give the columns of `table_of`, but so that no cell's value can cause an error."""
    frame = binary.as_text(frame, binary.types_in(schema), strict=False)
    return pandas_index.as_columns(frame, schema)[0]


def as_arrow(table: Table) -> pa.Table:
    """Return the rows to write, with all that `table_of` noted."""
    layout = table.layout
    arrow = binary.restored(table.as_given(may_nest=True), layout.binary_types)
    return pandas_index.restored(with_zones(arrow, layout.zones), layout.pandas_index)
