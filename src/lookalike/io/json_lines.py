"""JSON Lines files: one flat object on each line."""

import json
from collections.abc import Iterable
from typing import BinaryIO

import polars as pl

from lookalike.errors import LookalikeError
from lookalike.io.table import SourceFormat, Table, check_names


def read(raw: bytes) -> Table:
    """Read with Python's parser, which unlike Polars' takes NaN and can name the faulty line."""
    lines = enumerate(raw.splitlines(), start=1)
    return table_of([_record(line, number) for number, line in lines if line.strip()], "jsonl")


def table_of(records: list[dict[str, object]], source: SourceFormat) -> Table:
    """Build a table with a row for each record, and a column for each key that any record has."""
    names = list(dict.fromkeys(name for record in records for name in record))
    check_names(names)
    return Table.of(pl.DataFrame([_column(name, records) for name in names]), source)


def _record(line: bytes, number: int) -> dict[str, object]:
    try:
        if isinstance(record := json.loads(line), dict):
            return record
    except (ValueError, RecursionError):
        pass
    raise LookalikeError(f"Line {number} is not one JSON object. Fix or remove that line.")


def _column(name: str, records: list[dict[str, object]]) -> pl.Series:
    values = [record.get(name) for record in records]
    types = set(map(type, values)) - {type(None)}
    if types & {list, dict}:
        raise LookalikeError(f"Column {name!r} holds lists or objects. Flatten or drop it.")
    if len(types) > 1 and types != {int, float}:
        values = [None if v is None or v != v else str(v) for v in values]
    return pl.Series(name, values, dtype=pl.Float64 if types == {int, float} else None)


def write(batches: Iterable[Table], file: BinaryIO) -> None:
    """Write one object a row, with null for a missing value."""
    for table in batches:
        file.write(table.as_given().write_ndjson().encode())
