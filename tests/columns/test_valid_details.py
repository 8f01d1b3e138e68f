"""Made-up details pass the checks that the real ones pass."""

import ipaddress
import re
import uuid
from urllib.parse import urlsplit

import numpy as np
import polars as pl
import pytest
from stdnum import get_cc_module, iban

import lookalike as ll
from lookalike.columns import Draw, FreshCodec, build_codec
from lookalike.errors import Decisions
from lookalike.io import read
from lookalike.schema import Schema, infer
from lookalike.schema.standards import standards_of

ROWS = 150


def luhn(number):
    digits = map(int, re.sub(r"\D", "", str(number))[::-1])
    return sum(sum(divmod(digit * (1 + at % 2), 10)) for at, digit in enumerate(digits)) % 10 == 0


def weighted(weights, modulus):
    def passes(number):
        digits = re.findall(r"[\dX]", str(number).zfill(len(weights)))
        values = [10 if digit == "X" else int(digit) for digit in digits]
        return np.dot(values, weights) % modulus == 0

    return passes


def drawn(rng, outline, is_valid=bool, rows=ROWS):
    """Distinct valid texts, with a digit for each #, a letter for each ?, and any ending for !."""
    alphabets = {"#": "0123456789", "?": "ABCDEHLMPRST", "%": "0123456789abcdef"}
    endings = {0: [""], 1: "0123456789XKTRWAGMYFPDBNJZSQVHLCEIOU"}
    endings = endings.get(outline.count("!"), [f"{n:02}" for n in range(100)])
    found = {}
    while len(found) < rows:
        picks = rng.integers(240, size=len(outline))
        pieces = (alphabets.get(sign, sign) for sign in outline)
        body = "".join(own[pick % len(own)] for own, pick in zip(pieces, picks, strict=True))
        tried = (re.sub("!+", ending, body) for ending in endings)
        found[next(filter(is_valid, tried), None)] = None
        found.pop(None, None)
    return list(found)


def made(values, rows=1000, name="x"):
    """New values for a column, as inference and the codec's saved form give them."""
    found = infer(read(pl.DataFrame({name: values})), Schema())
    codec = build_codec(found.schema.column(name), found.summaries[name])
    codec = FreshCodec.model_validate_json(codec.model_dump_json())

    def decoded(positions):
        draw = Draw(positions, 7, np.random.default_rng(0))
        return codec.decode([np.zeros_like(positions)], draw).to_list()

    new = decoded(np.arange(rows))
    assert decoded(np.arange(40, 43)) == new[40:43]
    assert len(set(new)) == rows
    assert len(set(new) & set(values)) <= rows / 100
    return new


def is_uuid(version):
    return lambda text: uuid.UUID(text).version == version


CODES = [
    ("4000 12## #### ###!", luhn, r"4000 12\d\d \d{4} \d{4}"),
    ("3782-######-####!", luhn, r"3782-\d{6}-\d{5}"),
    ("M-10###!", luhn, r"M-[1-9]\d{5}"),
    ("DE!! 3704 0044 #### #### ##", iban.is_valid, r"DE\d\d 3704 0044 \d{4} \d{4} \d\d"),
    ("gb!!nwbk##############", iban.is_valid, r"gb\d\dnwbk\d{14}"),
    ("978-3-##-######-!", weighted([1, 3] * 6 + [1], 10), r"978-3-\d\d-\d{6}-\d"),
    ("0-###-#####-!", weighted(range(10, 0, -1), 11), r"0-\d{3}-\d{5}-[\dX]"),
    ("4## ### ####", weighted(range(10, 0, -1), 11), r"4\d\d \d{3} \d{4}"),
    ("%%%%%%%%-%%%%-4%%%-%%%%-%%%%%%%%%%%%", is_uuid(4), r"[\da-f-]{36}"),
    ("00:1a:2b:%%:%%:%%", bool, r"00:1a:2b(:[\da-f]{2}){3}"),
]


@pytest.mark.parametrize(("outline", "is_valid", "pattern"), CODES)
def test_codes_are_valid_and_keep_their_spelling(rng, outline, is_valid, pattern):
    def is_real(text):
        return re.fullmatch(pattern, text) and is_valid(text)

    assert all(map(is_real, made(drawn(rng, outline, is_real, 40), 500)))


@pytest.mark.parametrize("dtype", [pl.Int64, pl.Float64])
def test_numbers_with_a_check_digit_are_made_anew(rng, dtype):
    is_bsn = weighted([9, 8, 7, 6, 5, 4, 3, 2, -1], 11)
    real = [n for n in rng.integers(10**7, 4 * 10**8, 2000).tolist() if is_bsn(n)]
    assert all(is_bsn(int(number)) for number in made(pl.Series(real).cast(dtype), name="amount"))


NATIONAL = {
    "au.tfn": "########!",
    "br.cnpj": "##.###.###/0001-!!",
    "br.cpf": "###.###.###-!!",
    "cl.rut": "1#.###.###-!",
    "cn.ric": "110101198#0#1####!",
    "de.idnr": "8609574###!",
    "es.dni": "########!",
    "es.nie": "X#######!",
    "fr.nir": "18#0#75######!!",
    "it.codicefiscale": "??????##?1#H501!",
    "no.fodselsnummer": "1#0###1##!!",
    "pl.nip": "#########!",
    "pl.pesel": "##0#1#####!",
    "pt.nif": "2#######!",
    "ro.cnp": "18#0#1#12###!",
    "se.personnummer": "8#0#1#-###!",
    "tr.tckimlik": "1########!!",
    "us.rtn": "0#######!",
    "us.ssn": "###-##-####",
}


@pytest.mark.parametrize("name", NATIONAL)
def test_national_numbers_are_valid(rng, name):
    is_valid = get_cc_module(*name.split(".")).is_valid
    assert all(map(is_valid, made(drawn(rng, NATIONAL[name], is_valid, 15), 50)))


def test_each_country_keeps_its_own_iban_and_a_rare_one_is_dropped(rng):
    def is_belgian(account):
        return (int(account[:10]) % 97 or 97) == int(account[10:])

    accounts = {
        "BE": drawn(rng, "001#######!!", is_belgian, 20),
        "ES": drawn(rng, "21000418!!##########", get_cc_module("es", "ccc").is_valid, 20),
        "NL": drawn(rng, "ABNA0#########", rows=20),
        "AT": drawn(rng, "#" * 16, rows=4),
    }
    real = [
        country + iban.calc_check_digits(f"{country}00{account}") + account
        for country, own in accounts.items()
        for account in own
    ]
    new = made(real, 200)
    assert all(map(iban.is_valid, new))
    assert {code[:2] for code in new} == {"BE", "ES", "NL"}


def test_a_prefix_of_four_people_is_not_stored(rng):
    real = drawn(rng, "400012#########!", luhn) + drawn(rng, "557799#########!", luhn, 4)
    assert all(card.startswith("400012") for card in made(real))


def test_chance_passes_are_no_standard(rng):
    assert not standards_of(pl.Series(drawn(rng, "#########!", luhn, 5)))
    for digits in range(6, 19, 2):
        assert not standards_of(pl.Series(rng.integers(10 ** (digits - 1), 10**digits, 12)))
    assert not standards_of(pl.Series(range(10**6, 10**8, 10**5)))


def test_product_codes_that_many_share_stay_categories(rng, people):
    codes = map(int, drawn(rng, "400#########!", weighted([1, 3] * 6 + [1], 10), 20))
    table = people(400, product=rng.choice(list(codes), 400))
    assert infer(read(table), Schema()).schema.column("product").kind == "category"


@pytest.mark.parametrize(
    ("outline", "parse", "pattern"),
    [
        ("1##.1#.1##.#", ipaddress.IPv4Address, r"[\d.]+"),
        ("192.168.1##.1#", ipaddress.IPv4Address, r"192\.168\..*"),
        ("10.0.1##.1#:1###", lambda t: ipaddress.ip_address(t.split(":")[0]), r"10\.0\..*:\d+"),
        ("10.1##.1#.0/24", ipaddress.IPv4Network, r"10\..*\.0/24"),
        ("2001:db8:1%%%::1%:1%%", ipaddress.IPv6Address, r"2001:db8:[\da-f:]+"),
        ("2001:0DB8:####:0000:0000:0000:####:####", ipaddress.IPv6Address, r"[\dA-F:]{39}"),
        ("2001:db8:1%%%::/48", ipaddress.IPv6Network, r"2001:db8:.*:/48"),
        ("https://shop.test/item/1#####;ref=?????", urlsplit, r"https://shop.test/item/\d+\S+"),
        ("http://ann:pw@??????.org/~?????", urlsplit, r"http://[a-z]+\.example\.com/~[a-z]+"),
    ],
)
def test_addresses_parse(rng, outline, parse, pattern):
    assert all(parse(t) and re.fullmatch(pattern, t) for t in made(drawn(rng, outline), 300))


def test_logins_have_no_spaces_whatever_the_header(rng):
    assert not any(" " in login for login in made(drawn(rng, "jsmith###"), name="user_name"))


def test_numbers_and_dates_that_are_made_anew_get_a_notice_whose_line_works(rng, people):
    def partly(values):
        return [f"see note {at}" if at % 5 == 0 else str(v) for at, v in enumerate(values)]

    table = people(
        200,
        id=range(200),
        level=partly(rng.normal(50, 10, 200).round(2)),
        seen=partly(np.datetime64("2020-01-01") + rng.integers(0, 2000, 200)),
        code=drawn(rng, "??-####", rows=200),
    )
    with pytest.warns(Decisions) as caught:
        ll.fit(table, "copula")
    notices = [line for line in str(caught[0].message).splitlines() if "instead" in line]
    assert notices[0] == (
        "Numbers, but made anew as identifiers: id. "
        "To learn them instead: columns: {id: {kind: number}}"
    )
    assert len(notices) == 3
    assert all(f"# {line}" in str(ll.inspect(table)) for line in notices)
    kinds = dict(re.findall(r"(\w+): {kind: (\w+)}", "".join(notices)))
    assert kinds == {"id": "number", "level": "number", "seen": "time"}
    schema = ll.inspect(table, schema={"columns": {n: {"kind": k} for n, k in kinds.items()}})
    assert "instead" not in str(schema)
