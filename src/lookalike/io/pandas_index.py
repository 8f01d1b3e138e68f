"""The index that pandas stores in a file as columns, which its metadata points out."""

import json
from collections.abc import Mapping

import polars as pl
import pyarrow as pa

from lookalike.io.table import unused_name


def as_columns(
    frame: pl.DataFrame, schema: pa.Schema
) -> tuple[pl.DataFrame, dict[str, str | None]]:
    """Return the frame, and the name in pandas of each of its columns that is part of the index.

    A lone index of integers without a name only numbers the rows, and is dropped. Any other index
    without a name is called `index`.
    """
    metadata = schema.pandas_metadata or {}
    fields = [f for f in metadata.get("index_columns", []) if isinstance(f, str) and f in frame]
    names = {column.get("field_name"): column.get("name") for column in metadata.get("columns", [])}
    index: dict[str, str | None] = {}
    for field in fields:
        name = None if names.get(field) is None else str(names[field])
        if fields == [field] and name is None and frame[field].dtype.is_integer():
            return pl.DataFrame([column for column in frame if column.name != field]), {}
        own = unused_name("index", frame.columns) if field.startswith("__index_level_") else field
        frame, index[own] = frame.rename({field: own}), name
    return frame, index


def restored(table: pa.Table, index: Mapping[str, str | None]) -> pa.Table:
    """Add the least metadata that makes pandas read these columns as the index."""
    fields = [field for field in index if field in table.column_names]
    if not fields:
        return table
    untyped = {"pandas_type": "object", "numpy_type": "object", "metadata": None}
    columns = [{"name": index[field], "field_name": field, **untyped} for field in fields]
    metadata = {"index_columns": fields, "column_indexes": [], "columns": columns}
    return table.replace_schema_metadata({"pandas": json.dumps(metadata)})
