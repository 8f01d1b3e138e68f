"""Imputing, predicting and scoring rows."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import lookalike as ll
from lookalike import io, metrics
from lookalike.synthesis.synthesizer import imputed

approx = pytest.approx


def pair(seed, rows):
    """x and y correlate by 0.8, and the label is "up" with the chance expit(2x)."""
    rng = np.random.default_rng(seed)
    x, noise = rng.normal(size=(2, rows))
    label = np.where(rng.logistic(size=rows) < 2 * x, "up", "down")
    return pl.DataFrame({"x": x.round(3), "y": (0.8 * x + 0.6 * noise).round(3), "label": label})


@pytest.fixture(scope="module")
def model():
    return ll.fit(pair(0, 8000), seed=0)


@pytest.fixture(scope="module")
def stays_model():
    return ll.fit(ll.example_table(3000), seed=0)


def hide(frame, share=0.2):
    rng = np.random.default_rng(0)
    return pl.DataFrame([c.set(pl.Series(rng.random(len(c)) < share), None) for c in frame])


@pytest.mark.parametrize(("known", "sought"), [("x", "y"), ("y", "x")])
def test_the_conditional_of_a_normal_in_either_direction(model, known, sought):
    rows = pair(1, 400).with_columns(label=None)
    assert np.abs(model.predict(rows, sought) - 0.8 * rows[known]).mean() < 0.07
    quantiles = model.predict(rows.drop(sought), sought, quantiles=[0.05, 0.5, 0.95])
    assert quantiles.columns == ["0.05", "0.5", "0.95"]
    assert (quantiles["0.95"] - quantiles["0.05"]).mean() == approx(2 * 1.645 * 0.6, rel=0.08)


def test_probabilities_are_the_true_ones(model):
    rows = pair(1, 500).to_pandas().set_index(np.arange(500) * 3)
    chances = model.predict(rows, "label", probabilities=True)
    assert (list(chances), chances.index.equals(rows.index)) == (["down", "up"], True)
    assert np.abs(chances["up"] - stats.logistic.cdf(2 * rows["x"])).mean() < 0.035
    assert (model.predict(rows, "label") == chances.idxmax(axis=1)).all()


def test_draws_keep_the_spread_and_best_guesses_halve_the_error(model):
    truth = pair(2, 600)
    hidden = truth.with_columns(y=None, label=None)
    best, draws = model.impute(hidden, seed=0), model.impute(hidden, draws=40, seed=0)
    assert best["x"].equals(truth["x"])
    assert draws[0]["y"].std() == approx(1, abs=0.08)
    errors = [((table["y"] - truth["y"]) ** 2).mean() for table in (best, draws[0])]
    assert errors == approx([0.36, 0.72], rel=0.15)
    assert metrics.imputation_scores(truth, hidden, draws).coverage == approx(0.87, abs=0.05)


def test_crps_of_a_standard_normal(rng):
    assert metrics.crps(rng.normal(size=(5, 100_000)), np.zeros(100_000)).mean() == approx(
        0.2337, abs=0.003
    )


@pytest.mark.parametrize("draws", [None, 1])
def test_known_cells_are_untouched_and_rules_hold(stays_model, draws):
    truth = ll.example_table(400, seed=1)
    hidden = hide(truth)
    filled = stays_model.impute(hidden, draws=draws, seed=0)
    filled = filled[0] if draws else filled
    assert filled.schema == hidden.schema
    assert filled.drop("patient_id").null_count().sum_horizontal().item() == 0
    for column in hidden:
        assert filled[column.name].filter(column.is_not_null()).equals(column.drop_nulls())
    assert (filled["admitted"] <= filled["discharged"]).all()
    assert np.allclose(filled["care_cost"] + filled["surgery_cost"], filled["total_cost"])
    assert set(filled.select("ward", "site").rows()) <= set(truth.select("ward", "site").rows())
    one_gap = (
        hidden["care_cost"].is_null()
        & hidden["total_cost"].is_not_null()
        & hidden["surgery_cost"].is_not_null()
    )
    assert np.allclose(filled["care_cost"].filter(one_gap), truth["care_cost"].filter(one_gap))
    late = hidden["admitted"].is_null() & hidden["discharged"].is_not_null()
    assert (filled["admitted"] - truth["admitted"]).filter(late).dt.total_days().abs().median() <= 4


def test_only_the_named_columns_and_not_the_gaps_that_a_rule_wants(rng):
    has_garage = rng.random(1500) < 0.7
    frame = pl.DataFrame(
        {
            "garage": np.where(has_garage, "yes", "no"),
            "area": np.where(has_garage, rng.normal(40, 5, 1500).round(), np.nan),
        }
    ).fill_nan(None)
    model = ll.fit(frame, seed=0)
    rows = pl.DataFrame({"garage": ["yes", "no", None], "area": [None, None, 41.0]})
    filled = model.impute(rows, seed=0)
    assert filled.rows() == [("yes", approx(40, abs=2)), ("no", None), ("yes", 41)]
    assert model.impute(rows, columns=["area"])["garage"].to_list() == ["yes", "no", None]


def test_pandas_keeps_its_index_dtypes_and_other_columns(model):
    rows = pd.DataFrame(
        {
            "note": ["a", "b"],
            "label": pd.Categorical(["down", None]),
            "y": [np.nan] * 2,
            "x": np.float32([-2.0, 2.5]),
        },
        index=["p", "q"],
    )
    filled = model.impute(rows, seed=0)
    assert (list(filled.index), list(filled), filled["label"].tolist()) == (
        ["p", "q"],
        list(rows),
        ["down", "up"],
    )
    assert (filled["x"].dtype, filled["y"].tolist()) == (np.float32, approx([-1.6, 2], abs=0.3))
    assert rows["y"].isna().all()


def test_a_text_file_keeps_its_exact_cells(model, saved, tmp_path):
    given = io.read(saved("x;y;label\n+1,50;NA;up\n-2;-1,5000;\n0,25;0,1;down\n"))
    io.write(imputed(model, {"table": given}, None, None, 0)[0]["table"], tmp_path / "out.csv")
    first, second, third = (
        line.split(";") for line in (tmp_path / "out.csv").read_text().split()[1:]
    )
    assert (first[::2], second, third) == (
        ["+1,50", "up"],
        ["-2", "-1,5000", "down"],
        ["0,25", "0,1", "down"],
    )
    assert float(first[1].replace(",", ".")) == approx(1.2, abs=0.25)


def test_log_prob_is_near_the_truth(model):
    rows = pair(3, 1000)
    x, y = rows["x"].to_numpy(), rows["y"].to_numpy()
    truth = stats.norm.logpdf(x) + stats.norm.logpdf(y, 0.8 * x, 0.6) + 2 * np.log(0.001)
    truth += stats.logistic.logcdf(np.where(rows["label"] == "up", 2 * x, -2 * x))
    ours = model.log_prob(rows)
    assert ours.mean() == approx(truth.mean(), abs=0.12)
    assert np.corrcoef(ours, truth)[0, 1] > 0.85


@pytest.mark.parametrize(
    "change",
    [
        {"age": 400},
        {"age": None},
        {"diet": pl.lit("gravel")},
        {"total_cost": pl.col("total_cost") + 100},
        {"discharged": pl.col("admitted") - pl.duration(days=3)},
        {"ward": pl.lit("Maternity"), "sex": pl.lit("M")},
    ],
    ids=lambda change: next(iter(change)),
)
def test_odd_rows_score_lower(stays_model, change):
    rows = ll.example_table(100, seed=1).filter(diet="standard")
    assert (
        np.median(stays_model.log_prob(rows) - stays_model.log_prob(rows.with_columns(**change)))
        > 3
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m, t: m.predict(t, "patient_id"), "not learned"),
        (lambda m, t: m.predict(t, "agee"), "Did you mean 'age'"),
        (lambda m, t: m.predict(t, "age", probabilities=True), "Ask for quantiles"),
        (lambda m, t: m.predict(t, "ward", quantiles=[0.5]), "Ask for probabilities"),
        (lambda m, t: m.impute(t.drop("age")), "lacks the columns 'age'"),
        (lambda m, t: m.impute(t, draws=0), "from 1 to 1,000"),
        (lambda m, t: ll.fit(t, "copula").impute(t), "takes the default method"),
    ],
)
def test_mistakes(stays_model, call, message):
    with pytest.raises(ll.LookalikeError, match=message):
        call(stays_model, ll.example_table(20))


def test_spaces_and_letter_case_change_no_prediction_and_no_known_cell(model, saved):
    clean = model.predict(saved("x,y,label\n,0.5,up\n,0.5,down\n"), "x")
    typed = saved("X, Y, Label\n, 0.5, UP\n, 0.5, down \n", "typed.csv")
    assert model.predict(typed, "x").equals(clean)
    filled = imputed(model, {"table": io.read(typed)}, None, None, 0)[0]["table"]
    assert filled.frame["label"].to_list() == ["UP", "down "]
    assert filled.frame["x"].null_count() == 0
