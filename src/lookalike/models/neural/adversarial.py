"""What the adversarial methods share."""

import torch
from torch import Tensor

from lookalike.models.neural.generative import Generative
from lookalike.models.neural.layers import Noise
from lookalike.models.trainer import Batch

VALIDATION_FAKES = 1_000


class Adversarial(Generative):
    """A GAN has no likelihood, so early stopping uses the distance from real to generated rows."""

    max_generalisation_gap = 0.1

    def real(self, batch: Batch) -> Tensor:
        """Rows as the discriminator sees them: (value, row)."""
        raise NotImplementedError

    def fake(self, rows: int, noise: Noise) -> Tensor:
        """Generated rows in the same form."""
        raise NotImplementedError

    def losses(self, batch: Batch) -> Tensor:
        """In d columns, d log(distance to the nearest draw) estimates -log(density) + c."""
        fake = self.fake(VALIDATION_FAKES, self.noise.fixed())
        nearest = torch.cdist(self.real(batch).T, fake.T).amin(dim=1)
        return self.domain.width * (nearest + 0.1).log()
