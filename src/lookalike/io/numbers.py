"""Numbers as people write them: 1,234.50, 1.234,50, $12, (12.00), 7.5%, 80 kg."""

import re
from typing import Literal, Self

import numpy as np
import polars as pl

from lookalike.io.text_format import TextFormat, commonest

Mark = Literal[".", ","]
CURRENCY = r"(?:[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|JPY)\s?"
UNIT = r"\s?[^\d\s.,()+\-]{1,8}"
SPACERS = "'\N{RIGHT SINGLE QUOTATION MARK} "
MINUS_SIGN = "\N{MINUS SIGN}"
EXACT_INTEGERS = 2**53


def _pattern(mark: Mark) -> str:
    point, group = re.escape(mark), f"[{',' if mark == '.' else '.'}{SPACERS}]"
    grouped = rf"[1-9]\d{{0,2}}(?:(?:{group}\d{{3}})*|(?:,\d\d)*)(?P<thousands>{group})\d{{3}}"
    return (
        rf"^(?P<outer>[-+(])?(?P<prefix>{CURRENCY})?(?P<inner>-)?"
        rf"(?P<whole>{grouped}|[0-9]*)(?:{point}(?P<fraction>[0-9]+))?"
        rf"(?P<exponent>[eE][-+]?\d{{1,3}})?(?P<suffix>{UNIT})?\)?$"
    )


class NumberFormat(TextFormat):
    """A number's format: its separators, prefix, suffix, sign and minimum numbers of digits."""

    type: Literal["number"] = "number"
    mark: Mark = "."
    thousands: str = ""
    prefix: str = ""
    suffix: str = ""
    negative: Literal["-$1", "$-1", "($1)"] = "-$1"
    decimals: int = 0
    width: int = 0  # the digits that the whole part is zero-padded to

    @classmethod
    def find(cls, sample: pl.Series, mark: Mark) -> Self | None:
        """Infer the format from the texts of a sample that are numbers with this decimal mark."""
        text = sample.str.normalize("NFKC").str.replace(MINUS_SIGN, "-", literal=True)
        parts = text.str.extract_groups(_pattern(mark)).struct.unnest()
        parts = parts.filter((pl.col("whole") != "") | pl.col("fraction").is_not_null())
        # Texts that all start with + are phone numbers.
        if parts.is_empty() or parts["outer"].eq_missing("+").all():
            return None
        plain = parts.filter(pl.col("exponent").is_null())
        decimals = plain["fraction"].str.len_chars().fill_null(0).quantile(0.005, "lower")
        varied = plain["fraction"].str.len_chars().n_unique() > 1
        if varied and not plain["fraction"].str.ends_with("0").any():
            decimals = min(decimals or 0, 1)  # no trailing zeros, so the decimals are not padded
        padded = parts["whole"].filter(parts["whole"].str.contains(r"^0\d"))
        bracketed, inner = (parts["outer"] == "(").any(), parts["inner"].is_not_null().any()
        return cls(
            mark=mark,
            thousands=commonest(parts["thousands"], ""),
            prefix=commonest(parts["prefix"].fill_null("")),
            suffix=commonest(parts["suffix"].fill_null("")),
            negative="($1)" if bracketed else "$-1" if inner else "-$1",
            decimals=int(decimals or 0),
            width=commonest(padded.str.len_chars(), 0),
        )

    def read(self, text: pl.Series) -> pl.Series:
        values = self._cast(text) if self.mark == "." and not self.thousands else None
        if values is not None and values.null_count() == text.null_count():
            return values
        text = text.str.normalize("NFKC")  # full-width digits
        fits = text.str.replace(MINUS_SIGN, "-", literal=True).str.contains(_pattern(self.mark))
        signs = dict.fromkeys([*".,)", *SPACERS, self.prefix.strip(), self.suffix.strip()], "")
        signs |= {self.mark: ".", "(": "-", MINUS_SIGN: "-"}
        signs.pop("", None)
        return self._cast(text.set(~fits.fill_null(False), None).str.replace_many(signs))

    def _cast(self, plain: pl.Series) -> pl.Series:
        """Cast to floats, or to exact integers if all values are whole."""
        floats = plain.cast(pl.Float64, strict=False)
        floats = floats.set(~floats.is_finite().fill_null(True), None)
        if self.decimals or not (floats % 1 == 0).all():
            return floats
        integers = plain.cast(pl.Int64, strict=False)
        if integers.null_count() == floats.null_count():
            return integers
        return floats.cast(pl.Int64) if (floats.abs() < EXACT_INTEGERS).all() else floats

    def _format(self, values: pl.Series) -> pl.Series:
        text = values.abs().cast(pl.String)
        if self.decimals and len(tiny := text.str.contains("e-", literal=True).arg_true()):
            text = text.scatter(tiny, [np.format_float_positional(abs(x)) for x in values[tiny]])
        digits = pl.col("text")
        if values.dtype.is_float() or self.decimals or self.thousands or self.width:
            parts = digits.str.split_exact(".", 1).struct
            whole = parts[0].str.zfill(self.width)
            if self.thousands:
                grouped = whole.str.reverse().str.replace_all(r"(\d{3})\B", "${1}" + self.thousands)
                whole = grouped.str.reverse()
            fraction = parts[1].fill_null("").str.strip_chars_end("0")
            fraction = fraction.str.pad_end(self.decimals, "0")
            digits = pl.when(fraction == "").then(whole).otherwise(whole + self.mark + fraction)
            digits = pl.when(pl.col("text").str.contains("e")).then("text").otherwise(digits)
        before, after = self.negative.replace("$", self.prefix).split("1")
        sign = pl.when("negative").then(pl.lit(before)).otherwise(pl.lit(self.prefix))
        close = pl.when("negative").then(pl.lit(self.suffix + after)).otherwise(pl.lit(self.suffix))
        frame = pl.DataFrame({"text": text, "negative": values < 0})
        return frame.select(pl.concat_str(sign, digits, close)).to_series()
