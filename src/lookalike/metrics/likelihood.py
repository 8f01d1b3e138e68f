"""How probable real rows are under a model, or under kernels around its samples."""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from lookalike.arrays import Floats, Integers
from lookalike.metrics.encoding import Frame, Space, UndefinedError, category_codes, on_tables
from lookalike.models import Block, Latent

DRAWN_AT_ONCE = 8_192


class CodeLength(NamedTuple):
    """The mean log-likelihood of a row in nats, the same in bits, and perplexities."""

    log_likelihood: float
    bits_per_row: float
    bits_per_cell: float
    perplexity_per_cell: float


def code_length(log_probabilities: Floats, columns: int) -> CodeLength:
    """Summaries of rows' log-probabilities. K equally likely rows take log2 K bits each.

    >>> import numpy as np
    >>> round(code_length(np.log([1 / 8, 1 / 8]), columns=3).bits_per_row, 2)
    3.0
    """
    mean = float(np.mean(log_probabilities))
    bits = float(-mean / np.log(2))
    return CodeLength(mean, bits, bits / columns, float(np.exp(-mean / columns)))


def divergence(means: Floats, deviations: Floats) -> Floats:
    """KL(N(mean, deviation^2) || N(0, 1)), summed over the first axis."""
    return ((means**2 + deviations**2 - 1) / 2 - np.log(deviations)).sum(axis=0)


class Bounds(NamedTuple):
    """Two lower bounds on the mean log-likelihood, and the effective draws behind the second."""

    elbo: float
    importance_weighted: float
    effective_draws: float


def variational_bounds(model: Latent, rows: Block, draws: int = 1_000, seed: int = 0) -> Bounds:
    """Return the ELBO, mean(log w), and the bound log(mean w) of Burda et al. (2016).

        w = p(row | z) p(z) / q(z | row),    with z drawn from the encoder q

    >>> import numpy as np
    >>> class Constant:  # gives every row the log-likelihood -2
    ...     dimensions = 1
    ...     encode = lambda _, rows: (0 * rows.numbers, 0 * rows.numbers + 1)
    ...     log_likelihood = lambda _, rows, z: np.full(len(rows), -2.0)
    >>> variational_bounds(Constant(), Block.of([[0.0]], [], 1), draws=4).elbo
    -2.0
    """
    rng, (means, deviations), parts = np.random.default_rng(seed), model.encode(rows), []
    repeated = np.repeat(np.arange(len(rows)), draws)
    for chunk in np.array_split(repeated, len(repeated) // DRAWN_AT_ONCE + 1):
        noise = rng.standard_normal((model.dimensions, len(chunk)))
        latents = means[:, chunk] + deviations[:, chunk] * noise
        ratios = ((noise**2 - latents**2) / 2 + np.log(deviations[:, chunk])).sum(axis=0)
        parts.append(model.log_likelihood(rows[chunk], latents) + ratios)
    logs = np.concatenate(parts).reshape(len(rows), draws)
    weighted = logsumexp(logs, axis=1) - np.log(draws)
    effective = 1 / (softmax(logs, axis=1) ** 2).sum(axis=1)
    return Bounds(float(logs.mean()), float(weighted.mean()), float(effective.mean()))


def annealed_likelihood(
    model: Latent, rows: Block, chains: int = 16, steps: int = 500, seed: int = 0
) -> float:
    """Annealed importance sampling (Neal 2001): on average, a lower bound on the log-likelihood.

    Chains pass from the prior through p(z) p(row | z)^b as b rises to 1. At each b they gain weight
    and then take a Metropolis step, whose size narrows from the prior's to the encoder's.

    >>> import numpy as np
    >>> class Constant:  # gives every row the log-likelihood -2
    ...     dimensions = 1
    ...     encode = lambda _, rows: (0 * rows.numbers, 0 * rows.numbers + 1)
    ...     log_likelihood = lambda _, rows, z: np.full(len(rows), -2.0)
    >>> round(annealed_likelihood(Constant(), Block.of([[0.0]], [], 1), steps=5), 2)
    -2.0
    """
    rng, repeated = np.random.default_rng(seed), rows[np.repeat(np.arange(len(rows)), chains)]
    precisions = model.encode(repeated)[1] ** -2
    latents = rng.standard_normal(precisions.shape)
    current, logs = model.log_likelihood(repeated, latents), np.zeros(len(repeated))
    powers = np.linspace(0, 1, steps + 1) ** 3
    for power, rise in zip(powers[1:], np.diff(powers), strict=True):
        logs += rise * current
        sizes = 2 / np.sqrt(model.dimensions * (1 - power + power * precisions))
        moved = latents + sizes * rng.standard_normal(latents.shape)
        there = model.log_likelihood(repeated, moved)
        gain = power * (there - current) + (latents**2 - moved**2).sum(axis=0) / 2
        taken = -rng.exponential(size=len(gain)) < gain
        latents, current = np.where(taken, moved, latents), np.where(taken, there, current)
    return float(np.mean(logsumexp(logs.reshape(-1, chains), axis=1)) - np.log(chains))


class KernelDensity:
    """A kernel density estimate with product kernels, on the scales of a real table.

    A standardised number has a normal kernel of deviation `width`. A column of C categories has 1 -
    `mismatch` on a match, and mismatch / (C - 1) otherwise. Missingness is treated as a category.
    """

    def __init__(self, rows: Frame, real: Frame) -> None:
        self.space = Space(real)
        self.numbers, self.codes = self.space.scaled(rows).T, self._codes(rows)
        self.others = [len(categories) + 1 for categories in self.space.categories.values()]
        self.others += [1] * (len(self.codes) - len(self.others))
        self.width = rows.height ** (-1 / (len(self.space.numbers) + 4))

    def _codes(self, rows: Frame) -> list[Integers]:
        codes = [category_codes(rows[name], kept) for name, kept in self.space.categories.items()]
        return codes + [rows[name].is_null().to_numpy() for name in self.space.nullable]

    def log_density(self, rows: Frame, width: float | None = None, mismatch: float = 0.1) -> Floats:
        """The log-density of each row. The default width is Scott's."""
        from sklearn.metrics.pairwise import euclidean_distances

        width, parts = width or self.width, []
        constant = len(self.codes) * np.log(1 - mismatch) - np.log(len(self.numbers))
        constant -= len(self.space.numbers) * np.log(2 * np.pi * width**2) / 2
        for chunk in rows.iter_slices(2_000_000 // len(self.numbers) + 1):
            logs = np.zeros((chunk.height, len(self.numbers)))
            if self.space.numbers:
                points = self.space.scaled(chunk).T
                logs -= euclidean_distances(points, self.numbers, squared=True) / (2 * width**2)
            codes = self._codes(chunk)
            for ours, theirs, others in zip(codes, self.codes, self.others, strict=True):
                logs += (ours[:, None] != theirs) * np.log(mismatch / others / (1 - mismatch))
            parts.append(logsumexp(logs, axis=1))
        return np.concatenate(parts) + constant


@on_tables
def kde_log_likelihood(real: Frame, synthetic: Frame, holdout: Frame) -> float:
    """The mean log-density of holdout rows under a `KernelDensity` of the synthetic ones.

    A third of the holdout rows choose the kernels, and the rest are scored. It is blind to copying,
    and unreliable beyond a few columns.

    >>> import polars as pl
    >>> real = pl.DataFrame({"x": range(12)})
    >>> kde_log_likelihood(real, real, real) > kde_log_likelihood(real, real + 20, real)
    True
    """
    if holdout.height < 6:
        raise UndefinedError("The metric needs at least 6 holdout rows.")
    density, is_tuning = KernelDensity(synthetic, real), np.arange(holdout.height) % 3 == 0
    choices = product(density.width * np.array([0.5, 1, 2]), (0.03, 0.1, 0.3))
    tuning = holdout.filter(is_tuning)
    best = max(choices, key=lambda pair: density.log_density(tuning, *pair).mean())
    return float(density.log_density(holdout.filter(~is_tuning), *best).mean())
