"""CSV and TSV files."""

import csv
import io
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import BinaryIO, Literal, Self

import charset_normalizer
import clevercsv
import polars as pl
import pyarrow as pa
import pyarrow.csv

from lookalike.errors import LookalikeError
from lookalike.io.grid import LOOKAHEAD, find_header, with_header, without_stray_rows
from lookalike.io.table import MAX_COLUMNS, Table, check_names

SEPARATORS = [",", ";", "\t", "|"]
ENCODINGS = ["utf_8", "utf_16", "cp1252", "cp932", "gb18030", "cp949", "cp950", "cp1251"]
SNIFFED_BYTES = 4_000_000
SNIFFED_CHARACTERS = 30_000


def read(raw: bytes, source: Literal["csv", "tsv"]) -> Table:
    """Read every cell as text, so that nothing is lost before its meaning is known."""
    form, body = _Form.of(raw, source)
    ragged: list[pyarrow.csv.InvalidRow] = []
    try:
        cells = pyarrow.csv.read_csv(pa.BufferReader((body + "\n").encode()), *form.options(ragged))
    except pa.ArrowInvalid as error:
        if not ragged:
            raise
        line = form.header_line + body.count("\n", 0, _line_start(body, ragged[0].text)) + 1
        raise form.ragged(f"Line {line}", ragged[0]) from error
    return form.table(with_header(_blanked(cells), form.header))


def batches(file: BinaryIO, source: Literal["csv", "tsv"]) -> Iterator[Table]:
    """Read likewise a file too long to hold. Its first megabytes settle its form."""
    start = file.read(SNIFFED_BYTES)
    end = start.rfind(b"\n") + 1
    form, _ = _Form.of(start[: end + end % 2 if b"\0" in start else end], source)
    file.seek(0)
    ragged: list[pyarrow.csv.InvalidRow] = []
    names = None
    try:
        for cells in pyarrow.csv.open_csv(file, *form.options(ragged, from_the_top=True)):
            frame = _blanked(cells)
            if names is None:
                names = with_header(frame, form.header).columns
            named = zip(form.header, frame, strict=True)
            kept = {name.strip(): column for name, column in named if name.strip() in names}
            yield form.table(without_stray_rows(pl.DataFrame(kept)))
    except (pa.ArrowInvalid, UnicodeError) as error:
        if ragged:
            raise form.ragged(f"Row {ragged[0].number}", ragged[0]) from error
        if isinstance(error, UnicodeError) or "UTF8" in str(error):
            raise LookalikeError("Its encoding changes part-way. Save it as UTF-8 CSV.") from error
        raise


@dataclass(frozen=True)
class _Form:
    """How a file is written."""

    source: Literal["csv", "tsv"]
    encoding: str
    is_marked: bool
    separator: str
    newline: str
    header: list[str]
    header_line: int

    @classmethod
    def of(cls, raw: bytes, source: Literal["csv", "tsv"]) -> tuple[Self, str]:
        """That of some bytes, and their text below the header."""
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
        header, line = rows[find_header([cells for cells, _ in rows])]
        if len(header) > MAX_COLUMNS:
            check_names(header)
        encoding = "utf8" if decoded.encoding in ("utf_8", "ascii") else decoded.encoding
        newline = "\r\n" if start[line - 1].endswith("\r\n") else "\n"
        form = cls(source, encoding, decoded.bom, separator, newline, header, line)
        return form, text[sum(map(len, start[:line])) :]

    def options(
        self, ragged: list[pyarrow.csv.InvalidRow], *, from_the_top: bool = False
    ) -> tuple[object, ...]:
        """For Arrow's parser, which unlike Polars' reports rows that are too short."""

        def on_other_width(row: pyarrow.csv.InvalidRow) -> str:
            if not row.text.replace(self.separator, "").strip():
                return "skip"
            ragged.append(row)
            return "error"

        names = [str(index) for index in range(len(self.header))]
        top = {"skip_rows": self.header_line, "encoding": self.encoding} if from_the_top else {}
        return (
            pyarrow.csv.ReadOptions(
                column_names=names, block_size=1 << (22 if top else 24), use_threads=False, **top
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.separator,
                newlines_in_values=True,
                invalid_row_handler=on_other_width,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )

    def ragged(self, where: str, row: pyarrow.csv.InvalidRow) -> LookalikeError:
        """The error for a row of another width."""
        return LookalikeError(
            f"{where} has {row.actual_columns} cells, but the header has {len(self.header)}. "
            f"Mend or remove that line, and quote any cell that holds {self.separator!r}."
        )

    def table(self, frame: pl.DataFrame) -> Table:
        """Named cells, with this form noted."""
        is_guessed = not self.is_marked and self.encoding != "utf8"
        return Table.of(
            frame,
            self.source,
            separator=self.separator,
            newline=self.newline,
            byte_order_mark=self.is_marked or is_guessed,
        )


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
