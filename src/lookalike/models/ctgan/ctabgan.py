"""CTAB-GAN's three networks."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from lookalike.models.base import Domain
from lookalike.models.ctgan import CTABGAN
from lookalike.models.ctgan.conditional import ConditionalGAN
from lookalike.models.devices import constant
from lookalike.models.neural import State
from lookalike.models.neural.convolution import Painter, Reader, discriminator_loss, generator_loss
from lookalike.models.neural.generative import adam
from lookalike.models.neural.layers import Noise, Perceptron, tensor
from lookalike.models.training import Batch

MOMENTA, DECAY = (0.5, 0.9), 1e-5
CLASSIFIER = (256, 256, 256, 256)


def feature_loss(real: Tensor, fake: Tensor) -> Tensor:
    """The L1 gaps between the features' means, and between their standard deviations."""
    (real_variances, real_means), (variances, means) = (torch.var_mean(f, 1) for f in (real, fake))
    deviations = (variances + 1e-8).sqrt() - (real_variances + 1e-8).sqrt()
    return (means - real_means).abs().sum() + deviations.abs().sum()


class Classifier(nn.Module):
    """Predicts the level of a category, or the mode of a number, from the other columns."""

    def __init__(self, width: int, label: slice, place: int | None, noise: Noise) -> None:
        super().__init__()
        shown = np.ones((width, 1))
        shown[label] = shown[[] if place is None else [place]] = 0
        self.label, self.shown = label, constant(shown)
        widths = [width, *CLASSIFIER, label.stop - label.start]
        self.perceptron = Perceptron(widths, noise, leak=0.2)

    def loss(self, rows: Tensor) -> Tensor:
        """The cross-entropy of the rows' own labels."""
        logits = self.perceptron(rows * self.shown)
        return functional.cross_entropy(logits.T, rows[self.label].argmax(dim=0))


class Network(ConditionalGAN):
    """The discriminator reads a row with its request as one square."""

    def __init__(
        self, method: CTABGAN, domain: Domain, rng: np.random.Generator, saved: State
    ) -> None:
        super().__init__(domain, rng, saved, method.latent, mixed=True)
        self.method = method
        asked, numbers = self.levels.total, len(domain.numbers)
        self.generator = Painter(method.latent + asked, self.width, method.channels, self.noise)
        self.discriminator = Reader(self.width + asked, method.channels, 1, self.noise)
        log_shares = np.log(self.levels.laid_out(self.encoding.shares))
        self.generator.bias.data[numbers:] = tensor(log_shares)  # each column starts at its shares
        self.classifier = None
        for target in domain.targets[:1]:
            start = numbers + int(self.levels.starts[target])
            label = slice(start, start + self.encoding.sizes[target])
            place = target if target < numbers else None
            self.classifier = Classifier(self.width, label, place, self.noise)
        settings = method.learning_rate, DECAY, MOMENTA, method.adam_epsilon
        self.judges_optimiser = adam(
            [self.discriminator, *filter(None, [self.classifier])], *settings
        )
        self.optimiser = adam([self.generator], *settings)

    def update(self, batch: Batch, pace: float) -> None:
        real, (requests, fake, misses) = self.real(batch), self.answer(batch)
        asked_real, asked_fake = torch.cat([real, requests]), torch.cat([fake, requests])
        loss = discriminator_loss(*self.discriminator.compare(asked_real, asked_fake.detach()))
        self.judges_optimiser.descend(
            loss + self._mislabelling(real), pace * self.method.discriminator_pace
        )
        of_real, of_fake = self.discriminator.compare(asked_real, asked_fake)
        loss = self.method.feature_weight * feature_loss(of_real.features, of_fake.features)
        self.optimiser.descend(
            loss + generator_loss(of_fake) + misses + self._mislabelling(fake), pace
        )

    def relaxed_levels(self, logits: Tensor, noise: Noise) -> Tensor:
        """Exactly one-hot, with the gradient of the relaxation, which would give them away."""
        soft = super().relaxed_levels(logits, noise)
        return self.levels.one_hot(self.levels.likeliest(soft)) + (soft - soft.detach())

    def _mislabelling(self, rows: Tensor) -> Tensor | float:
        return self.classifier.loss(rows) if self.classifier else 0
