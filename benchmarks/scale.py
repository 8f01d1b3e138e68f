"""Time each job on simulated tables of several sizes, with reading and writing.

    python benchmarks/scale.py [ROWSxCOLUMNS...]
    python benchmarks/scale.py --long ROWS... [--keep FOLDER]

Each cell has the seconds of the command, start-up included, and then those of the same job from
Python. `--long` fits Parquet files of 15 columns that are sorted by a label, and samples from them.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import numpy as np
import polars as pl

SIZES = ["500x10", "500x200", "25000x10", "25000x200", "1000000x10"]
PART_ROWS = 1_000_000
IMPUTED_ROWS = 5_000
# A child starts with its parent's peak, so a small process stands between them.
METER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def simulated(rows: int, columns: int, seed: int = 0) -> pl.DataFrame:
    """Amounts, counts and categories in turn, all driven by four hidden factors."""
    rng, loadings = (
        np.random.default_rng([1, seed]),
        np.random.default_rng(0).normal(size=(columns, 4)),
    )
    factors = rng.normal(size=(rows, 4))
    table = {}
    for index in range(columns):
        signal = np.tanh(factors @ loadings[index] / 2) + rng.normal(0, 0.3, rows)
        if index % 3 == 0:
            table[f"amount{index}"] = np.exp(4 + signal).round(2)
        elif index % 3 == 1:
            table[f"count{index}"] = rng.poisson(np.exp(1 + signal))
        else:
            table[f"kind{index}"] = pl.Series([*"abcde"])[np.digitize(signal, [-1, -0.3, 0.3, 1])]
    return pl.DataFrame(table)


def measured(arguments: str, folder: str | Path) -> tuple[float, float]:
    """The seconds and the peak gigabytes of one run of the command, on Linux."""
    command = [sys.executable, "-c", METER, sys.executable, "-m", "lookalike", *arguments.split()]
    start = time.perf_counter()
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if result.returncode:
        sys.exit(f"lookalike {arguments} failed: {result.stderr}")
    return time.perf_counter() - start, int(result.stdout.split()[-1]) / 2**20


def timed(arguments: str, folder: str | Path) -> str:
    """Both, as text."""
    return "{:.1f} s, {:.1f} GB".format(*measured(arguments, folder))


def jobs(sizes: list[str]) -> None:
    """Print a Markdown table. Up to 5,000 rows are imputed, with a tenth of one column missing."""
    import lookalike as ll

    calls = {
        "synth real.csv -o a.csv": None,
        "fit real.csv -o model": lambda: ll.fit("real.csv", seed=0).save("model"),
        "sample model -o b.csv": lambda: ll.load("model").write("b.csv"),
        "sample model -o c.csv --where kind2=e": lambda: ll.load("model").write(
            "c.csv", where="kind2 = e"
        ),
        "impute model gaps.csv -o d.csv": lambda: ll.load("model").impute("gaps.csv"),
        "evaluate real.csv b.csv --holdout held.csv": lambda: ll.evaluate(
            "real.csv", "b.csv", holdout="held.csv"
        ),
    }
    print(
        "| Rows | Columns | `synth` | `fit` | `sample` | `--where` | `impute` | `evaluate` | Peak |"
    )
    print("|--:" * 9 + "|")
    for size in sizes:
        rows, columns = map(int, size.split("x"))
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            simulated(rows, columns).write_csv("real.csv")
            (held := simulated(min(rows, 25_000), columns, seed=1)).write_csv("held.csv")
            gaps = pl.when(pl.int_range(pl.len()) % 10 > 0).then("amount0").alias("amount0")
            held.head(IMPUTED_ROWS).with_columns(gaps).write_csv("gaps.csv")
            cells, peak = [], 0.0
            for line, call in calls.items():
                seconds, memory = measured(
                    line if "evaluate" in line else f"{line} --seed 0", folder
                )
                start, peak = time.perf_counter(), max(peak, memory)
                cells.append(f"{seconds:.1f}")
                if call:
                    call()
                    cells[-1] += f", {time.perf_counter() - start:.1f}"
        print(f"| {rows:,} | {columns} | {' | '.join(cells)} | {peak:.1f} GB |", flush=True)


def long(sizes: list[str], folder: Path) -> None:
    """Print the cost of each fit, and then of sampling."""
    for rows in map(int, sizes):
        (folder / str(rows)).mkdir()
        for part in range(rows // PART_ROWS):
            table = simulated(PART_ROWS, 15, seed=2 + part)
            for (label,), own in table.partition_by("kind14", as_dict=True).items():
                own.write_parquet(
                    folder / str(rows) / f"{label}{part:04}.parquet", compression="lz4"
                )
        print(
            f"| `fit`, {rows:,} rows | {timed(f'fit {rows} -o {rows}.model --seed 0', folder)} |",
            flush=True,
        )
    for rows in (1_000_000, 10_000_000):
        job = f"sample {sizes[0]}.model -o out.parquet -n {rows}"
        print(f"| `sample`, {rows:,} rows | {timed(job, folder)} |", flush=True)


def main() -> None:
    """Run one of the two."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*")
    parser.add_argument("--long", action="store_true")
    parser.add_argument("--keep", type=Path, help="a folder for the long tables and their models")
    given = parser.parse_args()
    if not given.long:
        return jobs(given.sizes or SIZES)
    with tempfile.TemporaryDirectory() as scratch:
        return long(given.sizes, given.keep or Path(scratch))


if __name__ == "__main__":
    main()
