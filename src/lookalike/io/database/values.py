"""From the values of a sample to those that a column of the output takes."""

import polars as pl

from lookalike.io.database import literals
from lookalike.io.database.targets import Columns, Target
from lookalike.io.sql_types import SqlType
from lookalike.io.table import Table


def values_for(target: Target, table: Table, columns: Columns, first_row: int) -> pl.DataFrame:
    """Prepare a table's whole columns for loading, without those that the database generates.

    Text keeps its format, as do all values that go from SQL into SQLite.
    """
    keeps_all = not target.enforces_types and table.layout.source == "sql"
    spelled, prepared = table.as_given(for_text=True), []
    for column in table.frame:
        if (slot := columns[target.stored(column.name)]).is_generated:
            continue
        if keeps_all or slot.type.dtype in (pl.String, pl.Categorical):
            column = spelled[column.name]
        own = table.layout.sql_types.get(column.name, SqlType())
        column = _as_stored(_plain(column), own, slot.type, first_row)
        if target.enforces_types:
            column = _as_enforced(column, slot.type)
        prepared.append(target.sendable(column).alias(slot.name))
    return pl.DataFrame(prepared)


def _plain(column: pl.Series) -> pl.Series:
    """Convert the dtypes that not every driver takes."""
    dtype = column.dtype
    is_huge = dtype.is_integer() and column.cast(pl.Int64, strict=False).count() < column.count()
    if is_huge or dtype in (pl.Categorical, pl.Enum):
        return column.cast(pl.String)
    return column.cast(pl.Float64) if dtype.is_decimal() else column


def _as_stored(column: pl.Series, own: SqlType, theirs: SqlType, first_row: int) -> pl.Series:
    """Convert values that were read as the type `own` for a column of the type `theirs`."""
    engine = str(theirs.engine)
    if own.form in ("bytes", "hex"):
        own = own.model_copy(update={"required": theirs.required})
        is_text = own.form == "hex" and theirs.form != "bytes" and not own.is_cut_off
        return column if is_text else literals.stored(column, own, engine, first_row)
    # Rows from a file or another engine may be JSON for a column that is an array, for example.
    is_json = column.dtype == pl.String and column.str.contains(r'^(\[|\{\s*"\w+":)').all()
    is_adopted = theirs.is_json and (own.is_json or is_json)
    if is_adopted or (own.form != theirs.form and own.engine == engine):
        own = own.model_copy(update={"form": theirs.form if is_adopted else None, "engine": engine})
    return literals.stored(column, own, engine, first_row)


def _as_enforced(column: pl.Series, type_: SqlType) -> pl.Series:
    """Make the conversions that a bulk load would refuse to make."""
    if type_.form == "bytes" and column.dtype != pl.Binary:
        return column.cast(pl.String).cast(pl.Binary)
    if type_.name == "Boolean" and column.dtype.is_numeric():
        return column.cast(pl.Boolean)
    if type_.dtype.is_integer() and (column.dtype.is_float() or column.dtype == pl.Boolean):
        whole = column.cast(pl.Int64, strict=False)
        return whole if whole.cast(column.dtype).equals(column) else column
    return column
