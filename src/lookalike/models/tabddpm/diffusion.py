"""The two diffusions, in terms of A_t: the share of the signal that is left after t steps.

A step back goes from a time where `now` is left to an earlier one where `before` is. Its formulas
are the same whether the times are neighbours or far apart. Tensors are (feature, row).
"""

from typing import Literal

import numpy as np
from torch import Tensor

from lookalike.arrays import Floats, Integers
from lookalike.models.neural.layers import Noise
from lookalike.models.neural.one_hot import OneHotLayout

Share = Tensor | float


def signal_left(timesteps: int, growth: Literal["cosine", "linear"]) -> Floats:
    """A_0 = 1, ..., A_T, where A_t = (1 - beta_1) ... (1 - beta_t)."""
    if growth == "cosine":  # Nichol and Dhariwal 2021
        f = np.cos((np.linspace(0, 1, timesteps + 1) + 0.008) / 1.008 * np.pi / 2) ** 2
        betas = 1 - f[1:] / f[:-1]
    else:
        betas = np.linspace(1e-4, 0.02, timesteps) * 1_000 / timesteps
    return np.cumprod(np.append(1, 1 - betas.clip(max=0.999)))


def strides(timesteps: int, count: int) -> Integers:
    """Return T and `count` earlier times down to 0. They lie closer together near 0."""
    count = min(count, timesteps)
    steps = np.arange(count + 1)
    return (steps + np.round((timesteps - count) * (steps / count) ** 2).astype(np.int64))[::-1]


def noised(clean: Tensor, noise: Tensor, now: Share) -> Tensor:
    """x_t = sqrt(A_t) x_0 + sqrt(1 - A_t) noise."""
    return now**0.5 * clean + (1 - now) ** 0.5 * noise


def ancestral_step(x: Tensor, clean: Tensor, now: float, before: float, noise: Noise) -> Tensor:
    """The mean of q(x_r | x_t, x_0), and noise of variance beta = 1 - A_t / A_r unless r = 0."""
    beta = 1 - now / before
    mean = (beta * before**0.5 * clean + (1 - before) * (1 - beta) ** 0.5 * x) / (1 - now)
    return mean + beta**0.5 * noise.normal(*x.shape) if before < 1 else mean


def ddim_step(x: Tensor, clean: Tensor, now: float, before: float) -> Tensor:
    """Rescale the noise that x_t implies to the earlier time (DDIM: Song et al. 2021)."""
    return noised(clean, (x - now**0.5 * clean) / (1 - now) ** 0.5, before)


def blurred(layout: OneHotLayout, probabilities: Tensor, left: Share) -> Tensor:
    """A p + (1 - A) / K: a category is kept, or else drawn uniformly from all K."""
    return left * probabilities + (1 - left) * layout.evenly


def posterior_logits(
    layout: OneHotLayout, x: Tensor, clean: Tensor, now: Share, before: Share
) -> Tensor:
    """log q(x_r | x_t, x_0) but for a constant, with x_t one-hot and x_0 as probabilities."""
    return (blurred(layout, x, now / before) * blurred(layout, clean, before) + 1e-30).log()
