"""Made-up people: their locale, and their sex."""

import numpy as np
import polars as pl
import pytest
from faker import Faker
from faker.providers.person import de_DE, en

import lookalike as ll


@pytest.fixture(scope="module")
def contacts():
    faker, rng = Faker("en_US"), np.random.default_rng(0)
    faker.seed_instance(0)
    makers = {"full_name": faker.name, "mail": faker.email, "address": faker.street_address}
    columns = {name: [make() for _ in range(300)] for name, make in makers.items()}
    phones = [faker.numerify("(2##) 555-####") for _ in range(300)]
    return pl.DataFrame(columns | {"phone": phones, "Gender": rng.choice(["Female", "Male"], 300)})


@pytest.mark.parametrize(("locale", "names"), [(None, en.Provider), ("de-de", de_DE.Provider)])
@pytest.mark.parametrize("visits", [1, 3])
def test_a_first_name_suits_the_rows_sex(contacts, synthesise, locale, names, visits):
    rows = synthesise(pl.concat([contacts] * visits), 500, locale=locale)
    for name, sex in rows.select("full_name", "Gender").rows():
        suiting = names.first_names_female if sex == "Female" else names.first_names_male
        assert name.startswith(tuple(suiting))


@pytest.mark.parametrize(
    ("locale", "name", "address", "phone"),
    [
        ("de_DE", r"^\p{Latin}", r"\D \d", r"^(\+49|\(?0)"),
        ("ja_JP", r"^\p{Han}", r"\p{Han}", r"^0\d0-"),
        (None, r"^[A-Z]", r"^\d+ \w+ \w+$", r"^\(2\d\d\) 555-"),
    ],
)
def test_locales(contacts, hasty, tmp_path, locale, name, address, phone):
    ll.fit(contacts, hasty, schema={"locale": locale}, seed=0).save(tmp_path / "model")
    rows = ll.load(tmp_path / "model").sample(300, seed=0)
    patterns = {
        "full_name": name,
        "address": address,
        "phone": phone,
        "mail": r"^[a-z.]+\d+@example",
    }
    assert all(rows[column].str.contains(pattern).all() for column, pattern in patterns.items())
    assert rows["mail"].is_unique().all()


def test_an_unknown_locale(contacts):
    with pytest.raises(ll.LookalikeError, match=r"no locale 'de_XX'.*'de_DE'"):
        ll.fit(contacts, locale="de_XX")


@pytest.mark.parametrize("locale", ["en_PH", "fil_PH", "tl_PH"])
def test_a_locale_says_which_details_are_american(contacts, locale):
    with pytest.warns(ll.Notice, match=f"{locale} has no names of its own"):
        rows = ll.fit(contacts.select("phone"), "copula", locale=locale).sample(50)
    assert rows["phone"].str.contains(r"^(0|\+63)").all()
