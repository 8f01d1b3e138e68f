"""Durations as people write them: 59:03:12, 3 days 04:00:00, 1h 30m, PT1H30M."""

from typing import Literal, Self

import polars as pl

from lookalike.io.text_format import TextFormat, commonest
from lookalike.records import Record

SECONDS = {"d": 86_400, "h": 3_600, "m": 60, "s": 1}
MIN_COMPOUND_SHARE = 0.05  # of cells with two units. Other columns are numbers with a unit.
_WHOLE, _LAST = r"\d{1,9}", r"(?:\.\d{1,9})?"
_DAYS = rf"(?:(?P<d>{_WHOLE})(?P<d_after> ?d(?:ays?)?,? ?))?"
_CLOCK = (
    rf"^(?P<sign>-)?{_DAYS}(?P<h>{_WHOLE})(?P<h_after>:)(?P<m>[0-5]\d)"
    rf"(?:(?P<m_after>:)(?P<s>[0-5]\d{_LAST}))?(?P<s_after>)$"
)
_UNITS = (
    rf"(?i)^(?P<sign>-)?(?P<iso>P)?{_DAYS}T?"
    rf"(?:(?P<h>{_WHOLE})(?P<h_after> ?h(?:ou)?r?s?,? ?))?"
    rf"(?:(?P<m>{_WHOLE})(?P<m_after> ?m(?:in(?:ute)?s?)?,? ?))?"
    rf"(?:(?P<s>{_WHOLE}{_LAST})(?P<s_after> ?s(?:ec(?:ond)?s?)?))?$"
)


class Unit(Record):
    """How the days, hours, minutes or seconds of a duration are written."""

    seconds: int
    width: int  # the digits that the count is zero-padded to
    after: str
    after_one: str  # as in "1 day"
    is_optional: bool  # whether it is left out when it is zero


class DurationFormat(TextFormat):
    """A duration's units from the largest to the smallest, or none for ISO 8601."""

    type: Literal["duration"] = "duration"
    units: list[Unit]
    decimals: int = 0  # of the seconds

    @classmethod
    def find(cls, sample: pl.Series) -> Self | None:
        """Infer the format, unless the texts may be times of day or numbers with one unit."""
        if not sample.str.contains(r"(?i)^-?P?T?\d+ ?[:dhms]").mean() > 0.9:  # type: ignore[operator]
            return None
        fields = _fields(sample).filter(pl.any_horizontal(pl.col(*SECONDS).is_not_null()))
        if fields.height < 0.9 * len(sample):
            return None
        if fields["iso"].count() > fields.height / 2:
            return cls(units=[])
        counts = fields.select(pl.sum_horizontal(pl.col(*SECONDS).is_not_null())).to_series()
        is_clock = fields["h_after"].eq_missing(":").all() and not fields["d"].count()
        if (counts > 1).sum() < MIN_COMPOUND_SHARE * len(counts) or (
            is_clock and _seconds(fields).is_between(0, SECONDS["d"]).all()
        ):
            return None
        units = [_unit(fields, letter) for letter in SECONDS if fields[letter].count()]
        decimals = commonest(fields["s"].str.extract(r"\.(\d+)").str.len_chars(), 0)
        return cls(units=units, decimals=min(decimals, 6))

    def read(self, text: pl.Series) -> pl.Series:
        microseconds = (_seconds(_fields(text)) * 1e6).round().cast(pl.Int64, strict=False)
        return microseconds.cast(pl.Duration("us")).alias(text.name)

    def _format(self, values: pl.Series) -> pl.Series:
        if not self.units:
            return values.dt.to_string("iso")
        ticks, last = 10**self.decimals, self.units[-1]
        signed = pl.first().dt.total_microseconds() / 1e6
        left = total = (signed.abs() * ticks / last.seconds).round().cast(pl.Int64) * last.seconds
        pieces = [pl.when(signed < 0).then(pl.lit("-"))]
        for unit in self.units:
            count, rest = left // (unit.seconds * ticks), left % (unit.seconds * ticks)
            digits, is_shown = count.cast(pl.String).str.zfill(unit.width), count > 0
            if unit is last:
                is_shown = (left > 0) | (total == 0)
                if self.decimals:
                    digits += "." + rest.cast(pl.String).str.zfill(self.decimals)
            after = pl.when(count == 1).then(pl.lit(unit.after_one)).otherwise(pl.lit(unit.after))
            pieces.append(pl.when(is_shown | (not unit.is_optional)).then(digits + after))
            left = rest
        text = pl.concat_str(pieces, ignore_nulls=True).str.strip_chars_end(", :")
        return values.to_frame().select(pl.when(signed.is_not_null()).then(text)).to_series()


def _fields(text: pl.Series) -> pl.DataFrame:
    """Split texts into each unit's count and what follows it. Any other text gives only nulls."""
    clock, units = (text.str.extract_groups(own).struct.unnest() for own in (_CLOCK, _UNITS))
    clock = clock.with_columns(iso=pl.lit(None, pl.String))
    return pl.DataFrame([clock[own.name].zip_with(clock["h"].is_not_null(), own) for own in units])


def _seconds(fields: pl.DataFrame) -> pl.Series:
    parts = [pl.col(letter).cast(pl.Float64) * size for letter, size in SECONDS.items()]
    sign = pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    is_read = pl.any_horizontal(part.is_not_null() for part in parts)
    return fields.select(pl.when(is_read).then(sign * pl.sum_horizontal(parts))).to_series()


def _unit(fields: pl.DataFrame, letter: str) -> Unit:
    counts, texts = fields[letter], fields[f"{letter}_after"]

    def usual(after: pl.Series, default: str) -> str:
        """Prefer a text that separates the count from the next one, which the last one lacks."""
        inner = after.filter(after.str.contains("[ ,:]$"))
        return commonest(inner, commonest(after, default))

    after = usual(texts.filter(counts != "1"), "")
    is_in_clock = letter != "d" and fields["h_after"].eq_missing(":").any()
    return Unit(
        seconds=SECONDS[letter],
        width=2 if counts.str.contains(r"^0\d").any() or (is_in_clock and letter != "h") else 0,
        after=after,
        after_one=usual(texts.filter(counts == "1"), after),
        is_optional=counts.has_nulls() and not is_in_clock,
    )
