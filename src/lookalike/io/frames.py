"""pandas, Polars and Arrow frames in, and the same kind with the same dtypes out."""

import base64
import json
import sys
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from lookalike.errors import LookalikeError
from lookalike.io.cells.syntax import json_texts
from lookalike.io.table import Layout, Table, check_names
from lookalike.io.zones import foreign_zones, to_polars

ARROW_BACKED = "arrow"  # stands for a pandas ArrowDtype, whose type is in the Arrow schema
ORDERED = "ordered category"
# How each of Python's containers is made again from a list. They stand for the dtype `object`.
CONTAINERS: dict[str, Any] = {
    **{own.__name__: own for own in (list, tuple, set, frozenset)},
    "dict": list,
    "ndarray": np.array,
}


def from_frame(data: object) -> Table:
    """Convert a frame to a table, without modifying the frame."""
    if is_pandas(data):
        return _from_pandas(data)
    frame = as_polars(data)
    if isinstance(data, pa.Table):
        return Table.of(
            frame, "arrow", arrow_schema=_packed(data.schema), zones=foreign_zones(data.schema)
        )
    return Table.of(frame, "polars")


def as_polars(data: object) -> pl.DataFrame:
    """A Polars or Arrow table as a Polars frame with the same dtypes."""
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        return data.lazy().collect()
    if isinstance(data, pa.Table):
        check_names(data.column_names)
        return to_polars(data)
    raise LookalikeError(
        f"Expected a path or a pandas, Polars or Arrow table, but got a {type(data).__name__}."
    )


def to_frame(table: Table) -> Any:
    """The rows as the kind of frame that came in. Files give a Polars frame."""
    frame, layout = table.as_given(may_nest=True), table.layout
    if layout.arrow_schema is None:
        return frame
    schema = _unpacked(layout.arrow_schema)
    arrays = [_to_arrow(column, field.type) for column, field in zip(frame, schema, strict=True)]
    arrow = pa.Table.from_arrays(arrays, schema=schema)
    return arrow if layout.source == "arrow" else _to_pandas(arrow, layout)


def retyped(layout: Layout, dtypes: Mapping[str, pl.DataType]) -> Layout:
    """Return a layout in which some columns have new dtypes, and no text format or categories."""
    changed: dict[str, Any] = {
        field: {name: value for name, value in getattr(layout, field).items() if name not in dtypes}
        for field in ("spellings", "categories", "cell_formats", "zones")
    }
    in_pandas = {name: _pandas_name(dtype) for name, dtype in dtypes.items()}
    changed["dtypes"] = layout.dtypes | dict(dtypes)
    changed["pandas_dtypes"] = layout.pandas_dtypes | in_pandas
    if layout.source == "pandas" and layout.pandas_labels:
        added = [name for name in dtypes if name not in map(str, layout.pandas_labels)]
        changed["pandas_labels"] = layout.pandas_labels + added
    if layout.source in ("pandas", "arrow"):
        fields = {f.name: f for f in _unpacked(layout.arrow_schema)} if layout.arrow_schema else {}
        fields |= {f.name: f for f in pl.DataFrame(schema=dtypes).to_arrow().schema}
        changed["arrow_schema"] = _packed(pa.schema(fields.values()))
    return layout.model_copy(update=changed)


def _pandas_name(dtype: pl.DataType) -> str:
    if dtype.is_numeric():
        return "Int64" if dtype.is_integer() else "float64"
    is_naive = dtype in (pl.Date, pl.Datetime) and not getattr(dtype, "time_zone", None)
    return "datetime64[us]" if is_naive else "object"


def as_kind_of(data: object, result: pl.DataFrame | pl.Series) -> Any:
    """Rows or a column as the kind of frame that `data` is, with its index if it has one."""
    if isinstance(data, pa.Table):
        return result.to_arrow()
    return with_index_of(data, result.to_pandas()) if is_pandas(data) else result


def with_index_of(data: Any, result: Any) -> Any:
    """Give `result` the index of `data`, if `data` is a pandas frame."""
    return result.set_axis(data.index) if is_pandas(data) else result


def is_pandas(data: object) -> bool:
    """Whether the data is a pandas frame. This does not import pandas."""
    return "pandas" in sys.modules and isinstance(data, sys.modules["pandas"].DataFrame)


def _unpacked(packed: str) -> pa.Schema:
    return pa.ipc.read_schema(pa.py_buffer(base64.b64decode(packed)))


def _packed(schema: pa.Schema) -> str:
    """Serialise only names and types, since metadata could reveal anything about the real rows."""
    bare = pa.schema([field.remove_metadata() for field in schema])
    return base64.b64encode(bare.serialize()).decode()


def _to_arrow(column: pl.Series, type_: pa.DataType) -> pa.Array:
    if column.dtype in (pl.Categorical, pl.Enum):
        column = column.cast(pl.String)
    if pa.types.is_dictionary(type_):
        return column.to_arrow().cast(type_.value_type).dictionary_encode().cast(type_)
    return column.to_arrow().cast(type_)


def pandas_labels(data: Any) -> list[int | str]:
    """The labels of a pandas frame's columns, checked, and as text unless they are integers."""
    labels = [label if isinstance(label, int) else str(label) for label in data.columns.tolist()]
    check_names([str(label) for label in labels])
    return labels


def _from_pandas(data: Any) -> Table:
    import pandas as pd

    labels = pandas_labels(data)
    names = [str(label) for label in labels]
    arrays, dtypes, categories, intervals, nested = [], {}, {}, [], []
    for name, (_, column) in zip(names, data.items(), strict=True):
        dtype = column.dtype
        if isinstance(dtype, pd.CategoricalDtype):
            listed = _pandas_to_arrow(dtype.categories.to_series())
            arrays.append(listed.take(pa.array(column.cat.codes, mask=column.isna().to_numpy())))
            dtypes[name] = ORDERED if dtype.ordered else "category"
            if not pa.types.is_temporal(listed.type):
                categories[name] = listed.to_pylist()
            bands = dtype.categories
            if isinstance(bands, pd.IntervalIndex) and bands.left.dtype.kind in "if":
                intervals.append(name)
        elif dtype.kind == "O" and (container := _container(column)):
            values = column.astype(object).where(column.notna(), None)
            arrays.append(json_texts(name, values).to_arrow())
            dtypes[name] = container
            nested.append(name)
        else:
            arrays.append(_pandas_to_arrow(column))
            dtypes[name] = ARROW_BACKED if isinstance(dtype, pd.ArrowDtype) else _dtype_name(dtype)
    arrow = pa.table(arrays, names=names)
    return Table.of(
        to_polars(arrow),
        "pandas",
        arrow_schema=_packed(arrow.schema),
        zones=foreign_zones(arrow.schema),
        pandas_dtypes=dtypes,
        pandas_labels=labels,
        pandas_intervals=intervals,
        json_columns=nested,
        categories=categories,
    )


def _container(column: Any) -> str | None:
    """Name the usual container in a column of Python's objects, if it holds any."""
    counts = Counter(map(type, column.to_numpy() if str(column.dtype) == "object" else ()))
    return next(
        (own.__name__ for own, _ in counts.most_common() if own.__name__ in CONTAINERS), None
    )


def _dtype_name(dtype: Any) -> str:
    name = str(dtype)
    if name.startswith("interval"):
        return "object"
    return f"string[{dtype.storage}]" if name == "string" else name


def _pandas_to_arrow(column: Any) -> pa.Array:
    """Convert a column. Periods, intervals and objects of mixed types become text."""
    import pandas as pd

    as_text = isinstance(column.dtype, pd.PeriodDtype | pd.IntervalDtype)
    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    try:
        array = pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        as_text = True
    if as_text or isinstance(array.type, pa.BaseExtensionType):
        is_missing = column.isna().to_numpy()
        return pa.array(map(str, column), pa.string(), mask=is_missing, size=len(column))
    return array


def _to_pandas(arrow: pa.Table, layout: Layout) -> Any:
    import pandas as pd

    columns = {}
    for label, name in zip(layout.pandas_labels, arrow.column_names, strict=True):
        array, dtype = arrow[name], layout.pandas_dtypes[name]
        if dtype == ARROW_BACKED:
            columns[label] = array.to_pandas(types_mapper=pd.ArrowDtype)
        elif dtype in CONTAINERS:
            values = (json.loads(text or "null") for text in array.to_pylist())
            made = [CONTAINERS[dtype](own) if isinstance(own, list) else own for own in values]
            columns[label] = pd.Series(made, dtype=object)
        elif dtype in ("category", ORDERED):
            listed = pd.CategoricalDtype(layout.categories.get(name), ordered=dtype == ORDERED)
            columns[label] = array.to_pandas(integer_object_nulls=True).astype(listed)
            if name in layout.pandas_intervals:
                columns[label] = columns[label].cat.rename_categories(_interval)
        elif dtype.startswith("datetime64") and getattr(array.type, "tz", None):
            columns[label] = array.to_pandas()  # pandas cannot parse its own name of some zones
        else:
            # Using objects keeps integers exact in a column with missing values.
            exact = not dtype.startswith("float")
            columns[label] = array.to_pandas(integer_object_nulls=exact).astype(dtype)
    return pd.DataFrame(columns, copy=False)


def _interval(text: str) -> Any:
    """Parse the text of an interval from `pandas.cut`, such as "(0, 10]"."""
    import pandas as pd

    left, right = (pd.to_numeric(end) for end in text[1:-1].split(", "))
    closed = {"(]": "right", "[)": "left", "[]": "both", "()": "neither"}[text[0] + text[-1]]
    return pd.Interval(left, right, closed)
