"""How close synthetic rows come to real ones."""

from typing import NamedTuple

import numpy as np

from lookalike.arrays import Floats, Integers
from lookalike.metrics.encoding import Frame, Space, number_names, on_tables, row_keys, subsample
from lookalike.metrics.neighbours import gower, nearest, spacing

MAX_QUERIES = 5_000


@on_tables
def closest_distances(real: Frame, synthetic: Frame, scale: str = "standard") -> Floats:
    """Return the distance from each synthetic row to the closest real row (DCR): 0 for a copy.

    `scale` is `standard` or `range` for Euclidean distance, with numbers divided by their standard
    deviation or range, or `gower` for Gower's distance.

    >>> import polars as pl
    >>> closest_distances(pl.DataFrame({"x": [0, 10]}), pl.DataFrame({"x": [0, 8]}), "range")
    array([0. , 0.2])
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
    """DistVAE's distances to the closest record (R&S, R and S), on the numeric columns.

    At most 5,000 rows of each table are queried. The paper searches 15% of each table, which misses
    most copies; this function searches all of it.

    >>> import polars as pl
    >>> real = pl.DataFrame({"x": [-1, 1]})
    >>> dcr_distvae(real, real)
    Percentiles(real_to_synthetic=0.0, within_real=2.0, within_synthetic=2.0)
    """
    real, synthetic = (Frame([t[name] for name in number_names(real)]) for t in (real, synthetic))
    space = Space(real)
    between = nearest(space, subsample(real, MAX_QUERIES), synthetic).distances
    within = (spacing(space, subsample(table, MAX_QUERIES), table) for table in (real, synthetic))
    return Percentiles(*(float(np.percentile(d, 5)) for d in (between, *within)))


class RangeDistances(NamedTuple):
    """table-GAN gives the mean and standard deviation, and TabDDPM the median."""

    mean: float
    deviation: float
    median: float


@on_tables
def dcr_range(real: Frame, synthetic: Frame) -> RangeDistances:
    """table-GAN's and TabDDPM's summaries of `closest_distances` over the numbers' ranges.

    >>> import polars as pl
    >>> dcr_range(pl.DataFrame({"x": [0, 10]}), pl.DataFrame({"x": [0, 5]}))
    RangeDistances(mean=0.25, deviation=0.25, median=0.25)
    """
    distances = closest_distances(real, subsample(synthetic, MAX_QUERIES), "range")
    return RangeDistances(*(float(f(distances)) for f in (np.mean, np.std, np.median)))


def distance_ratios(distances: Floats) -> Floats:
    """Divide each row's nearest distance by its second nearest, with 0 / 0 as 1."""
    return (distances[:, 0] + 1e-8) / (distances[:, 1] + 1e-8)


@on_tables
def nndr(real: Frame, synthetic: Frame) -> Floats:
    """Return each synthetic row's nearest-neighbour distance ratio.

    This is the distance to the nearest real row over the distance to the second nearest. A ratio
    near 0 points at one isolated real row.

    >>> import polars as pl
    >>> nndr(pl.DataFrame({"x": [0, 10]}), pl.DataFrame({"x": [2, 5]})).round(2)
    array([0.25, 1.  ])
    """
    return distance_ratios(nearest(Space(real), synthetic, real, 2).distances)


class Share(NamedTuple):
    """A share, and its standard error under a random split into training and holdout rows."""

    value: float
    error: float


@on_tables
def holdout_share(real: Frame, synthetic: Frame, holdout: Frame) -> Share:
    """The share of synthetic rows nearer a training row than a holdout row, with ties as halves.

    0.5 is ideal, and copying a share f gives 0.5 + f / 2. The longer of the two real tables is cut
    to the size of the other, which dilutes copying in proportion.

    >>> import polars as pl
    >>> real, holdout = pl.DataFrame({"x": [1, 5]}), pl.DataFrame({"x": [2, 7]})
    >>> holdout_share(real, real, holdout).value
    1.0
    """
    space = Space(real)
    real, holdout = subsample(real, holdout.height), subsample(holdout, real.height)
    ours, theirs = (nearest(space, synthetic, table) for table in (real, holdout))
    side = np.sign(theirs.distances - ours.distances)[:, 0]
    closest = np.where(side > 0, ours.rows[:, 0], real.height + theirs.rows[:, 0])
    error = np.linalg.norm(np.bincount(closest[side != 0])) / (2 * len(side))
    return Share(float(0.5 + side.mean() / 2), float(error))


@on_tables
def exact_matches(real: Frame, synthetic: Frame) -> float:
    """The share of synthetic rows that equal a real row in every column.

    >>> import polars as pl
    >>> exact_matches(pl.DataFrame({"x": [1, 2, 3]}), pl.DataFrame({"x": [3, 4]}))
    0.5
    """
    ours, theirs = row_keys(real, synthetic)
    return float(np.isin(theirs, ours).mean())


class Twins(NamedTuple):
    """Row indices in the real table."""

    copied: Integers  # rows that only one person has, and that the synthetic table has too
    paired: Integers  # rows that exactly two people have, once for each pair


@on_tables
def twins(real: Frame, synthetic: Frame, people: Integers | None = None) -> Twins:
    """Find the unique real rows that are copied, and the duplicates that show the chance rate.

    By the Good-Turing estimate, a fresh row equals one of the unique rows among n with probability
    2 * pairs / n.

    >>> import polars as pl
    >>> twins(pl.DataFrame({"x": [7, 7, 8, 9]}), pl.DataFrame({"x": [7, 9]}))
    Twins(copied=array([3]), paired=array([0]))
    """
    ours, theirs = row_keys(real, synthetic)
    keys, first = np.unique(ours, return_index=True)
    held = ours if people is None else Frame({"k": ours, "p": people}).unique()["k"].to_numpy()
    holders = np.bincount(held)[keys]
    return Twins(first[(holders == 1) & np.isin(keys, theirs)], first[holders == 2])
