"""Find the table in a grid of cells that may also have titles, blank rows and totals."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import polars as pl

from lookalike.errors import LookalikeError, listing
from lookalike.io.header_rows import ANSWER, Row, continues_header, has_gaps, is_group_row
from lookalike.io.table import check_names, unused_name

MAX_HEADER_ROWS = 4
LOOKAHEAD = 200  # rows that are searched for the header
TOTAL = r"(?i)^\s*(grand )?(totals?|sum|summe|gesamt):?\s*$"
_DATA_LIKE = re.compile(r"[-+]?\d[\d.,:/ -]*")


@dataclass(frozen=True)
class HeaderRows:
    """The rows of a header, and the index of the first row below them."""

    rows: Sequence[Row]
    end: int

    @classmethod
    def find(cls, top: Sequence[Sequence[str]]) -> Self:
        """Find the header among the first rows of a grid, which may differ in length."""
        start = _first_full_row(top)
        width = len(top[start])
        rows = [[cell.strip() for cell in (*row, *[""] * width)[:width]] for row in top]
        end = start + 1
        while (
            start and end - start < MAX_HEADER_ROWS and is_group_row(*rows[start - 1 : start + 1])
        ):
            start -= 1
        while end < min(start + MAX_HEADER_ROWS, len(rows)) and not any(top[end][width:]):
            header = rows[start:end]
            # A file that joins several exports repeats the whole header.
            below = [b for a, b in pairwise(rows[end:]) if any(b) and header[-1] not in (a, b)]
            if not continues_header(header, rows[end], below):
                break
            end += 1
        return cls(rows[start:end], end)

    def columns(self, body: pl.DataFrame) -> "Columns":
        """Name the columns of the first rows. Empty columns without a name are left out."""
        cells = list(zip(*self.rows, strict=True))
        cells += [("",) * len(self.rows)] * (body.width - len(cells))
        kept = [at for at, column in enumerate(body) if any(cells[at]) or column.count()]
        names = _names([cells[at] for at in kept])
        _check_is_header([(name, body.to_series(at)) for name, at in zip(names, kept, strict=True)])
        names = [name or unused_name(f"column_{at}", names) for at, name in enumerate(names)]
        check_names(names)
        headers = {name: list(cells[at]) for name, at in zip(names, kept, strict=True)}
        return Columns(dict(zip(names, kept, strict=True)), headers)


@dataclass(frozen=True)
class Columns:
    """The position of each named column in a grid, and its header's cells from top to bottom."""

    positions: dict[str, int]
    cells: dict[str, list[str]]

    @property
    def headers(self) -> dict[str, list[str]]:
        """The cells of each header that is not simply its column's name."""
        return {name: cells for name, cells in self.cells.items() if cells != [name]}

    def select(self, body: pl.DataFrame) -> pl.DataFrame:
        """Return the named columns, without blank rows and repeated headers."""
        frame = pl.DataFrame(
            [body.to_series(at).alias(name) for name, at in self.positions.items()]
        )
        repeats = zip(*self.cells.values(), strict=True) if frame.width > 1 else ()
        for row in ([""] * frame.width, *repeats):
            frame = _without_row(frame, row)
        return frame


def _without_row(frame: pl.DataFrame, row: Row) -> pl.DataFrame:
    """Drop the rows that have these cells. Most tables need only one column looked at."""
    is_equal = pl.Series([True])
    for column, cell in zip(frame, row, strict=True):
        is_equal = _equals(column, cell) & is_equal
        if not is_equal.any():
            return frame
    return frame.filter(~is_equal)


def _equals(column: pl.Series, cell: str) -> pl.Series:
    if not cell:
        return column.is_null()
    return column.eq_missing(cell) if column.dtype == pl.String else pl.Series([False])


def _names(columns: Sequence[Row]) -> list[str]:
    """Give each column one name, from the cells of its header.

    Below a row of groups, the name is the lower label, with the group's before it if other columns
    have the same label. Rows of units or of questions' texts do not change a name.
    """
    rows = list(zip(*columns, strict=True))
    depth = next((at for at, row in enumerate(rows[:-1]) if not has_gaps(row)), len(rows) - 1)
    groups = [_filled_right(row) for row in rows[:depth]]
    paths = []
    for at, cells in enumerate(columns):
        label = "" if depth and ANSWER.fullmatch(cells[depth]) else cells[depth]
        path = [cell for cell in (*(row[at] for row in groups), label) if cell]
        paths.append(path or [next(filter(None, cells), "")])
    counts = Counter(path[-1] for path in paths)
    return [path[-1] if counts[path[-1]] == 1 else " ".join(path) for path in paths]


def _filled_right(row: Row) -> Row:
    return [next(filter(None, row[at::-1]), "") for at in range(len(row))]


def _first_full_row(rows: Sequence[Sequence[str]]) -> int:
    """The index of the first row that is neither blank nor a title.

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


def without_total(frame: pl.DataFrame) -> pl.DataFrame:
    """Drop a last row of totals."""
    if frame.width == 1:
        return frame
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
