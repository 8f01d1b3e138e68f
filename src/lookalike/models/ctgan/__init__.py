"""CTGAN, TVAE and CTAB-GAN, which all encode a number as a mode and an offset within it."""

import math
from typing import TYPE_CHECKING, Literal

import numpy as np
from pydantic import Field

from lookalike.models.base import Domain
from lookalike.models.neural import BatchSize, Dimensions, NeuralMethod, Rate, State, Widths

if TYPE_CHECKING:
    from lookalike.models.neural.generative import Generative

_PAPERS = {"batch_size": 500, "learning_rate": 2e-4, "schedule": "constant"}


class CTGAN(NeuralMethod):
    """A Wasserstein GAN whose generator is conditioned on one category (Xu et al. 2019).

    Training draws the category by the logarithm of its count, so that rare categories are learned.
    Sampling draws it by its count, so that they stay rare.

    >>> import lookalike as ll
    >>> method = ll.CTGAN(preset="paper", epochs=50)  # for ll.fit(table, method)
    >>> method.epochs, method.pac
    (50.0, 10)
    """

    most_epochs, most_steps, halving_width = 3_000, 16_000, 200
    memorises = False
    presets = {"paper": _PAPERS | {"epochs": 300, "latent": 128, "pac": 10, "dropout": 0.5}}

    name: Literal["ctgan"] = "ctgan"
    batch_size: BatchSize = 256
    learning_rate: Rate = 1e-3
    latent: Dimensions = 32
    """The size of the noise."""
    generator: Widths = (256, 256)
    critic: Widths = (256, 256)
    """The widths of the hidden layers."""
    dropout: float = Field(default=0, ge=0, lt=1)
    """The share of the critic's hidden units that is dropped."""
    pac: int = Field(default=2, ge=1, le=100)
    """Rows that the critic judges together. A batch is rounded up to whole packs."""

    def batch_rows(self, rows: int) -> int:
        return math.ceil(super().batch_rows(rows) / self.pac) * self.pac

    def network(self, domain: Domain, rng: np.random.Generator, saved: State) -> "Generative":
        from lookalike.models.ctgan.ctgan import Network

        return Network(self, domain, rng, saved)


class TVAE(NeuralMethod):
    """A variational autoencoder on CTGAN's encoding, with twice the weight on reconstruction.

    >>> import lookalike as ll
    >>> method = ll.TVAE(decoder=(64, 64))  # for ll.fit(table, method)
    >>> method.decoder, method.schedule
    ((64, 64), 'early_stopping')
    """

    most_epochs, most_steps, halving_width = 1_000, 20_000, 300
    presets = {"paper": _PAPERS | {"epochs": 300, "learning_rate": 1e-3, "latent": 128}}

    name: Literal["tvae"] = "tvae"
    batch_size: BatchSize = 500
    learning_rate: Rate = 2e-3
    latent: Dimensions = 32
    """The size of the latent vector."""
    encoder: Widths = (128, 128)
    decoder: Widths = (128, 128)
    """The widths of the hidden layers."""

    def network(self, domain: Domain, rng: np.random.Generator, saved: State) -> "Generative":
        from lookalike.models.ctgan.tvae import Network

        return Network(self, domain, rng, saved)


class CTABGAN(NeuralMethod):
    """CTGAN's encoding in table-GAN's networks (Zhao et al. 2021).

    A number's frequent values get modes of their own, a long tail is put on a log scale, and the
    generator is conditioned on modes as well as categories. The first target gets a classifier.

    >>> import lookalike as ll
    >>> ll.CTABGAN(preset="paper").channels
    64
    """

    most_epochs, most_steps, halving_width = 1_000, 12_000, 50
    presets = {
        "paper": _PAPERS
        | {"epochs": 150, "latent": 100, "channels": 64}
        | {"discriminator_pace": 1, "feature_weight": 1, "adam_epsilon": 1e-3}
    }

    name: Literal["ctabgan"] = "ctabgan"
    batch_size: BatchSize = 128
    learning_rate: Rate = 4e-3
    discriminator_pace: float = Field(default=0.1, gt=0, le=10)
    """The discriminator's learning rate over the generator's. At 1 the discriminator soon wins."""
    feature_weight: float = Field(default=0.02, ge=0)
    """The weight of the loss that matches the features of real and generated rows."""
    adam_epsilon: float = Field(default=1e-8, gt=0, le=1)
    latent: Dimensions = 16
    """The size of the noise."""
    channels: int = Field(default=16, ge=1, le=256)
    """Channels in the first convolution. Each further one doubles them."""

    def network(self, domain: Domain, rng: np.random.Generator, saved: State) -> "Generative":
        from lookalike.models.ctgan.ctabgan import Network

        return Network(self, domain, rng, saved)
