"""The form of cells that are made anew, which can be compared although their values cannot."""

import json
import string
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import polars as pl

from lookalike.schema.personal import EMAIL, PHONE, share_matching
from lookalike.schema.readings import as_dates, as_numbers
from lookalike.schema.standards import Standard, standards_of

# These are judgements.
MOST = 0.5  # the share of real cells that must parse, for parsing to be expected
NEARLY_ALL = 0.98  # the same for a trait of spelling, which a few real cells have by accident
LENGTH_RATIO, LENGTH_SLACK = 1.5, 3  # new identifiers may count on beyond the real ones
# Names, addresses and prose: several words, or one word that is capitalised or of another script.
WORDS = r"\p{L}{2}.*\s|\s.*\p{L}{2}|^\p{Lu}[\p{L}'.-]+$|[\p{L}&&[^\p{Latin}]]"
CLASSES = {"digits": r"\d", "letters": r"\p{L}", "capitals": r"\p{Lu}", "small letters": r"\p{Ll}"}
CLASSES |= {"punctuation": "[" + "".join(f"\\x{ord(c):x}" for c in string.punctuation) + "]"}


class Trait(NamedTuple):
    """Something that real cells have in common, and a test that flags the cells that have it."""

    predicate: str  # completes "the cells ...", and holds no real value
    test: Callable[[pl.Series], pl.Series]
    is_essential: bool  # whether a cell without it is nonsense, and not only of another style

    def share(self, texts: pl.Series) -> float:
        """The share of the texts that have the trait."""
        return int(self.test(texts).sum()) / max(len(texts), 1)


def traits_of(real: pl.Series, *, is_phone: bool = False) -> list[Trait]:
    """Find what the real texts have in common that good made-up texts would have too.

    Names, addresses, phone numbers and prose may come from another locale, so little is asked of
    their spelling.

    >>> [trait.predicate for trait in traits_of(pl.Series(["Ann Lee", "Bo Chen"]))]
    ['have letters', 'have no digits']
    """
    parsers = [Trait("are JSON", _is_json, True), _matching("are mail addresses", EMAIL, True)]
    if standards := standards_of(real.unique().sort()):
        valid = partial(_passes_any, standards)
        parsers.append(Trait(f"are valid ({standards[0].name})", valid, True))
    elif is_phone or share_matching(real, PHONE) > MOST:
        return [_matching("are phone numbers", r"^\P{L}*\d\P{L}*\d\P{L}*\d\P{L}*\d", True)]
    parsers.append(Trait("are dates", lambda texts: as_dates(texts).is_not_null(), True))
    parsers.append(Trait("are numbers", lambda texts: as_numbers(texts).is_not_null(), True))
    parsed = [trait for trait in parsers if trait.share(real) > MOST]
    if share_matching(real, EMAIL) > MOST or share_matching(real, "://") > MOST:
        return parsed
    spelling = _of_words(real) if share_matching(real, WORDS) > MOST else _of_codes(real)
    return parsed + [trait for trait in spelling if trait.share(real) >= NEARLY_ALL]


def _of_words(real: pl.Series) -> Iterator[Trait]:
    yield _matching("have letters", r"\p{L}", True)
    yield _matching("have no digits", r"^\D*$", False)


def _of_codes(real: pl.Series) -> Iterator[Trait]:
    yield _matching("have no spaces", r"^\s*\S*\s*$", True)
    if share_matching(real, r"^\p{L}{2,}([._-]\p{L}+)*\d{0,4}$") > MOST:
        return  # logins, whose style is each person's own
    for name, pattern in CLASSES.items():
        yield _matching(f"have {name}", pattern, False)
        yield _matching(f"have no {name}", f"^[^{pattern}]*$", False)
    lengths = real.str.len_chars().to_numpy()
    low, high = lengths.min() / LENGTH_RATIO, lengths.max() * LENGTH_RATIO + LENGTH_SLACK
    yield Trait("have a usual length", lambda t: t.str.len_chars().is_between(low, high), False)


def _matching(predicate: str, pattern: str, is_essential: bool) -> Trait:
    return Trait(predicate, lambda texts: texts.str.contains(pattern), is_essential)


def _passes_any(standards: list[Standard], texts: pl.Series) -> pl.Series:
    return pl.select(pl.any_horizontal(own.passes(texts) for own in standards)).to_series()


def _is_json(texts: pl.Series) -> pl.Series:
    def parses(text: str) -> bool:
        with suppress(ValueError, RecursionError):
            return isinstance(json.loads(text), dict | list)
        return False

    return pl.Series(list(map(parses, texts)), dtype=pl.Boolean)
