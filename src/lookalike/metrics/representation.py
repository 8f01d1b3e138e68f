"""What a model's latent vectors hold: clusters, and enough to rebuild a row."""

import warnings
from typing import NamedTuple

import numpy as np

from lookalike.arrays import Floats, Integers
from lookalike.metrics.encoding import UndefinedError
from lookalike.metrics.likelihood import divergence
from lookalike.models import Block, Latent


class Clustering(NamedTuple):
    """Each is 1 if the clusters are the classes. Only the last is adjusted for chance."""

    homogeneity: float
    completeness: float
    v_measure: float
    adjusted_information: float


def latent_clustering(latents: Floats, labels: Integers) -> Clustering:
    """How well k-means on (row, dimension) finds classes (Rosenberg and Hirschberg 2007).

    >>> import numpy as np
    >>> latents = np.array([[0.0], [0.1], [5.0], [5.1]])
    >>> latent_clustering(latents, np.array([0, 0, 1, 1])).v_measure
    1.0
    """
    from sklearn import metrics
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    if (classes := len(np.unique(labels))) < 2:
        raise UndefinedError("The metric needs at least two classes.")
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # equal vectors
        clusters = KMeans(classes, n_init=5, random_state=0).fit_predict(latents)
    scores = metrics.homogeneity_completeness_v_measure(labels, clusters)
    return Clustering(*map(float, (*scores, metrics.adjusted_mutual_info_score(labels, clusters))))


class Compression(NamedTuple):
    """The rate in bits per row, and the reconstruction errors. NaN if no column is of that kind."""

    rate: float
    squared_error: float  # of the numbers, each over its range
    psnr: float  # 10 log10(1 / squared_error), in decibels
    level_error: float
    missing_error: float


def rate_distortion(model: Latent, rows: Block, ranges: Floats, seed: int = 0) -> Compression:
    """Return the rate, mean KL(q(z | row) || p(z)), and the errors of decoding a drawn z.

    `ranges` holds each numeric column's range, by which its errors are divided.

    >>> import numpy as np
    >>> class Constant:  # encodes nothing, and decodes every row as 0
    ...     encode = lambda _, rows: (0 * rows.numbers, 0 * rows.numbers + 1)
    ...     decode = lambda _, z, rng: Block.of(0 * z, [], z.shape[1])
    >>> rate_distortion(Constant(), Block.of([[5.0]], [], 1), np.array([10.0]))[:2]
    (0.0, 0.25)
    """
    rng, (means, deviations) = np.random.default_rng(seed), model.encode(rows)
    back = model.decode(rng.normal(means, deviations), rng)
    squares = (((back.numbers - rows.numbers) / ranges[:, None]) ** 2).ravel()
    errors = [
        squares[~np.isnan(squares)],
        back.codes != rows.codes,
        np.isnan(back.numbers) != np.isnan(rows.numbers),
    ]
    squared, categories, missing = (float(e.mean()) if e.size else np.nan for e in errors)
    rate = float(divergence(means, deviations).mean() / np.log(2))
    psnr = float(-10 * np.log10(squared)) if squared else np.inf
    return Compression(rate, squared, psnr, categories, missing)
