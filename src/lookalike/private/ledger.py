"""The only holder of the real rows. OpenDP adds noise to every answer, and each is charged.

Costs are in zero-concentrated differential privacy (rho), under which they add up.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy.optimize import brentq, minimize_scalar
from scipy.special import ndtri

from lookalike.arrays import Floats, Integers
from lookalike.errors import LookalikeError
from lookalike.records import Record
from lookalike.summaries import MIN_PEOPLE

DELTA = 1e-9
MAX_EPSILON = 1e6
SLACK = 1 + 1e-9  # OpenDP rounds a cost up, so the noise is made slightly larger
Texts = Callable[[pl.DataFrame], pl.Series]


@dataclass(frozen=True)
class Budget:
    """The epsilon and the delta that a user allows."""

    epsilon: float
    delta: float = DELTA

    def __post_init__(self) -> None:
        if not isinstance(self.epsilon, int | float) or not 0 < self.epsilon <= MAX_EPSILON:
            raise LookalikeError(
                f"Epsilon must be above 0 and at most a million, not {self.epsilon!r}. Try 1."
            )
        if not isinstance(self.delta, int | float) or not 0 < self.delta < 1:
            raise LookalikeError(f"Delta must lie between 0 and 1, not {self.delta!r}. Try 1e-9.")


def rho_for(epsilon: float, delta: float) -> float:
    """The largest rho that implies (epsilon, delta), by Canonne et al. (2020).

    delta = the least over a > 1 of exp((a - 1)(a rho - epsilon)) (1 - 1/a)^a / (a - 1)
    """

    def excess(log_rho: float) -> float:
        def log_delta(x: float) -> float:  # with a = 1 + exp(x)
            a = 1 + math.exp(x)
            gain = math.exp(x) * (a * math.exp(log_rho) - epsilon)
            return gain - a * math.log1p(math.exp(-x)) - x

        return minimize_scalar(log_delta, bounds=(-15, 40), method="bounded").fun - math.log(delta)

    return math.exp(brentq(excess, -80, math.log(epsilon) + 30) - 1e-9)


def threshold_for(sigma: float, cap: int, delta: float) -> int:
    """The noisy count that a key held by only one person reaches with probability at most delta.

    A person adds at most `cap` keys, each with a count of at most `cap`. For discrete Gaussian
    noise Z and normal noise N of the same sigma, P(Z >= k) <= P(N >= k - 1) (Canonne et al. 2020).
    The delta of OpenDP's privacy map is not used: it takes P(N >= k), which is too small.
    """
    return max(cap + 1 + math.ceil(sigma * -ndtri(delta / cap)), MIN_PEOPLE * cap)


class Guarantee(Record):
    """What a model promises, and how much rho each step spent."""

    epsilon: float
    delta: float
    unit: str
    rho: float
    spent: dict[str, float]


@dataclass(frozen=True, eq=False)
class Cells:
    """Puts each row in one of `size` cells, by that row's values and public facts alone."""

    size: int
    function: Callable[[pl.DataFrame], np.ndarray]

    def __call__(self, rows: pl.DataFrame) -> Integers:
        """The cell of each row."""
        return np.asarray(self.function(rows), dtype=np.int64)


class Noisy(NamedTuple):
    """Counts, and the standard deviation of their noise."""

    counts: Floats
    sigma: float


class Ledger:
    """The real rows, at most `cap` for each person, and the privacy budget that remains.

    `key_lists` is the number of calls to `keys` that are allowed. If there are any, they share half
    of delta.
    """

    def __init__(self, rows: pl.DataFrame, cap: int, budget: Budget, key_lists: int) -> None:
        self._rows, self._cap, self._dp = rows, cap, _opendp()
        self._key_lists, self._key_delta = key_lists, budget.delta / 2 / max(key_lists, 1)
        self.rho = rho_for(budget.epsilon, budget.delta / 2 if key_lists else budget.delta)
        self.spent: dict[str, float] = defaultdict(float)
        self._codes: dict[Cells, Integers] = {}
        self._counts: dict[tuple[Cells, ...], Integers] = {}

    @property
    def left(self) -> float:
        """The rho that is not yet spent."""
        return self.rho - math.fsum(self.spent.values())

    def sigma(self, rho: float) -> float:
        """The standard deviation of the noise on counts that cost `rho`: cap / sqrt(2 rho)."""
        return SLACK * self._cap / math.sqrt(2 * rho)

    def count(self, step: str, cells: Sequence[Cells], rho: float) -> Noisy:
        """The joint counts of some cells, with discrete Gaussian noise."""
        dp, sigma = self._dp, self.sigma(rho)
        space = dp.vector_domain(dp.atom_domain(T=dp.i64)), dp.l2_distance(T=dp.i64)
        mechanism = dp.m.make_gaussian(*space, sigma)
        self._charge(step, mechanism.map(self._cap))
        return Noisy(np.array(mechanism(self._true(tuple(cells)).tolist()), dtype=float), sigma)

    def choose(
        self, step: str, guesses: Mapping[tuple[Cells, ...], tuple[Floats, float]], rho: float
    ) -> int:
        """Return the index of the worst estimate of joint counts, by the exponential mechanism.

        Each entry holds estimated counts and a penalty. Its score is the L1 error of the rounded
        counts, minus the penalty.
        """
        dp = self._dp
        scores = [
            int(np.abs(self._true(cells) - np.round(counts).astype(np.int64).ravel()).sum())
            - round(penalty)
            for cells, (counts, penalty) in guesses.items()
        ]
        space = dp.vector_domain(dp.atom_domain(T=dp.i64)), dp.linf_distance(T=dp.i64)
        mechanism = dp.m.make_noisy_max(*space, dp.zero_concentrated_divergence(), self.sigma(rho))
        self._charge(step, mechanism.map(self._cap))
        return mechanism(scores)

    def keys(self, step: str, texts: Texts, rho: float) -> tuple[dict[str, float], float]:
        """Return the texts whose noisy counts reach a threshold, most frequent first, and sigma."""
        dp, sigma, distance = self._dp, self.sigma(rho), (self._cap,) * 3
        if not self._key_lists:
            raise RuntimeError("No delta is set aside for another list of keys.")
        space = dp.map_domain(dp.atom_domain(T=str), dp.atom_domain(T=dp.i64))
        metric = dp.l02inf_distance(dp.absolute_distance(T=dp.i64))
        threshold = threshold_for(sigma, self._cap, self._key_delta)
        mechanism = dp.m.make_gaussian_threshold(space, metric, sigma, threshold)
        self._charge(step, mechanism.map(distance)[0])
        self._key_lists -= 1
        found = mechanism(dict(texts(self._rows).alias("key").value_counts().iter_rows()))
        return dict(sorted(found.items(), key=lambda item: (-item[1], item[0]))), sigma

    def _charge(self, step: str, rho: float) -> None:
        if rho > self.left:
            raise RuntimeError(f"{step} would overspend the privacy budget.")
        self.spent[step] += rho

    def _true(self, cells: tuple[Cells, ...]) -> Integers:
        if cells not in self._counts:
            self._codes |= {own: own(self._rows) for own in cells if own not in self._codes}
            joint = np.zeros(self._rows.height, dtype=np.int64)
            for own in cells:
                joint = joint * own.size + self._codes[own].clip(0, own.size - 1)
            self._counts[cells] = np.bincount(joint, minlength=math.prod(own.size for own in cells))
        return self._counts[cells]


def _opendp() -> Any:
    try:
        import opendp.prelude as dp
    except ImportError as error:
        raise LookalikeError(
            '--epsilon needs the dp extra. Install it with: pip install ".[dp]"'
        ) from error
    dp.enable_features("contrib")
    return dp
