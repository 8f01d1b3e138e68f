"""Excel workbooks, with each cell read by its own type and number format."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import islice
from typing import Any, BinaryIO
from zipfile import BadZipFile

import openpyxl
import polars as pl
from openpyxl.cell.cell import ERROR_CODES
from openpyxl.utils.escape import unescape

from lookalike.errors import LookalikeError
from lookalike.io.cellwise.grid import Names, below_header, is_header, no_header
from lookalike.io.grid import LOOKAHEAD, check_one_sheet
from lookalike.io.table import Table


def read(file: BinaryIO, names: Names) -> Table:
    """Read the one sheet whose header has the names."""
    try:
        with (
            warnings.catch_warnings(action="ignore"),  # openpyxl quotes dates that are out of range
            closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book,
        ):
            visible = (sheet for sheet in book.worksheets if sheet.sheet_state == "visible")
            sheets = {sheet.title: _table(sheet, names) for sheet in visible}
    except LookalikeError:
        raise
    except (BadZipFile, LookupError, SyntaxError, ValueError):
        raise LookalikeError("This is not an xlsx workbook, or it is damaged.") from None
    tables = {title: frame for title, frame in sheets.items() if frame is not None}
    check_one_sheet(tables)
    if not tables:
        raise no_header(names)
    return Table.of(tables.popitem()[1], "xlsx")


def _table(sheet: Any, names: Names) -> pl.DataFrame | None:
    """The rows below a sheet's header, if it has one. Cells beside the header are left out."""
    sheet.reset_dimensions()
    for number, row in enumerate(islice(_values(sheet), LOOKAHEAD), start=1):
        header = ["" if value is None else str(value) for value in row]
        if is_header(header, names):
            rows = _values(sheet, min_row=number + 1, max_col=len(header))
            return below_header(header, rows, names)
    return None


def _values(sheet: Any, **limits: int) -> Iterator[Sequence[object]]:
    """The values of each row. An error such as #N/A is a missing value."""
    for row in sheet.iter_rows(values_only=True, **limits):
        texts = (unescape(value) if isinstance(value, str) else value for value in row)
        yield [None if value in ERROR_CODES else value for value in texts]
