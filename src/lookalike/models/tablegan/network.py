"""table-GAN's three networks, and their losses."""

import numpy as np
import torch
from torch import Tensor, nn

from lookalike.arrays import Floats
from lookalike.models.base import Block, Domain
from lookalike.models.devices import constant
from lookalike.models.neural.adversarial import Adversarial
from lookalike.models.neural.convolution import ConvEncoder, ConvGenerator, generator_loss
from lookalike.models.neural.generative import as_batch
from lookalike.models.neural.layers import Noise
from lookalike.models.scales import Linear
from lookalike.models.tablegan import TableGAN
from lookalike.models.trainer import Batch

MEMORY = 0.99
MOMENTA = (0.5, 0.999)


class MovingMoments(nn.Module):
    """Moving averages of the features' means and standard deviations, which start at zero."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.average = constant(np.zeros((2, features)))

    def forward(self, features: Tensor) -> Tensor:
        """m <- w m + (1 - w) * the batch's statistic. The gradient reaches only that last term."""
        variances, means = torch.var_mean(features, dim=1, correction=0)
        moments = torch.stack([means, (variances + 1e-8).sqrt()])
        average = MEMORY * self.average + (1 - MEMORY) * moments
        self.average.copy_(average.detach())
        return average


def information_loss(real: Tensor, fake: Tensor, margins: Tensor) -> Tensor:
    """Sum max(|real - fake| - margin, 0) over the means and the deviations, in Euclidean norm."""
    return ((real - fake).norm(dim=1) - margins).relu().sum()


class Classifier(nn.Module):
    """Predicts some cells of a row, on a scale from 0 to 1, with those cells hidden from it."""

    def __init__(self, width: int, labels: list[int], channels: int, noise: Noise) -> None:
        super().__init__()
        self.labels, self.reader = labels, ConvEncoder(width, channels, len(labels), noise)
        self.shown = constant(~np.isin(np.arange(width), labels)[:, None])

    def forward(self, rows: Tensor) -> Tensor:
        return self.reader(rows * self.shown).logits.sigmoid()

    def loss(self, rows: Tensor) -> Tensor:
        """The mean absolute difference between the rows' own labels and the predictions."""
        return ((rows[self.labels] + 1) / 2 - self(rows)).abs().mean()


class Network(Adversarial):
    """Every column, a category's code too, is one cell from -1 to 1."""

    def __init__(self, method: TableGAN, domain: Domain, rng: np.random.Generator) -> None:
        super().__init__(domain, rng)
        self.width, self.latent = self.domain.width, method.latent
        bounds = [number.bounds for number in domain.numbers]
        self.scale = Linear.between([*bounds, *((0, size - 1) for size in self.domain.sizes)])
        self.generator = ConvGenerator(method.latent, self.width, method.channels, self.noise)
        self.discriminator = ConvEncoder(self.width, method.channels, 1, self.noise)
        self.classifier = None
        if domain.targets:
            labels = list(domain.targets)
            self.classifier = Classifier(self.width, labels, method.channels, self.noise)
        features = self.discriminator.feature_count
        self.real_moments, self.fake_moments = MovingMoments(features), MovingMoments(features)
        self.margins = constant([method.delta_mean, method.delta_sd])
        judges = [self.discriminator, self.classifier]
        self.discriminator_optimiser = self.adam(judges, method.learning_rate, momenta=MOMENTA)
        self.optimiser = self.adam([self.generator], method.learning_rate, momenta=MOMENTA)

    def prepare(self, block: Block) -> Batch:
        block = self.indicators.filled(block, self.noise.rng if self.training else None)
        return as_batch(self.scale.apply(np.vstack([block.numbers, block.codes])))

    def real(self, batch: Batch) -> Tensor:
        return batch[0].T

    def fake(self, rows: int, noise: Noise) -> Tensor:
        return self.generator(2 * noise.uniform(self.latent, rows) - 1).tanh()

    def update(self, batch: Batch, lr_scale: float) -> None:
        real, fake = self.real(batch), self.fake(len(batch[0]), self.noise)
        self.update_discriminator(real, fake.detach(), lr_scale)
        self.update_generator(real, fake, lr_scale)

    def update_discriminator(self, real: Tensor, fake: Tensor, lr_scale: float) -> None:
        """One step of the discriminator and of the classifier."""
        loss = self.discriminator.discriminator_loss(real, fake)
        if self.classifier:
            loss = loss + self.classifier.loss(real)
        self.discriminator_optimiser.descend(loss, lr_scale)

    def update_generator(self, real: Tensor, fake: Tensor, lr_scale: float) -> None:
        """One step of the generator that made `fake`."""
        of_real, of_fake = self.discriminator.compare(real, fake)
        moments = self.real_moments(of_real.features), self.fake_moments(of_fake.features)
        loss = generator_loss(of_fake) + information_loss(*moments, self.margins)
        if self.classifier:
            loss = loss + self.classifier.loss(fake)
        self.optimiser.descend(loss, lr_scale)

    def draw(self, rows: int, noise: Noise) -> Block:
        values = self.scale.undo(self.fake(rows, noise).numpy())
        numbers, codes = np.split(values, [len(self.domain.numbers)])
        return Block(numbers, codes.round().astype(np.int64))

    @torch.inference_mode()
    def realness(self, block: Block) -> Floats:
        return self.discriminator(self.real(self.prepare(block))).logits[0].double().numpy()
