"""Measure conditional samples and imputation on real tables.

    python benchmarks/on_demand.py where TABLE.csv CONDITION...
    python benchmarks/on_demand.py impute TRAIN.csv TEST.csv [--peer-python PATH]

`where` sets rows drawn under each condition beside the real rows that meet it. `impute` hides a
fifth of the cells of 1,000 test rows, and fills them in with each tool. The peer, TabularARGN,
needs an environment with `mostlyai-engine` in it.
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

PEER = """
import sys, pandas as pd
from mostlyai.engine import TabularARGN
train, hidden = (pd.read_csv(path, keep_default_na=False, na_values=[""]) for path in sys.argv[1:3])
draws = TabularARGN(random_state=0).fit(train).impute(hidden, n_draws=30, agg_fn="list")
for name in train:
    cells = pd.DataFrame([list(cell) for cell in draws[name]])
    is_number = train[name].dtype.kind in "if"
    draws[name] = cells.apply(pd.to_numeric).mean(axis=1) if is_number else cells.mode(axis=1)[0]
draws.to_csv(sys.argv[3], index=False)
"""


def read(path: Path) -> pd.DataFrame:
    """A table in which only an empty cell is missing."""
    return pd.read_csv(path, keep_default_na=False, na_values=[""])


def where(table: Path, texts: list[str]) -> None:
    """Print the mean column error against the matching real rows, and that of two yardsticks."""
    import lookalike as ll
    from lookalike.data import load_table
    from lookalike.synthesis.conditions import conditions_of
    from lookalike.synthesis.table_model import model_columns

    model, rng = ll.fit(table, seed=0), np.random.default_rng(0)
    real = load_table(table).frame
    for text in texts:
        (condition,) = conditions_of(text, model_columns(model.tables))
        matching = real.filter(condition.holds(real[condition.column.name])).drop(
            condition.column.name
        )
        start = time.perf_counter()
        rows = model.sample(1_000, seed=0, where=text)
        seconds = time.perf_counter() - start
        # A resample differs from its rows as they do from their population.
        resamples = [
            matching[rng.integers(matching.height, size=matching.height)] for _ in range(9)
        ]
        ours, ignored, *chance = (
            np.mean(list(ll.metrics.column_errors(matching, other).values()))
            for other in (rows, real, *resamples)
        )
        share = matching.height / real.height
        print(
            f"| {text} | {share:.2%} | {ours:.1%} | {np.mean(chance):.1%} | {ignored:.1%} | "
            f"{seconds:.1f} |"
        )


def iterative(train: pd.DataFrame, hidden: pd.DataFrame) -> pd.DataFrame:
    """scikit-learn's IterativeImputer with its defaults, on one-hot categories."""
    from sklearn.experimental import enable_iterative_imputer  # noqa: F401
    from sklearn.impute import IterativeImputer

    both = pd.concat([train, hidden], ignore_index=True)
    numbers = both.select_dtypes("number")
    flags = {
        name: pd.get_dummies(both[name], dtype=float).mask(both[name].isna())
        for name in both.columns.difference(numbers.columns)
    }
    matrix = pd.concat({"": (numbers - numbers.mean()) / numbers.std(), **flags}, axis=1)
    imputer = IterativeImputer(random_state=0).fit(matrix[: len(train)].to_numpy()[:10_000])
    filled = pd.DataFrame(
        imputer.transform(matrix[len(train) :].to_numpy()), columns=matrix.columns
    )
    levels = {name: filled[name].idxmax(axis=1) for name in flags}
    scaled = filled.iloc[:, : numbers.shape[1]].droplevel(0, axis=1)
    return (scaled * numbers.std() + numbers.mean()).assign(**levels)[train.columns]


def impute(train_path: Path, test_path: Path, peer_python: str | None) -> None:
    """Print each tool's error in standard deviations, and its accuracy on the categories."""
    import lookalike as ll

    train, truth = read(train_path), read(test_path)[:1_000]
    hidden = truth.mask(np.random.default_rng(0).random(truth.shape) < 0.2)
    model, start = ll.fit(train, seed=0), time.perf_counter()
    filled = {"lookalike": model.impute(hidden, seed=0)}
    print(f"Imputing took {time.perf_counter() - start:.1f} s.")
    filled["IterativeImputer"] = iterative(train, hidden)
    if peer_python:
        with tempfile.TemporaryDirectory() as folder:
            given, out = Path(folder, "hidden.csv"), Path(folder, "out.csv")
            hidden.to_csv(given, index=False)
            subprocess.run(
                [peer_python, "-c", PEER, train_path, given, out], check=True, capture_output=True
            )
            filled["TabularARGN"] = read(out)
    for tool, table in filled.items():
        found = ll.metrics.imputation_scores(truth, hidden, [table])
        print(f"| {tool} | {found.rmse:.3f} | {found.accuracy:.3f} |")


def main() -> None:
    """Run one of the two."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=["where", "impute"])
    parser.add_argument("table", type=Path)
    parser.add_argument("others", nargs="+")
    parser.add_argument("--peer-python")
    given = parser.parse_args()
    if given.job == "where":
        where(given.table, given.others)
    else:
        impute(given.table, Path(given.others[0]), given.peer_python)


if __name__ == "__main__":
    main()
