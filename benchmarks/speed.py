"""Time a method beside the best-known implementation of its kind, on the same tables.

    python benchmarks/speed.py TABLE.csv... [--method NAME] [--peer-python PATH] [--keep FOLDER]

Each tool runs in a process of its own, one at a time, from a pandas frame to a pandas frame of as
many rows. Imports are not timed. The peers keep their defaults. Beside them `distvae`, `ctgan` and
`tvae` get the same sizes, batches and epochs. The peers need an environment of their own, with
`mostlyai-engine`, `distvae-tabular` and `sdv`.
"""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean

import pandas as pd

Fit = Callable[[pd.DataFrame], Callable[[int], pd.DataFrame]]
EQUAL_SETTINGS = {
    "distvae": {"preset": "package"},
    "ctgan": {"preset": "paper"},
    "tvae": {"preset": "paper"},
}


def ours(method: str) -> Fit:
    """This project's method."""
    import torch  # noqa: F401

    from lookalike import fit
    from lookalike.models import method_named

    return lambda frame: fit(frame, method_named(method, EQUAL_SETTINGS.get(method)), seed=0).sample


def argn(_: str) -> Fit:
    """MOSTLY AI's TabularARGN."""
    from mostlyai.engine import TabularARGN

    return lambda frame: TabularARGN(random_state=0).fit(frame).sample


def distvae_tabular(_: str) -> Fit:
    """The package of DistVAE's authors. It takes no missing numbers, and gives back codes."""
    from distvae_tabular.distvae import DistVAE

    def fit(frame: pd.DataFrame) -> Callable[[int], pd.DataFrame]:
        numbers = list(frame.select_dtypes("number"))
        levels = {name: frame[name].unique() for name in frame if name not in numbers}
        codes = {name: pd.Index(found).get_indexer(frame[name]) for name, found in levels.items()}
        complete = frame.assign(**codes).fillna(frame[numbers].median())
        model = DistVAE(complete, numbers, list(levels), list(frame.select_dtypes("integer")))
        model.train()

        def sample(rows: int) -> pd.DataFrame:
            drawn = model.generate_data(rows)
            labels = {name: found[drawn[name].astype(int)] for name, found in levels.items()}
            return drawn.assign(**labels)[frame.columns]

        return sample

    return fit


def sdv(method: str) -> Fit:
    """SDV's CTGAN, TVAE or Gaussian copula, told to learn every column and to fake none."""
    from sdv.metadata import Metadata
    from sdv.single_table import CTGANSynthesizer, GaussianCopulaSynthesizer, TVAESynthesizer

    def fit(frame: pd.DataFrame) -> Callable[[int], pd.DataFrame]:
        numbers = frame.select_dtypes("number")
        columns = {n: {"sdtype": "numerical" if n in numbers else "categorical"} for n in frame}
        metadata = Metadata.load_from_dict({"tables": {"table": {"columns": columns}}})
        model = {"ctgan": CTGANSynthesizer, "tvae": TVAESynthesizer}.get(
            method, GaussianCopulaSynthesizer
        )(metadata)
        model.fit({"table": frame})
        return lambda rows: model.sample(rows)["table"]

    return fit


def cart(_: str) -> Fit:
    """The default of R's synthpop (Nowok et al. 2016), which is not run itself.

    Each column in turn takes the value of a real row from the same leaf of a tree on the columns
    before it. A leaf has at least five rows.
    """
    import numpy as np
    from sklearn import tree

    def fit(frame: pd.DataFrame) -> Callable[[int], pd.DataFrame]:
        numbers = frame.select_dtypes("number")
        coded = frame.apply(
            lambda c: c.fillna(c.min() - 1) if c.name in numbers else c.factorize()[0]
        )
        trees = {}
        for place, name in enumerate(frame.columns[1:], 1):
            kind = tree.DecisionTreeRegressor if name in numbers else tree.DecisionTreeClassifier
            grown = kind(min_samples_leaf=5).fit(before := coded.iloc[:, :place], coded[name])
            trees[name] = grown, grown.apply(before)

        def sample(rows: int) -> pd.DataFrame:
            rng = np.random.default_rng(0)
            donors = {frame.columns[0]: rng.integers(len(frame), size=rows)}
            for name, (grown, leaves) in trees.items():
                drawn = grown.apply(
                    pd.DataFrame({n: coded[n].to_numpy()[d] for n, d in donors.items()})
                )
                sizes = np.bincount(leaves)
                donors[name] = np.argsort(leaves)[
                    sizes.cumsum()[drawn] - 1 - rng.integers(sizes[drawn])
                ]
            return pd.DataFrame({name: frame[name].to_numpy()[own] for name, own in donors.items()})

        return sample

    return fit


PEERS = {"autoregressive": argn, "distvae": distvae_tabular, "cart": cart}
PEERS |= dict.fromkeys(("ctgan", "tvae", "copula"), sdv)


def measure(tool: str, method: str, table: Path, keep: Path | None) -> dict[str, float]:
    """Seconds to fit and to sample."""
    frame = pd.read_csv(table, keep_default_na=False, na_values=[""])
    fit = (ours if tool == "ours" else PEERS[method])(method)
    start = time.perf_counter()
    sample = fit(frame)
    fitted = time.perf_counter()
    rows = sample(len(frame))
    seconds = {"fit": fitted - start, "sample": time.perf_counter() - fitted}
    if keep:
        rows.to_csv(keep / f"{table.stem}.{method}.{tool}.csv", index=False)
    return seconds


def in_own_process(
    python: str, tool: str, method: str, table: Path, keep: Path | None
) -> dict[str, float]:
    """`measure`, with a given Python."""
    command = [python, __file__, str(table), "--measure", tool, "--method", method]
    command += ["--keep", str(keep)] if keep else []
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return json.loads(output.splitlines()[-1])


def main() -> None:
    """Print a line for each table, then the geometric means of the speed-ups."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", type=Path)
    parser.add_argument("--method", choices=PEERS, default="autoregressive")
    parser.add_argument("--peer-python")
    parser.add_argument("--keep", type=Path, help="a folder for the synthetic rows")
    parser.add_argument("--measure", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.measure:
        print(json.dumps(measure(given.measure, given.method, given.tables[0], given.keep)))
        return

    ratios = []
    for table in given.tables:
        own = in_own_process(sys.executable, "ours", given.method, table, given.keep)
        line = f"{table}: fit {own['fit']:.2f} s, sample {own['sample']:.3f} s"
        if given.peer_python:
            peer = in_own_process(given.peer_python, "peer", given.method, table, given.keep)
            line += f"; the peer's fit {peer['fit']:.1f} s, sample {peer['sample']:.3f} s"
            ratios.append([peer[stage] / own[stage] for stage in ("fit", "sample")])
        print(line, flush=True)
    if ratios:
        fit, sample = map(geometric_mean, zip(*ratios, strict=True))
        print(f"Fits {fit:.1f} times and samples {sample:.1f} times as fast as the peer.")


if __name__ == "__main__":
    main()
