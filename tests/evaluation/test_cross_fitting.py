"""A short table is learned whole, and judged with the help of fits to its halves."""

import numpy as np
import polars as pl
import pytest

import lookalike as ll
from lookalike.api.halves import fit_with_halves
from lookalike.api.synth import synthesise
from lookalike.data import Source
from lookalike.evaluation import Depth, Split, evaluate_dataset
from lookalike.evaluation.cross_fitting import cross_fitted
from lookalike.models import Run
from lookalike.synthesis import Request


def measurements(rows=150):
    rng = np.random.default_rng(0)
    values = 2 * rng.normal(size=rows) + rng.normal(size=(6, rows))
    return pl.DataFrame(dict(zip("abcdef", values.round(3), strict=True)))


def report_on(method, depth=Depth.BRIEF):
    real = Source(measurements()).load()
    return synthesise(real, method, Run.start(0), Request(), depth, lambda _: lambda _: None).report


def test_a_table_of_150_rows_gets_verdicts():
    report = report_on(ll.Copula(), Depth.USUAL)
    assert set(report.verdict.values()) == {"pass"}
    assert report.evaluation.rows == {"real": 150, "synthetic": 150, "holdout": 0}
    assert "learned from all 150 real rows" in report.to_html()


def test_a_leaky_method_still_fails():
    assert report_on(ll.SMOTE()).verdict["privacy"] == "fail"


def test_copies_are_searched_for_in_the_output_itself():
    real, run = Source(measurements()).load(), Run.start(0)
    _, halves = fit_with_halves(real, ll.Copula(), run, Depth.BRIEF)
    rows = Split.of_real(real, held=False)
    found = cross_fitted(evaluate_dataset(rows, rows, None, Depth.BRIEF, run), halves, run.progress)
    assert found.results["unique_copies"].score.value == 150
    assert found.verdicts["privacy"].level == "fail"


def test_the_halves_part_the_people_and_the_model_is_that_of_all_rows():
    table, shown = measurements().with_columns(patient_id=pl.int_range(150) // 3), []
    real = Source(table, {"person": "patient_id"}).load()
    run = Run.start(0, progress=shown.append)
    model, halves = fit_with_halves(real, ll.Copula(), run, Depth.BRIEF)
    first, second = (set(half.real.frame["patient_id"]) for half in halves)
    assert (len(first | second), first & second) == (50, set())
    assert set(halves[0].held_out["patient_id"]) == second
    assert shown == sorted(shown)
    whole = ll.fit(table, ll.Copula(), schema={"person": "patient_id"}, seed=0)
    assert model.sample(seed=0).equals(whole.sample(seed=0))


def test_the_user_is_told_why_a_half_cannot_be_learned():
    real = Source(measurements()).load()
    with pytest.warns(ll.Notice, match="half of the rows failed: .*k is 100"):
        _, halves = fit_with_halves(real, ll.Condensation(k=100), Run.start(0), Depth.BRIEF)
    assert not halves
