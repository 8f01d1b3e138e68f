"""People are found by the values of their rows, whatever the headers say."""

import re

import numpy as np
import polars as pl
import pytest
from faker import Faker
from hypothesis import given, settings
from hypothesis import strategies as st

import lookalike as ll
from lookalike import report
from lookalike.data import Source, load_table
from lookalike.encoding import TableEncoder

PEOPLE = 120
RARE = ["kuru", "progeria", "noma"]


def fakes(what, locale="en_US", count=PEOPLE):
    faker = Faker(locale)
    faker.seed_instance(2)
    return np.array([" ".join(getattr(faker.unique, what)().split()) for _ in range(count)])


def amounts(rng, count=PEOPLE):
    return (2_000_000 + rng.choice(7_000_000, count, replace=False)) / 100


def diagnoses(rng, count=PEOPLE):
    return np.array([*RARE, *rng.choice(["flu", "cold", "asthma"], count - len(RARE))])


def visits(rng, rows_each=(6, 13), **details):
    """Several rows for each person, in a random order, with two columns that vary."""
    people = pl.DataFrame(details)
    rows = rng.permutation(
        np.repeat(np.arange(people.height), rng.integers(*rows_each, people.height))
    )
    return people[rows].with_columns(
        fee=rng.integers(10, 200, len(rows)), way=rng.choice(["web", "desk"], len(rows))
    )


def shared_out(rng, table, **details):
    """The table with the details of one of some further people or things in each row."""
    others = pl.DataFrame(details)
    return table.hstack(others[rng.integers(others.height, size=table.height)])


def unheaded(table):
    return table.rename({name: f"c{place}" for place, name in enumerate(table.columns, 1)})


def stored(table, schema=None):
    """For each column in turn, the real values that a model of the table would hold."""
    plan = TableEncoder.of(load_table(table, schema))
    text = plan.model_dump_json()

    def of(column):
        if column.dtype == pl.String:
            return {value for value in column.drop_nulls() if f'"{value}"' in text}
        codec = plan.codecs[column.name].model_dump_json() if column.name in plan.codecs else text
        listed = re.findall(r'"(?:atoms|levels|combinations)":(\[.*?\])(?=,"|})', codec)
        numbers = set(map(float, re.findall(r"-?\d+\.?\d*", "".join(listed))))
        return numbers & set(column.to_physical())

    return [of(column) for column in table]


DETAILS = {
    "patient_id": lambda rng: [f"P{number:05}" for number in range(PEOPLE)],
    "member_no": lambda rng: 100_000 + rng.choice(900_000, PEOPLE, replace=False),
    "full_name": lambda rng: fakes("name", "pl_PL"),
    "customer_name": lambda rng: fakes("name", "ja_JP"),
    "address": lambda rng: fakes("street_address", "de_DE"),
    "phone": lambda rng: fakes("msisdn").astype(np.int64),
    "plate": lambda rng: fakes("license_plate", "en_GB"),
    "username": lambda rng: fakes("user_name"),
    "group_id": lambda rng: [f"{number:08x}" for number in rng.integers(2**32, size=PEOPLE)],
    "salary": amounts,
    "home_lat": lambda rng: rng.uniform(51, 52, PEOPLE).round(6),
    "born": lambda rng: pl.Series(rng.choice(20_000, PEOPLE, replace=False) + 10).cast(pl.Date),
}


@settings(max_examples=25)
@given(st.sets(st.sampled_from(sorted(DETAILS)), min_size=1, max_size=3), st.integers(0, 99))
def test_without_headers_no_value_comes_out_that_was_protected(names, seed):
    rng = np.random.default_rng(seed)
    table = visits(
        rng, **{name: DETAILS[name](rng) for name in sorted(names)}, diagnosis=diagnoses(rng)
    )
    for column, before, after in zip(table, stored(table), stored(unheaded(table)), strict=True):
        assert after <= before
        if column.name in names:
            assert not after
        if column.name == "diagnosis":
            assert after == {"flu", "cold", "asthma"}


@pytest.mark.parametrize("name", DETAILS)
def test_one_detail_alone_is_protected(rng, name):
    table = visits(rng, **{name: DETAILS[name](rng)})
    assert not stored(table)[0] | stored(unheaded(table))[0]


def frequent_visitors(rng):
    table = pl.DataFrame({"salary": amounts(rng, 2000), "age": rng.integers(20, 80, 2000)})
    table = table.with_columns(diagnosis=diagnoses(rng, 2000))
    return pl.concat([table, *[table.head(3)] * 12]).with_columns(fee=rng.integers(10, 200, 2036))


def duplicated(rng):
    sizes = {name: rng.integers(50, size=1500) for name in ("age", "height", "weight")}
    return pl.concat([pl.DataFrame(sizes | {"diagnosis": diagnoses(rng, 1500)})] * 5)


@pytest.mark.parametrize(
    "make",
    [
        lambda rng: visits(rng, n=np.arange(PEOPLE), diagnosis=diagnoses(rng)),
        lambda rng: visits(
            rng,
            site=np.arange(PEOPLE) // 12,
            n=np.arange(PEOPLE) % 12,
            pay=amounts(rng),
            diagnosis=diagnoses(rng),
        ),
        lambda rng: visits(
            rng,
            age=rng.integers(20, 80, PEOPLE),
            height=rng.integers(150, 200, PEOPLE),
            sex=rng.choice(["F", "M"], PEOPLE),
            diagnosis=diagnoses(rng),
        ),
        lambda rng: visits(rng, (80, 120), pay=amounts(rng, 40), diagnosis=diagnoses(rng, 40)),
        lambda rng: visits(
            rng,
            id=[f"P{n:05}" if n > 30 else None for n in range(PEOPLE)],
            diagnosis=diagnoses(rng),
        ),
        frequent_visitors,
        duplicated,
    ],
    ids=["a count", "two columns", "no column", "long", "blank ids", "a few return", "duplicates"],
)
def test_a_diagnosis_of_one_person_is_rare_however_many_rows_it_has(rng, make):
    table = make(rng)
    assert stored(unheaded(table))[table.get_column_index("diagnosis")] == {"flu", "cold", "asthma"}


@pytest.mark.parametrize("count", [3, 30])
def test_a_value_must_be_common_among_doctors_too(rng, count):
    doctors = {"doctor": [f"D{n:04}" for n in range(count)], "pay": amounts(rng, count)}
    table = shared_out(rng, visits(rng, email=fakes("email")), **doctors)
    emails, _, ways, ids, pay = stored(unheaded(table))
    assert not emails | ids | pay
    assert ways == {"web", "desk"}


def test_a_doctor_in_another_table_counts_as_a_person(rng, hasty):
    doctors = pl.DataFrame({"id": np.arange(20), "email": fakes("email", count=20)})
    patients = pl.DataFrame({"id": np.arange(PEOPLE), "email": fakes("free_email")})
    seen = shared_out(
        rng,
        visits(rng, patient_id=patients["id"]),
        doctor_id=doctors["id"],
        field=diagnoses(rng, 20),
    )
    model = ll.fit({"doctors": doctors, "patients": patients, "visits": seen}, hasty, seed=0)
    assert set(model.sample(seed=0)["visits"]["field"]) <= {"flu", "cold", "asthma"}


@pytest.mark.parametrize(
    ("what", "locale"),
    [
        *(("name", locale) for locale in ("sv_SE", "hi_IN", "zh_CN", "ru_RU", "ar_SA")),
        ("first_name", "pl_PL"),
        *((what, "en_US") for what in ("user_name", "sha1", "uuid4", "password")),
    ],
)
def test_names_logins_and_secrets_are_made_anew_though_many_share_them(
    people, rng, synthesise, what, locale
):
    table = people(x=rng.choice(fakes(what, locale, 8), 1000))
    made = synthesise(table, 500)["x"]
    assert made.count() == 500
    assert set(made).isdisjoint(table["x"])
    assert not stored(table)[2]


@pytest.mark.parametrize(
    "things",
    [
        lambda rng: {"town": fakes("city", "pl_PL", 40), "lat": rng.uniform(49, 54, 40).round(4)},
        lambda rng: {"town": fakes("city", count=40), "state": rng.choice(list("ABCD"), 40)},
        lambda rng: {"product": fakes("catch_phrase", count=40), "price": amounts(rng, 40)},
        lambda rng: {"code": [f"{'ABEFJ'[n % 5]}{10 + n}.{n % 7}" for n in range(40)]},
        lambda rng: {"colour": ["White", "Black", "Brown", "Green"]},
    ],
)
def test_what_many_people_share_stays_real(rng, things):
    details = things(rng)
    table = shared_out(rng, visits(rng, email=fakes("email")), **details)
    for kept, values in zip(stored(unheaded(table))[3:], details.values(), strict=True):
        assert kept == set(values)


def test_arithmetic_is_no_person(rng):
    prices, counts = (
        rng.integers(100, 9999, 40)[rng.integers(40, size=2000)],
        rng.integers(1, 4, 2000),
    )
    table = pl.DataFrame({"a": prices / 100, "b": counts, "c": prices * counts / 100})
    assert "c" not in [name for own in load_table(table).people.groupings for name in own.key]


def test_totals_that_coincide_are_no_people_unless_a_precise_one_is_frequent():
    table = ll.example_table(30_000).select("care_cost", "surgery_cost", "total_cost")
    assert not load_table(table).people.groupings
    returning = table.filter(pl.col("care_cost") > 2000, surgery_cost=0).head(3)
    _, _, totals = stored(pl.concat([table, *[returning] * 12]))
    assert totals.isdisjoint(returning["total_cost"])


def test_a_holdout_takes_whole_people_whom_no_column_names(rng):
    table = visits(rng, x=amounts(rng), y=rng.uniform(size=PEOPLE).round(6))
    held = load_table(table).choose(300, rng)
    assert held.sum() > 200
    assert set(table["x"].filter(held)).isdisjoint(table["x"].filter(~held))


def test_a_doubt_is_said_with_the_line_that_releases_it(rng, hasty, saved):
    table = visits(rng, (30, 40), x=amounts(rng, 30), y=amounts(rng, 30))
    with pytest.warns(ll.Decisions, match="Protected in doubt: [xy], [xy]") as caught:
        ll.fit(table, hasty, seed=0)
    (line,) = (n for n in str(caught[0].message).splitlines() if "doubt" in n)
    assert stored(table, saved(line.partition("releases it: ")[2], "s.yaml"))[0] == set(table["x"])
    inspected = report.schema_text(Source(table).load())
    assert line in inspected
    assert not stored(table, saved(inspected, "s.yaml"))[0]


def test_denying_a_person_releases_nobodys_details(rng):
    table = visits(rng, x=fakes("name"), y=amounts(rng))
    assert (
        stored(table, {"person": None, "columns": {"x": {"kind": "category"}}})[:2] == [set()] * 2
    )


@pytest.mark.parametrize("count", [1, 3])
def test_a_few_sequences_are_not_public(rng, tmp_path, count):
    who = np.repeat(np.arange(count), 60)
    details = {"a": fakes("name", count=3), "b": amounts(rng, 3), "c": np.array(RARE)}
    table = pl.DataFrame({name: values[who] for name, values in details.items()})
    table = table.with_columns(
        step=np.tile(np.arange(60), count), pulse=rng.normal(70, 5, len(who))
    )
    model = ll.fit(table, sequence_key="a" if count > 1 else None, sequence_index="step", seed=0)
    model.save(tmp_path / "model")
    rows = model.sample(seed=0)
    written = rows.write_csv() + (tmp_path / "model").read_bytes().decode("latin-1")
    assert not any(str(value) in written for values in details.values() for value in values)
    assert rows["a"].n_unique() == count
    assert 60 < rows["pulse"].mean() < 80


def test_the_identifiers_of_held_out_rows_are_avoided(people, rng):
    real = load_table(people(account_id=10**7 + rng.choice(10**7, 1000, replace=False)))
    serial = TableEncoder.of(real.without(np.arange(1000) >= 200)).codecs["account_id"].maker
    assert serial.shuffled
    assert all((real.table.frame["account_id"] - serial.start) % serial.stride)


def test_the_list_of_real_values(people, rng, hasty, tmp_path):
    table = people(
        ward=["a"] * 7 + ["b"] * 990 + ["c"] * 3,
        dose=[0.0] * 40 + rng.uniform(1, 2, 960).tolist(),
        email=fakes("email", count=1000),
    )
    ll.fit(table, hasty, seed=0).save(tmp_path / "model")
    listed = ll.load(tmp_path / "model").real_values
    assert listed.select("column", "real", "values", "fewest_people").rows()[2:] == [
        ("ward", True, 2, 7),
        ("dose", True, 1, 40),
        ("email", False, 0, None),
    ]
    assert "2 real values, each of 7+ people" in report.schema_text(Source(table).load())
