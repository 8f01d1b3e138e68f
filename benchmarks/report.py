"""Time the report beside mostlyai-qa's, and SDMetrics' two figures beside ours.

    python benchmarks/report.py REAL.csv SYNTHETIC.csv HOLDOUT.csv --peer-python PATH

Each runs in a process of its own, from pandas frames to a file or the figures. Importing the
package is not timed. The peers need an environment with `mostlyai-qa` and `sdmetrics` in it.
"""

import argparse
import subprocess
import sys
import tempfile

START = """
import sys, time, pandas as pd
tables = (pd.read_csv(path, keep_default_na=False, na_values=[""]) for path in sys.argv[1:4])
real, synthetic, holdout = tables
page = sys.argv[4] + "/report.html"
{imports}
start = time.perf_counter()
{job}
print(time.perf_counter() - start)
"""
QUALITY = """
kinds = {n: "numerical" if real[n].dtype.kind in "if" else "categorical" for n in real}
metadata = {"columns": {name: {"sdtype": kind} for name, kind in kinds.items()}}
QualityReport().generate(real, synthetic, metadata, verbose=False)
"""
# The imports and the job: ours, then the peer's
JOBS = {
    "The default report": [
        ("from lookalike import evaluate", "evaluate(real, synthetic, holdout=holdout).save(page)"),
        (
            "from mostlyai import qa",
            "qa.report(syn_tgt_data=synthetic, trn_tgt_data=real, hol_tgt_data=holdout, "
            "report_path=page)",
        ),
    ],
    "Column shapes and pair trends": [
        (
            "from lookalike.metrics import column_shapes, pair_trends",
            "column_shapes(real, synthetic), pair_trends(real, synthetic)",
        ),
        ("from sdmetrics.reports.single_table import QualityReport", QUALITY),
    ],
}


def main() -> None:
    """Print both times for each job."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs=3)
    parser.add_argument("--peer-python", required=True)
    given = parser.parse_args()
    for name, jobs in JOBS.items():
        seconds = []
        for python, (imports, job) in zip((sys.executable, given.peer_python), jobs, strict=True):
            with tempfile.TemporaryDirectory() as folder:
                command = [
                    python,
                    "-c",
                    START.format(imports=imports, job=job),
                    *given.tables,
                    folder,
                ]
                output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
            seconds.append(float(output.split()[-1]))
        print(f"{name}: {seconds[0]:.2f} s, the peer {seconds[1]:.2f} s", flush=True)


if __name__ == "__main__":
    main()
