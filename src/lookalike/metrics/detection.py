"""Telling synthetic rows from real ones."""

import warnings
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from lookalike.arrays import Integers
from lookalike.metrics.encoding import (
    OTHER,
    Frame,
    Space,
    UndefinedError,
    binned,
    is_number,
    on_tables,
    row_keys,
)
from lookalike.metrics.trees import boosting, in_parallel, tree_features

FOLDS = 5
MAX_TERMS = 300  # of pMSE's regression; a judgement that trades power against time


@on_tables
def detection_auc(
    real: Frame,
    synthetic: Frame,
    learner: Literal["trees", "logistic"] = "trees",
    groups: Integers | None = None,
) -> float:
    """The classifier two-sample test (Lopez-Paz and Oquab 2017): ROC AUC over 5 folds.

    0.5 means that the tables cannot be told apart. Give real rows that the generator has not seen:
    near-copies push the AUC under 0.5. `groups` labels the rows of both tables, and each group
    stays in one fold; by default equal rows form a group. `logistic` sees only differences in
    means.

    >>> import polars as pl
    >>> real = pl.DataFrame({"x": range(20)})
    >>> detection_auc(real, real + 100, "logistic")
    1.0
    """
    from sklearn.base import clone
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import roc_auc_score

    labels = np.repeat([0, 1], [real.height, synthetic.height])
    groups = np.concatenate(row_keys(real, synthetic)) if groups is None else groups
    if min(real.height, synthetic.height) < 2 * FOLDS:
        raise UndefinedError(f"The metric needs at least {2 * FOLDS} rows in each table.")
    if learner == "trees":
        features, model = np.vstack(tree_features(real, synthetic)), boosting(real, classifies=True)
    else:
        space, model = Space(real), LogisticRegression(max_iter=1_000)
        features = np.vstack([space(real), space(synthetic)])
    folds = _folds(groups, labels)
    splits = [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in range(FOLDS)]
    if any(len(set(labels[rows])) < 2 for split in splits for rows in split):
        raise UndefinedError("There are too few people for five folds.")

    def auc(split: tuple[Integers, Integers]) -> float:
        train, test = split
        fitted = clone(model).fit(features[train], labels[train])
        return roc_auc_score(labels[test], fitted.decision_function(features[test]))

    return float(np.mean(in_parallel(auc, splits)))


def _folds(groups: Integers, labels: Integers) -> Integers:
    """Assign each group of rows to a fold, balancing each table's groups over the folds.

    A very large group is a common row, which a classifier cannot memorise, so it is split up.
    """
    rng, groups = np.random.default_rng(0), np.unique(groups, return_inverse=True)[1]
    is_common = np.bincount(groups)[groups] > max(len(groups) // 100, 20)
    groups = np.where(is_common, len(groups) + np.arange(len(groups)), groups)
    _, first, groups = np.unique(groups, return_index=True, return_inverse=True)
    return np.argsort(np.lexsort([rng.random(len(first)), labels[first]]))[groups] % FOLDS


class Propensity(NamedTuple):
    """The pMSE, and its ratio to what a correct model would give. Fresh real rows have about 2."""

    pmse: float
    ratio: float


@on_tables
def pmse(real: Frame, synthetic: Frame, interactions: bool = True) -> Propensity:
    """The propensity mean squared error (Woo et al. 2009; Snoke et al. 2018): mean (q - c)^2.

    q is the in-sample chance of being synthetic, by unpenalised logistic regression on the columns
    and their products in pairs, and c the synthetic share of all N rows. With k independent terms,
    a correct model gives (k - 1)(1 - c)^2 c / N. Products beyond 300 terms are thinned at random.

    >>> import polars as pl
    >>> real = pl.DataFrame({"x": range(20)})
    >>> round(pmse(real, real + 100).pmse, 2)  # the worst value for tables of equal size
    0.25
    """
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    both, terms = pl.concat([real, synthetic], how="vertical_relaxed"), []
    for index, column in enumerate(both):
        if is_number(column):
            own = [*Space(column.to_frame())(column.to_frame()).T]
        else:
            codes = binned(column, top=10)[0]
            own = [1.0 * (codes == code) for code in np.unique(codes) if code != OTHER + 1]
        terms += [(index, term) for term in own]
    pairs = [(a, b) for i, a in terms for j, b in terms if i < j and interactions]
    chosen = np.random.default_rng(0).permutation(len(pairs))[: max(MAX_TERMS - len(terms), 0)]
    design = np.array([*(term for _, term in terms), *(np.multiply(*pairs[i]) for i in chosen)])
    design = design.reshape(-1, both.height).T
    axes, lengths, _ = np.linalg.svd(design - design.mean(axis=0), full_matrices=False)
    design = axes[:, lengths > 1e-7] * both.height**0.5
    if not 0 < design.shape[1] < both.height / 4:
        raise UndefinedError("The metric needs varying columns, and four rows for each term.")
    labels = np.repeat([0, 1], [real.height, synthetic.height])
    share = synthetic.height / both.height
    # C is the inverse strength of the L2 penalty, so a huge C removes the penalty. The switch that
    # turns it off outright differs between versions of scikit-learn.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # if separable
        model = LogisticRegression(C=1e12, tol=1e-7, max_iter=300).fit(design, labels)
    value = float(np.mean((model.predict_proba(design)[:, 1] - share) ** 2))
    return Propensity(value, value / (design.shape[1] * (1 - share) ** 2 * share / both.height))
