"""Recognise columns of personal details by their content and their header."""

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
    sample = sample_of(values).str.strip_chars()
    if share_matching(sample, EMAIL) > 0.5:
        return "email"
    if share_matching(sample, f"{PHONE}|{CODES}") > 0.5 and not header.has(POSTCODES):
        return "phone" if share_matching(sample, PHONE) > 0.5 else "code"
    # The header is not enough: "Street" may hold paved or gravel, and "Phone" yes or no.
    numbered = share_matching(sample, r"\d") > 0.5
    if header.detail in ("address", "phone", "code") and (numbered or summary.rare_share > 0.5):
        return header.detail
    if header.detail in ("name", "first_name", "last_name"):
        return header.detail
    if share_matching(sample, STREET) > 0.5:
        return "address"
    if header.names_a_thing:
        return None
    if are_secrets(sample).sum() > len(sample) / 2:
        return "code"
    is_expected = header.is_person or (len(header.words) == 1 and header.has(NAME_WORDS))
    return name_detail(sample.to_list(), is_expected=is_expected)


def sample_of(values: pl.Series) -> pl.Series:
    """Take evenly spaced values, at most `SAMPLE_SIZE` of them."""
    return values.gather_every(len(values) // SAMPLE_SIZE + 1)


def share_matching(texts: pl.Series, pattern: str) -> float:
    """The share of texts that match a regular expression."""
    return int(texts.str.contains(pattern).sum()) / max(len(texts), 1)


def are_secrets(sample: pl.Series) -> pl.Series:
    """For each text, whether it looks like a key, a token, a hash or a password.

    Such texts switch often between digits, lower case and upper case. The limits on switches per
    character are judgements: lower limits catch more secrets, and also more product codes.
    """
    changes = sample.str.count_matches(RUN) / sample.str.len_chars()
    has = sample.str.contains
    is_token = has(r"[A-Za-z\d]{12}") & has(r"^\S{16,}$") & has("[A-Za-z]") & (changes >= 0.25)
    is_mixed = has("[a-z]") & has("[A-Z]") & ~has("^[A-Z][a-z]{3}")
    is_password = has(r"^\S{8,}$") & is_mixed & (changes >= 0.55)
    return (is_token | is_password) & has(r"\d")
