"""Recognising personal details by their content, and by their header."""

import polars as pl

from lookalike.schema.headers import NAME_WORDS, POSTCODES, Header
from lookalike.schema.model import Detail
from lookalike.schema.names import name_detail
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
RUN = r"\p{Lu}\p{Ll}{2,}|\d+|\p{Lu}+|\p{Ll}+|[^\d\p{L}]+"  # a word, or one class of character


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
    if header.names_a_thing:
        return None
    if _are_secrets(sample):
        return "code"
    is_expected = header.is_person or (len(header.words) == 1 and header.has(NAME_WORDS))
    return name_detail(sample.to_list(), is_expected=is_expected)


def _share(sample: pl.Series, pattern: str) -> float:
    return int(sample.str.contains(pattern).sum()) / max(len(sample), 1)


def _are_secrets(sample: pl.Series) -> bool:
    """Keys, tokens, hashes and passwords keep changing between digits and letters."""
    changes = sample.str.count_matches(RUN) / sample.str.len_chars()
    has = sample.str.contains
    is_token = has(r"[A-Za-z\d]{12}") & has(r"^\S{16,}$") & has("[A-Za-z]") & (changes >= 0.25)
    is_mixed = has("[a-z]") & has("[A-Z]") & ~has("^[A-Z][a-z]{3}")
    is_password = has(r"^\S{8,}$") & is_mixed & (changes >= 0.55)
    return bool(((is_token | is_password) & has(r"\d")).sum() > len(sample) / 2)
