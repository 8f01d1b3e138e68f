"""The short cuts for a set of many short tables, with the limits set low."""

import polars as pl
import pytest

import lookalike as ll
from lookalike.api.synth import synthesise
from lookalike.data import Source
from lookalike.evaluation import Depth, dataset
from lookalike.models import Run
from lookalike.synthesis import Request, fit


def test_many_short_tables_keep_their_relations_and_say_what_was_not_judged(monkeypatch, rng):
    monkeypatch.setattr(fit, "MANY_SHORT", 1)
    monkeypatch.setattr(dataset, "MOST_SHORT", 1)
    x, noise = rng.normal(size=(2, 150))
    table = pl.DataFrame({"x": x, "y": x + noise})
    real = Source({"patients": table.head(40), "parcels": table}).load()
    run, stage = Run.start(0), lambda _: lambda _: None
    made = synthesise(real, ll.Autoregressive(), run, Request(), Depth.BRIEF, stage)
    drawn = made.model.sample(scale=10, seed=0)["parcels"]
    assert made.model.outcome.steps == 2
    assert drawn.corr()[0, 1] == pytest.approx(table.corr()[0, 1], abs=0.08)
    assert list(made.report.tables) == ["patients"]
    assert "only the keys" in made.report.evaluation.verdicts["privacy"].reasons[-1]
