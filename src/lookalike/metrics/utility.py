"""Whether a model that learns from synthetic rows predicts real ones."""

import warnings
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl

from lookalike.arrays import Floats, Integers, standard_deviation
from lookalike.columns import to_numbers
from lookalike.errors import LookalikeError, check_columns
from lookalike.metrics.encoding import (
    Frame,
    Space,
    UndefinedError,
    category_codes,
    in_units,
    is_number,
    on_tables,
    top_categories,
)
from lookalike.metrics.trees import boosting, in_parallel, tree_features

LearnerName = Literal["linear", "forest", "boosting"]
MAX_CLASSES = 20  # less frequent ones count as one


@dataclass(frozen=True)
class Predictions:
    """True targets, and predicted numbers or class probabilities (row, class code).

    >>> import numpy as np
    >>> Predictions(truth=np.array([1.0, 3.0]), guesses=np.array([1.0, 2.0])).scores()["r2"]
    0.5
    """

    truth: np.ndarray
    guesses: Floats

    @property
    def classifies(self) -> bool:
        """Whether the target is a category."""
        return self.guesses.ndim == 2

    def scores(self) -> dict[str, float]:
        """`f1` (macro), `accuracy` (the micro F1) and `auc`; or `r2`, `mae` and `mare`.

        MARE is the mean of |y - guess| / (|y| + 1e-6), so a single y of 0 dominates it.
        """
        from sklearn.metrics import f1_score

        if self.classifies:
            chosen = self.guesses.argmax(axis=1)
            f1 = f1_score(self.truth, chosen, labels=np.unique(self.truth), average="macro")
            accuracy = np.mean(chosen == self.truth)
            return {"f1": float(f1), "accuracy": float(accuracy), "auc": self.headline()}
        errors = np.abs(self.truth - self.guesses)
        mare = np.mean(errors / (np.abs(self.truth) + 1e-6))
        return {"r2": self.headline(), "mae": float(errors.mean()), "mare": float(mare)}

    def headline(self, rows: Integers | slice = slice(None)) -> float:
        """Score some rows: R2, or the one-against-rest AUC weighted by the classes' shares."""
        from scipy.stats import rankdata

        truth, guesses = self.truth[rows], self.guesses[rows]
        if truth.min() == truth.max():
            return np.nan
        if not self.classifies:
            return float(
                1 - np.mean(in_units(truth - guesses, standard_deviation(truth) or 1) ** 2)
            )
        classes, counts = np.unique(truth, return_counts=True)
        ranks = rankdata(guesses[:, classes], axis=0)
        own = (ranks * (truth[:, None] == classes)).sum(axis=0) - counts * (counts + 1) / 2
        return float((own / (len(truth) - counts)).sum() / len(truth))

    @property
    def chance(self) -> float:
        """The headline of a constant guess."""
        return 0.5 if self.classifies else 0.0


@on_tables
def train_and_test(
    train: Frame, test: Frame, target: str, learner: Any = "boosting"
) -> Predictions:
    """Fit a learner to one table, and predict the target of another. See `Predictions.scores`.

    The learner is `linear`, `forest`, `boosting` or a scikit-learn estimator. It sees the columns
    scaled by its own training table. Rows without a target are dropped.

    >>> import polars as pl
    >>> table = pl.DataFrame({"x": range(20), "y": ["a"] * 10 + ["b"] * 10})
    >>> train_and_test(table, table, "y", "linear").scores()["accuracy"]
    1.0
    """
    from sklearn.base import clone
    from sklearn.exceptions import ConvergenceWarning

    check_columns([target], train.columns, "The target is")
    train, test = (table.filter(table[target].is_not_null()) for table in (train, test))
    if train.width < 2 or train.height < 2 or test[target].n_unique() < 2:
        raise UndefinedError(f"The metric needs a varying {target!r} and another column.")
    classifies, (y, truth) = not is_number(test[target]), _targets(train[target], test[target])
    train, test = (Frame([c for c in table if c.name != target]) for table in (train, test))
    if learner == "boosting":
        model, (x, x_test) = boosting(train, classifies=classifies), tree_features(train, test)
    else:
        model = _named(learner, classifies) if isinstance(learner, str) else clone(learner)
        x, x_test = map(Space(train), (train, test))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        (guesses,) = in_parallel(lambda model: _guesses(model, x, y, x_test), [model])
    if classifies:  # classes that only the test table has
        guesses = np.pad(guesses, [(0, 0), (0, max(truth.max() - y.max(), 0))])
    return Predictions(truth, guesses)


def _guesses(model: Any, x: Floats, y: np.ndarray, x_test: Floats) -> Floats:
    if y.dtype.kind == "f":
        unit = standard_deviation(y) or 1  # so that penalties and steps mean the same on any scale
        return y.mean() + unit * model.fit(x, (y - y.mean()) / unit).predict(x_test)
    classes, guesses = np.unique(y), np.zeros((len(x_test), y.max() + 1))
    guesses[:, classes] = model.fit(x, y).predict_proba(x_test) if len(classes) > 1 else 1
    return guesses


def _targets(train: pl.Series, test: pl.Series) -> list[np.ndarray]:
    if is_number(test):
        return [to_numbers(train), to_numbers(test)]
    return [category_codes(column, top_categories(test, MAX_CLASSES)) for column in (train, test)]


def _named(learner: str, classifies: bool) -> Any:
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
    from sklearn.linear_model import LogisticRegression, Ridge

    if learner == "linear":
        return LogisticRegression(max_iter=200) if classifies else Ridge()
    if learner != "forest":
        raise LookalikeError(f"There is no learner {learner!r}. Use linear, forest or boosting.")
    forest = RandomForestClassifier if classifies else RandomForestRegressor
    features = "sqrt" if classifies else 0.3
    return forest(30, max_features=features, min_samples_leaf=3, random_state=0)


class Compatibility(NamedTuple):
    """Each learner's scores (real, synthetic), their mean difference and rank correlation."""

    scores: Floats
    gap: float
    correlation: float


@on_tables
def model_compatibility(
    real: Frame, synthetic: Frame, holdout: Frame, target: str
) -> Compatibility:
    """Whether 40 untuned learners score alike from either table (Park et al. 2018).

    Trees, forests, AdaBoost and perceptrons score macro F1. Ridge, lasso, passive-aggressive and
    Huber regressions score MARE. Each comes at ten settings.

    >>> import polars as pl
    >>> real = pl.DataFrame({"x": range(8), "y": [3, 5, 4, 8, 7, 9, 12, 11]})
    >>> model_compatibility(real, real, real, "y").gap
    0.0
    """
    from scipy.stats import spearmanr

    check_columns([target], real.columns, "The target is")
    name, grid = ("mare", _regressors()) if is_number(real[target]) else ("f1", _classifiers())

    def score(train: Frame, learner: Any) -> float:
        return train_and_test(train, holdout, target, learner).scores()[name]

    scores = np.array([[score(real, learner), score(synthetic, learner)] for learner in grid])
    correlation = spearmanr(*scores.T).statistic if np.ptp(scores, axis=0).all() else np.nan
    return Compatibility(scores, float(np.abs(np.diff(scores)).mean()), float(correlation))


def _classifiers() -> list[Any]:
    from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
    from sklearn.neural_network import MLPClassifier
    from sklearn.tree import DecisionTreeClassifier

    return [
        learner.set_params(random_state=0)
        for size in range(1, 11)
        for learner in (
            DecisionTreeClassifier(max_depth=size),
            RandomForestClassifier(10, max_depth=2 * size),
            AdaBoostClassifier(n_estimators=3 * size),
            MLPClassifier((4 * size,), learning_rate_init=0.01, max_iter=20),
        )
    ]


def _regressors() -> list[Any]:
    from sklearn.linear_model import HuberRegressor, Lasso, Ridge, SGDRegressor

    return [
        learner
        for strength in np.geomspace(1e-4, 0.3, 10)
        for learner in (
            Ridge(1e4 * strength),
            Lasso(strength),
            # Passive-aggressive updates are steps on this loss, of at most this size.
            SGDRegressor(
                "epsilon_insensitive", learning_rate="constant", eta0=strength / 30, random_state=0
            ),
            HuberRegressor(alpha=1e4 * strength, max_iter=30),
        )
    ]
