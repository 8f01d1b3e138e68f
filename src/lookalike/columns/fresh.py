"""Identifiers, personal details and free text, which are generated and never stored."""

from typing import Annotated, Literal, Self

import numpy as np
import polars as pl
from pydantic import Field

from lookalike.columns.base import LEFT_EMPTY, Codec, Draw, Feature, Part, RealValues
from lookalike.columns.makers import FreeText, Network, Persona, Serial, Shape, Url, ValidCode
from lookalike.errors import LookalikeError
from lookalike.schema import Column
from lookalike.schema.readings import Reading, usual_reading
from lookalike.schema.standards import IP, URL, as_codes, standards_of
from lookalike.summaries import Shares, Summary

AnyMaker = Annotated[
    Serial | Shape | FreeText | Persona | ValidCode | Network | Url, Field(discriminator="type")
]


class FreshCodec(Codec):
    """Generates new values in the column's format. A model learns only which are missing."""

    type: Literal["fresh"] = "fresh"
    maker: AnyMaker
    missing: float
    pool: int | None  # the rounded number of distinct values, if values repeated
    stream: int = 0  # added to the seed, so that two columns with the same role differ
    reads_as: Reading | None = None  # what most real cells are, which the user is told

    @classmethod
    def build(
        cls, column: Column, summary: Summary, locale: str | None = None, *, is_sample: bool = False
    ) -> Self:
        dtype = summary.dtype
        if dtype != pl.String and not dtype.is_numeric():
            raise LookalikeError(
                f"new {dtype} values cannot be generated. Give the column `kind: time` or "
                "`public: true` in the schema."
            )
        texts = summary.present().map(as_codes)
        is_filled = texts.people >= summary.least or summary.filled > summary.rows / 2
        repeats = len(summary.values) < 0.9 * summary.filled
        return cls(
            dtype=dtype,
            # Count a value once however many people share it, so that a shared secret is not
            # learned as a pattern.
            maker=_maker(column, texts.once_per_value(), locale, dtype == pl.String, is_sample),
            missing=summary.missing_share if is_filled else 1,
            pool=int(float(f"{len(summary.values):.2g}")) if repeats else None,
            reads_as=usual_reading(summary),
        )

    @property
    def features(self) -> list[Feature]:
        return [Shares(shares=[1 - self.missing, self.missing] if 0 < self.missing < 1 else [1])]

    @property
    def role(self) -> str:
        """The personal detail that is generated, or "value" for any other column."""
        return self.maker.detail if isinstance(self.maker, Persona) else "value"

    def encode(self, values: pl.Series, rng: np.random.Generator) -> list[Part]:
        return [values.is_null().to_numpy().astype(np.int64) * (0 < self.missing < 1)]

    def decode(self, parts: list[Part], draw: Draw) -> pl.Series:
        count = len(draw.positions)
        numbers = draw.rng.integers(self.pool, size=count) if self.pool else draw.positions
        seed = draw.key + self.stream
        if isinstance(self.maker, Persona):
            values = self.maker.make(numbers, seed, draw.sexes)
        else:
            values = self.maker.make(numbers, seed)
        if self.dtype.is_numeric():  # integers stay 64-bit until it is known which rows are kept
            wide = pl.Int64 if self.dtype.is_integer() else pl.Float64
            values = values.str.replace(r"(.)-", "${1}")
            is_exact = isinstance(self.maker, ValidCode)
            values = (values if is_exact else values.str.head(18)).cast(wide)
        return values.set(pl.Series((parts[0] == 1) | (self.missing == 1)), None)

    @property
    def real_values(self) -> RealValues:
        if isinstance(self.maker, FreeText) and self.maker.words and self.missing < 1:
            words, people = len(self.maker.words), self.maker.fewest_people
            return RealValues(f"made anew from {words:,} common words", 0, people)
        return RealValues(str(self.remark))

    @property
    def remark(self) -> str | None:
        return "made anew" if self.missing < 1 else LEFT_EMPTY


def _maker(
    column: Column, texts: Summary, locale: str | None, is_text: bool, is_sample: bool
) -> AnyMaker:
    standards = standards_of(texts.values)
    if IP in standards:
        return Network.learn(texts)
    if URL in standards:
        return Url.learn(texts)
    may_overflow = not is_text and texts.values.str.contains(r"^-|^9\d{18}|\d{20}").any()
    if standards and not may_overflow and (valid := ValidCode.learn(texts, standards)):
        return valid
    if is_text and column.detail not in (None, "code") and (locale or column.detail != "phone"):
        return Persona.learn(texts, column.detail, locale)
    if column.kind == "identifier" and (serial := Serial.learn(texts, is_sample=is_sample)):
        return serial
    if column.kind == "identifier" and not is_text:  # hashes: negative, or of 19 digits or more
        return Serial(start=10**17, stride=899_999_963, shuffled=10**9)
    if is_text and column.kind in ("text", "category") and FreeText.suits(texts):
        return FreeText.learn(texts)
    return Shape.learn(texts)
