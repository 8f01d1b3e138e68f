"""Attacks that tell whether a row was in the training table."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lookalike.metrics.encoding import Frame, Space, UndefinedError, on_tables
from lookalike.metrics.likelihood import KernelDensity
from lookalike.metrics.neighbours import nearest
from lookalike.metrics.trees import in_parallel
from lookalike.summaries import Floats, Integers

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
    """The scores that an attack gave to training rows and to others. Higher means "a member"."""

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
        """The most members found while accusing at most this share of the others."""
        if len(self.others) < 10 / fpr:
            raise UndefinedError(f"It takes {10 / fpr:,.0f} holdout rows.")
        false, true = self.curve
        rate = float(true[false <= fpr].max())
        return Rate(rate, wilson(rate * len(self.members), len(self.members)).error)


@on_tables
def distance_attack(
    members: Frame, synthetic: Frame, others: Frame, population: Frame | None = None
) -> Attack:
    """Scores a row by how near a synthetic row lies to it.

    Given other real rows of the `population`, it scores how much nearer that lies than any of them,
    which takes away the advantage of rows that are merely typical.
    """
    space = Space(synthetic if population is None else population)

    def score(rows: Frame) -> Floats:
        usual = 0 if population is None else nearest(space, rows, population).distances
        return (usual - nearest(space, rows, synthetic).distances)[:, 0]

    return Attack(score(members), score(others))


@on_tables
def domias(members: Frame, synthetic: Frame, others: Frame, population: Frame) -> Attack:
    """Scores a row by kernels' log p_synthetic - log p_population (van Breugel et al. 2023)."""
    ours, theirs = (KernelDensity(table, population) for table in (synthetic, population))
    return Attack(
        *(ours.log_density(rows) - theirs.log_density(rows) for rows in (members, others))
    )


class Observed(NamedTuple):
    """What a model shows of some rows, as (row, feature), and the class of each."""

    features: Floats
    classes: Integers


def shadow_attack(
    shadow_in: Observed, shadow_out: Observed, members: Observed, others: Observed
) -> Attack:
    """Learns what a shadow model shows of its own training rows (Shokri et al. 2017).

    For each class, boosted trees tell those from as many other rows. They then score what the
    attacked model shows of its members and of others.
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
