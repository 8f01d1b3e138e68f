"""Differential privacy: the ledger, and what comes out.

The noise is never seeded, so each tolerance here is at least five standard errors.
"""

import json
import math
from itertools import combinations

import numpy as np
import polars as pl
import pytest
import safetensors
from scipy.special import softmax

import lookalike as ll
from lookalike.models.graphical.estimation import Estimate
from lookalike.models.graphical.junction import JunctionTree, draw
from lookalike.private import Budget, mechanisms
from lookalike.private.ledger import Cells, Ledger, rho_for

approx = pytest.approx
KINDS = {
    "patient_id": "identifier",
    **dict.fromkeys(["sex", "smoker", "ward", "site", "diet"], "category"),
    **dict.fromkeys(["admitted", "discharged"], "time"),
    **dict.fromkeys(
        ["age", "weight_kg", "systolic", "care_cost", "surgery_cost", "total_cost"], "number"
    ),
}
COLUMNS = {name: {"kind": kind} for name, kind in KINDS.items()}


def cells(name, size):
    return Cells(size, lambda rows: rows[name].to_numpy())


@pytest.mark.parametrize(
    ("epsilon", "delta", "rho"), [(1, 1e-9, 0.0149731), (1, 1e-5, 0.0305566), (10, 1e-9, 1.0907857)]
)
def test_rho(epsilon, delta, rho):
    assert rho_for(epsilon, delta) == approx(rho, rel=1e-5)


@pytest.mark.parametrize("cap", [1, 3])
def test_the_noise_has_its_stated_variance_and_cost(cap):
    ledger = Ledger(pl.DataFrame({"x": [0]}), cap, Budget(10), 0)
    counts, sigma = ledger.count("counts", [cells("x", 5000)], 0.02)
    assert (sigma, ledger.spent["counts"]) == approx((5 * cap, 0.02))
    assert counts.std() == approx(sigma, rel=0.06)
    with pytest.raises(RuntimeError, match="overspend"):
        ledger.count("more", [], ledger.rho)


def test_choices_follow_the_exponential_weights():
    ledger, rho = Ledger(pl.DataFrame({"x": [0] * 6}), 1, Budget(1000), 0), 0.02
    guesses = {(cells("x", 1),): (np.array([guess]), 0) for guess in (6, 4, 0)}
    chosen = np.bincount([ledger.choose("choosing", guesses, rho) for _ in range(2500)])
    assert chosen / 2500 == approx(softmax(math.sqrt(8 * rho) * np.array([0, 2, 6]) / 2), abs=0.05)


def test_only_common_keys_are_released_and_only_as_often_as_was_planned():
    ledger = Ledger(
        pl.DataFrame({"x": ["common"] * 2000 + [f"rare{i}" for i in range(500)]}), 1, Budget(1), 1
    )
    assert list(ledger.keys("keys", lambda rows: rows["x"], ledger.rho / 2)[0]) == ["common"]
    with pytest.raises(RuntimeError, match="No delta"):
        ledger.keys("keys", lambda rows: rows["x"], ledger.rho / 9)


@pytest.mark.parametrize("seed", range(4))
def test_the_junction_tree_equals_brute_force(seed):
    rng, sizes = np.random.default_rng(seed), [2, 3, 2, 4, 2, 3]
    cliques = [tuple(sorted(rng.choice(5, 2, replace=False).tolist())) for _ in range(6)]
    tree, everything = JunctionTree(sizes, cliques), tuple(range(6))
    logs = [rng.normal(size=tree.shape(node)) for node in tree.nodes]
    joint = softmax(
        sum(
            own.reshape(tree.shape(node, everything))
            for own, node in zip(logs, tree.nodes, strict=True)
        )
    )
    beliefs = tree.beliefs(logs)
    for node, belief in zip(tree.nodes, beliefs, strict=True):
        assert belief == approx(joint.sum(axis=tuple(c for c in everything if c not in node)))
    drawn = np.bincount(
        np.ravel_multi_index(tuple(draw(tree.nodes, beliefs, 100_000, rng)), sizes),
        minlength=joint.size,
    )
    assert np.abs(drawn / 100_000 - joint.ravel()).sum() / 2 < 0.025


def test_estimation_recovers_exact_counts_around_a_cycle(rng):
    joint, estimate = 1000 * rng.dirichlet(np.ones(24)).reshape(2, 3, 4), Estimate([2, 3, 4], 1)
    pairs = {(0, 1): joint.sum(axis=2), (0, 2): joint.sum(axis=1), (1, 2): joint.sum(axis=0)}
    for pair, counts in pairs.items():
        estimate.add(pair, counts, 1)
    estimate.fit(500)
    assert all(
        estimate.marginal(pair) == approx(counts, abs=0.05) for pair, counts in pairs.items()
    )


def test_mst_finds_a_planted_chain(rng):
    flips = rng.random((5, 5000)) < [[0.5], [0.15], [0.15], [0.15], [0.15]]
    ledger = Ledger(
        pl.DataFrame(dict(zip("abcde", flips.cumsum(axis=0) % 2, strict=True))), 1, Budget(1e4), 0
    )
    measurer = mechanisms.Measurer(ledger, [cells(name, 2) for name in "abcde"], 5000)
    mechanisms.mst(measurer)
    assert [pair for pair in combinations(range(5), 2) if pair in measurer.estimate.counts] == [
        (0, 1),
        (1, 2),
        (2, 3),
        (3, 4),
    ]


@pytest.fixture(scope="module")
def stays():
    return ll.example_table(20_000)


@pytest.fixture(scope="module", params=["aim", "mst"])
def model(request, stays):
    rules = ["admitted <= discharged", "total_cost = care_cost + surgery_cost", "ward -> site"]
    return ll.fit(
        stays, request.param, schema={"columns": COLUMNS, "rules": rules}, epsilon=5, seed=0
    )


def test_kinds_alone_give_a_useful_table(model, stays):
    rows = model.sample(20_000)
    assert rows.columns == stays.columns
    assert [rows.schema[name] for name in ("age", "weight_kg", "admitted")] == [
        pl.Int64,
        pl.Float64,
        pl.Date,
    ]
    real = stays.drop("patient_id").cast({"smoker": pl.String})
    assert np.mean(list(ll.metrics.column_errors(real, rows).values())) < 0.05
    assert rows.filter(ward="Maternity")["age"].mean() < 45 < rows["age"].mean()
    assert (rows["surgery_cost"] == 0).mean() == approx(
        (stays["surgery_cost"] == 0).mean(), abs=0.04
    )
    assert set(rows["diet"]) == {"standard", "vegetarian", "diabetic"}


def test_declared_rules_hold(model, stays):
    rows = model.sample(5000)
    assert (rows["discharged"] - rows["admitted"]).dt.total_days().is_between(0, 99).all()
    assert np.allclose(rows["care_cost"] + rows["surgery_cost"], rows["total_cost"])
    assert set(rows.select("ward", "site").rows()) == set(stays.select("ward", "site").rows())


def test_the_budget_is_spent_and_stated_in_the_file(model, tmp_path):
    model.save(tmp_path / "model")
    with safetensors.safe_open(tmp_path / "model", "numpy") as file:
        stated = json.loads(file.metadata()["tables"])["table"]["guarantee"]
    assert (stated["epsilon"], stated["delta"], stated["unit"]) == (5, 1e-9, "one row")
    assert (
        0.999 * stated["rho"] < sum(stated["spent"].values()) <= stated["rho"] == rho_for(5, 5e-10)
    )
    assert b"ketogenic" not in (tmp_path / "model").read_bytes()
    rows = ll.load(tmp_path / "model").sample(50, seed=1, where=["age >= 65", "sex = F"])
    assert rows.equals(model.sample(50, seed=1, where=["age >= 65", "sex = F"]))
    assert (rows["age"].min() >= 65, set(rows["sex"])) == (True, {"F"})


def test_the_seed_does_not_fix_the_noise(people):
    schema = {
        "columns": {"age": {"bounds": [0, 110], "decimals": 0}, "plan": {"levels": ["free", "pro"]}}
    }
    first, second = (
        ll.fit(people().to_pandas(), "mst", schema=schema, epsilon=1, seed=0) for _ in range(2)
    )
    assert first.plan != second.plan
    assert first.sample(9).dtypes.astype(str).tolist() == ["Int64", "object"]


def test_one_persons_many_rows_count_for_no_more_than_the_cap():
    frame = pl.DataFrame(
        {"id": [*range(3000), *[-1] * 3000], "ill": ["no"] * 3000 + ["yes"] * 3000}
    )
    schema = {
        "columns": {"id": {"kind": "identifier"}, "ill": {"kind": "category"}},
        "person": "id",
        "rows_per_person": 2,
    }
    model = ll.fit(frame, schema=schema, epsilon=5)
    assert (set(model.sample()["ill"]), model.plan.rows) == ({"no"}, approx(3002, abs=200))
    assert "one id" in model.guarantee.unit


def test_other_rules_and_kinds(rng):
    which, size = rng.integers(3, size=(2, 6000))
    frame = pl.DataFrame({name: which == i for i, name in enumerate("abc")}).cast(pl.Int8)
    frame = frame.with_columns(
        size=pl.Series(np.array(["S", "M", "L"])[size]),
        cup=pl.Series(np.where(size == 0, "paper", "glass")),
        seen=pl.Series([f"{hour}:30" for hour in rng.integers(8, 18, 6000)]),
        name=pl.lit("Ada"),
        note=pl.lit("secret"),
    )
    columns = {name: {"kind": "category"} for name in frame.columns}
    columns |= {"seen": {"format": "%H:%M"}, "name": {"detail": "name"}, "note": {"kind": "text"}}
    schema = {"columns": columns, "rules": ["one of a, b, c", "combinations of size, cup"]}
    rows = ll.fit(frame, schema=schema, epsilon=10).sample(500)
    assert set(rows.select("a", "b", "c").sum_horizontal()) == {1}
    assert set(rows.select("size", "cup").rows()) == {
        ("S", "paper"),
        ("M", "glass"),
        ("L", "glass"),
    }
    assert rows["seen"].dt.hour().is_between(7, 18).mean() > 0.95
    assert (rows["note"].count(), rows["name"].str.contains(" ").all()) == (0, True)


@pytest.mark.parametrize("method", ["aim", "mst"])
def test_a_table_too_small_for_its_epsilon_gives_no_error(method):
    model = ll.fit(ll.example_table(5), method, schema={"columns": COLUMNS}, epsilon=0.1)
    assert model.sample(3).height == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(
            ({"epsilon": bad, "data": "nowhere.csv"}, "Epsilon must be")
            for bad in (0, -1, math.inf, math.nan)
        ),
        *(({"delta": bad, "data": "nowhere.csv"}, "Delta must") for bad in (0, 1)),
        ({"epsilon": None, "delta": 0.1}, "Give --epsilon too"),
        ({"epsilon": None, "method": "aim"}, "Fit it with --epsilon"),
        ({"method": "tabddpm"}, "tabddpm gives no guarantee"),
        ({"time_limit": 60}, "no time limit"),
        ({"schema": None}, "kind of 'patient_id'.*--template"),
        (
            {"schema": {"columns": COLUMNS, "drawn_from_data": True}},
            "drawn from the data.*--template",
        ),
        ({"schema": {"columns": COLUMNS, "person": "patient_id"}}, "rows_per_person"),
        ({"schema": {"columns": COLUMNS, "rules": ["systolic follows ward"]}}, "does not cover it"),
        ({"schema": {"columns": COLUMNS, "rules": ["ward -> age"]}}, "is not a category"),
        ({"schema": {"columns": COLUMNS, "rules": ["patient_id = ward"]}}, "a time or a category"),
    ],
)
def test_refusals(options, message):
    given = {"data": ll.example_table(50), "schema": {"columns": COLUMNS}, "epsilon": 1}
    with pytest.raises(ll.LookalikeError, match=message):
        ll.fit(**given | options)


def test_a_declared_difference_may_be_negative(rng):
    frame = pl.DataFrame(rng.integers(100, size=(4000, 2)), ["gain", "cost"]).with_columns(
        net=pl.col("gain") - pl.col("cost")
    )
    schema = {
        "columns": {name: {"kind": "number"} for name in frame.columns},
        "rules": ["net = gain - cost"],
    }
    model = ll.fit(frame, "mst", schema=schema, epsilon=10)
    rows = model.sample(2000)
    assert (rows["net"] < 0).mean() == approx(0.5, abs=0.1)
    report = ll.evaluate(frame[:300], rows[:300], holdout=frame[300:600], model=model, all=True)
    assert "outside the guarantee" in report.to_dict()["notes"][0]


def test_the_difference_between_two_times_is_found_from_its_own_row():
    """Rounding a difference by the latest end would overflow if every end is at time zero."""
    start, end = "1960-01-01 10:00:00", "1970-01-01 00:00:00"
    frame = pl.DataFrame({"start": [start] * 2000, "end": end})
    columns = {name: {"format": "%Y-%m-%d %H:%M:%S"} for name in frame.columns}
    model = ll.fit(frame, "mst", schema={"columns": columns, "rules": ["start <= end"]}, epsilon=50)
    assert model.sample(200)["end"].dt.year().is_between(1968, 1971).mean() > 0.9


def test_flags_may_be_true_and_false(rng):
    which = rng.random(3000) < 0.2
    frame = pl.DataFrame({"a": which, "b": ~which})
    schema = {"columns": {n: {"kind": "category"} for n in "ab"}, "rules": ["one of a, b"]}
    assert ll.fit(frame, "mst", schema=schema, epsilon=10).sample(3000)["a"].mean() == approx(
        0.2, abs=0.06
    )


@pytest.mark.parametrize("method", ["aim", "mst"])
def test_a_table_without_rows_is_fitted_as_its_neighbours_are(method, stays):
    rules = ["admitted <= discharged", "total_cost >= care_cost + surgery_cost", "one of sex, diet"]
    model = ll.fit(stays.clear(), method, schema={"columns": COLUMNS, "rules": rules}, epsilon=1)
    assert model.sample(3).columns == stays.columns
