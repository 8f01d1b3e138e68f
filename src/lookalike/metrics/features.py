"""The Inception Score, FID and KID, with networks that are fitted to the real table."""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import entr

from lookalike.arrays import Floats
from lookalike.metrics.encoding import Frame, Space, UndefinedError, is_number, on_tables
from lookalike.metrics.utility import train_and_test

FEATURES = 32


class Inception(NamedTuple):
    """The Inception Score, which is sharpness times diversity. Aim for a holdout's score."""

    score: float
    sharpness: float
    diversity: float


def inception_of(probabilities: Floats) -> Inception:
    """exp(mean KL(p(class | row) || p(class))), for probabilities (row, class)."""
    sharpness = float(np.exp(-entr(probabilities).sum(axis=1).mean()))
    diversity = float(np.exp(entr(probabilities.mean(axis=0)).sum()))
    return Inception(sharpness * diversity, sharpness, diversity)


@on_tables
def inception_score(real: Frame, synthetic: Frame, label: str) -> Inception:
    """The Inception Score (Salimans et al. 2016), with boosted trees fitted to the real `label`.

    >>> import polars as pl
    >>> real = pl.DataFrame({"x": range(40), "y": ["a"] * 20 + ["b"] * 20})
    >>> round(inception_score(real, real, "y").diversity, 1)  # two equally common classes
    2.0
    """
    if is_number(real[label]) or not real[label].count():
        raise UndefinedError("The metric needs a categorical label.")
    # The synthetic labels play no part, so the real ones stand in to name the classes.
    labels = real[label].drop_nulls()
    labels = labels.gather(np.arange(synthetic.height) % len(labels))
    return inception_of(train_and_test(real, synthetic.with_columns(labels), label).guesses)


@on_tables
def learned_features(real: Frame) -> Callable[[pl.DataFrame], Floats]:
    """Fit a small autoencoder to the real table, and return the map to its hidden layer.

    >>> import polars as pl
    >>> real = pl.DataFrame({"x": range(10), "y": ["a", "b"] * 5})
    >>> learned_features(real)(real).shape
    (10, 32)
    """
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPRegressor

    space = Space(real)
    points = space(real)
    network = MLPRegressor(
        hidden_layer_sizes=(FEATURES,),
        activation="tanh",
        learning_rate_init=0.005,
        max_iter=20,
        random_state=0,
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        network.fit(points, points.squeeze(axis=1) if points.shape[1] == 1 else points)
    weights, biases = network.coefs_[0], network.intercepts_[0]
    return on_tables(lambda table: np.tanh(space(table) @ weights + biases))


def frechet_distance(a: Floats, b: Floats) -> float:
    """FID (Heusel et al. 2017) of features (row, feature). It is biased upwards on few rows.

        |mean_a - mean_b|^2 + trace(C_a + C_b - 2 sqrt(C_a C_b))

    >>> import numpy as np
    >>> a = np.array([[-1.0], [0.0], [1.0]])
    >>> frechet_distance(a, a + 3)
    9.0
    """
    if min(len(a), len(b)) < 2:
        raise UndefinedError("The metric needs at least two rows in each table.")
    first, second = (np.atleast_2d(np.cov(x.T)) for x in (a, b))
    roots = np.sqrt(np.linalg.eigvals(first @ second).real.clip(0))
    shift = ((a.mean(axis=0) - b.mean(axis=0)) ** 2).sum()
    return float(shift + np.trace(first + second) - 2 * roots.sum())


def kernel_distance(a: Floats, b: Floats) -> float:
    """KID (Binkowski et al. 2018): the unbiased MMD^2 under the kernel (u.v / d + 1)^3.

    It is 0 on average for fresh real rows, and negative for copies.

    >>> import numpy as np
    >>> kernel_distance(np.zeros((2, 1)), np.ones((2, 1)))  # 1 + 8 - 2 * 1
    7.0
    """
    if min(len(a), len(b)) < 2:
        raise UndefinedError("The metric needs at least two rows in each table.")

    def mean(x: Floats, y: Floats, *, same: bool) -> float:
        kernel = (x @ y.T / x.shape[1] + 1) ** 3
        return (kernel.sum() - same * np.trace(kernel)) / (len(x) * (len(y) - same))

    return float(mean(a, a, same=True) + mean(b, b, same=True) - 2 * mean(a, b, same=False))
