"""CSV and TSV files."""

import csv
import io
import math
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from typing import BinaryIO, Literal

import charset_normalizer
import clevercsv
import polars as pl
import pyarrow as pa
import pyarrow.csv

from lookalike.errors import LookalikeError
from lookalike.io.grid import LOOKAHEAD, find_header, with_header
from lookalike.io.table import MAX_COLUMNS, Table, check_names

SEPARATORS = [",", ";", "\t", "|"]
ENCODINGS = ["utf_8", "utf_16", "cp1252", "cp932", "gb18030", "cp949", "cp950", "cp1251"]
SNIFFED_CHARACTERS = 30_000


def read(raw: bytes, source: Literal["csv", "tsv"]) -> Table:
    """Read every cell as text, so that nothing is lost before its meaning is known."""
    readings = charset_normalizer.from_bytes(raw, cp_isolation=ENCODINGS, threshold=math.inf)
    # Bytes are never valid UTF-8 by chance, however odd their text looks.
    decoded = min(readings, key=lambda r: "utf_8" not in r.could_be_from_charset, default=None)
    if decoded is None or "\0" in (text := str(decoded)):
        raise LookalikeError("This is not text in a known encoding. Save it as UTF-8 CSV.")
    stream = io.StringIO(text[: MAX_COLUMNS * LOOKAHEAD * 20], newline="")
    start = list(islice(stream, 10 * LOOKAHEAD))
    separator = _separator(start, default="\t" if source == "tsv" else ",")

    reader = csv.reader(start, delimiter=separator, skipinitialspace=True)
    rows = [(cells, reader.line_num) for cells in islice(reader, LOOKAHEAD)]
    header, header_line = rows[find_header([cells for cells, _ in rows])]
    if len(header) > MAX_COLUMNS:
        check_names(header)
    body = text[sum(map(len, start[:header_line])) :]
    is_guessed = not decoded.bom and decoded.encoding not in ("utf_8", "ascii")
    table = Table.of(
        with_header(_cells(body, separator, len(header), header_line), header),
        source,
        separator=separator,
        newline="\r\n" if start[header_line - 1].endswith("\r\n") else "\n",
        byte_order_mark=decoded.bom or is_guessed,
    )
    return replace(table, is_encoding_guessed=is_guessed)


def _separator(lines: list[str], default: str) -> str:
    sample = "".join(lines[:LOOKAHEAD])[:SNIFFED_CHARACTERS]
    dialect = clevercsv.Detector().detect(sample, delimiters=SEPARATORS)
    return dialect.delimiter if dialect and dialect.delimiter else default


def _cells(body: str, separator: str, width: int, header_line: int) -> pl.DataFrame:
    """Parse with Arrow, which, unlike Polars, reports rows that are too short."""
    ragged = []

    def on_other_width(row: pyarrow.csv.InvalidRow) -> str:
        if not row.text.replace(separator, "").strip():
            return "skip"
        ragged.append(row)
        return "error"

    names = [str(index) for index in range(width)]
    try:
        cells = pyarrow.csv.read_csv(
            pa.BufferReader((body + "\n").encode()),
            pyarrow.csv.ReadOptions(column_names=names, block_size=1 << 24, use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, invalid_row_handler=on_other_width
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid as error:
        if not ragged:
            raise
        line = header_line + body.count("\n", 0, _line_start(body, ragged[0].text)) + 1
        raise LookalikeError(
            f"Line {line} has {ragged[0].actual_columns} cells, but the header has {width}. "
            f"Mend or remove that line, and put quotes around any cell that holds {separator!r}."
        ) from error
    return pl.DataFrame(cells).select(pl.when(pl.all().str.contains(r"\S")).then(pl.all()))


def _line_start(body: str, line: str) -> int:
    padded = f"\n{body}\n"
    return max(padded.find(f"\n{line}\n"), padded.find(f"\n{line}\r"), 0)


def write(batches: Iterable[Table], file: BinaryIO, target: Literal["csv", "tsv"]) -> None:
    """Write UTF-8, marked as such if the input was marked or in another encoding."""
    for position, table in enumerate(batches):
        layout, text, usual = table.layout, io.BytesIO(), {"csv": ",", "tsv": "\t"}[target]
        frame = table.as_given(for_text=True).with_columns(pl.col(pl.Duration).dt.to_string("iso"))
        frame.write_csv(
            text,
            separator=layout.separator if layout.source == target else usual,
            line_terminator=layout.newline,
            include_bom=layout.byte_order_mark and not position,
            include_header=not position,
        )
        file.write(text.getbuffer())
