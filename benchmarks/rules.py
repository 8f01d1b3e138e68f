"""Time the search for rules beside the whole fit, as a table of 3,000 rows grows wider.

python benchmarks/rules.py
"""

import time
import warnings

import polars as pl

import lookalike as ll
from lookalike.data import load_table
from lookalike.rules import Evidence, find_rules

warnings.simplefilter("ignore")
ll.fit(ll.example_table(50))  # loads PyTorch
for copies in (1, 3, 6, 12, 24):  # of 13 columns, among which are six rules
    parts = (ll.example_table(3_000, seed).drop("patient_id") for seed in range(copies))
    table = pl.DataFrame([c.alias(f"{c.name} {i}") for i, part in enumerate(parts) for c in part])
    real, start = load_table(table, None), time.perf_counter()
    rules = find_rules(Evidence(real.frame, real.schema, real.summaries, real.people), [])
    searched = time.perf_counter()
    ll.fit(table, seed=0)
    print(
        f"{table.width} columns: {len(rules)} rules in {searched - start:.2f} s, "
        f"of a fit of {time.perf_counter() - searched:.2f} s"
    )
