"""Clear associations must keep their size, and a report must agree with its own figures."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

import lookalike as ll
from lookalike.data import load_table
from lookalike.evaluation import Depth, EvaluationData, effects
from lookalike.evaluation.results import MetricResult, Score
from lookalike.evaluation.verdicts import finding, limit_text, status_of
from lookalike.metrics.effects import clear_effects
from lookalike.models import Run


def trial(*counts):
    """Rows with and without the event on the drug, and then on placebo."""
    return pl.DataFrame(
        {
            "arm": np.repeat(["drug", "drug", "placebo", "placebo"], counts),
            "event": np.repeat(["yes", "no", "yes", "no"], counts),
        }
    )


def checked(real, synthetic, holdout=None):
    data = EvaluationData(load_table(real), synthetic, holdout, Depth.BRIEF, Run.start(0))
    return effects.MEASURES[0].results(data)[0]


TRIAL, REVERSED = trial(27, 268, 52, 255), trial(42, 243, 41, 276)


def test_the_sizes_are_rank_correlations(normals):
    real = normals(0).select("a", b=(pl.col("a") + pl.col("b")).exp())
    assert clear_effects(real).real == pytest.approx([stats.spearmanr(*real).statistic])


def test_a_reversed_trial_fails():
    result = checked(TRIAL, REVERSED)
    assert status_of(result) == "fail"
    assert finding(result) == "The clear association of 'arm' and 'event' is gone or reversed."


def test_resampled_rows_pass():
    for seed in range(10):
        rows = TRIAL.sample(fraction=1, with_replacement=True, seed=seed)
        assert status_of(checked(TRIAL, rows)) == "pass"


def test_few_synthetic_rows_or_a_holdout_that_agrees_excuse_a_reversal():
    assert status_of(checked(TRIAL, trial(4, 24, 4, 28))) == "pass"
    assert status_of(checked(TRIAL, REVERSED, REVERSED)) == "pass"


def test_many_rows_of_few_people_make_nothing_clear():
    assert clear_effects(TRIAL).columns
    assert not clear_effects(TRIAL, design_effect=5).columns


def test_a_shuffled_outcome_fails(rng):
    dose, noise = rng.normal(size=(2, 700))
    real = pl.DataFrame({"dose": dose, "outcome": 0.3 * dose + noise})
    shuffled = real.with_columns(pl.col("outcome").shuffle(0))
    assert status_of(checked(real, shuffled)) == "fail"


@pytest.mark.parametrize(
    ("noise", "status", "limit"), [(0.5, "fail", 3), (1.5, "pass", 4.5), (1.0001, "pass", 3.0003)]
)
def test_the_limit_shown_is_the_one_applied(noise, status, limit):
    result = MetricResult("unique_copies", "privacy", "", "", Score(3, 0, 3, noise))
    assert status_of(result) == status
    assert limit_text(result) == f"the excess is 3, and it fails at {limit}"


def test_no_more_than_all_skill_is_lost(rng):
    train, holdout = (
        pl.DataFrame({"x": x, "y": x + noise / 3}) for x, noise in rng.normal(size=(2, 2, 200))
    )
    report = ll.evaluate(train, train.with_columns(pl.col("y") + 9), holdout=holdout, target="y")
    assert (report.metrics["utility_loss"]["value"], report.verdict["utility"]) == (1, "fail")
    assert "no better than guessing" in report.to_dict()["reasons"]["utility"][0]
