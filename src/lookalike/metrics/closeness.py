"""How close synthetic rows come to real ones."""

from typing import NamedTuple

import numpy as np

from lookalike.metrics.encoding import Frame, Space, number_names, on_tables, row_keys, some
from lookalike.metrics.neighbours import gower, nearest, spacing
from lookalike.summaries import Floats, Integers

MAX_QUERIES = 5_000


@on_tables
def closest_distances(real: Frame, synthetic: Frame, scale: str = "standard") -> Floats:
    """The distance from each synthetic row to the closest real one (DCR): 0 for a copy.

    It is Euclidean, with numbers in `standard` deviations or over their `range`, or else `gower`.
    """
    if scale == "gower":
        chunks = synthetic.iter_slices(10_000_000 // real.height + 1)
        return np.concatenate([gower(chunk, real, real).min(axis=1) for chunk in chunks])
    space = Space(real, "range" if scale == "range" else "standard")
    return nearest(space, synthetic, real).distances[:, 0]


class Percentiles(NamedTuple):
    """Fifth percentiles of the distance to the nearest row."""

    real_to_synthetic: float
    within_real: float
    within_synthetic: float


@on_tables
def dcr_distvae(real: Frame, synthetic: Frame) -> Percentiles:
    """DistVAE's R&S, R and S, on the numbers alone, for at most 5,000 rows of each table.

    The paper searches 15% of each table, which misses most copies. This searches all of it.
    """
    real, synthetic = (Frame([t[name] for name in number_names(real)]) for t in (real, synthetic))
    space = Space(real)
    between = nearest(space, some(real, MAX_QUERIES), synthetic).distances
    within = (spacing(space, some(table, MAX_QUERIES), table) for table in (real, synthetic))
    return Percentiles(*(float(np.percentile(d, 5)) for d in (between, *within)))


class RangeDistances(NamedTuple):
    """table-GAN gives the mean and standard deviation, and TabDDPM the median."""

    mean: float
    deviation: float
    median: float


@on_tables
def dcr_range(real: Frame, synthetic: Frame) -> RangeDistances:
    """table-GAN's and TabDDPM's summaries of `closest_distances` over the numbers' ranges."""
    distances = closest_distances(real, some(synthetic, MAX_QUERIES), "range")
    return RangeDistances(*(float(f(distances)) for f in (np.mean, np.std, np.median)))


def distance_ratios(distances: Floats) -> Floats:
    """The first of each row's distances over the second, with 0 / 0 as 1."""
    return (distances[:, 0] + 1e-8) / (distances[:, 1] + 1e-8)


@on_tables
def nndr(real: Frame, synthetic: Frame) -> Floats:
    """For each synthetic row, its distance to the nearest real row over that to the second.

    A ratio near 0 points at one real row that stands alone.
    """
    return distance_ratios(nearest(Space(real), synthetic, real, 2).distances)


class Share(NamedTuple):
    """A share, and its standard error if the real rows had been dealt into the tables by chance."""

    value: float
    error: float


@on_tables
def holdout_share(real: Frame, synthetic: Frame, holdout: Frame) -> Share:
    """The share of synthetic rows nearer a training row than a holdout row, with ties as halves.

    0.5 is ideal, and copying a share f gives 0.5 + f / 2. The longer of the two real tables is cut
    to the size of the other, which dilutes copying in proportion.
    """
    space = Space(real)
    real, holdout = some(real, holdout.height), some(holdout, real.height)
    ours, theirs = (nearest(space, synthetic, table) for table in (real, holdout))
    side = np.sign(theirs.distances - ours.distances)[:, 0]
    closest = np.where(side > 0, ours.rows[:, 0], real.height + theirs.rows[:, 0])
    error = np.linalg.norm(np.bincount(closest[side != 0])) / (2 * len(side))
    return Share(float(0.5 + side.mean() / 2), float(error))


@on_tables
def exact_matches(real: Frame, synthetic: Frame) -> float:
    """The share of synthetic rows that equal a real row in every column."""
    ours, theirs = row_keys(real, synthetic)
    return float(np.isin(theirs, ours).mean())


class Twins(NamedTuple):
    """Positions in the real table."""

    copied: Integers  # of the rows that one person has, and another table has too
    paired: Integers  # of the rows that just two people have, once for each pair


@on_tables
def twins(real: Frame, synthetic: Frame, people: Integers | None = None) -> Twins:
    """The unique real rows that are copied, and the real pairs that show how often chance does it.

    By Good and Turing, a fresh row equals a unique one of n rows with the chance 2 * pairs / n.
    """
    ours, theirs = row_keys(real, synthetic)
    keys, first = np.unique(ours, return_index=True)
    held = ours if people is None else Frame({"k": ours, "p": people}).unique()["k"].to_numpy()
    holders = np.bincount(held)[keys]
    return Twins(first[(holders == 1) & np.isin(keys, theirs)], first[holders == 2])
