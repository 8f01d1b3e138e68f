"""Read cells as numbers or dates one by one, whatever their column was taken for."""

from typing import Literal

import polars as pl

from lookalike.io import times
from lookalike.io.numbers import NumberFormat
from lookalike.summaries import Summary

Reading = Literal["numbers", "dates"]
SAMPLE_SIZE = 300
FLAG = r"^\s*[<>≤≥~=]*\s*|\s*$"  # as in <0.5


def as_numbers(texts: pl.Series) -> pl.Series:
    """Read texts as floats, with the decimal mark that suits most. Other texts become null."""
    texts = texts.str.replace_all(FLAG, "")
    readings = [texts.cast(pl.Float64, strict=False).fill_nan(None)]
    if readings[0].count() == texts.count():  # no format can read more
        return readings[0]
    formats = filter(None, [NumberFormat.find(texts, "."), NumberFormat.find(texts, ",")])
    readings += [text_format.read(texts).cast(pl.Float64) for text_format in formats]
    return max(readings, key=pl.Series.count)


def as_dates(texts: pl.Series) -> pl.Series:
    """Read texts as times in the format that suits most, as floats. Other texts become null."""
    texts = texts.str.strip_chars()
    if not (formats := times.fitting_formats(texts.drop_nulls(), times.FORMATS)):
        return pl.Series(texts.name, [None] * len(texts), pl.Float64)
    read = times.TimeFormat.find(texts.drop_nulls(), formats[:1]).read(texts)
    read = read.cast(pl.Datetime) if read.dtype == pl.Date else read
    return read.to_physical().cast(pl.Float64)


def usual_reading(summary: Summary) -> Reading | None:
    """Say whether most cells of a column are numbers or dates."""
    if summary.dtype != pl.String:
        return "numbers" if summary.dtype.is_numeric() else "dates"
    levels = summary.levels.drop_nulls("value")
    places = pl.Series(range(0, summary.filled, summary.filled // SAMPLE_SIZE + 1))
    cells = levels["value"].gather(levels["rows"].cum_sum().search_sorted(places, "right"))
    if 2 * as_dates(cells).count() > len(cells):
        return "dates"
    return "numbers" if 2 * as_numbers(cells).count() > len(cells) else None
