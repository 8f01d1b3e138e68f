"""Time fitting and sampling beside MOSTLY AI's TabularARGN, on the same tables.

    python benchmarks/speed.py TABLE.csv... [--peer-python PATH]

Each tool runs in a process of its own, one at a time, from a pandas frame to a pandas frame of as
many rows. Imports are not timed. The peer needs an environment with `mostlyai-engine` in it.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path
from statistics import geometric_mean


def measure(tool: str, path: str) -> dict[str, float]:
    """Seconds to fit and to sample, with default settings."""
    import pandas as pd
    import torch  # noqa: F401

    frame = pd.read_csv(path, keep_default_na=False, na_values=[""])
    if tool == "lookalike":
        from lookalike import fit
    else:
        from mostlyai.engine import TabularARGN

        fit = TabularARGN(random_state=0).fit
    start = time.perf_counter()
    model = fit(frame)
    fitted = time.perf_counter()
    model.sample(len(frame))
    return {"fit": fitted - start, "sample": time.perf_counter() - fitted}


def in_own_process(python: str, tool: str, table: Path) -> dict[str, float]:
    """Run `measure` under another interpreter."""
    command = [python, __file__, str(table), "--measure", tool]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return json.loads(output.splitlines()[-1])


def main() -> None:
    """Print a line for each table, then the geometric means of the speed-ups."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", type=Path)
    parser.add_argument("--peer-python")
    parser.add_argument("--measure", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.measure:
        print(json.dumps(measure(arguments.measure, arguments.tables[0])))
        return
    ratios = []
    for table in arguments.tables:
        ours = in_own_process(sys.executable, "lookalike", table)
        line = f"{table}: fit {ours['fit']:.2f} s, sample {ours['sample']:.3f} s"
        if arguments.peer_python:
            peer = in_own_process(arguments.peer_python, "argn", table)
            line += f"; TabularARGN fit {peer['fit']:.1f} s, sample {peer['sample']:.3f} s"
            ratios.append([peer[stage] / ours[stage] for stage in ("fit", "sample")])
        print(line, flush=True)
    if ratios:
        fit, sample = map(geometric_mean, zip(*ratios, strict=True))
        print(f"Fits {fit:.1f} times and samples {sample:.1f} times as fast as TabularARGN.")


if __name__ == "__main__":
    main()
