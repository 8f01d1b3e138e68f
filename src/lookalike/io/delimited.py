"""CSV and TSV files."""

import codecs
import csv
import io
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import BinaryIO, Literal, Self

import clevercsv
import polars as pl
import pyarrow as pa
from pyarrow import csv as arrow_csv

from lookalike.errors import LookalikeError
from lookalike.io.footnotes import MAX_NOTES, count_notes
from lookalike.io.grid import LOOKAHEAD, Columns, HeaderRows, without_total
from lookalike.io.table import MAX_COLUMNS, Table, check_names

SEPARATORS = [",", ";", "\t", "|"]
SNIFFED_BYTES = 4_000_000
SNIFFED_CHARACTERS = 30_000


def read(raw: bytes, source: Literal["csv", "tsv"], encoding: str) -> Table:
    """Read every cell as text, so that nothing is lost before its meaning is known."""
    dialect, body = _Dialect.of(raw, source, encoding)
    rows = _Rows(dialect)
    try:
        cells = arrow_csv.read_csv(pa.BufferReader((body + "\n").encode()), *rows.options())
        return next(rows.tables([cells]))
    except (pa.ArrowInvalid, _RaggedError) as error:
        if rows.is_ragged(error):
            raise dialect.ragged(io.StringIO(body, newline="")) from error
        raise


def first_lines(file: BinaryIO) -> bytes:
    """Return the whole lines in a file's first megabytes, and go back to its start."""
    start = file.read(SNIFFED_BYTES)
    end = start.rfind(b"\n") + 1
    file.seek(0)
    return start[: end + end % 2 if b"\0" in start else end]


def batches(file: BinaryIO, source: Literal["csv", "tsv"], encoding: str) -> Iterator[Table]:
    """Read as `read` does, in batches. The file's first megabytes determine its dialect."""
    dialect, _ = _Dialect.of(first_lines(file), source, encoding)
    rows = _Rows(dialect, from_the_top=True)
    try:
        yield from rows.tables(arrow_csv.open_csv(file, *rows.options()))
    except (pa.ArrowInvalid, UnicodeError, _RaggedError) as error:
        if rows.is_ragged(error):
            file.seek(0)
            lines = io.TextIOWrapper(file, dialect.encoding, errors="replace", newline="")
            raise dialect.ragged(islice(lines, dialect.header_line, None)) from error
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
    header: HeaderRows
    header_line: int  # the header's last
    width: int  # the number of cells in a row of data
    is_spaced: bool  # whether a space follows each separator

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
        top = [cells for cells, _ in rows]
        header = HeaderRows.find(top)
        line, width = rows[header.end - 1][1], _width(header, top[header.end :])
        if width > MAX_COLUMNS:
            check_names([""] * width)
        is_spaced = 0 < start[line - 1].count(f"{separator} ") == start[line - 1].count(separator)
        newline = "\r\n" if start[line - 1].endswith("\r\n") else "\n"
        dialect = cls(source, encoding, separator, newline, header, line, width, is_spaced)
        return dialect, text[sum(map(len, start[:line])) :]

    def ragged(self, body: Iterable[str]) -> LookalikeError:
        """Build the error for the first row below the header that has too many or too few cells."""
        reader, named = csv.reader(body, delimiter=self.separator), len(self.header.rows[0])
        line, cells = 1, list[str]()
        for cells in reader:
            if "".join(cells).strip() and (
                len(cells) != self.width or "".join(cells[named:]).strip()
            ):
                break
            line = reader.line_num + 1
        is_like_header = self.width == named or len(cells) == self.width
        usual = f"the header has {named}" if is_like_header else f"other rows have {self.width}"
        return LookalikeError(
            f"Line {self.header_line + line} has {len(cells)} cells, but {usual}. "
            f"Fix or remove that line, and quote any cell that holds {self.separator!r}."
        )

    def table(self, frame: pl.DataFrame, columns: Columns) -> Table:
        """Wrap a frame in a table whose layout records this dialect."""
        layout = {"separator": self.separator, "newline": self.newline, "headers": columns.headers}
        return Table.of(frame, self.source, byte_order_mark=self.encoding != "utf-8", **layout)


class _RaggedError(Exception):
    """A row of data has more or fewer cells than the others."""


@dataclass
class _Rows:
    """Turns the cells below a header into tables, and tells footnotes from ragged rows."""

    dialect: _Dialect
    from_the_top: bool = False  # whether the parser is given the whole file, still encoded
    # Each row of another width: the number of regular rows before it, and its text
    odd: list[tuple[int, str]] = field(default_factory=list)
    skipped: int = 0

    def options(self) -> tuple[object, ...]:
        """Options for Arrow's parser, which unlike Polars' reports rows that are too short."""
        dialect = self.dialect
        names = [str(index) for index in range(dialect.width)]
        encoding = dialect.encoding.removesuffix("-sig")  # Arrow itself skips UTF-8's mark
        top = {"skip_rows": dialect.header_line, "encoding": encoding}
        top, size = (top, 1 << 22) if self.from_the_top else ({}, 1 << 24)
        read = arrow_csv.ReadOptions(column_names=names, block_size=size, use_threads=False, **top)
        parse = arrow_csv.ParseOptions(
            delimiter=dialect.separator,
            newlines_in_values=True,
            invalid_row_handler=self._set_aside,
        )
        convert = arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
        return read, parse, convert

    def _set_aside(self, row: arrow_csv.InvalidRow) -> str:
        self.skipped += 1
        if row.text.replace(self.dialect.separator, "").strip():
            above = self.dialect.header_line * self.from_the_top
            self.odd.append((row.number - above - self.skipped, row.text))
        return "skip" if len(self.odd) <= MAX_NOTES else "error"

    def is_ragged(self, error: Exception) -> bool:
        """Whether an error is due to a row with too many or too few cells."""
        return isinstance(error, _RaggedError) or len(self.odd) > MAX_NOTES

    def tables(self, blocks: Iterable[pa.Table | pa.RecordBatch]) -> Iterator[Table]:
        """Yield at least one table. A block is held back until it is known not to be the end."""
        frames = map(_blanked, blocks)
        empty = pl.DataFrame(schema={str(index): pl.String for index in range(self.dialect.width)})
        held, before, columns = next(frames, empty), 0, None
        for frame in frames:
            if frame.height < LOOKAHEAD:
                held = pl.concat([held, frame])
                continue
            before += held.height
            if self.odd and self.odd[0][0] <= before:
                raise _RaggedError
            columns = columns or self.dialect.header.columns(held)
            yield self.dialect.table(self._selected(held, columns), columns)
            held = frame
        held = self._without_notes(held, before)
        columns = columns or self.dialect.header.columns(held)
        yield self.dialect.table(without_total(self._selected(held, columns)), columns)

    def _without_notes(self, last: pl.DataFrame, before: int) -> pl.DataFrame:
        """Drop the notes at the end of the last block. All odd rows must be among them."""
        tail: list[Sequence[str]] = [*last.tail(LOOKAHEAD).fill_null("").rows()]
        start = before + last.height - len(tail)
        for position, text in reversed(self.odd):
            cells = next(csv.reader([text], delimiter=self.dialect.separator))
            tail.insert(max(position - start, 0), cells)
        notes = count_notes(tail)
        if self.odd and self.odd[0][0] - start < len(tail) - notes:
            raise _RaggedError
        return last.head(last.height - notes + len(self.odd))

    def _selected(self, frame: pl.DataFrame, columns: Columns) -> pl.DataFrame:
        """Name the columns, and refuse a value in a column that is left out."""
        kept = set(columns.positions.values())
        for index, column in enumerate(frame):
            if index >= len(self.dialect.header.rows[0]) and column.count():
                raise _RaggedError
            if index not in kept and column.count():
                raise LookalikeError(f"Column {index + 1} has values but no name. Give it one.")
        if self.dialect.is_spaced:
            frame = frame.select(pl.all().str.strip_prefix(" "))
        return columns.select(frame)


def _width(header: HeaderRows, below: Sequence[Sequence[str]]) -> int:
    """The number of cells in a row of data. Either it or the header may end in spare separators."""
    rows = [row for row in below if sum(map(bool, row)) > 1] or [row for row in below if any(row)]
    named = len(header.rows[0])
    usual = Counter(map(len, rows)).most_common(1)[0][0] if rows else named
    spare = [row[min(usual, named) :] for row in (*header.rows, *rows[:1])]
    return named if any(map(any, spare)) else usual


def _separator(lines: list[str], default: str) -> str:
    sample = "".join(lines[:LOOKAHEAD])[:SNIFFED_CHARACTERS]
    dialect = clevercsv.Detector().detect(sample, delimiters=SEPARATORS)
    return dialect.delimiter if dialect and dialect.delimiter else default


def _blanked(cells: pa.Table | pa.RecordBatch) -> pl.DataFrame:
    return pl.DataFrame(cells).select(pl.when(pl.all().str.contains(r"\S")).then(pl.all()))


def write(batches: Iterable[Table], file: BinaryIO, target: Literal["csv", "tsv"]) -> None:
    """Write UTF-8, with a byte-order mark if the input had one or was in another encoding."""
    for position, table in enumerate(batches):
        layout, text, usual = table.layout, io.BytesIO(), {"csv": ",", "tsv": "\t"}[target]
        frame = table.as_given(for_text=True).with_columns(pl.col(pl.Duration).dt.to_string("iso"))
        if not position:
            header = pl.DataFrame(layout.header_rows(frame.columns), orient="row")
            text.write(codecs.BOM_UTF8 * layout.byte_order_mark)
        for rows in [frame] if position else [header.select(pl.all().replace("", None)), frame]:
            rows.write_csv(
                text,
                separator=layout.separator if layout.source == target else usual,
                line_terminator=layout.newline,
                include_header=False,
            )
        file.write(text.getbuffer())
