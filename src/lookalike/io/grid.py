"""Find the table in a grid of cells that may also have titles, blank rows and totals."""

import re
from collections.abc import Collection, Sequence
from itertools import pairwise

import polars as pl

from lookalike.errors import LookalikeError, listing
from lookalike.io.table import check_names

LOOKAHEAD = 200  # rows that are searched for the header
TOTAL = r"(?i)^\s*(grand )?(totals?|sum|summe|gesamt):?\s*$"
_DATA_LIKE = re.compile(r"[-+]?\d[\d.,:/ -]*")


def find_header(rows: Sequence[Sequence[str]]) -> int:
    """The index of the header: the first row that is neither blank nor a title.

    A title fills at most half as many cells as the rows below it do.
    """
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    counts = sorted(count for count in filled if count)
    if not counts:
        raise LookalikeError("The file is empty.")
    typical = counts[len(counts) * 3 // 4]
    return next(
        index
        for index, (row, count) in enumerate(zip(rows, filled, strict=True))
        if count > typical / 2 or (count and len(row) == typical and not row[0].strip())
    )


def check_one_sheet(titles: Collection[str]) -> None:
    """Refuse a workbook in which several sheets hold a table."""
    if len(titles) > 1:
        raise LookalikeError(
            f"The sheets {listing(titles)} each hold a table. Save one of them as a separate file."
        )


def with_header(body: pl.DataFrame, header: Sequence[str]) -> pl.DataFrame:
    """Name the columns. Drop stray rows, and empty columns without a name."""
    named = zip(map(str.strip, header), body, strict=True)
    kept = [(name, column) for name, column in named if name or column.count()]
    _check_is_header(kept)
    check_names([name for name, _ in kept])
    return without_stray_rows(pl.DataFrame([column.alias(name) for name, column in kept]))


def without_stray_rows(frame: pl.DataFrame) -> pl.DataFrame:
    """Drop blank rows, repeated headers and a total."""
    blank = pl.all_horizontal(pl.all().is_null())
    if frame.width == 1:
        return frame.filter(~blank)
    repeats = [c.dtype == pl.String and c.eq_missing(c.name) for c in frame]
    frame = frame.filter(~blank & ~pl.all_horizontal(repeats))
    labels = frame.to_series() if frame.dtypes[0] == pl.String else pl.Series([""])
    totals = labels.str.contains(TOTAL).fill_null(False)
    return frame.head(-1) if totals.sum() == 1 and totals[-1] else frame


def _check_is_header(columns: Sequence[tuple[str, pl.Series]]) -> None:
    """Refuse a first row of data: as column names, it would put a real row into the output."""
    numbers, recurring, names = [], 0, 0
    for name, column in columns:
        cells = column.head(LOOKAHEAD * 10).drop_nulls()
        cells = cells.to_physical() if cells.dtype == pl.Duration else cells
        cells = cells.cast(pl.String).str.strip_chars()
        if _DATA_LIKE.fullmatch(name):
            numbers.append(name)
        elif (cells == name).sum() > 1:
            recurring += 1
        elif name and len(cells) and all(map(_DATA_LIKE.fullmatch, cells.head(20))):
            names += 1  # a word above numbers
    # Numbers make a header when they count upwards, as years, dates or positions do.
    order = [(len(number), number) for number in numbers]
    counting = len(order) > 1 and all(a < b and b[0] - a[0] <= 1 for a, b in pairwise(order))
    counting = counting and not any("." in number for number in numbers)
    looks_like_data = recurring + (0 if counting else len(numbers))
    if looks_like_data > 3 * names and looks_like_data >= len(columns) / 3:
        raise LookalikeError(
            "The first row looks like data, not like column names. Add a header row above it."
        )
