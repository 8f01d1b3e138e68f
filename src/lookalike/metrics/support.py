"""Whether synthetic rows lie where real ones do, and everywhere that they do."""

from typing import NamedTuple

import numpy as np

from lookalike.metrics.encoding import Frame, Space, UndefinedError, on_tables, some
from lookalike.metrics.neighbours import nearest, spacing

LEVELS = np.linspace(0, 1, 30)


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
    """
    real, synthetic = some(real, synthetic.height), some(synthetic, real.height)
    space = Space(real, "range")
    x, s, own = space(real), space(synthetic), spacing(space, real, real)
    radii = np.quantile(np.linalg.norm(x - x.mean(axis=0), axis=1), LEVELS)
    precision = (np.linalg.norm(s - x.mean(axis=0), axis=1) <= radii[:, None]).mean(axis=1)
    to_synthetic, to_real = nearest(space, real, synthetic), nearest(space, synthetic, real)
    norms = np.linalg.norm(s[to_synthetic.rows[:, 0]] - s.mean(axis=0), axis=1)
    is_central = norms <= np.quantile(norms, LEVELS)[:, None]
    recall = (is_central & (to_synthetic.distances[:, 0] <= own)).mean(axis=1)
    alpha, beta = (float(1 - np.abs(LEVELS - f).sum() / LEVELS.sum()) for f in (precision, recall))
    return AlphaBeta(alpha, beta, float(np.mean(to_real.distances > own[to_real.rows])))


class Coverage(NamedTuple):
    """As many fresh real rows score a density of about 1 and a coverage of 1 - 2^-k."""

    density: float
    coverage: float


@on_tables
def density_coverage(real: Frame, synthetic: Frame, k: int = 5) -> Coverage:
    """Naeem et al. (2020), with an open ball around each distinct real row to its k-th neighbour.

    Density is the mean number of balls that hold a synthetic row, over k. Coverage is the share of
    balls that hold one.
    """
    from sklearn.metrics import pairwise_distances_chunked

    real = real.unique(maintain_order=True)
    if real.height <= k:
        raise UndefinedError(f"It takes {k + 1} distinct real rows.")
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
