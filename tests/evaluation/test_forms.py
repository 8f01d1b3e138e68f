"""The report compares the form of the columns whose values it does not compare."""

import json

import numpy as np
import polars as pl
import pytest
from faker import Faker

from lookalike.data import load_table
from lookalike.evaluation import Depth, EvaluationData, forms
from lookalike.evaluation.verdicts import finding, status_of
from lookalike.models import Run

ROWS = 100
KINDS = {"profile": {"kind": "text"}, "level": {"kind": "text"}, "seen": {"kind": "text"}}


def table(seed, locale="en_US"):
    rng, local, plain = np.random.default_rng(seed), Faker(locale), Faker("en_GB")
    local.seed_instance(seed)
    plain.seed_instance(seed)
    level = rng.normal(50, 10, ROWS)
    makers = {"name": local.name, "street": local.street_address, "phone": local.phone_number}
    makers |= {"mail": local.email, "note": local.sentence, "login": local.user_name}
    makers |= {"account": plain.iban, "host": plain.ipv4, "seen": plain.date}
    return pl.DataFrame(
        {name: [make() for _ in range(ROWS)] for name, make in makers.items()}
        | {
            "id": np.arange(ROWS) + ROWS * seed,
            "day": np.arange(ROWS) // 3,
            "code": [f"AB-{number}" for number in rng.integers(10**5, 10**6, ROWS)],
            "profile": [json.dumps({"visits": int(n)}) for n in rng.integers(0, 10**4, ROWS)],
            "level": ["<" * (at % 25 == 0) + f"{x:.2f}" for at, x in enumerate(level)],
            "dose": (2 * level + rng.normal(0, 5, ROWS)).round(1),
        }
    )


@pytest.fixture(scope="module")
def findings():
    real = load_table(table(0), {"columns": KINDS})

    def judge(given):
        data = EvaluationData(real, given, None, Depth.BRIEF, Run.start(0))
        results = [result for measure in forms.MEASURES for result in measure.results(data)]
        return [(status_of(r), finding(r)) for r in results if status_of(r) in ("warn", "fail")]

    return judge


@pytest.fixture(scope="module")
def fresh():
    return table(1)


@pytest.mark.parametrize("locale", ["de_DE", "ja_JP", "ru_RU"])
def test_good_details_pass_in_any_locale(findings, locale):
    assert findings(table(1, locale).with_columns(pl.col("id").shuffle(0))) == []


@pytest.mark.parametrize(
    ("change", "status", "words"),
    [
        (pl.col("profile").str.head(-1), "fail", "0% of the cells of 'profile' are JSON"),
        (pl.col("account").str.head(-2) + "00", "fail", "'account' are valid (iban)"),
        (pl.col("host") + "99", "fail", "'host' are valid (ip)"),
        (pl.col("login") + " x", "fail", "'login' have no spaces"),
        (pl.col("mail").str.replace("@", " at "), "fail", "'mail' are mail addresses"),
        (pl.col("seen").str.replace(r"-\d", "-4"), "fail", "'seen' are dates"),
        (pl.col("level").str.replace(r"\.", "x."), "fail", "'level' are numbers"),
        (pl.col("level").shuffle(0), "fail", "association of 'level' with 'dose' is lost"),
        (pl.col("code") + pl.col("code") + pl.col("code"), "warn", "'code' have a usual length"),
        (pl.col("code").str.to_lowercase(), "warn", "'code' have capitals"),
        (pl.when(pl.col("day") < 9).then("name"), "warn", "'name' are filled"),
    ],
)
def test_nonsense_lowers_the_verdict_and_names_its_column(findings, fresh, change, status, words):
    found, text = findings(fresh.select("day", "dose", change))[0]
    assert found == status
    assert words in text


def test_columns_may_be_left_out(findings, fresh):
    assert findings(fresh.select("day", "dose")) == []
