"""JSON Lines files: one object on each line."""

import json
from collections.abc import Iterable
from typing import BinaryIO

import polars as pl

from lookalike.errors import LookalikeError
from lookalike.io.cells.syntax import json_texts
from lookalike.io.table import SourceFormat, Table, check_names


def read(raw: bytes) -> Table:
    """Read with Python's parser, which unlike Polars' takes NaN and can name the faulty line."""
    lines = enumerate(raw.splitlines(), start=1)
    return table_of([_record(line, number) for number, line in lines if line.strip()], "jsonl")


def table_of(records: list[dict[str, object]], source: SourceFormat) -> Table:
    """Build a table with a row for each record, and a column for each key that any record has."""
    names = list(dict.fromkeys(name for record in records for name in record))
    check_names(names)
    values = {name: [record.get(name) for record in records] for name in names}
    nested = [name for name, own in values.items() if {list, dict} & set(map(type, own))]
    columns = [(json_texts if n in nested else _column)(n, own) for n, own in values.items()]
    return Table.of(pl.DataFrame(columns), source, json_columns=nested)


def _record(line: bytes, number: int) -> dict[str, object]:
    try:
        if isinstance(record := json.loads(line), dict):
            return record
    except (ValueError, RecursionError):
        pass
    raise LookalikeError(f"Line {number} is not one JSON object. Fix or remove that line.")


def _column(name: str, values: list[object]) -> pl.Series:
    types = set(map(type, values)) - {type(None)}
    if len(types) > 1 and types != {int, float}:
        values = [None if v is None or v != v else str(v) for v in values]
    return pl.Series(name, values, dtype=pl.Float64 if types == {int, float} else None)


def write(batches: Iterable[Table], file: BinaryIO) -> None:
    """Write one object a row, with null for a missing value."""
    for table in batches:
        frame = table.as_given(may_nest=True)
        if not (nested := [name for name in table.layout.json_columns if name in frame]):
            file.write(frame.write_ndjson().encode())
            continue
        members = [_as_members(column, is_json=column.name in nested) for column in frame]
        lines = pl.select("{" + pl.concat_str(members, separator=",") + "}\n").to_series()
        file.write(lines.str.join().item().encode())


def _as_members(column: pl.Series, *, is_json: bool) -> pl.Series:
    """Write each value with its key, as it stands in an object."""
    if is_json:
        return json.dumps(column.name, ensure_ascii=False) + ":" + column.fill_null("null")
    objects = column.to_frame().to_struct().struct.json_encode()
    return objects.str.strip_prefix("{").str.strip_suffix("}")
