"""table-GAN: a convolutional GAN on rows laid out as squares."""

from typing import TYPE_CHECKING, Literal

import numpy as np
from pydantic import Field

from lookalike.models.base import Domain
from lookalike.models.neural import BatchSize, Dimensions, NeuralMethod, Rate, State

if TYPE_CHECKING:
    from lookalike.models.neural.generative import Generative

_PAPER = {"epochs": 200, "batch_size": 500, "learning_rate": 2e-4, "schedule": "constant"}


class TableGAN(NeuralMethod):
    """The generator minimises the sum of three losses (Park et al. 2018).

    - The adversarial loss, -log D(G(z)).
    - The information loss: how far the means, and the standard deviations, of the discriminator's
      features differ between real and generated rows, beyond a margin for each.
    - The classification loss: how far a generated row's targets are from what a classifier, trained
      on real rows, makes of its other cells. Without a target there is none.

    >>> import lookalike as ll
    >>> method = ll.TableGAN(delta_mean=0.1, delta_sd=0.1)  # for ll.fit(table, method)
    >>> method.delta_mean, method.channels
    (0.1, 32)
    """

    most_epochs, most_steps, halving_width = 3_000, 6_000, 30
    dial = [{"delta_mean": delta, "delta_sd": delta} for delta in (0, 0.1, 0.2)]
    presets = {"paper": _PAPER | {"channels": 64, "latent": 100}}

    name: Literal["tablegan"] = "tablegan"
    batch_size: BatchSize = 256
    learning_rate: Rate = 1e-3
    delta_mean: float = Field(default=0, ge=0)
    delta_sd: float = Field(default=0, ge=0)
    """The privacy dial: the margins. The paper's low, middle and high are 0, 0.1 and 0.2."""
    latent: Dimensions = 32
    """The size of the noise."""
    channels: int = Field(default=32, ge=1, le=256)
    """Channels in the first convolution. Each further one doubles them."""

    def network(self, domain: Domain, rng: np.random.Generator, saved: State) -> "Generative":
        from lookalike.models.tablegan.network import Network

        return Network(self, domain, rng)
