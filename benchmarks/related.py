"""Related tables, sequences and forecasts.

    python benchmarks/related.py peers TABLE KEY INDEX [--first N] [--peer-python PATH]
    python benchmarks/related.py forecast TABLE INDEX COLUMN... [--key KEY] [--steps N] [--season N]
    python benchmarks/related.py scale [CUSTOMERS]

`peers` cuts a table of sequences into parents, with its constant columns, and their children. Each
tool runs in a process of its own with its defaults, from pandas frames to as many parents. The
peers need an environment of their own, with `mostlyai-engine` and `sdv`.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

Pair = tuple[pd.DataFrame, pd.DataFrame]
LEVELS = (np.arange(19) + 1) / 20


def ours(parents: pd.DataFrame, children: pd.DataFrame, key: str, index: str) -> Pair:
    """This project's default method."""
    import lookalike as ll

    keys = {"foreign_keys": [{"columns": key, "table": "parents", "to": key}]}
    schema = {"tables": {"parents": {"primary_key": key}, "children": keys}}
    tables = {"parents": parents, "children": children}
    out = ll.fit(tables, schema=schema, sequence_key=key, sequence_index=index, seed=0).sample(
        seed=0
    )
    return out["parents"], out["children"]


def _sdtypes(table: pd.DataFrame, key: str) -> dict[str, dict[str, str]]:
    kinds = {"i": "numerical", "f": "numerical", "M": "datetime"}
    columns = {name: {"sdtype": kinds.get(table[name].dtype.kind, "categorical")} for name in table}
    return columns | {key: {"sdtype": "id"}}


def hma(parents: pd.DataFrame, children: pd.DataFrame, key: str, _: str) -> Pair:
    """SDV's HMA."""
    from sdv.metadata import Metadata
    from sdv.multi_table import HMASynthesizer

    tables = {"parents": {"primary_key": key, "columns": _sdtypes(parents, key)}}
    tables["children"] = {"columns": _sdtypes(children, key)}
    tie = {"parent_table_name": "parents", "parent_primary_key": key}
    tie |= {"child_table_name": "children", "child_foreign_key": key}
    model = HMASynthesizer(Metadata.load_from_dict({"tables": tables, "relationships": [tie]}))
    model.fit({"parents": parents, "children": children})
    out = model.sample_scale()
    return out["parents"], out["children"]


def par(parents: pd.DataFrame, children: pd.DataFrame, key: str, index: str) -> Pair:
    """SDV's PAR."""
    from sdv.metadata import Metadata
    from sdv.sequential import PARSynthesizer

    flat = children.merge(parents, on=key)
    table = {"columns": _sdtypes(flat, key), "sequence_key": key, "sequence_index": index}
    metadata = Metadata.load_from_dict({"tables": {"table": table}})
    model = PARSynthesizer(metadata, context_columns=list(parents.columns.drop(key)))
    model.fit({"table": flat})
    out = model.sample_sequences(len(parents))["table"]
    return out[parents.columns].drop_duplicates(key), out[children.columns]


def argn(parents: pd.DataFrame, children: pd.DataFrame, key: str, _: str) -> Pair:
    """MOSTLY AI's TabularARGN: one model of the parents, and one of the children given them."""
    from mostlyai.engine import TabularARGN

    made = pd.DataFrame(index=range(len(parents)))
    if len(parents.columns) > 1:
        made = TabularARGN(random_state=0).fit(parents.drop(columns=key)).sample(len(parents))
    made[key] = range(len(parents))
    model = TabularARGN(tgt_context_key=key, ctx_data=parents, ctx_primary_key=key, random_state=0)
    return made, model.fit(children).sample(ctx_data=made)


TOOLS = {tool.__name__: tool for tool in (ours, hma, par, argn)}


def errors(real: Pair, fake: Pair, key: str, index: str) -> str:
    """The gaps in family sizes, in parents' ties to children, and in lag-one correlations."""
    import polars as pl

    from lookalike import metrics

    def facts(parents: pd.DataFrame, children: pd.DataFrame) -> tuple:
        parents, children = (t.astype({key: str}) for t in (parents, children))
        both = children.merge(parents, on=key).sort_values(index, kind="stable")
        both = pl.from_pandas(both.astype(dict.fromkeys(both.select_dtypes("number"), float)))
        sizes = parents[key].map(children[key].value_counts()).fillna(0)
        theirs, own = (both.select(list(table.columns.drop(key))) for table in real)
        ties = metrics.cross_associations(theirs, own) if theirs.width else np.full(1, np.nan)
        return sizes, ties, metrics.lag_correlations(own.with_columns(both[key]), key)

    (sizes, ties, lags), (other_sizes, other_ties, other_lags) = facts(*real), facts(*fake)
    gaps = [abs(value - other_lags.get(name, 0)) for name, value in lags.items()]
    figures = (
        metrics.size_gap(sizes, other_sizes),
        np.abs(ties - other_ties).mean(),
        np.mean(gaps),
        max(gaps),
    )
    return " | ".join(f"{figure:.3f}" for figure in figures)


def typed(path: Path) -> pd.DataFrame:
    """A file with its numbers and dates read."""
    from lookalike.data import load_table

    return load_table(path).table.frame.to_pandas()


def peers(given: argparse.Namespace) -> None:
    """Print a row of a Markdown table for each tool."""
    table, key = typed(given.table), given.key
    table[key] = table[key].factorize()[0]
    table = table[table[key] < (given.first or len(table))]
    constant = [name for name in table if table.groupby(key)[name].nunique(dropna=False).max() == 1]
    real = table[constant].drop_duplicates(key), table.drop(columns=set(constant) - {key})
    print("| Tool | Seconds | Sizes | Ties | Lags, mean | Lags, worst |")
    for tool in TOOLS if given.peer_python else ["ours"]:
        with tempfile.TemporaryDirectory() as folder:
            files = [Path(folder, f"{name}.parquet") for name in ("parents", "children")]
            for frame, file in zip(real, files, strict=True):
                frame.to_parquet(file, index=False)
            python = sys.executable if tool == "ours" else given.peer_python
            command = [python, __file__, "one", tool, folder, key, given.index]
            seconds = subprocess.run(
                command, stdout=subprocess.PIPE, text=True, check=True
            ).stdout.split()[-1]
            fake = pd.read_parquet(files[0]), pd.read_parquet(files[1])
        print(f"| {tool} | {seconds} | {errors(real, fake, key, given.index)} |", flush=True)


def one(given: argparse.Namespace) -> None:
    """Replace two files by a tool's output, and print its seconds without the imports."""
    import importlib

    modules = {"ours": "lookalike.api.fit", "argn": "mostlyai.engine"}
    for module in ("torch", modules.get(given.tool, "sdv")):
        importlib.import_module(module)
    files = [given.folder / f"{name}.parquet" for name in ("parents", "children")]
    real, start = [pd.read_parquet(file) for file in files], time.perf_counter()
    fake = TOOLS[given.tool](*real, given.key, given.index)
    print(f"\n{time.perf_counter() - start:.1f}")
    for frame, file in zip(fake, files, strict=True):
        frame.to_parquet(file, index=False)


def forecast(given: argparse.Namespace) -> None:
    """CRPS and the coverage of the central 90%, on the last steps of unseen sequences.

    A table without a key is learned on its first four fifths, and the rest is cut into windows. A
    baseline adds its own errors on the learned rows to the last value, or to that one season back.
    """
    import lookalike as ll

    table, key, steps = typed(given.table).drop(columns=given.drop), given.key, given.steps
    if given.index not in table:
        parts = ["year", "month", "day", "hour"]
        table = table.assign(**{given.index: pd.to_datetime(table[parts])}).drop(columns=parts)
    if key:
        is_test = table[key].factorize()[0] % 4 == 0
        train, tests = (
            table[~is_test],
            [rows for _, rows in table[is_test].groupby(key) if len(rows) > steps + 1],
        )
    else:
        train, length = table[: len(table) * 4 // 5], 3 * given.season + steps
        tests = [
            table[end - length : end]
            for end in range(len(train) + length, len(table), 2 * steps + 1)
        ]
    truth = np.array([rows[given.columns][-steps:] for rows in tests], dtype=float)
    scales = train[given.columns].std().to_numpy()

    def report(name: str, quantiles: np.ndarray) -> None:
        """The shape is (sequence, step, level, column)."""
        misses = truth[:, :, None] - quantiles
        losses = 2 * np.maximum(LEVELS[:, None] * misses, (LEVELS[:, None] - 1) * misses).mean(
            axis=2
        )
        is_inside = np.where(
            np.isnan(losses), np.nan, (misses[:, :, 0] >= 0) & (misses[:, :, -1] <= 0)
        )
        print(
            f"| {name} | {np.nanmean(losses / scales):.3f} | {np.nanmean(is_inside):.2f} |",
            flush=True,
        )

    print("| Forecast | CRPS | Coverage |")
    for method in ("autoregressive", "distvae"):
        model = ll.fit(train, method, sequence_key=key, sequence_index=given.index, seed=0)
        pasts = [rows[:-steps] for rows in tests]
        made = pd.concat(
            model.forecast(past, steps, quantiles=LEVELS.tolist(), seed=0) for past in pasts
        )
        report(
            f"`{method}`",
            made[given.columns].to_numpy(float).reshape(len(tests), steps, len(LEVELS), -1),
        )
    learned = train.groupby(key)[given.columns] if key else train[given.columns]
    baselines = {"The last value": range(1, steps + 1)}
    baselines |= {"The last season": [given.season] * steps} if given.season else {}
    for name, lags in baselines.items():
        spreads = np.array([learned.diff(lag).quantile(LEVELS) for lag in lags])
        rows = np.arange(-steps, 0) - np.array(lags)
        report(
            name,
            np.array([t[given.columns].ffill().to_numpy(float)[rows] for t in tests])[:, :, None]
            + spreads,
        )


def scale(given: argparse.Namespace) -> None:
    """The command on simulated customers with ten purchases each."""
    import polars as pl
    from scale import simulated, timed

    count = given.customers
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "real").mkdir()
        customers = simulated(count, 6).with_columns(customer_id=np.arange(count))
        buyers = np.sort(np.random.default_rng(0).integers(count, size=10 * count))
        keys = {"purchase_id": np.arange(len(buyers)), "customer_id": buyers}
        purchases = simulated(len(buyers), 6).with_columns(**keys)
        purchases = purchases.with_columns(
            (pl.col("amount0") + customers["amount0"].gather(buyers)).round(2)
        )
        customers.write_csv(f"{folder}/real/customers.csv")
        purchases.write_csv(f"{folder}/real/purchases.csv")
        for job in ("fit real -o model", "sample model -o fake", "synth real -o both"):
            print(f"| `{job.split()[0]}` | {timed(f'{job} --seed 0', folder)} |", flush=True)


def main() -> None:
    """Run the benchmark that is named."""
    parser = argparse.ArgumentParser(description=__doc__)
    jobs = parser.add_subparsers(required=True)
    arguments = {
        peers: {
            "table": {"type": Path},
            "key": {},
            "index": {},
            "--first": {"type": int},
            "--peer-python": {},
        },
        one: {"tool": {}, "folder": {"type": Path}, "key": {}, "index": {}},
        forecast: {
            "table": {"type": Path},
            "index": {"help": "if the table lacks it, it is made of year, month, day and hour"},
            "columns": {"nargs": "+"},
            "--key": {},
            "--drop": {"nargs": "+", "default": []},
            "--steps": {"type": int, "default": 24},
            "--season": {"type": int, "default": 0},
        },
        scale: {"customers": {"type": int, "nargs": "?", "default": 100_000}},
    }
    for job, options in arguments.items():
        own = jobs.add_parser(job.__name__)
        own.set_defaults(job=job)
        for name, option in options.items():
            own.add_argument(name, **option)
    given = parser.parse_args()
    given.job(given)


if __name__ == "__main__":
    main()
