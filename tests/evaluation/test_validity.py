"""The check of the real table's relations, on rows whose violations are planted."""

import json

import numpy as np
import polars as pl
import pytest

import lookalike as ll
from lookalike.api.synth import synthesise
from lookalike.data import Source, load_table
from lookalike.evaluation import Depth, EvaluationData, Split, evaluate_dataset
from lookalike.evaluation.validity import MEASURES, notes, unique_relations, validity
from lookalike.evaluation.verdicts import status_of
from lookalike.models import Run
from lookalike.report import Report
from lookalike.report.notes import decisions
from lookalike.synthesis import Request


def orders(seed, rows=1000):
    rng = np.random.default_rng(seed)
    net, tax, zone = (
        rng.integers(100, 900, rows),
        rng.integers(0, 400, rows),
        rng.integers(0, 150, rows),
    )
    places = {"zone": [f"z{own}" for own in zone], "region": [f"r{own % 7}" for own in zone]}
    return pl.DataFrame({"net": net, "tax": tax, "total": net + tax} | places)


def careers(rows):
    years = np.random.default_rng(0).geometric(0.08, rows)
    return orders(0, rows).select("net", "tax", "total", years=years, grade=years * 7 % 5)


def spoilt(table, name, rows, change=lambda column: column + 3, start=0):
    chosen = pl.int_range(pl.len()).is_between(start, start + rows - 1)
    return table.with_columns(
        pl.when(chosen).then(change(pl.col(name))).otherwise(name).alias(name)
    )


def data_of(real, synthetic, holdout=None, schema=None):
    return EvaluationData(load_table(real, schema), synthetic, holdout, Depth.BRIEF, Run.start(0))


def relation(data, word):
    (found,) = [own for own in validity(data).relations if word in own.text]
    return found


def statuses(data):
    return [status_of(result) for result in MEASURES[0].results(data)]


def report_on(real, synthetic, schema=None):
    real = Source(real, schema).load()
    train, given = Split.of_real(real, held=False), Split.read(real, synthetic)
    return Report(evaluate_dataset(train, given, None, Depth.BRIEF, Run.start(0)))


@pytest.mark.parametrize("seed", range(0, 12, 3))
def test_fresh_rows_pass_though_many_keys_are_rare(seed):
    for holdout in (None, orders(seed + 2, 100)):
        data = data_of(orders(seed), orders(seed + 1), holdout)
        assert len(validity(data).relations) >= 2
        assert statuses(data) == ["pass", "pass"]


@pytest.mark.parametrize(("rows", "status"), [(2, "pass"), (10, "warn"), (25, "fail")])
def test_the_planted_share_decides(rows, status):
    data = data_of(orders(0), spoilt(orders(1), "total", rows), schema={"find_rules": False})
    found = relation(data, " = ")
    assert (found.real, found.synthetic, found.status) == (0, rows / 1000, status)
    assert statuses(data) == [status, "pass"]


def test_a_declared_rule_is_compared_with_the_larger_real_share():
    schema = {"rules": ["total = net + tax"]}
    real, synthetic, held = (spoilt(orders(s), "total", n) for s, n in enumerate([10, 60, 50]))
    found = relation(data_of(real, synthetic, held, schema), "total = net + tax")
    assert (found.real, found.synthetic, found.holdout, found.status) == (0.01, 0.06, 0.05, "pass")
    assert relation(data_of(real, synthetic, None, schema), "total = net + tax").status == "fail"


def test_rules_that_each_warn_fail_together(rng):
    def table():
        parts = {f"{side}{i}": rng.integers(0, 900, 2000) for i in range(4) for side in "ab"}
        return pl.DataFrame(parts | {f"s{i}": parts[f"a{i}"] + parts[f"b{i}"] for i in range(4)})

    synthetic = table()
    for i in range(4):
        synthetic = spoilt(synthetic, f"s{i}", 30, start=30 * i)
    data = data_of(table(), synthetic)
    assert validity(data).any_rule.synthetic == 0.06
    assert statuses(data) == ["warn", "fail"]


def test_a_dependency_is_checked_for_rare_keys_too():
    real = careers(1000)
    is_rare = pl.len().over("years") < 5
    synthetic = real.with_columns(pl.col("grade") + is_rare)
    found = relation(data_of(real, synthetic), "->")
    assert found.synthetic == real.select(is_rare.mean()).item() > 0.03
    assert (found.real, found.status) == (0, "fail")


def test_fresh_rows_keep_declared_combinations():
    schema = {"rules": ["combinations of zone, region"]}
    assert relation(data_of(orders(0), orders(1), schema=schema), "combin").status == "pass"
    other = spoilt(orders(1), "region", 100, lambda column: column + "x")
    assert relation(data_of(orders(0), other, schema=schema), "combin").status == "fail"


def test_one_persons_rows_count_once():
    real, fresh = (orders(seed).with_columns(who=np.arange(1000) // 20) for seed in (0, 1))
    together = spoilt(fresh, "total", 20)
    scattered = fresh.with_columns(pl.col("total") + 3 * (pl.int_range(1000) % 40 == 0))
    found = [data_of(real, own, schema={"person": "who"}) for own in (together, scattered)]
    assert [relation(data, " = ").status for data in found] == ["pass", "fail"]


def test_repeats_are_counted_in_as_many_rows_as_the_real_table_has():
    real = pl.DataFrame({"a": np.arange(1000) // 10, "b": np.arange(1000) % 10})
    repeating = pl.concat([real[:950], real[:30], real[:20].with_columns(b=None)])
    (found,) = unique_relations(data_of(real, repeating), [("a", "b"), ("a", "absent")])
    assert (found.text, found.real, found.synthetic) == ("unique a, b", 0, 0.03)
    (found,) = unique_relations(data_of(real, pl.concat([real[:1]] * 5000)), [("a", "b")])
    assert found.synthetic == 0.999


@pytest.mark.parametrize(
    "change",
    [
        pl.col("net") + 0.7,
        pl.col("net") * float("inf"),
        pl.col("total") * 1e300,
        pl.lit(None).alias("tax"),
        pl.col("total").cast(pl.String) + "x",
        pl.col("region") + "?",
        pl.col("region").str.slice(1).cast(pl.Int8),
    ],
    ids=str,
)
def test_odd_values_break_a_relation(change):
    assert statuses(data_of(orders(0), orders(1).with_columns(change)))[0] == "fail"


def test_a_rule_that_cannot_be_checked_is_named():
    schema = {"rules": ["net <= shops.limit", "tax <= total"]}
    data = data_of(orders(0), orders(1).drop("region"), schema=schema)
    assert "'net <= shops.limit', 'zone -> region'" in notes(data)[0]
    assert relation(data, "tax <= total").status == "pass"


def test_a_shuffled_column_fails_and_is_named_everywhere():
    name = "<b>[red]{0}"
    real, other = (
        orders(seed, 300).select("net", "tax", pl.col("total").alias(name)) for seed in (0, 1)
    )
    report = report_on(real, other.with_columns(pl.col(name).shuffle(0)))
    found = json.loads(report.to_json())
    worst = found["relations"][0]
    assert report.verdict["fidelity"] == worst["status"] == "fail"
    assert found["metrics"]["rules_broken"] == {"value": worst["synthetic"], "reference": 0}
    assert any(worst["rule"] in reason for reason in found["reasons"]["fidelity"])
    assert worst["rule"] in repr(report).partition("Broken relation")[2]
    assert name not in report.to_html()
    assert "&lt;b&gt;[red]{0}" in report.to_html().partition('id="relations"')[2]


def test_each_related_table_is_checked_with_its_unique_columns():
    def tables(seed):
        rows = orders(seed, 300).select("net", "tax", "total", shop=np.arange(300) % 60)
        shops = pl.DataFrame({"id": np.arange(60), "x": np.arange(60) // 6, "y": np.arange(60) % 6})
        return {"shops": shops, "orders": rows}

    key = {"columns": "shop", "table": "shops"}
    shops = {"primary_key": "id", "unique": [["x", "y"]]}
    schema = {"tables": {"shops": shops, "orders": {"foreign_keys": [key]}}}
    other = tables(1)
    other["orders"] = spoilt(other["orders"], "total", 30)
    other["shops"] = spoilt(other["shops"], "y", 1)
    report = report_on(tables(0), other, schema)
    worst = {name: own.relations[0] for name, own in report.tables.items()}
    assert (worst["orders"]["synthetic"], worst["orders"]["status"]) == (0.1, "fail")
    assert (worst["shops"]["rule"], worst["shops"]["status"]) == ("unique x, y", "warn")
    assert "shops: unique x, y" in repr(report)


def test_a_rule_that_the_output_breaks_is_not_called_kept():
    real = careers(300).with_columns(grade=pl.col("years") // 3)
    source = Source(real, {"rules": ["years -> grade", "total = net + tax"]}).load()
    made = synthesise(source, ll.Copula(), Run.start(0), Request(), Depth.BRIEF, lambda _: id)
    shares = {own["rule"]: own["synthetic"] for own in made.report.relations}
    assert made.report.evaluation.is_cross_fitted
    assert shares["total = net + tax"] == 0

    def kept(*broken):
        return next(line for line in decisions(made.model, *broken) if "Rules kept" in line)

    assert "nearly years -> grade" in kept()
    assert "total = net + tax" in kept(made.broken)
    assert ("years -> grade" in kept(made.broken)) == (shares["years -> grade"] == 0)
    assert "total" not in kept({source.only.name: {"total = net + tax"}})
