"""What every fit must do with default settings: single, sequence, related and private."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from typer.testing import CliRunner

import lookalike as ll
from lookalike.cli.app import app

SEQUENCE = {"sequence_key": "patient_id", "sequence_index": "day"}
KINDS = {"age": {"bounds": [0, 110], "decimals": 0}, "arm": {"levels": ["drug", "placebo"]}}


def clinic(seed, count=300):
    """Patients and their visits. A pulse is 15 higher on the drug, and stays near the last."""
    rng = np.random.default_rng(seed)
    arm, sizes = rng.choice(["drug", "placebo"], count), rng.integers(3, 9, count)
    patients = pl.DataFrame(
        {
            "patient_id": np.arange(count) + 1000 * seed,
            "age": rng.integers(20, 80, count),
            "arm": arm,
        }
    )
    who = np.repeat(np.arange(count), sizes)
    level = (70 + 15 * (arm == "drug") + rng.normal(0, 8, count))[who]
    day = np.concatenate([np.cumsum(rng.integers(1, 20, size)) for size in sizes])
    visits = {
        "patient_id": patients["patient_id"][who],
        "day": day,
        "pulse": (level + rng.normal(0, 1.5, len(who))).round(1),
    }
    visits = pl.DataFrame(visits | {"room": rng.choice(["a", "b"], len(who))})
    return {"patients": patients, "visits": visits.sample(fraction=1, shuffle=True, seed=seed)}


def joined(tables):
    if not isinstance(tables, dict):
        return tables
    return tables["visits"].join(tables["patients"], "patient_id", maintain_order="left")


def data_of(case, seed=1, count=300):
    tables = clinic(seed, count)
    single = joined(tables).unique("patient_id", keep="first", maintain_order=True)
    private = clinic(seed, 3000)["patients"].drop("patient_id")
    return {"single": single, "sequence": joined(tables), "related": tables, "private": private}[
        case
    ]


OPTIONS = {
    "single": {},
    "sequence": SEQUENCE,
    "related": {"sequence_index": "day"},
    "private": {"epsilon": 5, "schema": {"columns": KINDS}},
}
every_case = pytest.mark.parametrize("case", OPTIONS)
without_a_guarantee = pytest.mark.parametrize("case", ["single", "sequence", "related"])
with_a_context = pytest.mark.parametrize("case", ["sequence", "related"])


@pytest.fixture(scope="module")
def fitted():
    models = {}

    def fit(case):
        if case not in models:
            models[case] = ll.fit(data_of(case), seed=0, **OPTIONS[case])
        return models[case]

    return fit


@every_case
def test_a_sample_is_like_the_data_and_survives_saving(fitted, case, tmp_path):
    model, real = fitted(case), joined(data_of(case))
    assert type(model) is ll.Synthesizer
    rows = joined(model.sample(seed=1))
    assert rows.schema == real.schema
    assert rows.height == pytest.approx(real.height, rel=0.1)
    assert rows["age"].mean() == pytest.approx(real["age"].mean(), abs=3)
    model.save(tmp_path / "model")
    assert joined(ll.load(tmp_path / "model").sample(seed=1)).equals(rows)
    assert not joined(model.sample(seed=2)).equals(rows)
    assert set(model.real_values["column"]) == set(real.columns)


@every_case
def test_a_number_is_never_a_multiplier(fitted, case):
    model = fitted(case)
    doubled = joined(model.sample(scale=np.float32(2), seed=0))
    assert doubled.height == pytest.approx(2 * joined(data_of(case)).height, rel=0.1)
    if case == "related":
        with pytest.raises(ll.LookalikeError, match="scale="):
            model.sample(100)
    else:
        assert model.sample(np.int64(100)).height == 100


@every_case
def test_conditions_and_shares(fitted, case):
    rows = joined(fitted(case).sample(where=np.array(["arm = drug", "age >= 60"]), seed=0))
    assert rows.height > 250
    assert set(rows["arm"]) == {"drug"}
    assert rows["age"].min() >= 60
    rows = joined(fitted(case).sample(shares={"arm": pd.Series({"drug": 0.9})}, seed=0))
    assert (rows["arm"] == "drug").mean() == pytest.approx(0.9, abs=0.04)


def test_a_condition_on_a_parent_gives_those_parents_with_their_children(fitted):
    on_drug, on_placebo = (
        fitted("related").sample(where={"patients.arm": arm}, seed=0) for arm in ("drug", "placebo")
    )
    assert on_drug["patients"].height == 300
    assert set(on_drug["visits"]["patient_id"]) == set(on_drug["patients"]["patient_id"])
    assert on_drug["visits"]["pulse"].mean() > on_placebo["visits"]["pulse"].mean() + 5


@with_a_context
def test_a_condition_on_a_step_or_on_the_index(fitted, case):
    rows = joined(fitted(case).sample(where=["pulse > 80", "day <= 30"], seed=0))
    assert rows.height > 100
    assert rows["pulse"].min() > 80
    assert rows["day"].max() <= 30
    with pytest.raises(ll.LookalikeError, match="not one of its categories"):
        fitted(case).sample(where="room = z")


def with_visits(data, change):
    return data | {"visits": change(data["visits"])} if isinstance(data, dict) else change(data)


def visits_of(data):
    return data["visits"] if isinstance(data, dict) else data


@with_a_context
def test_imputing_uses_the_rows_before(fitted, case):
    truth = data_of(case, seed=2)
    is_last = pl.col("day") == pl.col("day").max().over("patient_id")
    hidden = with_visits(truth, lambda v: v.with_columns(pulse=pl.when(~is_last).then("pulse")))
    filled = visits_of(fitted(case).impute(hidden, columns=pd.Index(["pulse"]), seed=0))
    assert filled.drop("pulse").equals(visits_of(truth).drop("pulse"))
    errors = (filled["pulse"] - visits_of(truth)["pulse"]).filter(
        visits_of(hidden)["pulse"].is_null()
    )
    assert errors.null_count() == 0
    assert errors.abs().mean() < 5  # the arm alone would leave 6.5


def test_a_constant_is_imputed_alike_in_all_the_rows_of_a_sequence(fitted):
    hidden = data_of("sequence", seed=2).with_columns(
        age=pl.when(pl.col("patient_id") % 2 == 0).then("age")
    )
    filled = fitted("sequence").impute(hidden, draws=2, seed=0)[0]
    assert filled["age"].null_count() == 0
    assert filled.n_unique(["patient_id", "age"]) == 300


@with_a_context
def test_the_row_that_jumps_is_among_the_least_probable(fitted, case):
    data = data_of(case, seed=2)
    visits = visits_of(data)
    row = visits.select(
        ((pl.col("day") == pl.col("day").max().over("patient_id")) & (pl.col("pulse") < 62))
        .arg_true()
        .first()
    ).item()
    odd = with_visits(data, lambda v: v.with_columns(v["pulse"].clone().scatter(row, 92.0)))
    before, after = (visits_of(fitted(case).log_prob(own)) for own in (data, odd))
    assert np.isfinite(after).all()
    assert (before - after).argmax() == row
    assert before[row] - after[row] > 2


@without_a_guarantee
def test_predicting_a_column(fitted, case):
    data = data_of(case, seed=2)
    table = data["patients"] if case == "related" else data
    chances = fitted(case).predict_proba(data, "arm")
    assert (chances.columns, chances.height) == (["drug", "placebo"], table.height)
    assert np.allclose(chances.sum_horizontal(), 1)
    bands = fitted(case).predict(data, "pulse", quantiles=np.array([0.05, 0.95]))
    assert visits_of(data)["pulse"].is_between(bands["0.05"], bands["0.95"]).mean() > 0.75
    assert fitted(case).quantile("pulse", 0.5) == pytest.approx(77.5, abs=3)


@without_a_guarantee
def test_fine_tuning_starts_from_what_was_learned(case):
    brief, options = ll.Autoregressive(epochs=0.01), OPTIONS[case] | {"seed": 0}
    count = 2_500 if case == "single" else 500  # too long for regressions, which start afresh
    first, data, other = (data_of(case, seed, count) for seed in (1, 2, 3))
    earlier = ll.fit(first, **options)
    tuned, fresh = (ll.fit(data, brief, start=start, **options) for start in (earlier, None))
    assert visits_of(tuned.log_prob(other)).mean() > visits_of(fresh.log_prob(other)).mean()


@without_a_guarantee
def test_evaluating_with_a_target_and_a_model(fitted, case):
    options = {"holdout": data_of(case, seed=2), "target": np.array(["pulse"]), **OPTIONS[case]}
    report = ll.evaluate(data_of(case), fitted(case).sample(seed=0), model=fitted(case), **options)
    assert type(report) is ll.Report
    assert report.verdict["privacy"] != "fail"
    assert "No target was named" not in str(
        (report.tables.get("visits") or report).to_dict()["notes"]
    )
    rows = report.to_frame().filter(metric="log_likelihood")
    assert rows.height == (2 if case == "related" else 1)
    assert rows["value"].max() < 0


@without_a_guarantee
def test_what_inspect_gives_is_a_schema_that_fit_takes(case, tmp_path):
    schema = ll.inspect(data_of(case), **OPTIONS[case])
    assert isinstance(schema, ll.Schema)
    assert (schema.tables.get("visits") or schema).columns["pulse"].kind == "number"
    schema.save(tmp_path / "schema.yaml")
    for given in (schema, tmp_path / "schema.yaml"):
        assert ll.inspect(data_of(case), schema=given).model_dump() == schema.model_dump()


def test_methods_are_compared_on_related_tables():
    table = ll.compare(
        clinic(1, 150), ["autoregressive"], settings={"epochs": 1}, seed=0
    ).to_frame()
    assert table["key_validity"].to_list() == [1] * table.height


def test_the_command_imputes_a_folder(fitted, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").mkdir()
    for name, table in with_visits(
        clinic(2, 20), lambda v: v.with_columns(v["pulse"].scatter(0, None))
    ).items():
        table.write_csv(f"in/{name}.csv")
    fitted("related").save("model")
    assert CliRunner().invoke(app, ["impute", "model", "in", "-o", "out"]).exit_code == 0
    assert (tmp_path / "out/patients.csv").read_text() == (tmp_path / "in/patients.csv").read_text()
    assert pl.read_csv("out/visits.csv")["pulse"].null_count() == 0
