"""Rules hold in every row, however little the network has learned."""

import numpy as np
import polars as pl
import pytest
from polars import col

import lookalike as ll
from lookalike.data import load_table
from lookalike.encoding import TableEncoder

DAY = np.timedelta64(1, "D")
N = 1000


def found(table, schema=None):
    return [rule.text for rule in TableEncoder.of(load_table(table, schema)).rules]


def stays(rng):
    start = np.datetime64("2021-01-01") + rng.integers(0, 1400, N) * DAY
    end = pl.Series(start + rng.poisson(4, N) * DAY).set(pl.Series(rng.random(N) < 0.2), None)
    return {"start": start, "end": end}


def nights(rng):
    start, count = np.datetime64("2021-01-01") + rng.integers(0, 1400, N) * DAY, rng.poisson(4, N)
    return {"start": start, "nights": count, "end": start + count * DAY}


def loose_order(rng):
    rooms = rng.integers(1, 12, N)
    return {"rooms": rooms, "bedrooms": rng.binomial(rooms, 0.6)}


def pay(rng):
    base, bonus = rng.integers(2000, 9000, N), rng.integers(0, 900, N)
    return {"total": base + bonus, "base": base, "bonus": bonus}


def order_line(rng):
    price, count = rng.uniform(1, 90, N).round(2), rng.integers(1, 9, N)
    return {"price": price, "count": count, "amount": (price * count).round(2)}


def branches(rng):
    branch = rng.integers(0, 40, N)
    return {"branch": [f"B{b}" for b in branch], "area": [f"R{b % 7}" for b in branch]}


def labels(rng):
    code = rng.integers(1, 9, N)
    return {"code": code, "label": [f"L{9 - c}" for c in code]}


def flags(rng):
    which = rng.integers(0, 3, N)
    return {"red": which == 0, "green": which == 1, "blue": which == 2}


def garages(rng):
    kind = rng.choice(["none", "built in", "detached"], N)
    return {"garage": kind, "area": np.where(kind == "none", np.nan, rng.normal(40, 9, N).round(1))}


def shares(rng):
    first, second, third = rng.multinomial(100, rng.dirichlet([0.5, 0.5, 0.7], N)).T
    return {"x": first, "y": second, "z": third}


def number(name):
    return col(name).str.slice(1).cast(pl.Int64)


CASES = [
    (stays, "start <= end", (col("start") <= col("end")) | col("end").is_null()),
    (nights, "end = nights + start", (col("end") - col("start")).dt.total_days() == col("nights")),
    (loose_order, "bedrooms <= rooms", col("bedrooms") <= col("rooms")),
    (pay, "total = base + bonus", col("total") == col("base") + col("bonus")),
    (
        order_line,
        "amount = price * count",
        (col("amount") - col("price") * col("count")).abs() < 0.006,
    ),
    (shares, "z = 100 - x - y", (col("x") + col("y") + col("z") == 100) & (col("z") >= 0)),
    (branches, "branch -> area", number("branch") % 7 == number("area")),
    (labels, "label -> code", number("label") == 9 - col("code")),
    (flags, "one of red, green, blue", pl.sum_horizontal("red", "green", "blue") == 1),
    (garages, "area follows garage", col("area").is_null() == (col("garage") == "none")),
]


@pytest.mark.parametrize(("columns", "text", "holds"), CASES, ids=[case[1] for case in CASES])
def test_a_rule_is_found_or_declared_and_kept(people, rng, hasty, tmp_path, columns, text, holds):
    table = people(N, **columns(rng))
    for schema in (None, {"rules": [text], "find_rules": False}):
        ll.fit(table, hasty, schema=schema, seed=0).save(tmp_path / "model")
        model = ll.load(tmp_path / "model")
        assert text in [rule.text for rule in model.plan.rules]
        out = model.sample(3000, seed=0)
        assert out.schema == table.schema
        assert out.select(holds.all(ignore_nulls=False)).item()


def test_the_difference_keeps_its_distribution(people, rng, synthesise):
    out = synthesise(people(N, **stays(rng)))
    gap = (out["end"] - out["start"]).dt.total_days()
    assert (gap.mean(), gap.std()) == pytest.approx((4, 2), abs=0.2)
    assert gap.null_count() / len(gap) == pytest.approx(0.2, abs=0.03)


def test_a_declared_rule_is_imposed_where_the_data_breaks_it(people, rng, synthesise):
    table = people(**{"least pay": rng.integers(0, 100, N), "pay-max": rng.integers(0, 100, N)})
    out = synthesise(table, schema={"rules": ["`pay-max` > least pay"]})
    assert (out["pay-max"] > out["least pay"]).all()


@pytest.mark.parametrize("rows", [10, 30, 100, 1000])
def test_no_rule_is_invented(rng, rows):
    columns = {f"n{i}": rng.integers(0, 3 + 10 * i, rows) for i in range(12)}
    columns |= {f"c{i}": rng.choice(list("abcdef")[: 2 + i % 4], rows) for i in range(12)}
    assert found(pl.DataFrame(columns)) == []


def test_finding_can_be_turned_off(people, rng):
    assert found(people(N, **pay(rng)), {"find_rules": False}) == []


def test_a_rule_stores_nothing_rare(people, rng, hasty, tmp_path):
    table = people(N, **branches(rng))
    table[0, "branch"], table[0, "area"] = "Lone Rock", "Far Isles"
    model = ll.fit(table, hasty, seed=0)
    model.save(tmp_path / "model")
    assert [rule.text for rule in model.plan.rules] == ["branch -> area"]
    assert b"Lone Rock" not in (tmp_path / "model").read_bytes()
    assert b"Far Isles" not in (tmp_path / "model").read_bytes()


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        (["base <= wage"], "it names 'wage', but the table has no such column"),
        (["__import__('os').getcwd()"], "is none of the functions"),
        (["base <= plan"], "a text where it needs a number"),
        (["one of base, base"], "names a column twice"),
        (["total = base + bonus", "base = total - bonus"], "another rule or table sets"),
    ],
)
def test_a_bad_rule_is_explained(people, rng, rules, message):
    with pytest.raises(ll.LookalikeError, match=message):
        found(people(N, **pay(rng)), {"rules": rules})


def test_date_parts_make_real_dates(rng, synthesise):
    day = pl.Series(rng.integers(19_000, 20_000, 1500)).cast(pl.Date)
    frame = pl.DataFrame(
        {
            "arrival_year": day.dt.year(),
            "arrival_month": day.dt.to_string("%B"),
            "week": day.dt.week(),
            "arrival_day_of_month": day.dt.day(),
            "left": (day.cast(pl.Int64) + rng.integers(1, 9, 1500)).cast(pl.Date),
        }
    )
    rows = synthesise(frame)
    text = pl.format("{} {} {}", "arrival_year", "arrival_month", "arrival_day_of_month")
    arrival = rows.select(text.str.to_date("%Y %B %d")).to_series()
    assert (arrival.dt.week() == rows["week"]).all()
    assert (rows["left"] - arrival).dt.total_days().is_between(1, 8).all()


def test_declared_combinations(rng, synthesise):
    seen = [("tea", 1, "cup"), ("tea", 2, "pot"), ("soup", 2, "cup"), ("soup", 1, None)]
    rows = [*(seen[i] for i in rng.integers(4, size=400)), ("soup", 1, "pot")]
    frame = pl.DataFrame(rows, ["dish", "size", "vessel"], orient="row")
    assert set(
        synthesise(frame, schema={"rules": ["combinations of dish, size, vessel"]}).rows()
    ) == set(seen)


def test_steps_found_and_declared(rng, synthesise):
    frame = pl.DataFrame(
        {"size": 2 + 5 * rng.geometric(0.01, 600), "fee": rng.gamma(2, 200, 600).round(2)}
    )
    rows = synthesise(frame, schema={"columns": {"fee": {"step": 25, "bounds": [60, None]}}})
    assert (set(rows["size"] % 5), set(rows["fee"] % 25), rows["fee"].min()) == ({2}, {0}, 75)
    assert rows["size"].n_unique() > 200


def test_a_sentinel_stays_apart(rng, synthesise):
    reading = np.where(rng.random(1000) < 0.1, -999, rng.normal(50, 10, 1000).round(1))
    drawn = synthesise(pl.DataFrame({"reading": reading}))["reading"]
    assert (drawn == -999).mean() == pytest.approx(0.1, abs=0.03)
    assert drawn.filter(drawn != -999).min() > 10


def test_an_order_that_a_year_of_zero_is_exempt_from(rng, synthesise):
    built = rng.integers(1900, 2000, 1500)
    renovated = np.where(rng.random(1500) < 0.3, rng.integers(built, 2016), 0)
    rows = synthesise(pl.DataFrame({"built": built, "renovated": renovated}))
    assert (rows["renovated"] == 0).mean() == pytest.approx(0.7, abs=0.05)
    assert ((rows["renovated"] == 0) | (rows["renovated"] >= rows["built"])).all()


def test_an_identifier_carries_its_year(rng, synthesise):
    day = pl.Series(rng.integers(17_000, 19_000, 500)).cast(pl.Date)
    code = (
        "CA-"
        + day.dt.year().cast(pl.String)
        + "-"
        + pl.Series(rng.permutation(500) + 1000).cast(pl.String)
    )
    rows = synthesise(pl.DataFrame({"order_id": code, "day": day}))
    assert (rows["order_id"].str.slice(3, 4).cast(pl.Int32) == rows["day"].dt.year()).all()
    assert rows["order_id"].is_unique().all()


def test_a_total_exceeds_its_listed_parts(rng, hasty):
    fare, tip = rng.gamma(3, 5, 1500).round(1), rng.gamma(1, 3, 1500).round(2)
    frame = pl.DataFrame(
        {
            "fare": fare,
            "tip": tip,
            "total": (fare + tip + rng.choice([0.8, 1.3, 2.3], 1500)).round(2),
        }
    )
    model = ll.fit(frame, hasty, seed=0)
    assert [rule.text for rule in model.plan.rules] == ["total >= fare + tip"]
    rest = (pl.col("total") - pl.col("fare") - pl.col("tip")).round(2)
    assert set(model.sample(seed=0).select(rest).to_series()) == {0.8, 1.3, 2.3}
    assert model.impute(frame[:50].with_columns(tip=None), seed=0).select(rest.min()).item() >= 0
