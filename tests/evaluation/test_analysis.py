"""The user's own analysis, against answers that are known in closed form or from R."""

import json
import math
import re

import numpy as np
import polars as pl
import pytest
from scipy import stats
from typer.testing import CliRunner

import lookalike as ll
from lookalike.cli.app import app
from lookalike.data import Source
from lookalike.evaluation.analysis import Coefficient, prepare_analyses
from lookalike.evaluation.analysis.regression import Estimate

LOGIT = "logit: cured ~ arm + age"


def trial(seed=0, rows=400):
    rng = np.random.default_rng(seed)
    drug, age = rng.random(rows) < 0.5, rng.normal(60, 10, rows).round()
    return pl.DataFrame(
        {
            "arm": np.where(drug, "drug", "control"),
            "age": age,
            "site": rng.choice(list("abc"), rows),
            "cured": (rng.logistic(size=rows) < 1.4 * drug - 0.7).astype(int),
            "visits": rng.poisson(np.exp(0.5 * drug + rng.normal(size=rows))),
            "days": rng.exponential(100 + 150 * drug).round() + 1,
        }
    )


def compare(formula, real, synthetic=None, schema=None):
    (analysis,) = prepare_analyses(formula, Source(real, schema).load())
    return analysis.compare(real if synthetic is None else synthetic)


def test_logit_and_poisson_equal_their_closed_forms():
    real = trial()
    cells = real.group_by("arm", "cured").len().sort("arm", "cured")["len"].to_numpy()
    found = compare("logit: cured == 1 ~ arm", real).coefficients[1]
    assert found.real.value == pytest.approx(np.log(cells) @ [1, -1, -1, 1])
    assert found.real.error == pytest.approx(math.sqrt((1 / cells).sum()), rel=1e-4)
    assert (found.term, found.overlap) == ("arm[drug]", pytest.approx(1))
    control, drug = real.group_by("arm").agg(pl.col("visits").mean()).sort("arm")["visits"]
    rate = compare("poisson: visits ~ arm", real).coefficients[1].real
    assert rate.value == pytest.approx(math.log(drug / control))


def test_linear_equals_scipy_on_the_complete_rows():
    real = trial().with_columns(pl.when(pl.col("site") != "a").then("age").alias("the age"))
    complete = real.drop_nulls()
    line = stats.linregress(complete["the age"] ** 2, complete["days"].log())
    found = compare("linear: log(days) ~ `the age`^2", real)
    slope = found.coefficients[1].real
    assert (slope.value, slope.error) == pytest.approx((line.slope, line.stderr))
    assert found.rows["real"] == complete.height


def test_cox_equals_r_on_the_leukaemia_trial_of_freireich():
    drug = [6, 6, 6, 7, 10, 13, 16, 22, 23, 6, 9, 10, 11, 17, 19, 20, 25, 32, 32, 34, 35]
    placebo = [1, 1, 2, 2, 3, 4, 4, 5, 5, 8, 8, 8, 8, 11, 11, 12, 12, 15, 17, 22, 23]
    status, arm = [2] * 9 + [1] * 12 + [2] * 21, ["drug"] * 21 + ["placebo"] * 21
    real = pl.DataFrame({"weeks": drug + placebo, "status": status, "arm": arm})
    found = compare("cox: Surv(weeks, status == 2) ~ arm", real)
    (ratio,) = found.coefficients
    assert (ratio.real.value, ratio.real.error) == pytest.approx((1.5721, 0.4124), abs=1e-4)
    curve = found.curves[1]
    assert curve.real == [round(np.mean(np.array(placebo) > time), 2) for time in curve.times]
    assert np.diff(np.searchsorted(placebo, [*curve.times, 99], side="right")).min() >= 5


def test_overlap_is_that_of_karr():
    def overlap(low, high):
        return Coefficient("x", Estimate(1, 1, 0, 2), Estimate(1, 1, low, high)).overlap

    assert (overlap(1, 5), overlap(3, 5)) == (0.375, -0.5)


@pytest.mark.parametrize(
    "formula", [LOGIT, "poisson: visits ~ arm * site", "cox: Surv(days, cured) ~ arm + log(age)"]
)
def test_other_real_rows_pass(formula):
    assert {compare(formula, trial(), trial(seed)).verdict.level for seed in (1, 2, 3)} == {"pass"}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"cured": 1 - pl.col("cured")}, "arm[drug] is reversed"),
        ({"cured": pl.col("cured").reverse()}, "arm[drug] is "),
        ({"arm": pl.lit("control")}, "no row has this level"),
        ({"arm": pl.lit("drug")}, "a level that it is compared with is missing"),
        ({"cured": pl.col("cured") * (pl.col("arm") == "drug")}, "separation"),
        ({"cured": pl.lit(0)}, "the outcome does not vary"),
        ({"age": pl.lit(None)}, "fewer usable rows"),
    ],
)
def test_a_spoilt_trial_never_passes(change, words):
    verdict = compare(LOGIT, trial(), trial(1).with_columns(**change)).verdict
    assert verdict.level in ("warn", "fail")
    assert words in verdict.reasons[0]


@pytest.mark.parametrize("outcome", ["logit: cured", "cox: Surv(days, cured)"])
def test_a_separated_real_level_leaves_the_others_judged(outcome):
    real = trial().with_columns(cured=pl.col("cured") * (pl.col("site") != "c"))
    *_, arm, _, separated = compare(f"{outcome} ~ arm + site", real).coefficients
    assert (arm.status, separated.status) == ("pass", None)
    assert "separation" in separated.finding


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("cured ~ arm", "Begin with one of"),
        ("logit: cured ~ arm + agee", "'agee', but the table has no such column. Did you mean"),
        ("logit: cured ~ arm + print('x')", "The term \"print('x')\" is not understood"),
        ("logit: cured ~ arm +", "A term is missing"),
        ("logit: cured ~ log(visits)", "'log(visits)' takes the logarithm of zero"),
        ("logit: cured ~ arm^2", "'arm^2' needs a column of numbers"),
        ("logit: cured ~ cured", "holds the outcome"),
        ("logit: visits ~ arm", "'visits' has more than two values"),
        ("logit: cured == 7 ~ arm", "'cured == 7' varies in fewer than five"),
        ("linear: site ~ arm", "'site' is not a number"),
        ("cox: days ~ arm", "Surv(time, event)"),
    ],
)
def test_a_bad_formula_names_its_term(formula, words):
    with pytest.raises(ll.LookalikeError, match=re.escape(words)):
        compare(formula, trial())


def test_a_level_of_four_people_is_left_out_however_many_rows_they_have():
    person = pl.int_range(400) // 4
    site = pl.when(person < 4).then(pl.lit("a rare site")).otherwise("site")
    real = trial().with_columns(person=person, site=site)
    found = compare("linear: age ~ site", real, schema={"person": "person"})
    assert [own.term for own in found.coefficients] == ["Intercept", "site[b]", "site[c]"]
    assert found.rows["real"] == 384
    assert "rare site" not in repr(found)


def test_the_report_needs_no_holdout_and_keeps_text_as_text():
    real, other = (
        trial(seed, 150).with_columns(pl.col("arm").replace("drug", "x<i>drug</i>"))
        for seed in (0, 1)
    )
    report = ll.evaluate(real, other, analysis="cox: Surv(days, cured < 2) ~ arm")
    assert report.verdict["utility"] == "pass"
    assert "arm[x<i>drug</i>]" in repr(report)
    assert "&lt;i&gt;drug" in (page := report.to_html())
    assert "<i>" not in page


def test_synth_compares_all_real_rows_with_the_rows_it_writes(tmp_path):
    real, out, report = (tmp_path / name for name in ("real.csv", "out.csv", "report.json"))
    trial().select("arm", "age", "cured").write_csv(real)
    arguments = ["synth", real, "-o", out, "-n", 250, "--method", "copula", "--report", report]
    result = CliRunner().invoke(app, [*map(str, arguments), "--analysis", LOGIT])
    assert result.exit_code == 0, result.output
    (found,) = json.loads(report.read_text())["analyses"]
    assert found["rows"] == {"real": 400, "synthetic": 250}
    written = compare(LOGIT, pl.read_csv(out)).coefficients[1].real
    assert found["coefficients"][1]["synthetic"]["value"] == pytest.approx(written.value)
