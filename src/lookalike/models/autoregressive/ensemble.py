"""Several networks, each of which draws its share of the rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from scipy.special import logsumexp

from lookalike.arrays import Flags, Floats
from lookalike.models.autoregressive import conditional
from lookalike.models.autoregressive.sampler import Sampler
from lookalike.models.base import Block, Domain
from lookalike.models.run import Result
from lookalike.models.threads import on_sampling_threads
from lookalike.summaries import Constraint

FEW_ROWS = 1_000  # below this, starting threads costs more than it saves


@dataclass(frozen=True)
class Ensemble:
    """An even mixture. The members' errors differ, so in the mixture they partly cancel."""

    members: list[Sampler]
    block_rows = 16_384  # in a shorter block, the overhead of calls would dominate

    @classmethod
    def restore(cls, domain: Domain, state: Mapping[str, np.ndarray]) -> Self:
        """Rebuild an ensemble from its saved state."""
        members = len({name.partition(".")[0] for name in state})
        return cls([Sampler.restore(domain, state, f"{index}.") for index in range(members)])

    def state(self) -> dict[str, np.ndarray]:
        """Each member's arrays, prefixed by the member's index."""
        states = enumerate(member.state() for member in self.members)
        return {f"{i}.{name}": array for i, state in states for name, array in state.items()}

    def sample(self, rows: int, rng: np.random.Generator) -> Block:
        """Equally many rows from each member, shuffled together."""
        each = -(-rows // len(self.members))
        drawn = Block.joined(self._of_each(lambda member, own: member.sample(each, own), rng))
        return drawn[rng.permutation(len(drawn))[:rows]]

    def sample_after(self, context: Block, rng: np.random.Generator) -> Block:
        """Split the rows among the members at random. A few rows all go to one random member."""
        order = rng.permutation(len(context))
        if len(order) < FEW_ROWS:
            return self.members[rng.integers(len(self.members))].sample(len(order), rng, context)
        rows_of = dict(zip(self.members, np.array_split(order, len(self.members)), strict=True))
        drawn = self._of_each(lambda m, g: m.sample(len(rows_of[m]), g, context[rows_of[m]]), rng)
        return Block.joined(drawn)[np.argsort(order)]

    def sample_given(
        self, tries: int, constraints: Mapping[int, Constraint], rng: np.random.Generator
    ) -> Block:
        """Split the tries among the members, and shuffle the accepted rows together."""
        each = -(-tries // len(self.members))
        drawn = self._of_each(lambda m, g: conditional.sample_given(m, each, constraints, g), rng)
        rows = Block.joined(drawn)
        return rows[rng.permutation(len(rows))]

    def complete(
        self,
        block: Block,
        known: Flags,
        constraints: Mapping[int, Constraint],
        draws: int,
        rng: np.random.Generator,
    ) -> tuple[Block, Floats]:
        """Split the draws among the members, whose column orders suit different unknown cells."""
        members, each = len(self.members), -(-draws // len(self.members))
        found = self._of_each(
            lambda m, g: conditional.complete(m, block, known, constraints, each, g), rng
        )
        by_row = np.arange(members * len(block) * each).reshape(members, -1, each).swapaxes(0, 1)
        blocks, logs = zip(*found, strict=True)
        return Block.joined(blocks)[by_row.ravel()], np.hstack(logs)

    def log_prob(self, block: Block) -> Floats:
        """The logarithm of the members' mean probability."""
        known = np.ones((block.width, len(block)), dtype=bool)
        logs = self.complete(block, known, {}, 1, np.random.default_rng(0))[1]
        return logsumexp(logs, axis=1) - np.log(len(self.members))

    def _of_each(
        self, job: Callable[[Sampler, np.random.Generator], Result], rng: np.random.Generator
    ) -> list[Result]:
        pairs = zip(self.members, rng.spawn(len(self.members)), strict=True)
        return on_sampling_threads([partial(job, *pair) for pair in pairs])
