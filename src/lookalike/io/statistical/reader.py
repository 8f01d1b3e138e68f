"""Read an SPSS, Stata or SAS file: its values, and of its metadata only what `Variable` holds."""

import io
import math
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl
import pyreadstat

from lookalike.errors import LookalikeError
from lookalike.io.cells.placeholders import is_within
from lookalike.io.decoding import announce
from lookalike.io.statistical.packages import PACKAGES, Package
from lookalike.io.statistical.times import to_times
from lookalike.io.table import SourceFormat, Table
from lookalike.io.variables import EXTENDED_MISSING, EXTENDED_RANGE, Code, Variable

MIN_LABELLED_SHARE = 0.9  # of the rows of a category
SPARE_UNLABELLED = 2  # how many more of a category's values may lack a label than have one
LOWEST, HIGHEST = math.nextafter(-sys.float_info.max, 0), sys.float_info.max  # SPSS's LO and HI
USUAL_ENCODING = "cp1252"
Contents = tuple[Mapping[str, Sequence[Any]], Any]  # the columns, and pyreadstat's metadata
_FAULTS = (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeDecodeError, IndexError)


def read(raw: bytes, source: SourceFormat, encoding: str | None, path: Path) -> Table:
    """Read a file with its codes as they are: neither labels nor missing codes replace a value."""
    package = PACKAGES[source]
    try:
        values, metadata = _decoded(raw, source, encoding, path)
    except _FAULTS as error:
        raise LookalikeError(
            f"This is not a file of {package.name}, or it is damaged, or it needs another "
            f"--encoding: {error}"
        ) from error
    columns = [_column(name, own, metadata, package) for name, own in values.items()]
    return Table.of(
        pl.DataFrame([column for column, _ in columns]),
        source,
        variables={column.name: variable for column, variable in columns},
        has_extended_missing=source in ("dta", "sas7bdat"),
    )


def _decoded(raw: bytes, source: str, encoding: str | None, path: Path) -> Contents:
    """Parse a file in the encoding that it states, or else as UTF-8 if it is valid as that."""
    if source in ("sav", "sas7bdat") and not encoding:
        return _parsed(raw, source, None)
    with suppress(*_FAULTS):
        return _parsed(raw, source, "utf-8")
    contents = _parsed(raw, source, encoding or USUAL_ENCODING)
    if not encoding:
        announce(USUAL_ENCODING, path)
    return contents


def _parsed(raw: bytes, source: str, encoding: str | None) -> Contents:
    parse = getattr(pyreadstat, "read_xport" if source == "xpt" else f"read_{source}")
    options = {"output_format": "dict", "disable_datetime_conversion": True, "encoding": encoding}
    return parse(io.BytesIO(raw), **options, **({} if source == "xpt" else {"user_missing": True}))


def _column(
    name: str, values: Sequence[Any], metadata: Any, package: Package
) -> tuple[pl.Series, Variable]:
    """Type one column, and gather what the file says of it."""
    storage = metadata.readstat_variable_types[name]
    labels = metadata.variable_value_labels.get(name, {})
    missing = [(own["lo"], own["hi"]) for own in metadata.missing_ranges.get(name, [])]
    display_format = metadata.original_variable_types[name]
    measure = metadata.variable_measure[name]
    if storage == "string":
        column = pl.Series(name, [text or None for text in values], pl.String)
        display_format = None  # it states the length of the longest real text
    else:
        missing = [(max(low, LOWEST), min(high, HIGHEST)) for low, high in missing]
        if name in metadata.missing_user_values:
            values, missing = list(map(_untagged, values)), [EXTENDED_RANGE]
        labels = {_untagged(value): label for value, label in labels.items()}
        column = _numbers(pl.Series(name, values, pl.Float64), is_single=storage == "float")
    variable = Variable(
        label=metadata.column_names_to_labels[name] or None,
        format=display_format or None,
        measure=measure if measure in ("nominal", "ordinal", "scale") else None,
        missing=missing,
    )
    if kind := package.time_kind(display_format):
        known = column.set(is_within(column, missing), None)
        return to_times(known, kind, package), variable.model_copy(update={"missing": []})
    is_category = _is_category(column, labels, variable)
    labelled = {"value_labels": list(labels.items()), "is_category": is_category}
    return column, variable.model_copy(update=labelled)


def _untagged(value: Any) -> Any:
    """Replace the letter of an extended missing value by its number."""
    return EXTENDED_MISSING[value.lower()] if isinstance(value, str) else value


def _numbers(floats: pl.Series, *, is_single: bool) -> pl.Series:
    """Recover whole numbers, which SPSS and SAS hold as floats, and Stata's 32-bit floats."""
    if floats.count() and ((floats % 1 == 0) & (floats.abs() <= 2**53)).all():
        return floats.cast(pl.Int64)
    return floats.cast(pl.Float32) if is_single else floats


def _is_category(column: pl.Series, labels: Mapping[Code, str], variable: Variable) -> bool:
    """Whether nearly all rows have a label, and the other rows do not hold a range of numbers."""
    if not labels:
        return False
    counts = column.drop_nulls().alias("value").value_counts().rows()
    valid = {value: rows for value, rows in counts if not variable.is_missing(value)}
    labelled = [rows for value, rows in valid.items() if value in labels]
    has_few_others = len(valid) <= 2 * len(labelled) + SPARE_UNLABELLED
    return has_few_others and sum(labelled) >= MIN_LABELLED_SHARE * sum(valid.values())
