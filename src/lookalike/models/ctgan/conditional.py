"""Generators that are asked for one level of one column, and trained by sampling."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from lookalike.models.base import Block, Domain
from lookalike.models.ctgan.modes import Encoding
from lookalike.models.devices import constant
from lookalike.models.neural import State
from lookalike.models.neural.adversarial import Adversarial
from lookalike.models.neural.generative import as_batch, by_column
from lookalike.models.neural.layers import Noise, tensor
from lookalike.models.neural.levels import Levels
from lookalike.models.training import Batch
from lookalike.summaries import Floats

TEMPERATURE = 0.2


class Conditions(nn.Module):
    """One-hot requests for a level, over the levels of some columns. There may be none.

    The paper draws a column evenly, a level of it by log(1 + count), and then a row that has it.
    The same pairs come from drawing a row by the sum of its levels' `odds`, and then one of its
    levels by those odds. That order needs no index of the rows.
    """

    def __init__(self, shares: Sequence[Floats], rows: int) -> None:
        super().__init__()
        self.levels = Levels([len(own) for own in shares])
        logs = [np.log1p(rows * own) for own in shares]
        self.shares = self.levels.laid_out(shares)
        wanted = self.levels.laid_out([own / own.sum() for own in logs])
        self.odds = constant(wanted / self.shares)

    def chances(self, codes: Tensor) -> Tensor:
        """How often each real row is to be drawn."""
        return self.levels.at(self.odds, codes).sum(dim=0) + 1e-9

    def of_rows(self, codes: Tensor, noise: Noise) -> tuple[Tensor, Tensor]:
        """For each row, a request that it meets, and which column that is of as a one-hot mask."""
        odds = self.levels.at(self.odds, codes)
        asked = torch.zeros_like(odds)
        if len(codes):
            columns = (odds.log() + noise.gumbel(*odds.shape)).max(dim=0, keepdim=True).indices
            asked.scatter_(0, columns, 1)
        requests = odds.new_zeros(self.levels.total, codes.shape[1])
        return requests.scatter_(0, codes + self.levels.starts, asked), asked

    def draw(self, rows: int, noise: Noise) -> Tensor:
        """Requests in the real shares."""
        requests = self.odds.new_zeros(self.levels.total, rows)
        if len(requests):
            chosen = noise.rng.choice(len(requests), rows, p=self.shares[:, 0] / self.shares.sum())
            requests.scatter_(0, tensor(chosen[None]).to(requests.device), 1)
        return requests


class ConditionalGAN(Adversarial):
    """Rows are places, squashed by tanh, and one-hot levels, relaxed by Gumbel-softmax."""

    generator: nn.Module

    def __init__(
        self, domain: Domain, rng: np.random.Generator, saved: State, latent: int, *, mixed: bool
    ) -> None:
        super().__init__(domain, rng)
        self.encoding, self.latent = Encoding(self.domain, saved, mixed=mixed), latent
        self.levels = Levels(self.encoding.sizes)
        self.width = len(domain.numbers) + self.levels.total
        self.first_asked = 0 if mixed else len(domain.numbers)
        self.conditions = Conditions(self.encoding.shares[self.first_asked :], domain.rows)

    def prepare(self, block: Block) -> Batch:
        encoded = self.encoding.encode(self.gaps.filled(block, self.noise.rng), self.noise.rng)
        return as_batch(encoded.numbers, encoded.codes)

    def chances(self, batch: Batch) -> Tensor:
        return self.conditions.chances(batch[1].T[self.first_asked :])

    def real(self, batch: Batch) -> Tensor:
        places, codes = by_column(batch)
        return torch.cat([places, self.levels.one_hot(codes)])

    def fake(self, rows: int, noise: Noise) -> Tensor:
        places, logits = self._generate(self.conditions.draw(rows, noise), noise)
        return torch.cat([places, self.relaxed_levels(logits, noise)])

    def answer(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """Requests that a batch meets, the rows generated for them, and their cross-entropy."""
        codes = batch[1].T
        requests, asked = self.conditions.of_rows(codes[self.first_asked :], self.noise)
        places, logits = self._generate(requests, self.noise)
        misses = self.levels.cross_entropy(logits, codes)[self.first_asked :] * asked
        rows = torch.cat([places, self.relaxed_levels(logits, self.noise)])
        return requests, rows, misses.sum(dim=0).mean()

    def draw(self, rows: int, noise: Noise) -> Block:
        places, logits = self._generate(self.conditions.draw(rows, noise), noise)
        return self.encoding.decode(places.numpy(), self.levels.draw(logits, noise).numpy())

    def state(self) -> dict[str, np.ndarray]:
        return super().state() | self.encoding.state()

    def _generate(self, requests: Tensor, noise: Noise) -> tuple[Tensor, Tensor]:
        outputs = self.generator(
            torch.cat([noise.normal(self.latent, requests.shape[1]), requests])
        )
        places, logits = outputs.split([len(self.domain.numbers), self.levels.total])
        return places.tanh(), logits

    def relaxed_levels(self, logits: Tensor, noise: Noise) -> Tensor:
        """A draw of each level that a gradient can pass through."""
        return self.levels.softmax((logits + noise.gumbel(*logits.shape)) / TEMPERATURE)
