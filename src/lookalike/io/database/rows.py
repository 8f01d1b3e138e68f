"""Fetching a table's rows in batches: what to select for each type, and the quickest way to."""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import Any

import polars as pl
import sqlalchemy
from sqlalchemy import Connection, Select

from lookalike.errors import LookalikeError
from lookalike.io.cell_text import rows_text
from lookalike.io.sql_types import EARLIEST, LATEST, SqlType

BATCH_ROWS = 50_000
Types = Mapping[str, SqlType]

# The SQL that reads a column, by the form of its type or else by the type's name
AS_TEXT = "CAST({0} AS text)"
RANGE = """CASE WHEN isempty({0}) THEN json_build_object('bounds', 'empty')
    WHEN {0} IS NOT NULL THEN json_build_object('lower', lower({0}), 'upper', upper({0}),
    'bounds', left(CAST({0} AS text), 1) || right(CAST({0} AS text), 1)) END"""
PRINTED = "CASE WHEN num_nonnulls({0}) = 1 THEN concat({0}) END"  # a cast adds /32 to an inet
SELECTED: dict[str, dict[str | None, str]] = {
    "postgresql": {
        "hex": "encode({0}, 'hex')",
        "array": "CAST(to_json({0}) AS text)",
        "range": f"CAST({RANGE} AS text)",
        "ranges": f"""CASE WHEN {{0}} IS NOT NULL THEN CAST((SELECT coalesce(json_agg(
            {RANGE.format("part")}), '[]') FROM unnest({{0}}) part) AS text) END""",
        "point": """CASE WHEN {0} IS NOT NULL
            THEN CAST(json_build_object('x', ({0})[0], 'y', ({0})[1]) AS text) END""",
        "money": "CAST({0} AS numeric)",
        "Interval": "extract(epoch FROM {0})",
        "zoned": "CAST(timezone('UTC', {0}) AS text)",
        **dict.fromkeys(["json", "bits", "clock", "DateTime", "Date", "Time"], AS_TEXT),
        **dict.fromkeys([None, "inet", "cidr"], PRINTED),
    },
    "mysql": {
        "hex": "lower(hex({0}))",
        "bits": "{0} + 0",
        "set": """CASE WHEN {0} = '' THEN '[]'
            ELSE concat('[', replace(json_quote(concat({0})), ',', '","'), ']') END""",
        **dict.fromkeys(["clock", "DateTime", "zoned", "Date"], "CAST({0} AS char)"),
    },
    "sqlite": {
        "hex": "CASE WHEN {0} IS NOT NULL THEN lower(hex({0})) END",
        "json": """CASE WHEN typeof({0}) IN ('null', 'blob') THEN NULL
            WHEN json_valid({0}) THEN CAST({0} AS text) ELSE json_quote({0}) END""",
    },
    "duckdb": {
        "hex": "lower(hex({0}))",
        "json": "CAST(to_json({0}) AS text)",
        "Interval": "epoch({0})",
        "zoned": "CAST(timezone('UTC', {0}) AS text)",
        **dict.fromkeys([None, "clock", "DateTime", "Date", "Time", "Uuid", "Text"], AS_TEXT),
        "BigInteger": AS_TEXT,  # Arrow has no integers of 128 bits
    },
}


def selected(link: Connection, source: sqlalchemy.TableClause, types: Types) -> Select[Any]:
    """Select all columns, in forms that the driver cannot fail on. Bytes are not selected."""
    dialect, columns = link.dialect, []
    for position, (name, type_) in enumerate(types.items()):
        kind = type_.form or ("zoned" if type_.zoned else type_.name)
        sql = "NULL" if kind == "bytes" else SELECTED.get(dialect.name, {}).get(kind, "{0}")
        quoted = dialect.identifier_preparer.quote_identifier(name)
        # The literal's percent signs are escaped when it is compiled.
        quoted = quoted.replace("%%", "%") if "format" in dialect.paramstyle else quoted
        column = source.c[name] if sql == "{0}" else sqlalchemy.literal_column(sql.format(quoted))
        columns.append(column.label(f"lookalike_{position}"))
    return sqlalchemy.select(*columns).select_from(source)


def typed_frames(link: Connection, query: Select[Any], types: Types) -> Iterator[pl.DataFrame]:
    """Yield at least one batch of rows, with the dtypes of their SQL types."""
    if link.dialect.driver == "psycopg":
        batches = _copied(link, query, list(types))
    elif link.dialect.name == "duckdb":
        batches = _from_arrow(link, query, list(types))
    else:
        batches = (_columns(rows, types) for rows in _fetched(link, query))
    for columns in batches:
        yield pl.DataFrame([_typed(column, types[column.name]) for column in columns])


def text_frames(link: Connection, query: Select[Any], types: Types) -> Iterator[pl.DataFrame]:
    """Yield at least one batch of rows. Each cell is read by itself as text, and cannot fail."""
    driver: Any = link.connection.driver_connection
    lenient = partial(bytes.decode, errors="replace")  # for text that is not valid UTF-8
    if isinstance(driver, sqlite3.Connection):
        driver.text_factory = lenient
    if is_undecoded := link.dialect.driver == "pymysql":
        driver.use_unicode = False
        # The driver's converters of numbers take text, which the server sends as ASCII.
        driver.decoders = {code: _from_ascii(own) for code, own in driver.decoders.items()}
    for rows in _fetched(link, query):
        if is_undecoded:
            rows = [[lenient(v) if isinstance(v, bytes) else v for v in row] for row in rows]
        yield rows_text(rows, list(types))


def _from_ascii(convert: Any) -> Any:
    return lambda cell: convert(cell.decode(errors="replace") if isinstance(cell, bytes) else cell)


def _fetched(link: Connection, query: Select[Any]) -> Iterator[Sequence[Sequence[Any]]]:
    with link.execute(query, execution_options={"yield_per": BATCH_ROWS}) as result:
        yield result.fetchmany(BATCH_ROWS)
        yield from result.partitions(BATCH_ROWS)


def _copied(link: Connection, query: Select[Any], names: list[str]) -> Iterator[list[pl.Series]]:
    """Read with PostgreSQL's COPY. A constant column keeps a row of one null from being blank."""
    import psycopg

    query = query.add_columns(sqlalchemy.literal_column("0"))
    compiled = query.compile(link, compile_kwargs={"render_postcompile": True})
    schema = {str(position): pl.String for position in range(len(names) + 1)}
    header = (",".join(schema) + "\n").encode()
    driver: Any = link.connection.driver_connection
    statement = f"COPY ({compiled}) TO STDOUT (FORMAT csv, ENCODING 'UTF8')"
    cursor = psycopg.ClientCursor(driver)  # COPY takes no parameters on the server
    with (
        cursor,
        cursor.copy(
            cursor.mogrify(statement, compiled.params).encode(driver.info.encoding)
        ) as copy,
    ):
        lines, count = iter(copy), BATCH_ROWS
        while count == BATCH_ROWS:
            frame = pl.read_csv(header + b"".join(islice(lines, BATCH_ROWS)), schema=schema)
            count = frame.height
            yield [column.alias(name) for column, name in zip(frame, names, strict=False)]


def _from_arrow(
    link: Connection, query: Select[Any], names: list[str]
) -> Iterator[list[pl.Series]]:
    compiled = query.compile(link, compile_kwargs={"render_postcompile": True})
    parameters = [compiled.params[name] for name in compiled.positiontup or []]
    driver: Any = link.connection.driver_connection
    is_empty = True
    for batch in driver.sql(str(compiled), params=parameters).to_arrow_reader(BATCH_ROWS):
        is_empty = False
        yield [pl.Series(name, own) for name, own in zip(names, batch.columns, strict=True)]
    if is_empty:
        yield [pl.Series(name, [], pl.String) for name in names]


def _columns(rows: Sequence[Sequence[Any]], types: Types) -> list[pl.Series]:
    columns = []
    cells = zip(*rows, strict=True) if rows else [()] * len(types)
    for (name, type_), values in zip(types.items(), cells, strict=True):
        if type_.engine == "sqlite":
            column = pl.Series(name, values, strict=False)
        else:
            column = pl.Series(name, [None if v is None else str(v) for v in values], pl.String)
        if column.dtype == pl.Binary:
            raise LookalikeError(f"Column {name!r} holds bytes. Declare it a BLOB, or drop it.")
        columns.append(column)
    return columns


def _typed(column: pl.Series, type_: SqlType) -> pl.Series:
    """Give a column its type's dtype. SQLite does not enforce types, so there the values decide."""
    dtype = type_.dtype
    if not column.count():
        return pl.Series(column.name, dtype=dtype).extend_constant(None, len(column))
    if type_.engine == "sqlite":
        return column
    if dtype == pl.Duration:
        microseconds = (column.cast(pl.Float64, strict=False) * 1e6).round()
        return microseconds.cast(pl.Int64, strict=False).cast(dtype)
    if column.dtype != pl.String:
        return column if column.dtype.is_float() else column.cast(dtype, strict=False)
    if dtype == pl.Boolean:
        return column.str.to_lowercase().is_in(["t", "true", "1"])
    if dtype == pl.Time:
        return column.replace("24:00:00", "23:59:59").str.to_time("%T%.f", strict=False)
    if dtype.is_temporal():
        return _times(column, dtype)
    typed = column.cast(dtype, strict=False)
    if dtype.is_integer() and typed.count() < column.count():
        return column.cast(pl.Int128, strict=False)
    return typed


def _times(text: pl.Series, dtype: pl.DataType) -> pl.Series:
    """Parse dates or times. One that no calendar of the years 1 to 9999 has gets a stand-in."""
    times = text.str.strptime(
        pl.Datetime("us"), "%F" if dtype == pl.Date else "%F %T%.f", strict=False
    )
    is_late = text.str.contains(r"^(infinity|\d{5,}-[^B]*)$")
    stand_in = pl.when(is_late).then(LATEST).when(text.is_not_null()).then(EARLIEST)
    is_real = times.dt.year().is_between(1, 9999)
    times = pl.select(pl.when(is_real).then(times).otherwise(stand_in)).to_series()
    return times.alias(text.name).cast(dtype)
