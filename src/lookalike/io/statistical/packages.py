"""How SPSS, Stata and SAS differ: in their names, their limits and their ways to hold times."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Literal

TimeKind = Literal["date", "datetime", "time"]
SECOND, DAY = 10**6, 86_400 * 10**6  # in microseconds


@dataclass(frozen=True)
class TimeUnit:
    """How a package holds one kind of time: as a number, which only its format marks as a time."""

    microseconds: int  # in a step of 1
    usual_format: str
    formats: str  # a pattern that matches each format of this kind


@dataclass(frozen=True)
class Package:
    """The conventions of one statistical package."""

    name: str
    epoch: date
    times: Mapping[TimeKind, TimeUnit]  # the first that matches a format applies
    illegal: str  # a pattern that matches what a name cannot hold
    reserved: str  # a pattern that matches the names that need a prefix
    name_bytes: int
    label_bytes: int
    value_label_bytes: int
    text_bytes: float
    largest: float

    def time_kind(self, display_format: str | None) -> TimeKind | None:
        """Return the kind of time that a display format shows, if it shows a time."""
        units = self.times.items()
        return next((k for k, u in units if re.fullmatch(u.formats, display_format or "")), None)

    def valid_names(self, names: Sequence[str]) -> list[str]:
        """Make the names valid, and distinct in any letter case. Valid names are served first."""
        stems = {name: self._valid_name(name) for name in names}
        chosen, taken = {}, set()
        for name in sorted(names, key=lambda name: stems[name] != name):
            new, number = stems[name], 1
            while self._folded(new) in taken:
                number += 1
                new = f"{cut(stems[name], self.name_bytes - 1 - len(str(number)))}_{number}"
            chosen[name] = new
            taken.add(self._folded(new))
        return [chosen[name] for name in names]

    def _folded(self, name: str) -> str:
        return name if self is STATA else name.casefold()

    def _valid_name(self, name: str) -> str:
        stem = "_".join(filter(None, re.split(self.illegal, name)))
        is_reserved = not (stem[:1].isalpha() or stem[:1] == "_") or re.match(self.reserved, stem)
        return cut(f"v_{stem}" if is_reserved else stem, self.name_bytes).rstrip(".")


def cut(text: str, size: int) -> str:
    """Shorten a text to so many bytes of UTF-8, without splitting a character."""
    return text.encode()[:size].decode(errors="ignore")


SPSS = Package(
    name="SPSS",
    epoch=date(1582, 10, 14),
    times={
        "date": TimeUnit(SECOND, "DATE11", r"([AEJS]?DATE|[QM]O?YR|WKYR)[\d.]*"),
        "datetime": TimeUnit(SECOND, "DATETIME20", r"(DATETIME|YMDHMS)[\d.]*"),
        "time": TimeUnit(SECOND, "TIME8", r"[DM]?TIME[\d.]*"),
    },
    illegal=r"[^\w.@#$]+",
    reserved=r"(?i)_|(all|and|by|eq|ge|gt|le|lt|ne|not|or|to|with)\.*$",
    name_bytes=64,
    label_bytes=255,
    value_label_bytes=120,
    text_bytes=32_767,
    largest=1.79e308,
)
STATA = Package(
    name="Stata",
    epoch=date(1960, 1, 1),
    times={
        "date": TimeUnit(DAY, "%td", r"%-?t?d.*"),
        "time": TimeUnit(SECOND // 1_000, "%tcHH:MM:SS", r"%-?t[cC][HhMmSsAaPp:._]+"),
        "datetime": TimeUnit(SECOND // 1_000, "%tc", r"%-?t[cC].*"),
    },
    illegal=r"\W+",
    reserved=r"(_all|_b|byte|_coef|_cons|double|float|if|in|int|long|_n|_N|_pi|_pred|_rc|_skip"
    r"|str\d+|strL|using|with)$",
    name_bytes=32,
    label_bytes=80,
    value_label_bytes=32_000,
    text_bytes=2e9,
    largest=8.98e307,
)
SAS = Package(
    name="SAS",
    epoch=date(1960, 1, 1),
    times={
        "date": TimeUnit(
            DAY,
            "DATE9",
            r"(DATE|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQ)[BCDNPS]?|MONYY|YYMON|JULIAN|NLDATE"
            r"|(WEEK|WORD)DAT[EX]|(B|E|IS)8601DA)[\d.]*",
        ),
        "datetime": TimeUnit(
            SECOND, "DATETIME20", r"(DATETIME|(DATE|MDY)AMPM|DTDATE|NLDATM|(B|E|IS)8601D[NT])[\d.]*"
        ),
        "time": TimeUnit(SECOND, "TIME8", r"(TIME(AMPM)?|HHMM|MMSS|TOD|(B|E|IS)8601TM)[\d.]*"),
    },
    illegal=r"[^A-Za-z0-9_]+",
    reserved=r"(?i)_(n|error|numeric|character|all)_$",
    name_bytes=32,
    label_bytes=256,
    value_label_bytes=0,
    text_bytes=32_767,
    largest=7.2e75,
)
PACKAGES = {"sav": SPSS, "dta": STATA, "xpt": SAS, "sas7bdat": SAS}
