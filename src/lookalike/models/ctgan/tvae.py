"""TVAE's network."""

import math

import numpy as np
import torch
from scipy.special import logsumexp
from torch import Tensor, nn

from lookalike.arrays import Floats
from lookalike.models.base import Block, Domain
from lookalike.models.ctgan import TVAE
from lookalike.models.ctgan.modes import Encoding
from lookalike.models.neural import State
from lookalike.models.neural.autoencoder import Autoencoder
from lookalike.models.neural.generative import as_batch
from lookalike.models.neural.layers import Noise, tensor
from lookalike.models.neural.one_hot import OneHotLayout
from lookalike.models.trainer import Batch

DEVIATIONS = (0.01, 1)
HALF_LOG_TAU = math.log(2 * math.pi) / 2


def gaussian_cost(errors: Tensor, deviations: Tensor) -> Tensor:
    """The negative log-density of a normal distribution, less log(2 pi) / 2."""
    return (errors / deviations).square() / 2 + deviations.log()


class Network(Autoencoder):
    """An offset is normal around tanh of an output, with one learned deviation for each number."""

    beta, max_generalisation_gap = 0.5, 0.03

    def __init__(
        self, method: TVAE, domain: Domain, rng: np.random.Generator, saved: State
    ) -> None:
        super().__init__(domain, rng)
        self.encoding = Encoding(self.domain, saved)
        self.layout, numbers = OneHotLayout(self.encoding.sizes), len(domain.numbers)
        self.connect(method.encoder, method.latent, method.decoder, numbers + self.layout.total)
        self.deviations = nn.Parameter(torch.full((numbers, 1), 0.1, dtype=torch.float32))
        self.optimiser = self.adam([self], method.learning_rate, decay=1e-5)

    def prepare(self, block: Block) -> Batch:
        rng = self.noise.rng if self.training else None
        encoded = self.encoding.encode(self.indicators.filled(block), rng)
        return as_batch(encoded.numbers, encoded.codes, 1.0 - np.isnan(block.numbers))

    def update(self, batch: Batch, lr_scale: float) -> None:
        super().update(batch, lr_scale)
        self.deviations.data.clamp_(*DEVIATIONS)

    def reconstruction_loss(
        self, outputs: Tensor, numbers: Tensor, codes: Tensor, present: Tensor
    ) -> Tensor:
        offsets, logits = self._distributions(outputs)
        costs = gaussian_cost(numbers - offsets, self.deviations) * present
        return costs.sum(dim=0) + self.layout.cross_entropy(logits, codes).sum(dim=0)

    def rows_from(self, outputs: Tensor, noise: Noise) -> Block:
        offsets, logits = self._distributions(outputs)
        offsets = (offsets + self.deviations * noise.normal(*offsets.shape)).clamp(-1, 1)
        return self.encoding.decode(offsets.numpy(), self.layout.draw(logits, noise).numpy())

    @torch.inference_mode()
    def log_likelihood(self, block: Block, latents: Floats) -> Floats:
        """A number's density is a sum over the modes that it could be in."""
        filled = self.indicators.filled(block)
        offsets, logits = self._distributions(self.decoder(tensor(latents)))
        chances, starts = self.layout.log_softmax(logits).numpy(), self.layout.starts.numpy()
        entries = filled.codes + starts[len(filled.numbers) :]
        total = np.take_along_axis(chances, entries, 0).sum(axis=0, dtype=float)
        for index, modes in enumerate(self.encoding.numbers):
            errors = tensor(modes.offsets(filled.numbers[index])) - offsets[index]
            costs = gaussian_cost(errors, self.deviations[index]).numpy() + HALF_LOG_TAU
            own = chances[starts[index] + np.arange(len(modes.means))]
            densities = logsumexp(own - costs - np.log(4 * modes.deviations)[:, None], axis=0)
            total += np.where(np.isnan(block.numbers[index]), 0, densities)
        return total

    def state(self) -> dict[str, np.ndarray]:
        return super().state() | self.encoding.state()

    def _distributions(self, outputs: Tensor) -> tuple[Tensor, Tensor]:
        offsets, logits = outputs.split([len(self.domain.numbers), self.layout.total])
        return offsets.tanh(), logits
