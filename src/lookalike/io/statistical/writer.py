"""Write an SPSS, Stata or SAS transport file, and say what the format could not hold."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from string import ascii_lowercase
from typing import Any

import polars as pl
import pyreadstat

from lookalike.errors import LookalikeError, Notice, listing
from lookalike.io.dtypes import workable
from lookalike.io.statistical import times
from lookalike.io.statistical.packages import PACKAGES, SAS, SPSS, STATA, Package, cut
from lookalike.io.table import Table
from lookalike.io.variables import EXTENDED_MISSING, EXTENDED_RANGE, Code, Variable

STATA_LONG = 2_147_483_620  # the largest of Stata's integers
STATA_VERSION = 14  # the first with Unicode
# Version 5 of SAS transport, which the most programs read, has these limits in bytes.
XPT5_NAME, XPT5_LABEL, XPT5_TEXT = 8, 40, 200


@dataclass(frozen=True)
class _Column:
    """A column of numbers or text under a valid name, with metadata that fits its values."""

    values: pl.Series
    label: str | None
    format: str | None
    value_labels: dict[Code, str]
    variable: Variable

    @property
    def name(self) -> str:
        return self.values.name


def write(batches: Iterable[Table], path: Path, suffix: str) -> None:
    """Write all rows at once, in the format of a suffix. `path` may have any name."""
    package, tables = PACKAGES[suffix.replace("zsav", "sav").lstrip(".")], list(batches)
    layout = tables[0].layout
    keeps_codes = {} if package is SAS else {"has_extended_missing": False}
    frame = pl.concat(own.with_frame(own.frame, **keeps_codes).as_given() for own in tables)
    names = package.valid_names(frame.columns)
    renamed = [
        f"{old} to {new}" for old, new in zip(frame.columns, names, strict=True) if old != new
    ]
    _tell(f"For {package.name}, columns were renamed", renamed)
    columns, is_native = [], PACKAGES.get(layout.source) is package
    for values, name in zip(frame, names, strict=True):
        variable = layout.variables.get(values.name, Variable())
        columns.append(_column(values, name, variable, package, is_native=is_native))
    try:
        if package is SPSS:
            _write_spss(columns, path, is_packed=suffix == ".zsav")
        elif package is STATA:
            _write_stata(columns, path)
        else:
            _write_sas(columns, path)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise LookalikeError(f"Cannot write the {suffix} file: {error}.") from error


def _column(
    values: pl.Series, name: str, variable: Variable, package: Package, *, is_native: bool
) -> _Column:
    """Prepare a column. Its display format is kept only within one package."""
    display_format, kind = variable.format if is_native else None, times.kind_of(values.dtype)
    label = variable.label or (values.name if name != values.name else None)
    if kind:
        values = times.to_numbers(values, kind, package)
        if package.time_kind(display_format) != kind:
            display_format = package.times[kind].usual_format
    values = _storable(values, package)
    is_text = values.dtype == pl.String
    # Masking can turn a column of numbers into text, which their labels and codes do not fit.
    missing = [own for own in variable.missing if isinstance(own[0], str) == is_text]
    value_labels = {
        int(value) if values.dtype.is_integer() and float(value).is_integer() else value: text
        for value, text in variable.value_labels
        if isinstance(value, str) == is_text
    }
    return _Column(
        values.alias(name),
        label and cut(label, package.label_bytes),
        None if is_text else display_format,
        {value: cut(text, package.value_label_bytes) for value, text in value_labels.items()},
        variable.model_copy(update={"missing": missing}),
    )


def _storable(values: pl.Series, package: Package) -> pl.Series:
    """Convert to numbers or text. Integers that a float would round become text."""
    values = values.cast(pl.Int64) if values.dtype == pl.Boolean else workable(values)
    if values.dtype.is_integer():
        is_exact = (values.cast(pl.Float64).abs() < 2**53).all()
        values = values.cast(pl.Int64 if is_exact else pl.String)
    if values.dtype == pl.String:
        values, limit = values.fill_null(""), package.text_bytes
        sizes, what = values.str.len_bytes(), f"a text of over {limit:,} bytes"
    else:
        limit = package.largest
        sizes, what = values.cast(pl.Float64).abs(), f"a number beyond {limit}"
    if (sizes > limit).any():
        raise LookalikeError(
            f"Column {values.name!r} has {what}, which {package.name} cannot hold. "
            "Write CSV or Parquet."
        )
    return values


def _write_spss(columns: Sequence[_Column], path: Path, *, is_packed: bool) -> None:
    columns = [replace(own, format=own.format or _whole_format(own.values)) for own in columns]
    frame, options = _shared_arguments(columns)
    options["variable_value_labels"] = {own.name: own.value_labels for own in columns}
    options["missing_ranges"] = {
        own.name: [{"lo": low, "hi": high} for low, high in own.variable.missing] for own in columns
    }
    pyreadstat.write_sav(
        frame.with_columns(pl.selectors.integer().cast(pl.Float64)),
        path,
        compress=is_packed,
        variable_measure={own.name: own.variable.measure or "unknown" for own in columns},
        **options,
    )


def _whole_format(values: pl.Series) -> str | None:
    """Return an SPSS format that shows a column of integers whole, and without decimals."""
    if not values.dtype.is_integer():
        return None
    return f"F{max([8, *values.cast(pl.String).str.len_bytes().drop_nulls().unique()])}.0"


def _write_stata(columns: Sequence[_Column], path: Path) -> None:
    """Write missing-value codes as .a to .z, which are the only ones that Stata has."""
    tags = {own.name: _stata_tags(own) for own in columns}
    recoded = [
        f"{code:g} to .{tag} in {name}"
        for name, own in tags.items()
        for code, tag in own.items()
        if code != EXTENDED_MISSING[tag] and code != EXTENDED_MISSING["_"]
    ]
    _tell("For Stata, missing-value codes were changed", recoded)
    labels = {own.name: _stata_labels(own, tags[own.name]) for own in columns}
    lost = [
        own.name
        for own in columns
        if len(labels[own.name]) < len(own.value_labels)
        or (own.values.dtype == pl.String and own.variable.missing)
    ]
    _tell("Stata has no labels for text or fractions, and no missing codes for text", lost)
    tagged = [replace(own, values=_stata_values(own.values, tags[own.name])) for own in columns]
    frame, options = _shared_arguments(tagged)
    pyreadstat.write_dta(
        frame,
        path,
        version=STATA_VERSION,
        variable_value_labels=labels,
        missing_user_values={name: list(own.values()) for name, own in tags.items()},
        **options,
    )


def _stata_tags(column: _Column) -> dict[float, str]:
    """Give each missing-value code its letter: the one that it had, or else the next one free."""
    if column.values.dtype == pl.String or not column.variable.missing:
        return {}
    declared = [low for low, high in column.variable.missing if low == high]
    known: set[Any] = {*column.values.drop_nulls().unique(), *column.value_labels, *declared}
    codes = sorted(filter(column.variable.is_missing, known))
    tags: dict[float, str] = {
        EXTENDED_MISSING[tag]: tag for tag in ascii_lowercase if EXTENDED_MISSING[tag] in codes
    }
    free = iter([tag for tag in ascii_lowercase if tag not in tags.values()])
    return tags | {code: next(free, "z") for code in codes if code not in tags}


def _stata_labels(column: _Column, tags: dict[float, str]) -> dict[Any, str]:
    """Return the labels that Stata can hold: those of integers and of extended missing values."""
    return {
        tags.get(value) or int(value): label
        for value, label in column.value_labels.items()
        if not isinstance(value, str)
        if value in tags or (float(value).is_integer() and abs(value) <= STATA_LONG)
    }


def _stata_values(values: pl.Series, tags: dict[float, str]) -> pl.Series:
    """Return a column as pyreadstat takes it, with a letter for each extended missing value."""
    if values.dtype.is_integer():
        is_long = values.is_between(-STATA_LONG, STATA_LONG).all()
        values = values.cast(pl.Int32 if is_long else pl.Float64)
    if not tags:
        return values
    return pl.Series(values.name, [tags.get(value, value) for value in values], dtype=pl.Object)


def _write_sas(columns: Sequence[_Column], path: Path) -> None:
    labelled = [own.name for own in columns if own.value_labels]
    _tell("A SAS transport file has no value labels, so these columns hold bare codes", labelled)
    coded = [own.name for own in columns if own.variable.missing]
    extended = [own.name for own in columns if own.variable.missing == [EXTENDED_RANGE]]
    _tell("Extended missing values became plain missing values", extended)
    _tell(
        "A SAS transport file cannot declare missing-value codes, so they are ordinary values",
        [name for name in coded if name not in extended],
    )
    is_short = all(
        len(own.name) <= XPT5_NAME
        and len((own.label or "").encode()) <= XPT5_LABEL
        and (own.values.dtype != pl.String or (own.values.str.len_bytes() <= XPT5_TEXT).all())
        for own in columns
    )
    frame, options = _shared_arguments(columns)
    pyreadstat.write_xport(frame, path, file_format_version=5 if is_short else 8, **options)


def _shared_arguments(columns: Sequence[_Column]) -> tuple[pl.DataFrame, dict[str, Any]]:
    """Return the frame, and the options that all of pyreadstat's writers take."""
    return pl.DataFrame([own.values for own in columns]), {
        "column_labels": [own.label for own in columns],
        "variable_format": {own.name: own.format for own in columns if own.format},
    }


def _tell(change: str, subjects: Sequence[str]) -> None:
    if subjects:
        warnings.warn(f"{change}: {listing(subjects)}.", Notice, stacklevel=2)
