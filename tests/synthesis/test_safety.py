"""What few people have is in neither the model file nor the output."""

import json
import re
import uuid

import numpy as np
import pandas as pd
import polars as pl
import pytest
import safetensors
from hypothesis import given
from hypothesis import strategies as st

import lookalike as ll
from lookalike.hashing import scrambled


@pytest.fixture
def fitted(tmp_path, hasty):
    """Fits a table, and gives a sample and the bytes of the model file."""

    def fit(table, rows=6000, **options):
        model = ll.fit(table, hasty, seed=0, **options)
        model.save(tmp_path / "model")
        return model.sample(rows, seed=0), (tmp_path / "model").read_bytes()

    return fit


@pytest.fixture
def diagnoses(rng):
    return ["kuru"] * 4 + ["progeria"] * 5 + rng.choice(["flu", "cold"], 991).tolist()


def words(rng, count):
    return ["".join(rng.choice(list("bcdfghjklm"), 8)).title() for _ in range(count)]


def test_a_level_needs_five_people(people, diagnoses, fitted):
    out, stored = fitted(people(diagnosis=diagnoses))
    assert set(out["diagnosis"]) == {"flu", "cold", "progeria"}
    assert b"kuru" not in stored
    assert b"progeria" in stored


def test_the_share_lost_is_reported(people, diagnoses, hasty):
    assert ll.fit(people(diagnosis=diagnoses), hasty).plan.losses == {"diagnosis": 0.004}


def test_public_lifts_the_protection(people, diagnoses, fitted):
    out, _ = fitted(
        people(diagnosis=diagnoses), schema={"columns": {"diagnosis": {"public": True}}}
    )
    assert "kuru" in out["diagnosis"]


def test_a_rare_level_is_listed_in_no_dtype(people, diagnoses, fitted):
    levels = ["unused", "kuru", "flu", "cold", "progeria"]
    table = people(diagnosis=pl.Series(diagnoses, dtype=pl.Enum(levels)))
    listings = {
        pl.DataFrame: lambda out: out["diagnosis"].dtype.categories,
        pd.DataFrame: lambda out: out["diagnosis"].cat.categories,
        type(table.to_arrow()): lambda out: out["diagnosis"].chunk(0).dictionary.to_pylist(),
    }
    for frame in (table, table.to_pandas(), table.to_arrow()):
        out, stored = fitted(frame)
        assert set(listings[type(frame)](out)) == {"flu", "cold", "progeria"}
        assert b"kuru" not in stored


def test_a_declared_rare_level_is_not_stored(people, diagnoses, fitted):
    schema = {"columns": {"diagnosis": {"levels": ["flu", "cold", "kuru"]}}}
    assert b"kuru" not in fitted(people(diagnosis=diagnoses), schema=schema)[1]


def test_twenty_visits_are_one_person(people, rng, fitted):
    patient = np.arange(2000) // 20
    diagnosis = np.where(patient == 7, "kuru", rng.choice(["flu", "cold"], 2000))
    height = np.where(patient == 7, 251.375, rng.normal(170, 8, 100).round(3)[patient])
    out, stored = fitted(people(2000, patient_id=patient, diagnosis=diagnosis, height=height))
    assert "kuru" not in out["diagnosis"]
    assert out["height"].max() < 200
    assert b"kuru" not in stored
    assert b"251.375" not in stored
    visits = out.group_by("patient_id").agg(pl.len(), pl.col("height").n_unique())
    assert visits["len"].median() == 20
    assert (visits["height"] == 1).all()
    assert set(out["patient_id"]).isdisjoint(patient)


def test_no_lone_number_or_date_is_in_the_file(people, rng, fitted, tmp_path):
    salary = np.r_[98_765_432, rng.choice(np.arange(100_000, 900_000), 999, replace=False)]
    born = np.r_[-36_000, rng.choice(np.arange(-30_000, -5_000), 999, replace=False)]
    out, _ = fitted(people(salary=salary, born=pl.Series(born).cast(pl.Date)))
    with safetensors.safe_open(tmp_path / "model", "numpy") as file:
        numbers = {float(n) for n in re.findall(r"-?\d+\.?\d*", file.metadata()["tables"])}
        numbers |= {n for name in file.keys() for n in file.get_tensor(name).ravel().tolist()}  # noqa: SIM118
        assert list(json.loads(file.metadata()["tables"])) == ["table"]
    assert numbers.isdisjoint([*salary, *born])
    assert out["salary"].max() < 900_000
    assert out["born"].cast(pl.Int64).min() > -30_000


def test_a_lone_word_among_numbers_is_not_kept(people, rng, fitted):
    doses = [*map(str, rng.integers(0, 500, 999)), "ask Dr Vlk"]
    out, stored = fitted(people(dose=doses))
    assert b"Vlk" not in stored
    assert out["dose"].str.contains(r"^\d+$").all()


@pytest.mark.parametrize(
    ("make", "pattern"),
    [
        (lambda rng: np.arange(1, 1001), r"\d{4}"),
        (lambda rng: 10**7 + rng.choice(9 * 10**7, 1000, replace=False), r"\d{8}"),
        (lambda rng: 2**53 + rng.choice(10**12, 1000, replace=False), r"\d{16}"),
        (lambda rng: rng.integers(-(2**63), 2**63, 1000), r"\d{18}"),
        (lambda rng: [f"P{number:05}" for number in range(1000)], r"P\d{5}"),
        (
            lambda rng: [f"{('CA', 'US')[n % 2]}-{n + 100_000}" for n in range(1000)],
            r"(CA|US)-\d{6}",
        ),
        (
            lambda rng: [f"{n:04}-{w.upper()}" for n, w in enumerate(words(rng, 1000))],
            r"\d{4}-[A-Z]{8}",
        ),
        (
            lambda rng: [str(uuid.UUID(bytes=rng.bytes(16), version=4)) for _ in range(1000)],
            r"[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}",
        ),
    ],
)
def test_identifiers_are_new_unique_and_alike(people, rng, fitted, make, pattern):
    table = people(account_id=make(rng))
    made = fitted(table)[0]["account_id"]
    assert made.is_unique().all()
    assert set(made).isdisjoint(table["account_id"])
    assert made.cast(pl.String).str.contains(f"^{pattern}$").all()


def test_personal_details_and_free_text_are_made_anew(people, rng, fitted):
    first, last, secrets = words(rng, 1000), words(rng, 1000), words(rng, 1000)
    table = people(
        customer_name=[f"{a} {b}" for a, b in zip(first, last, strict=True)],
        holder=[f"{b} {a}" for a, b in zip(first, last, strict=True)],
        contact=[f"{name}@mail.test" for name in last],
        phone=[f"+44 20 7946 {number:04}" for number in rng.choice(10_000, 1000, replace=False)],
        note=[f"called about the bill {secret} again" for secret in secrets],
    )
    out, stored = fitted(table)
    written = out.write_csv() + stored.decode("latin-1")
    assert not any(word in written for word in (*first, *last, *secrets))
    assert out["holder"].str.contains(r"^[A-Z]\w+ [A-Z]\w+$").all()
    assert out["phone"].str.contains(r"^\+44 20 7946 \d{4}$").all()
    assert set(" ".join(out["note"]).split()) == {"called", "about", "the", "bill", "again"}
    surname = out["customer_name"].str.split(" ").list.last().str.to_lowercase()
    assert out["contact"].str.contains(surname, literal=True).all()
    assert out["contact"].is_unique().all()


def test_a_column_that_few_people_fill_is_left_empty(people, fitted):
    table = people(dose=[7.25, 9.5, *[None] * 998], note=["kuru", *[None] * 999])
    out, stored = fitted(table)
    assert out["dose"].count() == out["note"].count() == 0
    assert b"kuru" not in stored


def test_truth_values_of_too_few_people_become_a_coin(people, fitted):
    out, _ = fitted(people(5, smoker=[True, True, True, True, False]))
    assert out["smoker"].mean() == pytest.approx(0.5, abs=0.03)


@given(st.lists(st.integers(1, 9), min_size=1, max_size=4), st.integers(0, 2**62))
def test_scrambling_is_one_to_one(radices, key):
    count = int(np.prod(radices))
    digits = np.column_stack(scrambled(np.arange(count), radices, key))
    assert len(np.unique(digits, axis=0)) == count
    assert (digits < radices).all()
