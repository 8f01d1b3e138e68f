"""Excel workbooks with one sheet of data."""

import logging
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import BinaryIO

import fastexcel
import openpyxl
import polars as pl
import xlsxwriter

from lookalike.errors import LookalikeError
from lookalike.io.grid import LOOKAHEAD, check_one_sheet, find_header, with_header
from lookalike.io.table import Table

MAX_ROWS = 1_048_575
logging.getLogger("fastexcel").addHandler(logging.NullHandler())  # it warns of each empty column

EXACT_DIGITS = 15  # a spreadsheet rounds longer numbers
TIME_FORMATS = {
    pl.Date: "yyyy-mm-dd",
    pl.Datetime: "yyyy-mm-dd hh:mm:ss",
    pl.Time: "hh:mm:ss",
    pl.Duration: "[h]:mm:ss",
}


def read(path: Path) -> Table:
    """Read the one sheet that holds a table, with the number format of each column."""
    try:
        book = fastexcel.read_excel(path)
        tops = {name: _top_rows(book, name) for name in book.sheet_names}
        name = _only_table(tops)
        header = find_header(tops[name])
        skip = header + 1
        sheet = book.load_sheet(name, header_row=None, skip_rows=skip, schema_sample_rows=None)
        body = sheet.to_polars()
    except fastexcel.FastExcelError as error:
        raise LookalikeError(
            "This is not an xlsx workbook, nor xls or ods, or it is damaged."
        ) from error
    frame = with_header(pl.DataFrame([_narrowed(column) for column in body]), tops[name][header])
    formats = _cell_formats(path, name, header) if path.suffix.lower() == ".xlsx" else {}
    return Table.of(frame, "xlsx", cell_formats={c: formats[c] for c in formats if c in frame})


def _top_rows(book: fastexcel.ExcelReader, name: str) -> list[tuple[str, ...]]:
    sheet = book.load_sheet(name, header_row=None, skip_rows=0, n_rows=LOOKAHEAD, dtypes="string")
    return sheet.to_polars().fill_null("").rows()


def _only_table(tops: dict[str, list[tuple[str, ...]]]) -> str:
    """Choose the sheet with the data. A sheet with one column or few rows is taken for notes."""
    tables = [name for name, rows in tops.items() if len(rows) > 5 and len(rows[0]) > 1]
    check_one_sheet(tables)
    return tables[0] if tables else max(tops, key=lambda name: len(tops[name]))


def _narrowed(column: pl.Series) -> pl.Series:
    """Recover integers, dates and clock times, which a sheet stores as floats and timestamps."""
    if column.dtype == pl.Float64 and ((column % 1 == 0) & (column.abs() < 2**53)).all():
        return column.cast(pl.Int64)
    if column.dtype == pl.Datetime and (column.dt.year() < 1900).all():
        return column.dt.time()
    if column.dtype == pl.Datetime and (column.dt.truncate("1d") == column).all():
        return column.dt.date()
    return column


def _cell_formats(path: Path, sheet: str, header: int) -> dict[str, str]:
    """The format of the first filled cell under each name."""
    with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
        names, *rows = book[sheet].iter_rows(min_row=header + 1, max_row=header + LOOKAHEAD)
        return {
            str(name.value).strip(): cell.number_format
            for row in reversed(rows)
            for name, cell in zip(names, row, strict=False)
            if cell.value is not None
        }


def write(batches: Iterable[Table], file: BinaryIO) -> None:
    """Write one sheet. Text stays text, even where it looks like a formula or a link."""
    frames = []
    for table in batches:
        frames.append(table.as_given())
        if sum(map(len, frames)) > MAX_ROWS:
            raise LookalikeError(f"A sheet holds at most {MAX_ROWS:,} rows. Write CSV or Parquet.")
    frame = pl.concat(frames)
    with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        for index, column in enumerate(map(_storable, frame)):
            usual = TIME_FORMATS.get(column.dtype.base_type(), "General")
            cell_format = table.layout.cell_formats.get(column.name, usual)
            style = book.add_format({"num_format": cell_format})
            sheet.set_column(index, index, max(len(column.name), len(usual), 10) + 2)
            sheet.write_string(0, index, column.name)
            put = sheet.write_string if column.dtype == pl.String else sheet.write
            for row, value in enumerate(column, start=1):
                if value is not None:
                    put(row, index, value, style)


def _storable(column: pl.Series) -> pl.Series:
    """Turn into text what a cell cannot hold exactly: long integers and zoned times."""
    dtype = column.dtype
    long = dtype.is_integer() and (column.cast(pl.Float64).abs() >= 10**EXACT_DIGITS).any()
    zoned = isinstance(dtype, pl.Datetime) and dtype.time_zone is not None
    return column.cast(pl.String) if long or zoned or dtype in (pl.Categorical, pl.Enum) else column
