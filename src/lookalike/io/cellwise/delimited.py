"""CSV and TSV files, read so that a malformed row affects no other row.

Arrow's and Python's parsers let one unclosed quote take in all the rows after it, and both limit
the size of a cell. Here a row is a match of a regular expression: as many cells as the header has,
from the start of a line to the end of one. A line at which no row starts is left out.
"""

import json
import re
from itertools import islice
from typing import Literal

from lookalike.io.cellwise.grid import Names, below_header, is_header, no_header
from lookalike.io.delimited import SEPARATORS
from lookalike.io.grid import LOOKAHEAD
from lookalike.io.table import Table

LINE_START, LINE_END = r"(?<![^\r\n])", r"(?![^\r\n])"
QUOTED = r' *"[^"]*(?:""[^"]*)*" *'
_IS_QUOTED = re.compile(QUOTED).fullmatch


def read(raw: bytes, source: Literal["csv", "tsv"], names: Names, encoding: str | None) -> Table:
    """Read every cell as text. The header decides the separator and the line ending."""
    text = _decoded(raw, encoding)
    header, separator, end = _header(text, "\t" if source == "tsv" else ",", names)
    cell = _cell(separator if len(header) > 1 else "\n")  # a lone column's cell is its whole line
    cells = re.escape(separator).join([f"({cell})"] * len(header))
    matches = re.compile(LINE_START + cells + LINE_END).finditer(text, end)
    rows = ([_unquoted(cell) for cell in match.groups()] for match in matches)
    newline = "\r\n" if text.startswith("\r\n", end) else "\n"
    return Table.of(below_header(header, rows, names), source, separator=separator, newline=newline)


def _decoded(raw: bytes, named: str | None) -> str:
    """Decode as a byte-order mark says, or else as named, or as UTF-8. Invalid bytes are replaced.

    A named encoding is applied to each line by itself, since some carry a state to the next line.
    """
    shown = json.detect_encoding(raw)
    if not named or shown != "utf-8":
        return raw.decode(shown, errors="replace")
    return "".join(part.decode(named, "replace") for part in re.split(rb"([\r\n]+)", raw))


def _header(text: str, usual: str, names: Names) -> tuple[list[str], str, int]:
    """The cells of the first line that is a header, its separator, and where it ends."""
    for line in islice(re.finditer(r"[^\r\n]+", text), LOOKAHEAD):
        for separator in dict.fromkeys([usual, *SEPARATORS]):
            cells, end = _row_at(text, line.start(), separator)
            if is_header(cells, names):
                return cells, separator, end
    raise no_header(names)


def _row_at(text: str, start: int, separator: str) -> tuple[list[str], int]:
    """The cells of a row of any width, and where it ends."""
    cells = []
    for match in re.compile(f"({_cell(separator)})({re.escape(separator)})?").finditer(text, start):
        cells.append(_unquoted(match[1]))
        if not match[2]:
            break
    return cells, match.end()


def _cell(separator: str) -> str:
    """The pattern of a cell. Quotes that do not enclose the whole cell are plain characters."""
    plain = rf"[^{re.escape(separator)}\r\n]"
    return f"(?>{QUOTED}(?!{plain})|{plain}*)"


def _unquoted(cell: str) -> str:
    return cell.strip(" ")[1:-1].replace('""', '"') if '"' in cell and _IS_QUOTED(cell) else cell
