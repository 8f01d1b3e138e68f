"""The standards that codes follow, such as IBAN or UUID, recognised from the values alone.

All check digits are validated and computed by python-stdnum.
"""

import ipaddress
import math
import re
import string
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from types import ModuleType
from urllib.parse import urlsplit

import polars as pl
from stdnum import cusip, damm, ean, iban, isbn, isin, iso6346, issn, lei, luhn, verhoeff
from stdnum.au import tfn
from stdnum.br import cnpj, cpf
from stdnum.cl import rut
from stdnum.cn import ric
from stdnum.de import idnr
from stdnum.es import ccc, dni, nie
from stdnum.fr import nir
from stdnum.gb import nhs
from stdnum.iso7064 import mod_11_2, mod_11_10, mod_97_10
from stdnum.it import codicefiscale
from stdnum.nl import bsn
from stdnum.no import fodselsnummer
from stdnum.pl import nip, pesel
from stdnum.pt import nif
from stdnum.ro import cnp
from stdnum.se import personnummer
from stdnum.tr import tckimlik
from stdnum.us import rtn, ssn

from lookalike.summaries.precision import is_whole

SAMPLE_SIZE = 200
PROBES = 12  # a standard that half of so many values fail is tried no further
NEARLY_ALL = 0.9
MAX_LUCK = 1e-7  # for one standard and one column; it takes eight values with one check digit
SEPARATOR = r"[ ./:{}+-]"
SERIAL = r"[A-Z]{0,8}\d{6,40}"  # the general schemes check the digits after any letters
IBAN = r"[A-Z]{2}\d\d[A-Z\d]{11,30}"
PORT = r"^([\d.]+)(:\d{1,5})$"  # an IPv4 address, and a port
LAST_TWO = (-2, -1)


@dataclass(frozen=True)
class Standard:
    """A rule by which a code is valid.

    It applies to the compact code, which is in upper case and has no separators.
    """

    name: str
    pattern: str  # of the compact code
    check: Callable[[str], bool] = bool  # what a code of that pattern must also pass
    # Sets the check characters at `places`. The code's length changes if none can fit.
    complete: Callable[[str], str] | None = None
    places: tuple[int, ...] = ()
    chance: float = 0.1  # that other text of the pattern passes
    has_more_rules: bool = False  # whether a completed code can still fail, as by an invalid date
    country: int = 0  # the number of leading letters that decide the layout of the rest
    digits: str = string.digits
    written: str = ""  # a pattern of the text itself, which the compact code no longer shows
    names_things: bool = False  # whether it is the code of a product or a page, not of a person

    def compact(self, texts: pl.Series) -> pl.Series:
        """The compact code of each text, or null if the text does not have the pattern."""
        codes = compacted(texts) if self.pattern else texts
        fits = codes.str.contains(f"^(?:{self.pattern or '.*'})$")
        fits &= texts.str.contains(self.written)
        return codes.set(~fits.fill_null(False), None)

    def passes(self, texts: pl.Series) -> pl.Series:
        """Flag the texts that are valid."""
        flags = [bool(code) and self.check(code) for code in self.compact(texts).to_list()]
        return pl.Series(flags, dtype=pl.Boolean)


def compacted(texts: pl.Series) -> pl.Series:
    """The texts in upper case and without separators."""
    return texts.str.replace_all(SEPARATOR, "").str.to_uppercase()


def _national(
    module: ModuleType,
    pattern: str,
    ending: Callable[[str], str] | None = None,
    places: tuple[int, ...] = (-1,),
    *,
    has_more_rules: bool = True,
    names_things: bool = False,
) -> Standard:
    """A standard of stdnum whose last characters are the `ending` of those before them."""
    calculate = ending or module.calc_check_digit
    return Standard(
        module.__name__.removeprefix("stdnum."),
        pattern,
        module.is_valid,
        lambda code: code[: places[0]] + calculate(code[: places[0]]),
        places,
        has_more_rules=has_more_rules,
        names_things=names_things,
    )


def _general(module: ModuleType, pattern: str = SERIAL) -> Standard:
    """A scheme of stdnum for digits of any length, of which the last checks the others."""

    def digits(code: str) -> str:
        return code.lstrip(string.ascii_uppercase)

    return Standard(
        module.__name__.removeprefix("stdnum."),
        pattern,
        lambda code: module.is_valid(digits(code)),
        lambda code: code[:-1] + module.calc_check_digit(digits(code[:-1])),
        (-1,),
    )


def _iban(
    country: str = "", account: Callable[[str], str] = str, places: tuple[int, ...] = ()
) -> Standard:
    """The IBAN, or that of a country whose `account` number has check digits of its own."""

    def complete(code: str) -> str:
        rest = account(code[4:])
        return code[:2] + mod_97_10.calc_check_digits(rest + code[:2]) + rest

    def check(code: str) -> bool:
        return iban.is_valid(code) if country else mod_97_10.is_valid(code[4:] + code[:4])

    return Standard(
        f"{country.lower()}.iban".lstrip("."),
        rf"{country}\d{{13,22}}" if country else IBAN,
        check,
        complete,
        (2, 3, *places),
        chance=0.011,
        has_more_rules=country == "BE",  # the bank must exist
        country=2,
    )


def _mod_11(body: str) -> int:
    """The number that makes the digits, weighted ..., 3, 2, 1, add up to a multiple of 11."""
    return -nhs.checksum(body + "0") % 11


def _cpf_ending(body: str) -> str:
    first = str(_mod_11(body) % 10)
    return first + str(_mod_11(body + first) % 10)


def _norwegian_ending(body: str) -> str:
    first = fodselsnummer.calc_check_digit1(body)
    return first + fodselsnummer.calc_check_digit2(body + first)


def _is_address(text: str) -> bool:
    with suppress(ValueError):
        return bool(ipaddress.ip_interface(re.sub(PORT, r"\1", text)))
    return False


def _is_url(text: str) -> bool:
    with suppress(ValueError):
        parts = urlsplit(text)
        return parts.port != 0 and bool(re.fullmatch(r"[\w.:-]+", parts.hostname or ""))
    return False


HEX = "0123456789ABCDEF"
# These two have no compact form, and their syntax leaves nothing to chance.
IP = Standard("ip", "", _is_address, chance=0, written=r"^[\da-fA-F]*[.:][\da-fA-F.:]+(/\d+)?$")
URL = Standard("url", "", _is_url, chance=0, written=r"^[a-zA-Z]+://\S+$", names_things=True)
# Where codes pass several standards, the earlier one is followed. A model file holds the names.
_STANDARDS = [
    IP,
    URL,
    Standard(
        "uuid",
        r"[\dA-F]{12}[1-8][\dA-F]{3}[89AB][\dA-F]{15}",
        chance=0.125,
        digits=HEX,
        written="^[^:]*$",
        names_things=True,
    ),
    Standard(
        "mac",
        r"[\dA-F]{12}",
        chance=0,
        digits=HEX,
        written=r"^\w\w([:-]\w\w){5}$|^\w{4}(\.\w{4}){2}$",
    ),
    _iban("ES", lambda bban: bban[:8] + ccc.calc_check_digits(bban) + bban[10:], (12, 13)),
    _iban("BE", lambda bban: f"{bban[:10]}{int(bban[:10]) % 97 or 97:02}", LAST_TWO),
    _iban(),
    _national(ean, r"\d{8}|\d{12,14}", has_more_rules=False, names_things=True),
    _national(nhs, r"\d{10}", lambda body: str(_mod_11(body)), has_more_rules=False),
    _national(
        bsn, r"\d{8,9}", lambda body: str(bsn.checksum(f"{body:0>8}0")), has_more_rules=False
    ),
    _national(isbn, r"\d{9}[\dX]", lambda body: "0123456789X"[_mod_11(body)], names_things=True),
    _national(issn, r"\d{7}[\dX]", names_things=True),
    _national(isin, r"[A-Z]{2}[A-Z\d]{9}\d", names_things=True),
    _national(cusip, r"\d{3}[A-Z\d]{5}\d", names_things=True),
    _national(iso6346, r"[A-Z]{4}\d{7}", names_things=True),
    _national(lei, r"[A-Z\d]{18}\d\d", mod_97_10.calc_check_digits, LAST_TWO, names_things=True),
    _national(tfn, r"\d{9}", lambda body: str(tfn.checksum(body))),
    _national(cpf, r"\d{11}", _cpf_ending, LAST_TWO),
    _national(cnpj, r"\d{14}", cnpj.calc_check_digits, LAST_TWO),
    _national(rut, r"\d{7,8}[\dK]"),
    _national(ric, r"\d{17}[\dX]", mod_11_2.calc_check_digit),
    _national(idnr, r"\d{11}", mod_11_10.calc_check_digit),
    _national(dni, r"\d{8}[A-Z]"),
    _national(nie, r"[XYZ]\d{7}[A-Z]"),
    _national(nir, r"\d{15}", nir.calc_check_digits, LAST_TWO),
    _national(codicefiscale, r"[A-Z]{6}\d\d[A-Z]\d\d[A-Z]\d{3}[A-Z]"),
    _national(fodselsnummer, r"\d{11}", _norwegian_ending, LAST_TWO),
    _national(pesel, r"\d{11}"),
    _national(nip, r"\d{10}", lambda body: str(nip.checksum(body))),
    _national(nif, r"\d{9}"),
    _national(cnp, r"\d{13}"),
    _national(personnummer, r"\d{10}|\d{12}", lambda body: luhn.calc_check_digit(body[-9:])),
    _national(tckimlik, r"\d{11}", tckimlik.calc_check_digits, LAST_TWO),
    _national(rtn, r"\d{9}"),
    Standard(
        "us.ssn", r"\d{9}", ssn.is_valid, chance=0, has_more_rules=True, written=r"^\d{3}-\d\d-"
    ),
    *map(_general, (luhn, verhoeff, damm, mod_11_10)),
    _general(mod_11_2, r"[A-Z]{0,8}\d{5,39}[\dX]"),
    _national(mod_97_10, r"[A-Z\d]{4,38}\d\d", mod_97_10.calc_check_digits, LAST_TWO),
]
STANDARDS = {standard.name: standard for standard in _STANDARDS}


def standards_of(values: pl.Series) -> list[Standard]:
    """Find the standards by which nearly all of a column's distinct values are valid.

    Most columns have none. A column may have several, as for the IBANs of several countries. The
    standard that most values pass comes first, but a country's IBAN precedes the general one.

    >>> [standard.name for standard in standards_of(pl.Series(["10.0.0.1", "::1"]))]
    ['ip']
    """
    if values.dtype != pl.String and not is_whole(values):
        return []
    texts = as_codes(values.gather_every(len(values) // SAMPLE_SIZE + 1))
    found = {}
    is_coded = texts.str.contains(r"\d.*\d|:") & (texts.str.len_bytes() >= 6)
    for standard in _STANDARDS if 2 * is_coded.sum() >= len(texts) else []:
        fitting = texts.filter(standard.compact(texts).is_not_null())
        probes = fitting.gather_every(len(fitting) // PROBES + 1)
        if 2 * standard.passes(probes).sum() <= len(probes):
            continue
        passes = standard.passes(texts)
        count = int(passes.sum())
        # This bounds the chance that so many of the fitting texts pass by luck.
        luck = math.comb(len(fitting), count) * standard.chance**count
        if count >= NEARLY_ALL * len(fitting) and luck < MAX_LUCK:
            found[standard] = passes
    if not found or pl.select(pl.any_horizontal(found.values()).mean()).item() < NEARLY_ALL:
        return []
    return sorted(found, key=lambda own: 0 if own.country else -int(found[own].sum()))


def as_codes(values: pl.Series) -> pl.Series:
    """The values as text, with whole numbers written without a decimal point."""
    if values.dtype.is_float() and is_whole(values):
        values = values.cast(pl.Int64)
    return values.cast(pl.String)
