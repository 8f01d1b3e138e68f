"""The schema: what the user declares, and what inference fills in."""

import math
import os
import re
from collections.abc import Collection, Mapping
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import Annotated, Literal, Self

import yaml
from pydantic import BeforeValidator, Field, FiniteFloat, field_validator, model_validator

from lookalike.errors import check_columns
from lookalike.io import Hint, Keys, replacing
from lookalike.records import Record
from lookalike.summaries import MIN_PEOPLE

Kind = Literal["number", "category", "time", "identifier", "personal", "text"]
Detail = Literal["name", "first_name", "last_name", "login", "email", "address", "phone", "code"]

TIME_FORMAT = r"[^%]*(%(-?[dmHI]|[YybBaAMSpz]|:z|\.[369]?f)[^%]*)+"
# The kind that each optional field belongs to, and so implies
FIELD_KINDS: dict[str, Kind] = {
    "bounds": "number",
    "decimals": "number",
    "step": "number",
    "decimal_mark": "number",
    "levels": "category",
    "format": "time",
    "detail": "personal",
}


# The words of the rule language
KEYWORDS = frozenset(
    [
        "if",
        "then",
        "else",
        "and",
        "or",
        "not",
        "is",
        "in",
        "between",
        "near",
        "null",
        "true",
        "false",
    ]
)


def quoted(name: str) -> str:
    """A column's name as a rule spells it."""
    return name if name.isidentifier() and name not in KEYWORDS else f"`{name}`"


def _null_is_none(value: object) -> object:
    return None if value in ("", "~", "null", "none") else value


def _rounded_up(bound: float, step: Fraction) -> float:
    """Round up to a multiple of a step, in exact decimal arithmetic."""
    return float(math.ceil(Fraction(str(bound)) / step) * step) if math.isfinite(bound) else bound


Bound = Annotated[FiniteFloat | None, BeforeValidator(_null_is_none)]
Name = Annotated[str | None, BeforeValidator(_null_is_none)]


class Column(Record):
    """What one column means. Whatever is left out is inferred."""

    kind: Annotated[Kind | None, BeforeValidator(_null_is_none)] = None
    public: bool = False  # rare values need no protection
    bounds: tuple[Bound, Bound] | None = None  # either may be left open
    step: FiniteFloat | None = Field(default=None, gt=0)
    decimals: int | None = Field(default=None, ge=0, le=12)
    decimal_mark: Literal[".", ","] | None = None
    levels: list[str] | None = Field(default=None, min_length=1)
    format: str | None = None
    detail: Detail | None = None
    placeholders: list[str] | None = None  # numbers or dates that stand for something else

    @field_validator("levels", "placeholders", mode="before")
    @classmethod
    def _as_text(cls, levels: object) -> object:
        return [str(level) for level in levels] if isinstance(levels, list | tuple) else levels

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        for name, kind in FIELD_KINDS.items():
            if getattr(self, name) is not None and kind != self.stated_kind:
                raise ValueError(f"`{name}` belongs to the kind {kind}, not {self.stated_kind}")
        if self.format is not None and not re.fullmatch(TIME_FORMAT, self.format):
            raise ValueError("a format is made of %Y %y %m %b %B %d %a %A %H %I %M %S %.f %p %z")
        if self.span[0] > self.span[1]:
            raise ValueError("the lower bound is above the upper one")
        return self

    @property
    def span(self) -> tuple[float, float]:
        """The bounds, which are infinite where there is none.

        If the precision is known, each is moved inwards to the nearest value that the column can
        hold, so that rounding cannot cross it.
        """
        low, high = self.bounds or (None, None)
        span = -math.inf if low is None else low, math.inf if high is None else high
        if not self.step and self.decimals is None:
            return span
        step = Fraction(str(self.step or f"1e-{self.decimals}"))
        first, last = _rounded_up(span[0], step), 0 - _rounded_up(-span[1], step)
        return (first, last) if first <= last else span

    @property
    def stated_kind(self) -> Kind | None:
        """The kind that is declared, or that another field implies."""
        implied = (kind for name, kind in FIELD_KINDS.items() if getattr(self, name) is not None)
        return self.kind or next(implied, None)

    @property
    def is_learned(self) -> bool:
        """Whether its values are learned, and not made anew."""
        return self.public or self.kind in ("number", "category", "time")

    @property
    def least_people(self) -> int:
        """How many people must share a value for it to be kept."""
        return 1 if self.public else MIN_PEOPLE

    @property
    def hint(self) -> Hint:
        """What the reader of text needs to know."""
        kind = self.stated_kind
        if kind == "number" or kind == "time":
            return Hint(kind, self.format, self.decimal_mark)
        return Hint("label") if kind else Hint()


Columns = Mapping[str, Column]


class Schema(Keys):
    """What a table means, or under `tables` what each of several means.

    For one table, `person` is a column, and a stated None says that every row is another person's.
    For several, it is the table whose rows are people.

    >>> print(Schema(columns={"age": {"bounds": [0, 110]}}).to_yaml(), end="")
    columns:
      age:
        bounds: [0.0, 110.0]
    """

    columns: dict[str, Column] = {}
    person: Name = None
    rows_per_person: int | None = Field(default=None, ge=1, le=10_000)  # the cap under --epsilon
    locale: Name = None  # of made-up names, addresses and phone numbers
    sequence_key: Name = None  # rows that agree in it form one sequence
    sequence_index: Name = None  # the time or number that orders them
    public: bool = False  # among related tables: it is kept as it is
    rules: list[str] = []
    find_rules: bool = True
    drawn_from_data: bool = False  # marks what `inspect` wrote
    tables: dict[str, "Schema"] = {}
    find_keys: bool = True

    def to_yaml(self) -> str:
        """Return the schema as the text of a schema file."""
        stated = self.model_dump(mode="json", exclude_unset=True)
        return yaml.safe_dump(stated, default_flow_style=None, allow_unicode=True, sort_keys=False)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the schema file, which `--schema` and `schema=` take."""
        with replacing(Path(path)) as scratch:
            scratch.write_text(self.to_yaml(), encoding="utf-8")

    def table(self, name: str) -> "Schema":
        """Return what is known of one of several tables."""
        return self.tables.get(name) or Schema()

    def column(self, name: str) -> Column:
        """What is known of a column."""
        return self.columns.get(name) or Column()

    @property
    def is_sequence(self) -> bool:
        """Whether its rows follow one another."""
        return bool(self.sequence_key or self.sequence_index)

    def check_names(self, names: Collection[str]) -> None:
        """Refuse a schema that names a column which the table lacks."""
        single = filter(None, [self.person, self.sequence_key, self.sequence_index])
        named = [*self.columns, *single, *self.referring, *chain(*self.distinct)]
        check_columns(named, names, "The schema names")
