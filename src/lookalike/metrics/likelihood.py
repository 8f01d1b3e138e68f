"""How probable real rows are under a model, or under kernels around its samples."""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from lookalike.metrics.encoding import Frame, Space, UndefinedError, level_codes, on_tables
from lookalike.models import Block, Latent
from lookalike.summaries import Floats, Integers

DRAWN_AT_ONCE = 8_192


class CodeLength(NamedTuple):
    """The mean log-likelihood of a row in nats, the same in bits, and perplexities."""

    log_likelihood: float
    bits_per_row: float
    bits_per_cell: float
    perplexity_per_cell: float


def code_length(log_probabilities: Floats, columns: int) -> CodeLength:
    """Summaries of rows' log-probabilities. K equally likely rows take log2 K bits each."""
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
    """The mean of log w, and the log of the mean of w (Burda et al. 2016).

    w = p(row | z) p(z) / q(z | row), for z drawn from the encoder q.
    """
    rng, (means, deviations), parts = np.random.default_rng(seed), model.encode(rows), []
    repeated = np.repeat(np.arange(len(rows)), draws)
    for chunk in np.array_split(repeated, len(repeated) // DRAWN_AT_ONCE + 1):
        noise = rng.standard_normal((model.dimensions, len(chunk)))
        latents = means[:, chunk] + deviations[:, chunk] * noise
        ratios = ((noise**2 - latents**2) / 2 + np.log(deviations[:, chunk])).sum(axis=0)
        parts.append(model.log_likelihood(rows[chunk], latents) + ratios)
    logs = np.concatenate(parts).reshape(len(rows), draws)
    weighted, effective = (
        logsumexp(logs, axis=1) - np.log(draws),
        1 / (softmax(logs, axis=1) ** 2).sum(axis=1),
    )
    return Bounds(float(logs.mean()), float(weighted.mean()), float(effective.mean()))


def annealed_likelihood(
    model: Latent, rows: Block, chains: int = 16, steps: int = 500, seed: int = 0
) -> float:
    """Annealed importance sampling (Neal 2001): on average, a lower bound on the log-likelihood.

    Chains pass from the prior through p(z) p(row | z)^b as b rises to 1. At each b they gain weight
    and then take a Metropolis step, whose size narrows from the prior's to the encoder's.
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
    """The mean over some rows of a product of kernels, on the scales of a real table.

    A number has a normal kernel of deviation `width`, in standard deviations. A category of C
    levels has 1 - `slip` on a match, and slip / (C - 1) otherwise. Being missing is a category too.
    """

    def __init__(self, rows: Frame, real: Frame) -> None:
        self.space = Space(real)
        self.numbers, self.codes = self.space.scaled(rows).T, self._codes(rows)
        self.others = [len(levels) + 1 for levels in self.space.levels.values()]
        self.others += [1] * (len(self.codes) - len(self.others))
        self.width = rows.height ** (-1 / (len(self.space.numbers) + 4))

    def _codes(self, rows: Frame) -> list[Integers]:
        codes = [level_codes(rows[name], levels) for name, levels in self.space.levels.items()]
        gaps = [name for name in self.space.numbers if name in self.space.gaps]
        return codes + [rows[name].is_null().to_numpy() for name in gaps]

    def log_density(self, rows: Frame, width: float | None = None, slip: float = 0.1) -> Floats:
        """The log-density of each row. The default width is Scott's."""
        from sklearn.metrics.pairwise import euclidean_distances

        width, parts = width or self.width, []
        constant = len(self.codes) * np.log(1 - slip) - np.log(len(self.numbers))
        constant -= len(self.space.numbers) * np.log(2 * np.pi * width**2) / 2
        for chunk in rows.iter_slices(2_000_000 // len(self.numbers) + 1):
            logs = np.zeros((chunk.height, len(self.numbers)))
            if self.space.numbers:
                logs -= euclidean_distances(
                    self.space.scaled(chunk).T, self.numbers, squared=True
                ) / (2 * width**2)
            for ours, theirs, others in zip(
                self._codes(chunk), self.codes, self.others, strict=True
            ):
                logs += (ours[:, None] != theirs) * np.log(slip / others / (1 - slip))
            parts.append(logsumexp(logs, axis=1))
        return np.concatenate(parts) + constant


@on_tables
def kde_log_likelihood(real: Frame, synthetic: Frame, holdout: Frame) -> float:
    """The mean log-density of holdout rows under a `KernelDensity` of the synthetic ones.

    A third of the holdout rows choose the kernels, and the rest are scored. It is blind to copying,
    and unreliable beyond a few columns.
    """
    if holdout.height < 6:
        raise UndefinedError("It takes 6 holdout rows.")
    density, is_tuning = KernelDensity(synthetic, real), np.arange(holdout.height) % 3 == 0
    choices = product(density.width * np.array([0.5, 1, 2]), (0.03, 0.1, 0.3))
    best = max(
        choices, key=lambda pair: density.log_density(holdout.filter(is_tuning), *pair).mean()
    )
    return float(density.log_density(holdout.filter(~is_tuning), *best).mean())
