"""Lists of names, streets and phone numbers for a locale, from Faker."""

from functools import cache

import polars as pl

from lookalike.errors import LookalikeError, listing

POOL = 4_000
# Languages that put the family name first, and the separator between the names.
FAMILY_FIRST = {"ja": " ", "hu": " ", "vi": " ", "zh": "", "ko": ""}


def checked_locale(locale: str) -> str:
    """The locale as Faker spells it: de_DE for de-de."""
    from faker.config import AVAILABLE_LOCALES

    known = {name.lower(): name for name in sorted(AVAILABLE_LOCALES)}
    if (key := locale.lower().replace("-", "_")) not in known:
        alike = [name for name in known.values() if name[:2] == key[:2]] or known.values()
        raise LookalikeError(f"There is no locale {locale!r}. Try one of {listing(alike)}.")
    return known[key]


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
    from faker import Faker

    faker = Faker(locale, use_weighting=False)
    faker.seed_instance(0)
    return pl.Series(sorted({" ".join(getattr(faker, what)().split()) for _ in range(POOL)}))
