"""Mode-specific normalisation: a number as its mode k and its offset (x - mean_k) / (4 sd_k)."""

import warnings
from dataclasses import asdict, dataclass, fields
from typing import Self

import numpy as np
from scipy.special import softmax

from lookalike.arrays import Floats, Integers, standard_deviation
from lookalike.models.base import Block, Domain
from lookalike.models.neural import State
from lookalike.summaries import Marginal

MAX_MODES = 10
LIGHTEST_MODE = 0.005
LIGHTEST_POINT = 0.05
LONG_TAIL = 3  # skewness
POINTS = 2_000  # values of a column that its mixture is fitted to
REACH = 0.99  # offsets are clipped to this, inside the range of tanh


@dataclass(frozen=True)
class Modes:
    """The modes of one number. Those with a deviation of 0 are point masses, and come first."""

    weights: Floats
    means: Floats
    deviations: Floats
    log_origin: Floats  # if it has an entry, the other modes lie on the scale log(x - origin)

    @classmethod
    def of(cls, number: Marginal, rows: int, *, mixed: bool) -> Self:
        """Fit a variational Gaussian mixture to a column's protected distribution.

        If `mixed`, its frequent values are set apart, and a long tail is put on a log scale.
        """
        values, points, origin = number.typical(min(rows, POINTS)), np.zeros(0), np.zeros(0)
        if mixed:
            points = np.array(number.atoms)[np.array(number.masses) >= LIGHTEST_POINT]
        is_point = values == points[:, None]
        rest = values[~is_point.any(axis=0)]
        if len(rest) < 2 or rest[0] == rest[-1]:  # too little to fit: a narrow mode will do
            centre = rest[:1] if len(rest) else values[:1]
            spread = np.ones(1), centre, np.array([1e-3 * number.moments[1]])
        else:
            if (
                mixed
                and np.mean(((rest - rest.mean()) / standard_deviation(rest)) ** 3) > LONG_TAIL
            ):
                low = number.bounds[0]
                origin = np.array([0 if low > 0 else low - 1], dtype=float)
            spread = _mixture(np.log(rest - origin) if len(origin) else rest)
        counts = np.append(is_point.sum(axis=1), spread[0] * len(rest)).clip(1)
        deviations = np.append(0 * points, spread[2])
        return cls(counts / counts.sum(), np.append(points, spread[1]), deviations, origin)

    def offsets(self, values: Floats) -> Floats:
        """Return each value's offset in each mode, as (mode, row)."""
        values = np.log((values - self.log_origin).clip(1e-300)) if len(self.log_origin) else values
        spans = np.where(self.deviations > 0, 4 * self.deviations, np.inf)
        return (values - self.means[:, None]) / spans[:, None]

    def encode(self, values: Floats, rng: np.random.Generator | None) -> tuple[Floats, Integers]:
        """Return offsets and modes: drawn by responsibility, or the likeliest without `rng`."""
        offsets, is_point = self.offsets(values), self.deviations == 0
        heights = np.log(self.weights / np.where(is_point, 1, self.deviations))
        logits = heights[:, None] - 8 * offsets**2
        logits[is_point] = np.where(values == self.means[is_point, None], 1e300, -np.inf)
        modes = logits.argmax(axis=0)
        if rng:
            below = softmax(logits, axis=0).cumsum(axis=0)[:-1]
            modes = (below <= rng.random(len(values))).sum(axis=0)
        return offsets[modes, np.arange(len(values))].clip(-REACH, REACH), modes

    def decode(self, offsets: np.ndarray, modes: Integers) -> Floats:
        """The inverse of `encode`."""
        values = self.means[modes] + 4 * self.deviations[modes] * offsets
        if len(self.log_origin):
            spread = self.deviations[modes] > 0
            values[spread] = np.exp(values[spread]) + self.log_origin
        return values


def _mixture(values: Floats) -> tuple[Floats, Floats, Floats]:
    """The weights, means and deviations of the modes that are not negligible."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import BayesianGaussianMixture

    mean, deviation = values.mean(), standard_deviation(values)
    mixture = BayesianGaussianMixture(
        n_components=min(MAX_MODES, len(np.unique(values))),
        covariance_type="spherical",
        weight_concentration_prior=1e-3,
        random_state=0,
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        mixture.fit((values[:, None] - mean) / deviation)
    kept = mixture.weights_ >= LIGHTEST_MODE
    means, deviations = mixture.means_[kept, 0], np.sqrt(mixture.covariances_[kept])
    return mixture.weights_[kept], mean + deviation * means, deviation * deviations


class Encoding:
    """Encodes a row as its numbers' offsets, and as codes: their modes, then its categories."""

    def __init__(self, domain: Domain, saved: State, *, mixed: bool = False) -> None:
        self.numbers = [
            Modes(*(saved[f"modes.{index}.{field.name}"] for field in fields(Modes)))
            if saved
            else Modes.of(number, domain.rows, mixed=mixed)
            for index, number in enumerate(domain.numbers)
        ]
        self.shares = [modes.weights for modes in self.numbers]
        self.shares += [np.array(category.shares) for category in domain.categories]
        self.sizes = [len(shares) for shares in self.shares]

    def encode(self, block: Block, rng: np.random.Generator | None) -> Block:
        """Encode rows that have no missing numbers."""
        pairs = [m.encode(row, rng) for m, row in zip(self.numbers, block.numbers, strict=True)]
        codes = [*(modes for _, modes in pairs), *block.codes]
        return Block.of([offsets for offsets, _ in pairs], codes, len(block))

    def decode(self, offsets: np.ndarray, codes: Integers) -> Block:
        """The inverse of `encode`."""
        numbers = [modes.decode(offsets[i], codes[i]) for i, modes in enumerate(self.numbers)]
        return Block.of(numbers, list(codes[len(numbers) :]), codes.shape[1])

    def state(self) -> dict[str, np.ndarray]:
        """The modes of each number."""
        return {
            f"modes.{index}.{name}": array
            for index, modes in enumerate(self.numbers)
            for name, array in asdict(modes).items()
        }
