"""Whether each latent dimension follows one known factor.

`codes` are latent vectors (row, dimension), and `factors` are small integers (row, factor). Each
score is 1 at best, which is out of reach for correlated factors such as real columns. A score that
fits a classifier trains it on half the rows and tests it on the others.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import entr

from lookalike.arrays import Floats, Integers
from lookalike.metrics.encoding import UndefinedError

BINS = 20
BATCH, VOTES = 64, 500
ACTIVE = 0.05  # the least deviation of a dimension that is in use


def _check(codes: Floats, factors: Integers) -> None:
    varying = all(len(np.unique(half)) > 1 for f in factors.T for half in (f[::2], f[1::2]))
    if min(codes.shape[1], factors.shape[1]) < 2 or not varying:
        raise UndefinedError("The metric needs two dimensions and two factors that vary.")


def _information(codes: Floats, factors: Integers) -> Floats:
    """The mutual information (dimension, factor), with each dimension cut into 20 even bins."""
    from sklearn.metrics import mutual_info_score

    _check(codes, factors)
    bins = [np.digitize(z, np.histogram_bin_edges(z, BINS)[:-1]) for z in codes.T]
    return np.array([[mutual_info_score(z, factor) for factor in factors.T] for z in bins])


def _margin(scores: Floats) -> Floats:
    """Return, for each factor, the score of its best dimension minus the second best."""
    return np.diff(np.sort(scores, axis=0)[-2:], axis=0)[0]


def _votes(
    codes: Floats, factors: Integers, summary: Callable[[Floats], Floats]
) -> list[tuple[Floats, Integers]]:
    """For each half of the rows, summarise batches that each fix one factor, and label them."""
    _check(codes, factors)
    rng, halves = np.random.default_rng(0), []
    for own, known in ((codes[::2], factors[::2]), (codes[1::2], factors[1::2])):
        fixed = np.arange(VOTES) % known.shape[1]
        alike = (np.flatnonzero(known[:, f] == rng.choice(known[:, f])) for f in fixed)
        halves.append((np.array([summary(own[rng.choice(rows, BATCH)]) for rows in alike]), fixed))
    return halves


def beta_vae_score(codes: Floats, factors: Integers) -> float:
    """The beta-VAE score (Higgins et al. 2017).

    It is the accuracy of a linear classifier that tells, from the mean |z - z'| over pairs of rows,
    which factor the pairs share.

    >>> import numpy as np
    >>> factors = np.random.default_rng(0).integers(2, size=(100, 2))
    >>> beta_vae_score(1.0 * factors, factors)
    1.0
    """
    from sklearn.linear_model import LogisticRegression

    train, test = _votes(codes, factors, lambda z: np.abs(z - np.roll(z, 1, axis=0)).mean(axis=0))
    return float(LogisticRegression(max_iter=1_000).fit(*train).score(*test))


def factor_vae_score(codes: Floats, factors: Integers) -> float:
    """The FactorVAE score (Kim and Mnih 2018).

    It is the accuracy of telling which factor a batch shares from the dimension that varies least.

    >>> import numpy as np
    >>> factors = np.random.default_rng(0).integers(2, size=(100, 2))
    >>> factor_vae_score(1.0 * factors, factors)
    1.0
    """
    variances = codes.var(axis=0)
    if not (active := variances >= ACTIVE**2).any():
        return 0.0
    train, test = _votes(
        codes, factors, lambda z: (z.var(axis=0)[active] / variances[active]).argmin()
    )
    votes = np.zeros((active.sum(), factors.shape[1]))
    np.add.at(votes, (train[0].astype(int), train[1]), 1)
    return float(np.mean(votes.argmax(axis=1)[test[0].astype(int)] == test[1]))


def mutual_information_gap(codes: Floats, factors: Integers) -> float:
    """MIG (Chen et al. 2018): the mean over factors of (I_best - I_second) / H(factor).

    I is the mutual information between the factor and one dimension.

    >>> import numpy as np
    >>> factors = np.array([[0, 0], [1, 1], [0, 1], [1, 0], [1, 0], [0, 1], [1, 1], [0, 0]])
    >>> round(mutual_information_gap(1.0 * factors, factors), 2)
    1.0
    """
    entropies = [entr(np.bincount(factor) / len(factor)).sum() for factor in factors.T]
    return float(np.mean(_margin(_information(codes, factors)) / entropies))


def separated_attribute_predictability(codes: Floats, factors: Integers) -> float:
    """SAP (Kumar et al. 2018): the mean over factors of the best minus the second-best accuracy.

    Each accuracy is that of a linear SVM that predicts the factor from one dimension.

    >>> import numpy as np
    >>> factors = np.repeat([[0, 0], [0, 1], [1, 0], [1, 1]], 10, axis=0)
    >>> separated_attribute_predictability(factors - 0.5, factors)  # 1 against 0.5 by chance
    0.5
    """
    from sklearn.svm import LinearSVC

    _check(codes, factors)
    machine = LinearSVC(C=0.01, class_weight="balanced")
    accuracies = [
        [machine.fit(z[::2, None], f[::2]).score(z[1::2, None], f[1::2]) for f in factors.T]
        for z in codes.T
    ]
    return float(_margin(np.array(accuracies)).mean())


class DCI(NamedTuple):
    """Scores for one factor per dimension, one dimension per factor, and predictive accuracy."""

    disentanglement: float
    completeness: float
    informativeness: float


def dci(codes: Floats, factors: Integers) -> DCI:
    """Eastwood and Williams (2018), from the importances of the dimensions to boosted trees.

    >>> import numpy as np
    >>> factors = np.repeat([[0, 0], [0, 1], [1, 0], [1, 1]], 10, axis=0)
    >>> np.round(dci(1.0 * factors, factors), 2)
    array([1., 1., 1.])
    """
    from sklearn.ensemble import GradientBoostingClassifier

    _check(codes, factors)
    models = [
        GradientBoostingClassifier(n_estimators=20, random_state=0).fit(codes[::2], f[::2])
        for f in factors.T
    ]
    importances = np.abs([model.feature_importances_ for model in models]).T + 1e-11

    def focus(matrix: Floats) -> float:
        totals = matrix.sum(axis=1)
        entropies = entr(matrix / totals[:, None]).sum(axis=1) / np.log(matrix.shape[1])
        return float(totals @ (1 - entropies) / totals.sum())

    accuracies = [m.score(codes[1::2], f[1::2]) for m, f in zip(models, factors.T, strict=True)]
    return DCI(focus(importances), focus(importances.T), float(np.mean(accuracies)))


def modularity(codes: Floats, factors: Integers) -> float:
    """Ridgeway and Mozer (2018): how nearly each dimension's information is about one factor.

    >>> import numpy as np
    >>> factors = np.repeat([[0, 0], [0, 1], [1, 0], [1, 1]], 10, axis=0)
    >>> round(modularity(1.0 * factors, factors), 2)
    1.0
    """
    squares = _information(codes, factors) ** 2
    most = squares.max(axis=1)
    spill = (squares.sum(axis=1) - most) / (most.clip(1e-300) * (squares.shape[1] - 1))
    return float(np.mean(np.where(most > 0, 1 - spill, 0)))
