"""Count the verdicts on tables whose right verdicts are known.

    python benchmarks/controls.py TABLE.csv... [--seeds N] [--rows N]

Each table is dealt at random into training rows, a holdout and fresh rows, with all of a person's
rows together. The fresh rows must pass everything, and each spoilt table must fail what is named.
"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl

from lookalike.data import load_table
from lookalike.evaluation import Depth, EvaluationData, evaluate_table
from lookalike.models import Run


def controls(
    train: pl.DataFrame, fresh: pl.DataFrame, number: str, rng: np.random.Generator
) -> dict:
    """Each table that stands in for a synthetic one, and the verdicts that it must get."""
    noise = rng.choice([-1, 1], train.height) * max(train[number].std() / 20, 1)
    nudged = train.with_columns(
        (train[number] + pl.Series(noise)).cast(train[number].dtype, strict=False)
    )
    tenth = fresh.height // 10
    return {
        "fresh": (fresh, dict.fromkeys(("fidelity", "utility", "privacy"), "pass")),
        "copy": (train, {"privacy": "fail"}),
        "nudged copy": (nudged, {"privacy": "fail"}),
        "a tenth copied": (
            pl.concat([fresh[tenth:], train.sample(tenth, seed=0)]),
            {"privacy": "fail"},
        ),
        "ten copied": (pl.concat([fresh[10:], train.sample(10, seed=0)]), {"privacy": "fail"}),
        "shuffled": (
            pl.DataFrame([c[rng.permutation(len(c))] for c in train]),
            {"fidelity": "fail", "utility": "fail"},
        ),
    }


def main() -> None:
    """Print each wrong verdict, then how many of each control were right."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument(
        "--rows", type=int, default=4_000, help="the most in each of the three parts"
    )
    parser.add_argument("--only", help="the name of one control")
    given, right, tried = parser.parse_args(), Counter(), Counter()
    for path in given.tables:
        whole = load_table(path)
        frame, rows = whole.table.frame, min(given.rows, whole.table.frame.height // 3)
        numbers = [name for name in frame.columns if whole.schema.column(name).kind == "number"]
        for seed in range(given.seeds):
            rng, real, parts = np.random.default_rng(seed), whole, []
            for _ in range(2):
                chosen = real.choose(rows, rng)
                parts.append(real.table.frame.filter(chosen))
                real = real.without(chosen)
            real = real.without(~real.choose(rows, rng))
            for name, (table, wanted) in controls(
                real.table.frame, parts[1], rng.choice(numbers), rng
            ).items():
                if given.only in (None, name):
                    found = evaluate_table(
                        EvaluationData(real, table, parts[0], Depth.BRIEF, Run.start(0))
                    ).verdicts
                    wrong = {
                        part: found[part] for part in wanted if found[part].level != wanted[part]
                    }
                    tried[name] += 1
                    right[name] += not wrong
                    if wrong:
                        print(f"{path.name}, seed {seed}, {name}: {wrong}", flush=True)
    for name, count in tried.items():
        print(f"{name}: {right[name]} of {count} right")


if __name__ == "__main__":
    main()
