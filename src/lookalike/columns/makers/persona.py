"""Names, mail addresses and street addresses of people who are made up."""

from functools import cache
from typing import Literal, Self

import polars as pl

from lookalike.columns.makers.scramble import hashed, scrambled
from lookalike.records import Record
from lookalike.schema import Detail
from lookalike.summaries import Integers, Summary

DOMAINS = ["example.com", "example.net", "example.org"]  # reserved: mail to them reaches nobody
STREETS = ["Street", "Road", "Avenue", "Lane", "Drive", "Way", "Court", "Place"]


class Persona(Record):
    """One detail of a made-up person. A row's name and mail address are the same person's."""

    type: Literal["persona"] = "persona"
    detail: Detail
    surname_first: bool = False
    case: Literal["upper", "lower"] | None = None

    @classmethod
    def learn(cls, texts: Summary, detail: Detail) -> Self:
        """Only the letter case and the order of names are taken from the column."""

        def mostly(pattern: str) -> bool:
            return texts.values.str.contains(pattern).sum() > len(texts.values) / 2

        upper, lower = mostly(r"\p{Lu}"), mostly(r"\p{Ll}")
        return cls(
            detail="last_name" if detail == "name" and not mostly(r"\S\s") else detail,
            surname_first=mostly(","),
            case=None if upper == lower else "upper" if upper else "lower",
        )

    def make(self, numbers: Integers, key: int) -> pl.Series:
        """The detail for each row number."""
        first_names, last_names = _names()
        picks = scrambled(numbers, [len(first_names), len(last_names)], key)
        first, last = first_names.gather(picks[0]), last_names.gather(picks[1])
        chance = hashed(numbers, key)
        match self.detail:
            case "first_name":
                made = first
            case "last_name":
                made = last
            case "email":
                domain = pl.Series(DOMAINS).gather(chance % len(DOMAINS))
                made = first + "." + last + pl.Series(numbers + 10).cast(pl.String) + "@" + domain
                made = made.str.to_lowercase()
            case "address":
                street = last_names.gather(chance % len(last_names))
                kind = pl.Series(STREETS).gather((chance >> 20) % len(STREETS))
                made = (
                    pl.Series((chance >> 30) % 999 + 1).cast(pl.String) + " " + street + " " + kind
                )
            case _:
                made = last + ", " + first if self.surname_first else first + " " + last
        if self.case:
            made = made.str.to_uppercase() if self.case == "upper" else made.str.to_lowercase()
        return made


@cache
def _names() -> tuple[pl.Series, pl.Series]:
    """Long lists, drawn evenly, so that a made-up name is seldom that of someone real."""
    from faker.providers.person.en import Provider as English
    from faker.providers.person.en_US import Provider as American

    return pl.Series(sorted(set(English.first_names))), pl.Series(sorted(American.last_names))
