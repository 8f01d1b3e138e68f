"""CTGAN's generator and critic."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from lookalike.models.base import Domain
from lookalike.models.ctgan import CTGAN
from lookalike.models.ctgan.conditional import ConditionalGAN
from lookalike.models.neural import State
from lookalike.models.neural.layers import Dense, Noise, Perceptron
from lookalike.models.trainer import Batch

MOMENTA, DECAY = (0.5, 0.9), 1e-6
PENALTY = 10


class Generator(nn.Module):
    """Each layer, with batch normalisation and a ReLU, is joined to all that came before it."""

    def __init__(self, inputs: int, widths: Sequence[int], outputs: int, noise: Noise) -> None:
        super().__init__()
        sizes = np.cumsum([inputs, *widths]).tolist()
        self.layers = nn.ModuleList(Dense(sizes[i], width, noise) for i, width in enumerate(widths))
        self.norms = nn.ModuleList(nn.BatchNorm1d(width, dtype=torch.float32) for width in widths)
        self.output = Dense(sizes[-1], outputs, noise)

    def forward(self, x: Tensor) -> Tensor:
        for layer, norm in zip(self.layers, self.norms, strict=True):
            new = norm(layer(x)[None]).squeeze(0).relu()
            x = torch.cat([new, x.to(new.dtype)])
        return self.output(x).float()


def gradient_penalty(
    critic: Callable[[Tensor], Tensor], real: Tensor, fake: Tensor, noise: Noise
) -> Tensor:
    """10 (|grad D| - 1)^2 at a random point between each real pack and a generated one."""
    between = fake.lerp(real, noise.uniform(1, real.shape[1])).requires_grad_()
    (gradients,) = torch.autograd.grad(critic(between).sum(), between, create_graph=True)
    return PENALTY * ((gradients.square().sum(dim=0) + 1e-12).sqrt() - 1).square().mean()


class Network(ConditionalGAN):
    """The critic scores packs of rows, each row with its conditional vector."""

    def __init__(
        self, method: CTGAN, domain: Domain, rng: np.random.Generator, saved: State
    ) -> None:
        super().__init__(domain, rng, saved, method.latent, mixed=False)
        conditions = self.conditions.layout.total
        self.pack_width = method.pac * (self.width + conditions)
        inputs = method.latent + conditions
        self.generator = Generator(inputs, method.generator, self.width, self.noise)
        widths = [self.pack_width, *method.critic, 1]
        self.critic = Perceptron(widths, self.noise, leak=0.2, dropout=method.dropout)
        self.critic_optimiser = self.adam([self.critic], method.learning_rate, DECAY, MOMENTA)
        self.optimiser = self.adam([self.generator], method.learning_rate, DECAY, MOMENTA)

    def update(self, batch: Batch, lr_scale: float) -> None:
        vectors, fake, cross_entropy = self.conditioned(batch)
        real = torch.cat([self.real(batch), vectors]).view(self.pack_width, -1)
        fake = torch.cat([fake, vectors]).view(self.pack_width, -1)
        real_scores, fake_scores = self.critic(torch.cat([real, fake.detach()], dim=1)).chunk(2, 1)
        penalty = gradient_penalty(self.critic, real, fake.detach(), self.noise)
        self.critic_optimiser.descend(fake_scores.mean() - real_scores.mean() + penalty, lr_scale)
        self.optimiser.descend(cross_entropy - self.critic(fake).mean(), lr_scale)
