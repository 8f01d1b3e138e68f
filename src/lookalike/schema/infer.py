"""Filling in a schema from summaries of the columns."""

from collections.abc import Mapping
from typing import NamedTuple

import polars as pl

from lookalike.errors import LookalikeError
from lookalike.io import Table
from lookalike.schema.headers import MEASURES, PEOPLE, POSTCODES, Header
from lookalike.schema.model import Column, Kind, Schema
from lookalike.schema.people import find_people
from lookalike.schema.personal import personal_detail
from lookalike.summaries import MIN_PEOPLE, People, Summary, summarise
from lookalike.summaries.precision import is_whole

FEW_LEVELS = 10  # an "id" with fewer values, of nothing in particular, is a category
MANY_LEVELS = 50
SERIAL_CODE = r"^[A-Za-z]{1,8}[-_ ]?\d{4,}$|^[0-9a-fA-F-]{16,}$"


class Inferred(NamedTuple):
    """A complete schema, a summary of each column, and whose the rows are."""

    schema: Schema
    summaries: dict[str, Summary]
    people: People


def infer(table: Table, declared: Schema, fewest: int = MIN_PEOPLE) -> Inferred:
    """Complete a schema, and find whose the rows are.

    A table with the rows of under `fewest` people is refused.
    """
    frame = table.frame
    summaries = summaries_of(frame, declared, People())
    columns = {
        name: _describe(name, declared.column(name), summary, table.layout.is_categorical(name))
        for name, summary in summaries.items()
    }
    if index := declared.sequence_index:
        columns[index] = as_index(frame[index], declared)
    people, person, identifiers = find_people(frame, columns, declared)
    for name in identifiers:
        if not declared.column(name).stated_kind and columns[name].kind != "personal":
            columns[name] = Column(kind="identifier", public=columns[name].public)
    _check_enough_people(people.main.size if people.main else frame.height, person, columns, fewest)
    counted = pl.DataFrame([column for column in frame if people.counted_for([column.name])])
    summaries |= summaries_of(counted, declared, people)
    columns |= mostly_rare(columns, declared, summaries)
    return Inferred(
        declared.model_copy(update={"columns": columns, "person": person}), summaries, people
    )


def summaries_of(frame: pl.DataFrame, schema: Schema, people: People) -> dict[str, Summary]:
    """Count the rows and the people behind each value of each column."""
    return {c.name: summarise(c, people, schema.column(c.name).least_people) for c in frame}


def mostly_rare(
    columns: Mapping[str, Column], declared: Schema, summaries: Mapping[str, Summary]
) -> dict[str, Column]:
    """The inferred categories whose values are mostly rare, as text that is to be made anew."""
    return {
        name: Column(kind="text")
        for name, column in columns.items()
        if column.kind == "category" and not declared.column(name).stated_kind
        if summaries[name].rare_share > 0.5
    }


def _describe(name: str, column: Column, summary: Summary, is_categorical: bool) -> Column:
    header, kind = Header.of(name), column.stated_kind
    if kind == "number" and not summary.dtype.is_numeric() and summary.filled:
        raise LookalikeError(f"Column {name!r} is declared a number, but holds {summary.dtype}.")
    if kind == "time" and not summary.dtype.is_temporal() and summary.filled:
        raise LookalikeError(f"Column {name!r} is declared a time, but holds {summary.dtype}.")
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
        return unique or distinct >= FEW_LEVELS or (header.has(PEOPLE) and distinct > 2)
    if is_text:
        one_word = not values.head(1_000).str.contains(r"\S\s").any()
        if one_word and header.is_person and distinct >= FEW_LEVELS:
            return True
        serial = distinct > MANY_LEVELS and values.head(1_000).str.contains(SERIAL_CODE).all()
        digits = one_word and values.head(1_000).str.contains(r"\d").all()
        return serial or (digits and (unique or (header.is_numbering and mostly_unique)))
    if header.has(MEASURES):
        return False
    if (header.is_numbering and mostly_unique) or (header.is_person and distinct >= FEW_LEVELS):
        return True
    # Unique by chance, n values in a range of r would have about n² / 2r pairs alike.
    least, greatest = float(values[0]), float(values[-1])
    return unique and (distinct**2 / (2 * (greatest - least + 1)) > 12 or least >= 10**14)


def names_people(table: str, columns: Mapping[str, Column]) -> bool:
    """Whether a table's name, or its having names or mail addresses, says that it lists people."""
    details = ("first_name", "last_name", "email")
    return Header.of(table).names_a_person or any(c.detail in details for c in columns.values())


def as_index(values: pl.Series, declared: Schema) -> Column:
    """Describe the column that orders a sequence, or refuse one that cannot."""
    is_ordered = values.dtype.is_numeric() or values.dtype.is_temporal()
    if not is_ordered or values.has_nulls() or values.name == declared.sequence_key:
        raise LookalikeError(
            f"The sequence index {values.name!r} must be a time or a number in every row, and "
            "another column than the key."
        )
    kind = "time" if values.dtype.is_temporal() else "number"
    return declared.column(values.name).model_copy(update={"kind": kind})


def _check_enough_people(
    count: int, person: str | None, columns: Mapping[str, Column], fewest: int
) -> None:
    if count < fewest and not all(column.public for column in columns.values()):
        whose = f" by its column {person!r}" if person else ""
        fix = "If that column names no people, put `person: null` in the schema." if person else ""
        raise LookalikeError(
            f"The table holds the rows of {count} {'person' if count == 1 else 'people'}{whose}, "
            f"and it takes {MIN_PEOPLE} to hide anyone. {fix or 'Give it more rows.'}"
        )
