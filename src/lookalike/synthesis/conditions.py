"""Conditions on rows, from text such as `age >= 65` or from a mapping. Nothing is evaluated."""

import math
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from lookalike import io
from lookalike.arrays import Flags
from lookalike.columns import to_numbers
from lookalike.errors import LookalikeError, as_list, check_columns, listing, naming
from lookalike.synthesis.table_model import ModelColumn

Columns = Mapping[str, ModelColumn]
Where = str | Mapping[str, Any] | Collection[str] | None
SIGN = re.compile(r"(?i)\s*(==?|!=|<>|<=|>=|<|>)\s*|\s+(not\s+in|in|is\s+not|is|between)\b\s*")
NULLS = ("null", "missing", "empty", "none", "na", "nan")
FORMS = "=, !=, <, <=, >, >=, in A, B, not in A, B, between A and B, is null and is not null"
Span = tuple[float, float]


@dataclass(frozen=True)
class Condition:
    """A column must lie in one of some spans of numbers or times, or have one of some values."""

    column: ModelColumn
    text: str
    spans: Sequence[Span] = ()  # with both ends included
    levels: pl.Series | None = None
    missing: bool = False  # whether a missing value meets it
    negated: bool = False  # of the values that are not missing

    def holds(self, values: pl.Series) -> Flags:
        """Flag the values that meet the condition."""
        inside = np.zeros(len(values), dtype=bool)
        if self.levels is not None:
            inside = values.is_in(self.levels.implode()).fill_null(False).to_numpy()
        for low, high in self.spans:
            inside = inside | ((low <= (numbers := to_numbers(values))) & (numbers <= high))
        return np.where(values.is_null().to_numpy(), self.missing, inside != self.negated)

    @property
    def hull(self) -> Span:
        """The least span that holds every number which meets the condition."""
        if self.negated:
            return -math.inf, math.inf
        lows, highs = zip(*self.spans, (math.inf, -math.inf), strict=True)
        return min(lows), max(highs)


def all_hold(conditions: Iterable[Condition], rows: pl.DataFrame) -> Flags:
    """Flag the rows that meet all of some conditions on their columns."""
    each = (condition.holds(rows[condition.column.name]) for condition in conditions)
    return np.logical_and.reduce([np.ones(rows.height, dtype=bool), *each])


def conditions_of(where: Where, columns: Columns) -> list[Condition]:
    """Parse the conditions, all of which a row must meet."""
    if isinstance(where, Mapping):
        check_columns(where, columns, "The condition is on")
        found = (_from_value(name, value, columns[name]) for name, value in where.items())
        return [_on_placeholders(own, columns) for own in found]
    if not all(isinstance(text, str) for text in as_list(where)):
        raise LookalikeError('`where` takes texts such as "age >= 65", or a mapping from columns.')
    parts = (split(text, columns) for text in as_list(where))
    found = (_from_text(name, sign, rest, columns[name]) for name, sign, rest in parts)
    return [_on_placeholders(own, columns) for own in found]


def _on_placeholders(condition: Condition, columns: Columns) -> Condition:
    """Move a condition that only placeholders meet to the category that stands for them."""
    column, (low, high) = condition.column, condition.hull
    if not (own := column.layout.placeholders(column.name)) or not own.codes:
        return condition
    codes = pl.Series([*own.codes.values()], strict=False).cast(column.dtype)
    labels = pl.Series([*own.codes]).filter(condition.holds(codes))
    ordinary = to_numbers(column.codec.examples) if column.codec else np.zeros(0)
    is_apart = len(ordinary) and (high < ordinary.min() or low > ordinary.max())
    is_exact = all(a == b and a in to_numbers(codes) for a, b in condition.spans)
    if labels.is_empty() or condition.negated or not (is_apart or is_exact):
        return condition
    code = next(c for c in columns.values() if (c.table, c.name) == (column.table, own.code))
    return Condition(code, condition.text, levels=labels, missing=condition.missing)


def shares_from(texts: Sequence[str], columns: Collection[str]) -> dict[str, dict[Any, float]]:
    """Parse the shares that texts such as `ward = Maternity: 40%` ask for."""
    shares: dict[str, dict[Any, float]] = {}
    for text in texts:
        parts = re.fullmatch(r"(.+):\s*(\d*\.?\d+)\s*(%?)\s*", text)
        name, sign, value = split(parts[1], columns) if parts else ("", "", "")
        if not parts or sign not in ("=", "=="):
            raise LookalikeError(f"{text!r} is no share. Write one as `COLUMN = VALUE: 40%`.")
        shares.setdefault(name, {})[value] = float(parts[2]) / (100 if parts[3] else 1)
    return shares


def split(text: str, columns: Collection[str]) -> tuple[str, str, str]:
    """Split a condition into the column that it begins with, its sign, and the rest."""
    text = text.strip()
    for name in sorted(columns, key=len, reverse=True):
        for spelled in (name, f"`{name}`"):
            if text.startswith(spelled) and (sign := SIGN.match(text, len(spelled))):
                return name, " ".join((sign[1] or sign[2]).lower().split()), text[sign.end() :]
    if (sign := SIGN.search(text)) and sign.start():
        check_columns([text[: sign.start()].strip("`")], columns, "The condition is on")
    raise LookalikeError(f"{text!r} is no condition. After a column's name come {FORMS}.")


def _from_value(name: str, value: Any, column: ModelColumn) -> Condition:
    """A list or a set is a choice of values. For a number or a time, a tuple is a range."""
    is_ordered = column.is_ordered
    if is_ordered and isinstance(value, str) and SIGN.match(f" {value}"):
        return _from_text(*split(f"`{name}` {value}", [name]), column)
    if isinstance(value, slice | range):
        value = value.start, value.stop - 1 if isinstance(value, range) else value.stop
    if is_ordered and isinstance(value, tuple) and len(value) == 2:
        return condition_on(name, "between", list(value), column)
    is_many = isinstance(value, Iterable) and not isinstance(value, str)
    return condition_on(name, "in", list(value) if is_many else [value], column)


def _from_text(name: str, sign: str, rest: str, column: ModelColumn) -> Condition:
    values: list[Any] = [rest]
    if sign in ("is", "is not") and rest.lower() in NULLS:
        values = [None]
    elif sign == "between":
        values = re.split(r"(?i)\s+and\s+", rest)
    elif sign in ("in", "not in"):
        listed = rest[1:-1] if rest[:1] + rest[-1:] in ("[]", "()", "{}") else rest
        values = [item.strip() for item in re.findall(r"""\s*("[^"]*"|'[^']*'|[^,]+)""", listed)]
    if not rest or (sign == "between" and len(values) != 2):
        raise LookalikeError(f"The condition on {name!r} lacks a value. The forms are {FORMS}.")
    same = {"=": "in", "==": "in", "is": "in", "!=": "not in", "<>": "not in", "is not": "not in"}
    return condition_on(name, same.get(sign, sign), values, column)


def condition_on(name: str, sign: str, values: Sequence[Any], column: ModelColumn) -> Condition:
    """Build a condition with the sign `in`, `not in`, `between`, `<`, `<=`, `>` or `>=`."""
    is_choice, text = sign in ("in", "not in"), f"{name} {sign} {', '.join(map(str, values))}"
    text = (
        text.replace(" not in ", " != ", 1).replace(" in ", " = ", 1) if len(values) == 1 else text
    )
    with naming(f"The condition on {name!r}"):
        if not (is_choice or column.dtype.is_numeric() or column.dtype.is_temporal()):
            raise LookalikeError("its values have no order. Use =, !=, in or not in.")
        given = [_typed(name, value, column) for value in values]
        present = [value for value in given if value is not None]
        if present and column.is_generated:
            raise LookalikeError(
                "its values are made anew, so only `is null` and `is not null` apply."
            )
        is_ordered = column.dtype.is_temporal() or column.is_ordered
        if is_choice:
            negated = sign == "not in"
            missing = (len(present) < len(given)) != negated
            if is_ordered:
                return Condition(
                    column, text, [_span(v, column.dtype) for v in present], None, missing, negated
                )
            levels = pl.concat(
                [v for v in present if v.dtype == column.dtype] or [pl.Series(dtype=column.dtype)]
            )
            return Condition(column, text, (), levels, missing, negated)
        low = -math.inf if given[0] is None else _span(given[0], column.dtype)[0]
        high = math.inf if given[-1] is None else _span(given[-1], column.dtype)[1]
        spans = {
            "between": (low, high),
            ">=": (low, math.inf),
            "<=": (-math.inf, high),
            ">": (math.nextafter(high, math.inf), math.inf),
            "<": (-math.inf, math.nextafter(low, -math.inf)),
        }
        return Condition(column, text, [spans[sign]])


def _span(value: pl.Series, dtype: pl.DataType) -> Span:
    """Return the numbers that one value stands for. Among timestamps, a date is its whole day."""
    if value.dtype == pl.Date and dtype == pl.Datetime:
        days = pl.concat([value, value.dt.offset_by("1d")])
        start, end = to_numbers(io.cast_like(days, dtype)).tolist()
        return start, float(np.nextafter(end, -math.inf))
    number = to_numbers(value).item()
    return number, number


def _typed(name: str, value: Any, column: ModelColumn) -> pl.Series | None:
    """Type one value as its column is typed, or return None for a missing value."""
    value = value.item() if isinstance(value, np.generic) else value
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return None
    dtype, levels = column.dtype, column.categories
    if isinstance(value, str) and not (levels is not None and value in levels.cast(pl.String)):
        value = re.sub(r"""^(["'])(.*)\1$""", r"\2", value.strip())
        alike = [] if levels is None else [v for v in levels if str(v).lower() == value.lower()]
        if not alike and value.lower() in NULLS and (levels is not None or dtype != pl.String):
            return None
        value = alike[0] if len(alike) == 1 else value
    typed = io.read_value(pl.Series(name, [value]), column.layout.spellings.get(column.name), dtype)
    if levels is not None and not dtype.is_numeric() and not typed.is_in(levels.implode()).item():
        raise LookalikeError(
            f"{value!r} is not one of its categories, or too few people have it. It has "
            f"{listing(levels)}."
        )
    return typed
