"""Model files that every later version must open. Running this file adds those that are missing."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import lookalike as ll
from lookalike.models import METHODS

FOLDER = Path(__file__).parents[1] / "fixtures"
COLUMNS = {
    "age": {"kind": "number", "bounds": [0, 110]},
    "ward": {"kind": "category"},
    "systolic": {"kind": "number"},
}
SMALL = {"steps": 30, "batch_size": 50}
TINY = {
    "distvae": SMALL | {"encoder": (4,), "decoder": (4,)},
    "tabddpm": SMALL | {"hidden": (8,)},
    "tablegan": SMALL | {"channels": 2},
    "ctgan": SMALL | {"generator": (4,), "critic": (4,)},
    "tvae": SMALL | {"encoder": (4,), "decoder": (4,), "latent": 2},
    "ctabgan": SMALL | {"channels": 2},
}
OTHERS = [kind for kind in METHODS[1:] if not kind.keeps_rows]
NAMES = ["autoregressive", "regressions", "related", "sequences", *(kind().name for kind in OTHERS)]


def fitted(name):
    small, shop = ll.Autoregressive(width=8), ll.example_tables(400)
    if name in ("autoregressive", "regressions"):  # the former's file has a network alone
        return ll.fit(ll.example_table(600), small, seed=0)
    if name == "related":
        return ll.fit(
            shop,
            ll.Autoregressive(width=4, networks=1),
            schema={"tables": {"products": {"public": True}}},
            seed=0,
        )
    if name == "sequences":
        return ll.fit(
            shop["orders"], small, sequence_key="customer_id", sequence_index="placed", seed=0
        )
    method = next(kind for kind in OTHERS if kind().name == name)(**TINY.get(name, {}))
    options = {"epsilon": 10, "schema": {"columns": COLUMNS}} if name in ("aim", "mst") else {}
    return ll.fit(ll.example_table(2000).select(*COLUMNS), method, seed=0, **options)


def facts(name):
    """What does not hang on how a processor rounds: shares, and the probabilities of rows."""
    model = ll.load(FOLDER / f"{name}.lookalike")
    tables = (
        model.sample(scale=20, seed=0) if name == "related" else {"": model.sample(20_000, seed=0)}
    )
    found = {}
    for table, frame in tables.items():
        for column in (column for column in frame if not column.name.endswith(("_id", "email"))):
            if column.dtype in (pl.String, pl.Boolean):
                found[f"{table}.{column.name}"] = {
                    str(level): share for level, share in column.value_counts(normalize=True).rows()
                }
            else:
                values = column.drop_nulls().to_physical().to_numpy()
                edges = EXPECTED.get(name, {}).get(f"{table}.{column.name}") or np.quantile(
                    values, [0.2, 0.5, 0.8]
                )
                found[f"{table}.{column.name}"] = {
                    str(edge): float((values <= float(edge)).mean()) for edge in edges
                }
    if name in ("autoregressive", "regressions"):
        found["log_prob"] = {
            str(row): value for row, value in enumerate(model.log_prob(ll.example_table(600)[:5]))
        }
    return found


EXPECTED = json.loads((FOLDER / "facts.json").read_text())


@pytest.mark.parametrize("name", NAMES)
def test_a_saved_model_still_means_the_same(name):
    assert facts(name) == {key: pytest.approx(own, abs=0.02) for key, own in EXPECTED[name].items()}


@pytest.mark.parametrize("name", ["related", "sequences"])
def test_a_migrated_model_scores_rows_and_is_saved_again_whole(name, tmp_path):
    old, shop = ll.load(FOLDER / f"{name}.lookalike"), ll.example_tables(400)
    old.save(tmp_path / "model")
    new = ll.load(tmp_path / "model")
    if name == "related":
        before, after = (model.sample(seed=0)["orders"] for model in (old, new))
        logs = old.log_prob(shop)["orders"]
    else:
        before, after, logs = old.sample(seed=0), new.sample(seed=0), old.log_prob(shop["orders"])
    assert before.equals(after)
    assert -25 < np.median(logs) < 0


if __name__ == "__main__":
    for missing in (name for name in NAMES if name not in EXPECTED):
        fitted(missing).save(FOLDER / f"{missing}.lookalike")
        EXPECTED[missing] = facts(missing)
    (FOLDER / "facts.json").write_text(json.dumps(EXPECTED, indent=1) + "\n")
