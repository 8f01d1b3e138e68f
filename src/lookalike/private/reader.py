"""Parse the text from `io.cellwise` by the schema alone, so no cell depends on another row."""

import re
from collections.abc import Callable
from functools import partial

import polars as pl

from lookalike import io
from lookalike.columns import to_numbers
from lookalike.errors import LookalikeError, listing
from lookalike.io import times
from lookalike.schema import Column, Schema

Reader = Callable[[pl.Series, Column], pl.Series]

MAX_COLUMNS = 100
LARGEST = 1e15
ISO = ["%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%d %H:%M", "%Y-%m-%d"]
NORMAL_FORMS = {"": None, "True": "true", "TRUE": "true", "False": "false", "FALSE": "false"}
TEMPLATE = "Run `lookalike inspect DATA --template -o schema.yaml`, and fill in that file"


def check_declared(schema: Schema, table: io.Table) -> None:
    """Refuse a schema that was inferred from the data, or that leaves anything to be inferred."""
    names = table.frame.columns
    schema.check_names(names)
    if schema.drawn_from_data:
        raise LookalikeError(
            f"This schema was drawn from the data, so --epsilon cannot use it. {TEMPLATE}."
        )
    if lacking := [name for name in names if not schema.column(name).stated_kind]:
        raise LookalikeError(
            f"--epsilon needs a schema that gives the kind of {listing(lacking)}. {TEMPLATE}."
        )
    if coded := [name for name in names if schema.column(name).placeholders]:
        raise LookalikeError(
            f"--epsilon does not take the `placeholders` of {listing(coded)}. Empty those cells."
        )
    if bool(schema.person) != bool(schema.rows_per_person):
        raise LookalikeError(
            "Under --epsilon, give the schema both `person` and `rows_per_person`, or neither."
        )
    if len(names) > MAX_COLUMNS:
        raise LookalikeError(f"--epsilon takes at most {MAX_COLUMNS} columns. Drop some.")


def typed_rows(table: io.Table, schema: Schema) -> pl.DataFrame:
    """Read categories as text, numbers as floats and times as seconds. Bad cells become missing.

    Only a person's first `rows_per_person` rows are kept. Rows that name no person are dropped:
    they could all be one person's, and under a shared cap they would push each other out.
    """
    frame = table.frame
    if schema.person:
        person = pl.lit(_text(frame[schema.person]))
        is_within_cap = pl.int_range(pl.len()).over(person) < schema.rows_per_person
        frame = frame.filter(person.is_not_null() & is_within_cap)
    number = partial(_number, is_written=table.layout.is_text)
    readers: dict[str, Reader] = {"category": _label, "number": number, "time": _seconds}
    # Keeps the row count even if no column is learned.
    columns = {"": pl.zeros(frame.height, eager=True)}
    for column in frame:
        declared = schema.column(column.name)
        if (reader := readers.get(str(declared.stated_kind))) and column.name != schema.person:
            columns[column.name] = reader(column, declared)
    return pl.DataFrame(columns)


def _text(column: pl.Series) -> pl.Series:
    """Normalise text to match that of a typed value: strip spaces, and write 1.0 as 1."""
    text = column.str.strip_chars().str.replace(r"^(-?\d+)\.0$", "${1}")
    return text.replace(NORMAL_FORMS)


def _label(column: pl.Series, declared: Column) -> pl.Series:
    categories = declared.levels or []
    # These characters mark missing values, separate combinations, or end a C string.
    text = _text(column).str.replace_all("[\0\x1e\x1f]", "")
    normalised = _text(pl.Series(categories, dtype=pl.String))
    return text.replace(dict(zip(normalised, categories, strict=True)))


def _number(column: pl.Series, declared: Column, *, is_written: bool) -> pl.Series:
    """Parse numbers. By default, a comma is a decimal mark where it cannot separate thousands."""
    text = _text(column).replace({"true": "1", "false": "0"})
    text = text.str.replace_all(r"[\p{Sc}%\s']", "").str.replace(r"^\((.*)\)$", "-${1}")
    with_point = text.str.replace_all(",", "")
    with_comma = text.str.replace_all(".", "", literal=True).str.replace(",", ".")
    is_comma = text.str.contains(r",(\d{1,2}|\d{4,})$|^-?0,|\..*,")
    marks = {".": with_point, ",": with_comma, None: with_comma.zip_with(is_comma, with_point)}
    numbers = marks[declared.decimal_mark].cast(pl.Float64, strict=False)
    if not is_written:  # numbers from a typed source always have a decimal point
        numbers = text.cast(pl.Float64, strict=False).fill_null(numbers)
    numbers = numbers.set(~numbers.is_finite().fill_null(True), None)
    return numbers.clip(-LARGEST, LARGEST).clip(*declared.span)


def _seconds(column: pl.Series, declared: Column) -> pl.Series:
    """Whole seconds on the local clock, since 1970 or since midnight."""
    text = _text(column).str.replace(times.OFFSET, "${1}")
    formats = [re.sub("%:?z$", "", declared.format)] if declared.format else []
    formats += ["%H:%M:%S%.f"] if is_clock(declared) else ISO
    readings = [times.parse(text, own) for own in formats]
    seconds = [to_numbers(own) * (86_400 if own.dtype == pl.Date else 1) for own in readings]
    first_read = pl.coalesce(pl.Series(own, nan_to_null=True) for own in seconds)
    return pl.select(first_read.floor()).to_series()


def is_clock(declared: Column) -> bool:
    """Whether a time's format has no year."""
    return declared.format is not None and "%y" not in declared.format.lower()
