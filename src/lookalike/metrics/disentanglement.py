"""Whether each latent dimension follows one known factor.

Codes are (row, dimension), and factors are small codes (row, factor). Each score is 1 at best,
which correlated factors such as real columns put out of reach. Half the rows train and half test.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import entr

from lookalike.metrics.encoding import UndefinedError
from lookalike.summaries import Floats, Integers

BINS = 20
BATCH, VOTES = 64, 500
ACTIVE = 0.05  # the least deviation of a dimension that is in use


def _check(codes: Floats, factors: Integers) -> None:
    varying = all(len(np.unique(half)) > 1 for f in factors.T for half in (f[::2], f[1::2]))
    if min(codes.shape[1], factors.shape[1]) < 2 or not varying:
        raise UndefinedError("It takes two dimensions, and two factors that vary.")


def _information(codes: Floats, factors: Integers) -> Floats:
    """The mutual information (dimension, factor), with each dimension cut into 20 even bins."""
    from sklearn.metrics import mutual_info_score

    _check(codes, factors)
    bins = [np.digitize(z, np.histogram_bin_edges(z, BINS)[:-1]) for z in codes.T]
    return np.array([[mutual_info_score(z, factor) for factor in factors.T] for z in bins])


def _gap(scores: Floats) -> Floats:
    """For each factor, the lead of its best dimension over the next."""
    return np.diff(np.sort(scores, axis=0)[-2:], axis=0)[0]


def _votes(
    codes: Floats, factors: Integers, summary: Callable[[Floats], Floats]
) -> list[tuple[Floats, Integers]]:
    """For each half, a summary of many batches that share one factor's value, and which factor."""
    _check(codes, factors)
    rng, halves = np.random.default_rng(0), []
    for own, known in ((codes[::2], factors[::2]), (codes[1::2], factors[1::2])):
        fixed = np.arange(VOTES) % known.shape[1]
        alike = (np.flatnonzero(known[:, f] == rng.choice(known[:, f])) for f in fixed)
        halves.append((np.array([summary(own[rng.choice(rows, BATCH)]) for rows in alike]), fixed))
    return halves


def beta_vae_score(codes: Floats, factors: Integers) -> float:
    """How often mean |z - z'| over pairs that share a factor names it (Higgins et al. 2017)."""
    from sklearn.linear_model import LogisticRegression

    train, test = _votes(codes, factors, lambda z: np.abs(z - np.roll(z, 1, axis=0)).mean(axis=0))
    return float(LogisticRegression(max_iter=1_000).fit(*train).score(*test))


def factor_vae_score(codes: Floats, factors: Integers) -> float:
    """How often the steadiest dimension under a fixed factor names it (Kim and Mnih 2018)."""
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
    """MIG (Chen et al. 2018): the mean lead in information, over the factor's entropy."""
    entropies = [entr(np.bincount(factor) / len(factor)).sum() for factor in factors.T]
    return float(np.mean(_gap(_information(codes, factors)) / entropies))


def separated_attribute_predictability(codes: Floats, factors: Integers) -> float:
    """SAP (Kumar et al. 2018): the mean lead in the accuracy of a linear SVM on one dimension."""
    from sklearn.svm import LinearSVC

    _check(codes, factors)
    machine = LinearSVC(C=0.01, class_weight="balanced")
    accuracies = [
        [machine.fit(z[::2, None], f[::2]).score(z[1::2, None], f[1::2]) for f in factors.T]
        for z in codes.T
    ]
    return float(_gap(np.array(accuracies)).mean())


class DCI(NamedTuple):
    """Whether a dimension serves one factor, a factor needs one dimension, and it is predicted."""

    disentanglement: float
    completeness: float
    informativeness: float


def dci(codes: Floats, factors: Integers) -> DCI:
    """Eastwood and Williams (2018), from the importances of the dimensions to boosted trees."""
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
    """Ridgeway and Mozer (2018): how nearly each dimension's information is about one factor."""
    squares = _information(codes, factors) ** 2
    most = squares.max(axis=1)
    spill = (squares.sum(axis=1) - most) / (most.clip(1e-300) * (squares.shape[1] - 1))
    return float(np.mean(np.where(most > 0, 1 - spill, 0)))
