"""Finding the header of a text file or a sheet by the schema's names, and the rows below it."""

from collections.abc import Iterable, Sequence

import polars as pl

from lookalike.errors import LookalikeError, listing
from lookalike.io.cell_text import rows_text
from lookalike.io.grid import TOTAL
from lookalike.io.table import check_names

Names = Sequence[str] | None  # the columns that the schema declares, or None if not known yet


def is_header(cells: Sequence[str], names: Names) -> bool:
    """Whether a row holds most of the names. Without names, any two distinct cells are enough."""
    found = set(_columns(cells, names).values())
    return len(found) > 1 if names is None else 2 * len(found & set(names)) > len(names)


def no_header(names: Names) -> LookalikeError:
    """The error for a file without the schema's columns, which quotes nothing of the file."""
    if not names:
        return LookalikeError(
            "--epsilon needs a schema that gives the kind of each column. "
            "`lookalike inspect DATA --template -o schema.yaml` writes one to fill in."
        )
    return LookalikeError(
        f"No header has the schema's columns, {listing(names)}. Under --epsilon the schema must "
        "name every column, and the files of a folder must be one table, not related tables."
    )


def below_header(
    header: Sequence[str], rows: Iterable[Sequence[object]], names: Names
) -> pl.DataFrame:
    """Return the named columns as text, without blank rows, repeated headers and totals."""
    columns = _columns(header, names)
    check_names(kept := list(columns.values()))
    frame = rows_text(([row[index] for index in columns] for row in rows), kept)
    cells = [column.str.strip_chars().fill_null("") for column in frame]
    is_stray = pl.all_horizontal(column == "" for column in cells) | cells[0].str.contains(TOTAL)
    if len(cells) > 1:
        is_stray |= pl.all_horizontal(column == column.name for column in cells)
    return frame.filter(~is_stray)


def _columns(header: Sequence[str], names: Names) -> dict[int, str]:
    """Map positions to names. A blank header cell is kept only if declared as `column_N`."""
    columns: dict[int, str] = {}
    for index, cell in enumerate(header):
        unnamed = f"column_{len(columns)}"
        if cell.strip() or unnamed in (names or ()):
            columns[index] = cell.strip() or unnamed
    return columns
