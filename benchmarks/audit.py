"""Audit the guarantee of --epsilon: try to tell two tables that differ in one row by their models.

    python benchmarks/audit.py [--runs N] [--method aim|mst] [--broken]

The extra row has an outlier and a category of its own. Several attacks read the fitted model. Half
the runs choose the best attack and threshold, and the other half measure its rates. With 95%
confidence, epsilon is then at least log((true positives - delta) / false positives), with both
rates at their Clopper-Pearson bounds. That must stay under the claim. `--broken` makes the ledger
undercharge a thousandfold, which the audit must catch.
"""

import argparse
from unittest.mock import patch

import numpy as np
import polars as pl
from scipy.stats import beta

import lookalike as ll
from lookalike.private import ledger

EPSILON, DELTA = 1.0, 1e-9
PAY = {"kind": "number"}
SCHEMA = {"columns": {"pay": PAY, "job": {"kind": "category"}, "ill": {"levels": ["no", "yes"]}}}


def attacks(model: ll.Synthesizer) -> list[float]:
    """Signs of the extra row: in the range, the levels, the size, and the shares."""
    pay, job, ill = (model.plan.codecs[name] for name in ("pay", "job", "ill"))
    return [
        max(pay.marginal.knots, default=0),
        "astronaut" in job.levels,
        model.plan.rows,
        dict(zip(ill.levels, ill.shares, strict=True)).get("yes", 0),
        (model.sample(4_096, seed=0)["ill"] == "yes").mean(),
    ]


def lower_bound(with_row: np.ndarray, without: np.ndarray, threshold: float) -> float:
    """On epsilon, from how often each side's score is above a threshold."""
    runs, hits, false = len(with_row), (with_row > threshold).sum(), (without > threshold).sum()
    least_true = beta.ppf(0.025, hits, runs - hits + 1) if hits else 0
    most_false = beta.ppf(0.975, false + 1, runs - false) if false < runs else 1
    return float(np.log(max(least_true - DELTA, 1e-300) / most_false))


def audit(method: str, runs: int) -> float:
    """The lower bound on epsilon that so many fits of each table give."""
    rng = np.random.default_rng(0)
    table = pl.DataFrame(
        {"pay": rng.integers(20, 90, 1_000), "job": ["clerk", "nurse"] * 500, "ill": "no"}
    )
    extra = pl.DataFrame({"pay": 7_000_000, "job": "astronaut", "ill": "yes"}, schema=table.schema)
    ours, theirs = (
        np.array(
            [attacks(ll.fit(own, method, schema=SCHEMA, epsilon=EPSILON)) for _ in range(runs)]
        ).T
        for own in (pl.concat([table, extra]), table)
    )
    tried = ((attack, x) for attack, scores in enumerate(theirs) for x in np.unique(scores[::2]))
    attack, threshold = max(
        tried, key=lambda t: lower_bound(ours[t[0], ::2], theirs[t[0], ::2], t[1])
    )
    return max(lower_bound(ours[attack, 1::2], theirs[attack, 1::2], threshold), 0)


def main() -> None:
    """Print the bound, and fail if the audit does."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--method", default="aim")
    parser.add_argument("--broken", action="store_true")
    given, honest = parser.parse_args(), ledger.rho_for
    with patch.object(
        ledger, "rho_for", lambda *budget: honest(*budget) * (1_000 if given.broken else 1)
    ):
        bound = audit(given.method, given.runs)
    print(f"Epsilon is claimed to be {EPSILON:g}, and is at least {bound:.2f}.")
    raise SystemExit((bound > EPSILON) != given.broken)


if __name__ == "__main__":
    main()
