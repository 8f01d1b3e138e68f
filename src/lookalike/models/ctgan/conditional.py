"""CTGAN's conditional generator and its training-by-sampling (Xu et al. 2019)."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from lookalike.arrays import Floats
from lookalike.models.base import Block, Domain
from lookalike.models.ctgan.modes import Encoding
from lookalike.models.devices import constant
from lookalike.models.neural import State
from lookalike.models.neural.adversarial import Adversarial
from lookalike.models.neural.generative import as_batch, by_column
from lookalike.models.neural.layers import Noise, tensor
from lookalike.models.neural.one_hot import OneHotLayout
from lookalike.models.trainer import Batch

TEMPERATURE = 0.2


class Conditions(nn.Module):
    """Conditional vectors: one-hot over all categories of some columns, or of no columns.

    The paper draws a column uniformly, a category by log(1 + count), and then a row that has it.
    The same joint distribution comes from drawing a row by the sum of its categories' `odds`, and
    then one of those categories by its odds. This order needs no index of the rows.
    """

    def __init__(self, shares: Sequence[Floats], rows: int) -> None:
        super().__init__()
        self.layout = OneHotLayout([len(own) for own in shares])
        logs = [np.log1p(rows * own) for own in shares]
        self.shares = self.layout.laid_out(shares)
        wanted = self.layout.laid_out([own / own.sum() for own in logs])
        self.odds = constant(wanted / self.shares)

    def chances(self, codes: Tensor) -> Tensor:
        """Return each real row's sampling weight."""
        return self.layout.at(self.odds, codes).sum(dim=0) + 1e-9

    def of_rows(self, codes: Tensor, noise: Noise) -> tuple[Tensor, Tensor]:
        """Draw a vector that each row satisfies. Also return a one-hot mask of its column."""
        odds = self.layout.at(self.odds, codes)
        mask = torch.zeros_like(odds)
        if len(codes):
            columns = (odds.log() + noise.gumbel(*odds.shape)).max(dim=0, keepdim=True).indices
            mask.scatter_(0, columns, 1)
        vectors = odds.new_zeros(self.layout.total, codes.shape[1])
        return vectors.scatter_(0, codes + self.layout.starts, mask), mask

    def draw(self, rows: int, noise: Noise) -> Tensor:
        """Draw vectors by the real shares of the categories."""
        vectors = self.odds.new_zeros(self.layout.total, rows)
        if len(vectors):
            chosen = noise.rng.choice(len(vectors), rows, p=self.shares[:, 0] / self.shares.sum())
            vectors.scatter_(0, tensor(chosen[None]).to(vectors.device), 1)
        return vectors


class ConditionalGAN(Adversarial):
    """Generates offsets through tanh, and one-hot codes through Gumbel-softmax."""

    generator: nn.Module

    def __init__(
        self, domain: Domain, rng: np.random.Generator, saved: State, latent: int, *, mixed: bool
    ) -> None:
        super().__init__(domain, rng)
        self.encoding, self.latent = Encoding(self.domain, saved, mixed=mixed), latent
        self.layout = OneHotLayout(self.encoding.sizes)
        self.width = len(domain.numbers) + self.layout.total
        self.first_condition = 0 if mixed else len(domain.numbers)
        self.conditions = Conditions(self.encoding.shares[self.first_condition :], domain.rows)

    def prepare(self, block: Block) -> Batch:
        rng = self.noise.rng
        encoded = self.encoding.encode(self.indicators.filled(block, rng), rng)
        return as_batch(encoded.numbers, encoded.codes)

    def chances(self, batch: Batch) -> Tensor:
        return self.conditions.chances(batch[1].T[self.first_condition :])

    def real(self, batch: Batch) -> Tensor:
        offsets, codes = by_column(batch)
        return torch.cat([offsets, self.layout.one_hot(codes)])

    def fake(self, rows: int, noise: Noise) -> Tensor:
        offsets, logits = self._generate(self.conditions.draw(rows, noise), noise)
        return torch.cat([offsets, self.relaxed_one_hot(logits, noise)])

    def conditioned(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """Return a batch's conditional vectors, rows generated for them, and the cross-entropy."""
        codes = batch[1].T
        vectors, mask = self.conditions.of_rows(codes[self.first_condition :], self.noise)
        offsets, logits = self._generate(vectors, self.noise)
        cross_entropy = self.layout.cross_entropy(logits, codes)[self.first_condition :] * mask
        rows = torch.cat([offsets, self.relaxed_one_hot(logits, self.noise)])
        return vectors, rows, cross_entropy.sum(dim=0).mean()

    def draw(self, rows: int, noise: Noise) -> Block:
        offsets, logits = self._generate(self.conditions.draw(rows, noise), noise)
        return self.encoding.decode(offsets.numpy(), self.layout.draw(logits, noise).numpy())

    def state(self) -> dict[str, np.ndarray]:
        return super().state() | self.encoding.state()

    def _generate(self, vectors: Tensor, noise: Noise) -> tuple[Tensor, Tensor]:
        outputs = self.generator(torch.cat([noise.normal(self.latent, vectors.shape[1]), vectors]))
        offsets, logits = outputs.split([len(self.domain.numbers), self.layout.total])
        return offsets.tanh(), logits

    def relaxed_one_hot(self, logits: Tensor, noise: Noise) -> Tensor:
        """Draw each column's category in a differentiable way, by Gumbel-softmax."""
        return self.layout.softmax((logits + noise.gumbel(*logits.shape)) / TEMPERATURE)
