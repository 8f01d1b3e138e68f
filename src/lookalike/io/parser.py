"""Infer which text columns hold numbers, times or booleans, and parse them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from lookalike.errors import LookalikeError, listing
from lookalike.io import times
from lookalike.io.durations import DurationFormat
from lookalike.io.numbers import EXACT_INTEGERS, Mark, NumberFormat
from lookalike.io.table import AnyTextFormat, Table
from lookalike.io.text_format import BLANK_WORDS, BooleanFormat, sample_of
from lookalike.io.times import TimeFormat

MANY_VALUES = 20  # with more distinct numbers or times, a few words among them mean "missing"
FEW_WORDS = 5
# A variant this many times rarer than the usual form is a typing error. The value is a judgement: a
# lower one corrects more errors, and merges more real categories.
VARIANT_RARITY = 10

Parsed = tuple[AnyTextFormat, pl.Series]  # a column's text format, and its values


@dataclass(frozen=True)
class Hint:
    """What the user has said about how to read a column."""

    read_as: Literal["number", "time", "label"] | None = None  # a label keeps its exact text
    format: str | None = None
    decimal_mark: Mark | None = None


def parse(table: Table, hints: Mapping[str, Hint]) -> Table:
    """Parse each text column that holds typed values, and record its format in the layout."""
    parser = _Parser(table, hints)
    columns, spellings = [], {}
    for column in table.frame:
        if found := parser.read(column):
            spellings[column.name], column = found
        elif column.dtype == pl.String:
            column = normalise_variants(column)
        columns.append(column)
    return table.with_frame(pl.DataFrame(columns), spellings=spellings)


class _Parser:
    """Parses one column at a time, and uses the other columns to resolve ambiguous formats."""

    def __init__(self, table: Table, hints: Mapping[str, Hint]) -> None:
        self.layout, self.hints = table.layout, hints
        readable = (c for c in table.frame if c.dtype == pl.String or c.dtype.is_integer())
        self.samples = {column.name: sample_of(column) for column in readable}

    def read(self, column: pl.Series) -> Parsed | None:
        """Return the column's text format and its parsed values, or None to leave it unchanged."""
        name, hint = column.name, self.hints.get(column.name, Hint())
        sample = self.samples.get(name)
        if sample is None or sample.is_empty():
            return None
        if hint.read_as is None and self.layout.is_categorical(name):
            return None
        if hint.read_as == "label":
            return self._read_label(column, sample)
        text_format: AnyTextFormat | None = None
        if hint.read_as != "number":
            text_format = None if hint.format else DurationFormat.find(sample)
            text_format = text_format or self._time_format(name, hint)
        if column.dtype == pl.String and hint.read_as != "time":
            text_format = text_format or BooleanFormat.find(sample)
            text_format = text_format or self._number_format(name, hint)
        if text_format:
            text = column.cast(pl.String).str.strip_chars()
            values = text_format.read(text)
            words = text.filter(values.is_null() & ~text.str.contains(BLANK_WORDS))
            if _accepts(text, values, words, declared=hint.read_as is not None):
                return text_format, values
        if hint.read_as == "time" or (hint.read_as == "number" and column.dtype == pl.String):
            raise LookalikeError(
                f"Column {name!r} is declared a {hint.read_as}, but it does not read as one "
                f"(it holds {sample[0]!r}). Change its kind or its format in the schema."
            )
        return None

    def _read_label(self, column: pl.Series, sample: pl.Series) -> Parsed | None:
        """Parse the labels of a text file only if writing them back gives exactly the same text."""
        text_format = BooleanFormat.find(sample) or NumberFormat.find(sample, ".")
        if not text_format or not self.layout.is_text or column.str.contains(r"^0\d").any():
            return None
        values = text_format.read(column)
        return (text_format, values) if text_format.write(values).equals(column) else None

    def _number_format(self, name: str, hint: Hint) -> NumberFormat | None:
        marks = [hint.decimal_mark] if hint.decimal_mark else _fitting_marks(self.samples[name])
        marks = [self._resolve_mark(name)] if len(marks) > 1 else marks
        return NumberFormat.find(self.samples[name], marks[0]) if marks else None

    def _resolve_mark(self, name: str) -> Mark:
        """Decide whether 1.234 or 1,234 is near one or above a thousand."""
        sample = self.samples[name]
        marked = sample.filter(sample.str.contains("[.,]"))
        if marked.is_empty():
            return "."
        if len(self._marks_in_use) == 1:
            return next(iter(self._marks_in_use))
        if self.layout.separator != ";":
            return "."
        if len(marked) == len(sample):  # every value has three digits after it: decimals
            return "," if "," in marked[0] else "."
        raise LookalikeError(
            f"Column {name!r} holds {marked[0]!r}, which could have a decimal mark or a thousands "
            'separator. Put `decimal_mark: "."` or `decimal_mark: ","` in the schema.'
        )

    @cached_property
    def _marks_in_use(self) -> set[Mark]:
        fitting = (_fitting_marks(sample) for sample in self.samples.values())
        return {marks[0] for marks in fitting if len(marks) == 1}

    def _time_format(self, name: str, hint: Hint) -> TimeFormat | None:
        sample = self.samples[name]
        if hint.format:
            return TimeFormat.find(sample, [re.sub("%:?z$", "", hint.format)])
        known = hint.read_as == "time" or re.search("(?i)date|birth|dob", name)
        candidates = times.FORMATS + (times.COMPACT_FORMATS if known else [])
        formats: list[str] = []
        left = sample
        while len(left) and (fitting := times.fitting_formats(left, candidates)):
            formats.append(self._resolve_format(name, left, fitting))
            candidates = [f for f in candidates if _can_mix(f, formats[-1])]
            left = left.filter(TimeFormat.find(left, formats[-1:]).read(left).is_null())
        return TimeFormat.find(sample, formats) if len(left) < len(sample) / 2 else None

    def _resolve_format(self, name: str, sample: pl.Series, fitting: list[str]) -> str:
        """Decide whether 01/02/2024 is in January or February."""
        rivals = [f for f in fitting if f in (fitting[0], _day_month_swapped(fitting[0]))]
        if len(rivals) == 1:
            return rivals[0]
        for format_ in rivals:
            if (times.parse(sample, format_).dt.day() == 1).all():  # monthly data
                return format_
        if len(self._day_first_in_use) == 1:
            return next(f for f in rivals if f.startswith("%d") in self._day_first_in_use)
        raise LookalikeError(
            f"Column {name!r} holds dates such as {sample[0]!r}, where the day or the month could "
            f"come first. Give its `format` in the schema: one of {listing(rivals)}."
        )

    @cached_property
    def _day_first_in_use(self) -> set[bool]:
        fitting = (times.fitting_formats(sample, times.FORMATS) for sample in self.samples.values())
        clear = (formats[0] for formats in fitting if len(formats) == 1)
        return {f.startswith("%d") for f in clear if re.match("%[dm].%[dm]", f)}


def _fitting_marks(sample: pl.Series) -> list[Mark]:
    """The decimal marks under which the most texts of a sample are numbers."""
    if sample.str.contains(r"^-?[0-9]+$").all():
        return [".", ","]
    counts: dict[Mark, int] = {}
    for mark in (".", ","):
        if mark == "," and not sample.str.contains(r",|\.\d{3}\b").any():
            continue
        if text_format := NumberFormat.find(sample, mark):
            counts[mark] = text_format.read(sample).count()
    return [mark for mark, count in counts.items() if count == max(counts.values())]


def _accepts(text: pl.Series, values: pl.Series, words: pl.Series, *, declared: bool) -> bool:
    """Whether to accept the parsed `values`, given the `words` that could not be parsed."""
    if declared:
        return len(words) < values.count()
    if values.dtype.is_numeric():
        too_long = values.dtype.is_float() and (values.abs() > EXACT_INTEGERS).any()
        if text.str.contains(r"^0\d" + (r"|^\d{17,}$" if too_long else "")).any():
            return False  # these are codes, in which every digit matters
        if _are_dotted_codes(text, values, words):
            return False
    if words.is_empty():
        return values.count() > 0
    if len(words) < min(FEW_WORDS, values.count() / 20):  # a row of units, or a typing error
        return True
    if values.n_unique() <= MANY_VALUES:
        return False
    few = words.n_unique() <= FEW_WORDS and not words.str.contains(r"^\d+$").any()
    return few or len(words) <= values.count() / 100


def _are_dotted_codes(text: pl.Series, values: pl.Series, words: pl.Series) -> bool:
    """Whether texts that read as numbers are codes, such as 250.0, 250.00, 486 and V45.81.

    Either some begin with a letter, or their trailing zeros cannot be padding. In the latter case
    they must also repeat as codes do, and fill few of the steps that their precision allows.
    """
    if words.str.contains(r"^[A-Z]\d\d+(\.\d+)?$").sum() >= max(FEW_WORDS, len(words) / 2):
        return True
    if not values.dtype.is_float() or values.head(10_000).n_unique() > 5_000:
        return False
    plain = text.filter(text.str.contains(r"^\d+(\.\d+)?$"))
    counts = plain.alias("text").value_counts().filter(pl.col("count") >= FEW_WORDS)
    fractions = counts["text"].str.extract(r"\.(\d+)").fill_null("")
    digits = fractions.str.len_chars()
    padded = digits.filter(fractions.str.ends_with("0"))
    # Python writes 5.0 beside 5.25, and a spreadsheet 5.00, but no program writes 5.20 beside 5.2.
    if padded.is_empty() or padded.max() <= digits.min() or counts["count"].sum() < len(text) / 2:  # type: ignore[operator]
        return False
    numbers = counts["text"].cast(pl.Float64).to_numpy()
    return bool(len(numbers) <= max(MANY_VALUES, np.ptp(numbers) * 10.0 ** digits.max() / 20))  # type: ignore[operator]


def _day_month_swapped(format_: str) -> str:
    return re.sub("%[dm]", lambda field: "%m" if field[0] == "%d" else "%d", format_)


def _can_mix(format_: str, chosen: str) -> bool:
    """Whether a column may mix two formats. Day-first, month-first and time-only do not mix."""
    opposite = {format_[:2], chosen[:2]} == {"%d", "%m"} and format_[2] == chosen[2]
    dated = {"%y" in f.lower() for f in (format_, chosen)}
    return format_ != chosen and not opposite and len(dated) == 1


def normalise_variants(text: pl.Series) -> pl.Series:
    """Replace accidental variants of a text with its most frequent form.

    Texts that differ only in surrounding spaces are always merged. A variant in letter case,
    Unicode form or a final full stop is merged only if it is much rarer than the most frequent
    form.
    """
    forms = text.drop_nulls().alias("form").value_counts().sort("count", "form", descending=True)
    stripped = pl.col("form").str.strip_chars()
    folded = stripped.str.normalize("NFKC").str.to_lowercase().str.strip_suffix(".")
    count = pl.col("count")
    is_variant = count.sum().over(stripped) * VARIANT_RARITY <= count.first().over(folded)
    usual = pl.when(is_variant).then(pl.col("form").first().over(folded))
    forms = forms.with_columns(usual=usual.otherwise(pl.col("form").first().over(stripped)))
    variants = forms.filter(pl.col("form") != pl.col("usual"))
    return text.replace(variants["form"], variants["usual"]) if variants.height else text
