"""What a model's latent vectors hold: clusters, and enough to rebuild a row."""

import warnings
from typing import NamedTuple

import numpy as np

from lookalike.metrics.encoding import UndefinedError
from lookalike.metrics.likelihood import divergence
from lookalike.models import Block, Latent
from lookalike.summaries import Floats, Integers


class Clustering(NamedTuple):
    """Each is 1 if the clusters are the classes. Only the last is adjusted for chance."""

    homogeneity: float
    completeness: float
    v_measure: float
    adjusted_information: float


def latent_clustering(latents: Floats, labels: Integers) -> Clustering:
    """How well k-means on (row, dimension) finds classes (Rosenberg and Hirschberg 2007)."""
    from sklearn import metrics
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    if (classes := len(np.unique(labels))) < 2:
        raise UndefinedError("It takes two classes.")
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # equal vectors
        clusters = KMeans(classes, n_init=5, random_state=0).fit_predict(latents)
    scores = metrics.homogeneity_completeness_v_measure(labels, clusters)
    return Clustering(*map(float, (*scores, metrics.adjusted_mutual_info_score(labels, clusters))))


class Compression(NamedTuple):
    """The rate in bits a row, and what is lost at that rate. NaN where there is no such column."""

    rate: float
    squared_error: float  # of the numbers, each over its range
    psnr: float  # 10 log10(1 / squared_error), in decibels
    level_error: float
    missing_error: float


def rate_distortion(model: Latent, rows: Block, ranges: Floats, seed: int = 0) -> Compression:
    """The mean KL(q(z | row) || p(z)), and the errors of rows that are drawn given a drawn z."""
    rng, (means, deviations) = np.random.default_rng(seed), model.encode(rows)
    back = model.decode(rng.normal(means, deviations), rng)
    squares = (((back.numbers - rows.numbers) / ranges[:, None]) ** 2).ravel()
    errors = [
        squares[~np.isnan(squares)],
        back.codes != rows.codes,
        np.isnan(back.numbers) != np.isnan(rows.numbers),
    ]
    squared, levels, gaps = (float(e.mean()) if e.size else np.nan for e in errors)
    rate = float(divergence(means, deviations).mean() / np.log(2))
    return Compression(
        rate, squared, float(-10 * np.log10(squared)) if squared else np.inf, levels, gaps
    )
