"""CSV and TSV files."""

import csv
import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import BinaryIO, Literal, Self

import clevercsv
import polars as pl
import pyarrow as pa
from pyarrow import csv as arrow_csv

from lookalike.errors import LookalikeError
from lookalike.io.grid import LOOKAHEAD, find_header, with_header, without_stray_rows
from lookalike.io.table import MAX_COLUMNS, Table, check_names

SEPARATORS = [",", ";", "\t", "|"]
SNIFFED_BYTES = 4_000_000
SNIFFED_CHARACTERS = 30_000


def read(raw: bytes, source: Literal["csv", "tsv"], encoding: str) -> Table:
    """Read every cell as text, so that nothing is lost before its meaning is known."""
    dialect, body = _Dialect.of(raw, source, encoding)
    ragged: list[arrow_csv.InvalidRow] = []
    try:
        options = dialect.options(ragged)
        cells = arrow_csv.read_csv(pa.BufferReader((body + "\n").encode()), *options)
    except pa.ArrowInvalid as error:
        if not ragged:
            raise
        line = dialect.header_line + body.count("\n", 0, _line_start(body, ragged[0].text)) + 1
        raise dialect.ragged(f"Line {line}", ragged[0]) from error
    return dialect.table(with_header(_blanked(cells), dialect.header))


def first_lines(file: BinaryIO) -> bytes:
    """Return the whole lines in a file's first megabytes, and go back to its start."""
    start = file.read(SNIFFED_BYTES)
    end = start.rfind(b"\n") + 1
    file.seek(0)
    return start[: end + end % 2 if b"\0" in start else end]


def batches(file: BinaryIO, source: Literal["csv", "tsv"], encoding: str) -> Iterator[Table]:
    """Read as `read` does, in batches. The file's first megabytes determine its dialect."""
    dialect, _ = _Dialect.of(first_lines(file), source, encoding)
    ragged: list[arrow_csv.InvalidRow] = []
    names = None
    try:
        for cells in arrow_csv.open_csv(file, *dialect.options(ragged, from_the_top=True)):
            frame = _blanked(cells)
            if names is None:
                names = with_header(frame, dialect.header).columns
            named = zip(dialect.header, frame, strict=True)
            kept = {name.strip(): column for name, column in named if name.strip() in names}
            yield dialect.table(without_stray_rows(pl.DataFrame(kept)))
    except (pa.ArrowInvalid, UnicodeError) as error:
        if ragged:
            raise dialect.ragged(f"Row {ragged[0].number}", ragged[0]) from error
        if isinstance(error, UnicodeError) or "UTF8" in str(error):
            raise LookalikeError(
                f"The file begins as {encoding}, but does not go on so. Name its encoding with "
                "--encoding, or if it mixes encodings, save it as UTF-8 CSV."
            ) from error
        raise


@dataclass(frozen=True)
class _Dialect:
    """A file's dialect: its encoding, separator, line ending and header."""

    source: Literal["csv", "tsv"]
    encoding: str
    separator: str
    newline: str
    header: list[str]
    header_line: int

    @classmethod
    def of(cls, raw: bytes, source: Literal["csv", "tsv"], encoding: str) -> tuple[Self, str]:
        """Detect the dialect of some bytes. Return it with the decoded text below the header."""
        if "\0" in (text := raw.decode(encoding).removeprefix("\ufeff")):
            raise LookalikeError("This is not text in a known encoding. Save it as UTF-8 CSV.")
        stream = io.StringIO(text[: MAX_COLUMNS * LOOKAHEAD * 20], newline="")
        start = list(islice(stream, 10 * LOOKAHEAD))
        separator = _separator(start, default="\t" if source == "tsv" else ",")

        reader = csv.reader(start, delimiter=separator, skipinitialspace=True)
        rows = [(cells, reader.line_num) for cells in islice(reader, LOOKAHEAD)]
        header, line = rows[find_header([cells for cells, _ in rows])]
        if len(header) > MAX_COLUMNS:
            check_names(header)
        newline = "\r\n" if start[line - 1].endswith("\r\n") else "\n"
        dialect = cls(source, encoding, separator, newline, header, line)
        return dialect, text[sum(map(len, start[:line])) :]

    def options(
        self, ragged: list[arrow_csv.InvalidRow], *, from_the_top: bool = False
    ) -> tuple[object, ...]:
        """Options for Arrow's parser, which unlike Polars' reports rows that are too short."""

        def on_other_width(row: arrow_csv.InvalidRow) -> str:
            if not row.text.replace(self.separator, "").strip():
                return "skip"
            ragged.append(row)
            return "error"

        names = [str(index) for index in range(len(self.header))]
        encoding = self.encoding.removesuffix("-sig")  # Arrow itself skips UTF-8's mark
        top = {"skip_rows": self.header_line, "encoding": encoding} if from_the_top else {}
        size = 1 << (22 if top else 24)
        read = arrow_csv.ReadOptions(column_names=names, block_size=size, use_threads=False, **top)
        parse = arrow_csv.ParseOptions(
            delimiter=self.separator, newlines_in_values=True, invalid_row_handler=on_other_width
        )
        convert = arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
        return read, parse, convert

    def ragged(self, where: str, row: arrow_csv.InvalidRow) -> LookalikeError:
        """Build the error for a row that has more or fewer cells than the header."""
        return LookalikeError(
            f"{where} has {row.actual_columns} cells, but the header has {len(self.header)}. "
            f"Fix or remove that line, and quote any cell that holds {self.separator!r}."
        )

    def table(self, frame: pl.DataFrame) -> Table:
        """Wrap a frame in a table whose layout records this dialect."""
        layout = {"separator": self.separator, "newline": self.newline}
        return Table.of(frame, self.source, byte_order_mark=self.encoding != "utf-8", **layout)


def _separator(lines: list[str], default: str) -> str:
    sample = "".join(lines[:LOOKAHEAD])[:SNIFFED_CHARACTERS]
    dialect = clevercsv.Detector().detect(sample, delimiters=SEPARATORS)
    return dialect.delimiter if dialect and dialect.delimiter else default


def _blanked(cells: pa.Table | pa.RecordBatch) -> pl.DataFrame:
    return pl.DataFrame(cells).select(pl.when(pl.all().str.contains(r"\S")).then(pl.all()))


def _line_start(body: str, line: str) -> int:
    padded = f"\n{body}\n"
    return max(padded.find(f"\n{line}\n"), padded.find(f"\n{line}\r"), 0)


def write(batches: Iterable[Table], file: BinaryIO, target: Literal["csv", "tsv"]) -> None:
    """Write UTF-8, with a byte-order mark if the input had one or was in another encoding."""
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
