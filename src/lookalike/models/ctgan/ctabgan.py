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
from lookalike.models.neural.convolution import ConvEncoder, ConvGenerator, generator_loss
from lookalike.models.neural.layers import Noise, Perceptron, tensor
from lookalike.models.trainer import Batch

MOMENTA, DECAY = (0.5, 0.9), 1e-5
CLASSIFIER = (256, 256, 256, 256)


def feature_loss(real: Tensor, fake: Tensor) -> Tensor:
    """Sum the L1 distances between the features' means and between their standard deviations."""
    (real_variances, real_means), (variances, means) = (torch.var_mean(f, 1) for f in (real, fake))
    deviations = (variances + 1e-8).sqrt() - (real_variances + 1e-8).sqrt()
    return (means - real_means).abs().sum() + deviations.abs().sum()


class Classifier(nn.Module):
    """Predicts a column's category, or a number's mode, from the other columns."""

    def __init__(self, width: int, label: slice, offset: int | None, noise: Noise) -> None:
        super().__init__()
        shown = np.ones((width, 1))
        shown[label] = shown[[] if offset is None else [offset]] = 0
        self.label, self.shown = label, constant(shown)
        widths = [width, *CLASSIFIER, label.stop - label.start]
        self.perceptron = Perceptron(widths, noise, leak=0.2)

    def loss(self, rows: Tensor) -> Tensor:
        """The cross-entropy of the rows' own labels."""
        logits = self.perceptron(rows * self.shown)
        return functional.cross_entropy(logits.T, rows[self.label].argmax(dim=0))


class Network(ConditionalGAN):
    """The discriminator reads a row with its conditional vector as one square."""

    def __init__(
        self, method: CTABGAN, domain: Domain, rng: np.random.Generator, saved: State
    ) -> None:
        super().__init__(domain, rng, saved, method.latent, mixed=True)
        self.method = method
        conditions, numbers = self.layout.total, len(domain.numbers)
        inputs = method.latent + conditions
        self.generator = ConvGenerator(inputs, self.width, method.channels, self.noise)
        self.discriminator = ConvEncoder(self.width + conditions, method.channels, 1, self.noise)
        log_shares = np.log(self.layout.laid_out(self.encoding.shares))
        self.generator.bias.data[numbers:] = tensor(log_shares)  # each column starts at its shares
        self.classifier = None
        for target in domain.targets[:1]:
            start = numbers + int(self.layout.starts[target])
            label = slice(start, start + self.encoding.sizes[target])
            offset = target if target < numbers else None
            self.classifier = Classifier(self.width, label, offset, self.noise)
        settings = method.learning_rate, DECAY, MOMENTA, method.adam_epsilon
        self.discriminator_optimiser = self.adam([self.discriminator, self.classifier], *settings)
        self.optimiser = self.adam([self.generator], *settings)

    def update(self, batch: Batch, lr_scale: float) -> None:
        real, (vectors, fake, cross_entropy) = self.real(batch), self.conditioned(batch)
        real_pairs, fake_pairs = torch.cat([real, vectors]), torch.cat([fake, vectors])
        loss = self.discriminator.discriminator_loss(real_pairs, fake_pairs.detach())
        loss = loss + self._classifier_loss(real)
        self.discriminator_optimiser.descend(loss, lr_scale * self.method.discriminator_pace)
        of_real, of_fake = self.discriminator.compare(real_pairs, fake_pairs)
        loss = self.method.feature_weight * feature_loss(of_real.features, of_fake.features)
        loss = loss + generator_loss(of_fake) + cross_entropy + self._classifier_loss(fake)
        self.optimiser.descend(loss, lr_scale)

    def relaxed_one_hot(self, logits: Tensor, noise: Noise) -> Tensor:
        """Use the straight-through estimator, because soft values would reveal generated rows."""
        soft = super().relaxed_one_hot(logits, noise)
        return self.layout.one_hot(self.layout.likeliest(soft)) + (soft - soft.detach())

    def _classifier_loss(self, rows: Tensor) -> Tensor | float:
        return self.classifier.loss(rows) if self.classifier else 0
