"""Precision and recall: whether synthetic rows lie among real rows, and cover all of them."""

from typing import NamedTuple

import numpy as np

from lookalike.metrics.encoding import Frame, Space, UndefinedError, on_tables, subsample
from lookalike.metrics.neighbours import nearest, spacing

MASSES = np.linspace(0, 1, 30)


class AlphaBeta(NamedTuple):
    """Fresh real rows score about 1, 0.5 and 0.5."""

    alpha_precision: float
    beta_recall: float
    authenticity: float


@on_tables
def alpha_beta(real: Frame, synthetic: Frame) -> AlphaBeta:
    """Alaa et al. (2022), on equally many rows, with balls around the mean as supports.

    P(t) is the share of synthetic rows in the ball that holds the share t of real ones. R(t) is the
    share of real rows whose nearest synthetic row is no farther than their nearest real one, and is
    among the share t of those that are most central. Each scores 1 - sum |t - f(t)| / sum t.
    Authenticity is the share of synthetic rows farther from their nearest real row than its own
    nearest is.

    >>> import polars as pl
    >>> real = pl.DataFrame({"x": range(20)})
    >>> alpha_beta(real, real).authenticity  # every row is a copy
    0.0
    """
    real, synthetic = subsample(real, synthetic.height), subsample(synthetic, real.height)
    space = Space(real, "range")
    x, s, own = space(real), space(synthetic), spacing(space, real, real)
    radii = np.quantile(np.linalg.norm(x - x.mean(axis=0), axis=1), MASSES)
    precision = (np.linalg.norm(s - x.mean(axis=0), axis=1) <= radii[:, None]).mean(axis=1)
    to_synthetic, to_real = nearest(space, real, synthetic), nearest(space, synthetic, real)
    norms = np.linalg.norm(s[to_synthetic.rows[:, 0]] - s.mean(axis=0), axis=1)
    is_central = norms <= np.quantile(norms, MASSES)[:, None]
    recall = (is_central & (to_synthetic.distances[:, 0] <= own)).mean(axis=1)
    alpha, beta = (float(1 - np.abs(MASSES - f).sum() / MASSES.sum()) for f in (precision, recall))
    return AlphaBeta(alpha, beta, float(np.mean(to_real.distances > own[to_real.rows])))


class Coverage(NamedTuple):
    """As many fresh real rows score a density of about 1 and a coverage of 1 - 2^-k."""

    density: float
    coverage: float


@on_tables
def density_coverage(real: Frame, synthetic: Frame, k: int = 5) -> Coverage:
    """Density and coverage (Naeem et al. 2020).

    Each distinct real row has an open ball that reaches to its k-th neighbour. Density is the mean
    number of balls that hold a synthetic row, over k. Coverage is the share of balls that hold any.

    >>> import polars as pl
    >>> real = pl.DataFrame({"x": range(20)})
    >>> density_coverage(real, real + 100)
    Coverage(density=0.0, coverage=0.0)
    """
    from sklearn.metrics import pairwise_distances_chunked

    real = real.unique(maintain_order=True)
    if real.height <= k:
        raise UndefinedError(f"The metric needs at least {k + 1} distinct real rows.")
    space = Space(real)
    radii = spacing(space, real, real, k)[:, None] - 1e-7  # beyond the error of the distances
    counts = pairwise_distances_chunked(
        space(real),
        space(synthetic),
        reduce_func=lambda chunk, start: (chunk < radii[start : start + len(chunk)]).sum(axis=1),
        working_memory=64,
    )
    held = np.concatenate(list(counts))
    return Coverage(float(held.sum() / (k * synthetic.height)), float(np.mean(held > 0)))
