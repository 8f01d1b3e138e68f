"""The schema: what the user declares, and what inference fills in."""

import re
from collections.abc import Collection
from typing import Literal, Self

from pydantic import Field, FiniteFloat, field_validator, model_validator

from lookalike.errors import check_columns
from lookalike.io import Hint
from lookalike.records import Record
from lookalike.summaries import MIN_PEOPLE

Kind = Literal["number", "category", "time", "identifier", "personal", "text"]
Detail = Literal["name", "first_name", "last_name", "email", "address", "code"]

TIME_FORMAT = r"[^%]*(%(-?[dmHI]|[YybBaAMSpz]|:z|\.[369]?f)[^%]*)+"
# The kind that each optional field belongs to, and so implies
FIELD_KINDS: dict[str, Kind] = {
    "bounds": "number",
    "decimals": "number",
    "decimal_mark": "number",
    "levels": "category",
    "format": "time",
    "detail": "personal",
}


class Column(Record):
    """What one column means. Whatever is left out is inferred."""

    kind: Kind | None = None
    public: bool = False  # rare values need no protection
    bounds: tuple[FiniteFloat, FiniteFloat] | None = None
    decimals: int | None = Field(default=None, ge=0, le=12)
    decimal_mark: Literal[".", ","] | None = None
    levels: list[str] | None = Field(default=None, min_length=1)
    format: str | None = None
    detail: Detail | None = None

    @field_validator("levels", mode="before")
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
        if self.bounds and self.bounds[0] > self.bounds[1]:
            raise ValueError("the lower bound is above the upper one")
        return self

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
        match self.stated_kind:
            case None:
                return Hint()
            case "number" | "time" as kind:
                return Hint(kind, self.format, self.decimal_mark)
            case _:
                return Hint("label")


class Schema(Record):
    """What a table means. `person=None`, when given, says that every row is another person's."""

    columns: dict[str, Column] = {}
    person: str | None = None
    rules: list[str] = []
    find_rules: bool = True
    drawn_from_data: bool = False  # marks what `inspect` wrote

    @field_validator("person", mode="before")
    @classmethod
    def _null_is_none(cls, person: object) -> object:
        return None if person in ("", "~", "null", "none") else person

    def column(self, name: str) -> Column:
        """What is known of a column."""
        return self.columns.get(name, Column())

    def check_names(self, names: Collection[str]) -> None:
        """Refuse a schema that names a column which the table lacks."""
        check_columns([*self.columns, *filter(None, [self.person])], names, "The schema names")
