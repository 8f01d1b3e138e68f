"""Excel workbooks with one sheet of data."""

import io
import logging
from collections.abc import Iterable, Sequence
from contextlib import closing
from datetime import date
from pathlib import Path
from typing import BinaryIO

import fastexcel
import openpyxl
import polars as pl
import xlsxwriter
from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from lookalike.errors import LookalikeError
from lookalike.io.footnotes import count_notes
from lookalike.io.grid import LOOKAHEAD, HeaderRows, check_one_sheet, without_total
from lookalike.io.table import Table

Range = tuple[tuple[int, int], tuple[int, int]]  # the row and column of its first and last cell

MAX_CHARACTERS = 32_767  # in a cell
MAX_ROWS = 1_048_575
logging.getLogger("fastexcel").addHandler(logging.NullHandler())  # it warns of each empty column

EXACT_DIGITS = 15  # a spreadsheet rounds longer numbers
# A sheet counts days from 1900 or 1904, and a time of day is a fraction of day 0.
DAY_ZERO = r"^(1899-12-3[01]|1904-01-01) "
DAYS = (date(1900, 3, 1), date.max)  # that spreadsheets agree on; Excel has a 29 February 1900
TIME_FORMATS = {
    pl.Date: "yyyy-mm-dd",
    pl.Datetime: "yyyy-mm-dd hh:mm:ss",
    pl.Time: "hh:mm:ss",
    pl.Duration: "[h]:mm:ss",
}


def read(path: Path) -> Table:
    """Read the one visible sheet that holds a table, with the number format of each column."""
    try:
        book = fastexcel.read_excel(path)
        with CalamineWorkbook.from_path(path) as structure:
            name, text = _only_table(book, structure)
            merged = _merged_ranges(structure, name)
        header = HeaderRows.find(text.head(LOOKAHEAD).rows())
        notes = count_notes(text.slice(header.end).tail(LOOKAHEAD).rows())
        height = text.height - header.end - notes
        sheet = book.load_sheet(
            name, header_row=None, skip_rows=header.end, n_rows=height, schema_sample_rows=None
        )
        body = sheet.to_polars()
    except fastexcel.UnsupportedColumnTypeCombinationError as error:
        raise LookalikeError(
            "A column mixes durations or dates with other values. Give its cells one format."
        ) from error
    except (fastexcel.FastExcelError, CalamineError) as error:
        raise LookalikeError(
            "This is not an xlsx workbook, nor xls or ods, or it is damaged."
        ) from error
    places = [column.absolute_index for column in sheet.selected_columns]
    filled = (_filled_down(c, at, merged, header.end) for c, at in zip(body, places, strict=True))
    body = pl.DataFrame([_narrowed(column) for column in filled])
    columns = header.columns(body)
    formats = _cell_formats(path, name, header.end) if path.suffix.lower() == ".xlsx" else {}
    own = {n: formats[places[at]] for n, at in columns.positions.items() if places[at] in formats}
    frame = without_total(columns.select(body))
    return Table.of(frame, "xlsx", cell_formats=own, headers=columns.headers)


def _only_table(
    book: fastexcel.ExcelReader, structure: CalamineWorkbook
) -> tuple[str, pl.DataFrame]:
    """Return the name and the text of the sheet with the data.

    A sheet with one column or few rows is taken for notes.
    """
    texts = {
        sheet.name: book.load_sheet(
            sheet.name, header_row=None, skip_rows=0, dtypes="string"
        ).to_polars()
        for sheet in structure.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
    }
    if not texts:
        raise LookalikeError("Every sheet of cells is hidden. Unhide the one that holds the table.")
    tables = [name for name, text in texts.items() if text.height > 5 and text.width > 1]
    check_one_sheet(tables)
    name = tables[0] if tables else max(texts, key=lambda name: texts[name].height)
    return name, texts[name].fill_null("")


def _merged_ranges(structure: CalamineWorkbook, sheet: str) -> Sequence[Range]:
    try:
        return structure.get_sheet_by_name(sheet, load_merged_cells=True).merged_cell_ranges or []
    except MergedCellsNotSupported:  # in an ods file
        return []


def _filled_down(column: pl.Series, place: int, merged: Sequence[Range], top: int) -> pl.Series:
    """Repeat the value of each merged range in its rows. The column begins at the row `top`."""
    sources = {
        row - top: first - top
        for (first, left), (last, _) in merged
        if left == place and first >= top
        for row in range(first + 1, min(last + 1, top + len(column)))
    }
    return (
        column.gather(pl.int_range(len(column), eager=True).replace(sources)) if sources else column
    )


def _narrowed(column: pl.Series) -> pl.Series:
    """Recover integers, dates and clock times, which a sheet stores as floats and timestamps."""
    if column.dtype == pl.Float64 and ((column % 1 == 0) & (column.abs() < 2**53)).all():
        return column.cast(pl.Int64)
    if column.dtype == pl.Datetime and _are_clock_times(column.dt.to_string("%F %T")):
        return column.dt.time()
    if column.dtype == pl.Datetime and (column.dt.truncate("1d") == column).all():
        return column.dt.date()
    if column.dtype == pl.String and _are_clock_times(column.filter(column.str.contains(r"^\d"))):
        return column.str.replace(DAY_ZERO, "")  # times among words such as "n/a"
    return column


def _are_clock_times(stamps: pl.Series) -> bool:
    return stamps.str.contains(DAY_ZERO).all() and (stamps != "1904-01-01 00:00:00").any()


def _cell_formats(path: Path, sheet: str, top: int) -> dict[int, str]:
    """The format of the first filled cell of each column, from the row `top` on."""
    with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
        rows = list(book[sheet].iter_rows(min_row=top + 1, max_row=top + LOOKAHEAD))
        return {
            place: cell.number_format
            for row in reversed(rows)
            for place, cell in enumerate(row)
            if cell.value is not None
        }


def write(batches: Iterable[Table], file: BinaryIO) -> None:
    """Write one sheet. Text stays text, even where it looks like a formula or a link."""
    frames = []
    for table in batches:
        frames.append(table.as_given())
        if sum(map(len, frames)) + len(table.layout.header_rows(frames[0].columns)) > MAX_ROWS + 1:
            raise LookalikeError(f"A sheet holds at most {MAX_ROWS:,} rows. Write CSV or Parquet.")
    frame, packed = pl.concat(frames), io.BytesIO()
    header = table.layout.header_rows(frame.columns)
    with xlsxwriter.Workbook(packed, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(len(header), 0)
        for index, column in enumerate(map(_storable, frame)):
            usual = TIME_FORMATS.get(column.dtype.base_type(), "General")
            cell_format = table.layout.cell_formats.get(column.name, usual)
            style = book.add_format({"num_format": cell_format})
            sheet.set_column(index, index, max(len(column.name), len(usual), 10) + 2)
            for row, cells in enumerate(header):
                if cells[index]:
                    sheet.write_string(row, index, cells[index])
            put = sheet.write_string if column.dtype == pl.String else sheet.write
            for row, value in enumerate(column, start=len(header)):
                if value is not None:
                    put(row, index, value, style)
    file.write(packed.getbuffer())  # here a full disk is an OSError, which XlsxWriter would wrap


def _storable(column: pl.Series) -> pl.Series:
    """Turn into text what a cell cannot hold: long integers, zoned times and dates before 1900."""
    dtype = column.dtype
    long = dtype.is_integer() and (column.cast(pl.Float64).abs() >= 10**EXACT_DIGITS).any()
    zoned = isinstance(dtype, pl.Datetime) and dtype.time_zone is not None
    early = dtype in (pl.Date, pl.Datetime) and not column.dt.date().is_between(*DAYS).all()
    if long or zoned or early or dtype in (pl.Categorical, pl.Enum):
        column = column.cast(pl.String)
    if column.dtype == pl.String and (column.str.len_chars() > MAX_CHARACTERS).any():
        raise LookalikeError(
            f"Column {column.name!r} has a text of over {MAX_CHARACTERS:,} characters, which is "
            "more than a workbook's cell holds. Write CSV or Parquet."
        )
    return column
