"""What is inferred, and how a schema overrides it."""

import numpy as np
import polars as pl
import pytest

import lookalike as ll
from lookalike.data import load_table
from lookalike.schema import load_schema

N = 600
RNG = np.random.default_rng(1)
FIRST = RNG.choice(["Mary", "James", "Linda", "Robert", "Susan", "David"], N)
LAST = RNG.choice(["Smith", "Brown", "Okafor", "Novak", "Jones", "Tanaka"], N)
SPARSE = RNG.choice(10**6, N, replace=False)


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("income", SPARSE, "number"),
        ("education-num", RNG.integers(1, 17, N), "number"),
        ("paid", RNG.integers(0, 900, N), "number"),
        ("year", np.arange(1400, 2000), "number"),
        ("smoker", RNG.integers(0, 2, N), "category"),
        ("zipcode", RNG.integers(98001, 98030, N), "category"),
        ("store_id", RNG.integers(1, 30, N), "category"),
        ("city_name", RNG.choice(["Austin", "Paris", "Charlotte"], N), "category"),
        ("Street", RNG.choice(["Paved", "Gravel"], N), "category"),
        ("phone", RNG.choice(["yes", "no"], N), "category"),
        ("Order", RNG.permutation(N), "identifier"),
        ("customerid", SPARSE, "identifier"),
        ("ticket_no", SPARSE, "identifier"),
        ("x", [f"AB-{number:06}" for number in SPARSE], "identifier"),
        ("x", 2**53 + SPARSE, "identifier"),
        ("x", [f"{a} {b}" for a, b in zip(FIRST, LAST, strict=True)], "personal"),
        ("Surname", LAST, "personal"),
        ("x", [f"{name}@mail.test" for name in LAST], "personal"),
        ("x", [f"(555) 010-{number % 10_000:04}" for number in SPARSE], "personal"),
        ("mobile", 7_000_000_000 + SPARSE, "personal"),
        ("x", [f"{number} Mill Road" for number in SPARSE], "personal"),
        ("remark", [f"seen on round {number}" for number in SPARSE], "text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_kinds(people, name, values, kind):
    assert load_table(people(N, **{name: values})).schema.columns[name].kind == kind


@pytest.mark.parametrize(
    ("columns", "person"),
    [
        ({"id": np.arange(N)}, None),
        ({"id": np.arange(N) // 6}, "id"),
        ({"order_id": np.arange(N) // 2, "customer_id": np.arange(N) // 6}, "customer_id"),
        ({"customer_id": np.arange(N), "employee_id": np.arange(N) // 50}, None),
        ({"product_id": np.arange(N) // 6}, None),
        ({"full_name": [f"{a} {b}" for a, b in zip(FIRST, LAST, strict=True)]}, "full_name"),
    ],
)
def test_person(people, columns, person):
    assert load_table(people(N, **columns)).schema.person == person


def test_person_can_be_declared_and_denied(people, saved):
    table = people(N, id=np.arange(N) // 6, bed=np.arange(N) % 40)
    assert load_table(table, {"person": "bed"}).schema.person == "bed"
    assert load_table(table, saved("person: null", "s.yaml")).schema.person is None


def test_declared_bounds_decimals_levels_and_kinds_hold(people, rng, saved, synthesise):
    table = people(
        weight=rng.normal(70, 10, 1000),
        answer=rng.choice(["yes", "no", "?"], 1000),
        code=rng.choice([3, 17, 400], 1000),
        badge=rng.integers(100, 140, 1000),
    )
    schema = """
    columns:
      weight: {kind: number, bounds: [60, 80], decimals: 1}
      answer: {levels: [yes, no]}
      code: {kind: category}
      badge: {kind: identifier}
    person: null
    """
    out = synthesise(table, schema=saved(schema, "s.yaml"))
    assert (out["weight"].min(), out["weight"].max()) == (60, 80)
    assert (out["weight"].round(1) == out["weight"]).all()
    assert set(out["answer"]) == {"yes", "no"}
    assert set(out["code"]) == {3, 17, 400}
    assert set(out["badge"]).isdisjoint(table["badge"])


def test_the_inspected_schema_settles_everything_the_same_way(saved, hasty):
    odd = {"sex": "no", "age": "age: [years]", "ward": "ward\nname", "site": "2024"}
    path = saved(ll.example_table(600).rename(odd).write_csv())
    real = load_table(path)
    schema = saved(ll.inspect(path).to_yaml(), "s.yaml")
    assert load_schema(schema).columns == real.schema.columns
    assert "ketogenic" not in schema.read_text()
    inferred, declared = (ll.fit(path, hasty, schema=s, seed=0) for s in (None, schema))
    assert len(inferred.plan.rules) == 6
    assert inferred.sample(seed=0).equals(declared.sample(seed=0))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("columns: {agee: {kind: number}}", "'agee', but the table has no such.*mean 'age'"),
        ("person: nobody", "'nobody', but the table has no such column"),
        ("columns: {age: {kind: integer}}", "columns.age.kind: Input should be 'number'"),
        ("colums: {}", "colums: unknown name"),
        ("columns: {age: {kind: number, levels: [a]}}", "`levels` belongs to the kind category"),
        ("columns: {age: {bounds: [9, 1]}}", "lower bound is above"),
        ("columns: {plan: {kind: number}}", "'plan' is declared a number"),
        ("columns: {age: {kind: time}}", "'age' is declared a time"),
        ("columns: {age: {format: '%Q'}}", "columns.age.*a format is made of"),
        ("columns: {plan: {levels: [gold]}}", "'plan': none of its levels"),
        ("columns: [", "not valid YAML"),
        ("[" * 5000, "not valid YAML"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_schema_is_explained(people, saved, text, message):
    with pytest.raises(ll.LookalikeError, match=message):
        ll.fit(people(), schema=saved(text, "s.yaml"))


def test_too_few_people_are_refused(people):
    with pytest.raises(ll.LookalikeError, match="rows of 4 people, and it takes 5"):
        ll.fit(people(4))
    with pytest.raises(ll.LookalikeError, match="3 people by its column 'patient_id'"):
        ll.fit(people(90, patient_id=pl.Series([1, 2, 3] * 30)))
