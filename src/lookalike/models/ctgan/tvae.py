"""TVAE's network."""

import math

import numpy as np
import torch
from scipy.special import logsumexp
from torch import Tensor, nn

from lookalike.models.base import Block, Domain
from lookalike.models.ctgan import TVAE
from lookalike.models.ctgan.modes import Encoding
from lookalike.models.neural import State
from lookalike.models.neural.autoencoder import Autoencoder
from lookalike.models.neural.generative import adam, as_batch
from lookalike.models.neural.layers import Noise, tensor
from lookalike.models.neural.levels import Levels
from lookalike.models.training import Batch
from lookalike.summaries import Floats

DEVIATIONS = (0.01, 1)


def gaussian_cost(errors: Tensor, deviations: Tensor) -> Tensor:
    """The negative log-density of a normal law, less log(2 pi) / 2."""
    return (errors / deviations).square() / 2 + deviations.log()


class Network(Autoencoder):
    """A place is normal around tanh of an output, with one learned deviation for each number."""

    beta, lead = 0.5, 0.03

    def __init__(
        self, method: TVAE, domain: Domain, rng: np.random.Generator, saved: State
    ) -> None:
        super().__init__(domain, rng)
        self.encoding = Encoding(self.domain, saved)
        self.levels, numbers = Levels(self.encoding.sizes), len(domain.numbers)
        self.connect(method.encoder, method.latent, method.decoder, numbers + self.levels.total)
        self.deviations = nn.Parameter(torch.full((numbers, 1), 0.1))
        self.optimiser = adam([self], method.learning_rate, decay=1e-5)

    def prepare(self, block: Block) -> Batch:
        rng = self.noise.rng if self.training else None
        encoded = self.encoding.encode(self.gaps.filled(block), rng)
        return as_batch(encoded.numbers, encoded.codes, 1.0 - np.isnan(block.numbers))

    def update(self, batch: Batch, pace: float) -> None:
        super().update(batch, pace)
        self.deviations.data.clamp_(*DEVIATIONS)

    def mismatch(self, outputs: Tensor, numbers: Tensor, codes: Tensor, present: Tensor) -> Tensor:
        places, logits = self._distributions(outputs)
        costs = gaussian_cost(numbers - places, self.deviations) * present
        return costs.sum(dim=0) + self.levels.cross_entropy(logits, codes).sum(dim=0)

    def rows_from(self, outputs: Tensor, noise: Noise) -> Block:
        places, logits = self._distributions(outputs)
        places = (places + self.deviations * noise.normal(*places.shape)).clamp(-1, 1)
        return self.encoding.decode(places.numpy(), self.levels.draw(logits, noise).numpy())

    @torch.inference_mode()
    def log_likelihood(self, block: Block, latents: Floats) -> Floats:
        """A number's density is a sum over the modes that it could be in."""
        filled = self.gaps.filled(block)
        places, logits = self._distributions(self.decoder(tensor(latents)))
        chances, starts = self.levels.log_softmax(logits).numpy(), self.levels.starts.numpy()
        count = len(filled.numbers)
        total = np.take_along_axis(chances, filled.codes + starts[count:], 0).sum(
            axis=0, dtype=float
        )
        for index, modes in enumerate(self.encoding.numbers):
            errors = tensor(modes.places(filled.numbers[index])) - places[index]
            costs = (
                gaussian_cost(errors, self.deviations[index]).numpy() + math.log(2 * math.pi) / 2
            )
            own = chances[starts[index] + np.arange(len(modes.means))]
            densities = logsumexp(own - costs - np.log(4 * modes.deviations)[:, None], axis=0)
            total += np.where(np.isnan(block.numbers[index]), 0, densities)
        return total

    def state(self) -> dict[str, np.ndarray]:
        return super().state() | self.encoding.state()

    def _distributions(self, outputs: Tensor) -> tuple[Tensor, Tensor]:
        places, logits = outputs.split([len(self.domain.numbers), self.levels.total])
        return places.tanh(), logits
