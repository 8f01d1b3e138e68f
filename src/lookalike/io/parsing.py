"""Reading the numbers, times and truth values that a table holds as text."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import polars as pl

from lookalike.errors import LookalikeError, listing
from lookalike.io import times
from lookalike.io.numbers import EXACT_INTEGERS, Mark, NumberSpelling
from lookalike.io.spelling import TruthSpelling
from lookalike.io.table import AnySpelling, Table
from lookalike.io.times import TimeSpelling

SAMPLE_SIZE = 1_000
BLANK_WORDS = (
    r"(?i)^(|na|n/a|n\.a\.|nan|nat|null|none|nil|missing|-?inf|\\N|\?|-+|\.|#[a-z/0]+[!?]?)$"
)
MANY_VALUES = 20  # above this many, a few other words among numbers or times mean "missing"
FEW_WORDS = 5
SELDOM = 10  # times rarer


@dataclass(frozen=True)
class Hint:
    """What the user has said about how to read a column."""

    read_as: Literal["number", "time", "label"] | None = None  # a label keeps its exact text
    format: str | None = None
    decimal_mark: Mark | None = None


def parse(table: Table, hints: Mapping[str, Hint]) -> Table:
    """The table with each column of text that spells values read, and its spelling noted."""
    parser = _Parser(table, hints)
    columns, spellings = [], {}
    for column in table.frame:
        if found := parser.read(column):
            spellings[column.name], column = found
        elif column.dtype == pl.String:
            column = without_slips(column)
        columns.append(column)
    layout = table.layout.model_copy(update={"spellings": spellings})
    return replace(table, frame=pl.DataFrame(columns), layout=layout)


class _Parser:
    """Reads one column at a time, and asks the others where one is ambiguous."""

    def __init__(self, table: Table, hints: Mapping[str, Hint]) -> None:
        self.layout, self.hints = table.layout, hints
        self.samples = {
            column.name: _sample(column)
            for column in table.frame
            if column.dtype == pl.String or column.dtype.is_integer()
        }

    def read(self, column: pl.Series) -> tuple[AnySpelling, pl.Series] | None:
        """The column's spelling and values, or None if it stays as it is."""
        name, hint = column.name, self.hints.get(column.name, Hint())
        sample = self.samples.get(name)
        if sample is None or sample.is_empty():
            return None
        if hint.read_as is None and self.layout.is_categorical(name):
            return None
        if hint.read_as == "label":
            return self._read_label(column, sample)
        spelling: AnySpelling | None = None
        if hint.read_as != "number":
            spelling = self._time_spelling(name, hint)
        if column.dtype == pl.String and hint.read_as != "time":
            spelling = spelling or TruthSpelling.find(sample) or self._number_spelling(name, hint)
        if spelling:
            text = column.cast(pl.String).str.strip_chars()
            values = spelling.read(text)
            words = text.filter(values.is_null() & ~text.str.contains(BLANK_WORDS))
            if _is_reading(text, values, words, declared=hint.read_as is not None):
                return spelling, values
        if hint.read_as == "time" or (hint.read_as == "number" and column.dtype == pl.String):
            raise LookalikeError(
                f"Column {name!r} is declared a {hint.read_as}, but it does not read as one "
                f"(it holds {sample[0]!r}). Change its kind or its format in the schema."
            )
        return None

    def _read_label(
        self, column: pl.Series, sample: pl.Series
    ) -> tuple[AnySpelling, pl.Series] | None:
        """Labels in a text file are typed only where that tells the same labels apart."""
        spelling = TruthSpelling.find(sample) or NumberSpelling.find(sample, ".")
        if not spelling or not self.layout.is_text or column.str.contains(r"^0\d").any():
            return None
        values = spelling.read(column)
        return (spelling, values) if spelling.write(values).equals(column) else None

    def _number_spelling(self, name: str, hint: Hint) -> NumberSpelling | None:
        marks = [hint.decimal_mark] if hint.decimal_mark else _fitting_marks(self.samples[name])
        if not marks:
            return None
        mark = marks[0] if len(marks) == 1 else self._settle_mark(name)
        return NumberSpelling.find(self.samples[name], mark)

    def _settle_mark(self, name: str) -> Mark:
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
            f"Column {name!r} holds {marked[0]!r}, where the mark could begin decimals or separate "
            'thousands. Say which in the schema, with `decimal_mark: "."` or `decimal_mark: ","`.'
        )

    @cached_property
    def _marks_in_use(self) -> set[Mark]:
        fitting = (_fitting_marks(sample) for sample in self.samples.values())
        return {marks[0] for marks in fitting if len(marks) == 1}

    def _time_spelling(self, name: str, hint: Hint) -> TimeSpelling | None:
        sample = self.samples[name]
        if hint.format:
            return TimeSpelling.find(sample, [re.sub("%:?z$", "", hint.format)])
        known = hint.read_as == "time" or re.search("(?i)date|birth|dob", name)
        candidates = times.FORMATS + (times.COMPACT_FORMATS if known else [])
        formats: list[str] = []
        left = sample
        while len(left) and (fitting := times.fitting_formats(left, candidates)):
            formats.append(self._settle_format(name, left, fitting))
            candidates = [f for f in candidates if _goes_with(f, formats[-1])]
            left = left.filter(TimeSpelling.find(left, formats[-1:]).read(left).is_null())
        return TimeSpelling.find(sample, formats) if len(left) < len(sample) / 2 else None

    def _settle_format(self, name: str, sample: pl.Series, fitting: list[str]) -> str:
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


def _sample(column: pl.Series) -> pl.Series:
    """Texts from all over a column, none of them blank."""
    present = column.drop_nulls()
    if present.dtype == pl.String and present.head(SAMPLE_SIZE).str.contains(BLANK_WORDS).any():
        present = present.filter(~present.str.contains(BLANK_WORDS))
    text = present.gather_every(len(present) // SAMPLE_SIZE + 1).cast(pl.String).str.strip_chars()
    return text.filter(~text.str.contains(BLANK_WORDS))


def _fitting_marks(sample: pl.Series) -> list[Mark]:
    """The decimal marks under which the most texts of a sample are numbers."""
    if sample.str.contains(r"^-?[0-9]+$").all():
        return [".", ","]
    counts: dict[Mark, int] = {}
    for mark in (".", ","):
        if mark == "," and not sample.str.contains(r",|\.\d{3}\b").any():
            continue
        if spelling := NumberSpelling.find(sample, mark):
            counts[mark] = spelling.read(sample).count()
    return [mark for mark, count in counts.items() if count == max(counts.values())]


def _is_reading(text: pl.Series, values: pl.Series, words: pl.Series, *, declared: bool) -> bool:
    """Whether the values are what the column means, given the words that did not read."""
    if declared:
        return len(words) < values.count()
    if values.dtype.is_numeric():
        too_long = values.dtype.is_float() and (values.abs() > EXACT_INTEGERS).any()
        if text.str.contains(r"^0\d" + (r"|^\d{17,}$" if too_long else "")).any():
            return False  # codes, whose every digit counts
    if words.is_empty():
        return values.count() > 0
    if len(words) < min(FEW_WORDS, values.count() / 20):  # a row of units, a slip
        return True
    if values.n_unique() <= MANY_VALUES:
        return False
    few = words.n_unique() <= FEW_WORDS and not words.str.contains(r"^\d+$").any()
    return few or len(words) <= values.count() / 100


def _day_month_swapped(format_: str) -> str:
    return re.sub("%[dm]", lambda field: "%m" if field[0] == "%d" else "%d", format_)


def _goes_with(format_: str, chosen: str) -> bool:
    """Whether one column may mix two formats: not day-first with month-first, nor with clocks."""
    opposite = {format_[:2], chosen[:2]} == {"%d", "%m"} and format_[2] == chosen[2]
    dated = {"%y" in f.lower() for f in (format_, chosen)}
    return format_ != chosen and not opposite and len(dated) == 1


def without_slips(text: pl.Series) -> pl.Series:
    """Give the commonest form to texts that differ from it only by a slip.

    Stray spaces are always one. Another letter case, Unicode form or final full stop is one when
    it is seldom seen beside the commonest form.
    """
    forms = text.drop_nulls().alias("form").value_counts().sort("count", "form", descending=True)
    stripped = pl.col("form").str.strip_chars()
    folded = stripped.str.normalize("NFKC").str.to_lowercase().str.strip_suffix(".")
    is_slip = pl.col("count").sum().over(stripped) * SELDOM <= pl.col("count").first().over(folded)
    usual = pl.when(is_slip).then(pl.col("form").first().over(folded))
    forms = forms.with_columns(usual=usual.otherwise(pl.col("form").first().over(stripped)))
    slips = forms.filter(pl.col("form") != pl.col("usual"))
    return text.replace(slips["form"], slips["usual"]) if slips.height else text
