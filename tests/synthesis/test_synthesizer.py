"""Seeds, sizes, limits and the model file."""

import pickle
import random

import numpy as np
import polars as pl
import pytest
import safetensors.numpy
import torch

import lookalike as ll
from lookalike.data import load_table


@pytest.fixture(scope="module")
def table():
    return ll.example_table(600)


@pytest.fixture(scope="module")
def model(table):
    return ll.fit(table, seed=0)


@pytest.fixture
def model_path(model, tmp_path):
    model.save(tmp_path / "m.lookalike")
    return tmp_path / "m.lookalike"


@pytest.mark.parametrize("rows", [0, 1, 1001, 4097])
def test_exactly_the_rows_asked_for_and_each_by_its_position(model, rows):
    assert model.sample(rows, seed=1).equals(model.sample(9000, seed=1).head(rows))
    assert model.sample(rows).height == rows


def test_the_default_size_is_the_tables(model):
    assert model.sample().height == 600


def test_seeds(table, model):
    rows = model.sample(seed=1)
    assert ll.fit(table, seed=0).sample(seed=1).equals(rows)
    assert not ll.fit(table, seed=1).sample(seed=1).equals(rows)
    assert not model.sample(seed=2).equals(rows)
    assert not model.sample().equals(model.sample())


def test_global_generators_are_left_alone(table, hasty, tmp_path):
    def states():
        legacy = np.random.get_state()  # noqa: NPY002
        return random.getstate(), legacy[1].tolist(), legacy[2], torch.get_rng_state().tolist()

    before = states()
    ll.fit(table, hasty).save(tmp_path / "model")
    ll.load(tmp_path / "model").sample()
    assert states() == before


def test_a_single_row_is_a_fair_draw(rng, hasty):
    model = ll.fit(
        pl.DataFrame({"coin": rng.permutation(["heads"] * 700 + ["tails"] * 300)}), hasty
    )
    first_rows = [model.sample(1, seed=seed).item() for seed in range(300)]
    assert first_rows.count("tails") == pytest.approx(90, abs=25)


def test_a_time_limit_is_reported_and_the_model_still_works(table):
    with pytest.warns(UserWarning, match="time limit cut training short"):
        model = ll.fit(table, seed=0, time_limit=1e-6)
    assert model.outcome.cut_short
    assert model.sample(5).height == 5


def test_a_time_limit_that_is_not_reached_changes_nothing(table, model):
    limited = ll.fit(table, ll.Autoregressive(networks=2), seed=0, time_limit="10h")
    assert limited.sample(seed=1).equals(model.sample(seed=1))


def test_held_out_rows_are_whole_people(people, rng):
    patient = rng.integers(0, 150, 1000)
    held = load_table(people(patient_id=patient)).choose(100, rng)
    assert 50 < held.sum() <= 100
    assert set(patient[held]).isdisjoint(patient[~held])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "magic"}, "no method 'magic'. The methods are 'autoregressive'"),
        ({"seed": -1}, "seed must be a whole number"),
        ({"time_limit": "soon"}, "not a time limit"),
        ({"time_limit": 0}, "not a time limit"),
        ({"device": "abacus"}, "no device 'abacus'"),
        ({"device": "cuda:99"}, "finds no device 'cuda:99'"),
    ],
)
def test_bad_arguments(table, options, message):
    with pytest.raises(ll.LookalikeError, match=message):
        ll.fit(table, **options)


@pytest.mark.parametrize("rows", [-1, 2.5, "9"])
def test_bad_row_counts(model, rows):
    with pytest.raises(ll.LookalikeError, match="number of rows must be a whole number"):
        model.sample(rows)


def test_a_loaded_model_gives_the_same_rows(model, model_path):
    assert ll.load(model_path).sample(seed=3).equals(model.sample(seed=3))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: b"", "not a lookalike model"),
        (lambda data: data[:-100], "cut short"),
        (lambda data: data[:-100] + bytes(b ^ 1 for b in data[-100:]), "damaged"),
        (lambda data: pickle.dumps({"weights": [1]}), "not a lookalike model"),
        (lambda data: safetensors.numpy.save({"w": np.zeros(2)}), "not a lookalike model"),
        (lambda data: data.replace(b'"version":"4"', b'"version":"9"'), "version 9.*Upgrade"),
    ],
)
def test_a_bad_model_file_is_explained(model_path, damage, message):
    model_path.write_bytes(damage(model_path.read_bytes()))
    with pytest.raises(ll.LookalikeError, match=message):
        ll.load(model_path)


def test_the_input_is_never_overwritten(table, hasty, saved):
    path = saved(table.write_csv())
    model = ll.fit(path, hasty)
    for write in (model.save, model.write):
        with pytest.raises(ll.LookalikeError, match="is an input"):
            write(path)
    assert path.read_text() == table.write_csv()
