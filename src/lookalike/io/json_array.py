"""JSON files that hold one array, with an object for each row."""

import io
import json
from collections.abc import Iterable
from typing import BinaryIO

from lookalike.errors import LookalikeError
from lookalike.io import json_lines
from lookalike.io.table import Table

_EXPECTED = 'A .json table is an array of objects, such as [{"age": 30}, {"age": 41}].'


def read(raw: bytes) -> Table:
    """Read the objects of the array as the rows of a table."""
    try:
        records = json.loads(raw)
    except (ValueError, RecursionError) as error:
        raise LookalikeError(
            f"This is not valid JSON ({error}). If each line holds an object, name it .jsonl."
        ) from error
    if not isinstance(records, list) or not all(isinstance(own, dict) for own in records):
        raise LookalikeError(f"The file does not hold rows. {_EXPECTED}")
    return json_lines.table_of(records, "json")


def write(batches: Iterable[Table], file: BinaryIO) -> None:
    """Write the array with one object on each line."""
    file.write(b"[")
    separator = b"\n"
    for table in batches:
        json_lines.write([table], lines := io.BytesIO())
        if objects := lines.getvalue().splitlines():
            file.write(separator + b",\n".join(objects))
            separator = b",\n"
    file.write(b"\n]\n")
