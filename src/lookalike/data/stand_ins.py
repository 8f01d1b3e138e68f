"""Plausible rows in place of a table that has too few people to be learned.

Only the number of rows and the kind of each column are taken from the real table.
"""

import re
import string
import uuid
import zlib
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from lookalike import io
from lookalike.columns import from_numbers
from lookalike.columns.makers import Persona
from lookalike.columns.makers.free_text import SYLLABLES
from lookalike.io.sql_types import UUID
from lookalike.schema import Detail, Schema
from lookalike.schema.headers import NAME_WORDS, Header, word_set
from lookalike.schema.lookups import SECRETS
from lookalike.schema.personal import PHONE, personal_detail
from lookalike.schema.standards import IP, URL
from lookalike.summaries import summarise

DAYS_TO_1980, DAYS_TO_2000 = 3_652, 10_957
BIRTHS = word_set("birth birthday birthdate born dob")
LOGINS = word_set("login username nickname handle")
BARRED = word_set("deleted disabled locked banned blocked archived suspended inactive expired")
USUAL_NUMBERS = {"age": 30, "year": 2000}  # from which such columns count up
HEX = "0123456789abcdef"
# The plainest value of each of a database's special types
FORMS = {"range": '{{"bounds": "empty"}}', "point": '{{"x": {}, "y": 0}}', "clock": "12:00:00"}
ANSWERS = [("Y", "N"), ("y", "n"), ("T", "F"), ("t", "f"), ("yes", "no"), ("Yes", "No"), ("F", "M")]


def made_up(table: io.Table, declared: Schema, locale: str | None) -> io.Table:
    """Replace every value but the foreign keys, which each sample draws.

    The names, login and mail address of a row are one person's.
    """
    keys = table.layout.keys
    if table.layout.columns >= {*keys.referring, *(n for names in keys.distinct for n in names)}:
        table = table.whole()
    maker = _Maker(table, declared, locale, zlib.crc32(table.name.encode()))
    names = (name for name in table.layout.dtypes if name not in keys.referring)
    columns = (maker.column(table.frame[name]).alias(name) for name in names)
    frame = table.frame.with_columns(columns)
    return replace(table, frame=frame, layout=table.layout.keeping({}))


@dataclass(frozen=True)
class _Maker:
    table: io.Table
    declared: Schema
    locale: str | None
    seed: int

    def column(self, real: pl.Series) -> pl.Series:
        """Make one column. A column without values stays so, and later columns get later times."""
        header, counts = Header.of(real.name), np.arange(1.0, len(real) + 1)
        if not real.count():
            return real
        if real.dtype == pl.String:
            return self._fitted(self._texts(real.drop_nulls(), header), real.name)
        if real.dtype in (pl.Date, pl.Datetime):
            later = DAYS_TO_2000 + counts + self.table.frame.get_column_index(real.name)
            days = DAYS_TO_1980 + 97 * counts if header.has(BIRTHS) else later
            return from_numbers(days, pl.Date()).cast(real.dtype)
        is_key = any(real.name in names for names in self.table.layout.keys.distinct)
        is_bit = real.dtype.is_integer() and not is_key and real.drop_nulls().is_in([0, 1]).all()
        if real.dtype == pl.Boolean or is_bit:
            return pl.Series([not header.has(BARRED)] * len(real)).cast(real.dtype)
        start = max((USUAL_NUMBERS.get(word, 0) for word in header.words), default=0)
        return from_numbers(start + counts, real.dtype)

    def _texts(self, real: pl.Series, header: Header) -> pl.Series:
        layout, numbers = self.table.layout, np.arange(self.table.frame.height)
        rng = np.random.default_rng([self.seed, zlib.crc32(real.name.encode())])

        def each(pattern: str) -> pl.Series:
            return pl.Series([pattern.format(number + 1) for number in numbers])

        def drawn(pieces: str | list[str], length: int) -> pl.Series:
            return pl.Series(["".join(rng.choice(list(pieces), length)) for _ in numbers])

        sql_type = layout.sql_types.get(real.name, io.SqlType())
        if sql_type.form in FORMS:
            return each(FORMS[sql_type.form])
        if sql_type.form in ("bits", "hex"):
            return drawn("01" if sql_type.form == "bits" else HEX, len(real[0]))
        if sql_type.labels and not sql_type.form:
            return pl.Series(sql_type.labels).gather(numbers % len(sql_type.labels))
        is_json = real.name in layout.json_columns or layout.dtypes[real.name].is_nested()
        if is_json or real.str.contains(r"(?s)^(\{.*\}|\[.*\])$").all():
            return each("[]" if real.str.starts_with("[").all() else "{{}}")
        if real.str.contains(UUID).all():
            return pl.Series([str(uuid.UUID(bytes=rng.bytes(16), version=4)) for _ in numbers])
        if real.str.contains(r"^[\da-f]{32,128}$").all():  # a digest, whose length is its method's
            return drawn(HEX, len(real[0]))
        if IP.passes(real).all():  # these addresses and numbers are reserved for examples
            return each("192.0.2.{}")
        if URL.passes(real).all():
            return each("https://example.com/{}")
        detail = self._detail(real, header)
        if detail == "phone" or real.str.contains(PHONE).all():
            return each("202-555-01{:02}")
        if detail == "code" or re.search(SECRETS, real.name.lower()):
            return drawn(string.ascii_letters + string.digits, 20)
        if detail:
            persona = Persona.learn(summarise(real), detail, self.locale)
            return persona.make(numbers, self.seed)
        if not any(real.name in names for names in layout.keys.distinct):
            for answers in (own for own in ANSWERS if real.is_in(own).all()):
                return each(answers[header.has(BARRED)])
        if real.str.contains(r"^\d+$").all():
            return each("{:05}")
        words = drawn(SYLLABLES, 3)
        if not real.str.contains(r"\p{Ll}").any():
            return words.str.to_uppercase()
        return words.str.to_titlecase() if real.str.contains(r"^\p{Lu}").all() else words

    def _detail(self, real: pl.Series, header: Header) -> Detail | None:
        """Find the personal detail of a column, for which a few values are little evidence."""
        found = self.declared.column(real.name).detail or personal_detail(header, summarise(real))
        if found != "email" and header.has(LOGINS):
            return "login"
        is_name = header.has(NAME_WORDS) and Header.of(self.table.name).names_a_person
        return found or ("name" if is_name else None)

    def _fitted(self, texts: pl.Series, name: str) -> pl.Series:
        """Cut texts to a declared length. What ends in a domain or a number keeps that end."""
        size = self.table.layout.sql_types.get(name, io.SqlType()).size
        if not size:
            return texts
        cut = texts.str.tail(size) if texts.str.contains(r"@|\d$").all() else texts.str.head(size)
        if cut.n_unique() < texts.n_unique():
            return pl.Series(np.arange(1, len(texts) + 1)).cast(pl.String).str.tail(size)
        return cut.str.strip_chars(". ")
