"""Lists of names, streets and phone numbers for a locale, from Faker."""

import warnings
from functools import cache
from types import MethodType

import polars as pl

from lookalike.errors import LookalikeError, Notice, listing

POOL = 4_000
# Languages that put the family name first, and the separator between the names.
FAMILY_FIRST = {"ja": " ", "hu": " ", "vi": " ", "zh": "", "ko": ""}
DETAILS = {"first_name": "names", "street_address": "addresses", "phone_number": "phone numbers"}


def checked_locale(locale: str) -> str:
    """The locale as Faker spells it: de_DE for de-de. A notice names what it has no lists of."""
    from faker.config import AVAILABLE_LOCALES

    known = {name.lower(): name for name in sorted(AVAILABLE_LOCALES)}
    if (key := locale.lower().replace("-", "_")) not in known:
        alike = [name for name in known.values() if name[:2] == key[:2]] or known.values()
        raise LookalikeError(f"There is no locale {locale!r}. Try one of {listing(alike)}.")
    if known[key] not in ("en", "en_US") and (lacking := _american_details(known[key])):
        notice = f"The locale {known[key]} has no {' or '.join(lacking)} of its own"
        warnings.warn(f"{notice}, so any that are made up are American.", Notice, stacklevel=1)
    return known[key]


@cache
def _american_details(locale: str) -> list[str]:
    """List the details for which Faker falls back on its American lists without saying so."""
    modules = {
        detail: _generator(locale, what).__self__.__module__ for what, detail in DETAILS.items()
    }
    return [detail for detail, module in modules.items() if module.endswith(".en_US")]


def _generator(locale: str, what: str) -> MethodType:
    """Return a seeded method of Faker. The Philippine locales have only mobile phone numbers."""
    from faker import Faker

    faker = Faker(locale, use_weighting=False)
    faker.seed_instance(0)
    return getattr(
        faker, "mobile_number" if what == "phone_number" and not hasattr(faker, what) else what
    )


@cache
def pool(locale: str | None, what: str) -> pl.Series:
    """Return the sorted distinct values of a Faker method, such as `last_name`.

    Without a locale, long lists of English names are used. Sampled uniformly, they seldom give a
    real person's name.
    """
    if locale is None:
        from faker.providers.person.en import Provider as English
        from faker.providers.person.en_US import Provider as American

        source = American if what == "last_name" else English
        return pl.Series(sorted(set(getattr(source, what.replace("name", "names")))))
    generate = _generator(locale, what)
    return pl.Series(sorted({" ".join(generate().split()) for _ in range(POOL)}))
