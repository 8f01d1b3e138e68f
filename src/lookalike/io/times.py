"""Dates and times as people write them: 2024-01-31, 31/01/2024, Jan 31, 2024 3:05 PM."""

import re
from itertools import product
from typing import Literal, Self

import polars as pl

from lookalike.io.text_format import TextFormat, commonest

YEARS = (1700, 2300)  # outside these, digits that parse as a date are something else
OFFSET = r"(:\d\d(?:\.\d+)?)(\s?(?:Z|UTC|GMT|[-+][0-9]{2}(?::?[0-9]{2})?))$"
_DATES = [
    *(f"%Y{s}%m{s}%d" for s in "-/."),
    *(f"%d{s}%m{s}{y}" for s in "/-" for y in ("%Y", "%y")),
    *(f"%m{s}%d{s}{y}" for s in "/-" for y in ("%Y", "%y")),
    *("%d.%m.%Y", "%d.%m.%y", "%Y-%m", "%Y/%m", "%m/%Y", "%Y年%m月%d日", "%Y%m%d"),
    *(f"%d{s}%b{s}{y}" for s in (" ", "-", "") for y in ("%Y", "%y")),
    *("%b %d, %Y", "%b %d %Y", "%B %d, %Y", "%B %d %Y", "%d %B %Y"),
    *("%a, %d %b %Y", "%A, %B %d, %Y"),
]
_CLOCKS = ["%H:%M:%S", "%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p"]
FORMATS = [
    *_DATES,
    *(f"{date} {clock}" for date, clock in product(_DATES, _CLOCKS) if "%d" in date),
    *(f"%Y-%m-%dT{clock}" for clock in _CLOCKS[:3]),
    "%Y%m%dT%H%M%S",
    *_CLOCKS,
]
COMPACT_FORMATS = ["%d%m%Y", "%m%d%Y"]  # tried only for columns that are known to hold dates

_FIELDS = {"Y": r"\d{4}", "y": r"\d\d", ".f": r"(?:\.\d+)?", "p": "[AaPp][Mm]"}
_FIELDS |= dict.fromkeys("ab", "[A-Za-z]{3}") | dict.fromkeys("AB", "[A-Za-z]{3,9}")
_FIELDS |= dict.fromkeys("MS", r"\d\d") | dict.fromkeys("dmHI", r"\d\d?")


def _pattern(format_: str) -> str:
    """Build a strict regular expression for a format. Polars alone reads 20 as the year 0020."""
    fields = _FIELDS | dict.fromkeys("dmH", r"\d\d") if re.search("%[dmY]%", format_) else _FIELDS
    pieces = re.split(r"%-?(\.\d?f|.)", format_)
    return "".join(
        fields.get(re.sub(r"\d", "", piece), ".+") if index % 2 else piece.replace(".", r"\.")
        for index, piece in enumerate(pieces)
    ).join("^$")


def parse(text: pl.Series, format_: str) -> pl.Series:
    """The times that a format reads, with null for texts that are not in it."""
    text = text.set(~text.str.contains(_pattern(format_)).fill_null(False), None)
    if not re.search("%[Yy]", format_):
        return text.str.to_time(format_, strict=False)
    has_clock = re.search("%-?[HI]", format_)
    times = text.str.strptime(pl.Datetime("us") if has_clock else pl.Date, format_, strict=False)
    if "%y" in format_:  # the parser reads 55 as 2055, but it is more likely a year of birth
        times = times.zip_with(times.dt.year() < 2045, times.dt.offset_by("-100y"))
    return times


def fitting_formats(sample: pl.Series, formats: list[str]) -> list[str]:
    """The formats that read the most texts of a sample: none, one, or if ambiguous several."""
    text = sample.str.replace(OFFSET, "${1}")
    shapes = text.str.replace_all(r"\d", "0").str.replace_all("[A-SU-Za-z]", "a").unique()
    if not shapes.str.contains("0[^.]*[-/:.T年 a].*0|^0{8}$").any():
        return []
    probes = text.gather_every(len(text) // 8 + 1)
    candidates = [f for f in formats if any(map(re.compile(_pattern(f)).match, probes))]
    counts = {f: _plausible(parse(text, f)) for f in candidates}
    return [f for f, count in counts.items() if count == max(counts.values()) > 0]


def _plausible(times: pl.Series) -> int:
    is_clock = times.dtype == pl.Time
    return times.count() if is_clock else int(times.dt.year().is_between(*YEARS).sum())


class TimeFormat(TextFormat):
    """One or more strftime formats, of which the first is written, and a fixed UTC offset."""

    type: Literal["time"] = "time"
    formats: list[str]
    offset: str = ""  # as it is written: Z, +01:00

    @classmethod
    def find(cls, sample: pl.Series, formats: list[str]) -> Self:
        """Infer the zero padding, decimals and UTC offset of a sample whose formats are known."""
        offset = commonest(sample.str.extract(OFFSET, 2), "")
        text, first = sample.str.replace(OFFSET, "${1}"), formats[0]
        times = parse(text, first)
        styles = [first.replace("%.f", fraction) for fraction in ("%.3f", "%.6f", "%.f")]
        for field in "dmHI":
            styles += [style.replace(f"%{field}", f"%-{field}") for style in styles]
        styles = list(dict.fromkeys(styles))
        style = max(styles, key=lambda style: (times.dt.to_string(style) == text).sum())
        return cls(formats=[style, *formats[1:]], offset=offset)

    def read(self, text: pl.Series) -> pl.Series:
        local = text.str.replace(OFFSET, "${1}") if self.offset else text
        readings = [parse(local, re.sub(r"%\.\df", "%.f", f)) for f in self.formats]
        times = pl.select(pl.coalesce(readings)).to_series()
        if self.offset and times.dtype == pl.Datetime:
            ahead = _minutes(text.str.extract(OFFSET, 2).fill_null(self.offset))
            shift = _minutes(pl.Series([self.offset])).item() - ahead
            times = times + (shift * 60_000_000).cast(pl.Duration("us"))
        return times.alias(text.name)

    def _format(self, values: pl.Series) -> pl.Series:
        has_clock = "%M" in self.formats[0]  # a date alone takes no offset
        return values.dt.to_string(self.formats[0] + self.offset * has_clock)


def _minutes(offsets: pl.Series) -> pl.Series:
    """Minutes ahead of UTC."""
    digits = offsets.str.replace_all(r"\D", "").str.pad_end(4, "0").cast(pl.Int64)
    return (digits // 100 * 60 + digits % 100) * (1 - 2 * offsets.str.contains("-").cast(pl.Int64))
