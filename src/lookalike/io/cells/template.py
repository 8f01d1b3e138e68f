"""Numbers with flags or units, and pairs of numbers: <0.5, 12 mg, 120/80, 47.61, -122.33."""

from typing import Literal, Self

import polars as pl

from lookalike.io import times
from lookalike.io.cells.base import (
    MIN_REPEATS,
    Parts,
    Spellings,
    Structure,
    Survey,
    borrowed,
    rare_share,
    spelled,
)
from lookalike.io.durations import DurationFormat
from lookalike.io.numbers import CURRENCY, NumberFormat
from lookalike.io.text_format import BLANK_WORDS, commonest, sample_of, without_blanks

SLOT = "#"  # stands for a number in a form
LIMIT = r"^[<>≤≥]"
_NUMBER = r"[-+]?[0-9]+(?:[.,][0-9]+)*(?:[eE][-+]?[0-9]+)?"
_BEFORE = rf"(?:[<>≤≥~≈=±*(\[]{{1,2}} ?|(?i:ca\.?|approx\.?) ?|POINT ?\()?(?:{CURRENCY})?"
_BETWEEN = r" ?[-\u2013/x\u00d7±;] ?|, ?| |['\u2032] ?| ?\p{L}{1,4} "
_AFTER = r"(?: ?[^\d\s#]{1,12}| [^\s#]*/[^\s#]{1,8})?(?: \(?[HL*+!]{1,2}\)?)?"
PATTERN = (
    rf"^(?P<before>{_BEFORE})(?P<first>{_NUMBER})"
    rf"(?:(?P<between>{_BETWEEN})(?P<second>{_NUMBER}))??(?P<after>{_AFTER})$"
)
# These are judgements.
MOST_FORMS = 20  # that hold numbers. With more, the text beside the numbers is no unit.
MOST_LIMITS = 10  # the distinct values after a flag such as "<", if they are detection limits
FEW_VALUES = 20  # up to which whole cells make a good category
MOST_LEVELS = 200  # up to which they do so if few of them are rare
MOST_CODE_DIGITS = 6  # of bare pairs and of numbers joined to letters. Longer ones are identifiers.


class Template(Structure):
    """One or two numbers, and a category of forms such as "# mg", "#/#" or "negative".

    The first number keeps the column's name. A detection limit such as "<0.5" is a form of its
    own, and its number is the limit.
    """

    type: Literal["template"] = "template"
    form: str  # the name of the category
    numbers: list[str]  # the names of the numbers
    has_limits: bool = False
    blank: str | None = None  # the usual word for a missing value, such as NA
    decimals: dict[str, int] = {}  # for each form whose numbers always have the same precision

    @classmethod
    def find(cls, cells: pl.Series, survey: Survey) -> Self | None:
        """Return the structure of text cells that one format of numbers or times cannot read."""
        if not _needs_parts(cells):
            return None
        pieces = _pieces(cells).drop_nulls("text")
        numbered = pieces.drop_nulls("first")
        counts = numbered["form"].unique_counts()
        if (
            numbered["text"].n_unique() <= FEW_VALUES
            or pieces["form"].str.contains(r"^[^#]*\d[^#]*$").sum() > pieces.height / 20
            or rare_share(pieces["form"]) > 0.1
            or (counts >= MIN_REPEATS).sum() > MOST_FORMS
            or _are_codes(numbered)
            or not all(map(_are_numbers, numbered.select("first", "second")))
            or survey.are_personal(pieces.filter(pl.col("first").is_null())["text"])
        ):
            return None
        name, limits = cells.name, numbered.filter(pl.col("form").str.contains(LIMIT))["first"]
        blank = commonest(cells.filter(cells.str.contains(BLANK_WORDS)))
        has_pairs = numbered["second"].count() >= MIN_REPEATS
        found = cls(
            name=name,
            form=survey.new_name(f"{name}.form"),
            numbers=[name, survey.new_name(f"{name}.second")] if has_pairs else [name],
            blank=blank if survey.is_shared(name, cells.eq_missing(blank).to_numpy()) else None,
            has_limits=limits.n_unique() <= MOST_LIMITS and rare_share(limits) < 0.2,
        )
        return found.model_copy(update={"decimals": found._decimals(cells, survey)})

    def _decimals(self, cells: pl.Series, survey: Survey) -> dict[str, int]:
        *numbers, forms = self.split(cells)
        digits = numbers[0].str.extract(r"[.,](\d*)$").str.len_chars().fill_null(0)
        ranges = pl.DataFrame({"form": forms, "digits": digits}).group_by("form")
        fixed = ranges.agg(low=pl.min("digits"), high=pl.max("digits"), rows=pl.len())
        return {
            form: low
            for form, low, high, rows in fixed.drop_nulls().sort("form").rows()
            if low == high < 3 and form.count(SLOT) == 1 and rows >= FEW_VALUES
            if survey.is_shared(self.form, forms.eq_missing(form).to_numpy())
        }

    @property
    def parts(self) -> Parts:
        return {**dict.fromkeys(self.numbers, "number"), self.form: "category"}

    def split(self, cells: pl.Series) -> list[pl.Series]:
        pieces = _pieces(cells.cast(pl.String))
        forms = pieces["form"]
        if self.has_limits:
            forms = pieces["text"].zip_with(forms.str.contains(LIMIT).fill_null(False), forms)
        numbers = zip(self.numbers, ("first", "second"), strict=False)
        return [*(pieces[own].alias(name) for name, own in numbers), forms.alias(self.form)]

    def join(self, parts: pl.DataFrame, spellings: Spellings) -> pl.Series:
        forms = parts[self.form]
        texts = [self._written(borrowed(parts[name]), forms, spellings) for name in self.numbers]
        around = forms.str.splitn(SLOT, 3).struct.unnest()
        cells = around[:, 0]
        for text, after in zip([*texts, *texts], around[:, 1:], strict=False):
            cells = (cells + text + after).zip_with(after.is_not_null(), cells)
        return cells if self.blank is None else cells.fill_null(self.blank)

    def _written(self, values: pl.Series, forms: pl.Series, spellings: Spellings) -> pl.Series:
        """Write numbers, each with the decimals of its form: 70.5 kg, but 155 lb."""
        text, spelling = spelled(values, spellings).cast(pl.String), spellings.get(values.name)
        if isinstance(spelling, NumberFormat):
            for decimals in set(self.decimals.values()):
                own = spelling.model_copy(update={"decimals": decimals})
                applies = forms.is_in([f for f, d in self.decimals.items() if d == decimals])
                text = own.write(values.round(decimals)).zip_with(applies.fill_null(False), text)
        return text


def _pieces(cells: pl.Series) -> pl.DataFrame:
    """Return each cell's `text`, `first` and `second` number, and `form`. A word is a form too."""
    text = without_blanks(cells).alias("text")
    pieces = text.str.extract_groups(PATTERN).struct.unnest().with_columns(text)
    second = (pl.col("between") + SLOT).fill_null("")
    word = pl.col("text").str.replace_all(SLOT, "\N{FULLWIDTH NUMBER SIGN}")
    form = pl.concat_str("before", pl.lit(SLOT), second, "after").fill_null(word)
    return pieces.with_columns(form=form)


def _needs_parts(cells: pl.Series) -> bool:
    """Whether cells with numbers are neither one format of numbers, nor levels, nor times."""
    sample = sample_of(cells)
    if sample.str.contains(PATTERN).sum() <= len(sample) / 5:
        return False
    unread = _unread(cells, sample)
    is_flagged = unread.str.contains(PATTERN).sum() >= min(MIN_REPEATS, cells.count() / 20)
    if not is_flagged and (unread.unique_counts() >= MIN_REPEATS).sum() < 2:
        return False
    if (
        len(unread) > cells.count() / 2
        and cells.n_unique() <= MOST_LEVELS
        and rare_share(cells) < 0.1
    ):
        return False
    clocks = times.fitting_formats(sample, times.FORMATS)
    is_time = clocks and times.parse(sample, clocks[0]).count() > len(sample) / 2
    return not (is_time or DurationFormat.find(sample))


def _unread(cells: pl.Series, sample: pl.Series) -> pl.Series:
    """Return the cells that the best single format of numbers cannot read."""
    odd = without_blanks(cells.filter(cells.cast(pl.Float64, strict=False).is_null())).drop_nulls()
    formats = _number_formats(sample) if len(odd) else []
    return min((odd.filter(f.read(odd).is_null()) for f in formats), key=len, default=odd)


def _number_formats(sample: pl.Series) -> list[NumberFormat]:
    """List the formats of a sample's numbers, one for each decimal mark that reads any."""
    return [found for mark in (".", ",") if (found := NumberFormat.find(sample, mark))]


def _are_numbers(texts: pl.Series) -> bool:
    """Whether nearly all runs of digits and marks read as numbers, which 10.1.0.0 does not."""
    sample = sample_of(texts)
    formats = _number_formats(sample) if len(sample) else []
    return max((f.read(sample).count() for f in formats), default=0) >= 0.95 * len(sample)


def _are_codes(pieces: pl.DataFrame) -> bool:
    """Whether the numbers may be parts of identifiers, as in 007A, 555-0142 or 12345678Z."""
    digits = pl.concat_str("first", "second", ignore_nulls=True)
    is_joined = pl.col("second").is_not_null() | pl.col("after").str.contains(r"^[-/]?\p{L}$")
    bare = pieces.filter(is_joined & digits.str.contains(r"^\d+$")).with_columns(digits=digits)
    padded = pieces.filter(pl.any_horizontal(pl.col("first", "second").str.contains(r"^0\d")))
    if padded.height > pieces.height / 100:
        return True
    is_long = (bare["digits"].str.len_chars() > MOST_CODE_DIGITS).sum() > bare.height / 10
    is_unique = bare["text"].n_unique() == bare.height >= MOST_LEVELS / 2
    return bare.height > pieces.height / 2 and (is_long or is_unique)
