"""Time the command on simulated tables of several sizes, start-up, reading and writing included.

python benchmarks/scale.py [ROWSxCOLUMNS...]
"""

import os
import subprocess
import sys
import tempfile
import time

import numpy as np
import polars as pl

SIZES = ["30x10", "500x10", "500x100", "25000x10", "100000x10", "1000000x10", "25000x100"]


def simulated(rows: int, columns: int) -> pl.DataFrame:
    """Amounts, counts and categories in turn, all driven by four hidden factors."""
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(rows, 4))
    table = {}
    for index in range(columns):
        signal = np.tanh(factors @ rng.normal(size=4) / 2) + rng.normal(0, 0.3, rows)
        if index % 3 == 0:
            table[f"amount{index}"] = np.exp(4 + signal).round(2)
        elif index % 3 == 1:
            table[f"count{index}"] = rng.poisson(np.exp(1 + signal))
        else:
            table[f"kind{index}"] = np.array(list("abcde"))[np.digitize(signal, [-1, -0.3, 0.3, 1])]
    return pl.DataFrame(table)


def timed(arguments: str, folder: str) -> str:
    """The seconds and the peak memory of one run of the command, on Linux."""
    command = [sys.executable, "-m", "lookalike", *arguments.split()]
    start = time.perf_counter()
    process = subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"lookalike {arguments} failed")
    return f"{time.perf_counter() - start:.1f} s, {usage.ru_maxrss / 2**20:.1f} GB"


def main() -> None:
    """Print a Markdown table."""
    print("| Rows | Columns | `synth` | `fit` | `sample` |\n|--:|--:|--:|--:|--:|")
    for size in sys.argv[1:] or SIZES:
        rows, columns = map(int, size.split("x"))
        with tempfile.TemporaryDirectory() as folder:
            simulated(rows, columns).write_csv(f"{folder}/real.csv")
            jobs = ("synth real.csv -o a.csv", "fit real.csv -o model", "sample model -o b.csv")
            times = [timed(f"{job} --seed 0", folder) for job in jobs]
        print(f"| {rows:,} | {columns} | {' | '.join(times)} |", flush=True)


if __name__ == "__main__":
    main()
