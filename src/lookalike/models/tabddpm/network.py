"""TabDDPM's network, its loss and its sampler."""

from itertools import pairwise

import numpy as np
import torch
from scipy.special import ndtri
from torch import Tensor, nn
from torch.nn import functional

from lookalike.models.base import Block, Domain
from lookalike.models.devices import constant
from lookalike.models.neural.generative import Generative, as_batch, by_column
from lookalike.models.neural.layers import Dense, Noise, Perceptron, tensor
from lookalike.models.neural.one_hot import OneHotLayout
from lookalike.models.scales import EDGE, from_normal_scores, normal_scores
from lookalike.models.tabddpm import TabDDPM, diffusion
from lookalike.models.trainer import Batch

EMBEDDING = 128
FARTHEST = -float(ndtri(EDGE))  # no normal score lies beyond
VALIDATION_TIMES = (0.05, 0.1, 0.15, 0.2, 0.3, 0.4)  # where remembering a row helps the most


class Network(Generative):
    """A perceptron on the sum of three embeddings: the noisy row, the time and the label.

    The paper's network gives the noise e. This one gives v in e = sqrt(1 - A) x + sqrt(A) v, which
    leaves the loss as it is. Then x_0 = sqrt(A) x - sqrt(1 - A) v needs no division by sqrt(A),
    which is what makes samples diverge and pile up at a column's ends.
    """

    max_generalisation_gap = 0.02

    def __init__(self, method: TabDDPM, domain: Domain, rng: np.random.Generator) -> None:
        super().__init__(domain, rng)
        self.method, label, sizes = method, domain.label, self.domain.sizes
        self.diffused = [category for category in range(len(sizes)) if category != label]
        self.layout = OneHotLayout([sizes[category] for category in self.diffused])
        self.width = len(domain.numbers) + self.layout.total
        self.left = diffusion.signal_left(method.timesteps, method.noise)
        self.lefts = constant(self.left.clip(1e-30))
        half = np.arange(EMBEDDING // 2)
        angles = np.outer(10_000 ** (-half / len(half)), np.arange(method.timesteps))
        self.clock = constant(np.vstack([np.cos(angles), np.sin(angles)]))

        self.row_embedding = Dense(self.width, EMBEDDING, self.noise)
        self.time_layers = nn.Sequential(
            Dense(EMBEDDING, EMBEDDING, self.noise),
            nn.SiLU(),
            Dense(EMBEDDING, EMBEDDING, self.noise),
        )
        labels = 1 if label is None else sizes[label]
        self.label_embedding = nn.Parameter(self.noise.normal(labels, EMBEDDING) * (labels > 1))
        widths = [EMBEDDING, *method.hidden, self.width]
        self.perceptron = Perceptron(widths, self.noise, dropout=method.dropout)
        self.optimiser = self.adam([self], method.learning_rate, decay=1e-4)

    def prepare(self, block: Block) -> Batch:
        rng, label = self.noise.rng, self.domain.label
        block = self.indicators.filled(block, rng)
        ties = rng if self.method.ties == "spread" else None
        scores = normal_scores(self.domain.numbers, block.numbers, ties)
        labels = np.zeros(len(block), dtype=np.int64) if label is None else block.codes[label]
        return as_batch(scores, block.codes[self.diffused], labels[None])

    def update(self, batch: Batch, lr_scale: float) -> None:
        timesteps = self.method.timesteps
        times = (self.noise.uniform(len(batch[0])) * timesteps).long().clamp(max=timesteps - 1) + 1
        errors, divergences = self._errors(batch, times, self.noise)
        loss = errors / max(len(self.domain.numbers), 1) + divergences / max(len(self.diffused), 1)
        self.optimiser.descend(loss.mean(), lr_scale)

    def losses(self, batch: Batch) -> Tensor:
        """Return a loss roughly in nats: a normal error costs half the log of its variance."""
        noise, rows = self.noise.fixed(), len(batch[0])
        times = batch[2].new_tensor(np.ceil(np.array(VALIDATION_TIMES) * self.method.timesteps))
        errors = [torch.add(*self._errors(batch, time.expand(rows), noise)) for time in times]
        return self.domain.width * (torch.stack(errors).mean(dim=0) + 0.1).log() / 2

    def draw(self, rows: int, noise: Noise) -> Block:
        method, layout, label = self.method, self.layout, self.domain.label
        labels = np.zeros(rows, dtype=np.int64)
        if label is not None:
            labels = self.domain.categories[label].draw(noise.rng.random(rows))
        times = self.time_layers(self.clock)
        given = functional.silu(self.label_embedding)[tensor(labels)].T.contiguous()
        x = noise.normal(len(self.domain.numbers), rows)
        codes = layout.draw(torch.zeros(layout.total, rows, dtype=torch.float32), noise)
        for time, earlier in pairwise(diffusion.strides(method.timesteps, method.sampling_steps)):
            now, before = float(self.left[time]), float(self.left[earlier])
            one_hot = layout.one_hot(codes)
            v, probabilities = self._denoise(x, one_hot, given + times[:, time - 1 : time])
            clean = diffusion.noised(x, -v, now).clamp_(-FARTHEST, FARTHEST)
            if method.sampler == "ddim":
                x = diffusion.ddim_step(x, clean, now, before)
            else:
                x = diffusion.ancestral_step(x, clean, now, before, noise)
            logits = diffusion.posterior_logits(layout, one_hot, probabilities, now, before)
            codes = layout.draw(logits, noise)
        drawn = codes.numpy() if label is None else np.insert(codes.numpy(), label, labels, axis=0)
        return Block(from_normal_scores(self.domain.numbers, x.numpy()), drawn)

    def _denoise(self, x: Tensor, one_hot: Tensor, given: Tensor) -> tuple[Tensor, Tensor]:
        """v for the numbers, and the probabilities of the clean categories."""
        outputs = self.perceptron(self.row_embedding(torch.cat([x, one_hot])) + given)
        v, logits = outputs.split([len(x), len(one_hot)])
        return v, self.layout.softmax(logits)

    def _errors(self, batch: Batch, times: Tensor, noise: Noise) -> tuple[Tensor, Tensor]:
        """Each row's squared errors in the noise, and T times the KL between two posteriors."""
        (clean, codes, labels), layout = by_column(batch), self.layout
        now, before = self.lefts[times], self.lefts[times - 1]
        added = noise.normal(*clean.shape)
        x = diffusion.noised(clean, added, now)
        others = (noise.uniform(*codes.shape) * layout.sizes).minimum(layout.sizes - 1).long()
        one_hot = layout.one_hot(torch.where(noise.uniform(*codes.shape) < now, codes, others))
        given = functional.embedding(times - 1, self.time_layers(self.clock).float().T.contiguous())
        given = given + functional.embedding(labels[0], functional.silu(self.label_embedding))
        v, probabilities = self._denoise(x, one_hot, given.T)
        true, guessed = (
            layout.log_softmax(diffusion.posterior_logits(layout, one_hot, start, now, before))
            for start in (layout.one_hot(codes), probabilities)
        )
        divergences = (true.exp() * (true - guessed)).sum(dim=0)
        errors = (diffusion.noised(v, x, now) - added).square().sum(dim=0)
        return errors, self.method.timesteps * divergences
