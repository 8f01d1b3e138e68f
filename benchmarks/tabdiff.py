"""The default method under the protocol of TabSyn and TabDiff (Zhang et al. 2024; Shi et al. 2025).

    python benchmarks/tabdiff.py FOLDER [--seeds N]

FOLDER has adult, default, shoppers, magic and beijing, as NAME.csv.gz. Nine tenths of each are
learned, or of adult as many rows as its training file has. Shape and Trend are the errors, in per
cent, of SDMetrics' quality report against those rows, over all pairs of columns.

Trend cuts each table into bins over its own range, and ours never has the real extremes. So it is
also given with two rows added that hold them, which makes the bins the same.
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl

import lookalike as ll
from lookalike import metrics

# The rows or their share, the numbers that count as categories, and the published errors
TABLES = {
    "adult": (32_561, "^$", (0.63, 1.49)),
    "default": (0.9, r"^(SEX|EDUCATION|MARRIAGE|PAY_\d|default.*)$", (1.24, 2.55)),
    "shoppers": (0.9, "^(OperatingSystems|Browser|Region|TrafficType)$", (1.28, 1.74)),
    "magic": (0.9, "^$", (0.78, 0.76)),
    "beijing": (0.9, "^(year|month|day|hour)$", (1.03, 2.59)),
}


def main() -> None:
    """Print a Markdown table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    given = parser.parse_args()
    print("| Table | Shape | TabDiff's | Trend | With extremes | TabDiff's |")
    print("|---" + "|--:" * 5 + "|")
    for name, (size, categories, published) in TABLES.items():
        table = pl.read_csv(given.folder / f"{name}.csv.gz", infer_schema_length=None)
        table = table.drop("ID", "No", strict=False)
        real = table.head(size) if size > 1 else table.drop_nulls().sample(fraction=size, seed=0)
        errors = []
        for seed in range(given.seeds):
            fake = ll.fit(real, seed=seed).sample(seed=seed)
            pair = [t.with_columns(pl.col(categories).cast(pl.String)) for t in (real, fake)]
            ends = pl.concat([pair[0].select(end) for end in (pl.all().min(), pl.all().max())])
            with_ends = pair[0], pl.concat([pair[1], ends])
            trends = (metrics.pair_trends(*tables, 0, 0) for tables in (pair, with_ends))
            errors.append([metrics.column_shapes(*pair), *trends])
        shape, trend, same_bins = 100 * (1 - np.mean(errors, axis=0))
        print(
            f"| {name} | {shape:.2f} | {published[0]} | {trend:.2f} | {same_bins:.2f} | "
            f"{published[1]} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
