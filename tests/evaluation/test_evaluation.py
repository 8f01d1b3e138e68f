"""Verdicts on tables whose right verdicts are known, and the report's JSON."""

import json

import numpy as np
import polars as pl
import pytest
from scipy import stats

import lookalike as ll
from lookalike import io
from lookalike.api.synth import synthesise
from lookalike.data import Source, load_table
from lookalike.evaluation import Depth, EvaluationData, evaluate_table
from lookalike.models import Run
from lookalike.synthesis import Request

PASS = dict.fromkeys(("fidelity", "utility", "privacy"), "pass")


def verdict(train, synthetic, holdout=None):
    found = evaluate_table(
        EvaluationData(load_table(train), synthetic, holdout, Depth.BRIEF, Run.start(0))
    )
    return {section: verdict.level for section, verdict in found.verdicts.items()}


def stays(seed, rows=900):
    return ll.example_table(rows, seed).drop("patient_id")


def survey(seed, rows=900):
    """So few values that many rows are equal by chance."""
    rng = np.random.default_rng(seed)
    mood = rng.normal(size=rows)
    return pl.DataFrame(
        {f"q{i}": np.digitize(mood + rng.normal(size=rows), [-1, 0, 1]) for i in range(6)}
    )


def visits(seed, rows=900):
    """Six rows a person, much alike."""
    rng = np.random.default_rng(seed)
    size, frailty = np.repeat(rng.normal(size=(2, rows // 6)), 6, axis=1)
    return pl.DataFrame(
        {
            "patient_id": seed * 1000 + np.arange(rows) // 6,
            "height": (170 + 9 * size).round(1),
            "weight": (75 + 9 * size + 2 * frailty + rng.normal(size=rows)).round(1),
            "pulse": (70 + 9 * frailty + 4 * size + rng.normal(size=rows)).round(),
        }
    )


@pytest.mark.parametrize("make", [stays, survey, visits])
@pytest.mark.parametrize("seed", [0, 10])
def test_fresh_rows_pass(make, seed):
    assert verdict(make(seed), make(seed + 1), make(seed + 2)) == PASS


@pytest.mark.parametrize("make", [stays, survey, visits])
def test_a_copy_fails_privacy_alone(make):
    assert verdict(make(0), make(0), make(2)) == PASS | {"privacy": "fail"}


@pytest.mark.parametrize("make", [stays, survey, visits])
def test_shuffled_columns_fail_fidelity_and_utility(make, shuffled):
    found = verdict(make(0), shuffled(make(0)), make(2))
    assert (found["fidelity"], found["utility"]) == ("fail", "fail")


@pytest.mark.parametrize(
    "leak",
    [
        lambda train, fresh: train.with_columns(pl.col("weight_kg") + 0.3),
        lambda train, fresh: pl.concat([train[:90], fresh[90:]]),
        lambda train, fresh: pl.concat([train[:90].with_columns(pl.col("age") + 1), fresh[90:]]),
        lambda train, fresh: pl.concat([train[:3], fresh[3:]]),
    ],
    ids=["nudged", "a tenth", "a nudged tenth", "three rows"],
)
def test_leaks_fail_privacy(leak):
    assert verdict(stays(0), leak(stays(0), stays(1)), stays(2))["privacy"] == "fail"


def test_real_names_on_new_rows_fail_privacy():
    train, fresh, holdout = (
        stays(seed).with_columns(
            email=pl.format("user{}@example.org", pl.int_range(900) + 900 * seed)
        )
        for seed in range(3)
    )
    assert verdict(train, fresh, holdout) == PASS
    assert verdict(train, fresh.with_columns(train["email"]), holdout)["privacy"] == "fail"


def test_a_significant_but_tiny_fault_passes(normals):
    train, fresh, holdout = (normals(seed, 20_000) for seed in range(3))
    shifted = fresh.with_columns(pl.col("a") + 0.08)
    assert stats.ks_2samp(train["a"], shifted["a"]).pvalue < 1e-6
    assert verdict(train, shifted, holdout) == PASS


def test_without_a_holdout(shuffled):
    report = ll.evaluate(stays(0), stays(1))
    assert report.verdict == {"fidelity": "pass", "utility": "unknown", "privacy": "unknown"}
    assert "This metric needs a holdout" in report.to_dict()["reasons"]["privacy"][0]
    assert report.metrics["kolmogorov"]["reference"] is None
    assert verdict(stays(0), stays(0))["privacy"] == "fail"
    assert verdict(stays(0), shuffled(stays(0)))["fidelity"] == "fail"


def test_the_json(normals):
    train, fresh, holdout = map(normals, range(3))
    report = ll.evaluate(train, fresh.to_pandas(), holdout=holdout.to_arrow(), target="y")
    found = json.loads(report.to_json())
    assert found["verdict"] == PASS
    value, reference = (
        np.mean([stats.ks_2samp(train[n], t[n]).statistic for n in "abcd"])
        for t in (fresh, holdout)
    )
    assert found["metrics"]["kolmogorov"] == pytest.approx({"value": value, "reference": reference})
    assert found["metrics"]["boosting_auc"]["reference"] > 0.8
    assert all(
        ("reason" in figure) == (figure["value"] is None) for figure in found["metrics"].values()
    )
    assert "Privacy   pass" in repr(report)


def test_another_tools_spelling_makes_no_difference(saved):
    train, fresh = ll.example_table(300), ll.example_table(300, 1)
    real = saved(train.write_csv(), "real.csv")
    respelled = fresh.drop("patient_id").with_columns(
        pl.col("age").cast(pl.Float64),
        pl.col("smoker").cast(pl.Int8),
        pl.col("admitted").cast(pl.Datetime),
    )
    text = respelled[:, ::-1].write_csv(
        separator=";", decimal_comma=True, date_format="%d.%m.%Y", null_value="NA"
    )
    ours, theirs = (
        ll.evaluate(real, table).metrics for table in (fresh.drop("patient_id"), saved(text))
    )
    assert ours == theirs


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"synthetic": stays(1).rename({"age": "years"})},
            "synthetic table: .* lacks the columns 'age' and has the columns 'years'",
        ),
        ({"synthetic": stays(1).with_columns(age=pl.lit("old"))}, "'age' holds 'old' here"),
        ({"holdout": stays(0)[:200]}, "200 rows of the holdout are also in the real table"),
        ({"target": "wards"}, "Did you mean 'ward'"),
    ],
)
def test_mistakes(options, message):
    with pytest.raises(ll.LookalikeError, match=message):
        ll.evaluate(**{"real": stays(0), "synthetic": stays(1)} | options)


@pytest.mark.parametrize(
    "columns",
    [
        {"same": [1] * 40, "empty": [None] * 40, "word": ["a", "b"] * 20},
        {"x": [1.5, 2.5, None, 4.0, 9.0, 7.0]},
        {"user_id": range(40)},
    ],
    ids=["degenerate", "tiny", "only identifiers"],
)
def test_odd_tables_get_reasons_and_no_error(columns):
    table = pl.DataFrame(columns)
    report = ll.evaluate(table, table[::-1], holdout=table[:3], all=True)
    assert report.verdict["utility"] == "unknown"
    assert "Every metric" in report.to_html()
    json.loads(report.to_json())


@pytest.mark.parametrize(
    ("method", "present", "absent"),
    [
        (
            ll.Autoregressive(),
            ["bits_per_row", "prediction", "imputation_crps"],
            ["elbo", "shadow_auc"],
        ),
        (
            ll.DistVAE(steps=60, encoder=(8,), decoder=(8,)),
            ["elbo", "psnr", "v_measure", "mig", "shadow_auc"],
            ["perplexity"],
        ),
        (ll.TableGAN(steps=3, channels=2), ["shadow_auc", "fid", "linkability", "pmse"], ["rate"]),
    ],
    ids=["likelihood", "encoder", "discriminator"],
)
def test_a_model_is_scored_by_what_it_offers(method, present, absent, normals, monkeypatch):
    monkeypatch.setattr("lookalike.evaluation.model.ANNEALED_ROWS", 3)
    train, holdout = normals(0, 400), normals(1, 200)
    model = ll.fit(train, method, target="y", seed=0)
    report = ll.evaluate(
        train, model.sample(seed=0), holdout=holdout, target="y", model=model, all=True
    )
    found = report.metrics
    assert all(found[name]["value"] is not None for name in present)
    assert all(method.name in found[name]["reason"] for name in absent)
    if "bits_per_row" in present:
        assert found["bits_per_row"]["value"] < found["bits_per_row"]["reference"] - 1
        assert found["prediction"]["value"] > 0.8
        assert found["imputation_rmse"]["value"] < 0.8 < found["imputation_rmse"]["reference"]
    if "elbo" in present:
        assert found["elbo"]["value"] < found["importance_weighted_bound"]["value"]


@pytest.mark.parametrize(("rows", "held"), [(1999, 0), (2000, 200), (30_000, 2000)])
def test_synth_holds_out_at_most_a_tenth_and_never_trains_on_it(rows, held, people):
    """Each row has a public category of its own, so the model shows which rows it has seen."""
    table = people(rows, row=[f"r{number}" for number in range(rows)])
    real, run = (
        Source(table, {"columns": {"row": {"kind": "category", "public": True}}}).load(),
        Run.start(0),
    )
    made = synthesise(real, ll.Copula(), run, Request(7), Depth.BRIEF, lambda _: lambda _: None)
    is_held = real.with_holdout(0.1, 2000, 2000, run.generator("holdout")).only.is_held
    assert (made.report.evaluation.rows["holdout"], is_held.sum()) == (held, held)
    assert set(made.model.plan.codecs["row"].levels) == set(table["row"].filter(~is_held))
    assert [table.frame.height for chunk in made.chunks for table in chunk["table"]] == [7]


def test_synth_passes_the_default_method_and_fails_a_leaky_one():
    real = Source(ll.example_table(4000)).load()
    good, leaky = (
        synthesise(
            real, method, Run.start(0), Request(), Depth.BRIEF, lambda _: lambda _: None
        ).report
        for method in (ll.Autoregressive(), ll.SMOTE())
    )
    assert good.verdict == PASS
    assert leaky.verdict["privacy"] == "fail"


@pytest.mark.parametrize(
    ("methods", "options", "labels"),
    [
        (
            ["copula", "smote", "mondrian"],
            {"settings": {"k": 3}},
            ["copula", "smote k=3", "mondrian k=3"],
        ),
        (["pram"], {}, ["pram pd=0.9", "pram pd=0.6", "pram pd=0.3"]),
        (
            ["condensation", ll.Copula()],
            {"dial": {"k": ["1", "50"]}},
            ["condensation k=1", "condensation k=50", "copula"],
        ),
    ],
)
def test_compare(methods, options, labels, normals):
    found = ll.compare(normals(0, 450), methods, target="y", seed=0, **options)
    assert [entry.label for entry in found.entries] == labels
    attacks = {entry.label: entry.value("membership_auc") for entry in found.entries}
    assert attacks.get("copula", 0) < 0.6 < max(attacks.values())
    assert len(json.loads(found.to_json())["methods"]) == 3


def test_compare_refuses_a_setting_that_no_method_has(normals):
    with pytest.raises(ll.LookalikeError, match="None of these methods has the setting 'beta'"):
        ll.compare(normals(0), ["copula", "smote"], settings={"beta": 1})


def test_a_copy_in_capitals_is_still_a_copy(saved):
    real = stays(0, 300)
    shouted = real.with_columns(pl.col(pl.String).str.to_uppercase()).rename(str.upper)
    assert load_table(real).read_alike(io.read(saved(shouted.write_csv()))).equals(real)


def test_a_verdict_names_the_columns_at_fault():
    rng = np.random.default_rng(0)
    real, other = (
        pl.DataFrame(rng.normal(size=(900, 3)), schema=["a", "b", "c"]) for _ in range(2)
    )
    spoilt = other.with_columns(a=other["a"] + 2, c=other["b"])
    found = evaluate_table(
        EvaluationData(load_table(real), spoilt, None, Depth.BRIEF, Run.start(0))
    )
    reasons = " ".join(found.verdicts["fidelity"].reasons)
    assert "The distribution of 'a' is off" in reasons
    assert "The association of 'b' and 'c' is off" in reasons


def test_a_key_that_orders_no_rows_says_why_it_has_no_lag():
    keys = ll.evaluate(ll.example_tables(30), ll.example_tables(30, seed=1)).to_dict()["keys"]
    reasons = [metrics["lag_correlation"].get("reason") for metrics in keys.values()]
    assert "Rows are in order only under the parent that owns them." in reasons
