"""DistVAE: a variational autoencoder that learns the whole quantile function of each number."""

from typing import TYPE_CHECKING, Literal

import numpy as np
from pydantic import Field

from lookalike.models.base import Domain
from lookalike.models.neural import BatchSize, Dimensions, NeuralMethod, Rate, State, Widths

if TYPE_CHECKING:
    from lookalike.models.neural.generative import Generative

_AUTHORS = {"batch_size": 256, "learning_rate": 1e-3, "schedule": "constant"}


class DistVAE(NeuralMethod):
    """Columns are independent given a latent z, and a number is Q(a | z) with a ~ U(0, 1).

        loss = sum over numbers of CRPS / 2 + sum over the others of cross-entropy + beta * KL

    After An and Jeon (2023). The preset `paper` has their settings, and `package` those of their
    `distvae-tabular`.

    >>> import lookalike as ll
    >>> method = ll.DistVAE(preset="paper", beta=1)  # for ll.fit(table, method)
    >>> method.beta, method.latent
    (1.0, 2)
    """

    takes_context = True
    most_epochs, most_steps, halving_width = 1_000, 12_000, 500
    dial = [{"beta": beta} for beta in (0.1, 0.5, 1, 5)]
    presets = {
        "paper": _AUTHORS
        | {"beta": 0.5, "latent": 2, "encoder": (16, 8), "decoder": (16, 64), "epochs": 100}
        | {"spline": "convex"},
        "package": _AUTHORS
        | {"beta": 0.1, "latent": 8, "encoder": (128, 128), "decoder": (128, 128), "epochs": 500},
    }

    name: Literal["distvae"] = "distvae"
    batch_size: BatchSize = 256
    learning_rate: Rate = 3e-3
    beta: float = Field(default=0.1, gt=0, le=1_000)
    """The privacy dial. As it rises, z says less of a row, and columns grow independent."""
    latent: Dimensions = 8
    """The size of z."""
    encoder: Widths = (128, 128)
    decoder: Widths = (128, 128)
    """The widths of the hidden layers."""
    segments: int = Field(default=10, ge=1, le=100)
    """Pieces of the quantile function, over equal ranges of the probability a."""
    spline: Literal["linear", "convex", "rational"] = "linear"
    """Any increasing linear spline, a convex one, or a rational-quadratic one."""
    levels: int | None = Field(default=None, ge=1, le=1_000)
    """Train on the composite quantile loss at this many quantiles, in place of the closed form."""
    weighting: Literal["uniform", "pessimistic"] = "uniform"
    """`pessimistic` weights the probability a by 1 / a, as uniform pessimistic risk does."""

    def network(self, domain: Domain, rng: np.random.Generator, saved: State) -> "Generative":
        from lookalike.models.distvae.network import Network

        return Network(self, domain, rng)
