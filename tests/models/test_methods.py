"""The contract that every method keeps, and how settings are checked."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from polars.testing import assert_frame_equal

import lookalike as ll
from lookalike.data import load_table
from lookalike.encoding import TableEncoder
from lookalike.models import METHODS, PrivateMethod, method_named
from lookalike.models.missing import MissingIndicators

pytestmark = pytest.mark.filterwarnings("ignore:.*is a baseline")

SMALL = {
    "autoregressive": {"width": 8, "epochs": 0.2},
    "distvae": {"steps": 5, "encoder": [8], "decoder": [8]},
    "tabddpm": {"steps": 5, "hidden": [8], "sampling_steps": 4},
    "tablegan": {"steps": 3, "channels": 2},
    "ctgan": {"steps": 3, "generator": [8], "critic": [8]},
    "tvae": {"steps": 5, "encoder": [8], "decoder": [8]},
    "ctabgan": {"steps": 2, "channels": 2},
}
NAMES = [kind().name for kind in METHODS if not issubclass(kind, PrivateMethod)]


@pytest.fixture(scope="module", params=NAMES)
def method(request):
    return method_named(request.param, SMALL.get(request.param))


@pytest.fixture(scope="module")
def table():
    return ll.example_table(300)


@pytest.fixture(scope="module")
def model(method, table):
    return ll.fit(table, method, target="diet", seed=0)


def test_row_counts_and_dtypes(model, table):
    assert model.sample().height == 300
    rows = model.sample(4100, seed=1)
    assert (rows.height, rows.schema) == (4100, table.schema)
    assert model.sample(3, seed=1).equals(rows.head(3))


def test_rules_and_protections_hold(model, table):
    rows = model.sample(2000, seed=1)
    assert (rows["admitted"] <= rows["discharged"]).all()
    assert set(rows["diet"]) <= set(table["diet"])
    assert table["age"].min() <= rows["age"].min() <= rows["age"].max() <= table["age"].max()
    assert (rows["care_cost"] + rows["surgery_cost"] - rows["total_cost"]).abs().max() < 1e-6


def test_seeds(model, method, table):
    before, rows = torch.get_rng_state(), model.sample(seed=1)
    assert ll.fit(table, method, target="diet", seed=0).sample(seed=1).equals(rows)
    assert not model.sample(seed=2).equals(rows)
    assert torch.equal(torch.get_rng_state(), before)


def test_save_and_load(model, method, tmp_path):
    path = tmp_path / "model"
    if method.keeps_rows:
        with pytest.raises(ll.LookalikeError, match="no model that is safe to save"):
            model.save(path)
        assert not path.exists()
    else:
        model.save(path)
        assert ll.load(path).method == method
        assert_frame_equal(ll.load(path).sample(seed=3), model.sample(seed=3))


@pytest.mark.parametrize(
    ("columns", "target"),
    [
        ({"x": np.arange(60) ** 2 / 7, "y": np.arange(60) % 9}, "y"),
        ({"a": ["p", "q", "r"] * 20, "b": [True, False, True, True, False] * 12}, "a"),
        ({"a": ["p", "q", "r"] * 20}, "a"),
        ({"x": [1.5, None, 2.5, 8.0, None, 4.25] * 10}, None),
        ({"x": [7, None] * 30, "empty": [None] * 60, "a": ["p", None, "q"] * 20}, "x"),
        ({"x": [1, 20, 30, 45, 50, 50, 61, 70, 81, 99], "a": ["p", "q"] * 5}, "a"),
        ({"same": [3] * 20}, "same"),
    ],
    ids=["numbers", "categories", "one category", "gaps", "one value", "tiny", "constant"],
)
def test_any_ordinary_table(method, columns, target, tmp_path):
    frame = pl.DataFrame(columns)
    model = ll.fit(frame, method, target=target, seed=0)
    rows = model.sample(500, seed=0)
    assert rows.schema == frame.schema
    for column in frame:
        assert column.has_nulls() or not rows[column.name].has_nulls()
    if not method.keeps_rows:
        model.save(tmp_path / "model")
        assert ll.load(tmp_path / "model").sample(500, seed=0).equals(rows)


def test_pandas_comes_back(method):
    frame = pd.DataFrame({"n": pd.array(range(40), "Int16"), "c": pd.Categorical(["a", "b"] * 20)})
    assert ll.fit(frame, method, seed=0).sample().dtypes.equals(frame.dtypes)


@pytest.mark.parametrize(
    "method",
    [
        ll.DistVAE(steps=400),
        ll.TabDDPM(steps=400, hidden=(64, 64), sampling_steps=20),
        ll.TVAE(
            steps=1200,
            batch_size=200,
            latent=4,
            encoder=(48,),
            decoder=(48, 48),
            learning_rate=5e-3,
        ),
        ll.TableGAN(steps=500, channels=16, batch_size=128),
        ll.CTGAN(steps=500, batch_size=200, generator=(48,), critic=(48, 48), learning_rate=3e-3),
        ll.CTABGAN(steps=300, channels=8, batch_size=64),
        ll.Copula(),
        ll.SMOTE(),
        ll.Condensation(),
    ],
    ids=lambda method: method.name,
)
def test_a_relation_is_learned(method, rng):
    group = rng.random(2000) < 0.3
    frame = pl.DataFrame({"group": group, "x": rng.normal(10 + 4 * group).round(2)})
    rows = ll.fit(frame, method, target="group", seed=0).sample(4000, seed=0)
    assert rows["group"].mean() == pytest.approx(0.3, abs=0.15)
    assert rows["x"].mean() == pytest.approx(11.2, abs=0.8)
    assert np.corrcoef(rows["group"], rows["x"])[0, 1] > 0.4  # 0.88 in the real rows


@pytest.mark.parametrize("name", ["smote", "condensation"])
def test_baselines_say_that_they_stay_close(name, people):
    with pytest.warns(UserWarning, match="stays close to real rows"):
        ll.fit(people(50), name)


@pytest.mark.parametrize("kind", [kind for kind in METHODS if kind.presets])
def test_presets_yield_to_other_settings(kind):
    for name, preset in kind.presets.items():
        method = kind(preset=name, batch_size=20, epochs=3)
        assert method.schedule == preset["schedule"]
        assert method.step_count(rows=100, width=5) == 15


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("vae", {}, "no method 'vae'. The methods are 'autoregressive', .*'condensation'"),
        ("distvae", {"betta": 1}, "betta: unknown name. distvae takes .*'beta'.*'preset'"),
        ("distvae", {"beta": "0"}, "beta: Input should be greater than 0"),
        ("distvae", {"beta": "nan"}, "beta: Input should be a finite number"),
        ("distvae", {"spline": "cubic"}, "'linear', 'convex' or 'rational'"),
        ("distvae", {"preset": "book"}, "no preset 'book'. It has 'paper', 'package'"),
        ("tabddpm", {"hidden": "64,0"}, "hidden.1: Input should be greater than or equal to 1"),
        ("copula", {"k": 1}, "copula takes no settings"),
    ],
)
def test_bad_settings(name, settings, message):
    with pytest.raises(ll.LookalikeError, match=message):
        method_named(name, settings)


def test_widths_are_read_from_text():
    assert method_named("tabddpm", {"hidden": "[64, 32]"}) == ll.TabDDPM(hidden=(64, 32))


@pytest.mark.parametrize(
    ("target", "message"), [("agee", "Did you mean 'age'"), ("patient_id", "made anew")]
)
def test_bad_targets(table, target, message):
    with pytest.raises(ll.LookalikeError, match=message):
        ll.fit(table, "copula", target=target)


def test_a_network_that_would_memorise_is_stopped(rng):
    frame = pl.DataFrame(rng.normal(size=(150, 8)).round(3))
    settings = {"steps": 4000, "hidden": (128, 128), "batch_size": 120}
    outcome = ll.fit(frame, ll.TabDDPM(**settings), seed=0).outcome
    assert outcome.ended_by == "validation"
    assert outcome.steps < 2000


def test_the_earlier_name_of_early_stopping_is_accepted():
    assert ll.TVAE(schedule="watched") == ll.TVAE(schedule="early_stopping") == ll.TVAE()


def test_missing_values_become_indicators_and_come_back(table, rng):
    plan = TableEncoder.of(load_table(table))
    indicators, block = MissingIndicators(plan.domain), plan.encode(table, rng)
    filled = indicators.filled(block, rng)
    assert np.isfinite(filled.numbers).all()
    assert filled.codes[-1].sum() == table["systolic"].null_count() > 0
    assert np.array_equal(indicators.emptied(filled).numbers, block.numbers, equal_nan=True)


def test_a_short_table_gets_few_steps_unless_more_are_asked_for():
    assert [ll.DistVAE().step_count(rows, 10) for rows in (50, 400)] == [100, 400]
    assert ll.DistVAE(epochs=1000).step_count(256, 10) == 1000


@pytest.mark.parametrize("name", SMALL)
def test_the_callers_default_dtype_changes_no_row(name, normals):
    def rows():
        table = normals(0, 40).select("a", "y")
        return ll.fit(table, method_named(name, SMALL[name]), target="y", seed=0).sample(seed=0)

    usual = rows()
    torch.set_default_dtype(torch.float64)
    try:
        assert rows().equals(usual)
    finally:
        torch.set_default_dtype(torch.float32)
