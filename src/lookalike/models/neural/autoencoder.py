"""What the variational autoencoders share."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from lookalike.arrays import Floats
from lookalike.models.base import Block
from lookalike.models.neural.generative import Generative, by_column
from lookalike.models.neural.layers import Noise, Perceptron, tensor
from lookalike.models.neural.one_hot import OneHotLayout
from lookalike.models.optimiser import Optimiser
from lookalike.models.trainer import Batch


class Autoencoder(Generative):
    """Minimises `reconstruction_loss + beta * KL(q(z | row) || N(0, I))`, with q diagonal normal.

    A batch holds scaled numbers, codes, a mask of the numbers that are present, and any context.
    """

    beta: float
    layout: OneHotLayout
    optimiser: Optimiser

    def connect(
        self,
        encoder: Sequence[int],
        dimensions: int,
        decoder: Sequence[int],
        outputs: int,
        context: int = 0,
    ) -> None:
        """Make the encoder and the decoder, with hidden layers of these widths."""
        self.dimensions, self.width = dimensions, len(self.domain.numbers) + self.layout.total
        self.encoder = Perceptron([self.width + context, *encoder, 2 * dimensions], self.noise)
        self.decoder = Perceptron([dimensions + context, *decoder, outputs], self.noise)

    def reconstruction_loss(
        self, outputs: Tensor, numbers: Tensor, codes: Tensor, present: Tensor
    ) -> Tensor:
        """Return each row's reconstruction loss, given the decoder's outputs."""
        raise NotImplementedError

    def rows_from(self, outputs: Tensor, noise: Noise) -> Block:
        """Draw rows, with missing-value indicators, given the decoder's outputs."""
        raise NotImplementedError

    def update(self, batch: Batch, lr_scale: float) -> None:
        self.optimiser.descend(self._objective(batch, self.noise).mean(), lr_scale)

    def losses(self, batch: Batch) -> Tensor:
        return self._objective(batch, self.noise.fixed())

    def draw(self, rows: int, noise: Noise) -> Block:
        return self.rows_from(self.decoder(noise.normal(self.dimensions, rows)), noise)

    @torch.inference_mode()
    def encode(self, block: Block) -> tuple[Floats, Floats]:
        means, log_variances = self._posterior(*by_column(self.prepare(block))[:2])
        return means.double().numpy(), (log_variances.double() / 2).exp().numpy()

    @torch.inference_mode()
    def decode(self, latents: Floats, rng: np.random.Generator) -> Block:
        return self.indicators.emptied(self.rows_from(self.decoder(tensor(latents)), Noise(rng)))

    def _posterior(self, numbers: Tensor, codes: Tensor, *context: Tensor) -> tuple[Tensor, Tensor]:
        inputs = torch.cat([numbers, self.layout.one_hot(codes), *context])
        means, log_variances = self.encoder(inputs).chunk(2)
        return means, log_variances.clamp(max=20)

    def _objective(self, batch: Batch, noise: Noise) -> Tensor:
        numbers, codes, present, *context = by_column(batch)
        means, log_variances = self._posterior(numbers, codes, *context)
        deviations = (log_variances / 2).exp()
        latents = torch.addcmul(means, deviations, noise.normal(*means.shape))
        outputs = self.decoder(torch.cat([latents, *context]))
        divergence = (means.square() + deviations.square() - log_variances - 1).sum(dim=0) / 2
        return self.reconstruction_loss(outputs, numbers, codes, present) + self.beta * divergence
