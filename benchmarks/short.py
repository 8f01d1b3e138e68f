"""Time the default method on a table of 1,000 rows by 20 columns, after imports.

python benchmarks/short.py
"""

import time
import warnings

import numpy as np
import polars as pl

import lookalike as ll

warnings.simplefilter("ignore")
rng = np.random.default_rng(0)
values = rng.normal(size=(20, 4)) @ rng.normal(size=(4, 1_000)) + rng.normal(size=(20, 1_000))
numbers = {f"x{i}": own.round(2) for i, own in enumerate(values[:12])}
categories = {
    f"c{i}": np.array([*"abcd"])[np.digitize(own, [-2, 0, 1])] for i, own in enumerate(values[12:])
}
table = pl.DataFrame(numbers | categories)

ll.fit(table.head(50))  # loads PyTorch
for seed in range(3):
    start = time.perf_counter()
    model = ll.fit(table, seed=seed)
    fitted = time.perf_counter()
    model.sample(100_000, seed=seed)
    print(f"fit {fitted - start:.2f} s, 100,000 rows {time.perf_counter() - fitted:.2f} s")
