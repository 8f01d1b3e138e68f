"""Recognising personal details by their content, and by their header."""

import re
from functools import cache

import polars as pl

from lookalike.schema.headers import NAME_WORDS, POSTCODES, THINGS, Header
from lookalike.schema.model import Detail
from lookalike.summaries import Summary

SAMPLE_SIZE = 300
EMAIL = r"^[^@\s]+@[^@\s]+\.\w+$"
STREET = (
    r"(?i)^\d+\w?,? .+ (street|st|road|rd|avenue|ave|lane|ln|drive|dr|way|boulevard|blvd|court|ct"
    r"|place|pl|square|terrace)\b|^\D+(stra(ss|ß)e|str\.|weg|gasse|straat) \d+|^\d+,? rue "
)
PHONE = r"^(\+\d[\d ().-]{7,18}\d|(\d[ .-])?(\(\d{2,5}\) ?|\d{3}[ .-])\d{3,4}[ .-]\d{4}( ?x\d+)?)$"
CODES = "|".join(
    f"^({pattern})$"
    for pattern in (
        r"\d{3}-\d\d-\d{4}",  # social security number
        r"\d{4}([ -]\d{4}){3}",  # card number
        r"[A-Z]{2}\d\d( ?[A-Z0-9]{4}){3,7} ?[A-Z0-9]{0,3}",  # IBAN
        r"\d{1,3}(\.\d{1,3}){3}",  # IP address
    )
)
SENTENCE = r"( \p{Ll}+\b.*){3}"  # three more words in lower case
NAME_SHAPE = r"^[\p{L}.'\-]+(,? [\p{L}.'\-()\x22]+){1,7}$"


def personal_detail(header: Header, summary: Summary) -> Detail | None:
    """The kind of personal detail that a column holds, if any."""
    values = summary.values
    if values.dtype != pl.String:
        is_long = values.dtype.is_numeric() and (values > 1e5).any()
        return header.detail if header.detail in ("phone", "code") and is_long else None
    sample = values.gather_every(len(values) // SAMPLE_SIZE + 1).str.strip_chars()
    if _share(sample, EMAIL) > 0.5:
        return "email"
    if _share(sample, f"{PHONE}|{CODES}") > 0.5 and not header.has(POSTCODES):
        return "phone" if _share(sample, PHONE) > 0.5 else "code"
    # "Street" may be paved or not, and "Phone" yes or no.
    numbered = _share(sample, r"\d") > 0.5
    if header.detail in ("address", "phone", "code") and (numbered or summary.rare_share > 0.5):
        return header.detail
    if header.detail in ("name", "first_name", "last_name"):
        return header.detail
    if _share(sample, STREET) > 0.5:
        return "address"
    return None if header.has(THINGS) else _name_by_content(header, sample)


def _share(sample: pl.Series, pattern: str) -> float:
    return int(sample.str.contains(pattern).sum()) / max(len(sample), 1)


def _name_by_content(header: Header, sample: pl.Series) -> Detail | None:
    """Names are known by how many of them hold a usual first name or surname."""
    expected = header.is_person or (len(header.words) == 1 and header.has(NAME_WORDS))
    several_words = _share(sample, NAME_SHAPE) > 0.8 and _share(sample, SENTENCE) < 0.5
    if len(sample) < (2 if expected else 5 if several_words else 20):
        return None
    first_names, last_names = _usual_names()
    words = [re.findall(r"[^\W\d_]+", text.lower()) for text in sample]
    if several_words:
        known = sum(not first_names.isdisjoint(text) for text in words) / len(words)
        both = sum(len((first_names | last_names) & set(text)) > 1 for text in words) / len(words)
        is_name = known > 0.2 if expected else known > 0.5 or (known > 0.3 and both > 0.1)
        return "name" if is_name else None
    lists: dict[Detail, frozenset[str]] = {"first_name": first_names, "last_name": last_names}
    for detail, names in lists.items():
        known = sum(len(text) == 1 and text[0] in names for text in words) / len(words)
        if known > (0.3 if expected else 0.6):
            return detail
    return None


@cache
def _usual_names() -> tuple[frozenset[str], frozenset[str]]:
    from faker.providers.person.en_US import Provider

    first_names, last_names = Provider.first_names, Provider.last_names
    return frozenset(map(str.lower, first_names)), frozenset(map(str.lower, last_names))
