"""Names, email addresses and street addresses of fictitious people."""

from typing import Literal, Self

import polars as pl

from lookalike.arrays import Integers
from lookalike.columns.makers.locales import FAMILY_FIRST, pool
from lookalike.hashing import hashed, scrambled
from lookalike.records import Record
from lookalike.schema import Detail
from lookalike.summaries import Summary

DOMAINS = ["example.com", "example.net", "example.org"]  # reserved: mail to them reaches nobody
STREETS = ["Street", "Road", "Avenue", "Lane", "Drive", "Way", "Court", "Place"]


class Persona(Record):
    """One detail of a fictitious person. A row's name and email address match each other."""

    type: Literal["persona"] = "persona"
    detail: Detail
    surname_first: bool = False
    case: Literal["upper", "lower"] | None = None
    locale: str | None = None

    @classmethod
    def learn(cls, texts: Summary, detail: Detail, locale: str | None) -> Self:
        """Only the letter case and the order of names are taken from the column."""

        def mostly(pattern: str) -> bool:
            return texts.values.str.contains(pattern).sum() > len(texts.values) / 2

        upper, lower = mostly(r"\p{Lu}"), mostly(r"\p{Ll}")
        is_one_word = mostly(r"^[\p{Latin}\p{Cyrillic}'-]+$")
        if detail == "name" and mostly(r"^([a-z]+|[!-~]*[\d._][!-~]*)$"):  # jsmith, J.Smith42
            detail = "login"
        return cls(
            detail="last_name" if detail == "name" and is_one_word else detail,
            locale=locale,
            surname_first=mostly(","),
            case=None if upper == lower else "upper" if upper else "lower",
        )

    def make(self, numbers: Integers, seed: int, sexes: Integers | None = None) -> pl.Series:
        """Generate the detail for each row number. First names match `sexes` where known."""
        chance, locale = hashed(numbers, seed), self.locale
        if locale and self.detail in ("address", "phone"):
            values = pool(locale, "street_address" if self.detail == "address" else "phone_number")
            return values.gather(scrambled(numbers, [len(values)], seed)[0])
        first, last = self._names(numbers, seed, "")
        for sex, ending in enumerate(("_female", "_male"), 1) if sexes is not None else ():
            suits = pl.Series(sexes) == sex
            own_first, own_last = self._names(numbers, seed, ending)
            first, last = own_first.zip_with(suits, first), own_last.zip_with(suits, last)
        match self.detail:
            case "first_name":
                made = first
            case "last_name":
                made = last
            case "email" | "login":
                local = (first + "." + last).str.to_lowercase()
                local = local.str.normalize("NFKD").str.replace_all("[^a-z.]", "")
                local = local.str.replace(r"^\..*|.*\.$", "user")  # a name in another script
                domain = pl.Series(DOMAINS).gather(chance % len(DOMAINS))
                made = local + pl.Series(numbers + 10).cast(pl.String)
                made = made + "@" + domain if self.detail == "email" else made
            case "address":
                street = pool(None, "last_name").gather(chance % len(pool(None, "last_name")))
                kind = pl.Series(STREETS).gather((chance >> 20) % len(STREETS))
                house = pl.Series((chance >> 30) % 999 + 1).cast(pl.String)
                made = house + " " + street + " " + kind
            case _:
                between = ", " if self.surname_first else FAMILY_FIRST.get(str(locale)[:2])
                made = first + " " + last if between is None else last + between + first
        if self.case:
            made = made.str.to_uppercase() if self.case == "upper" else made.str.to_lowercase()
        return made

    def _names(self, numbers: Integers, seed: int, ending: str) -> list[pl.Series]:
        """Pick first names and surnames. In some languages the surname also depends on sex."""
        lists = [pool(self.locale, f"first_name{ending}")]
        lists.append(pool(self.locale, f"last_name{ending}" if self.locale else "last_name"))
        picks = scrambled(numbers, list(map(len, lists)), seed)
        return [names.gather(pick) for names, pick in zip(lists, picks, strict=True)]
