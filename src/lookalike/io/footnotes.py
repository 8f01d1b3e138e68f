"""Find the notes below a table, such as "Source: National Statistics"."""

import re
from collections.abc import Sequence

from lookalike.io.header_rows import VALUE

MAX_NOTES = 50  # rows
_HEADING = re.compile(
    r"(?i)(data )?(sources?|(foot)?notes?|quellen?|anmerkung(en)?|fuentes?|fonte|notas?|bron) ?:"
    r"|©|```|\(?\d+ rows?\b"
)
_PROSE = re.compile(r"[*†‡#]|[(\[]\w[)\]] |[^\W\d][\w ]*: |(\S+ +){3}\S")


def count_notes(rows: Sequence[Sequence[str]]) -> int:
    """Count the rows of notes at the end of a table's last rows, blank ones among them included.

    The notes begin with a row that is unlike the first column's values. So neither a row with
    missing values nor a row that was cut short is taken for a note.
    """
    start = len(rows)
    while start > max(len(rows) - MAX_NOTES, 0) and _may_be_note(rows[start - 1]):
        start -= 1
    values = [row[0].strip() for row in rows[: start or -1] if row and row[0].strip()]
    for index in range(start, len(rows)):
        if _begins_notes(rows[index], values, is_one_column=len(rows[0]) == 1):
            return len(rows) - index
    return 0


def _may_be_note(row: Sequence[str]) -> bool:
    """Whether a row is one text. A comma in a sentence starts a cell that begins with a space."""
    first, *others = row or [""]
    is_one_text = all(cell[:1] in ("", " ") for cell in others)
    return is_one_text or bool(_HEADING.match(first.strip()))


def _begins_notes(row: Sequence[str], values: Sequence[str], *, is_one_column: bool) -> bool:
    text, *others = [cell.strip() for cell in row] or [""]
    if _HEADING.match(text):
        return sum(bool(_HEADING.match(value)) for value in values) <= len(values) / 10
    if is_one_column or not values:
        return False
    if _PROSE.match(text):
        return not any(_PROSE.match(value) or value.count(" ") > 1 for value in values)
    return (
        text[:1].isalpha()
        and not any([VALUE.match(text), *others])
        and all(map(VALUE.match, values))
    )
