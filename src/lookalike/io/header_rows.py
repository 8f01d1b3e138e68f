"""Tell further rows of a header from titles above it and from data below it.

A header is stored in the model and written out, so a row in doubt is never part of it.
"""

import re
from collections.abc import Sequence
from itertools import pairwise

Row = Sequence[str]  # cells without surrounding spaces; the rows of one grid are equally long

VALUE = re.compile(r"(?:\W{0,3}|[^\W\d]{3,9}\.? )\d")  # how a number, a time or a date begins
ANSWER = re.compile(r"(?i)(open-ended )?response")  # SurveyMonkey's label below a question
_DASHES = re.compile(r"[-\N{EN DASH}\N{EM DASH}]+")
_NO_VALUE = re.compile(
    r"(?i)[(\[]?([?.]+|#[a-z/0]+[!?]?|n[./]?[ad]\.?|nan|null|none|nil|tb[acd]|true|false|yes|no"
    r"|(not?|don.t|prefer not) .+|missing|unknown|refused|declined|withheld|pending|absent|error"
    r"|redacted|suppressed|blank)[)\]]?"
)
# A lone capital above numbers is more likely a code for a missing value than a unit.
_UNIT = re.compile(
    r"(?i)(?!(?-i:[A-Z])$)[(\[]?([kmµμnc]?(g|m|l|s|mol|pa|hz|wh?|v|j)[23²³]?|k?cal|mmhg|bpm|pp[mb]"
    r"|lbs?|oz|in|ft|h|hrs?|sec|min|(year|yr|month|week|day|hour|minute|second|point|unit|degree)s?"
    r"|percent|count|usd|eur|gbp|[%‰$€£¥]|°[cf]?|[^\s\d/]{1,6}/[^\s/]{1,6}|x?10\^\d+/\w+"
    r"|[ymd]{2,4}[-/.ymd]+|hh:mm(:ss)?)[)\]]?"
)
_LABEL = re.compile(
    r"(?i)(first |last )?name|id|date|time|age|sex|gender|city|country|(open-ended )?response"
    r"|.+ .+\?.*|.+\N{FULLWIDTH QUESTION MARK}|\{\"ImportId\":.+"
)
_QUESTION_NUMBER = re.compile(r"(?i)(q|v|var|item)_?\d[\w.]*")


def is_group_row(row: Row, names: Row) -> bool:
    """Whether a sparse row labels groups of the columns that the next row names.

    A title has one cell, and a line such as "Exported by, Jane" has its cells side by side.
    """
    starts = [index for index, cell in enumerate(row) if cell]
    are_groups = all(end - start > 1 or not names[start] for start, end in pairwise(starts))
    is_remark = any(re.search(r"^#|:|\d[-/.]\d", row[at]) for at in starts) and all(names)
    return len(starts) > 1 and are_groups and not is_remark


def has_gaps(row: Row) -> bool:
    """Whether a row leaves columns to be named by the next: a label spans several of them."""
    return any(left and right in ("", left) for left, right in pairwise(row))


def continues_header(header: Sequence[Row], row: Row, below: Sequence[Row]) -> bool:
    """Whether the row below a header holds more names, units or the texts of questions.

    A single cell that could be one of its column's values makes the row data. Otherwise it takes
    two pieces of evidence, each a label or a word that does not belong in its column. It takes
    three if none is a label, or if some text might be a person's. If both, the row is data.
    """
    if not any(row) or not below:
        return False
    cells = []
    for name, text, *column in zip(header[0], row, *below, strict=True):
        if text and not (_DASHES.fullmatch(text) and text not in column):
            cells.append(_Cell(text, name, column))
            if cells[-1].may_be_value:
                return False
    if not cells:
        return True  # only dashes, which stand for "no unit"
    used = [at for at, column in enumerate(zip(row, *below, strict=True)) if any(column)]
    above = [header[-1][at] for at in used]
    fills_gaps = has_gaps(above) and all(row[at] or header[-1][at] for at in used)
    labels = len({cell.text for cell in cells if cell.is_label}) + fills_gaps
    words = len({cell.text for cell in cells if cell.is_out_of_place})
    has_free_text = any(cell.is_free_text for cell in cells)
    if not labels:
        return words >= 3 and not has_free_text
    return words + labels >= 2 + has_free_text


class _Cell:
    """What a cell says of its row, given the name above it and the column below it."""

    def __init__(self, text: str, name: str, column: Sequence[str]) -> None:
        values = [value for value in column if value]
        is_numeric = 2 * sum(bool(VALUE.match(value)) for value in values) > len(values)
        is_category = 0 < 4 * len(set(values)) <= len(values)
        # A survey's column for one option of a question holds that option's label, or nothing.
        is_option = set(values) == {text} and len(values) < len(column)
        is_unit = is_numeric and bool(_UNIT.fullmatch(text))
        self.text = text
        self.is_label = is_unit or (
            _is_label(text, name) and sum(_is_label(value, name) for value in values) < 2
        )
        is_number = is_numeric and bool(VALUE.match(text)) and not self.is_label
        is_known = bool(_NO_VALUE.fullmatch(text)) or text in values
        self.may_be_value = is_number or (is_known and not is_option)
        self.is_out_of_place = is_numeric or is_category or is_option
        self.is_free_text = not (self.is_label or is_numeric or is_option)


def _is_label(cell: str, name: str) -> bool:
    """Whether a cell is a question or a usual name, or spells out the name above it."""
    is_question = bool(_QUESTION_NUMBER.fullmatch(name)) and cell.count(" ") >= 2
    return is_question or bool(_LABEL.fullmatch(cell)) or _letters(cell) == _letters(name) != ""


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text).casefold()
