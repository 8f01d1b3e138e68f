"""Infer the undeclared parts of a schema from summaries of the columns."""

from collections.abc import Mapping
from typing import NamedTuple

import polars as pl

from lookalike.errors import LookalikeError
from lookalike.io import Table, columns_of
from lookalike.schema.headers import MEASURES, PEOPLE, POSTCODES, Header
from lookalike.schema.model import Column, Columns, Kind, Schema
from lookalike.schema.people import find_people
from lookalike.schema.personal import personal_detail
from lookalike.summaries import MIN_PEOPLE, People, Summary, summarise
from lookalike.summaries.precision import is_whole

# An "id" column with fewer values is a category, unless its header names people.
MIN_ID_VALUES = 10
MANY_LEVELS = 50
SERIAL_CODE = r"^[A-Za-z]{1,8}[-_ ]?\d{4,}$|^[0-9a-fA-F-]{16,}$"


class Inferred(NamedTuple):
    """A complete schema, a summary of each column, and the person that each row belongs to."""

    schema: Schema
    summaries: dict[str, Summary]
    people: People


def infer(table: Table, declared: Schema, fewest: int = MIN_PEOPLE) -> Inferred:
    """Complete a schema, and find the person that each row belongs to.

    A table with fewer than `fewest` people is refused.
    """
    frame = table.frame
    summaries = summaries_of(frame, declared, People())
    columns = {
        name: _describe(name, declared.column(name), summary, table.layout.is_categorical(name))
        for name, summary in summaries.items()
    }
    if index := declared.sequence_index:
        columns[index] = as_index(frame[index], declared)
    # A number often decides the form of its own cell, which tells nothing of whose the cell is.
    telling = {name: own for name, own in columns.items() if name not in table.layout.forms}
    telling = telling or columns
    people, person, identifiers = find_people(columns_of(frame, telling), telling, declared)
    for name in identifiers:
        if not declared.column(name).stated_kind and columns[name].kind != "personal":
            columns[name] = Column(kind="identifier", public=columns[name].public)
    _check_enough_people(people.main.size if people.main else frame.height, person, columns, fewest)
    counted = pl.DataFrame([column for column in frame if people.counted_for([column.name])])
    summaries |= summaries_of(counted, declared, people)
    columns |= mostly_rare(columns, declared, summaries)
    schema = declared.model_copy(update={"columns": columns, "person": person})
    return Inferred(schema, summaries, people)


def summaries_of(frame: pl.DataFrame, schema: Schema, people: People) -> dict[str, Summary]:
    """Count the rows and the people behind each value of each column."""
    return {c.name: summarise(c, people, schema.column(c.name).least_people) for c in frame}


def mostly_rare(
    columns: Columns, declared: Schema, summaries: Mapping[str, Summary]
) -> dict[str, Column]:
    """Reclassify as text each inferred categorical column whose cells are mostly rare."""
    return {
        name: Column(kind="text")
        for name, column in columns.items()
        if column.kind == "category" and not declared.column(name).stated_kind
        if summaries[name].rare_share > 0.5
    }


def _describe(name: str, column: Column, summary: Summary, is_categorical: bool) -> Column:
    header, kind = Header.of(name), column.stated_kind
    fits = {"number": summary.dtype.is_numeric(), "time": summary.dtype.is_temporal()}
    if kind in fits and not fits[kind] and summary.filled:
        raise LookalikeError(
            f"Column {name!r} is declared a {kind}, but holds {summary.dtype}. "
            "Change its kind in the schema."
        )
    detail = column.detail
    if kind in (None, "personal") and not detail:
        detail = personal_detail(header, summary) or ("code" if kind else None)
    kind = "personal" if detail else kind or _kind(header, summary, is_categorical)
    return column.model_copy(update={"kind": kind, "detail": detail})


def _kind(header: Header, summary: Summary, is_categorical: bool) -> Kind:
    dtype, distinct = summary.dtype, len(summary.values)
    if dtype == pl.Boolean or distinct == 0:
        return "category"
    if dtype.is_temporal():
        return "time"
    if _is_identifier(header, summary):
        return "identifier"
    if dtype == pl.String or is_categorical or (distinct <= 2 and summary.rare_share < 0.5):
        return "category"
    coded = header.has(POSTCODES) or header.is_identifier or header.words[-1:] == ("code",)
    too_long = dtype.is_integer() and (summary.values.cast(pl.Float64).abs() > 2**53).any()
    return "category" if (coded and is_whole(summary.values)) or too_long else "number"


def _is_identifier(header: Header, summary: Summary) -> bool:
    values, distinct = summary.values, len(summary.values)
    is_text = values.dtype == pl.String
    if not is_text and not is_whole(values):
        return False
    unique, mostly_unique = distinct == summary.filled, distinct > summary.filled / 2
    if header.has(POSTCODES) or (header.names_a_thing and not unique):
        return False
    if header.is_identifier:
        return unique or distinct >= MIN_ID_VALUES or (header.has(PEOPLE) and distinct > 2)
    if is_text:
        one_word = not values.head(1_000).str.contains(r"\S\s").any()
        if one_word and header.is_person and distinct >= MIN_ID_VALUES:
            return True
        serial = distinct > MANY_LEVELS and values.head(1_000).str.contains(SERIAL_CODE).all()
        digits = one_word and values.head(1_000).str.contains(r"\d").all()
        return serial or (digits and (unique or (header.is_numbering and mostly_unique)))
    if header.has(MEASURES):
        return False
    if (header.is_numbering and mostly_unique) or (header.is_person and distinct >= MIN_ID_VALUES):
        return True
    # Among n random values in a range of r, about n² / 2r pairs are equal. If many pairs are
    # expected and there are none, the column is unique by design.
    least, greatest = float(values[0]), float(values[-1])
    return unique and (distinct**2 / (2 * (greatest - least + 1)) > 12 or least >= 10**14)


def names_people(table: str, columns: Columns) -> bool:
    """Whether a table lists people, judging by its name or its name and email columns."""
    details = ("first_name", "last_name", "email")
    return Header.of(table).names_a_person or any(c.detail in details for c in columns.values())


def as_index(values: pl.Series, declared: Schema) -> Column:
    """Describe the column that orders a sequence. It must be a complete number or time column."""
    is_ordered = values.dtype.is_numeric() or values.dtype.is_temporal()
    if not is_ordered or values.has_nulls() or values.name == declared.sequence_key:
        raise LookalikeError(
            f"The sequence index {values.name!r} must be a time or a number in every row, and "
            "must not be the sequence key. Choose another column, or fill in its missing values."
        )
    kind = "time" if values.dtype.is_temporal() else "number"
    return declared.column(values.name).model_copy(update={"kind": kind})


def _check_enough_people(count: int, person: str | None, columns: Columns, fewest: int) -> None:
    if count < fewest and not all(column.public for column in columns.values()):
        whose = f" by its column {person!r}" if person else ""
        fix = "If that column is not a person, put `person: null` in the schema." if person else ""
        raise LookalikeError(
            f"The table holds the rows of {count} {'person' if count == 1 else 'people'}{whose}, "
            f"and it takes {MIN_PEOPLE} to hide anyone. {fix or 'Use more rows.'}"
        )
