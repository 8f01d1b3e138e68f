"""Cells with parts: each comes back as it was written, and its parts are learned and protected."""

import json
from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lookalike as ll
from lookalike import io
from lookalike.data import load_table, parts

ROWS = 300
DRINKS = ["tea", "milk", "sugar", "lemon", "honey", "ice", "mint", "gin"]


def some(rng):
    return rng.choice(DRINKS, rng.integers(1, 5), replace=False).tolist()


def clock(seconds):
    return f"{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}"


def profile(rng, weight=70.0):
    home = {"city": str(rng.choice(["Zürich", "Oslo"])), "since": f"2020-05-{rng.integers(10, 29)}"}
    extra = {"note": "yes"} if rng.random() < 0.3 else {}
    return {"weight": round(weight, 1), **extra, "home": home if rng.random() < 0.8 else None}


def flagged(x):
    return "<40" if x < 40 else f"{x:.1f}"


# A maker of cells from a generator and a number near 50, and the kinds that the parts must have
CELLS = {
    "object": (
        lambda rng, x: json.dumps(profile(rng, x)),
        {"x.weight": "number", "x.note": "category", "x.home.since": "time"},
    ),
    "indented": (lambda rng, x: json.dumps(profile(rng, x), indent=2), {"x.weight": "number"}),
    "blank": (lambda rng, x: json.dumps({"n": int(x)}) if x > 45 else "", {"x.n": "number"}),
    "pair": (lambda rng, x: json.dumps([round(x, 2), int(x)]), {"x[1]": "number"}),
    "python": (lambda rng, x: str(some(rng)[:2]), {"x.length": "number", "x[2]": "category"}),
    "braces": (lambda rng, x: "{" + ",".join(some(rng)) + "}", {"x[1]": "category"}),
    "answers": (lambda rng, x: ";".join(some(rng)), {"x[1]": "category"}),
    "limit": (lambda rng, x: flagged(x), {"x": "number", "x.form": "category"}),
    "comma": (lambda rng, x: flagged(x).replace(".", ","), {"x": "number"}),
    "units": (lambda rng, x: f"{x:.1f} kg" if x > 48 else f"{2.2 * x:.0f} lb", {"x": "number"}),
    "words": (lambda rng, x: rng.choice([f"{x:.1f}", "negative", "trace", "NA"]), {"x": "number"}),
    "pressure": (lambda rng, x: f"{x + 70:.0f}/{x + 30:.0f}", {"x.second": "number"}),
    "point": (lambda rng, x: f"POINT({-x:.4f} {x:.4f})", {"x.second": "number"}),
    "hours": (lambda rng, x: clock(int(x * 2_000)), {"x": "time"}),
    "days": (lambda rng, x: str(timedelta(seconds=int(x**3))), {"x": "time"}),
    "letters": (lambda rng, x: f"{int(x) // 9}h {int(x * 9) % 59 + 1}m", {"x": "time"}),
    "iso": (lambda rng, x: f"PT{int(x) // 9}H{int(x * 9) % 59 + 1}M", {"x": "time"}),
    "open": (
        lambda rng, x: "9999-12-31" if x > 55 else str(date(2020, 1, 1) + timedelta(int(9 * x))),
        {"x": "time", "x.code": "category"},
    ),
    "refused": (lambda rng, x: "998" if x > 60 else f"{x:.0f}", {"x.code": "category"}),
    "negative": (lambda rng, x: "-9" if x > 60 else f"{x:.0f}", {"x.code": "category"}),
    "no data": (lambda rng, x: "-3.4e+38" if x > 60 else f"{x:.1f}", {"x.code": "category"}),
    "dotted": (lambda rng, x: rng.choice(["250.0", "250.00", "401.9", "486"]), {"x": "category"}),
    "lettered": (lambda rng, x: rng.choice(["V45.8", f"{int(x)}.1"]), {"x": "category"}),
}


def table_of(make, rng, rows=ROWS):
    x = rng.normal(50, 10, rows)
    return pl.DataFrame(
        {"x": [make(rng, v) for v in x], "y": (x + rng.normal(0, 3, rows)).round(2)}
    )


@pytest.mark.parametrize("name", CELLS)
def test_a_cell_is_split_and_put_together_as_it_was(name, rng):
    make, kinds = CELLS[name]
    frame = table_of(make, rng)
    real = load_table(frame)
    assert {part: real.schema.column(part).kind for part in kinds} == kinds
    assert io.to_frame(real.table).equals(frame)


@pytest.mark.parametrize(
    "make",
    [
        lambda rng, x: f"{rng.integers(200, 999)}-{rng.integers(1000, 9999)}",
        lambda rng, x: f"{rng.integers(10**7, 10**8)}{rng.choice(list('ABC'))}",
        lambda rng, x: f"{rng.integers(1, 99)} {rng.choice(['Main St', 'Elm Road'])}",
        lambda rng, x: rng.choice(["18-24", "25-34", "65+", "[0, 10]"]),
        lambda rng, x: f"${x * 100:,.2f}",
        lambda rng, x: f"{x:.0f}" if x < 75 else "99",
        lambda rng, x: f"{rng.lognormal(3, 2):.0f}",
        lambda rng, x: f"2020-{rng.integers(10, 13)}-{rng.integers(10, 29)}",
    ],
)
def test_other_cells_stay_whole(make, rng):
    assert load_table(table_of(make, rng)).table.layout.structures == []


SCALARS = st.none() | st.booleans() | st.integers(-(10**9), 10**9) | st.sampled_from(DRINKS)
VALUES = st.recursive(
    SCALARS,
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3)
    ),
    max_leaves=8,
)


@given(st.lists(VALUES, min_size=1, max_size=3))
def test_any_json_that_many_rows_have_survives(values):
    cells = [json.dumps({"v": value}) for value in values] * 30
    table = parts.typed(io.read(pl.DataFrame({"x": cells})), ll.Schema()).table
    assert [*map(json.loads, table.as_given()["x"])] == [*map(json.loads, cells)]


@pytest.fixture(scope="module")
def lab():
    rng = np.random.default_rng(0)
    x = rng.normal(50, 10, 600)
    return pl.DataFrame(
        {
            "level": [flagged(own) for own in x + rng.normal(0, 3, 600)],
            "profile": [json.dumps(profile(rng, own)) for own in x + rng.normal(0, 3, 600)],
            "hours": np.r_[[998] * 60, [999] * 3, rng.integers(10, 70, 537)],
            "y": x.round(2),
        }
    )


@pytest.fixture(scope="module")
def model(lab, tmp_path_factory):
    ll.fit(lab, seed=0).save(path := tmp_path_factory.mktemp("cells") / "model")
    return ll.load(path)


def weights(rows):
    return np.array([json.loads(cell)["weight"] for cell in rows["profile"]])


def test_the_parts_keep_their_relations(lab, model):
    rows = model.sample(3_000, seed=0)
    assert rows.schema == lab.schema
    assert np.corrcoef(weights(rows), rows["y"])[0, 1] > 0.92
    assert rows.filter(pl.col("level") == "<40")["y"].mean() == pytest.approx(35.5, abs=2)
    assert rows["level"].str.contains(r"^(<40|[4-9]\d\.\d)$").all()


def test_a_common_placeholder_is_exact_and_a_rare_one_vanishes(model):
    hours = model.sample(3_000, seed=0)["hours"]
    assert set(hours.filter(~hours.is_between(5, 80))) == {998}
    assert (hours == 998).mean() == pytest.approx(0.1, abs=0.025)


@pytest.mark.parametrize("where", ["hours = 998", "hours > 100", "hours.code = 998"])
def test_a_placeholder_can_be_asked_for(model, where):
    assert set(model.sample(20, where=where, seed=0)["hours"]) == {998}


def test_parts_can_be_asked_for_imputed_and_predicted(lab, model):
    assert weights(model.sample(50, where="profile.weight > 60", seed=0)).min() > 60
    rows = lab.head(40)
    holed = rows.with_columns(pl.col("level", "profile").shift(20).shift(-20))
    filled = model.impute(holed)
    assert filled.head(20).equals(rows.head(20))
    assert np.abs(weights(filled) - weights(rows)).mean() < 3
    assert filled["level"].str.contains(r"^<?\d").all(ignore_nulls=False)
    assert (model.predict(rows.drop("level"), "level") - rows["y"]).abs().mean() < 4
    assert np.isfinite(model.log_prob(rows)).all()


def test_the_report_judges_the_parts(lab, model):
    rows = model.sample(600, seed=0)
    assert ll.evaluate(lab, rows).verdict["fidelity"] == "pass"
    broken = rows.with_columns(pl.col("profile").str.slice(3))
    assert ll.evaluate(lab, broken).verdict["fidelity"] == "fail"


def test_nothing_of_few_people_is_stored(hasty, rng, tmp_path):
    """One patient's twenty rows share a key, a value, a unit and a code."""
    is_odd = np.arange(600) < 20
    frame = pl.DataFrame(
        {
            "patient_id": np.arange(600) // 20,
            "cell": [
                json.dumps(
                    {"a": int(rng.integers(50)), "b": "leprosy" if odd else "flu"}
                    | ({"zq_key": 1} if odd else {})
                )
                for odd in is_odd
            ],
            "dose": [
                f"{rng.integers(300)} {'zq_unit' if odd else rng.choice(['g', 'mg'])}"
                for odd in is_odd
            ],
            "hours": np.where(is_odd, 777777, rng.integers(0, 70, 600)),
        }
    )
    model = ll.fit(frame, hasty, seed=0)
    model.save(tmp_path / "model")
    everything = (tmp_path / "model").read_bytes() + model.sample(2_000).write_csv().encode()
    assert [word for word in (b"zq_", b"leprosy", b"777777") if word in everything] == []


def test_keys_that_are_data_and_details_inside_are_made_anew(synthesise, rng):
    logins = [f"user{n}" for n in rng.choice(10**6, ROWS, replace=False)]
    cells = [json.dumps({"mail": f"{own}@corp.example", "likes": {own: 1}}) for own in logins]
    rows = [*map(json.loads, synthesise(pl.DataFrame({"x": cells}), 300)["x"])]
    assert all("@" in own["mail"] and len(own["likes"]) == 1 for own in rows)
    assert {key for own in rows for key in own["likes"]}.isdisjoint(logins)


@pytest.mark.parametrize(
    "doctors", [["Anna Schmidt", "James Miller"], [f"Qz{n}x" for n in range(12)]]
)
def test_keys_that_may_be_people_name_no_column(doctors, rng):
    cells = [json.dumps({str(rng.choice(doctors)): True}) for _ in range(ROWS)]
    assert load_table(pl.DataFrame({"x": cells})).frame.columns == ["x[1].key", "x[1].value"]


def test_long_sets_keep_their_length_and_order(synthesise, rng):
    sets = [
        sorted(rng.choice(99, rng.integers(10, 30), replace=False).tolist()) for _ in range(ROWS)
    ]
    rows = synthesise(pl.DataFrame({"x": sets}), 500)["x"]
    assert all(own == sorted(set(own)) for own in rows.to_list())
    assert rows.list.len().mean() == pytest.approx(19.5, abs=1)
    assert rows.explode().mean() == pytest.approx(49, abs=6)


def nested_frame(rng):
    days = [date(2020, 1, 1) + timedelta(int(n)) for n in rng.integers(0, 300, 100)]
    return pl.DataFrame(
        {
            "tags": pl.Series([some(rng) for _ in days], dtype=pl.List(pl.Enum([*DRINKS, "zq"]))),
            "point": pl.Series(rng.normal(size=(100, 2)), dtype=pl.Array(pl.Float32, 2)),
            "visit": [{"day": day, "paid": day.day > 9} if day.month > 1 else None for day in days],
        }
    )


def test_nested_dtypes_come_back(hasty, rng, tmp_path):
    (frame := nested_frame(rng)).write_parquet(tmp_path / "in.parquet")
    ll.fit(tmp_path / "in.parquet", hasty).save(tmp_path / "model")
    model = ll.load(tmp_path / "model")
    for suffix in ("parquet", "jsonl", "csv", "xlsx", "db"):
        model.write(tmp_path / f"out.{suffix}", 100, seed=0)
    rows = pl.read_parquet(tmp_path / "out.parquet")
    assert dict(rows.schema) == {**frame.schema, "tags": pl.List(pl.Categorical)}
    assert b'"zq"' not in (tmp_path / "model").read_bytes()
    assert pl.read_ndjson(tmp_path / "out.jsonl")["tags"].to_list() == rows["tags"].to_list()
    assert [*map(json.loads, pl.read_csv(tmp_path / "out.csv")["tags"])] == rows["tags"].to_list()


def test_arrow_pandas_and_json_lines_keep_their_containers(synthesise, hasty, rng, tmp_path):
    counts = [[("a", 1), ("b", int(n))] for n in rng.integers(9, size=100)]
    arrow = pa.table({"x": pa.array(counts, pa.map_(pa.string(), pa.int32()))})
    assert synthesise(arrow, 9).schema == arrow.schema
    frame = pd.DataFrame({"a": [profile(rng) for _ in counts], "b": [{*some(rng)} for _ in counts]})
    rows = synthesise(frame, 9)
    assert (type(rows["a"][0]["weight"]), type(rows["b"][0])) == (float, set)
    frame[["a"]].assign(n=1).to_json(tmp_path / "in.jsonl", orient="records", lines=True)
    ll.fit(tmp_path / "in.jsonl", hasty).write(tmp_path / "out.jsonl", 9)
    line = json.loads((tmp_path / "out.jsonl").read_text().splitlines()[0])
    assert (line["a"]["weight"], line["n"]) == (70, 1)


def test_the_schema_declares_placeholders_or_keeps_a_cell_whole(rng):
    frame = table_of(lambda rng, x: "0" if x < 40 else f"{x:.0f}", rng)
    real = load_table(frame, {"columns": {"x": {"placeholders": [0]}}})
    assert real.frame["x"].min() == 40
    frame = table_of(CELLS["refused"][0], rng)
    assert load_table(frame, {"columns": {"x": {"placeholders": []}}}).frame["x"].max() == 998
    frame = table_of(CELLS["answers"][0], rng)
    assert load_table(frame, {"columns": {"x": {"kind": "text"}}}).frame.equals(frame)


def test_what_inspect_writes_can_be_passed_back(lab, tmp_path):
    ll.inspect(lab).save(tmp_path / "schema.yaml")
    assert load_table(lab, tmp_path / "schema.yaml").frame.equals(load_table(lab).frame)


@pytest.mark.parametrize("depth", [25, 20_000])
def test_deep_nesting_is_refused(depth):
    with pytest.raises(ll.LookalikeError, match="'x' is nested more than 20 levels"):
        load_table(
            pl.DataFrame(
                {"x": ['["a",' * (depth // 2) + "[" * depth + "]" * depth + "]" * (depth // 2)] * 9}
            )
        )
