"""JSON Lines files. They have no header, so the schema gives the columns and their order."""

import json
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal

from lookalike.io.cell_text import rows_text
from lookalike.io.cellwise.grid import Names, no_header
from lookalike.io.table import Table


def read(raw: bytes, names: Names, encoding: str | None) -> Table:
    """Read the named keys of each object. Other keys, and lines without an object, are ignored."""
    if not names:
        raise no_header(names)
    rows = (
        [record.get(name) for name in names] for record in _records(raw, encoding or "utf-8-sig")
    )
    return Table.of(rows_text(rows, names), "jsonl")


def _records(raw: bytes, encoding: str) -> Iterator[dict[str, object]]:
    decoder = json.JSONDecoder(parse_int=Decimal)  # `int` refuses a number of many digits
    for line in raw.splitlines():
        with suppress(ValueError, RecursionError):
            if isinstance(record := decoder.decode(line.decode(encoding, "replace")), dict):
                yield record
