"""Conditions on rows, from text such as `age >= 65` or from a mapping. Nothing is evaluated."""

import math
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lookalike import io
from lookalike.columns import CategoryCodec, to_numbers
from lookalike.errors import LookalikeError, check_columns, listing, naming
from lookalike.synthesis.plan import Plan

Where = str | Mapping[str, Any] | Sequence[str] | None
SIGN = re.compile(r"(?i)\s*(==?|!=|<>|<=|>=|<|>)\s*|\s+(not\s+in|in|is\s+not|is|between)\b\s*")
NULLS = ("null", "missing", "empty", "none", "na", "nan")
FORMS = "=, !=, <, <=, >, >=, in A, B, not in A, B, between A and B, is null and is not null"
Span = tuple[float, float]


@dataclass(frozen=True)
class Condition:
    """A column is to be in one of some spans of numbers or times, or at one of some levels."""

    column: str
    text: str
    spans: Sequence[Span] = ()  # with both ends included
    levels: pl.Series | None = None
    missing: bool = False  # whether a gap meets it
    negated: bool = False  # of the values that are not missing

    def holds(self, values: pl.Series) -> NDArray[np.bool_]:
        """Which values meet it."""
        inside = np.zeros(len(values), dtype=bool)
        if self.levels is not None:
            inside = values.is_in(self.levels.implode()).fill_null(False).to_numpy()
        for low, high in self.spans:
            inside = inside | ((low <= (numbers := to_numbers(values))) & (numbers <= high))
        return np.where(values.is_null().to_numpy(), self.missing, inside != self.negated)

    @property
    def hull(self) -> Span:
        """The least span that holds every number that meets it."""
        if self.negated:
            return -math.inf, math.inf
        lows, highs = zip(*self.spans, (math.inf, -math.inf), strict=True)
        return min(lows), max(highs)


def conditions_of(where: Where, plan: Plan) -> list[Condition]:
    """All of which a row must meet."""
    if isinstance(where, Mapping):
        check_columns(where, plan.kinds, "The condition is on")
        return [_from_value(name, value, plan) for name, value in where.items()]
    texts = [where] if isinstance(where, str) else [] if where is None else where
    if not isinstance(texts, Iterable) or not all(isinstance(text, str) for text in texts):
        raise LookalikeError('`where` takes texts such as "age >= 65", or a mapping from columns.')
    return [_from_text(*split(text, plan.kinds), plan) for text in texts]


def shares_from(texts: Sequence[str], columns: Collection[str]) -> dict[str, dict[Any, float]]:
    """The shares that texts such as `ward = Maternity: 40%` ask for."""
    shares: dict[str, dict[Any, float]] = {}
    for text in texts:
        parts = re.fullmatch(r"(.+):\s*(\d*\.?\d+)\s*(%?)\s*", text)
        name, sign, value = split(parts[1], columns) if parts else ("", "", "")
        if not parts or sign not in ("=", "=="):
            raise LookalikeError(f"{text!r} is no share. Write one as `COLUMN = VALUE: 40%`.")
        shares.setdefault(name, {})[value] = float(parts[2]) / (100 if parts[3] else 1)
    return shares


def split(text: str, columns: Collection[str]) -> tuple[str, str, str]:
    """The column that a condition begins with, its sign, and the rest."""
    text = text.strip()
    for name in sorted(columns, key=len, reverse=True):
        for spelled in (name, f"`{name}`"):
            if text.startswith(spelled) and (sign := SIGN.match(text, len(spelled))):
                return name, " ".join((sign[1] or sign[2]).lower().split()), text[sign.end() :]
    if (sign := SIGN.search(text)) and sign.start():
        check_columns([text[: sign.start()].strip("`")], columns, "The condition is on")
    raise LookalikeError(f"{text!r} is no condition. After a column's name come {FORMS}.")


def _from_value(name: str, value: Any, plan: Plan) -> Condition:
    """A list or a set is a choice of values. For a number or a time, a tuple is a range."""
    is_ordered = plan.is_ordered(name)
    if is_ordered and isinstance(value, str) and SIGN.match(f" {value}"):
        return _from_text(*split(f"`{name}` {value}", [name]), plan)
    if isinstance(value, slice | range):
        value = value.start, value.stop - 1 if isinstance(value, range) else value.stop
    if is_ordered and isinstance(value, tuple) and len(value) == 2:
        return condition_on(name, "between", list(value), plan)
    is_many = isinstance(value, Iterable) and not isinstance(value, str)
    return condition_on(name, "in", list(value) if is_many else [value], plan)


def _from_text(name: str, sign: str, rest: str, plan: Plan) -> Condition:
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
    return condition_on(name, same.get(sign, sign), values, plan)


def condition_on(name: str, sign: str, values: Sequence[Any], plan: Plan) -> Condition:
    """The condition with the sign `in`, `not in`, `between`, `<`, `<=`, `>` or `>=`."""
    is_choice, text = sign in ("in", "not in"), f"{name} {sign} {', '.join(map(str, values))}"
    text = (
        text.replace(" not in ", " != ", 1).replace(" in ", " = ", 1) if len(values) == 1 else text
    )
    with naming(f"The condition on {name!r}"):
        if not (is_choice or plan.dtypes[name].is_numeric() or plan.dtypes[name].is_temporal()):
            raise LookalikeError("its values have no order. Use =, !=, in or not in.")
        given = [_typed(name, value, plan) for value in values]
        present = [value for value in given if value is not None]
        if present and name in plan.remarks:
            raise LookalikeError("its values are made anew, so only a gap can be asked for.")
        is_ordered = plan.dtypes[name].is_temporal() or plan.kinds[name] == "number"
        if is_choice:
            negated = sign == "not in"
            missing = (len(present) < len(given)) != negated
            if is_ordered:
                return Condition(
                    name,
                    text,
                    [_span(v, plan.dtypes[name]) for v in present],
                    None,
                    missing,
                    negated,
                )
            levels = pl.concat(
                [v for v in present if v.dtype == plan.dtypes[name]]
                or [pl.Series(dtype=plan.dtypes[name])]
            )
            return Condition(name, text, (), levels, missing, negated)
        low = -math.inf if given[0] is None else _span(given[0], plan.dtypes[name])[0]
        high = math.inf if given[-1] is None else _span(given[-1], plan.dtypes[name])[1]
        spans = {
            "between": (low, high),
            ">=": (low, math.inf),
            "<=": (-math.inf, high),
            ">": (math.nextafter(high, math.inf), math.inf),
            "<": (-math.inf, math.nextafter(low, -math.inf)),
        }
        return Condition(name, text, [spans[sign]])


def _span(value: pl.Series, dtype: pl.DataType) -> Span:
    """The numbers that one value stands for. Among timestamps, a date is its whole day."""
    if value.dtype == pl.Date and dtype == pl.Datetime:
        days = pl.concat([value, value.dt.offset_by("1d")])
        start, end = to_numbers(io.cast_like(days, dtype)).tolist()
        return start, float(np.nextafter(end, -math.inf))
    number = to_numbers(value).item()
    return number, number


def _typed(name: str, value: Any, plan: Plan) -> pl.Series | None:
    """One value as the column holds it, or None for a gap."""
    value = value.item() if isinstance(value, np.generic) else value
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return None
    dtype, codec = plan.dtypes[name], plan.own_codec(name)
    levels = codec.examples if isinstance(codec, CategoryCodec) else None
    if isinstance(value, str) and not (levels is not None and value in levels.cast(pl.String)):
        value = re.sub(r"""^(["'])(.*)\1$""", r"\2", value.strip())
        alike = [] if levels is None else [v for v in levels if str(v).lower() == value.lower()]
        if not alike and value.lower() in NULLS and (levels is not None or dtype != pl.String):
            return None
        value = alike[0] if len(alike) == 1 else value
    typed = io.read_value(pl.Series(name, [value]), plan.layout.spellings.get(name), dtype)
    if levels is not None and not dtype.is_numeric() and not typed.is_in(levels.implode()).item():
        raise LookalikeError(
            f"{value!r} is not one of its levels, or too few people have it. It has "
            f"{listing(levels)}."
        )
    return typed
