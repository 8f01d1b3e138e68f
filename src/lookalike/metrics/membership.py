"""Attacks that tell whether a row was in the training table."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lookalike.arrays import Floats, Integers
from lookalike.metrics.encoding import Frame, Space, UndefinedError, on_tables
from lookalike.metrics.likelihood import KernelDensity
from lookalike.metrics.neighbours import nearest
from lookalike.metrics.trees import in_parallel

Z = 1.96


class Rate(NamedTuple):
    """A rate, and half the width of its 95% interval."""

    value: float
    error: float


def wilson(successes: float, attempts: int) -> Rate:
    """The middle and the half-width of Wilson's interval."""
    spread = np.sqrt(successes * (attempts - successes) / attempts + Z**2 / 4)
    return Rate((successes + Z**2 / 2) / (attempts + Z**2), float(Z * spread / (attempts + Z**2)))


@dataclass(frozen=True)
class Attack:
    """The scores that an attack gave to training rows and to others. Higher means "a member".

    >>> import numpy as np
    >>> Attack(members=np.array([3, 1]), others=np.array([2, 0])).auc
    0.75
    """

    members: Floats
    others: Floats

    @property
    def curve(self) -> tuple[Floats, Floats]:
        """The false and the true positive rate at every threshold."""
        from sklearn.metrics import roc_curve

        labels = np.repeat([1, 0], [len(self.members), len(self.others)])
        return roc_curve(labels, np.r_[self.members, self.others], drop_intermediate=False)[:2]

    @property
    def auc(self) -> float:
        """The chance that a member outscores another row. 0.5 is guessing."""
        false, true = self.curve
        return float(np.trapezoid(true, false))

    def tpr(self, fpr: float) -> Rate:
        """Return the best true positive rate at a false positive rate of at most `fpr`."""
        if len(self.others) < 10 / fpr:
            raise UndefinedError(f"The metric needs at least {10 / fpr:,.0f} holdout rows.")
        false, true = self.curve
        rate = float(true[false <= fpr].max())
        return Rate(rate, wilson(rate * len(self.members), len(self.members)).error)


@on_tables
def distance_attack(
    members: Frame, synthetic: Frame, others: Frame, population: Frame | None = None
) -> Attack:
    """A membership attack that scores a row by its nearness to the closest synthetic row.

    Given other real rows of the `population`, the score is relative to the closest of those. This
    removes the advantage of rows that are merely typical.

    >>> import polars as pl
    >>> members, others = pl.DataFrame({"x": [1, 5]}), pl.DataFrame({"x": [2, 7]})
    >>> distance_attack(members, members, others).auc
    1.0
    """
    space = Space(synthetic if population is None else population)

    def score(rows: Frame) -> Floats:
        usual = 0 if population is None else nearest(space, rows, population).distances
        return (usual - nearest(space, rows, synthetic).distances)[:, 0]

    return Attack(score(members), score(others))


@on_tables
def domias(members: Frame, synthetic: Frame, others: Frame, population: Frame) -> Attack:
    """DOMIAS (van Breugel et al. 2023): score log p_synthetic - log p_population, by kernels.

    >>> import polars as pl
    >>> members, others = pl.DataFrame({"x": [1, 2]}), pl.DataFrame({"x": [8, 9]})
    >>> domias(members, members, others, pl.DataFrame({"x": range(10)})).auc
    1.0
    """
    ours, theirs = (KernelDensity(table, population) for table in (synthetic, population))
    scores = (ours.log_density(rows) - theirs.log_density(rows) for rows in (members, others))
    return Attack(*scores)


class Observed(NamedTuple):
    """A model's outputs for some rows, as (row, feature), and each row's class.

    >>> import numpy as np
    >>> Observed(features=np.array([[0.9], [0.2]]), classes=np.array([0, 1])).features.shape
    (2, 1)
    """

    features: Floats
    classes: Integers


def shadow_attack(
    shadow_in: Observed, shadow_out: Observed, members: Observed, others: Observed
) -> Attack:
    """The shadow-model membership attack (Shokri et al. 2017).

    For each class, boosted trees learn to tell a shadow model's outputs on its training rows from
    its outputs on other rows. The trees then score the attacked model's outputs.

    >>> import numpy as np
    >>> seen, unseen = (Observed(np.full((20, 1), x), np.zeros(20, dtype=int)) for x in (0.9, 0.1))
    >>> round(shadow_attack(seen, unseen, seen, unseen).auc, 2)
    1.0
    """
    from sklearn.ensemble import HistGradientBoostingClassifier

    attack = Attack(np.zeros(len(members.classes)), np.zeros(len(others.classes)))

    def score(label: int) -> None:
        inside, outside = (seen.features[seen.classes == label] for seen in (shadow_in, shadow_out))
        if count := min(len(inside), len(outside)):
            trees = HistGradientBoostingClassifier(max_iter=40, max_depth=3, early_stopping=False)
            trees.fit(np.vstack([inside[:count], outside[:count]]), np.repeat([1, 0], count))
            for seen, scores in ((members, attack.members), (others, attack.others)):
                if (chosen := seen.classes == label).any():
                    scores[chosen] = trees.decision_function(seen.features[chosen])

    in_parallel(score, np.unique(shadow_in.classes).tolist())
    return attack
