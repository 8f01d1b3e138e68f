"""Measure the error and the time of fits with differential privacy.

    python benchmarks/private.py TABLE.csv... [--runs N]
    python benchmarks/private.py TABLE.csv --peer-python PATH

The error is the mean total variation of pairs of columns, with numbers cut at the real deciles. The
schema holds only kinds, and bounds at a power of ten beyond the values.

With a peer, which needs `opendp[mbi]` in its environment, every column is first cut into those
bins. Both AIMs are told the bins, and get the same rho, all pairs as their workload, and the same
size.
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

import lookalike as ll
from lookalike.metrics.encoding import binned

EPSILONS = (0.5, 1, 3, 10)
PEER = """
import sys, time, opendp.prelude as dp, polars as pl, mbi
dp.enable_features("contrib")
table, (rho, megabytes) = pl.read_csv(sys.argv[1]), map(float, sys.argv[3:])
start = time.perf_counter()
context = dp.Context.compositor(table.lazy(), dp.unit_of(contributions=1), dp.loss_of(rho=rho))
keys = {column.name: column.unique().sort().to_list() for column in table}
algorithm = dp.mbi.AIM(queries=2, max_size=megabytes)
query = context.query(rho=rho).select(table.columns)
released = query.contingency_table(keys=keys, algorithm=algorithm).release()
released.synthesize().write_csv(sys.argv[2])
print(time.perf_counter() - start)
"""


def error(real: pl.DataFrame, synthetic: pl.DataFrame) -> float:
    """In per cent."""
    return 100 * np.mean(list(ll.metrics.pair_errors(real, synthetic).values()))


def by_epsilon(path: Path, runs: int) -> None:
    """Print each method's mean error at each epsilon, and its longest fit."""
    table = pl.read_csv(path, infer_schema_length=None)
    columns = {column.name: {"kind": "category"} for column in table}
    for column in table.select(pl.selectors.numeric()):
        reach = 10 ** len(str(int(column.abs().max())))
        columns[column.name] = {"kind": "number", "bounds": [-reach * (column.min() < 0), reach]}
    for method in ("aim", "mst"):
        errors, seconds = np.zeros((len(EPSILONS), runs)), []
        for index, run in np.ndindex(errors.shape):
            start = time.perf_counter()
            model = ll.fit(table, method, schema={"columns": columns}, epsilon=EPSILONS[index])
            seconds.append(time.perf_counter() - start)
            errors[index, run] = error(table, model.sample())
        cells = " | ".join(f"{mean:.1f}" for mean in errors.mean(axis=1))
        print(f"| {path} | {method} | {cells} | {max(seconds):.1f} |", flush=True)


def beside_peer(path: Path, python: str) -> None:
    """Print both errors and times at epsilon 1, from a frame to as many rows."""
    table = pl.read_csv(path, infer_schema_length=None)
    table = pl.DataFrame({column.name: binned(column)[0] for column in table}).cast(pl.String)
    schema = {"columns": {c.name: {"levels": c.unique().sort().to_list()} for c in table}}
    start = time.perf_counter()
    model = ll.fit(table, schema=schema, epsilon=1)
    rows = model.sample()
    print(
        f"lookalike: {error(table, rows):.2f}% in {time.perf_counter() - start:.1f} s", flush=True
    )
    with tempfile.TemporaryDirectory() as folder:
        given, out = Path(folder, "table.csv"), Path(folder, "out.csv")
        table.write_csv(given)
        limits = model.guarantee.rho, model.method.max_cells * 8 / 2**20
        command = [python, "-c", PEER, given, out, *map(str, limits)]
        seconds = float(
            subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.split()[-1]
        )
        print(
            f"OpenDP: {error(table, pl.read_csv(out, infer_schema=False)):.2f}% in {seconds:.1f} s"
        )


def main() -> None:
    """Run one of the two."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--peer-python")
    given = parser.parse_args()
    for path in given.tables:
        if given.peer_python:
            beside_peer(path, given.peer_python)
        else:
            by_epsilon(path, given.runs)


if __name__ == "__main__":
    main()
