"""Recognise people's names and logins in any of Faker's locales, and tell them from places."""

import calendar
import re
import unicodedata
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from pkgutil import iter_modules

import numpy as np
import polars as pl

from lookalike.schema.headers import word_set
from lookalike.schema.model import Detail

# The shares below were set on Faker's output and on the text columns of the R data sets.
# They are the shares of values that must be known names. Few values can be names by chance.
SHARE_AMONG_FEW = 0.8
SHARE_AMONG_MANY = 0.6
MANY_VALUES = 20
PLACES = "cities|city_names|towns|states|provinces|regions|counties|prefectures|countries|"
PLACES += "municipalities|communes|departments|districts|cantons|concelhos|villages|settlements"
STATES = word_set(  # that lookups often list, and that Faker's everyday words lack
    "active inactive pending paid unpaid ship deliver cancel refund draft publish archive approve "
    "reject submit confirm complete expire suspend resolve queue trial premium basic urgent"
)
LETTERS = re.compile(r"(?:[^\W\d_]|[\u0900-\u0eff])+")  # Indic and Thai vowel signs are no letters
LOGIN = re.compile(r"^[a-z]|[\d_\\]|\w\.\w")  # how a login differs from a name
UNSPACED = re.compile(r"[\u3040-\u9fff\uac00-\ud7af]{2,8}")  # Chinese, Japanese and Korean


def name_detail(texts: Sequence[str], *, is_expected: bool = False) -> Detail | None:
    """Classify distinct texts as full names, first names, surnames or logins, or return None.

    Less evidence is needed with `is_expected`, which means that the header suggests a person.
    """
    count, texts = len(texts), [text for text in texts if len(text) <= 80 and LETTERS.search(text)]
    words = [LETTERS.findall(text) or [""] for text in _folded(texts)]
    if sum(not _ordinary_words().issuperset(own) for own in words) < count / 2:
        return None
    detail = _detail_by_lists(texts, words, is_expected) if texts else None
    return None if not detail or are_places(texts) else detail


def _detail_by_lists(texts: list[str], words: list[list[str]], is_expected: bool) -> Detail | None:
    if np.mean([" " not in text and bool(LOGIN.search(text)) for text in texts]) > 0.5:
        return "login" if _are_logins(words, is_expected) else None
    scores = np.array([_full_name_score(own) for own in words])
    least = 0.2 if is_expected else 0.5
    if np.mean(scores == 2) > least or (len(texts) >= 3 and np.mean(scores) > 1.6 * least):
        is_company = np.mean([not _company_words().isdisjoint(own) for own in words]) > 0.2
        return None if is_company else "name"
    return _single_name_detail(words, is_expected)


def are_common_names(texts: Sequence[str]) -> list[bool]:
    """For each text, whether it is a single first name or surname, which identifies nobody."""
    return [text in _first_names() or text in _surnames() for text in _folded(texts)]


def are_full_names(texts: Sequence[str]) -> list[bool]:
    """For each text, whether it is a known first name with a known surname."""
    return [_full_name_score(LETTERS.findall(text)) == 2 for text in _folded(texts)]


def are_everyday_words(texts: Sequence[str]) -> list[bool]:
    """For each text, whether it is made of everyday words that are not written as a name is.

    So "pending" and "On hold" are, but neither "Baker" nor "Blue River" is.
    """

    known = _ordinary_words() | STATES

    def is_everyday(text: str, folded: str) -> bool:
        words = LETTERS.findall(folded)
        is_name = all(word in _first_names() or word in _surnames() for word in words)
        if re.search(r"\d|\w\W+[A-Z]", text):
            return False
        return not is_name and all(_forms_of(word) & known for word in words)

    return list(map(is_everyday, texts, _folded(texts)))


def _forms_of(word: str) -> set[str]:
    """Return a word with its likely English stems: ship for shipped, and close for closed."""
    stem = re.sub("(ed|ing|s)$", "", word)
    return {word, stem, stem + "e", re.sub(r"(.)\1$", r"\1", stem)}


def are_places(texts: Sequence[str]) -> bool:
    """Whether most of the texts are the names of known towns, regions or countries."""
    return bool(np.mean([text in _places() for text in _folded(texts)]) > SHARE_AMONG_MANY)


def _full_name_score(words: list[str]) -> int:
    """Score 2 for a known first name and surname, 1 for a first name and another word, else 0."""
    first_names, surnames, ordinary = _first_names(), _surnames(), _ordinary_words()
    if len(words) == 1 and UNSPACED.fullmatch(word := unicodedata.normalize("NFC", words[0])):
        cuts = [(word[:cut], word[cut:]) for cut in range(1, len(word))]
        given = [rest for surname, rest in cuts if surname in surnames and len(rest) <= 4]
        return 2 if first_names.intersection(given) else int(bool(given) and len(word) <= 3)
    if not 2 <= len(words) <= 8 or words[0] in _place_prefixes():
        return 0
    is_name = [word in first_names or word in surnames for word in words]
    unknown = [w for w, known in zip(words, is_name, strict=True) if not known and len(w) > 3]
    given = [word for word in words if word in first_names and len(word) > 1]
    if not given or ordinary.issuperset(words) or ordinary.intersection(unknown) - _titles():
        return 0
    if any(word in surnames and len(word) > 1 and given != [word] for word in words):
        return 2
    return int(not ordinary.issuperset(given))


def _single_name_detail(words: list[list[str]], is_expected: bool) -> Detail | None:
    """Classify texts as first names or surnames. A name may have several parts: "van Dijk"."""
    single = [own[-1] if len(own) <= 3 and len(own[-1].encode()) > 2 else "" for own in words]
    lists: dict[Detail, frozenset[str]] = {"first_name": _first_names(), "last_name": _surnames()}
    short = [own for last, own in zip(single, words, strict=True) if last]
    shares = {kind: sum(map(names.issuperset, short)) / len(words) for kind, names in lists.items()}
    detail = max(shares, key=shares.__getitem__)
    required = _required_share(len(words), is_expected)
    is_enough = len(words) >= 2 + (detail == "last_name") and shares[detail] > required
    is_plain = (
        last in _ordinary_words() or last in _places() or own[0] in _place_prefixes()
        for last, own in zip(single, words, strict=True)
    )
    return detail if is_enough and sum(is_plain) <= len(words) / 2 else None


def _required_share(count: int, is_expected: bool) -> float:
    """The share of `count` values that must be known names."""
    return 0.3 if is_expected else SHARE_AMONG_MANY if count >= MANY_VALUES else SHARE_AMONG_FEW


def _are_logins(words: list[list[str]], is_expected: bool) -> bool:
    if len(set(map(tuple, words))) <= len(words) / 2:  # one word with several numbers
        return False
    scores = np.array([_login_score(own) for own in words])
    is_plain = len(words) >= 2 and np.mean(scores == 2) >= 0.5
    required = _required_share(len(words), is_expected)
    if len(words) < MANY_VALUES:  # among a few words, some hold a name by chance, as "cart" does
        required = max(required, 0.45)
    return bool(is_plain or (len(words) >= 4 and np.mean(scores > 0) > required))


def _login_score(words: list[str]) -> int:
    """2 for `anna.berg`, `a.berg` or `annaberg`, and 1 for `aberg`, `annab` or `anna87`."""

    def is_name(word: str, shortest: int = 3) -> bool:
        return len(word) >= shortest and (word in _first_names() or word in _surnames())

    names = [word for word in words if is_name(word)]
    if _ordinary_words().issuperset(words) or " ".join(words) in _places():
        return int(len(words) > 1 and names == words)
    if len(words) > 1:
        is_personal = not _ordinary_words().issuperset(names)
        return 2 * (is_personal and len(names) + sum(len(word) == 1 for word in words) >= 2)
    word = words[0]
    if any(is_name(word[:cut], 4) and is_name(word[cut:], 4) for cut in range(len(word))):
        return 2
    halves = any(is_name(word[:cut]) and is_name(word[cut:]) for cut in range(len(word)))
    return int(halves or is_name(word) or is_name(word[1:]) or is_name(word[:-1], 4))


def _folded(texts: Sequence[str]) -> list[str]:
    """Texts in lower case and without accents."""
    plain = pl.Series(texts, dtype=pl.String).str.to_lowercase().str.normalize("NFD")
    return plain.str.replace_all(r"[\u0300-\u036f]", "").str.normalize("NFC").to_list()


def _faker_texts(provider: str, attributes: str) -> list[str]:
    """Collect a Faker provider's lists whose names match `attributes`, over all locales."""
    package, texts = import_module(f"faker.providers.{provider}"), set[str]()
    locales = (f"{package.__name__}.{own.name}" for own in iter_modules(package.__path__))
    for module in (package, *map(import_module, locales)):
        lists = vars(module.Provider)
        for name in filter(re.compile(attributes).fullmatch, lists):
            texts.update(_texts_in(lists[name]))
    return _folded(list(texts))


def _texts_in(value: object) -> list[str]:
    items = value if isinstance(value, tuple | list | set | dict) else ()
    nested = [text for item in items if not isinstance(item, str) for text in _texts_in(item)]
    return [item for item in items if isinstance(item, str)] + nested


def _words_in(texts: list[str]) -> frozenset[str]:
    compound = " ".join(text for text in texts if not text.isalpha())
    return frozenset([*filter(str.isalpha, texts), *LETTERS.findall(compound)])


def _with_latin(words: frozenset[str]) -> frozenset[str]:
    """Add the spellings in plain Latin letters that logins and exports use."""
    from faker.decode import unidecode

    spelled = (unidecode(word) for word in words if not word.isascii() and max(word) < "\u0590")
    return words | {word.replace("'", "") for word in spelled}


@cache
def _first_names() -> frozenset[str]:
    return _with_latin(_words_in(_faker_texts("person", r"(first|middle)_\w*(names|pairs)\w*")))


@cache
def _surnames() -> frozenset[str]:
    return _with_latin(_words_in(_faker_texts("person", r"\w*last_\w*(names|pairs)\w*")))


@cache
def _titles() -> frozenset[str]:
    return _words_in(_faker_texts("person", r"(prefixes|suffixes)\w*"))


@cache
def _places() -> frozenset[str]:
    from faker.providers.geo import Provider

    towns = _folded([own[2] for own in Provider.land_coords])
    return frozenset([*_faker_texts("address", PLACES), *towns])


@cache
def _company_words() -> frozenset[str]:
    words = _words_in(_faker_texts("company", "company_suffixes")) - _first_names() - _surnames()
    return frozenset(word for word in words - _titles() if len(word) > 2) | {"and"}


@cache
def _place_prefixes() -> frozenset[str]:
    return _words_in(_faker_texts("address", "city_prefixes"))


@cache
def _ordinary_words() -> frozenset[str]:
    """Everyday words, and the names of colours, months and languages. Some are names too."""
    from faker.providers.color import Provider as Colours
    from faker.providers.lorem.en_US import Provider as English

    months = [*calendar.month_name, *calendar.month_abbr, *calendar.day_abbr]
    languages = _faker_texts("person", "language_names")
    english = [*_texts_in(list(English.parts_of_speech.values())), *Colours.all_colors, *months]
    return _words_in([*_faker_texts("lorem", "word_list"), *languages, *_folded(english)])
